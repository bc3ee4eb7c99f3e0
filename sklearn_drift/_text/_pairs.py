"""Every accepted form of ``X``, read into an object array of texts."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .._validation import as_list, column_names

MAX_CHARACTERS = 1_000_000
PAIR_COLUMNS = (
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("evidence", "claim"),
    ("text", "text_pair"),
)

_PAIR_FORM = '[("a premise", "a hypothesis"), ...]'
_FORMS = f'Pass pairs as {_PAIR_FORM} or single texts as ["a text", ...], even for one row.'


def as_texts(X: Any) -> np.ndarray:
    """Read pairs into an ``(n, 2)`` object array, or single texts into an ``(n, 1)`` one.

    An empty list could be either, and comes back as ``(0, 1)``.
    """
    columns = _columns(X)
    texts = np.empty((len(next(iter(columns.values()))), len(columns)), dtype=object)
    for position, (name, cells) in enumerate(columns.items()):
        _check_cells(cells, name)
        texts[:, position] = cells
    return texts


def as_pairs(X: Any, who: str) -> np.ndarray:
    """Read ``X`` as ``(n, 2)`` premises and hypotheses; ``who`` names the caller in errors."""
    return as_form(X, 2, f"{who} needs")


def as_form(X: Any, n_columns: int, demand: str) -> np.ndarray:
    """Read ``X`` as pairs (2) or single texts (1) and refuse the other form.

    ``demand`` opens the error, as in "BertNLI was fitted on".
    """
    texts = as_texts(X)
    if len(texts) == 0:
        return np.empty((0, n_columns), dtype=object)
    if texts.shape[1] == n_columns:
        return texts
    if n_columns == 2:
        raise ValueError(
            f"{demand} (premise, hypothesis) pairs, but X holds single texts. Pass {_PAIR_FORM}, "
            "even for one pair, or a frame with the columns premise and hypothesis."
        )
    raise ValueError(f'{demand} single texts, but X holds pairs. Pass ["a text", ...].')


def text_columns(names: Sequence[Any]) -> list[Any]:
    """Choose, among a frame's columns, the premise and the hypothesis, or the single text."""
    folded = [str(name).strip().lower() for name in names]
    half_a_pair = any(name in folded for pair in PAIR_COLUMNS for name in {*pair} - {"text"})
    for wanted in PAIR_COLUMNS if half_a_pair else [("text",)]:
        if set(wanted) <= set(folded):
            for name in wanted:
                if folded.count(name) > 1:
                    raise ValueError(f"X has several columns named {name!r}. Keep one of them.")
            return [names[folded.index(name)] for name in wanted]
    unnamed = all(isinstance(name, Integral) for name in names)
    if len(names) == 1 or (unnamed and len(names) == 2):
        return list(names)
    known = ", ".join("/".join(pair) for pair in PAIR_COLUMNS)
    raise ValueError(
        f"Cannot tell which of the columns {list(names)} hold the text. Pairs are found by name "
        f"({known}), and single texts in a column named 'text'. Rename the columns that hold "
        "yours. Token ids are not read, so a tokenized data set must keep its text."
    )


def _columns(X: Any) -> dict[Any, list[Any]]:
    if isinstance(X, str | bytes):
        raise ValueError(f"X is a single string. {_FORMS}")
    names = column_names(X)
    if names is not None:
        return {name: as_list(X[name]) for name in text_columns(names)}
    if isinstance(X, Mapping):
        raise ValueError("X is a dict, which scikit-learn cannot split. Pass pandas.DataFrame(X).")
    if issparse(X) or isinstance(X, set) or not isinstance(X, Iterable):
        raise ValueError(f"X is a {type(X).__name__}, not rows of text. {_FORMS}")
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _columns(pd.DataFrame(X))
    return _columns_of_rows(as_list(X))


def _columns_of_rows(rows: list[Any]) -> dict[Any, list[Any]]:
    if rows and isinstance(rows[0], Mapping):
        return _columns(pd.DataFrame(rows, dtype=object))
    if not rows or not _is_row(rows[0]):
        return {"text": rows}
    width = len(rows[0])
    if width not in (1, 2):
        raise ValueError(f"The rows of X have {width} values each. {_FORMS}")
    for number, row in enumerate(rows):
        if not _is_row(row) or len(row) != width:
            raise ValueError(f"Row {number} of X is not of the same form as row 0. {_FORMS}")
    if hasattr(rows[0], "_fields"):
        return _columns(pd.DataFrame(rows, dtype=object))
    names = PAIR_COLUMNS[0] if width == 2 else ("text",)
    return {name: [row[position] for row in rows] for position, name in enumerate(names)}


def _is_row(value: Any) -> bool:
    return isinstance(value, tuple | list | np.ndarray)


def _check_cells(cells: list[Any], column: Any) -> None:
    for number, cell in enumerate(cells):
        if isinstance(cell, str) and len(cell) <= MAX_CHARACTERS:
            continue
        where = f"Row {number} of X, column {column!r},"
        if isinstance(cell, str):
            raise ValueError(
                f"{where} has {len(cell):,} characters, and the limit is {MAX_CHARACTERS:,}."
            )
        if pd.isna(cell) is True:
            raise ValueError(f"{where} is missing. Drop the row, or fill it with an empty string.")
        raise ValueError(f"{where} is not text: it holds the {type(cell).__name__} {cell!r:.40}.")
