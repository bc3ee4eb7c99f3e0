"""Read and check the trained model that a subtraction starts from."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._base import stand_in
from .._bias_step import bias_input, is_precomputed
from .._inner import Adapter
from .._predictions import read_predictions
from .._validation import encode_labels, n_rows, take_rows

_ROWS_CHECKED = 300


def main_probabilities(model: Any, X: Any, target: Any, refuses_hard: bool = False) -> np.ndarray:
    found = read_predictions(model, X, target)
    if found.proba is None or (refuses_hard and np.isin(found.proba.round(9), [0, 1]).all()):
        raise ValueError(
            "The main model gives hard labels, which no offset can move. Pass its probabilities; "
            "for a judge, the share of its votes in several tries."
        )
    return target.floor(target.select(found.proba, found.target.classes, "main"))


def rows_given(main: Any, X: Any, X_bias: Any) -> Any:
    if not is_precomputed(main):
        return X
    if X_bias is None:
        raise ValueError('With main="precomputed", X holds probabilities: pass the rows as X_bias.')
    return bias_input(None, X, X_bias)


def marked_for_export(main: Any, is_ours: bool) -> Any:
    """The model, with any transformer in it set to warn when it is exported.

    A frozen model belongs to the user, so it is a shallow copy that is marked.
    """
    if not hasattr(Adapter.of(getattr(main, "estimator", main)).last.model, "save_pretrained"):
        return main
    if isinstance(main, FrozenEstimator):
        return FrozenEstimator(marked_for_export(main.estimator, is_ours=False))
    main = main if is_ours else stand_in(main)
    if isinstance(main, Pipeline):
        name, last = main.steps[-1]
        main.steps = [*main.steps[:-1], (name, marked_for_export(last, is_ours))]
    else:
        main._subtracted = True
    return main


def check_no_threshold(main: Adapter, X: Any, classes: np.ndarray) -> None:
    inner = Adapter.of(main.thawed)
    if inner.last.takes_objectives or not hasattr(main.model, "predict"):
        return  # our neural models are slow, and known to predict the most probable class
    sample = take_rows(X, np.random.default_rng(0).permutation(n_rows(X))[:_ROWS_CHECKED])
    labels, proba = main.labels(classes), np.asarray(main.predict_proba(sample))
    chosen = proba[np.arange(len(proba)), encode_labels(main.predict(sample, labels), labels)]
    if (chosen < proba.max(axis=1) - 1e-6).any():
        raise ValueError(
            f"{inner.name} does not always predict its most probable class, and subtraction does, "
            "so its threshold would be lost. Subtract from the model within it, or from its "
            'probabilities with main="precomputed", and put FixedThresholdClassifier around '
            "SubtractBiasClassifier."
        )
