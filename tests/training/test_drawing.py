import numpy as np

from training.drawing.example import draw_example
from workers.segmentation.regions import SQUARE_SIDE, Region


def test_a_seed_gives_one_picture():
    first, again, other = (draw_example(0, n) for n in (1, 1, 2))
    assert first.image.shape == (SQUARE_SIDE, SQUARE_SIDE)
    assert first.regions.shape == (len(Region), SQUARE_SIDE, SQUARE_SIDE)
    assert np.array_equal(first.image, again.image) and np.array_equal(first.regions, again.regions)
    assert not np.array_equal(first.image, other.image)


def test_the_regions_lie_where_their_parts_are_drawn():
    darker, empty = [], 0
    for example in (draw_example(1, n) for n in range(100)):
        pupil, iris, opening, covered = example.regions[:4] > 127
        assert np.sum(pupil & ~iris) <= 0.01 * pupil.sum()
        empty += not iris.any()
        inner, ring = (part & opening & ~covered for part in (pupil, iris & ~pupil))
        if inner.any() and ring.any():
            darker.append(np.median(example.image[inner]) < np.median(example.image[ring]))
    assert np.mean(darker) > 0.85
    assert 3 <= empty <= 20
