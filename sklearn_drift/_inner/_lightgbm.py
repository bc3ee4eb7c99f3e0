"""LightGBM, which takes an offset as ``init_score``."""

import warnings

import numpy as np
from sklearn import clone

from .._validation import take_rows
from ._adapter import Request
from ._boosting import FIRST_ROW, BoosterAdapter, margin


class LightGBMAdapter(BoosterAdapter):
    serves = (("lightgbm", "LGBMClassifier"),)
    _validation_weights = "eval_sample_weight"

    def _unsupported(self) -> list[str]:
        params = self.model.get_params()
        settings = {
            "objective": params["objective"] not in (None, "binary", "multiclass", "softmax"),
            "boosting_type": params["boosting_type"] in ("rf", "random_forest"),
            "linear_tree": params.get("linear_tree", False),
            "sigmoid": params.get("sigmoid", 1) != 1,
        }
        return [name for name, unsupported in settings.items() if unsupported]

    def _fit(self, request: Request) -> None:
        train, params = request.train, {**request.params, **self._arguments(request)}
        if train.offset is not None:
            intercept = self._intercept(request)
            params["init_score"] = margin(train, intercept)
            if request.validation is not None:
                params["eval_init_score"] = [margin(request.validation, intercept)]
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
        probe.fit(train.X, train.y, sample_weight=train.weight)
        return np.ravel(probe.predict(take_rows(train.X, FIRST_ROW), raw_score=True))

    def _add_to_first_trees(self, intercept: np.ndarray) -> None:
        """LightGBM keeps its intercept in the leaves of each class's first tree."""
        booster = self.model.booster_
        for tree, about in enumerate(booster.dump_model(num_iteration=1)["tree_info"]):
            for leaf in range(about["num_leaves"]):
                output = booster.get_leaf_output(tree, leaf)
                booster.set_leaf_output(tree, leaf, output + intercept[tree])
