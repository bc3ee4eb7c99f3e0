"""Read pairs, texts and tables alike as columns, in which a shortcut can be looked for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy.sparse import issparse
from sklearn.frozen import FrozenEstimator

from ..._text import PAIR_COLUMNS, as_pairs, as_texts
from ..._validation import column_names, n_rows, take_rows
from ...bias import BiasModel, BiasProduct, ColumnsOnly, HypothesisOnly, TermsOnly, WeakLearner
from ...feature_extraction import ColumnsExtractor, HypothesisExtractor, TermsExtractor


@dataclass(frozen=True)
class Columns:
    """A frame with string column names. For pairs, it holds the hypothesis alone."""

    frame: pd.DataFrame
    are_pairs: bool = False
    # Cues that were named, each in the row that holds it. They stand beside the frame's own.
    terms: pd.Series | None = None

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


def seen_by(biases: list[Any], columns: Columns | None, data: Any) -> Columns | None:
    """Only the terms and the columns that bias models name; everything, if none names any."""
    parts = [part for bias in biases for part in _parts(bias)]
    terms = [t for p in parts if isinstance(p, TermsOnly | TermsExtractor) for t in p.terms]
    named = [p.columns for p in parts if isinstance(p, ColumnsOnly | ColumnsExtractor)]
    if not terms and not named:
        return columns
    frame = pd.DataFrame(index=range(n_rows(data)))
    for each in named:
        chosen = ColumnsExtractor(each, encode=False).fit(data).transform(data)
        names = column_names(data)
        for column, cells in chosen.items():
            name = column if names is None or column in names else names[column]
            frame[name if isinstance(name, str) else f"x{name}"] = cells
    if any(isinstance(part, HypothesisOnly | HypothesisExtractor) for part in parts):
        frame["hypothesis"] = as_pairs(data, "The audit")[:, 1]
    if not terms:
        return Columns(frame)
    extractor = TermsExtractor(terms)
    rows, found = extractor.fit_transform(data).nonzero()
    return Columns(frame, terms=pd.Series(extractor.get_feature_names_out()[found], rows))


def _parts(bias: Any) -> list[Any]:
    if isinstance(bias, FrozenEstimator | WeakLearner):
        return _parts(bias.estimator)
    if isinstance(bias, BiasProduct):
        return [part for _, member in bias.biases for part in _parts(member)]
    return [bias.extractor if isinstance(bias, BiasModel) else bias]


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
