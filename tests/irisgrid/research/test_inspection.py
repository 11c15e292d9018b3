import io
from functools import cache
from itertools import combinations

import cv2
import numpy as np
import pytest
from PIL import Image

import irisgrid
from tests.support import eye, template
from workers.strip import visible_samples
from workers.synthetic import Capture, render_eye
from workers.template.rubber_sheet import sampling_grid

PARTS = ("pupil", "limbus", "mask")


@cache
def found():
    return irisgrid.inspect(eye(0))


def circle(boundary):
    return boundary.x, boundary.y, boundary.radius


def likeness(other):
    """The score against the usual template, as a share of that template's own."""
    own = irisgrid.compare(template(0), template(0)).score
    return irisgrid.compare(template(0), other).score / own


def test_the_geometry_and_the_mask_are_those_that_were_drawn():
    capture = Capture(iris_radius_px=100, pupil=0.4, upper_lid=0.6, lower_lid=1.1)
    image = render_eye(0, capture)
    seen = irisgrid.inspect(image)
    assert seen.template == irisgrid.extract(image) and seen.reason is None
    assert (seen.pupil.radius, seen.limbus.radius) == pytest.approx((40, 100), abs=3)
    rows, columns = np.indices(image.shape)
    x, y = (columns - seen.limbus.x) / 100, (rows - seen.limbus.y) / 100
    # The drawn iris fades into the sclera, and ends at 1.03 radii.
    drawn = (np.hypot(x, y) > 0.4) & (np.hypot(x, y) < 1.03) & (y > 0.25 * x**2 - 0.6)
    assert seen.mask.dtype == bool and seen.mask.shape == image.shape
    assert (seen.mask & drawn).sum() / seen.mask.sum() > 0.98
    assert (seen.mask & drawn).sum() / drawn.sum() > 0.85


def test_an_image_with_no_iris_gives_a_reason_and_an_empty_mask():
    blank = irisgrid.inspect(np.full((200, 240), 128, np.uint8))
    assert (blank.template, blank.pupil, blank.limbus, blank.problems) == (
        *[None] * 3,
        ("no_iris",),
    )
    assert blank.mask.shape == (200, 240) and not blank.mask.any()
    assert Image.open(io.BytesIO(blank._repr_png_())).format == "PNG"


def test_an_inspection_draws_itself():
    assert Image.open(io.BytesIO(found()._repr_png_())).entropy() > 1


@pytest.mark.parametrize("parts", [c for n in (1, 2, 3) for c in combinations(PARTS, n)], ids=str)
def test_an_inspections_own_results_give_nearly_its_template(parts):
    again = irisgrid.extract(eye(0), **{part: getattr(found(), part) for part in parts})
    assert likeness(again) > 0.95 and again.digest == template(0).digest


@pytest.mark.parametrize(
    "form",
    [
        circle,
        lambda b: np.array(circle(b), np.float32),
        lambda b: dict(zip(("x", "y", "radius"), circle(b), strict=True)),
        lambda b: ((b.x, b.y), b.radius),
        lambda b: (*circle(b), b.radius, 30),
        lambda b: cv2.fitEllipse(b.outline().astype(np.float32)),
        lambda b: b.outline(),
        lambda b: b.outline()[:80].round().astype(np.int32)[:, None],
    ],
)
def test_a_boundary_is_taken_in_each_form(form):
    seen = irisgrid.inspect(eye(0), pupil=form(found().pupil), limbus=form(found().limbus))
    assert circle(seen.limbus) == pytest.approx(circle(found().limbus), abs=0.5)
    assert likeness(seen.template) > 0.6


def test_an_ellipse_lies_as_opencv_would_draw_it():
    ellipse = irisgrid.Contour.of_ellipse(150, 140, 100, 60, 30)
    drawn = cv2.ellipse(np.zeros((300, 300), np.uint8), ((150, 140), (200, 120), 30), 1)
    distances = cv2.distanceTransform(1 - drawn, cv2.DIST_L2, 5)
    x, y = ellipse.outline().round().astype(int).T
    assert distances[y, x].max() <= 1.5


def test_the_users_boundaries_are_the_ones_unwrapped():
    x, y, radius = circle(found().limbus)
    assert likeness(irisgrid.extract(eye(0), limbus=(x, y, 0.7 * radius))) < 0.2


@pytest.mark.parametrize("form", ["bool", "ones", "white", "floats", "png", "jpg"])
def test_the_users_mask_takes_the_place_of_the_networks(form, tmp_path):
    mask = np.ones(eye(0).shape, bool)
    mask[:, : round(found().pupil.x) - 20] = False
    given = {"bool": mask, "ones": mask.astype(int), "floats": mask * 1.0}.get(form)
    given = mask * np.uint8(255) if given is None else given
    if form in ("png", "jpg"):
        Image.fromarray(given).save(tmp_path / f"mask.{form}")
        given = tmp_path / f"mask.{form}"
    seen = irisgrid.inspect(eye(0), mask=given)
    x, y = np.rint(sampling_grid(seen.pupil, seen.limbus)).astype(int)
    visible = visible_samples(seen.template.strip)
    assert not visible[~mask[y, x]].any() and not seen.mask[~mask].any()
    assert (visible & ~visible_samples(template(0).strip)).any()


@pytest.mark.parametrize(
    "given, message",
    [
        ({"pupil": (150, 140)}, r"the pupil must be \(x, y, radius\)"),
        ({"limbus": "round"}, "the limbus must be"),
        ({"limbus": [(1, 2), (3, 4), (5, 9)]}, "five or more"),
        ({"pupil": (150, np.nan, 30)}, "not finite"),
        ({"pupil": (0.5, 0.5, 0.1)}, "give it in pixels"),
        ({"limbus": (150, 140, 1e9)}, "give it in pixels"),
        ({"limbus": (150, 140, 90, 0, 0)}, "half axes of 90 and 0"),
        ({"pupil": (150, 900, 30)}, "outside the"),
        ({"pupil": (150, 140, 90), "limbus": (150, 140, 30)}, "swapped"),
        ({"mask": np.ones((64, 512), bool)}, r"has shape \(64, 512\)"),
        ({"mask": lambda image: image < 0}, "is empty"),
        ({"mask": lambda image: image}, "two values"),
        ({"mask": lambda image: np.full(image.shape, np.nan)}, "two values"),
    ],
)
def test_a_wrong_segmentation_is_refused_with_the_cause(given, message):
    given = {name: value(eye(0)) if callable(value) else value for name, value in given.items()}
    with pytest.raises(irisgrid.InvalidRequest, match=message):
        irisgrid.extract(eye(0), **given)


def test_a_segmentation_does_not_make_a_template_of_a_blank():
    blank, pupil, limbus = np.full((280, 320), 128, np.uint8), (160, 140, 40), (160, 140, 100)
    with pytest.raises(irisgrid.RejectedImage, match="too poor"):
        irisgrid.extract(blank, pupil=pupil, limbus=limbus, mask=blank > 0)
    with pytest.raises(irisgrid.RejectedImage, match="give both boundaries"):
        irisgrid.extract(blank, pupil=pupil)
    with pytest.raises(irisgrid.InvalidRequest, match="holds no image"):
        irisgrid.extract(template(0), pupil=pupil)
