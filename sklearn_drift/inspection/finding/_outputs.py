"""Ask any fitted model for its predictions, and check what comes back."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..._targets import Classes, Labels, Number, Options, chooses, holds_choices
from ..._validation import n_rows


@dataclass(frozen=True)
class Outputs:
    """A model's decisions for some rows, and its probabilities if it has any."""

    target: Any
    decided: np.ndarray
    proba: np.ndarray | None = None

    @property
    def scores(self) -> np.ndarray:
        """A column for each of ``directions``, which rises as the model leans that way."""
        if isinstance(self.target, Number):
            return np.column_stack([self.decided, -self.decided])
        if self.proba is None:
            return self.target.indicator(self.decided).astype(float)
        return self.proba

    @property
    def directions(self) -> list[Any]:
        if isinstance(self.target, Number):
            return ["higher", "lower"]
        return self.target.classes.tolist()


def ask(model: Any, X: Any) -> Outputs:
    """A model with neither ``classes_`` nor probabilities regresses, if it predicts numbers."""
    name = type(model).__name__
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise ValueError(f"The model must be a fitted estimator with predict, and {name} is not.")
    decided = as_decisions(model.predict(X), n_rows(X), f"{name}.predict")
    proba: Any = model.predict_proba(X) if hasattr(model, "predict_proba") else None
    classes: Any = getattr(model, "classes_", None)
    target: Any
    if chooses(model) or (classes is None and holds_choices(X)):
        target, decided = Options.read(X, decided, f"what {name}.predict returned")
    elif proba is None and classes is None and decided.dtype.kind in "iuf":
        return Outputs(Number(), decided.astype(float))
    elif decided.ndim == 2:
        target, decided = Labels.read(X, decided, f"what {name}.predict returned")
        if isinstance(classes, list) and np.ndim(classes[0]):
            proba = None if proba is None else target.select(proba, classes, "given")
        elif np.shape(classes) == target.classes.shape:
            target = Labels(np.asarray(classes))
    elif classes is not None:
        target = Classes(np.asarray(classes))
    else:  # nothing says which label a column of probabilities stands for
        width = np.shape(proba)[1:]
        target = Classes(np.arange(width[0]) if width else np.unique(decided))
    if proba is not None:
        _check_length(proba, len(decided), f"{name}.predict_proba")
        proba = target.check_proba(proba, f"What {name}.predict_proba returned")
    return Outputs(target, decided, proba)


def as_decisions(values: Any, n_samples: int, source: str) -> np.ndarray:
    """One label or number a row, or a row of numbers."""
    _check_length(values, n_samples, source)
    values = values.toarray() if hasattr(values, "toarray") else values
    cells = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    cells = cells[:, 0] if cells.shape[1:] == (1,) else cells
    if cells.dtype == object:
        for cell in cells.flat:
            if not isinstance(cell, str | Real | np.bool_):
                raise ValueError(
                    f"{source} must give a label or a number for each row, not {cell!r:.60}. For "
                    "a transformers pipeline, pass BertNLI.from_pretrained(pipeline)."
                )
    if cells.ndim > 2:
        raise ValueError(f"{source} must give a label or a number a row, not shape {cells.shape}.")
    if cells.dtype == object and not any(isinstance(cell, str) for cell in cells.flat):
        cells = np.array(cells.tolist())
    bad = ~np.isfinite(cells) if cells.dtype.kind == "f" else pd.isna(cells)
    if bad.any():
        raise ValueError(f"{source} gave NaN or infinity for row {bad.nonzero()[0][0]}.")
    return cells


def _check_length(values: Any, n_samples: int, source: str) -> None:
    if (found := n_rows(values, f"The output of {source}")) != n_samples:
        raise ValueError(f"{source} gave {found} predictions for {n_samples} rows.")
