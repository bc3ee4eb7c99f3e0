"""One image of ``X``, which is decoded only when it is needed."""

import hashlib
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .._identity import file_status
from ._decoding import as_rgb, import_pillow, is_pil, opened, orientation_of
from ._recent import Recent

# What is measured of each image, and the kind of suspect that each measure makes.
PROPERTIES = {
    "brightness": "brightness",
    "saturation": "colour",
    "red minus green": "colour",
    "blue minus yellow": "colour",
    "pixels": "size",
    "width / height": "shape",
}
_MEASURED_SIZE, _THUMBNAIL_SIZE = (32, 32), (120, 120)
_LUMA = np.array([0.299, 0.587, 0.114])
_DIGESTS, _MEASURED = Recent(200_000), Recent(200_000)


class Picture:
    """``source`` is a path, bytes, an array or a PIL image. ``where`` names its row in errors."""

    def __init__(self, cell: Any, where: str = "An image") -> None:
        self.source, self.where = source_of(cell), where
        if self.source is None:
            raise ValueError(f"{where} holds {cell!r:.40}, which is not an image.")

    @cached_property
    def digest(self) -> bytes:
        """Of the content, so that it holds when a file moves and changes when one is edited."""
        source = self.source
        with self._explaining():
            if isinstance(source, str):
                version = file_version(source)
                return _DIGESTS.get(version) or _DIGESTS.put(version, _file_digest(version[0]))
            if isinstance(source, bytes):
                return hashlib.sha256(source).digest()
            if isinstance(source, np.ndarray):
                return _digest(source.tobytes(), source.shape, source.dtype.str)
            with opened(source):
                colours = source.mode, source.getpalette(), source.info.get("transparency")
                return _digest(source.tobytes(), source.size, colours, orientation_of(source))

    def rgb(self) -> Any:
        with self._explaining(), opened(self.source) as image:
            return as_rgb(image)

    def properties(self) -> tuple[float, ...]:
        """The values of ``PROPERTIES``. Measuring them also shows that a file is whole."""
        return _MEASURED.get(self.digest) or _MEASURED.put(self.digest, self._measure())

    def thumbnail(self) -> bytes:
        """A small JPEG, with none of the file's metadata."""
        image, file = self.rgb(), io.BytesIO()
        image.thumbnail(_THUMBNAIL_SIZE)
        image.info = {}
        image.save(file, "JPEG", quality=75)
        return file.getvalue()

    def _measure(self) -> tuple[float, ...]:
        with self._explaining(), opened(self.source) as image:
            width, height = image.size
            if image is not self.source:
                image.draft(None, (512, 512))  # a large JPEG then decodes several times as fast
            upright = as_rgb(image)
        if (upright.width > upright.height) != (width > height):
            width, height = height, width
        small = upright.resize(_MEASURED_SIZE, import_pillow().Resampling.BOX)
        pixels = np.asarray(small).reshape(-1, 3) / 255
        red, green, blue = mean = pixels.mean(axis=0)
        colour = np.ptp(pixels, axis=1).mean(), red - green, blue - (red + green) / 2
        shades = (round(float(each), 3) for each in (mean @ _LUMA, *colour))
        return *shades, width * height, round(width / height, 3)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (OSError, SyntaxError, ValueError) as error:  # Pillow's, for a damaged PNG
            file = f" ({self.source!r:.200})" if isinstance(self.source, str) else ""
            why = getattr(error, "strerror", None) or error
            raise ValueError(f"{self.where}{file} cannot be read as an image: {why}.") from None


def source_of(cell: Any) -> Any:
    """None if the cell cannot be an image. Hugging Face stores one as its bytes or its path."""
    if isinstance(cell, Mapping) and cell.keys() <= {"bytes", "path"}:
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, str | os.PathLike):
        return os.fspath(cell)
    if isinstance(cell, bytes | bytearray | memoryview):
        return bytes(cell)
    if is_pil(cell):
        return cell
    if isinstance(cell, list | np.ndarray) and len(cell) and isinstance(cell[0], list | np.ndarray):
        with suppress(ValueError):  # nested lists, as from JSON or Arrow, may be ragged
            return np.asarray(_unnested(cell))
    return np.asarray(cell) if getattr(cell, "ndim", 0) >= 2 else None


def _unnested(cell: Any) -> Any:
    """pandas holds Arrow's nested lists as arrays of arrays, which numpy does not join."""
    is_boxed = isinstance(cell, np.ndarray) and cell.dtype == object
    return list(map(_unnested, cell)) if is_boxed else cell


def file_version(path: str) -> tuple[Any, ...]:
    """The file's place, and what changes when it is edited."""
    path = os.path.abspath(os.path.expanduser(path))
    return path, *file_status(Path(path))


def _file_digest(path: str) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _digest(content: bytes, *layout: Any) -> bytes:
    digest = hashlib.sha256(repr(layout).encode())
    digest.update(content)
    return digest.digest()
