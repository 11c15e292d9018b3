"""A subject is one person, and a person is one subject."""

from dataclasses import replace

import numpy as np
import pytest

import irisgrid
from tests.support import eyes_of, quick_template, register

BOTH = ("left", "right")


def left(person, visit=0):
    return eyes_of(person, visit)[0]


def right(person, visit=0):
    return eyes_of(person, visit)[1]


def narrow(template):
    """Half of it is covered, so that it is too poor to differ plainly from anything."""
    strip = template.strip.copy()
    strip[:, 200:] = 0
    return irisgrid.Template.from_strip(strip)


def mirrored(template):
    return irisgrid.Template.from_strip(np.roll(template.strip[:, ::-1], 1, axis=1))


def accepts(gallery, name, template):
    return gallery.authenticate(name, template).status == "match"


def open_pairs(gallery):
    return [set(case.subjects) for case in gallery.cases()]


@pytest.mark.parametrize("labels", [BOTH, (None, None)])
def test_a_merge_takes_no_strangers_eye_unless_it_is_left_out(gallery, labels):
    gallery.register("a", left(1), right(1), eyes=labels)
    case = gallery.register("b", left(1, 1), right(2), eyes=labels).case
    with pytest.raises(irisgrid.InvalidRequest, match=r"capture 2 of 'b'.*Leave it out"):
        gallery.resolve(case, merge_into="a")
    assert gallery.resolve(case, merge_into="a", leave_out=[2]).outcome == "merged"
    assert len(gallery.templates("a")) == 3 and not accepts(gallery, "a", right(2, 1))


def test_two_people_linked_by_a_misfiled_image_are_parted_by_moving_it(gallery):
    register(gallery, "a", 1)
    gallery.enroll("b", left(2), eye="left")
    gallery.enroll("b", right(1, 1), eye="right")
    gallery.dedupe()
    with pytest.raises(irisgrid.InvalidRequest, match="capture 1 of 'b'"):
        gallery.resolve(1, merge_into="a")
    assert [capture.capture for capture in gallery.move_capture("b", 2, "a").captures] == [1]
    assert len(gallery.templates("a")) == 3 and open_pairs(gallery) == []
    assert gallery.case(1).outcome == "superseded" and not accepts(gallery, "b", right(1, 2))


def test_a_forced_capture_is_marked_and_on_record(gallery):
    register(gallery, "a", 1)
    case = gallery.register("b", left(1, 1), right(2), eyes=BOTH).case
    gallery.resolve(case, merge_into="a", force=True)
    assert "force was used" in list(gallery.events())[-1].text
    assert [c.standing for c in gallery.show("a").captures] == ["confirmed"] * 3 + ["forced"]


@pytest.mark.parametrize("comes_later", [False, True])
@pytest.mark.parametrize("decision", [{"merge_into": "a"}, {"refuse": True}])
def test_an_applicant_who_is_two_subjects_leaves_a_case_for_those(gallery, comes_later, decision):
    gallery.register("a", left(1), eyes=["left"])
    steps = [
        lambda: gallery.register("c", right(1), eyes=["right"]),
        lambda: register(gallery, "n", 1, visit=1),
    ]
    for step in steps[:: -1 if comes_later else 1]:
        step()
    gallery.resolve(1, **decision)
    # The captures of someone who is refused are erased, and were never seen beside the latecomer.
    assert open_pairs(gallery) == ([] if comes_later and "refuse" in decision else [{"a", "c"}])


def test_a_known_persons_second_eye_is_added(gallery):
    gallery.register("a", left(1), eyes=["left"])
    assert register(gallery, "a", 1, visit=1).status == "enrolled"
    assert [one.eye for one in gallery.templates("a")] == ["left", "right"]
    assert register(gallery, "a", 1, visit=2).status == "already_enrolled"
    assert gallery.register("new", right(1, 3)).status == "duplicate"


@pytest.mark.parametrize(
    "decision, held",
    [
        ({"merge_into": "c"}, {"c": 3}),
        ({"distinct": True}, {"a": 2, "c": 1}),
        ({"refuse": True}, {"a": 1, "c": 1}),
    ],
)
def test_a_second_eye_that_is_enrolled_already_waits_for_a_reviewer(gallery, decision, held):
    gallery.register("a", left(1), eyes=["left"])
    gallery.register("c", right(1), eyes=["right"])
    answers = [register(gallery, "a", 1, visit) for visit in (1, 2)]
    assert [(one.status, one.case) for one in answers] == [("duplicate", 1)] * 2
    assert not accepts(gallery, "a", right(1, 3))
    gallery.resolve(1, **decision)
    assert {one.subject: one.templates for one in gallery.list()} == held
    assert open_pairs(gallery) == []


def test_a_mirrored_eye_is_the_same_and_the_other_eye_alone_cannot_be_told(gallery):
    gallery.register("a", left(1), eyes=["left"])
    assert gallery.register("a", mirrored(left(1, 1))).status == "already_enrolled"
    for label in ("right", None):
        alone = gallery.register("a", right(1), eyes=[label])
        assert alone.status == "rejected" and "cannot tell" in alone.reason
    assert "other eyes" in gallery.register("a", left(2), eyes=["left"]).reason
    claim = gallery.authenticate("a", right(1), eyes=["right"])
    assert (claim.status, claim.verdict) == ("rejected", "cannot_tell")


@pytest.mark.parametrize("label", ["left", None])
def test_five_peoples_poor_captures_are_not_one_subject(gallery, label):
    result = gallery.register("a", *(narrow(left(n)) for n in range(5)), eyes=[label] * 5)
    assert result.status == "rejected" and "image 5" in result.reason


def test_a_poor_capture_is_not_replaced_by_a_strangers(gallery):
    gallery.enroll("a", narrow(left(1)), eye="left")
    with pytest.raises(irisgrid.InvalidRequest, match="eye of capture 1"):
        gallery.replace_capture("a", 1, left(2))
    gallery.replace_capture("a", 1, left(1, 1))
    assert accepts(gallery, "a", left(1, 2))


@pytest.mark.parametrize("label", ["left", None])
def test_a_capture_too_poor_to_judge_is_kept_but_authenticates_no_one(gallery, label):
    register(gallery, "a", 1)
    assert gallery.enroll("a", narrow(left(2)), eye=label)
    assert not accepts(gallery, "a", left(2, 1))
    assert gallery.identify(left(2, 1), among="a").status == "no_match"
    assert gallery.identify(left(2, 1)).status == "match"
    assert [(c.capture, c.standing) for c in gallery.check().to_review] == [(3, "unconfirmed")]
    gallery.relabel("a", {3: "left"}, force=True)
    assert accepts(gallery, "a", left(2, 1))


def test_an_unconfirmed_capture_is_confirmed_by_one_that_matches_it_and_the_eye(gallery):
    other_half = left(1, 1).strip.copy()
    other_half[:, :280] = 0
    for template in (narrow(left(1)), irisgrid.Template.from_strip(other_half)):
        gallery.enroll("a", template, eye="left")
    assert [c.standing for c in gallery.show("a").captures] == ["confirmed", "unconfirmed"]
    gallery.enroll("a", left(1, 2), eye="left")
    assert [c.standing for c in gallery.show("a").captures] == ["confirmed"] * 3


def test_the_majority_is_kept_and_the_odd_file_is_named(gallery):
    files = {"odd.png": left(2), "1.png": left(1), "2.png": left(1, 1)}
    own = [irisgrid.Sample(image, "a", "left", name=name) for name, image in files.items()]
    # Others come in between, as in a manifest that is in order of time.
    others = [irisgrid.Sample(quick_template(n), f"p{n}") for n in range(100)]
    results = list(gallery.enroll_many([own[0], *others, *own[1:]]))
    assert [one.status for one in results] == ["error"] + ["enrolled"] * 102
    assert results[0].source == "odd.png" and accepts(gallery, "a", left(1, 2))
    gallery.delete("a")
    (result,) = gallery.register_many([replace(sample, subject="b") for sample in own])
    assert result.status == "enrolled" and result.reason.startswith("odd.png does not show")
    assert [one.source for one in gallery.templates("b")] == ["1.png", "2.png"]


def test_one_eye_that_matches_beside_a_strangers_is_no_match(gallery):
    register(gallery, "a", 1)
    claim = gallery.authenticate("a", left(1, 1), right(2), eyes=BOTH)
    assert (claim.status, claim.verdict) == ("rejected", "cannot_tell")
    assert [eye.verdict for eye in claim.eyes] == ["same", "different"]


def test_status_counts_what_awaits_dedupe(gallery):
    register(gallery, "a", 1)
    for n in range(3):
        gallery.enroll(f"p{n}", quick_template(n))
    gallery.delete("p0")
    assert gallery.status().awaiting_dedupe == 2
    gallery.dedupe()
    gallery.enroll("late", quick_template(9))
    gallery.delete("p1")
    assert gallery.status().awaiting_dedupe == 1


@pytest.mark.parametrize("spelling", ["Ana\xa0Ruiz", "Ana \u200bRuiz", "An\xada  Ruiz"])
def test_names_that_look_the_same_are_one_subject(gallery, spelling):
    gallery.enroll("Ana Ruiz", left(1))
    gallery.enroll(spelling, left(1, 1))
    assert list(gallery.list()) == [irisgrid.ListedSubject("Ana Ruiz", 2)]


def test_no_one_is_called_what_the_erased_are(gallery):
    assert register(gallery, "(erased)", 1).status == "error"
    with pytest.raises(irisgrid.InvalidRequest, match="no one's name"):
        gallery.enroll(" (erased)", left(1))


def test_a_subject_is_renamed_and_the_old_name_is_free_for_someone_else(gallery):
    register(gallery, "1041", 1)
    register(gallery, "other", 3)
    with pytest.raises(irisgrid.InvalidRequest, match="cannot be taken"):
        gallery.rename("1041", "other")
    assert gallery.rename("1041", "1014").other_names == ("1041",)
    assert gallery.identify(left(1, 1)).candidates[0].subject == "1014"
    assert "now called '1014'" in register(gallery, "1041", 1, visit=1).reason
    assert register(gallery, "1041", 2).status == "enrolled"
    gallery.forget("1014")
    assert accepts(gallery, "1041", left(2, 1)) and list(gallery.audit(subject="1041"))


def test_a_capture_moves_only_to_its_owner_and_takes_nothing_of_the_other_along(gallery):
    register(gallery, "owner", 1)
    register(gallery, "third", 3)
    wrong = [(left(2), "left"), (right(1, 1), "right")]
    samples = [irisgrid.Sample(t, "ada", eye, {"year": 1970}, f"ada/{eye}.png") for t, eye in wrong]
    list(gallery.enroll_many(samples))
    with pytest.raises(irisgrid.WrongEye):
        gallery.move_capture("ada", 2, "third")
    with pytest.raises(irisgrid.UnknownSubject):
        gallery.move_capture("ada", 2, "onwer")
    gallery.move_capture("ada", 2, "owner")
    moved = gallery.show("owner").captures[-1]
    assert (moved.source, moved.measurements) == ("…/right.png", {})
    with pytest.raises(irisgrid.InvalidRequest, match="only capture"):
        gallery.move_capture("ada", 1, "new", force=True)
