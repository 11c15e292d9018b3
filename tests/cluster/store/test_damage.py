"""A damaged gallery gives an error, names the damage, and can be put back to work."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest

import irisgrid
from tests.cluster.store.support import PAGE, run, zero_page
from tests.support import quick_template, run_sql, subjects

PEOPLE, SECTOR = 12, 512


def fill(location):
    with irisgrid.open(location) as gallery:
        for n in range(PEOPLE + 1):
            gallery.enroll(f"p{n}", quick_template(n), measurements={"year": 1950 + n})
        gallery.enroll("p3", quick_template(50))
        gallery.enroll("twin", quick_template(1, 2))
        gallery.delete(f"p{PEOPLE}")


def searches(gallery):
    for n in range(PEOPLE):
        yield lambda n=n: gallery.identify(quick_template(n, 1), all=True, shortlist=2)
    yield lambda: gallery.identify(quick_template(1, 1), exclude="twin", all=True, shortlist=2)
    yield lambda: gallery.identify(quick_template(50, 1), among=["p3", "p4"])
    yield lambda: gallery.identify(quick_template(5, 1), measurements={"year": 1955})


def answers(location):
    found = []
    with irisgrid.open(location) as gallery:
        for search in searches(gallery):
            try:
                found.append(search().candidates)
            except irisgrid.IrisgridError:
                found.append("error")
    return found


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_flipped_or_zeroed_a_search_gives_the_right_answer_or_an_error(tmp_path, seed):
    fill(tmp_path / "intact")
    file = np.fromfile(tmp_path / "intact/gallery.sqlite", np.uint8)
    expected, random = answers(tmp_path / "intact"), np.random.default_rng(seed)
    assert all(expected) and "error" not in expected
    # Most of the file is the strips' own pages, so most blows go to the bytes in use elsewhere.
    structure = np.repeat(np.isin(file[::PAGE], (2, 5, 10, 13, ord("S"))), PAGE) & (file > 0)
    by_page = [
        at for at in np.split(np.arange(len(file)), len(file) // PAGE) if structure[at].any()
    ]
    outcomes = Counter()
    for blow in range(150):
        page = by_page[random.integers(len(by_page))]
        at = random.choice(page[structure[page]]) if blow % 5 else random.integers(len(file))
        damaged = file.copy()
        if blow % 3:
            damaged[at] ^= 1 << random.integers(8)
        else:
            damaged[at // SECTOR * SECTOR :][:SECTOR] = 0
        (place := tmp_path / "damaged").mkdir()
        damaged.tofile(place / "gallery.sqlite")
        found = answers(place)
        assert all(f in (e, "error") for f, e in zip(found, expected, strict=True)), (blow, at)
        outcomes["error" in found] += 1
        if "error" in found and blow % 4 == 0:
            assert run("check", place).exit_code == 1, (blow, at)
        shutil.rmtree(place)
    assert outcomes[True] > 20 and outcomes[False] > 20


DAMAGE = {
    "a strip": (
        "UPDATE strips SET pixels = (SELECT pixels FROM strips WHERE number = 5) WHERE number = 4",
        1,
    ),
    "no strip": ("DELETE FROM strips WHERE number = 4", 1),
    "a sketch": ("UPDATE captures SET entry = details WHERE record = 4", 1),
    "a number": ("UPDATE captures SET record = 1028 WHERE record = 4", 1),
    "a label": ("UPDATE captures SET eye = 'left' WHERE record = 4", 1),
    "no record": ("DELETE FROM captures WHERE record = 4", 1),
    "a name": ("UPDATE people SET name = 'p3!' WHERE name = 'p3'", 2),
}


@pytest.mark.parametrize("what", DAMAGE)
def test_check_names_a_damaged_record_and_removes_it(location, tmp_path, what):
    fill(location)
    assert run("check", location).stdout == f"{PEOPLE + 2} templates are intact.\n"
    statement, lost = DAMAGE[what]
    run_sql(location, statement)
    with irisgrid.open(location) as gallery:
        with pytest.raises(irisgrid.DamagedGallery, match=r"is damaged.*irisgrid check"):
            gallery.identify(quick_template(3, 1))
        checked = run("check", location, "--json")
        damage = json.loads(checked.stdout)["damage"]
        assert checked.exit_code == 1 and 4 in [one["record"] for one in damage]
        assert {one["subject"] for one in damage} - {None} in ({"p3"}, {"p3!"})
        refused = run("copy", location, tmp_path / "copy")
        assert refused.exit_code == 1 and "damaged" in refused.stderr
        assert run("copy", location, tmp_path / "copy", "--skip-damaged").exit_code == 0
        assert run("check", location, "--repair").exit_code == 0
        for mended in (gallery, irisgrid.open(tmp_path / "copy")):
            assert mended.check() == irisgrid.Checkup(PEOPLE + 2 - lost, (), False)
            assert mended.status().subjects == PEOPLE + 2 - lost
            assert subjects(mended.identify(quick_template(4, 1))) == ["p4"]
            assert mended.enroll("p3", quick_template(3, 2))
            assert subjects(mended.identify(quick_template(3, 1))) == ["p3"]
            mended.close()


def test_a_record_that_goes_missing_under_a_loaded_shard_is_not_taken_for_erased(location):
    fill(location)
    with irisgrid.open(location) as gallery:
        assert subjects(gallery.identify(quick_template(4, 1))) == ["p4"]
        run_sql(location, "DELETE FROM captures WHERE record = 5")
        for work in (lambda: gallery.identify(quick_template(4, 1)), gallery.dedupe):
            with pytest.raises(irisgrid.DamagedGallery):
                work()


def test_where_the_files_structure_is_broken_a_copy_saves_the_rest(tmp_path):
    fill(place := tmp_path / "gallery")
    zero_page(place, quick_template(6).pixels[14000:14040])
    assert "p6" in run("check", place).stdout
    assert "copy --skip-damaged" in run("check", place, "--repair").stderr
    assert "p6" in run("copy", place, tmp_path / "saved", "--skip-damaged").stdout
    assert run("check", tmp_path / "saved").stdout == f"{PEOPLE + 1} templates are intact.\n"
