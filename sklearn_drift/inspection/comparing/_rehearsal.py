"""Try each scorer on made-up predictions, to learn what it reads and whether it will fail."""

from typing import Any

import numpy as np
from scipy.special import logit

from ..._rows import Rows
from ..._validation import take_rows
from ._metrics import Metric
from ._replay import Replay, check_labels_of, classes_in, offered, positions
from ._test_sets import View
from ._warnings import caught


class _StandIn(Replay):
    """Notes the methods that a scorer calls."""

    def __init__(self, made_up: Replay, X: Any) -> None:
        super().__init__(made_up.outputs, made_up.classes)
        self.X, self.called = X, dict[str, None]()

    def _answer(self, name: str, X: Any) -> np.ndarray:
        if X is not self.X:
            raise ValueError(
                "A scorer of a comparison must predict on the X that it is given, whole. Select "
                "rows after predicting, or make the altered rows a test set of their own."
            )
        self.called[name] = None
        return self.outputs[name]


def rehearse(name: Any, model: Any, labels: Any, view: View) -> dict[Any, list[str]]:
    """For each metric, the methods of the model that it reads."""
    rows, found = view.test.rows, {}
    check_labels_of(labels, rows, view.test.name)
    methods = offered(model, labels, rows)
    made_up = _made_up(rows, classes_in(rows, labels), methods)
    for metric in view.metrics:
        try:
            with caught():
                found[metric.name] = _methods_read(metric, made_up)
        except (ValueError, AttributeError) as error:
            raise ValueError(
                f"The model {name!r} cannot be scored by {metric.name!r} on the test set "
                f"{view.name!r}: {error}"
            ) from error
    return found


def methods_read(metric: Metric, labels: Any, methods: list[str]) -> list[str]:
    """Which of a model's ``methods`` one metric reads. It raises if they are not enough."""
    with caught():
        return _methods_read(
            metric, _made_up(metric.rows, classes_in(metric.rows, labels), methods)
        )


def _methods_read(metric: Metric, made_up: Replay) -> list[str]:
    if formula := metric.formula(made_up):
        if formula[0] not in made_up.outputs:
            raise ValueError(f"It has no {formula[0]}.")
        return [formula[0]]

    def score(stand_in: _StandIn, order: Any) -> float:
        weight = metric.rows.weight
        weights = {} if weight is None else {"sample_weight": weight[order]}
        return float(metric.scorer(stand_in, stand_in.X, metric.rows.y[order], **weights))

    stand_in = _StandIn(made_up, metric.rows.X)
    first = score(stand_in, slice(None))
    if not metric.known_as and first == score(stand_in, slice(None)):
        for seed in range(3):
            order = np.random.default_rng(seed).permutation(len(metric.rows.y))
            shuffled = _StandIn(made_up.take(order), take_rows(metric.rows.X, order))
            if not np.isclose(score(shuffled, order), first, rtol=1e-6, atol=1e-12):
                raise ValueError(
                    "The score changes with the order of the rows, so they cannot be resampled or "
                    "sliced. If the scorer holds a value for each row, such as its group, write "
                    "scorer(model, X, y), and read that value from X."
                )
    return list(stand_in.called)


def _made_up(rows: Rows, classes: Any, methods: list[str]) -> Replay:
    """Predictions that are right more often than not."""
    noise, y = np.random.default_rng(0), rows.y
    if classes is None:
        return Replay({"predict": y + noise.random(len(y)) * (y.std() or 1)}, None)
    if rows.target.is_multi_label:
        proba = 0.01 + 0.3 * y + 0.68 * noise.random(y.shape)
        predicted = rows.target.decide(proba)
    else:
        proba = 0.01 + noise.random((len(y), len(classes)))
        proba[np.arange(len(y)), positions(y, classes)] += 0.3
        proba *= rows.target.mask if rows.target.has_options else 1
        proba /= proba.sum(axis=1, keepdims=True)
        predicted = classes[proba.argmax(axis=1)]
    return Replay(as_outputs(predicted, proba, methods), classes)


def as_outputs(predicted: np.ndarray, proba: Any, methods: Any) -> dict[str, np.ndarray]:
    """What each of ``methods`` returns for a classifier with these decisions and probabilities."""
    if proba is None:
        return {"predict": predicted}
    floored = proba.clip(1e-12, 1 - 1e-12)
    outputs = {"predict": predicted, "predict_proba": proba, "predict_log_proba": np.log(floored)}
    outputs["decision_function"] = logit(floored[:, 1] if proba.shape[1] == 2 else floored)
    return {method: outputs[method] for method in methods}
