"""At the desk: registering a person once only, and checking who someone claims to be."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from cluster.control import RequestControl
from cluster.engine import Engine
from cluster.model.case import CaseParty, StoredCase
from cluster.model.names import canonical, check_name
from cluster.model.records import DatedRecord, Person, Record
from cluster.registry import eyes
from cluster.registry.answers import Authentication, Case, EyeScore, Registration
from cluster.registry.casework import open_case, party_of
from cluster.registry.people import person_named
from cluster.registry.screening import ScanOutdated, Screening, until_current
from cluster.requests import Request, check_enrolment, contents_of
from cluster.search.confirm import MatchCriteria
from cluster.search.plan import plan_search
from cluster.store import NewCapture, Writer
from scheduler.fusion import fuse
from scheduler.options import SearchOptions
from workers.arrays import Bytes, Floats
from workers.errors import InvalidRequest, UnknownSubject
from workers.eyes import Eye
from workers.oracles.compare import compare_strips
from workers.reading.limits import MAX_IMAGES
from workers.template.template import Template
from workers.template.turning import reoriented

_ERASED = (
    "this person was erased, or was taken for someone who was. To register them all the same, give "
    "--allow-erased"
)


class _Decision(NamedTuple):
    """The store remembers this as the write's answer, so it names no one."""

    status: Literal["enrolled", "already_enrolled", "duplicate", "rejected", "error"]
    reason: str | None = None
    case: int | None = None


@dataclass(frozen=True)
class Register(Request[Registration]):
    """Enrol one person's records, unless that person is there already."""

    is_write = creates = True

    records: tuple[Record, ...]
    #: As for `Enrol`.
    measures: tuple[str, ...] = ()
    noise: tuple[float, ...] = ()
    #: Also consider someone who was erased, or whose captures were when they were refused.
    allow_erased: bool = False
    fpir: float | None = None
    any_rotation: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_enrolment(self.records, self.measures, self.noise)
        if len({canonical(record.subject) for record in self.records}) != 1:
            raise InvalidRequest("a registration has one subject, and at least one image")
        self._options()

    @property
    def keeps_order(self) -> bool:
        return False

    def carry_out(self, engine: Engine, control: RequestControl) -> Registration:
        name, captures = self.records[0].subject, list(map(NewCapture.of, self.records))
        settings = (self.measures, self.noise, self.allow_erased, self.fpir, self.any_rotation)
        receipt = self.receipt(contents_of(self.records), *settings)
        objection = eyes.objection_to(captures)

        def attempt() -> _Decision:
            screening = None
            if not (objection or engine.store.ids_of([name])):
                screening = Screening(engine, eyes.probes_of(captures), self._options(), control)

            def change(writer: Writer) -> tuple[list[Any], list[str]]:
                if objection:
                    return [*_Decision("rejected", objection)], [canonical(name)]
                decision, found = self._decide(writer, captures, screening)
                return [*decision], [canonical(name), *found]

            return _Decision(*engine.store.write(receipt, change))

        return _explained(engine, name, until_current(attempt))

    def _options(self) -> SearchOptions:
        return SearchOptions(all=True, fpir=self.fpir, any_rotation=self.any_rotation)

    def _decide(
        self, writer: Writer, captures: Sequence[NewCapture], screening: Screening | None
    ) -> tuple[_Decision, list[str]]:
        """Make the change, if there is to be one. Also return the subjects who were matched."""
        name = canonical(self.records[0].subject)
        earlier = writer.cases.naming([name])
        if decision := self._by_name(writer, earlier):
            return decision, []
        if not screening:
            raise ScanOutdated
        matches = screening.matches(writer)
        found = [match.subject for match in matches]
        if found and (decision := self._as_settled(name, earlier, set(found))):
            return decision, found
        if not found and screening.too_poor:
            return _Decision("rejected", screening.too_poor), []
        writer.declare(self.measures, self.noise)
        writer.declare([measure for record in self.records for measure in record.measurements], ())
        if self.allow_erased:
            writer.cases.mark_erased([name], False)
        pictures = {capture.record.template.digest: capture for capture in captures}.values()
        if not found:
            writer.add([(name, capture) for capture in pictures])
            return _Decision("enrolled"), []
        parties = [CaseParty(name, name, enrolled=False), *map(party_of, matches)]
        waiting = [DatedRecord(capture.record, capture.time) for capture in pictures]
        case = open_case(writer, parties, self.caller, screening.threshold, waiting)
        return _Decision("duplicate", case=case), found

    def _by_name(self, writer: Writer, earlier: Sequence[StoredCase]) -> _Decision | None:
        """The answer, if the name is enrolled, waits in a case, or was erased."""
        name = self.records[0].subject
        if person := writer.people_named([name]).get(name):
            if eyes.are_of(self.records, person, writer):
                return _Decision("already_enrolled")
            return _Decision("error", "someone with other eyes is enrolled under this name")
        for case in (case for case in earlier if case.keeps_waiting(canonical(name))):
            waiting = [dated.record for dated in writer.cases.waiting(case)]
            if eyes.share_an_eye(self.records, waiting):
                return _Decision("duplicate", case=case.number)
            why = f"someone with other eyes waits under this name, in case {case.number}"
            return _Decision("error", why)
        if not self.allow_erased and writer.cases.was_erased(name):
            return _Decision("rejected", _ERASED)
        return None

    def _as_settled(
        self, name: str, earlier: Sequence[StoredCase], found: set[str]
    ) -> _Decision | None:
        """The answer, if a reviewer has already decided about this name and these subjects."""
        for case in reversed(earlier):
            known = {party.subject for party in case.parties if party.enrolled}
            now = {p.subject for p in case.parties if p.name == name and p.enrolled}
            if case.outcome == "merged" and now & found:
                return _Decision("already_enrolled", case=case.number)
            refused = case.outcome == "refused" and case.parties[0].name == name
            if refused and found <= known and not self.allow_erased:
                return _Decision("duplicate", case=case.number)
        return None


def _explained(engine: Engine, name: str, decision: _Decision) -> Registration:
    answer = Registration(name, decision.status, decision.reason, case=decision.case)
    if not decision.case:
        return answer
    with engine.store.snapshot() as moment:
        if not (stored := moment.cases.numbered(decision.case)):
            return answer
    case = Case.of(stored)
    if decision.status == "already_enrolled":
        return replace(answer, reason=f"merged into {case.merged_into!r} in case {case.case}")
    reason = f"refused in case {case.case}" if case.outcome == "refused" else None
    return replace(answer, reason=reason, candidates=case.candidates)


@dataclass(frozen=True)
class Authenticate(Request[Authentication]):
    """Compare images with the one subject whom they are claimed to show."""

    subject: str
    #: There may be none, so that a claim is audited even if no image was usable.
    records: tuple[Record, ...] = ()
    #: The share of impostors who may be accepted. None is the default of `verify`.
    fmr: float | None = None
    any_rotation: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.subject)
        if len(self.records) > MAX_IMAGES:
            raise InvalidRequest(f"a probe has at most {MAX_IMAGES} images")
        if self.fmr is not None and not 0 < self.fmr < 1:
            raise InvalidRequest("the FMR must lie between 0 and 1, such as 1e-6")

    def carry_out(self, engine: Engine, control: RequestControl) -> Authentication:
        try:
            answer = self._compare(engine, control)
        except UnknownSubject as unknown:
            answer = Authentication(self.subject, "unknown_subject", str(unknown))
        engine.store.note(self.receipt(), [canonical(self.subject)])
        return answer

    def _compare(self, engine: Engine, control: RequestControl) -> Authentication:
        with engine.store.snapshot() as moment:
            person = person_named(moment, self.subject)
            strips = moment.strips([c.record for c in person.captures], moment.state().newest)
        if not (labels := {record.template: record.eye for record in self.records}):
            return Authentication(self.subject, "rejected", "no image is usable")
        options = SearchOptions(
            fpir=self.fmr, among=(self.subject,), any_rotation=self.any_rotation
        )
        criteria = plan_search(engine, list(labels), {}, options, control).criteria
        work = partial(_scores, criteria, [strips[capture.record] for capture in person.captures])
        (scores,) = control.results([engine.cores.submit(control.caller, work)])
        each = tuple(_each_eye(criteria, scores, person, labels))
        score, threshold = fuse(scores, criteria.eyes_of_views), criteria.threshold
        too_poor = None if score >= threshold else criteria.too_poor()
        status: Any = "match" if score >= threshold else "rejected" if too_poor else "no_match"
        return Authentication(self.subject, status, too_poor, score, threshold, each)


def _scores(criteria: MatchCriteria, strips: Sequence[Bytes]) -> Floats:
    """A row for each view of the probe, and a column for each strip."""
    views = [reoriented(criteria.templates[image].strip, way) for image, way in criteria.views]
    return compare_strips(views, strips, any_rotation=criteria.options.any_rotation).scores


def _each_eye(
    criteria: MatchCriteria, scores: Floats, person: Person, labels: Mapping[Template, Eye | None]
) -> Iterator[EyeScore]:
    for eye in dict.fromkeys(criteria.eyes):
        own = np.where(np.equal(criteria.eyes_of_views, eye)[:, None], scores, -np.inf)
        view, best = divmod(int(own.argmax()), len(person.captures))
        capture, score = person.captures[best], float(own[view, best])
        matched = capture.eye if score >= criteria.threshold else None
        given = labels[criteria.templates[criteria.views[view].image]]
        yield EyeScore(matched or given, score, capture.number)
