"""Who may call the HTTP service. The store keeps only each token's digest."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sql

from cluster.model.names import check_name
from cluster.store.database import Database
from cluster.store.schema import tokens
from cluster.store.state import read_state
from workers.errors import InvalidRequest

RIGHTS = (
    *("search", "enroll", "review", "admin", "register", "authenticate", "cases", "resolve"),
    *("list", "show", "correct", "audit", "export", "import"),
)

_HOLDERS = sql.select(tokens.c.name, tokens.c.rights)
_HOLDER = _HOLDERS.where(tokens.c.digest == sql.bindparam("digest"))


class TokenHolder(NamedTuple):
    name: str
    rights: list[str]


def digest_of(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def issue(self, name: str, rights: Sequence[str], first: bool = False) -> str | None:
        """A new token. With `first`, None unless there is no other."""
        check_name(name, "name")
        if not set(rights) <= set(RIGHTS):
            raise InvalidRequest(f"the rights are {', '.join(RIGHTS)}")
        token = secrets.token_hex(32)
        with self._database.writing() as connection:
            read_state(connection)
            if first and connection.execute(_HOLDERS).first():
                return None
            connection.execute(sql.delete(tokens).where(tokens.c.name == name))
            row = {"name": name, "digest": digest_of(token), "rights": list(rights)}
            connection.execute(sql.insert(tokens), row)
        return token

    def revoke(self, name: str) -> None:
        with self._database.writing() as connection:
            read_state(connection)
            if not connection.execute(sql.delete(tokens).where(tokens.c.name == name)).rowcount:
                raise InvalidRequest(f"no token is named {name!r}")

    def holders(self) -> list[TokenHolder]:
        with self._database.reading() as connection:
            return [
                TokenHolder(*row) for row in connection.execute(_HOLDERS.order_by(tokens.c.name))
            ]

    def holder_of(self, digest: bytes) -> TokenHolder | None:
        with self._database.reading() as connection:
            row = connection.execute(_HOLDER, {"digest": digest}).first()
        return TokenHolder(*row) if row else None
