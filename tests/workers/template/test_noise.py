import cv2
import numpy as np

from workers.segmentation.contour import Crop
from workers.template.noise import denoise

SIDE = 200
Y, X = np.indices((SIDE, SIDE), np.float32)


def noise(seed, shape=(SIDE, SIDE)):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


TEXTURE = 100 + 25 * cv2.GaussianBlur(noise(0), (0, 0), 2)


def error_after(pixels, clear=True):
    cleaned = denoise(Crop(pixels, 0, 0, 1), X, Y, np.full(X.shape, clear))
    return (cleaned.pixels - TEXTURE).std()


def test_a_clean_picture_keeps_its_texture():
    assert error_after(TEXTURE) < 0.15 * TEXTURE.std()


def test_a_grainy_picture_is_smoothed():
    assert error_after(TEXTURE + 4 * noise(1)) < 4 / 2.5


def test_the_offsets_of_rows_are_taken_out():
    assert error_after(TEXTURE + 2 * noise(1, (SIDE, 1))) < 2 / 2


def test_a_picture_with_no_clear_iris_is_not_judged_grainy():
    assert error_after(TEXTURE + 4 * noise(1), clear=False) > 3.5
