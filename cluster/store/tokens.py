"""Who may call the HTTP service. The store keeps only each token's digest."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sql

from cluster.store.schema import tokens

RIGHTS = (
    *("search", "enroll", "review", "admin", "register", "authenticate", "cases", "resolve"),
    *("list", "show", "correct", "audit", "export", "import", "policy"),
)

_HOLDER = sql.select(tokens.c.name, tokens.c.rights).where(
    tokens.c.digest == sql.bindparam("digest")
)


class TokenHolder(NamedTuple):
    name: str
    rights: list[str]


def digest_of(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


class Tokens:
    """It must be inside a write if it is to change anything."""

    def __init__(self, connection: sql.Connection) -> None:
        self._execute = connection.execute

    def holders(self) -> dict[bytes, TokenHolder]:
        """By their tokens' digests, in the order of their names."""
        rows = self._execute(sql.select(tokens).order_by(tokens.c.name))
        return {digest: TokenHolder(name, rights) for name, digest, rights in rows}

    def holder_of(self, digest: bytes) -> TokenHolder | None:
        row = self._execute(_HOLDER, {"digest": digest}).first()
        return TokenHolder(*row) if row else None

    def add(self, digest: bytes, name: str, rights: Sequence[str]) -> None:
        self._execute(sql.insert(tokens), {"name": name, "digest": digest, "rights": list(rights)})

    def remove(self, digest: bytes) -> None:
        self._execute(sql.delete(tokens).where(tokens.c.digest == digest))
