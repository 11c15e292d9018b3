import numpy as np

import irisgrid
from tests.spoiling import compressed
from tests.support import eye, template
from workers.template import noise


def test_a_blocky_picture_is_smoothed_and_matches_better_and_a_clean_one_is_left(monkeypatch):
    def scores():
        blocky = (compressed(eye(n, 1), n, blur=2, quality=8) for n in range(6))
        return [irisgrid.compare(one, template(n)).score for n, one in enumerate(blocky)]

    smoothed, clean = scores(), irisgrid.extract(eye(0))
    monkeypatch.setattr(noise, "DEBLOCKING", (0, 0))
    assert np.mean(smoothed) > 1.05 * np.mean(scores())
    assert irisgrid.extract(eye(0)) == clean
