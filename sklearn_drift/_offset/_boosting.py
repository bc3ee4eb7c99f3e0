"""Offsets for XGBoost and LightGBM.

Both libraries take an offset in place of their intercept. So the intercept that the model would
have chosen is found first, added to the offset for training, and left in the fitted model.
"""

import warnings
from typing import Any

import numpy as np
from sklearn import clone

from .._rows import Rows
from .._validation import take_rows
from ._kinds import is_lightgbm, is_xgboost

_FIRST_ROW = np.array([0])
_XGBOOST_OBJECTIVES = ("binary:logistic", "multi:softprob", "multi:softmax")
_LIGHTGBM_OBJECTIVES = (None, "binary", "multiclass", "softmax")


def check_booster(model: Any) -> None:
    """Refuse settings under which a booster's raw score is not a logit that can be offset."""
    if is_xgboost(model):
        settings = {
            "objective": model.objective not in _XGBOOST_OBJECTIVES,
            "booster": model.booster == "gblinear",
        }
    elif is_lightgbm(model):
        params = model.get_params()
        settings = {
            "objective": model.objective not in _LIGHTGBM_OBJECTIVES,
            "boosting_type": model.boosting_type in ("rf", "random_forest"),
            "linear_tree": params.get("linear_tree", False),
            "sigmoid": params.get("sigmoid", 1) != 1,
        }
    else:
        return
    for name, unsupported in settings.items():
        if unsupported:
            raise ValueError(
                f"{type(model).__name__} cannot take an offset with "
                f"{name}={model.get_params()[name]!r}. Leave that at its default, or use "
                "ReweightClassifier."
            )


def fit_xgboost(model: Any, train: Rows, validation: Rows | None, params: dict[str, Any]) -> Any:
    _refuse_own_eval_set(train, params)
    if validation is not None:
        params = {"verbose": False, "eval_set": [(validation.X, validation.y)]} | params
        if validation.weight is not None:
            params["sample_weight_eval_set"] = [validation.weight]
    if train.offset is not None:
        probe = clone(model).set_params(
            n_estimators=1, learning_rate=0, early_stopping_rounds=None, callbacks=None
        )
        probe.fit(train.X, train.y, sample_weight=train.weight)
        intercept = probe.predict(take_rows(train.X, _FIRST_ROW), output_margin=True)[0]
        model.set_params(base_score=probe.intercept_.tolist())
        params = params | {"base_margin": _margin(train, intercept)}
        if validation is not None:
            params["base_margin_eval_set"] = [_margin(validation, intercept)]
    return model.fit(train.X, train.y, sample_weight=train.weight, **params)


def fit_lightgbm(model: Any, train: Rows, validation: Rows | None, params: dict[str, Any]) -> Any:
    _refuse_own_eval_set(train, params)
    if validation is not None:
        params = params | {"eval_set": [(validation.X, validation.y)]}
        if validation.weight is not None:
            params["eval_sample_weight"] = [validation.weight]
    if train.offset is None:
        return _fit_lightgbm(model, train, params)

    stopping = [name for name in model.get_params() if name.startswith(("early_stop", "n_iter_no"))]
    probe = clone(model).set_params(
        n_estimators=1, learning_rate=1e-20, **dict.fromkeys(stopping, None)
    )
    probe.fit(train.X, train.y, sample_weight=train.weight)
    intercept = np.ravel(probe.predict(take_rows(train.X, _FIRST_ROW), raw_score=True))
    params = params | {"init_score": _margin(train, intercept)}
    if validation is not None:
        params["eval_init_score"] = [_margin(validation, intercept)]
    _fit_lightgbm(model, train, params)

    # LightGBM keeps its intercept in the leaves of each class's first tree.
    booster = model.booster_
    for tree, about in enumerate(booster.dump_model(num_iteration=1)["tree_info"]):
        for leaf in range(about["num_leaves"]):
            output = booster.get_leaf_output(tree, leaf)
            booster.set_leaf_output(tree, leaf, output + intercept[tree])
    return model


def _fit_lightgbm(model: Any, train: Rows, params: dict[str, Any]) -> Any:
    with warnings.catch_warnings():
        # LightGBM 4.7 prefers eval_X and eval_y, but does not encode the labels in eval_y.
        warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
        return model.fit(train.X, train.y, sample_weight=train.weight, **params)


def _margin(rows: Rows, intercept: Any) -> np.ndarray:
    """Each row starts from one log-odds or from a logit for each class, as the intercept does."""
    assert rows.offset is not None
    if np.size(intercept) == 1:
        return rows.offset[:, 1] - rows.offset[:, 0] + intercept
    return rows.offset - rows.offset.mean(axis=1, keepdims=True) + intercept


def _refuse_own_eval_set(train: Rows, params: dict[str, Any]) -> None:
    if train.offset is not None and params.keys() & {"eval_set", "eval_X"}:
        raise ValueError(
            "An eval_set would be scored without its offsets. Pass X_val and y_val in its place."
        )
