"""The one reader of a model or its predictions.

A model is a fitted estimator, any object with ``predict`` or ``predict_proba``, a function from
rows to predictions, or the predictions themselves.
"""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ._targets import Classes, Labels, Number, Predictions, is_continuous, kind_of
from ._validation import check_known_labels, column_names, n_rows, unmatched

_METHODS = ("predict", "predict_proba")


class _Outputs(NamedTuple):
    decided: Any
    proba: Any
    names: Any  # of the columns, if the model or a frame has them
    source: str  # how errors name them


def is_estimator(model: Any) -> bool:
    return hasattr(model, "fit") and not isinstance(model, type)


def is_model(model: Any) -> bool:
    """Whether it can predict for new rows."""
    has_methods = any(callable(getattr(model, each, None)) for each in _METHODS)
    return not isinstance(model, type) and (has_methods or callable(model))


def read_predictions(model: Any, X: Any, target: Any) -> Predictions:
    """Read them for a known target. Classes take its spelling, and may be more or fewer."""
    return target.predictions(X, *_outputs(model, X))


def predictions_and_y(
    model: Any, X: Any, y: Any = None, *, kind: Any = None, threshold: Any = None
) -> tuple[Predictions, Any]:
    """Read them with any gold labels, and infer the kind of target unless it is given."""
    outputs = _outputs(model, X)
    values = outputs.decided if outputs.proba is None else outputs.proba
    kind = kind or _kind(model, X, y, outputs)
    if y is not None:
        target, y = kind.read(X, y)
    elif threshold is not None and values.ndim == 1:
        target = Classes(np.arange(2))
    else:
        target = kind.of_output(X, values, outputs.names)
    found = target.predictions(X, *outputs)
    if y is not None and target.one_class_a_row:
        predicted, gold = pd.unique(found.decided), set(target.directions)
        if found.proba is None and len(gold) > 1 and set(predicted.tolist()) - gold:
            check_known_labels(y, predicted)
        if not gold <= set(found.target.directions):
            raise unmatched(target.classes, found.target.classes, outputs.source)
    if threshold is None:
        return found, y
    if found.proba is None and not target.is_continuous:
        raise ValueError("threshold needs probabilities, and the model gives only decisions.")
    return found.target.at_threshold(found, threshold), y


def _kind(model: Any, X: Any, y: Any, outputs: _Outputs) -> Any:
    """The model's own word comes first, then the form of ``y``, and last that of the outputs."""
    decided, proba = outputs.decided, outputs.proba
    kind = kind_of(decided if y is None else y, model, X=X)
    if not kind.one_class_a_row or decided is not None:
        return kind
    if proba.ndim == 1:
        labels = () if y is None else pd.unique(np.ravel(y))
        return kind if 0 < len(labels) <= 2 or any(isinstance(e, str) for e in labels) else Number
    if y is not None or np.allclose(proba.sum(axis=1), 1, atol=0.02):
        return kind
    return Labels if ((proba >= 0) & (proba <= 1)).all() else Number


def _outputs(model: Any, X: Any) -> _Outputs:
    owner = getattr(model, "__name__", type(model).__name__)
    offered = [each for each in _METHODS if callable(getattr(model, each, None))]
    if isinstance(model, type) or not (is_model(model) or np.iterable(model)):
        raise ValueError(
            "The model must be a fitted estimator with predict, a function from rows to "
            f"predictions, or the predictions themselves, and {owner} is none of these."
        )
    source = f"The output of {owner}" if is_model(model) else "The table of predictions"
    if len(offered) == 2 or (offered and hasattr(model, "classes_")):
        found = {method: output_of(model, method, X) for method in offered}
        names = getattr(model, "classes_", None)
        names = names if names is None or np.ndim(names[0]) else np.asarray(names)
        return _Outputs(found.get("predict"), found.get("predict_proba"), names, source)

    given = getattr(model, offered[0])(X) if offered else model(X) if callable(model) else model
    values, names = _checked(given, n_rows(X), source), column_names(given)
    if names == list(range(len(names or ()))):  # a frame's default names
        names = None
    elif isinstance(given, pd.Series) and isinstance(given.name, str):
        names = [given.name]
    names = None if names is None else pd.Index(names).to_numpy()
    if values.ndim == 2 or is_continuous(values):
        return _Outputs(None, values.astype(float), names, source)
    return _Outputs(values, None, None, source)


def output_of(model: Any, method: str, X: Any) -> np.ndarray:
    """What one method of a model returns, as a dense array that has been checked."""
    found, classes = getattr(model, method)(X), getattr(model, "classes_", None)
    if isinstance(found, list) and isinstance(classes, list) and np.ndim(found[0]) == 2:
        pairs = zip(found, classes, strict=True)  # as forests have it: a matrix for each label
        found = np.column_stack([proba @ (known == 1) for proba, known in pairs])
    return _checked(found, n_rows(X), f"{type(model).__name__}.{method}", method)


def _checked(values: Any, n_samples: int, source: str, method: str = "predict") -> np.ndarray:
    if (found := n_rows(values, source)) != n_samples:
        raise ValueError(f"{source} has {found} predictions for {n_samples} rows.")
    values = values.toarray() if hasattr(values, "toarray") else values
    cells = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    cells = cells[:, 0] if method == "predict" and cells.shape[1:] == (1,) else cells
    if (missing := pd.isna(cells)).any():
        raise ValueError(f"{source} is missing or NaN in row {missing.nonzero()[0][0]}.")
    if cells.dtype == object:
        if odd := [cell for cell in cells.flat if not isinstance(cell, str | Real | np.bool_)]:
            raise ValueError(
                f"{source} must hold a label or a number for each row, not {odd[0]!r:.60}. For a "
                "transformers pipeline, pass BertNLI.from_pretrained(pipeline). For lists of "
                "labels, pass the matrix that MultiLabelBinarizer makes of them."
            )
        if not any(isinstance(cell, str) for cell in cells.flat):
            cells = np.array(cells.tolist())
    if cells.ndim > 2 or (cells.ndim == 2 and cells.dtype.kind not in "biuf"):
        raise ValueError(f"{source} must hold a label or numbers in each row: {cells[0]!s:.60}.")
    if method in _METHODS and cells.dtype.kind == "f" and np.isinf(cells).any():
        raise ValueError(f"{source} is infinite in row {np.isinf(cells).nonzero()[0][0]}.")
    return cells
