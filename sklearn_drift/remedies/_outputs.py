"""What a remedy predicts, in the columns of the search's target."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from .._bias_step import is_precomputed
from .._inner import Adapter
from .._predictions import is_estimator, read_predictions
from .._rows import Rows
from .._targets import with_the_options
from .._validation import take_rows
from ..inspection.comparing import aligned_output, labels_of
from ..metrics import with_x_bias

Outputs = dict[str, np.ndarray]  # by method
_NEAREST_TIES = 100


def output(model: Any, method: str, X: Any, X_bias: Any, target: Any, trained: Any = None) -> Any:
    """``trained`` is the target that the model was fitted on, if that may have fewer classes."""
    if not is_estimator(model):
        return _read(model, X, X_bias, target).get(method)
    own = labels_of(model, trained or target)
    labels = target.classes if target.one_class_a_row else None
    if labels is not None:
        _check_classes(own, target)
    return aligned_output(with_x_bias(model, X_bias), own, labels, method, Rows(X, own, target))


def outputs(model: Any, X: Any, X_bias: Any, target: Any, trained: Any = None) -> Outputs:
    """The decisions, with the scores if there are any, from one pass over the rows."""
    if not is_estimator(model):
        return _read(model, X, X_bias, target)

    def run(method: str, rows: Any = None) -> np.ndarray:
        if rows is None:
            return output(model, method, X, X_bias, target, trained)
        seen = None if X_bias is None else take_rows(X_bias, rows)
        return output(model, method, take_rows(X, rows), seen, target, trained)

    if target.is_continuous:
        return {"predict": run("predict")}
    if not hasattr(model, "predict_proba"):
        return {m: run(m) for m in ("predict", "decision_function") if hasattr(model, m)}
    proba = run("predict_proba")
    decided = target.decide(proba, with_the_options(X, X_bias))
    last = Adapter.of(Adapter.of(model).last.thawed).last
    if not target.has_options and not hasattr(last.model, "_kinds"):  # ours have no threshold
        # A threshold of the model's own would show first in the rows that are nearest to a tie.
        top = np.sort(proba, axis=1)
        margin = abs(proba - 0.5).min(axis=1) if target.is_multi_label else top[:, -1] - top[:, -2]
        order = np.argsort(np.where(margin > 1e-6, margin, np.inf))
        rows = np.unique([*order[:_NEAREST_TIES], *proba.argmax(axis=0), *proba.argmin(axis=0)])
        if not np.array_equal(run("predict", rows), decided[rows]):
            decided = run("predict")
    return {"predict": decided, "predict_proba": proba}


def joined(parts: list[Outputs]) -> Outputs:
    return {method: stacked([part[method] for part in parts]) for method in parts[0]}


def stacked(parts: list[np.ndarray]) -> np.ndarray:
    """One fold after another. A fold of choices may have fewer options."""
    if parts[0].ndim == 2:
        width = max(part.shape[1] for part in parts)
        parts = [np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in parts]
    return np.concatenate(parts)


def behind(eraser: Any, model: Any) -> Any:
    """A function, or an object that has no ``fit``, which no Pipeline can end in."""

    def erasing(function: Any) -> Any:
        return make_pipeline(eraser, FunctionTransformer(function)).transform

    offered = [each for each in ("predict", "predict_proba") if hasattr(model, each)]
    if not offered:
        return erasing(model)
    labels = {"classes_": model.classes_} if hasattr(model, "classes_") else {}
    return SimpleNamespace(**{each: erasing(getattr(model, each)) for each in offered}, **labels)


def _read(model: Any, X: Any, X_bias: Any, target: Any) -> Outputs:
    given = (X, X if X_bias is None else X_bias) if is_precomputed(model) else (model, X)
    found = read_predictions(*given, target)
    if target.one_class_a_row:
        _check_classes(found.target.classes, target)
    if found.proba is None:
        return {"predict": found.decided}
    if target.one_class_a_row and len(found.target.classes) < len(target.classes):
        target.select(found.proba, found.target.classes, "main")  # which names what is lacking
    return {"predict": found.decided, "predict_proba": found.proba}


def _check_classes(labels: np.ndarray, target: Any) -> None:
    if others := [each for each in labels.tolist() if each not in target.directions]:
        raise ValueError(
            f"The model has the classes {others!r:.200}, and y has {target.directions!r:.200}. "
            "Name them alike, and give rows of every class."
        )
