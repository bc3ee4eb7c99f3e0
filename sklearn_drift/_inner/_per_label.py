"""Several labels a row, for a model that takes one class a row: a clone for each label."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.multioutput import MultiOutputClassifier

from .._rows import Rows
from .._targets import Classes


def one_label(rows: Rows, label: int) -> Rows:
    """The two-class problem of one label. Its log-odds offset goes to the second class."""
    offset = None if rows.offset is None else rows.offset[:, [label]] * [0, 1]
    return replace(rows, y=rows.y[:, label], target=Classes(np.array([0, 1])), offset=offset)


def fit_per_label(model: Any, train: Rows, fit_label: Callable[[int], Any]) -> Any:
    """Return scikit-learn's own holder of one model a label, filled with the fitted clones."""
    held = MultiOutputClassifier(model)
    held.estimators_ = [
        fit_label(label) if np.ptp(y) else DummyClassifier().fit(y[:, None], y)
        for label, y in enumerate(train.y[train.weight_or_ones() > 0].T)
    ]
    held.classes_ = [np.asarray(each.classes_) for each in held.estimators_]
    return held
