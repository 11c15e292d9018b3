"""Taking a sensor's noise and JPEG's blocks out of the picture of an iris, as far as is needed."""

import cv2
import numpy as np

from workers.arrays import Floats, GrayImage, Mask, quantile
from workers.segmentation.contour import Contour, Crop

# All of these were chosen on the development half of the real sets.
#: A row is compared with a Gaussian mean of its neighbours, of this deviation in pixels.
STRIPE_NEIGHBOURHOOD = 3.5
#: The Gaussian deviations, in pixels, that bound the finest detail and that bound the texture.
FINEST_DETAIL, TEXTURE = 0.7, (1.4, 2.8)
#: From the first graininess to the second, the smoothing grows from the first deviation in pixels
#: to the second. A clean picture loses evidence by smoothing, and a grainy one gains.
GRAININESS, SMOOTHING = (0.7, 1.2), (0.3, 1.0)
#: The same for blockiness. The edges of JPEG's blocks are alike in strangers' pictures.
BLOCKINESS, DEBLOCKING = (1.9, 2.7), (0.0, 2.2)
_JPEG_BLOCK = 8


def denoise(crop: Crop, x: Floats, y: Floats, clear: Mask, blocks: float) -> Crop:
    """Noise is judged at those of the points x, y that are `clear`. `blocks` is `blockiness`."""
    for_grain = np.interp(_graininess(crop, x, y, clear), GRAININESS, SMOOTHING)
    sigma = max(for_grain, np.interp(blocks, BLOCKINESS, DEBLOCKING) / crop.step)
    return crop.with_pixels(_blur(_without_stripes(crop.pixels), float(sigma)))


def blockiness(image: GrayImage, limbus: Contour) -> float:
    """The steps between JPEG's blocks round the iris, over those within them."""
    top, left = (max(0, round(at - 1.4 * limbus.radius)) for at in (limbus.y, limbus.x))
    part = image[top:, left:][: round(2.8 * limbus.radius), : round(2.8 * limbus.radius)]
    ratios = []
    for rows in (part[:, ::3], part.T[:, ::3]):
        if not (blocks := (len(rows) - 1) // _JPEG_BLOCK) or not rows.size:
            return 1.0
        steps = cv2.absdiff(rows[1:], rows[:-1]).clip(max=8).mean(axis=1)
        by_place = steps[: blocks * _JPEG_BLOCK].reshape(blocks, -1).mean(axis=0) + 1e-3
        ratios.append(by_place.max() / quantile(by_place, 0.5))
    return float(min(ratios))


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
