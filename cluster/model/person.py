"""A person, the names that they have had, and what stays once they are erased."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from cluster.model.capture import StoredCapture
from workers.errors import InvalidRequest


class Person(NamedTuple):
    #: It never changes, whatever becomes of the name. Someone who is not stored yet may have 0.
    id: int
    name: str
    #: The number of the latest capture, whether or not it is still there.
    last_capture: int = 0
    captures: tuple[StoredCapture, ...] = ()
    #: Why they could not give an iris, or both.
    exception: str | None = None

    @property
    def by_number(self) -> list[StoredCapture]:
        """The captures as users know them. A correction moves one to the end of `captures`."""
        return sorted(self.captures, key=lambda capture: capture.number)

    @property
    def trusted(self) -> list[StoredCapture]:
        """The captures that belong to one of their eyes."""
        return [capture for capture in self.captures if capture.eye_number]

    def capture(self, number: int) -> StoredCapture:
        for capture in self.captures:
            if capture.number == number:
                return capture
        held = ", ".join(str(capture.number) for capture in self.by_number)
        only = f", but only {held}" if held else ""
        raise InvalidRequest(f"{self.name!r} has no capture {number}{only}")


@dataclass(frozen=True)
class OtherName:
    """A name that the registry knows, but that is not, or no longer, its bearer's as a subject."""

    #: The id of whoever bore it.
    person: int
    name: str
    fate: Literal["waiting", "refused", "merged", "renamed", "erased"]
    #: The id of the person whom they were merged into, or else their own.
    holder: int
    #: The case in which they wait, or were refused or merged.
    case: int | None = None
    #: To undo a merge: whether they were a subject or only an applicant, and their exception.
    was_enrolled: bool = False
    exception: str | None = None
    #: Someone else has borne the name since.
    is_passed_on: bool = False


@dataclass(frozen=True)
class ErasedName:
    """The mark that keeps an erased person from being enrolled again by mistake."""

    digest: int
    #: A forgotten name is never written down again. A lifted one was allowed back.
    state: Literal["erased", "forgotten", "lifted"]


@dataclass(frozen=True)
class Withdrawal:
    """An erasure, or the end of a token, in a form that can be carried out again on a backup."""

    #: Its place among this gallery's, and a random id that is the same in every copy.
    number: int
    id: str
    #: The digests of the person's names, and of those of applicants who were taken for them.
    names: tuple[int, ...] = ()
    applicants: tuple[int, ...] = ()
    forgotten: bool = False
    #: Whoever has an id above this came later, and so is not meant. Nor are the `spared`, who bore
    #: one of the names at another time, or whose merge into the person was undone.
    newest: int = 0
    spared: tuple[int, ...] = ()
    token: bytes | None = None
    #: The ids of the person and of those merged into them, and the digests of names of theirs that
    #: others have taken since. By these they are known in a backup that has them under such a name.
    people: tuple[int, ...] = ()
    former_names: tuple[int, ...] = ()

    @property
    def marks(self) -> list[ErasedName]:
        own = (ErasedName(d, "forgotten" if self.forgotten else "erased") for d in self.names)
        return [*own, *(ErasedName(d, "erased") for d in {*self.applicants} - {*self.names})]
