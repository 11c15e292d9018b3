import numpy as np
import pytest

from workers.ranking.order import CAP, measured_part, texture_part
from workers.ranking.sketch import STEPS


@pytest.mark.kernel
def test_measured_part_is_the_capped_mahalanobis_distance_over_shared_dimensions():
    random = np.random.default_rng(0)
    capped = []
    for _ in range(300):
        k = random.integers(1, 7)
        root = random.normal(size=(k, k + 2))
        covariance = root @ root.T
        values, record = np.where(random.random((2, k)) < 0.25, np.nan, random.normal(0, 3, (2, k)))
        both = ~np.isnan(values - record)
        gap = (values - record)[both]
        distance = gap @ np.linalg.solve(covariance[np.ix_(both, both)], gap)
        found = measured_part(values, covariance, record, np.empty((k, k + 2)))
        assert found == pytest.approx(min(CAP, distance))
        capped.append(distance > CAP)
    assert 0 < sum(capped) < len(capped)


def test_texture_part_is_zero_for_a_convincing_sketch_and_level_at_chance():
    parts = [texture_part(deviations * STEPS) for deviations in (-20, -6, -3, 0, 2)]
    assert parts == [0, 0, 27, 36, 36]
