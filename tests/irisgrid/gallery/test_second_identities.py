"""People who come twice, with one of their two captures spoilt as desks and cameras do it."""

from collections import Counter

import numpy as np
import pytest

import irisgrid
from tests.spoiling import MENDED, SPOILT, spoil
from tests.support import eye, subjects
from workers.oracles.compare import compare_strips

PEOPLE = range(6)


def altered(kind, person):
    return spoil(kind, eye(person, 1), person)


@pytest.mark.parametrize("kind", MENDED | SPOILT)
@pytest.mark.parametrize("order", [1, pytest.param(-1, marks=pytest.mark.slow)])
def test_no_one_gets_a_second_identity_or_another_persons(tmp_path, kind, order):
    visits, outcomes = [(eye(n), altered(kind, n))[::order] for n in PEOPLE], Counter()
    with irisgrid.open(tmp_path) as gallery:
        firsts = [gallery.register(f"p{n}", visits[n][0]).status for n in PEOPLE]
        assert set(firsts) <= {"enrolled", "rejected"}
        for n in (n for n in PEOPLE if firsts[n] == "enrolled"):
            again = gallery.register(f"alias{n}", visits[n][1])
            assert (again.status, subjects(again)) in [("duplicate", [f"p{n}"]), ("rejected", [])]
            outcomes[again.status] += 1
    assert kind in SPOILT or outcomes["duplicate"] == len(PEOPLE)


@pytest.mark.parametrize("kind", ["moire", "curved moire", "column stripes", "interlaced"])
def test_what_the_pictures_share_does_not_bring_strangers_nearer(kind):
    strips = [irisgrid.extract(altered(kind, n)).strip for n in range(10)]
    assert np.tril(compare_strips(strips, strips).scores, -1).max() < 30
