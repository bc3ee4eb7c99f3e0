"""Read pairs, texts and tables alike as columns, in which a shortcut can be looked for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy.sparse import issparse

from .._text import PAIR_COLUMNS, as_pairs, as_texts
from .._validation import column_names, n_rows, take_rows


@dataclass(frozen=True)
class Columns:
    """A frame with string column names. For pairs, it holds the hypothesis alone."""

    frame: pd.DataFrame
    are_pairs: bool = False

    def is_text(self, name: str) -> bool:
        """Whether a column is read word by word, and not value by value."""
        cells = self.frame[name].dropna()
        if not _holds_strings(cells):
            return False
        if name.strip().lower() in ("text", "hypothesis"):
            return True
        return cells.nunique() > len(cells) / 2 and cells.str.contains(" ").mean() > 0.5

    def texts(self, name: str) -> list[str]:
        return self.frame[name].astype(object).fillna("").tolist()


def read_columns(X: Any, X_bias: Any = None) -> Columns | None:
    """Read what the bias models see. None if it has no columns, as images have none."""
    data = X if X_bias is None else X_bias
    frame = _as_frame(data)
    if frame is None:
        return None
    folded = {str(name).strip().lower() for name in frame.columns}
    unnamed = column_names(data) is None or folded <= {"0", "1"}
    bare_strings = unnamed and all(_holds_strings(cells) for _, cells in frame.items())
    if (bare_strings and len(folded) == 2) or any(set(pair) <= folded for pair in PAIR_COLUMNS):
        hypotheses = as_pairs(data, "The audit")[:, 1]
        return Columns(pd.DataFrame({"hypothesis": hypotheses}), are_pairs=True)
    if bare_strings and len(folded) == 1 and X_bias is None:
        return Columns(pd.DataFrame({"text": as_texts(data)[:, 0]}))
    frame = frame.rename(columns=lambda name: name if isinstance(name, str) else f"x{name}")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"Several columns are named {repeated!r}. Give each its own name.")
    return Columns(frame.reset_index(drop=True))


def _holds_strings(cells: pd.Series) -> bool:
    return infer_dtype(cells.dropna().astype(object)) == "string"


def _as_frame(data: Any) -> pd.DataFrame | None:
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if not isinstance(data, pd.DataFrame | pd.Series):
        if issparse(data) or isinstance(data, Mapping) or n_rows(data) == 0:
            return None
        if np.asarray(take_rows(data, np.arange(1)), dtype=object).ndim > 2:
            return None
        data = list(data) if isinstance(data, list | tuple) else np.asarray(data)
    return pd.DataFrame(data).infer_objects()
