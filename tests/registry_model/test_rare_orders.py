"""Orders of steps that random games seldom reach, under the same checks."""

import pytest

import irisgrid
from tests.registry_model.game import Game
from tests.registry_model.pictures import pictures_of
from tests.registry_model.steps import Step

pytestmark = pytest.mark.slow


class Script:
    """It plays each call as a step of a game, and fails if one is refused."""

    def __init__(self, game):
        self.game = game

    def __call__(self, method, *arguments, **options):
        self.game.take(step := Step(method, method, arguments, options))
        assert not step.refusal
        return step.answer

    def enroll(self, name, *pictures, **options):
        """A picture such as "1L.2" is of person 1's left eye, on visit 2."""
        samples = []
        for text in pictures:
            side = "left" if text[1] == "L" else "right"
            template = pictures_of(int(text[0]), side)[int(text[3])].template
            samples.append(irisgrid.Sample(template, name, side, name=f"{name}/{text}.png"))
        self("enroll_many", samples, **options)

    def settle(self, *names, **decision):
        self("dedupe")
        cases = self.game.view.open_cases
        case = next(c for c in cases if {party.name for party in c.parties} == set(names))
        return self("resolve", case.number, **decision).case

    def merge(self, name, into):
        return self.settle(name, into, merge_into=into)

    @property
    def subjects(self):
        return {s.name: len(s.captures) for s in self.game.view.subjects.values()}


@pytest.fixture
def do(gallery, location, tmp_path):
    return Script(Game(gallery, location, tmp_path))


def test_a_capture_that_matches_only_a_forced_one_is_forced_too(do):
    do.enroll("Ada", "1L.0")
    do.enroll("Ada", "2L.0", force=True)
    do.enroll("Ada", "2L.1", "1L.1")
    standings = [capture.standing for capture in do("show", "Ada").captures]
    assert standings == ["confirmed", "forced", "forced", "confirmed"]


@pytest.mark.parametrize("second_holder", ["Bea", "Cem"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("also_has_it", ["Bea", "Cem"])
def test_a_picture_that_several_had_goes_back_to_each(do, also_has_it, order, second_holder):
    for visit, name in enumerate(["Ada", "Bea", "Cem"], 1):
        do.enroll(name, f"1L.{visit}", *["1L.0"] * (name in ("Ada", also_has_it)))
    before = do.subjects
    for case in [do.merge("Ada", second_holder), do.merge("Bea", "Cem")][::order]:
        do("reopen", case)
    assert do.subjects == before


@pytest.mark.parametrize("is_admitted", [False, True])
def test_a_second_eye_that_waits_goes_back_with_its_subject(do, is_admitted):
    do.enroll("Ada", "1L.0")
    do.enroll("Bea", "1L.1")
    do.enroll("Cem", "1R.0")
    both = (pictures_of(1, side)[2].template for side in ("left", "right"))
    assert do("register", "Ada", *both, eyes=["left", "right"]).status == "duplicate"
    merge = do.merge("Ada", "Bea")
    if is_admitted:
        do.settle("Bea", "Cem", distinct=True)
    do("reopen", merge)
    applicants = [case.first.name for case in do.game.view.open_cases if case.waiting]
    assert applicants == ([] if is_admitted else ["Ada"])
    assert do.subjects == {"Ada": 1 + is_admitted, "Bea": 1, "Cem": 1}


def test_a_subject_who_was_distinct_only_through_a_merge_gets_a_case_when_it_is_undone(do):
    for visit, name in enumerate(["Ada", "Bea", "Cem"]):
        do.enroll(name, f"1L.{visit}")
    do.settle("Ada", "Bea", distinct=True)
    do("reopen", do.merge("Ada", "Cem"))
    assert len(do.game.view.open_cases) == 2


def test_a_new_label_keeps_a_case_that_does_not_rest_on_a_match(do):
    do.enroll("Ada", "1L.0")
    do.enroll("Bea", "1R.0")
    both = (pictures_of(1, side)[1].template for side in ("left", "right"))
    do("resolve", do("register", "Cem", *both).case, refuse=True)
    do("relabel", "Ada", {1: None})
    assert len(do.game.view.open_cases) == 1


@pytest.mark.parametrize("forgotten", ["Ada", "Bea"])
def test_after_a_merge_is_undone_no_source_has_the_others_name(do, forgotten):
    do.enroll("Ada", "1L.0")
    do.enroll("Bea", "1L.1", "1R.0")
    case = do.merge("Bea", "Ada")
    do.enroll("Ada", "1R.1")
    do.enroll("Bea", "1L.2")
    do("reopen", case)
    do("forget", forgotten)


def test_a_name_is_forgotten_where_someone_else_once_bore_it(do):
    do.enroll("Ada", "1L.0")
    do.enroll("Bea", "1L.1")
    do.settle("Ada", "Bea", distinct=True, note="Ada has a twin")
    do("rename", "Ada", "Cem")
    do.enroll("Ada", "2L.0")
    do("forget", "Ada")
    assert do.subjects == {"Bea": 1, "Cem": 1}


@pytest.mark.parametrize("namesake_is_forgotten", [False, True])
def test_a_restore_brings_no_one_back_under_a_name_that_they_passed_on(do, namesake_is_forgotten):
    do.enroll("Ada", "1L.0")
    do("back_up", 1)
    do("rename", "Ada", "Bea")
    do.enroll("Ada", "2L.0")
    if namesake_is_forgotten:
        do("forget", "Ada")
    do("delete", "Bea")
    do("restore", 1)
    assert do.subjects == {}


@pytest.mark.parametrize(("erased", "stays"), [("Ada", "Bea"), ("Bea", "Ada")])
def test_a_restore_erases_only_one_of_two_whose_merge_was_undone(do, erased, stays):
    do.enroll("Ada", "1L.0", "1L.1")
    do.enroll("Bea", "1L.2", "1R.0")
    case = do.merge("Bea", "Ada")
    do("back_up", 1)
    do("reopen", case)
    do("forget", erased)
    do("restore", 1)
    assert do.subjects == {stays: 2}
    do("check")


def test_a_restore_forgets_again_a_name_that_was_allowed_back(do):
    do.enroll("Ada", "1L.0")
    do("forget", "Ada")
    do("back_up", 1)
    do.enroll("Ada", "1L.0", allow_erased=True)
    do("restore", 1)
    assert not list(do.game.gallery.audit(subject="Ada"))
