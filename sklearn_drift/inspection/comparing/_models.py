"""What each model of a comparison is given to fit, and the checks that come before any fit."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from ..._inner import Adapter, Request, is_search, unwrapped
from ..._logistic import OffsetLogisticRegression
from ..._predictions import is_model
from ..._rows import Rows
from ..._validation import check_same_length, check_weights, column_names, in_order
from ...algorithms import (
    DebiasingClassifier,
    LastLayerClassifier,
    ReweightRegressor,
    SubtractBiasClassifier,
)
from ._test_sets import TestSet
from ._warnings import caught

_HAVE_A_BIAS_STEP = DebiasingClassifier | ReweightRegressor
_FOR_THE_BIAS_STEP = ("X_bias", "X_bias_val")


def request_for(name: Any, models: Any, train: Rows, fit_params: Mapping[Any, Any]) -> Request:
    model, parts = Adapter.of(models[name]), list(parts_of(models[name]))
    params = {key: value for key, value in fit_params.items() if key not in models}
    if not any(has_fit_parameter(part, "X_bias") for part in parts):
        params = {key: value for key, value in params.items() if key not in _FOR_THE_BIAS_STEP}
        if "groups" in params and not _takes_groups(model):
            del params["groups"]
    if not any(has_fit_parameter(part, "attribute") for part in parts):
        params.pop("attribute", None)
    params |= fit_params.get(name, {})
    weight = check_weights(params.pop("sample_weight", None), len(train.y))
    validation = None
    if "X_val" in params:
        X_val, y_val = params.pop("X_val"), params.pop("y_val", None)
        if model.takes("X_val"):
            validation = train.validation(X_val, y_val)
    return Request(replace(train, weight=weight), validation, params=params)


def parts_of(model: Any, into_searches: bool = True) -> Iterator[Any]:
    """The model and every estimator within it, but for what is inside a frozen one."""
    if isinstance(model, list | tuple):
        for each in model:
            yield from parts_of(each, into_searches)
    elif hasattr(model, "get_params") and not isinstance(model, type):
        yield model
        if Adapter.of(model).trains and (into_searches or not is_search(model)):
            yield from parts_of(list(model.get_params(deep=False).values()), into_searches)


def trained_parts(model: Any) -> list[Any]:
    """The model or its main model, if that is used as it is."""
    held = [model, *(getattr(part, "main", None) for part in parts_of(model))]
    ready = (Adapter.of(each).last for each in held if is_model(each))
    return [each.thawed for each in ready if each.is_trained_already()]


def unlike_in_folds(models: Mapping[Any, Any]) -> dict[Any, str]:
    """A warning for each model that no fold can hide rows from, if others are refitted."""
    trained = {name: trained_parts(model) for name, model in models.items()}
    refitted = [name for name in models if not trained[name]]
    for name, other in product(trained, refitted):
        if any(each is models[other] for each in trained[name]):
            raise ValueError(
                f"The model {name!r} holds {other!r} frozen, and cv would refit only {other!r}, so "
                "one is scored on rows that it may have seen. Freeze both, and give rows that they "
                "have not seen; or freeze neither."
            )
    return {
        name: f"The model {name!r} is not refitted in the folds. If it was trained on these rows, "
        "its cross-validated score is a training score: give other rows as a test set."
        for name in models
        if trained[name] and refitted
    }


def _takes_groups(model: Adapter) -> bool:
    if has_fit_parameter(last := model.last.model, "groups"):
        return True
    if get_config()["enable_metadata_routing"]:
        return bool(get_routing_for_object(model.model).consumes("fit", ["groups"]))
    cv = getattr(last, "cv", None)
    splits_by_them = hasattr(cv, "split") and get_routing_for_object(cv).consumes(
        "split", ["groups"]
    )
    return is_search(last) or bool(splits_by_them and _takes_any_parameter(last))


def _takes_any_parameter(model: Any) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(model.fit).parameters.values())


def check_model(name: Any, model: Adapter, request: Request, tests: list[TestSet]) -> None:
    try:
        model.check(request)
        if not model.trains:
            check_is_fitted(model.model)
            return
        model.cloned(None)
        if hasattr(request.train.target, "classes") and not model.is_trained_already():
            request.train.target.check_trainable(request.train.y)
        _check_parameters(model, request)
        for test in tests:
            _check_test(model, request, test)
    except ValueError as error:
        raise ValueError(f"In the model {name!r}: {error}") from error


def misuses(model: Any) -> list[str]:
    """Warnings about a model that a comparison may train wrongly."""
    if not any(isinstance(part, LastLayerClassifier) for part in parts_of(model)):
        return []
    return [
        "LastLayerClassifier is fitted here on the comparison's training rows, but needs rows that "
        "its main model has not seen. Fit it on such rows, and pass it in a FrozenEstimator."
    ]


def _check_parameters(model: Adapter, request: Request) -> None:
    for part in parts_of(model.model, into_searches=False):  # a search replaces parameters
        if hasattr(type(part), "_parameter_constraints") and hasattr(part, "_validate_params"):
            part._validate_params()  # scikit-learn has no public way to check them without a fit
    for key, value in request.params.items():
        if key in ("X_bias", "groups", "attribute") and value is not None:
            check_same_length(len(request.train.y), value, key)
        last = model.last.model
        is_direct = "__" not in key and not get_config()["enable_metadata_routing"]
        if is_direct and not (has_fit_parameter(last, key) or _takes_any_parameter(last)):
            raise ValueError(
                f"{type(last).__name__}.fit takes no {key}. In fit_params, put it in a dict under "
                "the name of the model that does."
            )


def _check_test(model: Adapter, request: Request, test: TestSet) -> None:
    last, first = unwrapped(model.model), unwrapped(model.model, first=True)
    if test.folds and hasattr(first, "__sklearn_tags__") and get_tags(first).input_tags.pairwise:
        raise ValueError("cv cannot split a precomputed kernel. Give each fold as a test set.")
    needs_x_bias = isinstance(last, SubtractBiasClassifier) and "X_bias" in request.params
    if needs_x_bias and test.X_bias is None and not test.folds:
        raise ValueError(f"Give the test {test.name!r} as (X, y, slices, X_bias).")
    while isinstance(first, _HAVE_A_BIAS_STEP):
        first = unwrapped(first.main, first=True)
    if _reads_every_column(first):
        try:
            _check_columns(first, request.train.X, test.rows.X)
        except ValueError as error:
            raise ValueError(f"On the test set {test.name!r}: {error}") from None


def _reads_every_column(model: Any) -> bool:
    """Only of scikit-learn's own simple estimators, and of ours, is that certain."""
    method = getattr(type(model), "transform", None) or getattr(type(model), "predict", None)
    if not getattr(method, "__module__", "").startswith("sklearn."):
        return type(model) is OffsetLogisticRegression
    if len(list(parts_of(model))) > 1 or hasattr(model, "transformers"):
        return False
    tags = get_tags(model)
    return tags.input_tags.two_d_array and not (tags.no_validation or tags.input_tags.pairwise)


def _check_columns(model: Any, X_train: Any, X: Any) -> None:
    X, probe = in_order(X, column_names(X_train)), BaseEstimator()
    if isinstance(X_train, pd.DataFrame | np.ndarray) or issparse(X_train):
        with caught():  # the model itself will warn of names that only one side has
            validate_data(probe, X_train, skip_check_array=True)
            validate_data(probe, X, skip_check_array=True, reset=False)
    is_dense = isinstance(X, pd.DataFrame | np.ndarray)
    if is_dense and not get_tags(model).input_tags.allow_nan and np.any(pd.isna(X)):
        raise ValueError(f"X has missing values, which {type(model).__name__} cannot take.")
