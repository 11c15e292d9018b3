"""Searching for whose eyes these are, and noting a request that had no usable image."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from cluster.control import RequestControl
from cluster.model.checked import such_that
from cluster.model.event import Account, Receipt, Words, listing, say
from cluster.model.names import MAX_NAMED, Name, canonical, check_name
from cluster.request import Read
from cluster.search.doubt import doubt_about
from cluster.search.plan import identify
from cluster.search.resources import Resources
from scheduler.found import Found
from scheduler.options import SearchOptions
from workers.errors import InvalidRequest
from workers.label import Eye
from workers.reading.limits import MAX_IMAGES
from workers.template.problems import ADVICE
from workers.template.template import Template


def _check_names(options: SearchOptions) -> None:
    if len(names := (*options.exclude, *(options.among or ()))) > MAX_NAMED:
        raise InvalidRequest(f"a request names at most {MAX_NAMED:,} subjects")
    for name in names:
        check_name(name)


_is_probe = such_that(
    lambda own: 0 < len(own) <= MAX_IMAGES, f"a probe has 1 to {MAX_IMAGES} images"
)


@dataclass(frozen=True)
class Identify(Read[Found]):
    action = "identify"

    templates: Annotated[tuple[Template, ...], _is_probe]
    measurements: dict[str, float] = field(default_factory=dict)
    options: Annotated[SearchOptions, _check_names] = field(default_factory=SearchOptions)
    #: One for each template, or none.
    labels: tuple[Eye | None, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.labels) not in (0, len(self.templates)):
            raise InvalidRequest("give either no labels, or one for each image")

    def carry_out(self, resources: Resources, control: RequestControl) -> Found:
        found = identify(resources, self.templates, self.measurements, self.options, control)
        labels, among = self.labels or (None,) * len(self.templates), self.options.among or ()
        if len(self.templates) == 1 and not among:
            return found

        def look_again() -> str | None:
            with resources.store.snapshot() as moment:
                return doubt_about(moment, self.templates, labels, among, found)

        (doubt,) = control.results([resources.cores.submit(control.caller, look_again)])
        return replace(found, doubt=doubt)

    def question(self) -> Words:
        return ("identify someone", *((" among ", *listing(self._among)) if self._among else ()))

    def account(self, answer: Found) -> Account:
        names = [match.subject for match in answer.matches]
        nothing = "the capture was too poor" if answer.too_poor else "found no one"
        words = (
            *(("found ", *listing(names)) if names else (nothing,)),
            *((f", but {answer.doubt}",) if answer.doubt else ()),
            f" (threshold {answer.threshold:.1f})",
        )
        score = answer.matches[0].score if names else None
        return Account(
            answer.status,
            words,
            (*names, *self._among),
            score=score,
            threshold=answer.threshold,
            strangers=(answer.strangers,) if answer.strangers else (),
        )

    @property
    def _among(self) -> list[str]:
        return list(map(canonical, self.options.among or ()))


@dataclass(frozen=True)
class TurnAway(Read[None]):
    """Put it on record that a request got no further than its images."""

    action = "turn away"

    asked: Literal["register", "identify"]
    subject: Name | None = None
    #: Whether a file could not be read, and what was wrong with those that could.
    is_unreadable: bool = False
    problems: tuple[str, ...] = ()

    def carry_out(self, resources: Resources, control: RequestControl) -> None:
        return None

    def question(self) -> Words:
        return (
            say(f"{self.asked} {{}}", canonical(self.subject))
            if self.subject
            else say(f"{self.asked} someone")
        )

    def receipt(self) -> Receipt:
        return replace(super().receipt(), action=self.asked)

    def account(self, answer: None) -> Account:
        if self.is_unreadable:
            return Account("error", say("a file could not be read"))
        problems = ", ".join(name.replace("_", " ") for name in ADVICE if name in self.problems)
        return Account("rejected", say(f"no image was usable{problems and f' ({problems})'}"))
