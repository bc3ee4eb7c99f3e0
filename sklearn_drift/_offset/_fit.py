"""Fit any inner model on rows that may carry weights and offsets."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import clone, get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._rows import Rows
from .._validation import encode_labels
from ._boosting import check_booster, fit_lightgbm, fit_xgboost
from ._kinds import (
    final_step,
    is_lightgbm,
    is_own_neural,
    is_skorch,
    is_xgboost,
    needs_encoded_labels,
    require_weights,
)


def seeded_clone(model: Any, seed: int | None) -> Any:
    """Clone ``model``, and give ``seed`` to each of its parts whose own seed is None."""
    model = clone(model)
    if seed is None or isinstance(model, FrozenEstimator) or is_skorch(model):
        return model
    unseeded = [
        name
        for name, value in model.get_params().items()
        if value is None and name.rpartition("__")[2] == "random_state"
    ]
    return model.set_params(**dict.fromkeys(unseeded, seed))


def check_before_fit(model: Any, train: Rows, validation: Rows | None = None) -> None:
    """Raise now what fitting ``model`` would raise later, as far as that can be known."""
    last = final_step(model)
    if train.weight is not None:
        require_weights(last)
    if last is not model:
        train = replace(train, X=None)  # only the earlier steps know what the last one will get
    if hasattr(last, "_check_before_fit"):
        last._check_before_fit(train, validation)
    elif is_skorch(last):
        from ..neural._stock_net import check_stock_net

        check_stock_net(last, train)
    elif train.offset is not None:
        check_booster(last)
    if last is not model and train.offset is not None:
        _refuse_resampling(model)


def fit_inner(
    model: Any,
    train: Rows,
    validation: Rows | None = None,
    *,
    seed: int | None = None,
    **fit_params: Any,
) -> Any:
    """Fit ``model`` in place. ``seed`` is for a stock skorch net, which has none of its own."""
    if isinstance(model, FrozenEstimator):
        return model
    if isinstance(model, Pipeline):
        return _fit_pipeline(model, train, validation, seed, fit_params)
    if train.weight is not None:
        require_weights(model)
    if needs_encoded_labels(model):
        classes = np.unique(train.y)
        train = replace(train, y=encode_labels(train.y, classes))
        validation = validation and replace(validation, y=encode_labels(validation.y, classes))

    if is_xgboost(model):
        return fit_xgboost(model, train, validation, fit_params)
    if is_lightgbm(model):
        return fit_lightgbm(model, train, validation, fit_params)
    if is_skorch(model):
        from ..neural._stock_net import fit_stock_net

        return fit_stock_net(model, train, validation, seed, fit_params)
    if is_own_neural(model) and (train.soft_targets is not None or "mixin_entropy" in fit_params):
        return model._fit_rows(train, validation, **fit_params)

    given = {"sample_weight": train.weight, "offset": train.offset}
    if validation is not None:
        given |= {
            "X_val": validation.X,
            "y_val": validation.y,
            "sample_weight_val": validation.weight,
            "offset_val": validation.offset,
        }
    given = {name: value for name, value in given.items() if value is not None}
    model.fit(train.X, train.y, **given, **fit_params)
    return model


def _fit_pipeline(
    pipeline: Pipeline,
    train: Rows,
    validation: Rows | None,
    seed: int | None,
    fit_params: dict[str, Any],
) -> Pipeline:
    """Fit the transformers, then the last step directly, so that it needs no metadata request."""
    name, last = pipeline.steps[-1]
    if _resamplers(pipeline):
        if train.weight is not None or train.offset is not None or validation is not None:
            _refuse_resampling(pipeline)
        return pipeline.fit(train.X, train.y, **fit_params)

    head = copy.copy(pipeline)
    head.steps = [*pipeline.steps[:-1], (name, "passthrough")]
    earlier = tuple(f"{step}__" for step, _ in pipeline.steps[:-1])
    head_params = {key: value for key, value in fit_params.items() if key.startswith(earlier)}
    last_params = {
        key.removeprefix(f"{name}__"): value
        for key, value in fit_params.items()
        if key not in head_params
    }
    if get_config()["enable_metadata_routing"]:
        offered = last_params | ({} if train.weight is None else {"sample_weight": train.weight})
        for key in head.get_metadata_routing().consumes("fit_transform", offered):
            head_params[key] = offered[key]
            last_params.pop(key, None)

    train = replace(train, X=head.fit_transform(train.X, train.y, **head_params))
    if validation is not None and earlier:
        validation = replace(validation, X=head[:-1].transform(validation.X))
    last = fit_inner(last, train, validation, seed=seed, **last_params)
    pipeline.steps = [*head.steps[:-1], (name, last)]
    return pipeline


def _resamplers(pipeline: Pipeline) -> list[str]:
    return [name for name, step in pipeline.steps if hasattr(step, "fit_resample")]


def _refuse_resampling(pipeline: Pipeline) -> None:
    for name in _resamplers(pipeline):
        raise ValueError(
            f"The step {name!r} resamples the rows, which would part them from their offsets and "
            "weights. Resample before calling fit."
        )
