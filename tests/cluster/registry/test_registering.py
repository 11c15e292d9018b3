import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import irisgrid
from cluster.search import screening
from tests.support import audit_of, eyes_of, quick_template, register, subjects
from workers.template.orientation import ORIENTATIONS
from workers.template.turning import reoriented


def names(gallery):
    return [one.subject for one in gallery.list()]


def poor(template):
    """Most of the iris is covered."""
    strip = template.strip.copy()
    strip[:, 130:] = 0
    return replace(template, pixels=strip.tobytes(), digest=bytes(16))


@pytest.fixture
def meanwhile(monkeypatch):
    """Have something happen once, just after a registration's scan."""

    def arrange(happen):
        def scan(*arguments):
            found = run_search(*arguments)
            monkeypatch.setattr(screening, "run_search", run_search)
            happen()
            return found

        monkeypatch.setattr(screening, "run_search", scan)

    run_search = screening.run_search
    return arrange


def test_a_newcomer_is_enrolled_and_a_duplicate_waits_outside_the_gallery(gallery, location):
    assert register(gallery, "ada", 1) == irisgrid.Registration("ada", "enrolled")
    assert register(gallery, "bob", 2).status == "enrolled"
    again = register(gallery, "alias", 1, visit=1)
    assert (again.status, subjects(again), again.case) == ("duplicate", ["ada"], 1)
    assert names(gallery) == ["ada", "bob"] and gallery.status().templates == 4
    assert subjects(gallery.identify(eyes_of(1, 2)[0], all=True)) == ["ada"]
    (case,) = gallery.cases()
    assert (case.subjects, case.score) == (("alias", "ada"), again.candidates[0].score)
    assert case.score > case.threshold > 40 and case.applicant == "alias"
    entries = [entry.subjects for entry in audit_of(location) if entry.action == "register"]
    assert entries == [["ada"], ["bob"], ["alias", "ada"]]


@pytest.mark.parametrize("way", ORIENTATIONS[1:])
def test_a_duplicate_is_caught_whichever_way_round_it_comes(tmp_path, meanwhile, way):
    def turned(template):
        return replace(template, pixels=reoriented(template.strip, way).tobytes(), pose=None)

    with irisgrid.open(tmp_path) as gallery:
        meanwhile(lambda: register(gallery, "ada", 1))
        for name in ("during the scan", "after it"):
            (match,) = gallery.register(name, *map(turned, eyes_of(1, 1))).candidates
            assert (match.subject, match.orientation) == ("ada", way)


def test_a_repeat_changes_nothing_and_a_name_is_one_persons(gallery):
    register(gallery, "ada", 1)
    first = register(gallery, "alias", 1, visit=1)
    for visit in (0, 1, 2):
        assert register(gallery, "ada ", 1, visit).status == "already_enrolled"
        assert register(gallery, "alias", 1, visit) == first
    for name, where in (("ada", "is enrolled"), ("alias", "in case 1")):
        stranger = register(gallery, name, 2)
        assert stranger.status == "error" and where in stranger.reason
    assert gallery.status().templates == 2 and len(list(gallery.cases())) == 1


def test_of_many_desks_that_register_one_person_exactly_one_enrols(gallery, location):
    register(gallery, "first", 0)
    desks, start = [irisgrid.open(location) for _ in range(3)], threading.Barrier(6)

    def at_desk(number, person):
        start.wait()
        return register(desks[number % 3], f"{person}-{number}", person, visit=number)

    with ThreadPoolExecutor(6) as pool:
        for person in range(1, 9):
            results = list(pool.map(at_desk, range(6), [person] * 6))
            (winner,) = [result.subject for result in results if result.status == "enrolled"]
            assert [subjects(result) for result in results].count([winner]) == 5
    for desk in desks:
        desk.close()


@pytest.mark.parametrize("few", [0, 128], ids=["before the write", "in the write"])
def test_whoever_arrives_during_the_scan_is_found(gallery, meanwhile, monkeypatch, few):
    monkeypatch.setattr(screening, "FEW_ARRIVALS", few)
    register(gallery, "other", 2)
    meanwhile(lambda: register(gallery, "quick", 1))
    assert subjects(register(gallery, "slow", 1, visit=1)) == ["quick"]


def test_someone_who_is_merged_during_the_scan_is_found_under_the_new_name(gallery, meanwhile):
    left, right = eyes_of(1)
    for name, template in (("old", left), ("old", right), ("new", eyes_of(1, 1)[0])):
        gallery.enroll(name, template)
    gallery.dedupe()
    meanwhile(lambda: gallery.resolve(1, merge_into="new"))
    assert subjects(gallery.register("applicant", eyes_of(1, 2)[1])) == ["new"]


def test_someone_who_is_erased_during_the_scan_is_no_duplicate(gallery, meanwhile):
    register(gallery, "ada", 1)
    meanwhile(
        lambda: (gallery.delete("ada"), gallery.enroll("ada", quick_template(7), allow_erased=True))
    )
    assert register(gallery, "back", 1, visit=1).status == "enrolled"


def test_a_gallery_that_is_rebuilt_during_the_scan_is_scanned_again(gallery, meanwhile):
    register(gallery, "other", 2, measurements={"height": 170})
    meanwhile(lambda: (register(gallery, "quick", 1), gallery.drop_measure("height")))
    assert subjects(register(gallery, "slow", 1, visit=1)) == ["quick"]


def test_captures_that_are_not_one_persons_two_eyes_are_refused(gallery):
    left, right = eyes_of(1)
    mirrored = replace(left, pixels=reoriented(left.strip, "mirrored").tobytes(), digest=bytes(16))
    for other in (left, eyes_of(1, 1)[0], mirrored):
        result = gallery.register("ada", left, other, eyes=("left", "right"))
        assert result.status == "rejected" and "both the left and the right" in result.reason
    crowd = gallery.register("ada", left, right, quick_template(9))
    assert crowd.status == "rejected" and "image 3" in crowd.reason
    assert not names(gallery)


def test_a_capture_too_poor_for_the_check_is_refused_even_by_an_empty_gallery(gallery):
    result = gallery.register("ada", poor(quick_template(1)), fpir=1e-18)
    assert result.status == "rejected" and "too poor" in result.reason and not names(gallery)
    assert gallery.register("ada", quick_template(1), fpir=1e-18).status == "enrolled"


def test_a_blank_image_is_left_out_and_a_damaged_file_stops_the_registration(tmp_path):
    blank = np.zeros((200, 200), np.uint8)
    with irisgrid.open(tmp_path) as gallery:
        alone = gallery.register("ada", blank)
        assert (alone.status, alone.problems) == ("rejected", ("too_dark",))
        assert gallery.register("ada", quick_template(1), b"not an image").status == "error"
        assert not gallery.exists()
        partly = gallery.register("ada", quick_template(1), blank)
        assert partly.status == "enrolled" and partly.reason.startswith("image 2: ")


def test_a_population_can_be_registered_again_and_the_erased_stay_erased(gallery):
    people = {"ada": 1, "bob": 2, "cy": 3}
    samples = [
        irisgrid.Sample(eyes_of(person)[side], name, eye, {"year": 1970 + person})
        for side, eye in enumerate(("left", "right"))
        for name, person in people.items()
    ]

    def statuses(**options):
        return [result.status for result in gallery.register_many(samples, **options)]

    assert statuses(measures=["year"], noise=[1]) == ["enrolled"] * 3
    assert gallery.show("cy").measurements == {"year": 1973} and gallery.status().noise == (1,)
    gallery.delete("ada")
    gallery.forget("bob")
    assert statuses() == ["rejected", "rejected", "already_enrolled"]
    assert statuses(allow_erased=True) == ["enrolled", "enrolled", "already_enrolled"]


def test_a_request_that_is_delivered_again_gives_its_first_answer(gallery):
    desk = gallery.on_behalf_of("desk", "form-1")
    assert register(desk, "ada", 1).status == "enrolled"
    gallery.delete("ada")
    assert register(desk, "ada", 1).status == "enrolled" and not names(gallery)
    with pytest.raises(irisgrid.InvalidRequest, match="different write"):
        register(desk, "ada", 2)


def test_authenticate_scores_each_eye_and_audits_every_claim(gallery, location):
    register(gallery, "ada", 1)
    register(gallery, "bob", 2)
    left, right = eyes_of(1, 1)
    both = gallery.authenticate("ada", right, left, eyes_of(1, 2)[0])
    assert [(eye.eye, eye.capture) for eye in both.eyes] == [("right", 2), ("left", 1)]
    assert both.status == "match" and both.score > max(eye.score for eye in both.eyes)
    one, searched = gallery.authenticate("ada", left), gallery.identify(left, among="ada")
    assert (one.score, one.threshold) == (searched.candidates[0].score, searched.threshold)
    impostor = gallery.authenticate("bob", left, eyes=["left"])
    assert impostor.status == "no_match" and impostor.score < 30 < 60 < impostor.threshold
    assert impostor.eyes[0].eye == "left"
    assert gallery.authenticate("bob", poor(left), fmr=1e-18).status == "rejected"
    assert gallery.authenticate("bob", np.zeros((200, 200), np.uint8)).status == "rejected"
    unknown = gallery.authenticate("eve", left)
    assert (unknown.status, unknown.score, unknown.eyes) == ("unknown_subject", None, ())
    claims = [entry.subjects for entry in audit_of(location) if entry.action == "authenticate"]
    assert claims == [["ada"]] * 2 + [["bob"]] * 3 + [["eve"]]
