"""Some columns of a table, as numbers that a linear model can use."""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from numbers import Number
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import all_or_nothing
from .._tables import as_table, column_list, n_columns, name_of, select_columns
from .._validation import check_count, column_names
from ._base import BiasedFeatureExtractor

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_TIMES = ("datetime64", "datetime", "date")


# The output is sparse, which no frame can wrap.
class ColumnsExtractor(BiasedFeatureExtractor, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Keep some columns of a table, one-hot encoded and scaled.

    Numbers are standardised, and clipped to the range seen in training. Texts, booleans and
    categoricals are one-hot encoded. Whole numbers and dates are both, since they are often ids.
    A gap is a category of its own, and a value not seen in training is in no category.

    Parameters
    ----------
    columns : str, int or list of them
        Names, or positions.
    encode : bool, default=True
        False gives the columns as they are, in a pandas frame.
    max_ids : int, default=None
        Of a column of whole numbers or dates, only this many of the commonest values get a
        feature of their own. None is all of them.

    Attributes
    ----------
    categories_ : dict
        For each encoded column, the values that have a feature of their own. None is the gap.
    scales_ : dict
        For each column of numbers, its minimum, maximum, mean and standard deviation.
    n_features_in_ : int
        The width of the training table. New tables must have it if a column is a position.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_drift.feature_extraction import ColumnsExtractor
    >>> X = pd.DataFrame({"site": ["a", None], "age": [20.5, 40.5], "scan": [0.1, 0.9]})
    >>> extractor = ColumnsExtractor(["site", "age"]).fit(X)
    >>> extractor.get_feature_names_out()
    array(['site=a', 'site is missing', 'age'], dtype=object)
    >>> extractor.transform(X).toarray()
    array([[ 1.,  0., -1.],
           [ 0.,  1.,  1.]])
    """

    # For each column, its name in the training frame and the types of its values.
    _seen: Mapping[Any, tuple[Any, set[str]]] = MappingProxyType({})

    def __init__(self, columns: Any, *, encode: bool = True, max_ids: int | None = None) -> None:
        self.columns = columns
        self.encode = encode
        self.max_ids = max_ids

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's categories and scale."""
        X = as_table(X)
        table = select_columns(X, column_list(self.columns))
        if self.max_ids is not None:
            check_count(self.max_ids, "max_ids", 0)
        self.n_features_in_ = n_columns(X)
        self._seen = {column: (name_of(X, column), _types(table[column])) for column in table}
        self.categories_: dict[Any, list[Any]] = {}
        self.scales_: dict[Any, tuple[float, float, float, float]] = {}
        for column in table if self.encode else ():
            self._fit_column(column, table[column])
        return self

    def transform(self, X: Any) -> Any:
        """Return a sparse matrix of the features, or with ``encode=False`` a frame."""
        check_is_fitted(self)
        X, columns = as_table(X), column_list(self.columns)
        by_position = set(columns).difference(column_names(X) or ())
        if n_columns(X) != self.n_features_in_ and any(not isinstance(c, str) for c in by_position):
            raise ValueError(
                f"X has {n_columns(X)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input, since it finds its columns by position."
            )
        table = select_columns(X, columns, {c: name for c, (name, _) in self._seen.items()})
        for column, (_, before) in self._seen.items():
            if before and (now := _types(table[column])) and before.isdisjoint(now):
                raise ValueError(
                    f"The column {column!r} of X holds {' and '.join(sorted(now))}, but held "
                    f"{' and '.join(sorted(before))} in training. Convert it, as with astype."
                )
        if not self.encode:
            return table.infer_objects()
        blocks = []
        for column, categories in self.categories_.items():
            if column in self.scales_:
                low, high, mean, deviation = self.scales_[column]
                scaled = (_numbers(table[column]).clip(low, high) - mean) / deviation
                blocks.append(csr_array(np.nan_to_num(scaled)[:, None]))
            if categories or column not in self.scales_:
                blocks.append(_one_hot(_cells(table[column]), categories))
        return hstack(blocks, format="csr")

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each feature: ``age``, ``site=a`` or ``site is missing``."""
        check_is_fitted(self)
        names = [] if self.encode else [str(column) for column in column_list(self.columns)]
        for column, categories in self.categories_.items():
            if column in self.scales_:
                names.append(str(column))
            names += [f"{column} is missing" if v is None else f"{column}={v}" for v in categories]
        return np.array(names, dtype=object)

    def _fit_column(self, column: Any, values: pd.Series) -> None:
        categories = list(dict.fromkeys(_cells(values)))
        if _kind(values) in _NUMBERS + _TIMES and not isinstance(values.dtype, pd.CategoricalDtype):
            numbers = _numbers(values)
            numbers = numbers[np.isfinite(numbers)]
            if len(numbers):
                scale = numbers.min(), numbers.max(), numbers.mean(), numbers.std() or 1.0
                self.scales_[column] = scale
            # Judged by value, since pandas holds integers with gaps as floats.
            if (numbers % 1).any():
                categories = [None] if None in categories else []
            elif self.max_ids is not None:
                ids = Counter(cell for cell in _cells(values) if cell is not None)
                commonest = [cell for cell, _ in ids.most_common(self.max_ids)]
                categories = commonest + [None] * (None in categories)
        self.categories_[column] = sorted(categories, key=_sorting_key)

    def _check_before_fitting(self, X: Any, who: str) -> None:
        columns = column_list(self.columns)
        if X is not None:
            table = select_columns(as_table(X), columns)
            for column in columns if self.encode else ():
                _cells(table[column])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = True
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def _is_numpy_numeric(values: pd.Series) -> bool:
    """Such a column needs no look at each cell."""
    return isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf"


def _kind(values: pd.Series) -> str:
    cells = values if _is_numpy_numeric(values) else values.dropna().astype(object)
    return pd.api.types.infer_dtype(cells)


def _types(values: pd.Series) -> set[str]:
    """Values of two of these types are never equal, as "1" is not 1."""
    if _is_numpy_numeric(values):
        return set() if np.isnan(values.to_numpy()).all() else {"numbers"}
    names = {str: "texts", Number: "numbers", np.bool_: "numbers", date: "dates"}
    types = set(map(type, values.dropna().astype(object)))
    return {name for base, name in names.items() for each in types if issubclass(each, base)}


def _cells(values: pd.Series) -> list[Any]:
    """The column as values that are equal whichever library held them, with None for a gap."""
    if _is_numpy_numeric(values):
        numbers = values.to_numpy()
        return np.where(np.isnan(numbers), np.array(None), numbers).tolist()
    if _kind(values) in _TIMES:
        values = pd.to_datetime(values.astype(object), utc=True).dt.tz_localize(None)
    cells = values.astype(object).where(values.notna(), None).tolist()
    for row, cell in enumerate(cells):
        if cell.__hash__ is None:
            raise ValueError(
                f"Row {row} of X, column {values.name!r}, holds a {type(cell).__name__}, which is "
                "neither a number nor a category."
            )
    return cells


def _numbers(values: pd.Series) -> np.ndarray:
    """The column as floats, with NaN for a gap. A time is in days."""
    if _is_numpy_numeric(values):
        return values.to_numpy(dtype=np.float64)
    cells = pd.Series(_cells(values), dtype=object)
    if _kind(values) in _TIMES:
        return ((pd.to_datetime(cells) - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
    for row, cell in enumerate(cells):
        if isinstance(cell, str):
            raise ValueError(
                f"Row {row} of X, column {values.name!r}, holds the text {cell!r:.40}, but the "
                "column held numbers in training."
            )
    return cells.to_numpy(dtype=np.float64, na_value=np.nan)


def _one_hot(cells: list[Any], categories: list[Any]) -> csr_array:
    positions = {category: position for position, category in enumerate(categories)}
    # scikit-learn's trees take only 32-bit indices.
    columns = np.array([positions.get(cell, -1) for cell in cells], dtype=np.int32)
    rows = np.flatnonzero(columns >= 0).astype(np.int32)
    shape = len(cells), len(categories)
    return csr_array((np.ones(len(rows)), (rows, columns[rows])), shape=shape)


def _sorting_key(category: Any) -> tuple[bool, float, str]:
    number = category if isinstance(category, int | float) else 0
    return category is None, number, str(category)
