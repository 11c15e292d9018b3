"""Putting a backup in a gallery's place, without bringing back whoever was erased since."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cluster.gate.gate import Gate
from cluster.model.answers import Restored
from cluster.model.event import Account, Words, counted, say
from cluster.model.person import Withdrawal
from cluster.request import Write
from cluster.store import OnStep, Reader, Writer, restoration


@dataclass(frozen=True)
class Replay(Write[Restored, Restored]):
    """Carry out again the erasures and revocations that the store has lost."""

    action = "restore"

    withdrawals: tuple[Withdrawal, ...]

    def change(self, gate: Gate) -> Restored:
        again = gate.replay(self.withdrawals)
        return Restored(gate.moment.state().templates, *again)

    def answer(self, moment: Reader, memo: Restored) -> Restored:
        return memo

    def question(self) -> Words:
        return say("restore an earlier state")

    def account(self, answer: Restored) -> Account:
        people, tokens = (
            counted(answer.erased_again, "subject"),
            counted(answer.revoked_again, "token"),
        )
        return Account("restored", say(f"done, and {people} erased and {tokens} revoked again"))


def restore(
    backup: str | Path, target: str | Path, ledgers: Sequence[Path], caller: str, on_step: OnStep
) -> Restored:
    """`ledgers` are records of erasures beyond the one beside the target."""
    answers = []

    def replay(writer: Writer, withdrawals: Sequence[Withdrawal]) -> Account:
        gate, request = Gate(writer, caller, False, {}), Replay(tuple(withdrawals))
        answers.append(request.change(gate))
        gate.finish()
        return gate.remarks.added_to(request.account(answers[-1]))

    receipt = Replay((), caller=caller).receipt()
    restoration.restore(backup, target, ledgers, receipt, replay, on_step)
    return answers[-1]
