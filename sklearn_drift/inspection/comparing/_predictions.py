"""Compare predictions that were made elsewhere."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names

from ..._targets import Classes, Number, Target, kind_of
from ..._validation import check_same_length, n_rows
from ...metrics import DebiasedScorer
from ._comparison import ModelComparison
from ._figures import Figures
from ._fitting import Outputs
from ._rehearsal import rehearse
from ._test_sets import TestSet, is_several, read_rows, read_scoring, views_of
from ._warnings import caught, one_of_each, show

_OF_NUMBERS = ("r2", "explained_variance", "_error", "_deviance", "d2_absolute")


def compare_predictions(
    predictions: Mapping[Any, Any],
    y: Any,
    *,
    slices: Any = None,
    groups: Any = None,
    scoring: Any = None,
) -> ModelComparison:
    """Compare several models' predictions for the same rows, as :func:`compare_models` does.

    Parameters
    ----------
    predictions : dict
        By name, each model's labels, numbers or probabilities; see :ref:`predictions`. The first is
        the baseline. Rows are matched by position.
    y : array-like
        The gold labels, a 0/1 matrix for several labels a row, or numbers. A named metric decides
        whether numbers are classes; without one, whole numbers are.
    slices : array-like or frame, optional
        The slice of each row; a frame of booleans, whose columns may overlap; or a frame of
        several attributes, which are crossed.
    groups : array-like of shape (n_samples,), optional
        The patient, site or other cluster of each row. The interval then resamples groups.
    scoring : str, callable, list or dict, default=None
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
    kind = _kind(y, {} if scoring is None else read_scoring(scoring, Classes))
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
                outputs = Outputs.read(given, rows)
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
    names = [each for each in scorers.values() if each in get_scorer_names()]
    if (kind := kind_of(y)).is_multi_label or not names:
        return kind
    if any(part in name for name in names for part in _OF_NUMBERS):
        return Number
    if kind.is_continuous:
        raise ValueError(
            f"{names[0]!r} scores classes, and y holds fractions. Use one such as 'r2'."
        )
    return Classes
