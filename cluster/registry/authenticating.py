"""At the desk: checking who someone claims to be."""

import itertools
import time
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from cluster.control import RequestControl, Result
from cluster.gate.bearers import bearer_of, no_such_subject
from cluster.model.answers import Authentication, AuthenticationStatus, EyeScore
from cluster.model.capture import Record
from cluster.model.checked import at_most, rate
from cluster.model.event import Account, Words, say
from cluster.model.names import Name, canonical
from cluster.request import Read
from cluster.search.confirm import MatchCriteria
from cluster.search.plan import NO_IRIS, require_affordable
from cluster.search.resources import Resources
from cluster.store import GalleryState, Reader
from scheduler.options import SearchOptions
from scheduler.rule import MatchRule
from workers.reading.limits import MAX_IMAGES

#: How the record words each outcome. The first three are the tries that count towards the limit.
_WORDS = {
    "match": "accepted",
    "no_match": "refused, as the eyes do not match",
    "cannot_tell": "refused, as the capture could not tell",
    "rejected": "there was no iris to compare",
    "locked": "refused, after too many failed tries",
    "unknown_subject": "there is no such subject",
}


@dataclass(frozen=True)
class Authenticate(Read[Authentication]):
    """Compare images with the one subject whom they are claimed to show."""

    action = "authenticate"

    subject: Name
    #: There may be none, so that a claim is on record even if no image was usable.
    records: Annotated[tuple[Record, ...], at_most(MAX_IMAGES, "images")] = ()
    #: The share of impostors who may be accepted. None leaves it to the policy.
    fmr: Annotated[float, rate("FMR", "1e-6")] | None = None
    any_rotation: bool = False

    def carry_out(self, resources: Resources, control: RequestControl) -> Authentication:
        with resources.store.snapshot() as moment:
            fmr = moment.state().policy.fmr_for(self.fmr, control.by_token)
            bearer = bearer_of(moment, self.subject)
            if not (person := bearer.subject):
                unknown = no_such_subject(self.subject, bearer)
                return Authentication(self.subject, "unknown_subject", str(unknown))
            held = moment.captured(captures := person.trusted)
        name = person.name if bearer.other else self.subject
        if not (labels := {record.template: record.eye for record in self.records}) or not held:
            return Authentication(name, "rejected", NO_IRIS if labels else "no image is usable")

        def in_turn(work: partial[Result]) -> Result:
            return control.results([resources.cores.submit(control.caller, work)])[0]

        options = SearchOptions(fpir=fmr, any_rotation=self.any_rotation)
        rule = in_turn(partial(MatchRule.of, list(labels), options, len(held), is_claim=True))
        require_affordable(resources.cost_limit, MatchCriteria(rule, 0), len(held), GalleryState())
        found = in_turn(partial(rule.judge, given := list(labels.values()), held))
        eyes = tuple(
            EyeScore(label or given[pair.image], pair.score, captures[pair.capture].number, verdict)
            for verdict, pair in found.eyes
            for label in [captures[pair.capture].eye if verdict == "same" else None]
        )
        status: AuthenticationStatus = "rejected" if found.doubt else "no_match"
        status = "match" if found.verdict == "same" else status
        reason = "; ".join(filter(None, (bearer.whereabouts, found.doubt))) or None
        return Authentication(
            name, status, reason, found.score, found.threshold, eyes, found.verdict
        )

    def confirm(self, moment: Reader, answer: Authentication) -> Authentication:
        """Tries that are made side by side are counted one after the other here."""
        if answer.score is None:
            return answer
        policy = moment.state().policy
        since = time.time() - 60 * policy.lockout_minutes
        latest = reversed(moment.events.outcomes(self.action, answer.subject, since))
        unmatched = itertools.takewhile(lambda outcome: outcome != "match", latest)
        if sum(one in ("no_match", "cannot_tell") for one in unmatched) < policy.max_failures:
            return answer
        why = f"{policy.max_failures} tries have failed within {policy.lockout_minutes} minutes"
        return Authentication(answer.subject, "locked", f"{why}: wait, and try again")

    def question(self) -> Words:
        return say("authenticate {}", canonical(self.subject))

    def account(self, answer: Authentication) -> Account:
        is_doubt = answer.status == "rejected" and answer.score is not None
        words = say(_WORDS[outcome := "cannot_tell" if is_doubt else answer.status])
        if answer.subject != self.subject:
            words += say(", under the present name {}", answer.subject)
        if answer.score is not None:
            words += say(f" (score {answer.score:.1f}, threshold {answer.threshold:.1f})")
        captures = tuple(eye.capture for eye in answer.eyes)
        return Account(outcome, words, (), (), captures, answer.score, answer.threshold)
