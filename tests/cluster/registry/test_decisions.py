"""A decision is about what its reviewer saw. It is never rewritten, and can be undone."""

from dataclasses import replace

import numpy as np
import pytest

import irisgrid
from tests.support import eyes_of, register


def pictures(gallery):
    return {
        one.subject: [
            (c.capture, c.eye, c.template, c.time) for c in gallery.templates(one.subject)
        ]
        for one in gallery.list()
    }


def open_pairs(gallery):
    return [set(case.subjects) for case in gallery.cases()]


@pytest.fixture
def chain(gallery):
    """`a` and `b` share the left eye, and `b` and `c` the right. It gives those two cases."""
    (left, _), (_, right) = eyes_of(1), eyes_of(1, 2)
    for name, template, eye in (
        ("a", left, "left"),
        *zip("bb", eyes_of(1, 1), ("left", "right"), strict=True),
        ("c", right, "right"),
    ):
        gallery.enroll(name, template, eye=eye)
    gallery.dedupe()
    numbers = {case.subjects: case.case for case in gallery.cases()}
    return numbers["a", "b"], numbers["b", "c"]


def test_a_case_is_checked_again_by_the_rule_that_opened_it(gallery):
    def sideways(visit):
        return irisgrid.Template.from_strip(np.roll(eyes_of(1, visit)[0].strip, 128, axis=1))

    gallery.register("a", eyes_of(1)[0])
    case = gallery.register("b", sideways(1), any_rotation=True).case
    gallery.enroll("c", eyes_of(1, 2)[0])
    assert gallery.resolve(case, distinct=True).next_case
    assert open_pairs(gallery) == [{"b", "c"}]


@pytest.mark.parametrize("kept", ["a", "b"])
@pytest.mark.parametrize("decision", [{"merge_into": "c"}, {"distinct": True}])
def test_a_decision_on_a_case_whose_people_have_changed_is_refused(gallery, chain, kept, decision):
    gallery.resolve(chain[0], merge_into=kept)
    with pytest.raises(irisgrid.AlreadySettled, match=r"has changed.*see case 3"):
        gallery.resolve(chain[1], **decision)
    assert open_pairs(gallery) == [{kept, "c"}]


def test_a_case_changes_with_a_name_but_not_with_another_capture_of_a_known_eye(gallery, chain):
    gallery.enroll("c", eyes_of(1, 3)[1])
    assert gallery.case(chain[1]).outcome is None
    gallery.rename("c", "see")
    assert gallery.case(gallery.case(chain[1]).next_case).subjects == ("b", "see")


def test_a_settled_case_stays_as_it_was_decided(gallery, chain):
    first = gallery.resolve(chain[0], merge_into="a")
    gallery.resolve(next(gallery.cases()).case, merge_into="c")
    assert gallery.case(chain[0]) == first and first.merged_into == "a"


def test_a_second_reviewer_is_told_that_their_note_is_not_kept(gallery, chain):
    gallery.on_behalf_of("ruth").resolve(chain[0], distinct=True, note="twins")
    with pytest.raises(irisgrid.AlreadySettled, match=r"by ruth.*note was not kept"):
        gallery.resolve(chain[0], distinct=True, note="sisters")


def test_a_name_that_was_merged_away_is_compared_with_the_survivor(gallery, chain):
    gallery.resolve(chain[0], merge_into="a")
    claim = gallery.authenticate("b", eyes_of(1, 3)[0])
    assert (claim.status, claim.subject) == ("match", "a") and "merged into 'a'" in claim.reason
    assert gallery.authenticate("b", eyes_of(2)[0]).status == "no_match"


def test_a_merge_is_undone_and_its_case_stays_as_it_was(gallery, chain):
    before = pictures(gallery)
    settled = gallery.resolve(chain[0], merge_into="a", note="same card")
    again = gallery.reopen(chain[0], "it was a twin's")
    assert pictures(gallery) == before and again.reopened_because == "it was a twin's"
    assert gallery.case(chain[0]) == replace(settled, reopened_as=again.case)
    assert sorted(map(sorted, open_pairs(gallery))) == [["a", "b"], ["b", "c"]]
    for stale in (
        lambda: gallery.reopen(chain[0]),
        lambda: gallery.resolve(chain[0], merge_into="a"),
    ):
        with pytest.raises(irisgrid.AlreadySettled, match=f"case {again.case}"):
            stale()
    assert not gallery.check().damage


@pytest.mark.parametrize("order", [1, -1])
def test_merges_are_undone_in_either_order(gallery, chain, order):
    before = pictures(gallery)
    gallery.resolve(chain[0], merge_into="a")
    second = gallery.resolve(next(gallery.cases()).case, merge_into="c").case
    for case in (chain[0], second)[::order]:
        gallery.reopen(case)
    assert pictures(gallery) == before


def test_later_captures_of_an_eye_that_a_merge_brought_go_back_with_it(gallery, chain):
    gallery.resolve(chain[0], merge_into="a")
    gallery.enroll("a", eyes_of(1, 4)[1])
    gallery.reopen(chain[0])
    assert [len(gallery.templates(name)) for name in "ab"] == [1, 3]


def test_a_picture_that_both_people_had_is_given_back_to_both(gallery):
    for name in "ab":
        gallery.enroll(name, eyes_of(1)[0])
    gallery.dedupe()
    before = pictures(gallery)
    gallery.resolve(1, merge_into="a")
    assert gallery.status().templates == 1
    gallery.reopen(1)
    assert pictures(gallery) == before


def test_a_merged_applicant_waits_again(gallery):
    register(gallery, "ada", 1)
    before = pictures(gallery)
    gallery.resolve(register(gallery, "alias", 1, visit=1).case, merge_into="ada")
    again = gallery.reopen(1)
    assert again.applicant == "alias" and pictures(gallery) == before
    gallery.resolve(again.case, distinct=True)
    assert len(gallery.templates("alias")) == 2


def test_a_decision_of_distinct_is_undone_and_no_other_kind_is(gallery):
    register(gallery, "ada", 1)
    gallery.resolve(register(gallery, "twin", 1, visit=1).case, distinct=True)
    gallery.resolve(register(gallery, "fraud", 1, visit=2).case, refuse=True)
    assert gallery.dedupe() == []
    again = gallery.reopen(1)
    assert [pair.subjects for pair in gallery.dedupe()] == [("ada", "twin")]
    assert open_pairs(gallery) == [{"ada", "twin"}]
    for case, cause in ((2, "refused"), (again.case, "is open"), (9, "no case 9")):
        with pytest.raises(irisgrid.InvalidRequest, match=cause):
            gallery.reopen(case)
