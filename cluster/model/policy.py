"""The limits that a registry sets, whatever its callers ask for."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any, get_type_hints

import msgspec

from cluster.model.capture import NewCapture, StoredCapture
from cluster.model.checked import Checked, FieldCheck, rate, such_that
from scheduler.options import DEFAULT_FMR, DEFAULT_FPIR, threshold_at
from scheduler.rule import can_be_found
from scheduler.views import DUPLICATE_VIEWS
from workers.errors import AgainstPolicy, InvalidRequest

_KINDS_IN_WORDS = {
    bool: "true or false",
    float: "a number",
    int: "a whole number",
    int | None: "a whole number or none",
}


def _from_1_to(most: int, name: str) -> FieldCheck:
    return such_that(lambda value: 1 <= value <= most, f"{name} must be from 1 to {most:,}")


@dataclass(frozen=True)
class Policy(Checked):
    #: `register` admits only those who could be found again among this many.
    planned_people: Annotated[int, _from_1_to(10**10, "planned_people")] = 1_000_000
    #: The loosest rates that a token may ask for: of impostors accepted, and of strangers matched.
    fmr: Annotated[float, rate("FMR", "1e-6")] = DEFAULT_FMR
    fpir: Annotated[float, rate("FPIR", "1e-4")] = DEFAULT_FPIR
    #: Whether `register` needs both eyes, or else an exception.
    both_eyes: bool = False
    #: A subject is locked while this many authentications have failed within so many minutes.
    max_failures: Annotated[int, _from_1_to(1000, "max_failures")] = 10
    lockout_minutes: Annotated[int, _from_1_to(24 * 60, "lockout_minutes")] = 15
    #: None keeps events for ever.
    keep_events_days: Annotated[int, _from_1_to(100 * 366, "keep_events_days")] | None = None

    def changed(self, changes: Mapping[str, Any]) -> "Policy":
        """Values may be given as text."""
        settings = asdict(self)
        if unknown := sorted(changes.keys() - settings.keys()):
            raise InvalidRequest(f"the policy has no {unknown[0]!r}, but: {', '.join(settings)}")
        kinds = get_type_hints(Policy)
        for key, value in changes.items():
            try:
                settings[key] = msgspec.convert(value, kinds[key], strict=False)
            except msgspec.ValidationError:
                wanted = _KINDS_IN_WORDS[kinds[key]]
                raise InvalidRequest(f"{key} must be {wanted}, and not {value!r:.40}") from None
        return Policy(**settings)

    def can_find(self, captures: Iterable[NewCapture | StoredCapture]) -> bool:
        """Whether a check for duplicates should find the person with these, at the planned size."""
        ranked = sorted((c.quality, c.eye_number) for c in captures if c.eye_number)
        reaches = list({eye: quality for quality, eye in ranked}.values())
        return can_be_found(reaches, self.threshold_for(len(reaches)))

    def threshold_for(self, eyes: int) -> float:
        """What a check for duplicates of so many eyes needs, at the planned size."""
        tries = 2 * self.planned_people * eyes * DUPLICATE_VIEWS
        return threshold_at(tries, self.fpir_for(None, False))

    def why_to_recapture(self, captures: Sequence[StoredCapture]) -> str | None:
        """Why someone with these captures might not be found again, if that is so."""
        if captures and not self.can_find(captures):
            return f"the captures are too poor to be found among {self.planned_people:,} people"
        # Only 0.1.0 kept no times. Two takes that match show that their outlines were right.
        takes = Counter(capture.eye_number for capture in captures if capture.eye_number)
        if all(capture.time is None for capture in captures) and set(takes.values()) == {1}:
            return "release 0.1.0 made the strips, and may have outlined the iris wrongly"
        return None

    def strictest_fpir(self, templates: int) -> float:
        """The rate that gives a gallery of this size the threshold of the planned size."""
        return self.fpir_for(None, False) * min(1, max(templates, 1) / (2 * self.planned_people))

    def fmr_for(self, asked: float | None, by_token: bool) -> float:
        return _within("fmr", asked, DEFAULT_FMR, self.fmr, by_token)

    def fpir_for(self, asked: float | None, by_token: bool) -> float:
        return _within("fpir", asked, DEFAULT_FPIR, self.fpir, by_token)


def _within(name: str, asked: float | None, usual: float, loosest: float, by_token: bool) -> float:
    """Whoever needs no token has the store or the queue, and could change the policy itself."""
    if by_token and asked and asked > loosest:
        raise AgainstPolicy(f"the registry's policy allows no {name} above {loosest:g}")
    return asked or min(usual, loosest)
