"""Reaching the estimator within Pipelines and searches."""

from typing import Any

from sklearn.pipeline import Pipeline


def is_search(model: Any) -> bool:
    return hasattr(model, "param_grid") or hasattr(model, "param_distributions")


def unwrapped(model: Any, first: bool = False) -> Any:
    """The estimator that predicts; or with ``first``, the one that reads ``X``."""
    return _layers(model, first)[-1]


def reaching(model: Any, X: Any) -> tuple[Any, Any]:
    """The fitted estimator that predicts, and ``X`` as it reaches it."""
    *outer, last = _layers(model)
    for each in outer:
        X = each[:-1].transform(X) if isinstance(each, Pipeline) and len(each) > 1 else X
    return last, X


def _layers(model: Any, first: bool = False) -> list[Any]:
    if isinstance(model, Pipeline):
        return [model, *_layers(model.steps[0 if first else -1][1], first)]
    if hasattr(model, "best_estimator_") or is_search(model):
        return [model, *_layers(getattr(model, "best_estimator_", None) or model.estimator, first)]
    return [model]
