"""XGBoost, which takes an offset as ``base_margin``."""

from typing import Any

from sklearn import clone

from .._validation import take_rows
from ._adapter import Request
from ._boosting import FIRST_ROW, BoosterAdapter, margin

_OBJECTIVES = ("binary:logistic", "multi:softprob", "multi:softmax")


class XGBoostAdapter(BoosterAdapter):
    serves = (("xgboost", "XGBClassifier"),)
    _validation_weights = "sample_weight_eval_set"
    encodes_labels = True

    def _unsupported(self) -> list[str]:
        linear, objective = self.model.booster == "gblinear", self.model.objective
        return ["objective"] * (objective not in _OBJECTIVES) + ["booster"] * linear

    def _fit(self, request: Request) -> None:
        train, validation = request.train, request.validation
        params: dict[str, Any] = {"verbose": False} if validation else {}
        params = {**params, **request.params, **self._arguments(request)}
        if train.offset is not None:
            probe = clone(self.model).set_params(
                n_estimators=1, learning_rate=0, early_stopping_rounds=None, callbacks=None
            )
            probe.fit(train.X, train.y, sample_weight=train.weight)
            intercept = probe.predict(take_rows(train.X, FIRST_ROW), output_margin=True)[0]
            self.model.set_params(base_score=probe.intercept_.tolist())
            params["base_margin"] = margin(train, intercept)
            if validation is not None:
                params["base_margin_eval_set"] = [margin(validation, intercept)]
        self.model.fit(train.X, train.y, **params)
