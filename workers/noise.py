"""Taking a sensor's noise out of the picture of an iris, as far as the picture needs it."""

import cv2
import numpy as np

from workers.arrays import Floats, Mask, quantile
from workers.segmentation.contour import View

# All of these were chosen on the development half of the real sets.
#: A row is compared with a Gaussian mean of its neighbours, of this deviation in pixels.
STRIPE_NEIGHBOURHOOD = 3.5
#: The Gaussian deviations, in pixels, that bound the finest detail and that bound the texture.
FINEST_DETAIL, TEXTURE = 0.7, (1.4, 2.8)
#: From the first graininess to the second, the smoothing grows from the first deviation in pixels
#: to the second. A clean picture loses evidence by smoothing, and a grainy one gains.
GRAININESS, SMOOTHING = (0.7, 1.2), (0.3, 1.0)


def denoise(view: View, x: Floats, y: Floats, clear: Mask) -> View:
    """The noise is judged at those of the points x, y that are `clear` iris."""
    sigma = np.interp(_graininess(view, x, y, clear), GRAININESS, SMOOTHING)
    return view.showing(_blur(_without_stripes(view.pixels), float(sigma)))


def _graininess(view: View, x: Floats, y: Floats, clear: Mask) -> float:
    """The size of the finest detail, which is mostly noise, over the size of the texture."""
    x, y, clear = x[4::2, ::4], y[4::2, ::4], clear[4::2, ::4]
    if not clear.any():
        return 0.0

    def size(band: Floats) -> float:
        return quantile(np.abs(view.showing(band).sample(x, y, cv2.INTER_NEAREST))[clear], 0.5)

    detail = size(view.pixels - _blur(view.pixels, FINEST_DETAIL))
    texture = size(_blur(view.pixels, TEXTURE[0]) - _blur(view.pixels, TEXTURE[1]))
    return detail / max(texture, 1e-3)


def _without_stripes(pixels: Floats) -> Floats:
    """Many sensors add an offset of its own to each row, which a faint iris cannot outweigh."""
    neighbours = cv2.GaussianBlur(pixels, (1, 0), 1, sigmaY=STRIPE_NEIGHBOURHOOD)
    middle = pixels.shape[1] // 2
    offsets = np.partition(pixels - neighbours, middle, axis=1)[:, middle, None]
    return np.asarray(pixels - offsets)


def _blur(pixels: Floats, sigma: float) -> Floats:
    return cv2.GaussianBlur(pixels, (0, 0), sigma)
