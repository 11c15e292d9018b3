from dataclasses import replace

import pytest

from cluster.gate import admission, docket, erasure, gate, replay
from cluster.model.eyes import Fit
from tests.registry_model import guarantees
from tests.registry_model.game import play

pytestmark = pytest.mark.slow

#: A fault that is made on purpose must be noticed within this many games.
GAMES = 12


@pytest.mark.parametrize("seed", [0, 1])
def test_random_steps_keep_the_guarantees(location, tmp_path, seed):
    assert play(location, tmp_path, seed)


def take_any_capture(patch):
    def fits(held, new, **_):
        return [Fit("joins" if held else "founds", 1, None) for _ in new]

    patch.setattr(admission, "fit_to_eyes", fits)


def suspect_no_one(patch):
    patch.setattr(gate.Gate, "suspects", lambda *_: gate.Suspects({}, 0, None))


def supersede_no_case(patch):
    patch.setattr(docket.Docket, "renew", lambda *_: None)


def rewrite_a_case_on_reopening(patch):
    mark = docket.Docket.mark_reopened

    def rewrite(self, case, following):
        mark(self, replace(case, settled_by="someone else"), following)

    patch.setattr(docket.Docket, "mark_reopened", rewrite)


def give_back_one_capture(patch):
    part = gate.part
    patch.setattr(gate, "part", lambda *arguments: part(*arguments)[:1])


def mark_no_erased_name(patch):
    patch.setattr(erasure.Eraser, "withdraw", lambda *_: None)


def leave_forgotten_names_in_cases(patch):
    patch.setattr(erasure.Eraser, "forget", lambda *_: None)


def erase_no_one_after_a_restore(patch):
    patch.setattr(replay._Replay, "carry_out", lambda *_: 0)


@pytest.mark.parametrize(
    ("fault", "guarantee"),
    [
        (take_any_capture, guarantees.ONE_PERSON),
        (suspect_no_one, guarantees.ONE_SUBJECT),
        (supersede_no_case, guarantees.AS_SEEN),
        (rewrite_a_case_on_reopening, guarantees.AS_SEEN),
        (give_back_one_capture, guarantees.AS_SEEN),
        (mark_no_erased_name, guarantees.STAYS_ERASED),
        (leave_forgotten_names_in_cases, guarantees.STAYS_ERASED),
        (erase_no_one_after_a_restore, guarantees.STAYS_ERASED),
    ],
)
def test_a_broken_guarantee_is_noticed(tmp_path, monkeypatch, fault, guarantee):
    fault(monkeypatch)
    with pytest.raises(guarantees.Violation) as caught:
        for seed in range(GAMES):
            (folder := tmp_path / str(seed)).mkdir()
            play(folder / "gallery", folder, seed)
    assert caught.value.guarantee == guarantee
