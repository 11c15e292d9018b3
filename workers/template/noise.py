"""Taking a sensor's noise out of the picture of an iris, as far as the picture needs it."""

import cv2
import numpy as np

from workers.arrays import Floats, Mask, quantile
from workers.segmentation.contour import Crop

# All of these were chosen on the development half of the real sets.
#: A row is compared with a Gaussian mean of its neighbours, of this deviation in pixels.
STRIPE_NEIGHBOURHOOD = 3.5
#: The Gaussian deviations, in pixels, that bound the finest detail and that bound the texture.
FINEST_DETAIL, TEXTURE = 0.7, (1.4, 2.8)
#: From the first graininess to the second, the smoothing grows from the first deviation in pixels
#: to the second. A clean picture loses evidence by smoothing, and a grainy one gains.
GRAININESS, SMOOTHING = (0.7, 1.2), (0.3, 1.0)


def denoise(crop: Crop, x: Floats, y: Floats, clear: Mask) -> Crop:
    """The noise is judged at those of the points x, y that are `clear` iris."""
    sigma = np.interp(_graininess(crop, x, y, clear), GRAININESS, SMOOTHING)
    return crop.with_pixels(_blur(_without_stripes(crop.pixels), float(sigma)))


def _graininess(crop: Crop, x: Floats, y: Floats, clear: Mask) -> float:
    """The size of the finest detail, which is mostly noise, over the size of the texture."""
    x, y, clear = x[4::2, ::4], y[4::2, ::4], clear[4::2, ::4]
    if not clear.any():
        return 0.0

    def size(band: Floats) -> float:
        return quantile(np.abs(crop.with_pixels(band).sample(x, y, cv2.INTER_NEAREST))[clear], 0.5)

    detail = size(crop.pixels - _blur(crop.pixels, FINEST_DETAIL))
    texture = size(_blur(crop.pixels, TEXTURE[0]) - _blur(crop.pixels, TEXTURE[1]))
    return detail / max(texture, 1e-3)


def _without_stripes(pixels: Floats) -> Floats:
    """Many sensors add an offset of its own to each row, which a faint iris cannot outweigh."""
    neighbours = cv2.GaussianBlur(pixels, (1, 0), 1, sigmaY=STRIPE_NEIGHBOURHOOD)
    middle = pixels.shape[1] // 2
    offsets = np.partition(pixels - neighbours, middle, axis=1)[:, middle, None]
    return np.asarray(pixels - offsets)


def _blur(pixels: Floats, sigma: float) -> Floats:
    return cv2.GaussianBlur(pixels, (0, 0), sigma)
