import numpy as np
import pytest

from scheduler.covariance import ALPHA, Moments, NoiseModel
from workers.errors import InvalidRequest
from workers.ranking.order import measured_part

#: Naccache and Riha's 13 people: height, weight and number of minutiae.
PEOPLE = np.transpose(
    [
        [178, 165, 190, 176, 174, 192, 182, 162, 168, 175, 187, 195, 168],
        [71, 66, 82, 80, 76, 85, 76, 65, 80, 77, 68, 92, 72],
        [14, 15, 14, 27, 15, 25, 14, 22, 23, 24, 23, 19, 25],
    ]
).astype(float)
MODEL = NoiseModel(Moments.of(PEOPLE), Moments.of(np.empty((0, 3))))


def t_values(model, probe, kind, records=PEOPLE):
    measured = model.measured(np.array(probe, float), kind)
    scratch = np.empty((len(probe), len(probe) + 2))
    return np.array(
        [measured_part(measured.values, measured.covariance, r, scratch) for r in records]
    )


def test_the_papers_people_give_its_covariance_with_the_height_entries_corrected():
    covariance = Moments.of(PEOPLE).covariance
    assert covariance[0].round(2).tolist() == [106.13, 53.33, -5.31]
    assert covariance[1:, 1:].round(1).tolist() == [[56.3, 3.9], [3.9, 22.8]]
    assert covariance[1, 2] / np.sqrt(covariance[1, 1] * covariance[2, 2]) == pytest.approx(
        0.109587, abs=1e-6
    )


def test_equation_1_orders_the_papers_people_as_by_hand():
    t = ALPHA * t_values(MODEL, [175, 78, 25], "variances")
    by_hand = {
        10: 0 / 106.13 + 1 / 56.25 + 1 / 22.77,
        4: 1 / 106.13 + 4 / 56.25 + 4 / 22.77,
        9: 49 / 106.13 + 4 / 56.25 + 4 / 22.77,
        13: 49 / 106.13 + 36 / 56.25 + 0 / 22.77,
    }
    assert (np.argsort(t)[:4] + 1).tolist() == list(by_hand)
    assert np.sort(t)[:4] == pytest.approx(list(by_hand.values()), rel=1e-3)


def test_equation_2_prefers_the_person_who_is_both_shorter_and_lighter():
    t = ALPHA * t_values(MODEL, [175, 78, 25], "population")
    assert (np.argsort(t)[:3] + 1).tolist() == [10, 4, 13]
    gap = PEOPLE[12] - [175, 78, 25]
    assert t[12] == pytest.approx(gap @ np.linalg.inv(np.cov(PEOPLE.T, bias=True)) @ gap)


def test_repeats_give_the_within_person_covariance_and_bias():
    differences = np.random.default_rng(0).normal([-2, 1, 0], [1, 2, 3], (40, 3))
    model = NoiseModel(MODEL.population, Moments.of(differences))
    measured = model.measured(np.zeros(3), "auto")
    assert measured.values == pytest.approx(-differences.mean(axis=0))
    assert measured.covariance == pytest.approx(np.cov(differences.T, bias=True))


def test_given_noise_is_used_and_unknown_noise_is_refused():
    model = NoiseModel(MODEL.population, MODEL.repeats, noise=(2, 1, 3))
    assert t_values(model, [180, 72, np.nan], "auto")[0] == pytest.approx(2)
    with pytest.raises(InvalidRequest, match="--noise"):
        MODEL.measured(np.zeros(3), "within")


def test_constant_duplicate_and_absent_columns_still_give_finite_distances():
    records = np.column_stack(
        [np.full(13, 1980.1), PEOPLE[:, 0], PEOPLE[:, 0], np.full(13, np.nan)]
    )
    model = NoiseModel(Moments.of(records), Moments.of(np.empty((0, 4))))
    t = t_values(model, [1990, 178, 178, 5], "population", records)
    assert t[0] == 0 and (t[1:] > 0).all() and np.isfinite(t).all()
