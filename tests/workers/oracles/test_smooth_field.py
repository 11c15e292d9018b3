import itertools

import numpy as np
import pytest

import irisgrid
from tests.support import eye, masked_strip, quick_template, template, turned
from tests.workers.oracles.statements import stated_responses
from workers.oracles import smooth_field
from workers.oracles.calibration import FIRST_LOOK, SECOND_LOOK
from workers.oracles.compare import compare_strips
from workers.oracles.features import features


def stated_features(strip):
    """The mask and four channels of signs, as [plane, row, column]."""
    visible, responses = stated_responses(strip)
    return np.array([visible & responses[:2].any(axis=0), *(responses > 0)])


def stated_volumes(probe, strip, span):
    """Agreement and shared area, as [sector, rise, shift]."""
    agreement, area = np.zeros((2, 16, 5, span), int)
    padded = np.pad(strip, ((0, 0), (2, 2), (0, 0)))
    for rise, shift in itertools.product(range(5), range(span)):
        a, b = np.roll(probe, span // 2 - shift, axis=2), padded[:, 4 - rise :][:, :32]
        both = a[0] & b[0]
        votes = np.where(a[1:] == b[1:], 1, -1).sum(axis=0) * both // 2
        agreement[:, rise, shift] = votes.reshape(32, 16, 16).sum(axis=(0, 2))
        area[:, rise, shift] = both.reshape(32, 16, 16).sum(axis=(0, 2))
    return agreement, area


def variance_of(agreement, area):
    prior = smooth_field.PRIOR_AREA
    return (np.sum(agreement**2) + smooth_field.PRIOR_VARIANCE * prior) / (area.sum() + prior)


def stated_best_total(agreement, cost):
    places = np.indices(agreement.shape[1:]).reshape(2, -1)
    steps = np.abs(places[:, :, None] - places[:, None, :])
    costs = np.where(steps.max(axis=0) <= 1, cost * steps.sum(axis=0), np.inf)
    totals = np.zeros(places.shape[1])
    for sector in agreement:
        totals = (totals - costs).max(axis=1) + sector.ravel()
    return totals.max()


@pytest.mark.kernel
@pytest.mark.parametrize("seed", range(3))
def test_features_equal_their_statement(seed):
    noise = np.random.default_rng(seed).choice(np.array([1, 255], np.uint8), (7, 32))
    extreme = np.frombuffer(noise.repeat(8, 0).repeat(16, 1).tobytes(), np.uint8).reshape(56, 512)
    for strip in (masked_strip(seed), extreme):
        bits = features([strip])[0, :, None] >> np.arange(32)[:, None] & 1
        assert np.array_equal(bits, stated_features(strip))


@pytest.mark.kernel
@pytest.mark.parametrize("other, span", [(1, 48), (2, 48), (3, 272)])
def test_the_field_and_its_evidence_equal_their_statement(other, span):
    strips = [np.roll(masked_strip(1), 9, axis=1), masked_strip(other)]
    agreement, area = stated_volumes(*map(stated_features, strips), span)
    cost = round(smooth_field.STEP_COST * np.sqrt(variance_of(agreement, area)))
    planes = features(strips)
    field = smooth_field.estimate_fields(planes[0], planes[1:], span > 48, symmetric=False)

    path = (np.arange(16), field.rows[0] + 2, field.columns[0] + span // 2)
    steps = np.abs(np.diff(path[1:]))
    total = agreement[path].sum() - cost * steps.sum()
    assert steps.max() <= 1
    assert total == stated_best_total(agreement, cost)
    assert np.array_equal(field.areas[0], area[path])
    away = np.abs(np.arange(span) - path[2][:, None]) > smooth_field.ECHO_COLUMNS
    chance = [variance_of(agreement[s][:, away[s]], area[s][:, away[s]]) for s in range(16)]
    variance = smooth_field.VARIANCE_FLOOR + np.dot(chance, area[path])
    assert field.evidence[0] == pytest.approx(total / np.sqrt(variance))


@pytest.mark.parametrize("any_rotation", [False, True])
def test_a_pair_has_one_score_whichever_is_the_probe(any_rotation):
    strips = [np.roll(masked_strip(n // 2), 7 * n, axis=1) for n in range(8)]
    found = compare_strips(strips, strips, any_rotation=any_rotation)
    assert np.array_equal(found.scores, found.scores.T)
    assert found.rotations_deg[1, 0] == pytest.approx(-7 * 360 / 512, abs=1)
    assert found.rotations_deg[0, 1] == pytest.approx(-found.rotations_deg[1, 0])


def test_a_featureless_or_masked_strip_scores_nothing():
    blanks = [np.full((56, 512), level, np.uint8) for level in (0, 128, 200)]
    assert compare_strips([*blanks, template(0).strip], blanks).scores.max() < 1


@pytest.mark.parametrize("calibration", [FIRST_LOOK, SECOND_LOOK])
def test_scores_rise_with_evidence_and_are_finite(calibration):
    scores = calibration.score(np.linspace(-5, 100, 2000))
    assert 0 <= scores[0] < 1e-6 and np.isfinite(scores).all() and (np.diff(scores) >= 0).all()


def test_unrelated_synthetic_strips_score_no_higher_than_claimed():
    strips = [quick_template(n).strip for n in range(200)]
    scores = compare_strips(strips[:100], strips[100:]).scores
    assert 0 < np.mean(scores >= 10) < 0.1
    assert np.mean(scores >= 20) < 0.01


@pytest.mark.parametrize("degrees", [-179, -100, -45, 33, 90, 140, 180])
def test_any_rotation_matches_a_turned_image_and_reports_the_angle(degrees):
    found = irisgrid.compare(eye(3), turned(eye(3), degrees), any_rotation=True)
    assert found.score > 100
    assert abs((found.rotation_deg - degrees + 180) % 360 - 180) < 2
