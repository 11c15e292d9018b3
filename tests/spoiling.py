"""Ways in which desks and cameras spoil a picture. Each takes it and a number for its person."""

from functools import partial

import cv2
import numpy as np

from tests.support import eye, turned

#: What one sensor adds to every picture.
SENSOR = np.random.default_rng(1).standard_normal((1000, 1000))


def framed(image):
    return np.pad(image, 45, "edge")


def soft(image, sigma):
    return cv2.GaussianBlur(image, (0, 0), sigma)


def fixed_noise(image):
    return SENSOR[: image.shape[0], : image.shape[1]]


def moire(image, person):
    y, x = np.indices(image.shape)
    return image + 12 * np.cos(x / 2.1) * np.cos(y / 1.7)


def curved_moire(image, person):
    y, x = np.indices(image.shape)
    return image + 9 * np.sin(0.3 * x + 0.45 * y + ((x - 90) ** 2 + (y - 200) ** 2) / 3000)


def combed(image, person):
    return np.where(np.arange(len(image))[:, None] % 2, np.roll(image, 12, axis=1), image)


def with_other_eye(image, person):
    other = np.pad(eye(100 + person), ((0, 300), (0, 0)), "edge")[: len(image)]
    return np.hstack([other, np.full((len(image), 150), 175), image])


def noisy(image, person, blur=6, noise=6):
    return soft(image, blur) + np.random.default_rng(person).normal(0, noise, image.shape)


def compressed(image, person, blur=4, quality=12):
    data = cv2.imencode(
        ".jpg", soft(image, blur).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality]
    )[1]
    return cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)


MENDED = {
    "slanted": lambda image, _: turned(framed(image), 52),
    "on its side": lambda image, _: np.rot90(image),
    "mirrored and turned": lambda image, _: turned(framed(image[:, ::-1]), 250),
    "both eyes": with_other_eye,
    "moire": moire,
    "curved moire": curved_moire,
    "column stripes": lambda image, _: image + 5 * fixed_noise(image)[0],
    "interlaced": combed,
    "interlaced on its side": lambda image, person: combed(image, person).T,
    "one field": lambda image, _: image[::2],
}
SPOILT = {
    "noise": noisy,
    "a little noise": partial(noisy, blur=3.5, noise=2.5),
    "fixed noise": lambda image, _: soft(image, 5) + 6 * fixed_noise(image),
    "compressed": compressed,
    "a little compressed": partial(compressed, blur=2.5, quality=25),
    "shaken": lambda image, _: cv2.blur(image, (25, 1)),
    "shaken upright": lambda image, _: cv2.blur(image, (1, 19)),
}


def spoil(kind, image, person):
    changed = (MENDED | SPOILT)[kind](image.astype(np.float32), person)
    return np.ascontiguousarray(np.clip(changed, 0, 255), np.uint8)
