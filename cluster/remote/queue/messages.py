"""What travels through Redis: versioned msgpack messages."""

import inspect
from functools import cache
from typing import Any, cast

import msgpack
from pydantic import TypeAdapter, ValidationError

from cluster.registry.catalogue import KINDS
from cluster.request import Answer, Request, Write
from scheduler.protocols import Settled
from workers import errors
from workers.errors import ClusterError, InvalidRequest, IrisgridError

VERSION = 3

#: The settled records of each of an oracle call's questions, or else the call's `encode_error`.
CallReply = list[list[tuple[int, Settled]]] | bytes
#: An oracle task's ticket, and a verdict for each of its calls.
OracleReply = tuple[str, list[CallReply]]


def encode_request(request: Request[Any]) -> bytes:
    try:
        return _encode(type(request), request, action=request.kind())
    except (OverflowError, UnicodeEncodeError):
        raise InvalidRequest(
            "the request holds a number that is too large, or text that is not valid Unicode"
        ) from None


def decode_request(data: bytes) -> Request[Any]:
    """A write that release 0.2.0 accepted is still carried out."""
    message = _unpack(data, also=2)
    if not (kind := KINDS.get(str(message.get("action")))):
        raise InvalidRequest("the message asks for no known action")
    body: Any = message.get("body")
    if message["version"] != VERSION:
        if not issubclass(kind, Write):
            raise _other_version(message["version"])
        _upgrade(kind.kind(), body)
    return cast(Request[Any], validate(kind, body))


def _upgrade(kind: str, body: Any) -> None:
    """Add to a write of version 2 what it left unsaid."""
    match kind, body:
        case "register", {"records": [{"subject": subject}, *_]}:
            body["subject"] = subject
        # Only MOSIP asked for this, and it decides for itself whether a reference comes back.
        case "enrol", {"policy": {"only_new_subjects": True} as policy}:
            policy["allow_erased"] = True


def encode_answer(request: Request[Answer], answer: Answer) -> bytes:
    return _encode(_answer_shape(type(request)), answer)


def decode_answer(kind: type[Request[Answer]], data: bytes) -> Answer:
    """The answer, or else raise the error that was sent in its place."""
    if "error" in (message := _unpack(data)):
        raise decode_error(data)
    return cast(Answer, validate(_answer_shape(kind), message.get("body")))


def encode_error(error: IrisgridError) -> bytes:
    return _pack(error=type(error).__name__, reason=str(error))


def decode_error(data: bytes) -> IrisgridError:
    message = _unpack(data)
    kind = vars(errors).get(str(message["error"]))
    known = isinstance(kind, type) and issubclass(kind, IrisgridError)
    return cast(IrisgridError, (cast(Any, kind) if known else ClusterError)(message.get("reason")))


def encode_verdicts(verdicts: OracleReply) -> bytes:
    return _encode(OracleReply, verdicts)


def decode_verdicts(data: bytes) -> OracleReply:
    return cast(OracleReply, validate(OracleReply, _unpack(data).get("body")))


def validate(shape: Any, body: Any) -> Any:
    try:
        return _adapter(shape).validate_python(body)
    except ValidationError as error:
        # The error's own text would quote the input, which is biometric data.
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))
        raise InvalidRequest(f"the message is malformed at {place}: {first['msg']}") from None


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _answer_shape(kind: Any) -> Any:
    return inspect.get_annotations(kind.answer if issubclass(kind, Write) else kind.carry_out)[
        "return"
    ]


def _pack(**fields: Any) -> bytes:
    return cast(bytes, msgpack.packb({"version": VERSION, **fields}))


def _encode(shape: Any, value: Any, **fields: Any) -> bytes:
    return _pack(body=_adapter(shape).dump_python(value, warnings=False), **fields)


def _unpack(data: bytes, also: int = VERSION) -> dict[Any, Any]:
    try:
        message = dict(msgpack.unpackb(data))
    except (ValueError, TypeError):
        raise InvalidRequest("the message is not a msgpack map") from None
    if message.get("version") not in (VERSION, also):
        raise _other_version(message.get("version"))
    return message


def _other_version(version: object) -> InvalidRequest:
    return InvalidRequest(
        f"the message has version {version!r:.20}, and this irisgrid speaks version {VERSION}: "
        "give the client and the cluster the same release"
    )
