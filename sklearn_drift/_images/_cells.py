"""Which column of ``X`` holds images."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .._tables import as_table, n_columns, select_columns
from .._validation import column_names, folded, n_rows, refuse_torch_dataset, take_rows
from ._decoding import opened
from ._picture import Picture, file_version, source_of

_SUFFIXES = (".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_CELLS_TRIED = 20


def read_pictures(X: Any) -> list[Picture]:
    """The images of ``X``: its rows themselves, or its one column of them."""
    refuse_torch_dataset(X)
    if n_rows(X) == 0:
        return []
    if getattr(X, "ndim", 0) == 3 and X.shape[2] in (3, 4):
        raise ValueError(f"X has the shape {tuple(X.shape)} of one image. Pass a list: [image].")
    if is_pixels(X):
        return [Picture(cell, f"Row {row} of X") for row, cell in enumerate(X)]
    table = as_table(X)
    key = _image_column(table)
    place = f", column {key!r}," * (column_names(table) is not None)
    cells = select_columns(table, [key])[key]
    return [Picture(cell, f"Row {row} of X{place}") for row, cell in enumerate(cells)]


def is_pixels(X: Any) -> bool:
    """Whether ``X`` is one array, or nested lists, of which each row has a height and a width."""
    if isinstance(X, list) and X and isinstance(X[0], list):
        return isinstance(source := source_of(X[0]), np.ndarray) and source.dtype.kind in "buif"
    return getattr(X, "ndim", 0) > 2


def holds_images(cells: Iterable[Any]) -> bool:
    """Whether any of the first cells opens as one. A string must be named like an image too."""
    for source in _first_sources(cells):
        if not isinstance(source, str) or _is_named_as_image(source):
            with suppress(ImportError, OSError, SyntaxError, ValueError), opened(source):
                return True
    return False


def are_lost_files(cells: Iterable[Any]) -> bool:
    """Whether the first cells are named like images, though none of them opens."""
    names = _first_sources(cells)
    return bool(names) and all(map(_is_named_as_image, names)) and not holds_images(names)


def image_files(X: Any) -> list[Any]:
    """The version of each image file that ``X`` names, for the key of a cache."""
    if isinstance(X, str | os.PathLike):
        X = [X]
    is_table = column_names(X) is not None or isinstance(X, list | pd.Series)
    is_table |= isinstance(X, np.ndarray) and X.dtype.kind in "OU" and X.ndim in (1, 2)
    if not is_table or n_rows(X) == 0:
        return []
    try:
        table = as_table(X)
        keys = [key for key, cells in _first_rows(table).items() if holds_images(cells)]
    except ValueError:  # it is no table, so no reader of ours finds files in it
        return []
    sources = (source_of(cell) for key in keys for cell in select_columns(table, [key])[key])
    paths = (each for each in sources if isinstance(each, str))
    return [file_version(path) for path in paths if os.path.exists(os.path.expanduser(path))]


def _image_column(table: Any) -> Any:
    first = _first_rows(table)
    if first.shape[1] == 1:
        return first.columns[0]
    found = [key for key in first if holds_images(first[key])]
    found = found or [key for key in first if _may_be_unreadable_images(first[key])]
    found = [key for key in found if folded(key) == "image"] or found
    if len(found) > 1:
        raise ValueError(f'X has images in the columns {found}. Keep one, or name it "image".')
    if not found:
        raise ValueError(
            "X must hold PIL images, paths, bytes or arrays of pixels, alone or in one column, and "
            f"none of its {first.shape[1]} columns does. Give flat rows of pixels their height and "
            "width; for embeddings, use OffsetLogisticRegression."
        )
    return found[0]


def _may_be_unreadable_images(cells: pd.Series) -> bool:
    """So that the error is about the first of them, and not about the column."""
    return any(not isinstance(e, str) or _is_named_as_image(e) for e in _first_sources(cells))


def _first_rows(table: Any) -> pd.DataFrame:
    first = take_rows(table, np.arange(min(n_rows(table), _CELLS_TRIED)))
    return select_columns(first, column_names(table) or list(range(n_columns(table))))


def _first_sources(cells: Iterable[Any]) -> list[Any]:
    sources = (source_of(cell) for cell, _ in zip(cells, range(_CELLS_TRIED), strict=False))
    return [each for each in sources if each is not None]


def _is_named_as_image(source: Any) -> bool:
    return isinstance(source, str) and source.lower().endswith(_SUFFIXES)
