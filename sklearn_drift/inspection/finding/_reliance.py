"""Measure how far a fitted model leans on a shortcut, by changing nothing else."""

import re
from collections.abc import Collection, Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, hstack, issparse
from sklearn.utils import check_random_state

from ..._text import (
    Terms,
    as_texts,
    distinct_terms,
    is_open,
    stem,
    text_columns,
    token_pattern,
    with_texts,
)
from ..._validation import column_names, n_rows, take_rows
from ...feature_extraction import ColumnsExtractor


def shortcut_reliance(
    estimator: Any,
    X: Any,
    *,
    columns: Any = None,
    terms: Collection[str] | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Change a shortcut in each row, predict again, and count the decisions that flip.

    This finds direct use, in either direction. A model that ignores a column may still lean on
    its proxies, and one that uses it to cancel them shows a high reliance.

    Parameters
    ----------
    estimator : fitted classifier or regressor
        Anything with ``predict``.
    X : table, texts or pairs
        Rows like those that it will meet. No labels are needed.
    columns : str, int or list of them, optional
        Names or positions. Each column's values are swapped between the rows, one column at a
        time. With neither ``columns`` nor ``terms``, every column is.
    terms : collection of str, optional
        Two terms or more, as in :class:`~sklearn_drift.TermsOnly`. Each one found is swapped for
        another of the list, so list terms that can stand in for each other.
    random_state : int, RandomState or None, default=0
        Seeds the swaps.

    Returns
    -------
    pandas.DataFrame
        A row for each column, and one named "terms". ``n_rows`` is the number of rows that were
        altered, and ``changed`` the share of those whose prediction differs. ``mean_shift`` is
        the probability that moved between classes, on average; for a regressor, how far the
        prediction moved; and NaN for a classifier with no probabilities.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sklearn_drift.inspection import shortcut_reliance
    >>> X = pd.DataFrame({"site": [0, 1] * 50, "age": range(100)})
    >>> model = DecisionTreeClassifier().fit(X, X["site"])
    >>> shortcut_reliance(model, X)["changed"].to_dict()
    {'site': 1.0, 'age': 0.0}
    """
    if n_rows(X) == 0:
        raise ValueError("X has no rows.")
    generator = check_random_state(random_state)
    trials = []
    if columns is not None or terms is None:
        trials.append(_swapped_columns(X, columns, generator))
    if terms is not None:
        trials.append(iter([("terms", *_swapped_terms(X, terms, generator))]))
    found = [(name, _effect(estimator, X, *rest)) for each in trials for name, *rest in each]
    index = pd.Index([name for name, _ in found], name="shortcut", tupleize_cols=False)
    return pd.DataFrame([figures for _, figures in found], index=index)


def _effect(estimator: Any, X: Any, altered: Any, rows: np.ndarray) -> dict[str, float]:
    figures = {"n_rows": len(rows), "changed": np.nan, "mean_shift": np.nan}
    if len(rows):
        both = take_rows(X, rows), take_rows(altered, rows)
        before, after = (np.asarray(estimator.predict(each)) for each in both)
        figures["changed"] = np.mean(before != after)
        if hasattr(estimator, "predict_proba"):
            before, after = (np.asarray(estimator.predict_proba(each)) for each in both)
            figures["mean_shift"] = abs(after - before).sum(axis=1).mean() / 2
        elif not hasattr(estimator, "classes_"):
            figures["mean_shift"] = abs(after - before).mean()
    return figures


def _swapped_columns(X: Any, columns: Any, generator: Any) -> Iterator[tuple[Any, Any, np.ndarray]]:
    names = column_names(X)
    if names is None and not issparse(X):
        X = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if X.ndim != 2:
            raise ValueError("X has no columns to swap. For texts, pass terms.")
    chosen = (names or list(range(X.shape[1]))) if columns is None else columns
    table = ColumnsExtractor(chosen, encode=False).fit(X).transform(X)
    order = generator.permutation(len(table))
    for column, cells in table.items():
        values = pd.factorize(cells)[0]
        is_position = isinstance(column, Integral) and column not in (names or ())
        name = names[column] if names and is_position else column
        yield name, _reordered(X, name, order), np.flatnonzero(values != values[order])


def _reordered(X: Any, name: Any, order: np.ndarray) -> Any:
    """A copy of ``X``, of the same type, with one column's values in another order."""
    if issparse(X):
        matrix, place = csc_array(X), name % X.shape[1]
        parts = matrix[:, :place], matrix[:, [place]][order], matrix[:, place + 1 :]
        return type(X)(hstack(parts))
    if isinstance(X, np.ndarray):
        copy = X.copy()
        copy[:, name] = X[order, name]
        return copy
    moved, names = take_rows(X, order)[name], column_names(X) or []
    if isinstance(X, pd.DataFrame):
        copy = X.copy()
        copy[name] = moved.array
        return copy
    if hasattr(X, "with_columns"):  # polars
        return X.with_columns(moved)
    if hasattr(X, "set_column"):  # Arrow
        return X.set_column(names.index(name), name, moved)
    return X.remove_columns(name).add_column(name, list(moved)).select_columns(names)


def _swapped_terms(X: Any, terms: Collection[str], generator: Any) -> tuple[Any, np.ndarray]:
    listed = distinct_terms(terms)
    if len(listed) < 2:
        raise ValueError("terms must hold two or more, so that each can be swapped for another.")
    texts, finder = as_texts(X), Terms(listed)
    # One step for a whole row, so that a term gets one substitute in both texts of a pair.
    steps = generator.randint(1, len(listed), len(texts))
    swapped = texts.copy()
    for (row, side), text in np.ndenumerate(texts):
        swapped[row, side] = _swap(text, finder, listed, steps[row])
    return _in_form_of(X, swapped), np.flatnonzero((swapped != texts).any(axis=1))


def _swap(text: str, finder: Terms, listed: list[str], step: int) -> str:
    # Letter by letter, so that positions stay those of the text.
    lowered = "".join(letter.lower()[0] for letter in text.replace("\u2019", "'"))
    spans: list[re.Match[str]] = list(token_pattern(by_letter=True).finditer(lowered))
    tokens = ["".join(finder.tokenize(span[0])) for span in spans]
    pieces, done = [], 0
    for number, first, end in sorted(finder.places(tokens), key=lambda at: (at[1], -at[2], at[0])):
        start, stop = spans[first].start(), spans[end - 1].end()
        if start >= done:
            old, term = text[start:stop], listed[(number + step) % len(listed)]
            is_plural = old.lower() == f"{stem(listed[number]).lower()}s"
            new = stem(term) + "s" * (is_plural and is_open(term))
            pieces += [text[done:start], _cased_as(old, new)]
            done = stop
    return "".join(pieces) + text[done:]


def _cased_as(old: str, new: str) -> str:
    if old.isupper():
        return new.upper()
    return new[0].upper() + new[1:] if old[0].isupper() else new


def _in_form_of(X: Any, texts: np.ndarray) -> Any:
    if (names := column_names(X)) is not None:
        for name, column in zip(text_columns(names), texts.T, strict=True):
            X = with_texts(X, name, column.tolist())
        return X
    first = next(iter(X))
    if isinstance(first, Mapping):
        names = text_columns(list(first))
        changes = (dict(zip(names, row, strict=True)) for row in texts)
        return [{**row, **change} for row, change in zip(X, changes, strict=True)]
    texts = texts[:, 0] if isinstance(first, str) else texts
    if isinstance(X, pd.Series):
        return pd.Series(texts.tolist(), index=X.index, name=X.name)
    return texts if isinstance(X, np.ndarray) else texts.tolist()
