"""An event: who asked what, and what came of it, in plain words and with no biometric data."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from scheduler.strangers import StrangerTally


class Named(NamedTuple):
    """A subject's name within a sentence. It is kept apart, so that it can be forgotten."""

    name: str


Words = tuple[str | Named, ...]


def say(sentence: str, *names: str) -> Words:
    """Each `{}` stands for the next name. No name, file's name or note may be in the sentence."""
    first, *rest = sentence.split("{}", len(names))
    return (first, *(part for n, s in zip(names, rest, strict=True) for part in (Named(n), s)))


def listing(names: Iterable[str], most: int = 5) -> Words:
    """A few names, or else how many they are."""
    if len(listed := list(dict.fromkeys(names))) > most:
        return (f"{len(listed):,} subjects",)
    return say(" and ".join(["{}"] * len(listed)) or "no one", *listed)


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


@dataclass(frozen=True)
class Account:
    """What came of a request."""

    #: A word for programs, such as the answer's status.
    outcome: str
    words: Words
    #: The subjects that it concerns, beyond those in its words.
    subjects: tuple[str, ...] = ()
    cases: tuple[int, ...] = ()
    captures: tuple[int, ...] = ()
    score: float | None = None
    threshold: float | None = None
    #: From its searches. They are added to the gallery's tally, and are no part of the event.
    strangers: tuple[StrangerTally, ...] = ()


@dataclass(frozen=True)
class Receipt:
    """Who asked what."""

    request: str
    caller: str
    action: str
    question: Words
    #: A digest of all that a write asks for, by which a repeat is told from another use of its id.
    fingerprint: bytes = b""


@dataclass(frozen=True)
class Event:
    #: ISO 8601, in UTC.
    time: str
    caller: str
    action: str
    request: str
    #: Those who were named, changed, compared or found.
    subjects: list[str]
    #: Its place in the record, from 1 and without gaps.
    number: int
    outcome: str
    text: str
    cases: tuple[int, ...] = ()
    captures: tuple[int, ...] = ()
    score: float | None = None
    threshold: float | None = None


def as_iso(seconds: int | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()
