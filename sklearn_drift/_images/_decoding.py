"""From a file, bytes, an array or a PIL image to upright 8-bit RGB."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

MAX_PIXELS = 80_000_000
MAX_RATIO = 100  # of the sides. A processor scales the short one up, and the long one with it.
# Scanners store 12 bits in 16-bit files, which would be nearly black if white were 65,535.
_WHITES = (255, 4095, 65535)
_OVERSHOOT = 0.25  # how far interpolation may take floats past 0 and 1
_ORIENTATION = 0x0112  # the EXIF tag
_LOADING = threading.Lock()


def import_pillow() -> Any:
    try:
        from PIL import Image
    except ImportError as error:
        message = 'Images need Pillow. Install it, or this package with the extra "images".'
        raise ImportError(message) from error
    return Image


def is_pil(cell: Any) -> bool:
    return hasattr(cell, "getbands")


@contextmanager
def opened(source: Any) -> Iterator[Any]:
    """A PIL image within the limits. Of a path or bytes, only the header has been read."""
    pillow = import_pillow()
    if is_pil(source):
        _check_size(*source.size)
        with _LOADING:  # one that came from Image.open reads its file now, which two threads cannot
            source.load()
        yield source
    elif isinstance(source, np.ndarray):
        yield _from_array(source)
    else:
        file = io.BytesIO(source) if isinstance(source, bytes) else os.path.expanduser(source)
        try:
            with pillow.open(file) as image:
                _check_size(*image.size)
                yield image
        except (pillow.DecompressionBombError, pillow.DecompressionBombWarning):
            raise ValueError(f"it has over {MAX_PIXELS:,} pixels. Shrink it") from None
        except pillow.UnidentifiedImageError:
            raise ValueError("it is in no format that Pillow knows") from None


def orientation_of(image: Any) -> int:
    return image.getexif().get(_ORIENTATION, 1)


def as_rgb(image: Any) -> Any:
    """A copy as a viewer shows it: turned by its EXIF tag, and on white where it is transparent."""
    from PIL import ImageOps

    pillow, image = import_pillow(), ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # convert would clip these at 255
        image = pillow.fromarray(_in_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        white = pillow.new("RGBA", image.size, "white")
        image = pillow.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(pixels: np.ndarray) -> Any:
    shape = pixels.shape
    if pixels.ndim == 3 and shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.dtype.kind not in "buif" or pixels.ndim not in (2, 3) or pixels.shape[2:] > (4,):
        raise ValueError(
            f"it is an array of {pixels.dtype} with the shape {shape}. An image has a height, a "
            "width, and up to four channels first or last"
        )
    _check_size(pixels.shape[1], pixels.shape[0])
    is_grey = pixels.shape[2:] == (1,)
    return import_pillow().fromarray(_in_8_bits(pixels[:, :, 0] if is_grey else pixels))


def _in_8_bits(pixels: np.ndarray) -> np.ndarray:
    """White is the first of 1 (for floats), 255, 4,095 and 65,535 that no value exceeds."""
    if pixels.dtype == np.uint8:
        return pixels
    low, high = float(pixels.min()), float(pixels.max())
    is_unit = pixels.dtype.kind in "bf" and high <= 1 + _OVERSHOOT
    white = 1 if is_unit else next((each for each in _WHITES if high <= each), 0)
    if not (white and low >= -_OVERSHOOT):
        raise ValueError(
            f"its values run from {low:.3g} to {high:.3g}. Pass pixels from 0 to 1, or of 8, 12 "
            "or 16 bits, and do not normalise them"
        )
    return np.rint(pixels.astype(np.float32) * (255 / white)).clip(0, 255).astype(np.uint8)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"it has {width * height:,} pixels, over {MAX_PIXELS:,}. Shrink it")
    if max(width, height) > MAX_RATIO * min(width, height) or not width:
        raise ValueError(
            f"it is {width} by {height} pixels, and no side may be empty, or over {MAX_RATIO} "
            "times the other"
        )
