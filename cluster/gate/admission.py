"""Which captures a person may take. Each must match one of their eyes, or be the first of one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cluster.model.capture import MAX_CAPTURES, TRUSTED, NewCapture, Origin, StoredCapture
from cluster.model.eyes import FAIR, Fit, best_of, fit_to_eyes, placed, references, with_eyes
from cluster.model.person import Person
from cluster.store import Reader
from scheduler.rule import Judgement, judge_people
from scheduler.takes import MOST_TAKES, best_takes
from workers.errors import WrongEye
from workers.label import Eye, are_opposite
from workers.reading.limits import MAX_IMAGES
from workers.template.template import Template


@dataclass(frozen=True)
class Terms:
    #: Take a capture that does not fit, and record that.
    force: bool = False
    #: Take one that is too poor to judge, as unconfirmed, and leave duplicates to `dedupe`.
    bulk: bool = False
    #: Give a capture the label of the eye that it matches, where it has the other.
    relabel: bool = False
    #: Keep one that does not fit, though it then authenticates no one.
    keep_all: bool = False
    #: The captures must show the eye of the one with this number, whose place they take.
    replacing: int | None = None


STRICTLY = Terms()


class Offer(NamedTuple):
    """One capture, and what is to become of it."""

    #: With its eye and its standing.
    capture: NewCapture
    #: None if the person has this very picture already, or no room for more.
    fit: Fit | None
    #: Why it is refused, as the end of a sentence about it.
    refusal: str | None = None
    #: It is left out only because better frames of its burst are kept.
    is_spare: bool = False

    @property
    def is_taken(self) -> bool:
        return bool(self.fit) and not (self.refusal or self.is_spare)


@dataclass(frozen=True)
class Admission:
    """Nothing has changed yet: it is for `Gate.admit`."""

    person: Person
    terms: Terms
    offers: tuple[Offer, ...]
    #: The numbers of the captures that go, and unconfirmed ones that the new captures confirm.
    without: frozenset[int]
    confirmed: tuple[NewCapture, ...]
    #: The person's from now on.
    exception: str | None

    @property
    def taken(self) -> list[NewCapture]:
        return [offer.capture for offer in self.offers if offer.is_taken]

    def require_all(self, called: Sequence[str], remedy: str) -> "Admission":
        """Raise if any is refused. `called` is what to call each in the error."""
        pairs = zip(called, self.offers, strict=True)
        if refused := [f"{name} {offer.refusal}" for name, offer in pairs if offer.refusal]:
            raise WrongEye(f"for {self.person.name!r}, {'; '.join(refused)}. {remedy}")
        return self

    def of_best_takes(self) -> "Admission":
        """Of each eye that comes in a burst, only the best frames that differ."""
        offers, spare = list(self.offers), set[int]()
        for eye in (1, 2):
            own = [n for n, o in enumerate(offers) if o.is_taken and o.capture.eye_number == eye]
            poor = [n for n, o in enumerate(offers) if o.fit and o.fit.kind == "unclear"]
            if len(own) >= MOST_TAKES:
                strips = [offers[n].capture.record.template.strip for n in own]
                best = best_takes(strips, [offers[n].capture.quality for n in own])
                spare |= {*own, *(n for n in poor if offers[n].capture.quality < FAIR)}
                spare -= {own[n] for n in best}
        for place in spare:
            offers[place] = offers[place]._replace(refusal=None, is_spare=True)
        return replace(self, offers=tuple(offers))

    def of_new_eyes(self) -> "Admission":
        """Only the captures of an eye that the person lacked."""
        new = (offer for offer in self.offers if offer.fit and offer.fit.kind == "founds")
        return replace(self, offers=tuple(new), confirmed=())


def consider(
    moment: Reader,
    person: Person,
    captures: Sequence[NewCapture],
    terms: Terms,
    without: Collection[int] = (),
) -> Admission:
    """An offer for each capture. The person's own stay, but for the numbers in `without`."""
    kept = [capture for capture in person.captures if capture.number not in without]
    unheld = _not_held(captures, kept, by_label=not (terms.bulk or terms.force))
    room = max(0, MAX_CAPTURES - len(kept))
    fresh, too_many = unheld[:room], unheld[room:]
    offers, confirmed = [Offer(capture, None) for capture in captures], []
    for place in too_many:
        refusal = f"is past the limit of {MAX_CAPTURES:,} templates"
        offers[place] = Offer(captures[place], None, refusal)
    if fresh:
        # The new captures may be the ones that an unconfirmed capture has been waiting for.
        loose = recalled(moment, person, best_of(c for c in kept if c.standing == "unconfirmed"))
        replaced = [capture for capture in person.trusted if capture.number == terms.replacing]
        fits = _fits(moment, kept, replaced, [*(captures[place] for place in fresh), *loose])
        for place, fit in zip(fresh, fits, strict=False):
            fit = _in_place_of(replaced, fit)
            offers[place] = _offer(captures[place], fit, terms, person.captures)
        judged_again = map(placed, loose, fits[len(fresh) :])
        confirmed = [capture for capture in judged_again if capture.standing == "confirmed"]
    return Admission(person, terms, (*offers,), frozenset(without), (*confirmed,), person.exception)


def recalled(moment: Reader, person: Person, own: Sequence[StoredCapture]) -> list[NewCapture]:
    """Stored captures, in the form in which they can be stored again."""
    if not own:
        return []
    awaits = moment.state().awaits_dedupe
    return [
        replace(
            NewCapture.moved(dated),
            quality=capture.quality,
            number=capture.number,
            eye_number=capture.eye_number,
            is_deferred=awaits(capture),
            origins=capture.origins,
        )
        for capture, dated in zip(own, moment.records_of(person.name, own), strict=True)
    ]


def probes_of(captures: Sequence[NewCapture]) -> list[NewCapture]:
    """As many as a search takes: the best of each eye, then the second best, and so on."""
    ranked = sorted(captures, key=lambda capture: -capture.quality)
    eyes = [capture.eye_number or capture.record.eye for capture in ranked]
    order = sorted(range(len(ranked)), key=lambda n: eyes[:n].count(eyes[n]))
    return [ranked[n] for n in order[:MAX_IMAGES]]


def compare_with(
    moment: Reader, captures: Sequence[NewCapture], own: Sequence[StoredCapture]
) -> Judgement | None:
    """Whether these captures show the person who has those. None if either has none."""
    if not (captures and (held := references(own))):
        return None
    return judge_people(*_as_probe(captures), moment.captured(held))


def compare_waiting(captures: Sequence[NewCapture], waiting: Sequence[NewCapture]) -> Judgement:
    """Whether these captures show the applicant who waits with those."""
    held = with_eyes([capture.captured for capture in probes_of(waiting)])
    return judge_people(*_as_probe(captures), held)


def _as_probe(captures: Sequence[NewCapture]) -> tuple[list[Template], list[Eye | None]]:
    records = [capture.record for capture in probes_of(captures)]
    return [record.template for record in records], [record.eye for record in records]


def _not_held(
    captures: Sequence[NewCapture], kept: Sequence[StoredCapture], by_label: bool
) -> list[int]:
    """The places of the new pictures. `by_label` counts one twice that is given as both eyes."""
    held, first, places = {capture.digest for capture in kept}, dict[bytes, NewCapture](), []
    for place, capture in enumerate(captures):
        earlier = first.setdefault(capture.digest, capture)
        is_both_eyes = by_label and are_opposite(earlier.record.eye, capture.record.eye)
        if capture.digest not in held and (earlier is capture or is_both_eyes):
            places.append(place)
    return places


def _fits(
    moment: Reader,
    kept: Sequence[StoredCapture],
    replaced: Sequence[StoredCapture],
    new: Sequence[NewCapture],
) -> list[Fit]:
    """A capture that is being replaced still stands for its eye, but its label counts no more."""
    held = references([capture for capture in kept if capture.eye_number])
    held += [capture._replace(eye=None) for capture in replaced]
    return fit_to_eyes(
        moment.captured(held),
        [capture.captured for capture in new],
        vouched=[capture.standing in TRUSTED for capture in new],
        forced={place for place, capture in enumerate(held) if capture.standing == "forced"},
    )


def _in_place_of(old: Sequence[StoredCapture], fit: Fit) -> Fit:
    for capture in old:
        if fit.kind not in ("joins", "mislabelled") or fit.eye != capture.eye_number:
            why = f"does not show the eye of capture {capture.number}"
            return Fit("differs", capture.eye_number or fit.eye, fit.label, why)
    return fit


def _offer(capture: NewCapture, fit: Fit, terms: Terms, kept: Sequence[StoredCapture]) -> Offer:
    if fit.kind == "mislabelled" and terms.relabel and not fit.is_tied:
        capture = replace(capture, record=replace(capture.record, eye=fit.label))
        fit = fit._replace(kind="joins", objection=None)
    # What was forced where it comes from stays so in bulk.
    is_forced = terms.force or (terms.bulk and capture.standing == "forced")
    new = replace(placed(capture, fit, is_forced), is_deferred=terms.bulk)
    if not fit.objection and not new.origins:
        new = replace(new, origins=_origins_of_eye(kept, fit.eye))
    was_doubtful = capture.standing not in TRUSTED
    may_wait = terms.bulk and new.standing == "unconfirmed"
    is_allowed = new.eye_number or was_doubtful or may_wait or terms.keep_all
    return Offer(new, fit, None if is_allowed else fit.objection)


def _origins_of_eye(kept: Sequence[StoredCapture], eye: int) -> tuple[Origin, ...]:
    """If a merge brought the whole eye, its later captures go back with it when that is undone."""
    first, *others = [c.origins for c in kept if c.eye_number == eye] or [()]
    if any(origin.is_shared for origins in (first, *others) for origin in origins):
        return ()
    brought_others = [{origin.person for origin in origins} for origins in others]
    return tuple(
        Origin(origin.person, None)
        for origin in first
        if all(origin.person in people for people in brought_others)
    )
