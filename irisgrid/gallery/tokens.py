"""Making a token for the HTTP service. Only its digest ever leaves this process."""

import secrets
from collections.abc import Callable, Sequence

from cluster.registry.administering import IssueToken
from cluster.store import digest_of


def issue_token(
    run: Callable[[IssueToken], bool], holder: str, rights: Sequence[str], is_first: bool = False
) -> str | None:
    """With `is_first`, None if there is any other."""
    token = secrets.token_hex(32)
    return token if run(IssueToken(holder, digest_of(token), tuple(rights), is_first)) else None
