import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import irisgrid
from tests.support import eyes_of, register, run_sql, subjects


def waiting(location):
    return run_sql(location, "SELECT count(*) FROM waiting_captures")[0][0]


def open_cases(gallery):
    return [case.subjects for case in gallery.cases()]


def enrol_as(gallery, *names):
    """One person, under each name with another visit's left eye."""
    for visit, name in enumerate(names):
        gallery.enroll(name, eyes_of(1, visit)[0], eye="left", measurements={"year": 1970 + visit})


def case_of(gallery, *names):
    return next(case.case for case in gallery.cases() if set(case.subjects) == set(names))


@pytest.fixture
def applicant(gallery):
    register(gallery, "ada", 1)
    return register(gallery, "alias", 1, visit=1, measurements={"year": 1970}).case


def test_a_merged_applicants_captures_join_the_subject(gallery, location, applicant):
    case = gallery.on_behalf_of("ruth").resolve(applicant, merge_into="ada", note=" Same passport")
    assert (case.outcome, case.merged_into) == ("merged", "ada")
    assert (case.settled_by, case.note) == ("ruth", "Same passport") and case.settled >= case.opened
    record = gallery.show("ada")
    assert [c.capture for c in record.captures] == [1, 2, 3, 4] and record.cases == (case,)
    assert record.measurements == {"year": 1970} and not waiting(location)
    again = register(gallery, "alias", 1, visit=1)
    assert (again.status, again.case) == ("already_enrolled", applicant) and "'ada'" in again.reason
    assert not open_cases(gallery) and list(gallery.cases(settled=True)) == [case]
    with pytest.raises(irisgrid.UnknownSubject, match="merged into 'ada' in case 1"):
        gallery.show("alias")


def test_a_distinct_applicant_is_enrolled_and_the_pair_never_comes_back(gallery, applicant):
    assert gallery.resolve(applicant, distinct=True).outcome == "distinct"
    assert sorted(subjects(gallery.identify(eyes_of(1, 2)[0], all=True))) == ["ada", "alias"]
    assert gallery.dedupe() == [] and not open_cases(gallery)
    assert gallery.show("alias").measurements == {"year": 1970}


def test_a_refused_applicants_captures_are_erased(gallery, location, applicant):
    assert gallery.resolve(applicant, refuse=True).outcome == "refused" and not waiting(location)
    if not isinstance(location, str):
        on_disk = b"".join(path.read_bytes() for path in location.iterdir())
        assert eyes_of(1, 1)[0].pixels[9000:9040] not in on_disk
    again = register(gallery, "alias", 1, visit=2)
    assert (again.status, again.case, again.reason) == ("duplicate", 1, "refused in case 1")
    assert not open_cases(gallery) and not waiting(location)
    assert register(gallery, "alias", 1, visit=2, allow_erased=True).case == 2


def test_two_applicants_who_are_one_person_are_not_both_enrolled(gallery, applicant):
    second = register(gallery, "another", 1, visit=2).case
    gallery.resolve(applicant, distinct=True)
    following = gallery.resolve(second, distinct=True).next_case
    assert open_cases(gallery) == [("another", "alias")] and gallery.status().subjects == 2
    gallery.resolve(following, distinct=True)
    assert gallery.status().subjects == 3 and gallery.dedupe() == []


def test_two_reviewers_cannot_settle_one_case_differently(gallery, location):
    ways = [{"distinct": True}, {"refuse": True}, {"merge_into": "ada"}]
    start = threading.Barrier(len(ways))

    def decide(way):
        with irisgrid.open(location) as own:
            start.wait()
            try:
                return own.resolve(1, **way)
            except irisgrid.AlreadySettled:
                return None

    register(gallery, "ada", 1)
    register(gallery, "alias", 1, visit=1)
    with ThreadPoolExecutor(len(ways)) as pool:
        outcomes = list(pool.map(decide, ways))
    ((way, case),) = [pair for pair in zip(ways, outcomes, strict=True) if pair[1]]
    assert gallery.on_behalf_of("late").resolve(1, **way) == case == gallery.case(1)
    assert gallery.status().templates == (2 if "refuse" in way else 4)


def test_dedupe_opens_a_case_once_and_a_merge_keeps_everything(gallery):
    enrol_as(gallery, "a", "b")
    gallery.enroll("a", eyes_of(1)[1], eye="right")
    before = gallery.show("a").captures
    assert gallery.dedupe() == gallery.dedupe() != [] and open_cases(gallery) == [("a", "b")]
    assert gallery.resolve(1, merge_into="b").subjects == ("a", "b")
    moved = gallery.show("b").captures[1:]
    assert [(c.capture - 1, c.eye, c.time, c.measurements) for c in moved] == [
        (c.capture, c.eye, c.time, c.measurements) for c in before
    ]
    assert subjects(gallery.identify(eyes_of(1, 3)[1], all=True)) == ["b"]
    assert gallery.dedupe() == [] and gallery.check() == irisgrid.Checkup(3, (), False)
    assert gallery.register("a", eyes_of(1)[1]).status == "already_enrolled"


def test_other_cases_follow_a_merge(gallery):
    enrol_as(gallery, "a", "b", "c", "d")
    gallery.dedupe()
    waits = register(gallery, "e", 1, visit=9).case
    gallery.resolve(case_of(gallery, "a", "c"), distinct=True)
    gallery.resolve(case_of(gallery, "a", "b"), merge_into="b")
    assert sorted(map(sorted, open_cases(gallery))) == [
        ["b", "c", "d", "e"],
        ["b", "d"],
        ["c", "d"],
    ]
    assert sorted(pair.subjects for pair in gallery.dedupe()) == [("b", "d"), ("c", "d")]
    waits = gallery.case(waits).next_case
    with pytest.raises(irisgrid.InvalidRequest, match="not 'a'"):
        gallery.resolve(waits, merge_into="a")
    assert gallery.resolve(waits, merge_into="b").merged_into == "b"
    assert not gallery.check().damage


def test_a_decision_that_does_not_fit_changes_nothing(gallery, applicant):
    gallery.enroll("twin", eyes_of(1, 3)[0])
    gallery.dedupe()
    for case, decision, cause in (
        (9, {"refuse": True}, "no case 9"),
        (2**70, {"refuse": True}, "not the number"),
        (applicant, {}, "one decision"),
        (applicant, {"refuse": True, "distinct": True}, "one decision"),
        (applicant, {"merge_into": "alias"}, "merged into 'ada'"),
        (applicant, {"refuse": True, "note": "x" * 2001}, "at most 2,000"),
        (2, {"refuse": True}, "no applicant"),
    ):
        with pytest.raises(irisgrid.InvalidRequest, match=cause):
            gallery.resolve(case, **decision)
    with pytest.raises(irisgrid.InvalidRequest, match="waits under this name"):
        gallery.enroll("alias", eyes_of(2)[0])
    gallery.delete("twin")
    assert open_cases(gallery) == [("alias", "ada")]


def test_a_dropped_measurement_goes_from_waiting_captures_too(gallery, location, applicant):
    gallery.drop_measure("year")
    bodies = [body for (body,) in run_sql(location, "SELECT body FROM waiting_captures")]
    assert len(bodies) == 2 and not any(b"\xa4year" in body for body in bodies)
    gallery.resolve(applicant, distinct=True)
    assert gallery.show("alias").measurements == {} and gallery.status().measures == ()


def test_lists_come_in_pages(gallery, monkeypatch):
    monkeypatch.setattr("cluster.registry.browsing.MAX_PAGE", 2)
    enrol_as(gallery, "d", "b", "a", "c")
    gallery.dedupe()
    assert list(gallery.list()) == [irisgrid.ListedSubject(name, 1) for name in "abcd"]
    assert [one.subject for one in gallery.list("aa", limit=3)] == ["b", "c", "d"]
    assert [case.case for case in gallery.cases()] == [1, 2, 3, 4, 5, 6]
    assert [case.case for case in gallery.cases(after=2, limit=3)] == [3, 4, 5]
