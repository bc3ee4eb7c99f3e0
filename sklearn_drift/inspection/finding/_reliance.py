"""Measure how far a fitted model leans on a shortcut, by changing nothing else."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ..._predictions import is_model, predictions_and_y
from ..._targets import Predictions
from ..._text import distinct_terms
from ..._validation import column_names, n_rows, take_rows
from ..columns import read_table
from ._alter import TermChanger, swapped_columns


def shortcut_reliance(
    estimator: Any,
    X: Any,
    *,
    columns: Any = None,
    terms: Collection[str] | None = None,
    how: str = "swap",
    by_term: bool = False,
    kinds: Any = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Change a shortcut in each row, predict again, and count the decisions that flip.

    This finds direct use, in either direction. A model that ignores a column may still lean on
    its proxies, and one that uses it to cancel them shows a high reliance.

    Parameters
    ----------
    estimator : fitted estimator, or function of the rows
        Anything that can predict for new rows; see :ref:`predictions`.
    X : table, texts, pairs or choices
        Rows like those that it will meet. No labels are needed.
    columns : str, int or list of them, optional
        Names or positions. Each column's values are swapped between the rows, one column at a
        time. With neither ``columns`` nor ``terms``, every column is, but a choice's options.
    terms : collection of str, optional
        Words or phrases, as in :class:`~sklearn_drift.TermsOnly`. In choices, they are looked for
        in the options.
    how : {"swap", "delete"}, default="swap"
        "swap" puts another term of the list in the place of each one found, so list two or more
        that can stand in for each other. It misses what the model does for all of them alike.
        "delete" removes the terms, and takes a single one too.
    by_term : bool, default=False
        Change one term at a time, and give each its own row.
    kinds : str or dict, optional
        The kind of each column, as in :func:`find_shortcuts`. Terms are changed in every text.
    random_state : int, RandomState or None, default=0
        Seeds the swaps.

    Returns
    -------
    pandas.DataFrame
        A row for each column, and one named "terms". ``n_rows`` is the number of rows that were
        altered, and ``changed`` the share of those whose prediction differs. ``mean_shift`` is
        the probability that moved between classes, on average; for a regressor, how far the
        prediction moved; and NaN for a classifier with no probabilities. With several labels a
        row, a change in any label counts, and the shift is that of the label that moved most.

        With ``by_term``, there is a row for each term, and ``toward`` is the label that gains most
        from the term's presence, or None. For a regressor it is "higher" or "lower", and for
        choices "chosen" or "rejected".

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
    if not is_model(estimator):
        raise ValueError(
            "The rows are changed, so estimator must be a function or one with predict."
        )
    table = read_table(X, kinds) if columns is None or terms is not None else None
    if terms is not None and table is not None and not table.with_terms() and not column_names(X):
        table = read_table(X, kinds or "text")  # the terms say that even short strings are texts
    listed = _checked_terms(terms, how, by_term)
    generator = check_random_state(random_state)
    found = []
    if columns is not None or terms is None:
        for name, altered, rows in swapped_columns(X, table, columns, generator):
            found.append((name, _effect(estimator, X, altered, rows)))
    if listed:
        changer = TermChanger(X, table, listed, how, generator)
        for number, term in enumerate(listed) if by_term else [(None, "terms")]:
            altered, rows = changer.changed(number)
            holding = None if number is None else partial(changer.holding, number, rows)
            found.append((term, _effect(estimator, X, altered, rows, holding)))
    index = pd.Index([name for name, _ in found], name="shortcut", tupleize_cols=False)
    result = pd.DataFrame([each for _, each in found], index, ["n_rows", "changed", "mean_shift"])
    if by_term:
        result["toward"] = pd.Series([each.get("toward") for _, each in found], index, object)
    return result


def _checked_terms(terms: Collection[str] | None, how: str, by_term: bool) -> list[str]:
    if how not in ("swap", "delete"):
        raise ValueError(f'how must be "swap" or "delete", not {how!r}.')
    if terms is None:
        if by_term or how == "delete":
            raise ValueError('by_term and how="delete" need terms. A column is always swapped.')
        return []
    listed = distinct_terms(terms)
    if how == "swap" and len(listed) < 2:
        raise ValueError(
            "terms must hold two or more, so that each can be swapped for another. For a single "
            'term, pass how="delete".'
        )
    return listed


def _effect(
    estimator: Any, X: Any, altered: Any, rows: np.ndarray, holding: Any = None
) -> dict[str, Any]:
    """If one term was changed, ``holding()`` marks the options of those rows that hold it."""
    figures: dict[str, Any] = {"n_rows": len(rows), "changed": np.nan, "mean_shift": np.nan}
    if not len(rows):
        return figures
    before = predictions_and_y(estimator, take_rows(X, rows))[0]
    target = before.target
    after = predictions_and_y(estimator, take_rows(altered, rows), kind=type(target))[0]
    figures["changed"] = (before.decided != after.decided).reshape(len(rows), -1).any(axis=1).mean()
    if before.proba is not None or target.is_continuous:
        figures["mean_shift"] = target.shift(before, after).mean()
    if holding is not None:
        units = slice(None) if target.owners() is None else holding()
        gains = _mean_scores(before, units).sub(_mean_scores(after, units), fill_value=0)
        figures["toward"] = gains.index.tolist()[gains.argmax()] if gains.max() > 1e-9 else None
    return figures


def _mean_scores(found: Predictions, units: Any) -> pd.Series:
    return pd.Series(found.target.scores(found)[units].mean(axis=0), found.target.directions)
