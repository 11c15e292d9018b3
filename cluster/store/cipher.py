"""Encryption at rest: a gallery's own key, which is itself kept encrypted under the owner's.

So the owner's key can change without a record being rewritten.
"""

import base64
import hmac
import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from workers.arrays import Bytes
from workers.errors import WrongKey

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY_FILE = "IRISGRID_GALLERY_KEY_FILE"
KEY_BYTES, NONCE_BYTES, TAG_BYTES, SALT_BYTES = 32, 12, 16, 16

#: Each has a key of its own. With random nonces, one key may encrypt 2^32 values. "detail" has
#: the most, one for each capture and each write: 7% of that for 100 million people with two eyes.
#: A copy encrypts nothing again. "message" is only for reading what release 0.2.0 left in a queue.
Purpose = Literal["strip", "entry", "detail", "message", "gallery key"]


class DecryptionFailed(Exception):
    """These bytes were not encrypted with this key, for this place."""


class Cipher:
    """The cipher of a gallery that is not encrypted, which leaves everything as it is."""

    #: Bytes that encryption adds to a value.
    overhead = 0

    def __bool__(self) -> bool:
        return self.overhead > 0

    def encrypt(self, purpose: Purpose, data: bytes, place: bytes) -> bytes:
        """`place` says what the value belongs to, and it cannot be decrypted as another's."""
        return data

    def decrypt(self, purpose: Purpose, data: bytes, place: bytes) -> bytes:
        return data

    def decrypt_rows(self, purpose: Purpose, rows: Bytes, places: Bytes) -> Bytes:
        return rows

    def encrypt_message(self, data: bytes, place: bytes) -> bytes:
        """For what passes through Redis. There is no limit to the number of these."""
        return data

    def decrypt_message(self, data: bytes, place: bytes) -> bytes:
        return data

    def keyed(self, data: bytes) -> bytes:
        """With a key, a digest that no one without it can make, or check a guess against."""
        return data

    def encrypt_text(self, text: str, place: bytes) -> str:
        return (
            base64.b64encode(self.encrypt("detail", text.encode(), place)).decode()
            if self
            else text
        )

    def decrypt_text(self, text: str, place: bytes) -> str:
        return self.decrypt("detail", base64.b64decode(text), place).decode() if self else text

    def wrapped(self) -> bytes | None:
        """The gallery's key under the owner's first one."""
        return None


PLAIN = Cipher()


class AesCipher(Cipher):
    """AES-256-GCM. A value becomes its nonce, its ciphertext and its tag."""

    overhead = NONCE_BYTES + TAG_BYTES

    def __init__(self, key: bytes) -> None:
        self._key = key

    def encrypt(self, purpose: Purpose, data: bytes, place: bytes) -> bytes:
        return _encrypt(self._aes[purpose], data, place)

    def decrypt(self, purpose: Purpose, data: bytes, place: bytes) -> bytes:
        return _decrypt(self._aes[purpose], data, place)

    def decrypt_rows(self, purpose: Purpose, rows: Bytes, places: Bytes) -> Bytes:
        from cryptography.exceptions import InvalidTag

        columns = (rows[:, :NONCE_BYTES], rows[:, NONCE_BYTES:], places)
        values = (column.view(f"V{column.shape[1]}").ravel().tolist() for column in columns)
        with suppress(InvalidTag):
            plain = b"".join(map(self._aes[purpose].decrypt, *values))
            return np.frombuffer(plain, np.uint8).reshape(len(rows), -1)
        raise DecryptionFailed

    def encrypt_message(self, data: bytes, place: bytes) -> bytes:
        """Each has a key of its own, derived from the random salt that it begins with."""
        return (salt := os.urandom(SALT_BYTES)) + _encrypt(self._aes_of_message(salt), data, place)

    def decrypt_message(self, data: bytes, place: bytes) -> bytes:
        return _decrypt(self._aes_of_message(data[:SALT_BYTES]), data[SALT_BYTES:], place)

    def keyed(self, data: bytes) -> bytes:
        return hmac.digest(self._digest_key, data, "sha256")

    def wrapped(self) -> bytes:
        if not (keys := owners_keys()):
            raise WrongKey(f"set {KEY_FILE} to the file that holds the key")
        return keys[0].encrypt("gallery key", self._key, b"")

    @cached_property
    def _aes(self) -> dict[Purpose, "AESGCM"]:
        return {purpose: _aes_with(self._derive(purpose)) for purpose in get_args(Purpose)}

    def _aes_of_message(self, salt: bytes) -> "AESGCM":
        return _aes_with(hmac.digest(self._key_of_messages, salt, "sha256"))

    @cached_property
    def _key_of_messages(self) -> bytes:
        return self._derive("message keys")

    @cached_property
    def _digest_key(self) -> bytes:
        return self._derive("digest")

    def _derive(self, purpose: str) -> bytes:
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

        return HKDFExpand(SHA256(), KEY_BYTES, f"irisgrid {purpose}".encode()).derive(self._key)


def _aes_with(key: bytes) -> "AESGCM":
    # Importing it takes longer than opening a gallery that is not encrypted.
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return AESGCM(key)


def _encrypt(aes: "AESGCM", data: bytes, place: bytes) -> bytes:
    return (nonce := os.urandom(NONCE_BYTES)) + aes.encrypt(nonce, data, place)


def _decrypt(aes: "AESGCM", data: bytes, place: bytes) -> bytes:
    from cryptography.exceptions import InvalidTag

    with suppress(InvalidTag, ValueError):
        return aes.decrypt(data[:NONCE_BYTES], memoryview(data)[NONCE_BYTES:], place)
    raise DecryptionFailed


def for_new_gallery() -> Cipher:
    return AesCipher(os.urandom(KEY_BYTES)) if owners_keys() else PLAIN


def unwrap(wrapped: bytes | None, gallery: str) -> Cipher:
    """`gallery` is how to speak of it in an error."""
    if not wrapped:
        return PLAIN
    if not (keys := owners_keys()):
        raise WrongKey(f"{gallery} is encrypted: set {KEY_FILE} to the file that holds its key")
    for key in keys:
        with suppress(DecryptionFailed):
            return AesCipher(key.decrypt("gallery key", wrapped, b""))
    raise WrongKey(
        f"{gallery} is encrypted with another key than the one in {os.environ[KEY_FILE]}"
    )


def owners_keys() -> list[AesCipher]:
    """The file has one key or, while that is being changed, the new one and then the old."""
    if (path := os.environ.get(KEY_FILE)) is None:
        return []
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            words = file.read(4096).split()
    except OSError as error:
        raise WrongKey(
            f"{KEY_FILE} names {path!r}, which cannot be read: {error.strerror}"
        ) from None
    if not words or not all(re.fullmatch("[0-9a-fA-F]{64}", word) for word in words):
        raise WrongKey(
            f"{path} must hold a key of 64 hexadecimal digits, as `openssl rand -hex 32` prints"
        )
    return [AesCipher(bytes.fromhex(word)) for word in words]
