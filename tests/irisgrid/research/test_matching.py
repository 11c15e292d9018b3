import dataclasses
import io

import numpy as np
import pytest
from PIL import Image

import irisgrid
from irisgrid.research import matching, tiles
from tests.support import eye, masked_strip, quick_template, template
from workers.oracles.choices import SmoothFieldOracle

SETTINGS = [{}, {"any_rotation": True}, {"oracle": irisgrid.PaperOracle()}]


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_PROBES", 3)
    monkeypatch.setattr(tiles, "TILE_STRIPS", 4)


def one_by_one(a, b, **options):
    return [[irisgrid.compare(first, second, **options).score for second in b] for first in a]


@pytest.mark.parametrize("options", SETTINGS)
def test_each_score_is_exactly_that_of_compare(options):
    a = [quick_template(n // 2, n) for n in range(10)]
    b = [irisgrid.Template.from_strip(masked_strip(n)) for n in range(7)]
    assert irisgrid.score_matrix(a, b, **options).tolist() == one_by_one(a, b, **options)
    assert irisgrid.score_matrix(a, **options).tolist() == one_by_one(a, a, **options)


@pytest.mark.parametrize("options", SETTINGS[::2])
def test_images_and_files_of_several_are_scored_as_compare_scores_them(options):
    first, *others = (Image.fromarray(eye(n)) for n in range(2))
    first.save(pages := io.BytesIO(), "TIFF", save_all=True, append_images=others)
    a, b = [eye(0, 1), pages.getvalue(), template(2)], [pages.getvalue(), template(1, 1)]
    assert irisgrid.score_matrix(a, b, **options).tolist() == one_by_one(a, b, **options)


def test_an_empty_side_gives_an_empty_matrix():
    assert irisgrid.score_matrix([], [quick_template(0)]).shape == (0, 1)
    assert irisgrid.score_matrix([quick_template(0)], []).shape == (1, 0)


def test_an_error_says_which_item_is_at_fault():
    good = quick_template(0)
    with pytest.raises(irisgrid.RejectedImage, match=r"b\[1\]: no iris") as raised:
        irisgrid.score_matrix([good], [good, np.zeros((99, 99), np.uint8)])
    assert raised.value.problems == ("too_dark",)
    with pytest.raises(irisgrid.InvalidRequest, match=r"a\[1\] is None"):
        irisgrid.score_matrix([good, None])
    for alone in (good, "eye.png", eye(0)):
        with pytest.raises(irisgrid.InvalidRequest, match="must be a list"):
            irisgrid.score_matrix(alone, [good])


def test_too_large_a_matrix_is_refused_before_any_image_is_read():
    with pytest.raises(irisgrid.InvalidRequest, match="the limit is 500,000,000"):
        irisgrid.score_matrix(["missing.png"] * 30_000)


def test_an_interrupt_leaves_the_other_tiles_undone(monkeypatch):
    begun = []

    def interrupted(*arguments):
        begun.append(arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(SmoothFieldOracle, "compare", interrupted)
    with pytest.raises(KeyboardInterrupt):
        irisgrid.score_matrix([quick_template(0)] * 1000)
    assert len(begun) <= 4 * matching.core_count() + 1


def test_a_comparison_draws_itself_and_its_fields_stay_numbers():
    found = irisgrid.compare(template(0), template(0, 1))
    assert list(dataclasses.asdict(found)) == ["score", "rotation_deg"]
    assert found == irisgrid.Comparison(found.score, found.rotation_deg)
    assert Image.open(io.BytesIO(found._repr_png_())).entropy() > 1


def test_an_identification_shows_users_text_as_text():
    match = irisgrid.Match("<b>ada", "left", 123.45, 2)
    page = irisgrid.Identification("<i>.png", "match", "<u>", (match,))._repr_html_()
    assert "&lt;b&gt;ada" in page and "123.5" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<u>"))
