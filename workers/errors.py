"""Every error that irisgrid raises on purpose."""


class IrisgridError(Exception):
    """Something went wrong, and the message says what to do about it."""


class RejectedImage(IrisgridError):
    """The image holds no usable iris. `problems` are keys of `workers.template.problems.ADVICE`."""

    def __init__(self, reason: str, problems: tuple[str, ...] = ()) -> None:
        super().__init__(reason)
        self.problems = problems

    @property
    def reason(self) -> str:
        return str(self)


class UnreadableInput(IrisgridError):
    """A file is missing, damaged, too large, or not what its place calls for."""


class NoIris(UnreadableInput):
    """A well-formed record holds no iris image."""


class InvalidRequest(IrisgridError, ValueError):
    """An argument is out of range, or contradicts another or the gallery."""

    #: For the record of events, where the message itself, with its names and files, must not go.
    in_brief = "the request does not fit the gallery"


class UnknownSubject(InvalidRequest):
    """No one is enrolled under a name that the request depends on."""

    in_brief = "there is no such subject"

    @classmethod
    def named(cls, name: str) -> "UnknownSubject":
        return cls(f"there is no such subject: {name!r}")


class UnknownCase(InvalidRequest):
    """No case has the number that the request depends on."""

    in_brief = "there is no such case"


class AlreadySettled(InvalidRequest):
    """The case has been settled in another way, or has changed since the reviewer saw it."""

    in_brief = "the case was no longer open"


class WrongEye(InvalidRequest):
    """A capture does not show that it is its subject's eye."""

    in_brief = "a capture does not match the subject's eyes"


class AgainstPolicy(InvalidRequest):
    """The registry's policy does not allow what was asked for."""

    in_brief = "the policy does not allow it"


class GalleryError(IrisgridError):
    """The gallery is missing, or cannot be read or written."""


class DamagedGallery(GalleryError):
    """Part of the gallery is not as it was written. Trying again will not help."""


class WrongKey(GalleryError):
    """The key to an encrypted gallery is missing, malformed, or not that gallery's."""


class ClusterError(IrisgridError):
    """The cluster cannot be reached, or could not finish a request."""


class Busy(ClusterError):
    """The queue is full, and did not accept the request."""


class TimedOut(ClusterError):
    """No answer came in the time allowed."""


class Cancelled(ClusterError):
    """The request was withdrawn, or its token was."""
