"""scikit-learn's meta-estimators that hand labels or weights on to the models that they hold."""

from typing import Any

from ._adapter import Adapter
from ._routing import requested, routing_is_on


class WrapperAdapter(Adapter):
    """Its one model gets the labels as they come."""

    serves = (
        ("sklearn.model_selection", "FixedThresholdClassifier"),
        ("sklearn.model_selection", "TunedThresholdClassifierCV"),
        ("sklearn.feature_selection", "RFE"),
    )

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.encodes_labels = Adapter.of(model.estimator).last.encodes_labels


class CalibrationAdapter(WrapperAdapter):
    serves = (("sklearn.calibration", "CalibratedClassifierCV"),)  # type: ignore[assignment]

    def takes(self, argument: str) -> bool:
        """scikit-learn only warns if the weights reach the calibration and not the model."""
        inner = self.model.estimator  # None is a linear SVM, which takes weights
        if argument != "sample_weight" or inner is None or not Adapter.of(inner).trains:
            return super().takes(argument)
        named = Adapter(inner).takes(argument)
        return named or (routing_is_on() and argument in requested(inner))


class SearchAdapter(WrapperAdapter):
    serves = (  # type: ignore[assignment]
        ("sklearn.model_selection", "GridSearchCV"),
        ("sklearn.model_selection", "RandomizedSearchCV"),
    )

    def takes(self, argument: str) -> bool:
        return _hands_on(argument, [self.model.estimator])


class EnsembleAdapter(Adapter):
    serves = tuple(
        ("sklearn.ensemble", kind + role)
        for kind in ("Voting", "Stacking")
        for role in ("Classifier", "Regressor")
    )

    def takes(self, argument: str) -> bool:
        return _hands_on(argument, [each for _, each in self.model.estimators if each != "drop"])


class TransformedTargetAdapter(Adapter):
    serves = (("sklearn.compose", "TransformedTargetRegressor"),)

    def takes(self, argument: str) -> bool:
        inner = self.model.regressor  # None is a linear regression, which takes weights
        return _hands_on(argument, [] if inner is None else [inner])


def _hands_on(argument: str, models: list[Any]) -> bool:
    """Only weights are handed on, and by scikit-learn, which knows none of our adapters."""
    return argument == "sample_weight" and all(Adapter.of(m).weighs_unaided() for m in models)
