"""What XGBoost and LightGBM share.

Both libraries take an offset in place of their intercept. So the intercept that the model would
have chosen is found first, added to the offset for training, and left in the fitted model.
"""

from typing import Any

import numpy as np

from .._rows import Rows
from ._adapter import Adapter, Request

FIRST_ROW = np.array([0])


class BoosterAdapter(Adapter):
    _validation_weights: str  # the name of that argument of fit
    _margin_arguments: tuple[str, str]  # for the training rows, and for the validation rows

    def takes(self, argument: str) -> bool:
        return True

    def check(self, request: Request) -> None:
        super().check(request)
        if request.train.offset is None:
            return
        for name in self._unsupported():
            raise ValueError(
                f"{self.name} cannot take an offset with {name}={self.model.get_params()[name]!r}. "
                "Leave that at its default, or use ReweightClassifier or SubtractBiasClassifier."
            )
        if request.params.keys() & {"eval_set", "eval_X"}:
            raise ValueError(
                "An eval_set would be scored without its offsets. Pass X_val and y_val instead."
            )

    def _arguments(self, request: Request) -> dict[str, Any]:
        given: dict[str, Any] = {"sample_weight": request.train.weight}
        if (rows := request.validation) is not None:
            given["eval_set"] = [(rows.X, rows.y)]
            given[self._validation_weights] = None if rows.weight is None else [rows.weight]
        return {name: value for name, value in given.items() if value is not None}

    def _margins(self, request: Request, intercept: Any) -> dict[str, Any]:
        """The offsets on top of the intercept or, if the user gave one, of their own margin."""
        of_train, of_validation = self._margin_arguments
        margins: Any = {of_train: _margin(request.train, intercept, request.params.get(of_train))}
        if request.validation is not None:
            own, *_ = request.params.get(of_validation) or [None]
            margins[of_validation] = [_margin(request.validation, intercept, own)]
        return margins

    def _unsupported(self) -> list[str]:
        """The settings under which the raw score is not a logit that can be offset."""
        raise NotImplementedError


def _margin(rows: Rows, intercept: Any, own: Any) -> np.ndarray:
    """Each row starts from one log-odds or from a logit for each class, as the intercept does."""
    assert rows.offset is not None
    if rows.target.is_multi_label:
        offset = rows.offset
    elif np.size(intercept) == 1:
        offset = rows.offset[:, 1] - rows.offset[:, 0]
    else:
        offset = rows.offset - rows.offset.mean(axis=1, keepdims=True)
    # LightGBM also takes the classes' margins end to end.
    return offset + (intercept if own is None else np.reshape(own, offset.shape, order="F"))
