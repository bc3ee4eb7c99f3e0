"""Copies of ``X``, in its own form, with one column changed."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import csc_array, hstack, issparse

from ._validation import column_names, take_rows

_ROW = list | tuple | np.ndarray


def with_cells(X: Any, key: Any, cells: list[Any]) -> Any:
    """``key`` is the column's name, or its position if ``X`` has no names."""
    if isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        column = nw.new_series(key, cells, backend=frame.implementation)
        return frame.with_columns(column).to_native()
    if (names := column_names(X)) is not None:  # a Hugging Face data set
        return X.remove_columns(key).add_column(key, cells).select_columns(names)
    if isinstance(X, np.ndarray) and X.ndim == 2:
        copy = X.astype(object if X.dtype.kind == "U" else X.dtype)
        copy[:, key] = cells
        return copy
    rows = [_with_cell(row, key, cell) for row, cell in zip(X, cells, strict=True)]
    if isinstance(X, pd.Series):
        return pd.Series(rows, X.index, name=X.name)
    return np.array(rows, dtype=object) if isinstance(X, np.ndarray) else rows


def shuffled(X: Any, key: Any, order: np.ndarray) -> Any:
    """Put one column's values in another order. It keeps its type."""
    if issparse(X):
        matrix, place = csc_array(X), key % X.shape[1]
        parts = matrix[:, :place], matrix[:, [place]][order], matrix[:, place + 1 :]
        return type(X)(hstack(parts))
    if isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        return frame.with_columns(frame.get_column(key)[order]).to_native()
    moved = take_rows(X, order)
    if column_names(X):
        return with_cells(X, key, list(moved[key]))
    return with_cells(X, key, [r[key] if isinstance(r, Mapping | _ROW) else r for r in moved])


def _with_cell(row: Any, key: Any, cell: Any) -> Any:
    if isinstance(row, Mapping):
        return {**row, key: cell}
    if not isinstance(row, _ROW):
        return cell
    changed = list(row)
    changed[key] = cell
    return changed
