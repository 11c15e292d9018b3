"""What is asked of a gallery as a whole: status, health, policy, measurements, key and tokens."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from cluster.control import RequestControl
from cluster.gate.gate import Gate
from cluster.model.checked import such_that
from cluster.model.event import Account, Words, counted, say
from cluster.model.names import check_name
from cluster.model.policy import Policy
from cluster.model.status import Checkup, Status, Strangers
from cluster.registry.auditing import prune
from cluster.request import Read, Write
from cluster.search.resources import Resources
from cluster.store import RIGHTS, Reader, TokenHolder
from workers.errors import InvalidRequest

_HolderName = Annotated[str, partial(check_name, what="name")]


@dataclass(frozen=True)
class Describe(Read[Status]):
    action = None
    is_urgent = True

    def carry_out(self, resources: Resources, control: RequestControl) -> Status:
        state = resources.store.state()
        return Status(
            state.people,
            state.templates,
            state.measures.names,
            state.measures.model.noise,
            resources.compute.shard_count,
            state.format,
            state.newest,
            resources.compute.describe(state),
            bool(state.wrapped_key),
            state.deferred,
            Strangers.of(resources.store.strangers()),
        )


@dataclass(frozen=True)
class Check(Read[Checkup]):
    """Verify every record and, with `repair`, remove those that are damaged.

    It is no `Write`, since a repair that is repeated must look at the gallery again.
    """

    action = "check"
    works_read_only = True

    repair: bool = False

    def carry_out(self, resources: Resources, control: RequestControl) -> Checkup:
        return resources.store.check(control.report, self.repair)

    def question(self) -> Words:
        return say(f"check{' and repair' * self.repair} the gallery")

    def account(self, answer: Checkup) -> Account:
        outcome = "repaired" if answer.repaired else "damaged" if answer.damage else "intact"
        names = tuple(damage.subject for damage in answer.damage if damage.subject)
        return Account(
            outcome, say(f"{outcome}, with {counted(len(answer.damage), 'fault')}"), names
        )


@dataclass(frozen=True)
class ShowPolicy(Read[Policy]):
    action = None

    def carry_out(self, resources: Resources, control: RequestControl) -> Policy:
        prune(resources.store)
        return resources.store.state().policy


@dataclass(frozen=True)
class SetPolicy(Write[Policy, None]):
    action = "set policy"

    changes: dict[str, bool | int | float | str | None]

    def change(self, gate: Gate) -> None:
        gate.settings.set_policy(gate.moment.state().policy.changed(self.changes))

    def answer(self, moment: Reader, memo: None) -> Policy:
        return moment.state().policy

    def question(self) -> Words:
        return say("change the policy")

    def account(self, answer: Policy) -> Account:
        return Account(
            "done", say(", ".join(f"{key} is {getattr(answer, key)}" for key in self.changes))
        )


@dataclass(frozen=True)
class _Done(Write[None, None]):
    """A write that has nothing to tell."""

    def answer(self, moment: Reader, memo: None) -> None:
        return None


@dataclass(frozen=True)
class DropMeasure(_Done):
    """Forget a measurement, and erase its values."""

    action = "drop measurement"

    name: Annotated[str, partial(check_name, what="measurement's name")]

    def change(self, gate: Gate) -> None:
        gate.settings.drop_measure(self.name)

    def question(self) -> Words:
        return say(f"erase the measurement {self.name!r}")


@dataclass(frozen=True)
class Rekey(_Done):
    """Keep the gallery's own key under the first of the owner's keys from now on."""

    action = "rekey"

    def change(self, gate: Gate) -> None:
        if not gate.moment.cipher:
            raise InvalidRequest("this gallery is not encrypted; `copy` makes one that is")
        gate.settings.rewrap_key()

    def question(self) -> Words:
        return say("change the gallery's key")


@dataclass(frozen=True)
class IssueToken(Write[bool, bool]):
    """In the place of any that the holder had. The answer says whether it was issued."""

    action = "issue token"

    holder: _HolderName
    digest: bytes
    rights: Annotated[
        tuple[str, ...], such_that(set(RIGHTS).issuperset, f"the rights are {', '.join(RIGHTS)}")
    ]
    #: Only if there is no other.
    is_first: bool = False

    def change(self, gate: Gate) -> bool:
        if self.is_first and gate.moment.tokens.holders():
            return False
        _revoke(gate, self.holder)
        gate.moment.tokens.add(self.digest, self.holder, self.rights)
        return True

    def answer(self, moment: Reader, memo: bool) -> bool:
        return memo

    def question(self) -> Words:
        return say(f"give {self.holder!r} a token for {', '.join(self.rights) or 'no right'}")

    def account(self, answer: bool) -> Account:
        return super().account(answer) if answer else Account("refused", say("there are others"))


@dataclass(frozen=True)
class RevokeToken(_Done):
    action = "revoke token"

    holder: _HolderName

    def change(self, gate: Gate) -> None:
        if not _revoke(gate, self.holder):
            raise InvalidRequest(f"no token is named {self.holder!r}")

    def question(self) -> Words:
        return say(f"revoke the token of {self.holder!r}")


@dataclass(frozen=True)
class ListTokens(Read[tuple[TokenHolder, ...]]):
    action = None

    def carry_out(self, resources: Resources, control: RequestControl) -> tuple[TokenHolder, ...]:
        with resources.store.snapshot() as moment:
            return tuple(moment.tokens.holders().values())


def _revoke(gate: Gate, holder: str) -> bool:
    own = [token for token, one in gate.moment.tokens.holders().items() if one.name == holder]
    for token in own:
        gate.eraser.revoke(token)
    return bool(own)
