"""Read the chosen columns of any table."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, issparse

from ._validation import column_names, refuse_torch_dataset


def column_list(columns: Any) -> list[Any]:
    """Return the ``columns`` argument, one name or several, as a list."""
    if isinstance(columns, str | Integral):
        return [columns]
    if isinstance(columns, set | frozenset):
        return sorted(columns, key=str)
    listed = list(columns) if isinstance(columns, Iterable) else []
    if not listed or any(isinstance(column, bool | np.bool_) for column in listed):
        raise ValueError(
            f'columns must list one name or position or more, such as ["site"], not {columns!r}.'
        )
    return list(dict.fromkeys(listed))


def name_of(table: Any, column: Any) -> Any:
    """The column's name, if the table has names. An integer that is not a name is a position."""
    names = column_names(table)
    if names is None:
        return None
    return column if column in names else names[_position(column, len(names), names)]


def select_columns(table: Any, columns: list[Any], known_as: Any = None) -> pd.DataFrame:
    """Return the columns as a pandas frame. ``known_as`` has the names that they had before."""
    names = column_names(table)
    selected = {}
    for column in columns:
        if names is None:
            values = table[:, [_position(column, table.shape[1], None)]]
            cells = (values.toarray() if issparse(values) else values).ravel()
            selected[column] = pd.Series(cells, dtype=object if cells.dtype.kind in "OU" else None)
            continue
        name = (known_as or {}).get(column)
        name = name if name in names else name_of(table, column)
        if names.count(name) > 1:
            raise ValueError(f"X has several columns named {name!r}. Keep one of them.")
        # A Hugging Face data set would decode all of its images at once.
        decodes = hasattr(type(table), "features") and hasattr(table.features[name], "decode")
        selected[column] = _as_series((table.with_format("arrow") if decodes else table)[name])
    return pd.DataFrame(selected)


def n_columns(table: Any) -> int:
    names = column_names(table)
    return table.shape[1] if names is None else len(names)


def as_table(X: Any) -> Any:
    """Return a table with named columns, or a 2-D array."""
    refuse_torch_dataset(X)
    if column_names(X) is not None:
        return X
    if issparse(X):
        return csc_array(X)
    if hasattr(X, "to_frame"):
        return X.to_frame()
    if isinstance(X, list | tuple) and any(map(_is_image_or_matrix, X[:1])):
        return np.fromiter(X, object, len(X))[:, None]  # numpy would unpack their pixels
    # Left to itself, numpy would turn the numbers of a list that also holds text into text.
    table = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if table.ndim not in (1, 2):
        raise ValueError(f"X must be a table of rows and columns, but has shape {table.shape}.")
    if table.dtype.names or (table.size and isinstance(table[0], Mapping)):
        return pd.DataFrame(table.tolist(), columns=table.dtype.names)
    return table[:, None] if table.ndim == 1 else table


def _is_image_or_matrix(cell: Any) -> bool:
    return hasattr(cell, "getbands") or getattr(cell, "ndim", 0) >= 2


def _position(column: Any, width: int, names: list[Any] | None) -> int:
    if isinstance(column, Integral) and -width <= int(column) < width:
        return int(column)
    if names is None:
        raise ValueError(
            f"X has no column {column!r}: it has {width} column(s) and no names. Give a position, "
            "or pass a frame."
        )
    raise ValueError(f"X has no column {column!r}. Its columns are {names!r:.300}.")


def _as_series(values: Any) -> pd.Series:
    if isinstance(values, pd.Series):
        return values.reset_index(drop=True)
    cells = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
    # As objects, so that a gap does not round long integer ids to floats.
    return pd.Series(np.fromiter(cells, object, len(cells)), dtype=object)
