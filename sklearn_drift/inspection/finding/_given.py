"""Read a model, or bare predictions, together with ``y``."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._bias_step import check_predictions
from ..._targets import Classes, Labels, Number, Options, holds_choices, is_continuous, is_matrix
from ..._validation import column_names, n_rows
from ._outputs import Outputs, as_decisions, ask


def is_model(model: Any) -> bool:
    return callable(getattr(model, "predict", model)) or not np.iterable(model)


def outputs_and_y(model: Any, X: Any, y: Any) -> tuple[Outputs, np.ndarray | None]:
    outputs = ask(model, X) if is_model(model) else _read(model, X, y)
    if isinstance(outputs.target, Number) and outputs.decided.ndim > 1:
        raise ValueError("The model predicts several numbers a row. Pass one column of them.")
    if y is None:
        return outputs, None
    target = outputs.target
    if isinstance(target, Number) and not hasattr(model, "get_params") and is_model(model):
        return outputs_and_y(outputs.decided, X, y)  # only y can say what its numbers are
    if type(target) is not Classes:
        return outputs, target.check(X, y)[1]
    if is_matrix(y):
        raise ValueError("y has several labels a row, and the model predicts one class a row.")
    y, decided = check_predictions(y, outputs.decided)
    classes = target.classes if outputs.proba is not None else np.union1d(y, decided)
    if strays := sorted(set(y.tolist()) - set(classes.tolist())):
        raise ValueError(
            f"y has the labels {strays!r:.200}, which are not among the model's, "
            f"{classes.tolist()!r:.200}. Map the labels of one side to the other's."
        )
    return replace(outputs, target=Classes(classes), decided=decided), y


def _read(given: Any, X: Any, y: Any) -> Outputs:
    name = "model"
    values = as_decisions(given, n_rows(X), name)
    target: Any
    if holds_choices(X):
        if values.ndim == 1:
            return Outputs(*Options.read(X, values, "the predictions"))
        target = Options.of(np.zeros(0, int)).on(X)
    elif values.ndim == 1:
        return _read_column(values, X, y)
    elif y is not None and is_matrix(y):
        target = Labels.read(X, y)[0]
    elif (names := column_names(given)) not in (None, list(range(values.shape[1]))) or y is None:
        labels = pd.Index(names or range(values.shape[1])).to_numpy()
        # Without y the two kinds give the same pull, and Labels asks only for values from 0 to 1.
        target = Labels(labels) if y is None else Classes(_as_in(y, labels))
    else:
        target = Classes.read(X, y)[0]
    proba = target.check_proba(given if column_names(given) else values, "The predictions")
    return Outputs(target, target.decide(proba), proba)


def _read_column(values: np.ndarray, X: Any, y: Any) -> Outputs:
    if y is not None and is_matrix(y):
        raise ValueError("y has several labels a row, so the predictions need a column for each.")
    if y is not None and is_continuous(values) and len(pd.unique(np.ravel(y))) == 2:
        raise ValueError(
            "y has two labels, and the predictions are one column of fractions. Give a column for "
            "each label, as in numpy.c_[1 - p, p], or give the predicted labels."
        )
    if is_continuous(values) or (y is not None and is_continuous(y)):
        return Outputs(*Number.read(X, values, "the predictions"))
    return Outputs(Classes(np.unique(values)), values)


def _as_in(y: Any, labels: np.ndarray) -> np.ndarray:
    """A frame's column names, with "0" read as 0 if that is how ``y`` has it."""
    known = {str(label): label for label in pd.unique(np.ravel(y)).tolist()}
    return pd.Index([known.get(str(label), label) for label in labels]).to_numpy()
