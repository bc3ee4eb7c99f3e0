"""Compare predictions that were made elsewhere."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer_names

from ..._bias_step import check_predictions
from ..._rows import Rows
from ..._targets import Classes, Labels, Number, Target, is_continuous, kind_of
from ..._validation import check_same_length, column_names, n_rows
from ...metrics import DebiasedScorer
from ._comparison import ModelComparison
from ._figures import Figures
from ._fitting import Outputs
from ._rehearsal import rehearse
from ._replay import opposites, sorted_labels
from ._test_sets import TestSet, is_several, read_rows, read_scoring, views_of
from ._warnings import caught, one_of_each, show

_OF_NUMBERS = ("r2", "explained_variance", "_error", "_deviance", "d2_absolute")


def compare_predictions(
    predictions: Mapping[Any, Any],
    y: Any,
    *,
    slices: Any = None,
    groups: Any = None,
    scoring: Any = "accuracy",
) -> ModelComparison:
    """Compare several models' predictions for the same rows, as :func:`compare_models` does.

    Parameters
    ----------
    predictions : dict
        By name, each model's labels or probabilities. The first is the baseline. Probabilities are
        in the order of the sorted labels, or in a frame whose columns name the classes; for two
        classes, those of the second are enough. Rows are matched by position.
    y : array-like
        The gold labels, a 0/1 matrix for several labels a row, or numbers. Whole numbers are
        classes, unless ``scoring`` names a regression metric.
    slices : array-like or frame, optional
        The slice of each row; a frame of booleans, whose columns may overlap; or a frame of
        several attributes, which are crossed.
    groups : array-like of shape (n_samples,), optional
        The patient, site or other cluster of each row. The interval then resamples groups.
    scoring : str, callable, list or dict, default="accuracy"
        As in :func:`compare_models`. The ``X`` that a callable gets holds the rows' positions.

    Returns
    -------
    ModelComparison
        Its one test is named "test".

    Examples
    --------
    >>> from sklearn_drift.inspection import compare_predictions
    >>> y = [0, 1] * 50
    >>> predictions = {"old": [1] * 100, "new": [0.2, 0.9] * 45 + [0.6] * 10}
    >>> compare_predictions(predictions, y).summary.loc["test", "new"].round(2).tolist()
    [0.95, nan, 0.45, 0.35, 0.55]
    """
    if not isinstance(predictions, Mapping) or not predictions:
        raise ValueError('predictions must be a dict such as {"old": labels, "new": proba}.')
    if n_rows(y, "y") == 0:
        raise ValueError("There is nothing to score: y has 0 samples.")
    kind = _kind(y, read_scoring(scoring, Classes))
    scorers = read_scoring(scoring, kind)
    if any(isinstance(each, DebiasedScorer) for each in scorers.values()):
        raise ValueError("A debiased scorer needs the rows. Use compare_models with frozen models.")
    rows = read_rows(np.arange(n_rows(y)), y, kind)
    test = TestSet.checked("test", rows, slices, groups=groups)
    (view,) = views_of(test, scorers, None, None)
    runs, reads, notes = {}, {}, []
    for name, given in predictions.items():
        try:
            check_same_length(len(rows.y), given, "the predictions", "y")
            with caught() as said:
                outputs = _read(given, rows)
        except ValueError as error:
            raise ValueError(f"In the predictions {name!r}: {error}") from None
        show(one_of_each(said))
        notes += [("model", name, each.text) for each in one_of_each(said)]
        runs[name] = [{test: outputs}]
        reads[name, view] = rehearse(name, SimpleNamespace(**outputs.values), outputs.labels, view)
    figures = Figures([view], runs, reads)
    figures.score(verbose=0)
    return figures.comparison(is_several(scoring), {"seeds": [], "n_train": 0}, warnings=notes)


def _kind(y: Any, scorers: dict[Any, Any]) -> type[Target]:
    if kind_of(y) is Labels:
        return Labels
    names = [each for each in scorers.values() if each in get_scorer_names()]
    regresses = any(part in name for name in names for part in _OF_NUMBERS)
    return Number if regresses or is_continuous(y) else Classes


def _read(given: Any, rows: Rows) -> Outputs:
    if isinstance(rows.target, Number):
        return Outputs({"predict": Number.read(rows.X, given, "the predictions")[1]}, None)
    if isinstance(rows.target, Labels):
        predicted = rows.target.decide(proba := rows.target.check_proba(given, "They"))
        if np.asarray(given).dtype.kind != "f":
            return Outputs({"predict": predicted}, None)
        return Outputs({"predict": predicted, "predict_proba": proba}, None)
    labels, values = sorted_labels(rows.target.classes), np.asarray(given)
    if values.shape[1:] in [(), (1,)]:
        if not is_continuous(values):
            return _read_labels(values.ravel(), rows, labels)
        if len(labels) != 2:
            raise ValueError(
                "One probability a row needs two classes in y. Give a frame with a column for "
                "each class; or, if y holds numbers, name a metric such as scoring='r2'."
            )
        given = np.column_stack([1 - values, values])
    elif (names := column_names(given)) and _name_classes(names, labels):
        labels = sorted_labels(pd.Index(names).to_numpy())
    Classes(labels).check_proba(given, "They")
    names = list(map(str, column_names(given) or ()))
    wanted = list(map(str, labels))
    order = list(map(names.index, wanted)) if set(names) == set(wanted) else slice(None)
    proba = np.asarray(given, dtype=float)[:, order]
    return Outputs({"predict": labels[proba.argmax(axis=1)], "predict_proba": proba}, labels)


def _name_classes(names: list[Any], gold: np.ndarray) -> bool:
    """Whether a frame's columns are labels. They may be more than those of ``y``."""
    return set(gold.tolist()) <= set(names).union(*map(opposites, names))


def _read_labels(predicted: np.ndarray, rows: Rows, gold: np.ndarray) -> Outputs:
    found = set(predicted.tolist())
    for label in gold.tolist():
        if len(gold) == 2 and len(opposites(label) & set(gold.tolist()) - found) == 1:
            own = np.array(sorted(found | {label}), dtype=object)  # a set such as HANS
            return Outputs({"predict": predicted.astype(object)}, own)
    predicted = check_predictions(rows.y, predicted)[1]
    return Outputs({"predict": predicted}, sorted_labels(gold, predicted.astype(gold.dtype)))
