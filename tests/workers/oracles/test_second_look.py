import itertools

import cv2
import numpy as np
import pytest

from tests.support import masked_strip, quick_template
from tests.workers.oracles.statements import stated_responses
from workers.oracles import looks, second_look, shades
from workers.oracles.calibration import FIRST_LOOK
from workers.oracles.compare import compare_strips
from workers.oracles.features import features
from workers.oracles.smooth_field import estimate_fields


def sums_nearby(values):
    padded = np.pad(np.pad(values, ((3, 3), (0, 0))), ((0, 0), (7, 7)), "wrap")
    return np.lib.stride_tricks.sliding_window_view(padded, (7, 15)).sum(axis=(2, 3))


def stated_shades(strip):
    visible, responses = stated_responses(strip)
    seen = sums_nearby(visible * 1.0)
    weights = visible * (seen / sums_nearby(np.ones(visible.shape))) ** 2
    channels = []
    for values in responses * visible * 1.0:
        floor = shades.ENERGY_FLOOR * np.sum(values**2) / (visible.sum() + 1) + 1
        means, energy = (sums_nearby(values**power) / (seen + 1e-3) for power in (1, 2))
        shares = (means**2 / (energy + 1))[visible & (seen > shades.WELL_SEEN)]
        shadow = np.interp(shares.sum() / (len(shares) + 1), (0.16, 0.21), (0, 1))
        channels.append(np.clip(10 * (values - shadow * means) / np.sqrt(energy + floor), -30, 30))
    return np.stack(channels, axis=1) * weights[:, None], weights


def first_score(a, b):
    found = estimate_fields(features([a])[0], features([b]))
    return FIRST_LOOK.score(FIRST_LOOK.net(found.evidence, found.shared))[0]


def score(a, b, **options):
    return compare_strips([a], [b], **options).scores[0, 0]


def dilated(strip, rows):
    """Its middle moves outward by so many rows, as when the pupil widens."""
    y, x = np.indices(strip.shape, np.float32)
    return cv2.remap(strip, x, y - rows * np.sin(np.pi * y / len(strip)), cv2.INTER_LINEAR, None, 1)


@pytest.mark.kernel
@pytest.mark.parametrize("blur", [1, 9, 25])
def test_shades_equal_their_statement(blur):
    strip = cv2.blur(quick_template(1).strip, (blur, blur)) * (masked_strip(1) > 0)
    found, weights = shades.shades_of(strip, 2, 5)
    expected, stated_weights = stated_shades(strip)
    assert np.abs(found[2:-2, :, 5:-5] - expected).max() <= 0.501
    assert np.allclose(weights, stated_weights)
    assert not found[:2].any() and not found[-2:].any()
    assert np.array_equal(found[..., :10], found[..., -10:])


@pytest.mark.kernel
@pytest.mark.parametrize("values", [range(-30, 31), [shades.DARKEST]])
def test_products_equal_their_statement_and_do_not_overflow(values):
    moved, cut = np.random.default_rng(0).choice(values, (2, 32, 4, 256)).astype(np.int16)
    padded = np.pad(np.pad(moved, ((4, 4), (0, 0), (0, 0))), ((0, 0), (0, 0), (81, 81)), "wrap")
    displacements = np.hstack([second_look.NEAR, second_look.FAR])
    found = second_look.products_at(padded, cut, displacements)
    for sums, (rise, shift) in zip(found, displacements.T, strict=True):
        products = padded[4 + rise :, :, 81 + shift :][:32, :, :256] * cut.astype(int)
        assert np.array_equal(sums, products.reshape(4, 32, 16, 16).sum(axis=(1, 3)))


@pytest.mark.kernel
@pytest.mark.parametrize("bend", second_look.BENDS)
def test_the_likelihood_is_the_sum_over_all_smooth_fields(bend):
    near = np.random.default_rng(0).integers(-900, 900, (9, 13, 4, 16), np.int32)
    padded = np.pad(near, ((3, 3), (0, 0), (0, 0), (0, 0)))
    products = sum(padded[4 + rise :][:7, :, zone] for zone, rise in enumerate(bend))
    gains = 0.002 * products - second_look.RISE_COST * np.arange(-3, 4)[:, None, None] ** 2
    steps = np.abs((places := np.indices((7, 13)).reshape(2, -1))[:, :, None] - places[:, None])
    costs = second_look.RISE_STEP_COST * steps[0] + second_look.SHIFT_STEP_COST * steps[1]
    moves = np.exp(-costs) * (steps.max(axis=0) <= 1)
    chances = np.ones(7 * 13)
    for sector in range(16):
        chances = moves @ chances / moves.sum(axis=0).max() * np.exp(gains[..., sector].ravel())
    assert second_look.log_likelihood(near, bend, 0.002) == pytest.approx(np.log(chances.sum()))


def test_chance_is_measured_alike_for_plain_covered_and_blurred_strips():
    def spread(alter):
        strips = [alter(quick_template(n).strip) for n in range(50)]
        moved, cut = ([shades.shades_of(s, *edge) for s in strips] for edge in ((4, 81), (0, 0)))
        return np.std(
            [
                second_look.products_at(moved[a][0], cut[b][0], np.zeros((2, 1), int)).sum()
                / np.sqrt(second_look.chance_variance(*moved[a], *cut[b]))
                for a, b in itertools.combinations(range(50), 2)
            ]
        )

    alterations = np.copy, lambda s: s * (np.arange(512) < 250), lambda s: cv2.blur(s, (7, 5))
    spreads = [spread(alter) for alter in alterations]
    assert min(spreads) > 1 and max(spreads) < min(1.1 * min(spreads), 1.25)


def test_a_faint_mate_scores_higher_than_at_first_and_a_dilated_one_gains_by_the_bends():
    pairs = [[quick_template(n, visit, noise=1.9).strip for visit in (0, 1)] for n in range(12)]
    assert np.mean([score(*p) for p in pairs]) > 1.05 * np.mean([first_score(*p) for p in pairs])

    def best_bend(a, b):
        moved, cut = shades.shades_of(a, 4, 81), shades.shades_of(b.copy(), 0, 0)
        near = second_look.products_at(moved[0], cut[0], second_look.NEAR).reshape(9, 13, 4, 16)
        scale = 7 / np.sqrt(second_look.chance_variance(*moved, *cut))
        return np.argmax(
            [second_look.log_likelihood(near, one, scale) for one in second_look.BENDS]
        )

    for rows, bend in ((0, 0), (6, 1), (-6, 2)):
        assert np.median([best_bend(dilated(a, rows), b) for a, b in pairs]) == bend


@pytest.mark.parametrize("any_rotation, turn", [(False, 31), (True, 200)])
def test_a_doubtful_pair_has_one_score_whichever_is_the_probe(any_rotation, turn):
    for n in range(6):
        a, b = (quick_template(n, visit, noise=1.9).strip for visit in (0, 1))
        found = score(a, turned := np.roll(b, turn, axis=1), any_rotation=any_rotation)
        assert looks.DOUBTFUL_FROM < first_score(a, b) < looks.FADING_FROM
        assert found == score(turned, a, any_rotation=any_rotation) > 0.75 * score(a, b)


def test_plain_strangers_and_plain_mates_get_no_second_look(monkeypatch):
    monkeypatch.setattr(looks, "second_look", None)
    a, mate, stranger = (quick_template(*key).strip for key in ((0, 0), (0, 1), (1, 0)))
    assert score(a, mate) == first_score(a, mate) > looks.DOUBTFUL_UNTIL
    assert score(a, stranger) == first_score(a, stranger) < looks.DOUBTFUL_FROM


def test_the_broad_shadows_that_blurred_strangers_share_are_taken_out():
    def blurred(seed, sigma):
        noise = np.random.default_rng(seed).standard_normal((56, 512))
        return (smooth := cv2.GaussianBlur(noise, (0, 0), sigma)) / smooth.std()

    strips = [np.uint8(128 + 24 * blurred(99, 14) + 4 * blurred(n, 3)) for n in range(12)]
    first, final = (np.median([*map(f, strips[:6], strips[6:])]) for f in (first_score, score))
    assert final < 60 < first


def test_a_sliver_that_two_strips_share_proves_nothing():
    sliver = np.zeros((56, 512), np.uint8)
    sliver[8:16, :24] = quick_template(0).strip[8:16, :24]
    assert 0 < second_look.second_look(sliver, sliver, 0) < 5
    assert np.isfinite(second_look.second_look(sliver * 0, sliver * 0, 0))
