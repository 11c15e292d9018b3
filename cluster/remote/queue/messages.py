"""What travels through Redis: versioned msgpack messages."""

from functools import cache
from typing import Annotated, Any, cast, get_args

import msgpack
from pydantic import Field, TypeAdapter, ValidationError

from cluster.requests import (
    Answer,
    Dedupe,
    Delete,
    Describe,
    Enrol,
    Fetch,
    Identify,
    Lookup,
    Request,
)
from scheduler.results import Found, Match
from workers.errors import ClusterError, InvalidRequest, IrisgridError

VERSION = 1

AnyRequest = Annotated[
    Enrol | Identify | Delete | Fetch | Lookup | Dedupe | Describe, Field(discriminator="kind")
]
#: An oracle task's ticket, and for each of its calls the confirmed records or an error's message.
Verdicts = tuple[str, list[list[tuple[int, Match]] | str]]


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _pack(**fields: Any) -> bytes:
    return cast(bytes, msgpack.packb({"version": VERSION, **fields}))


def _encode(shape: Any, value: Any) -> bytes:
    return _pack(body=_adapter(shape).dump_python(value, warnings=False))


def _decode(shape: Any, data: bytes) -> Any:
    try:
        message = dict(msgpack.unpackb(data))
    except (ValueError, TypeError):
        raise InvalidRequest("the message is not a msgpack map") from None
    if (version := message.get("version")) != VERSION:
        raise InvalidRequest(
            f"the message has version {version!r:.20}, and this irisgrid speaks version {VERSION}: "
            "give the client and the cluster the same release"
        )
    if "error" in message:
        known = (*IrisgridError.__subclasses__(), *ClusterError.__subclasses__())
        kinds = {kind.__name__: kind for kind in known}
        raise kinds.get(str(message["error"]), ClusterError)(message.get("reason"))
    try:
        return _adapter(shape).validate_python(message.get("body"))
    except ValidationError as error:
        # The error's own text would quote the input, which is biometric data.
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))
        raise InvalidRequest(f"the message is malformed at {place}: {first['msg']}") from None


def encode_request(request: Request[Any]) -> bytes:
    return _encode(type(request), request)


def decode_request(data: bytes) -> Request[Any]:
    return cast(Request[Any], _decode(AnyRequest, data))


def _answer_shape(request: Request[Any]) -> Any:
    """The type in brackets after `Request` in the request's class."""
    return get_args(vars(type(request))["__orig_bases__"][0])[0]


def encode_answer(request: Request[Answer], answer: Answer) -> bytes:
    return _encode(_answer_shape(request), answer)


def encode_error(error: IrisgridError) -> bytes:
    return _pack(error=type(error).__name__, reason=str(error))


def decode_answer(request: Request[Answer], data: bytes) -> Answer:
    """The answer, or else raise the error that was sent in its place."""
    return cast(Answer, _decode(_answer_shape(request), data))


def decode_found(data: bytes) -> Found:
    return cast(Found, _decode(Found, data))


def encode_verdicts(verdicts: Verdicts) -> bytes:
    return _encode(Verdicts, verdicts)


def decode_verdicts(data: bytes) -> Verdicts:
    return cast(Verdicts, _decode(Verdicts, data))
