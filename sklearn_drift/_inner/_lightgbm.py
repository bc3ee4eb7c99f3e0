"""LightGBM, which takes an offset as ``init_score``."""

import warnings
from typing import Any

import numpy as np
from sklearn import clone

from .._validation import column_names, take_rows
from ._adapter import Request
from ._boosting import FIRST_ROW, BoosterAdapter

_OBJECTIVES = (None, "binary", "multiclass", "softmax")
# Under each of a setting's names, the values with which it can take an offset.
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["objective", "objective_type", "app", "application", "loss"], _OBJECTIVES),
    **dict.fromkeys(["boosting_type", "boosting", "boost"], (None, "gbdt", "gbrt", "goss")),
    **dict.fromkeys(["linear_tree", "linear_trees"], (None, False, "false", "-")),
    "sigmoid": (None, 1, "1"),
}


class LightGBMAdapter(BoosterAdapter):
    serves = (("lightgbm", "LGBMClassifier"),)
    _validation_weights = "eval_sample_weight"
    _margin_arguments = "init_score", "eval_init_score"

    def check(self, request: Request) -> None:
        super().check(request)
        if request.train.offset is not None and request.params.get("init_model") is not None:
            raise ValueError(
                "With init_model, LightGBM discards the offsets. Train from the start, or use "
                "ReweightClassifier or SubtractBiasClassifier."
            )

    def _unsupported(self) -> list[str]:
        params = {
            n: v.lower() if isinstance(v, str) else v for n, v in self.model.get_params().items()
        }
        return [name for name, values in _SUPPORTED.items() if params.get(name) not in values]

    def _check_columns(self, X: Any) -> None:
        known = self.model.feature_name_
        for position, name in enumerate(str(n).replace(" ", "_") for n in column_names(X) or ()):
            if name in known and known.index(name) != position:
                raise ValueError(
                    f"LightGBM reads columns by position, and {name!r} has moved since it was "
                    f"fitted. Pass the columns {known!r:.300}, in that order."
                )

    def _fit(self, request: Request) -> None:
        train, params = request.train, {**request.params, **self._arguments(request)}
        if train.offset is not None:
            intercept = self._intercept(request)
            params |= self._margins(request, intercept)
        with warnings.catch_warnings():
            # LightGBM 4.7 prefers eval_X and eval_y, but does not encode the labels in eval_y.
            warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
            self.model.fit(train.X, train.y, **params)
        if train.offset is not None:
            self._add_to_first_trees(intercept)

    def _intercept(self, request: Request) -> np.ndarray:
        names, train = self.model.get_params(), request.train
        no_stopping = dict.fromkeys(n for n in names if n.startswith(("early_stop", "n_iter_no")))
        probe = clone(self.model).set_params(n_estimators=1, learning_rate=1e-20, **no_stopping)
        own_margin = request.params.get("init_score")  # with one, LightGBM fits no intercept
        probe.fit(train.X, train.y, sample_weight=train.weight, init_score=own_margin)
        return np.ravel(probe.predict(take_rows(train.X, FIRST_ROW), raw_score=True))

    def _add_to_first_trees(self, intercept: np.ndarray) -> None:
        """LightGBM keeps its intercept in the leaves of each class's first tree."""
        booster = self.model.booster_
        for tree, about in enumerate(booster.dump_model(num_iteration=1)["tree_info"]):
            for leaf in range(about["num_leaves"]):
                output = booster.get_leaf_output(tree, leaf)
                booster.set_leaf_output(tree, leaf, output + intercept[tree])
