"""XGBoost, which takes an offset as ``base_margin``."""

import sys
from functools import partial
from typing import Any

import numpy as np
from sklearn import clone

from .._validation import take_rows
from ._adapter import Request
from ._boosting import FIRST_ROW, BoosterAdapter

_OBJECTIVES = ("binary:logistic", "multi:softprob", "multi:softmax")


class XGBoostAdapter(BoosterAdapter):
    serves = (("xgboost", "XGBClassifier"),)
    _validation_weights = "sample_weight_eval_set"
    _margin_arguments = "base_margin", "base_margin_eval_set"
    encodes_labels = True

    def takes_labels(self) -> bool:
        return True

    def check(self, request: Request) -> None:
        version = sys.modules["xgboost"].__version__
        if request.train.offset is not None and tuple(map(int, version.split(".")[:2])) < (3, 2):
            raise ValueError(
                f"Offsets need XGBoost 3.2 or later, and this is {version}. Upgrade it, or use "
                "ReweightClassifier or SubtractBiasClassifier."
            )
        goes_on = request.params.get("xgb_model") is not None and self.model.booster == "dart"
        if request.train.offset is not None and goes_on:
            raise ValueError("With offsets, dart cannot go on from xgb_model. Train afresh.")
        super().check(request)

    def _unsupported(self) -> list[str]:
        linear, objective = self.model.booster == "gblinear", self.model.objective
        return ["objective"] * (objective not in _OBJECTIVES) + ["booster"] * linear

    def _fit(self, request: Request) -> None:
        train = request.train
        params: dict[str, Any] = {"verbose": False} if request.validation else {}
        params = {**params, **request.params, **self._arguments(request)}
        if train.offset is not None:
            probe = clone(self.model).set_params(
                n_estimators=1, learning_rate=0, early_stopping_rounds=None, callbacks=None
            )
            start = {name: params.get(name) for name in ("base_margin", "xgb_model")}
            probe.fit(train.X, train.y, sample_weight=train.weight, **start)
            predict = partial(probe.predict, take_rows(train.X, FIRST_ROW), output_margin=True)
            intercept = predict()
            if start["xgb_model"] is not None:  # take away what its trees add
                intercept = intercept - predict(base_margin=np.zeros_like(intercept))
            self.model.set_params(base_score=probe.intercept_.tolist())
            params |= self._margins(request, intercept[0])
        self.model.fit(train.X, train.y, **params)
