"""The obvious remedy: take the shortcut out of the rows."""

from collections import Counter
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, all_or_nothing
from .._bias_step import Place, Shortcut
from .._frames import with_cells
from .._tables import as_table, name_of, select_columns
from .._targets import holds_choices, read_choices
from .._text import Terms, as_texts, text_columns
from .._validation import column_names, in_order, n_rows


# The output has the form of X, which no frame should wrap.
class ShortcutEraser(OneToOneFeatureMixin, TransformerMixin, Estimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Delete a bias model's terms from the texts, and set each of its columns to one constant.

    Put it first in a Pipeline, and the later steps never read the shortcut. Its proxies stay. The
    output has the form of ``X``. A column that has a name may be absent after ``fit``.

    Parameters
    ----------
    bias : bias model or extractor
        One that names terms or columns: :class:`TermsOnly`, :class:`ColumnsOnly`, what
        :meth:`~sklearn_drift.inspection.Shortcuts.bias` returns, or a product of them. It is not
        fitted. Anything else that it reads, such as a text's length, is left as it is.

    Attributes
    ----------
    terms_ : list of str
        The terms that are deleted. A suspect's are deleted only from the text where it was found.
    constants_ : dict
        Each column's constant: the median of numbers, and the commonest of other values. In a
        sparse matrix it is 0.
    n_features_in_ : int
        The number of columns in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_drift import ColumnsOnly, ShortcutEraser, TermsOnly
    >>> ShortcutEraser(TermsOnly(["horror"])).fit_transform(["A dull horror film."])
    ['A dull film.']
    >>> X = pd.DataFrame({"site": ["a", "b", "b"], "scan": [0.9, 0.2, 0.4]})
    >>> ShortcutEraser(ColumnsOnly("site")).fit(X).transform(X[["scan"]][:1])
      site  scan
    0    b   0.9
    """

    def __init__(self, bias: Any) -> None:
        self.bias = bias

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the texts and the columns, and choose the constants."""
        shortcut, table = Shortcut.of(self.bias), as_table(X)
        if not shortcut.is_erasable:
            raise ValueError(
                f"ShortcutEraser needs terms or columns, and cannot erase {shortcut.others[0]}. "
                "Use TermsOnly or ColumnsOnly, or train with ResidualFitClassifier."
            )
        if n_rows(X) == 0:
            raise ValueError("There is nothing to fit: X has 0 samples.")
        self._names = column_names(table)
        self.n_features_in_ = table.shape[1] if self._names is None else len(self._names)
        self.__dict__.pop("feature_names_in_", None)
        if self._names and all(isinstance(name, str) for name in self._names):
            self.feature_names_in_ = np.array(self._names, dtype=object)
        self.terms_, self._terms = shortcut.all_terms, shortcut.terms
        for place in self._terms:
            _keys_at(X, place)
        self.constants_: dict[Any, Any] = {}
        self._cells: dict[Any, Any] = {}  # each constant as a frame held it, with its type
        frame = nw.from_native(X, pass_through=True)
        for column, cells in select_columns(table, shortcut.columns).items():
            key, row = _key(table, column), int(_typical_row(cells))
            self.constants_[key] = 0 if issparse(X) else cells[row : row + 1].tolist()[0]
            if isinstance(frame, nw.DataFrame):
                self._cells[key] = frame.get_column(key)[row : row + 1].to_native()
        return self

    def transform(self, X: Any) -> Any:
        """Return a copy of ``X`` without the shortcut."""
        check_is_fitted(self)
        if n_rows(X) == 0:
            return X
        X = X if column_names(X) or issparse(X) or isinstance(X, list | pd.Series) else _rows(X)
        for place, terms in self._terms.items():
            X = _without_terms(X, place, Terms(terms))
        for key in self.constants_:
            X = self._with_constant(X, key)
        return in_order(X, self._names)

    def _with_constant(self, X: Any, key: Any) -> Any:
        table, constant, cell = as_table(X), self.constants_[key], self._cells.get(key)
        names = column_names(table)
        if names is None or self._names is None:
            if (width := len(names or range(table.shape[1]))) != self.n_features_in_:
                raise ValueError(
                    f"X has {width} features, but ShortcutEraser is expecting "
                    f"{self.n_features_in_} features as input. Only a column that has a name may "
                    "be absent."
                )
            key = _key(table, key if self._names is None else self._names.index(key))
        elif key not in names and not set(names) <= set(self._names):
            raise ValueError(  # it may be there under a new name
                f"X has no column {key!r}, and has some that fit did not see: "
                f"{[name for name in names if name not in self._names]!r:.200}. Rename them."
            )
        if issparse(X):
            matrix = X.tocsr(copy=True)
            matrix.data[matrix.indices == key] = 0
            matrix.eliminate_zeros()
            return matrix
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.DataFrame) and cell is not None:
            one = nw.from_native(cell, series_only=True)
            if one.implementation == frame.implementation:
                return frame.with_columns(one[np.zeros(len(frame), int)].alias(key)).to_native()
        cells = [constant] * n_rows(X)
        if hasattr(X, "features") and key not in (names or [key]):  # a Hugging Face data set
            return X.add_column(key, cells)
        return with_cells(X, key, cells)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.no_validation = True  # the columns that it leaves alone are for later steps to check
        return tags


def _rows(X: Any) -> Any:
    return list(X) if isinstance(X, tuple) else np.asarray(X)


def _key(table: Any, column: Any) -> Any:
    """A column's name, or else its position from the left."""
    return name_of(table, column) if column_names(table) else range(table.shape[1])[column]


def _typical_row(cells: pd.Series) -> int:
    """A row whose cell any model has seen the like of, so that a frozen one stays in range."""
    if (present := cells.dropna().infer_objects()).empty:
        return 0
    if present.dtype.kind in "iufmM":
        return present.sort_values(kind="stable").index[(len(present) - 1) // 2]
    codes = pd.factorize(present)[0]
    return present.index[np.argmax(codes == Counter(codes).most_common(1)[0][0])]


def _keys_at(X: Any, place: Place) -> list[Any]:
    """The columns of ``X`` that hold the texts of a place."""
    (form, column), table = place, as_table(X)
    if form == "table":
        select_columns(table, [column])  # refuses one that is absent
        return [_key(table, column)]
    if holds_choices(X):
        return ["options"]
    as_texts(X)  # refuses what is not text
    keys = text_columns(column_names(table) or range(table.shape[1]))
    return keys if column is None else keys[column : column + 1]


def _without_terms(X: Any, place: Place, terms: Terms) -> Any:
    for key in _keys_at(X, place):
        if key == "options" and holds_choices(X):
            _, texts, counts = read_choices(X)
            left = iter([_deleted(text, terms) for text in texts])
            cells: list[Any] = [[next(left) for _ in range(count)] for count in counts]
        else:
            given = select_columns(as_table(X), [key])[key].tolist()
            cells = [_deleted(cell, terms) if isinstance(cell, str) else cell for cell in given]
        X = with_cells(X, key, cells)
    return X


def _deleted(text: str, terms: Terms) -> str:
    """A space goes with each term, since a tokenizer could tell where one had been."""
    # Deleting a term can join two words into another.
    while terms.found_in(text) and (spans := terms.spans(text)):
        for _, start, stop in reversed(spans):
            before, after = text[:start], text[stop:]
            if before.endswith(" ") and not after[:1].isalnum():
                text = before[:-1] + after
            else:
                text = before + (after if before[-1:].isalnum() else after.removeprefix(" "))
    return text
