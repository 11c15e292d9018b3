"""Opening the envelope in which MOSIP's data share sends biometrics."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from irisgrid.mosip.protocol import Failure, Reason
from workers.errors import InvalidRequest, UnreadableInput
from workers.reading.cbeff import from_base64

SPLITTER, VERSION = b"#KEY_SPLITTER#", b"VER_R2"
THUMBPRINT_BYTES, ASSOCIATED_BYTES, NONCE_BYTES = 32, 32, 12
_OAEP = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)


def load_key(path: Path, passphrase: str | None) -> rsa.RSAPrivateKey:
    with suppress(ValueError, TypeError):
        password = passphrase.encode() if passphrase else None
        key = serialization.load_pem_private_key(path.read_bytes(), password)
        if isinstance(key, rsa.RSAPrivateKey):
            return key
    raise InvalidRequest(f"{path} is not an RSA private key in PEM, or its passphrase is wrong")


def decrypt(payload: bytes, keys: Sequence[rsa.RSAPrivateKey]) -> bytes:
    """Each key is tried, so that one can replace another without a gap."""
    for key in keys:
        with suppress(ValueError, InvalidTag, UnreadableInput):
            head, _, body = from_base64(payload.decode()).partition(SPLITTER)
            session = key.decrypt(head.removeprefix(VERSION)[THUMBPRINT_BYTES:], _OAEP)
            associated, sealed = body[:ASSOCIATED_BYTES], body[ASSOCIATED_BYTES:]
            return AESGCM(session).decrypt(associated[:NONCE_BYTES], sealed, associated)
    raise Failure(Reason.NO_DATA, "the data is not XML, and no key decrypts it")
