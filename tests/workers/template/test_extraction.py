import cv2
import numpy as np
import pytest

import irisgrid
from tests.support import eye, template
from workers.oracles.compare import compare_strips
from workers.segmentation.regions import Region
from workers.synthetic import Capture, render_eye
from workers.template.extraction import analyse


def blotches(seed, size):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(280, 320)), (0, 0), size)
    return (128 + 50 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def two_discs():
    image = np.full((280, 320), 210, np.uint8)
    return cv2.circle(cv2.circle(image, (160, 140), 95, 110, -1), (160, 140), 38, 20, -1)


NO_IRIS = {
    **{f"blank {level}": np.full((280, 320), level, np.uint8) for level in (0, 128, 255)},
    **{
        f"noise {n}": np.random.default_rng(n).integers(0, 256, (280, 320), np.uint8)
        for n in (0, 1)
    },
    **{f"blotches {size}": blotches(size, size) for size in (2, 4, 8, 16)},
    **{f"closed {n}": render_eye(n, Capture(n, upper_lid=-0.3, lower_lid=0.3)) for n in range(3)},
    "slit": render_eye(0, Capture(upper_lid=0.05, lower_lid=0.1)),
    "gradient": np.tile(np.arange(256, dtype=np.uint8), (200, 1)),
    "no texture": two_discs(),
    "tiny": eye(0)[::8, ::8],
    "one pixel": np.zeros((1, 1), np.uint8),
}


@pytest.mark.parametrize("name", NO_IRIS)
def test_an_image_without_a_usable_iris_is_rejected_and_matches_no_one(name, gallery):
    gallery.enroll("someone", template(0))
    with pytest.raises(irisgrid.RejectedImage) as rejection:
        gallery.enroll("no one", NO_IRIS[name])
    (result,) = gallery.identify_many([irisgrid.Probe(name, (irisgrid.Sample(NO_IRIS[name]),))])
    assert (result.status, result.reason) == ("rejected", rejection.value.reason)
    assert result.reason and not result.candidates and gallery.status().templates == 1


@pytest.mark.parametrize("radius, pupil", [(45, 0.4), (100, 0.22), (100, 0.65), (250, 0.4)])
def test_boundaries_are_found_at_every_size_and_dilation(radius, pupil):
    found = analyse(render_eye(5, Capture(iris_radius_px=radius, pupil=pupil)))[0]
    assert found.limbus.radius == pytest.approx(radius, rel=0.03)
    assert found.pupil.radius == pytest.approx(radius * pupil, rel=0.04)
    assert irisgrid.compare(found.template, template(5)).score > 100


def cropped(image):
    limbus = analyse(image)[0].limbus
    x, y, r = round(limbus.x), round(limbus.y), round(limbus.radius)
    return image[y - r : y + r, x - r : x + r]


def painted_over(image):
    """As an ISO record of kind 7: flat sclera and lids."""
    found, (y, x) = analyse(image)[0], np.indices(image.shape)
    inside = np.hypot(x - found.limbus.x, y - found.limbus.y) < found.limbus.radius
    between_lids = found.iris.regions.log_odds(Region.OPENING, x, y) > 0
    return np.where(between_lids, np.where(inside, image, 200), 128)


def hazy_in_a_black_frame(image):
    return np.pad(image // 3 + 90, 20)


def with_glare(image):
    pupil = analyse(image)[0].pupil
    return cv2.circle(image.copy(), (round(pupil.x + pupil.radius), round(pupil.y)), 11, 255, -1)


@pytest.mark.parametrize("change", [cropped, painted_over, hazy_in_a_black_frame, with_glare])
def test_an_eye_still_matches_when(change):
    assert irisgrid.compare(change(eye(2)), template(2, 1)).score > 100


def test_lids_are_masked_and_the_open_iris_is_not():
    strip = analyse(render_eye(1, Capture(upper_lid=0.45, lower_lid=1.1)))[0].template.strip
    assert np.mean(np.roll(strip, 30, axis=1)[20:, :60] == 0) > 0.95
    assert np.mean(strip[:, 128:384] == 0) < 0.05


@pytest.mark.slow
def test_accuracy_on_hard_synthetic_eyes():
    """A guard against regressions: small, blurred, noisy, half-covered and dilated eyes."""
    random = np.random.default_rng(0)
    ranges = [(50, 80), (0.25, 0.55), (-9, 9), (0.35, 0.8), (0.6, 1.0), (0.8, 1.6), (3, 6)]
    first, second = (
        [
            irisgrid.extract(render_eye(n, Capture(visit, *random.uniform(*np.transpose(ranges)))))
            for n in range(40)
        ]
        for visit in (0, 1)
    )
    scores = compare_strips([t.strip for t in first], [t.strip for t in second]).scores
    assert np.diagonal(scores).min() > 66
    assert np.median(np.diagonal(scores)) > 200
    assert scores[~np.eye(40, dtype=bool)].max() < 45


def test_quality_follows_the_capture():
    good, bad = (
        analyse(render_eye(1, capture))[0].quality
        for capture in (Capture(upper_lid=1.1), Capture(upper_lid=0.4, blur_px=2.5, noise=1))
    )
    assert good.usable_iris_area > 90 > 80 > bad.usable_iris_area
    assert good.sharpness > 1.5 * bad.sharpness
    assert good.pupil_dilation == pytest.approx(40, abs=2)
    assert good.iris_pupil_concentricity > 97 and good.pupil_boundary_circularity > 95
