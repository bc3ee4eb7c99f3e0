"""What every algorithm does with its main model: check it, and predict through it."""

import warnings
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._base import Classifier, Estimator
from .._inner import Adapter, add_requests_of
from .._rows import Rows
from .._targets import Classes
from .._validation import in_order, n_rows
from ..bias import sees_only_a_shortcut


def check_role(main: Adapter, role: str = "main") -> None:
    main = main if main.trains else Adapter.of(main.model.estimator).last
    kind = get_tags(main.model).estimator_type if hasattr(main.model, "__sklearn_tags__") else None
    if kind not in (None, "classifier"):
        raise ValueError(f"The {role} model must be a classifier, and {main.name} is a {kind}.")
    if role == "main" and sees_only_a_shortcut(main.model):
        message = f"The main model, {main.name}, is a bias model: it sees only a shortcut."
        warnings.warn(f"{message} Are bias and main the wrong way round?", stacklevel=5)


def main_has_probabilities(self: Any) -> bool:
    main = getattr(self, "main_", self.main)
    return main is None or hasattr(main, "predict_proba")


class HoldsMain(MetaEstimatorMixin, Estimator):
    """An estimator whose ``main`` is fitted as ``main_``, and makes its predictions."""

    main: Any
    main_: Any
    _columns: list[Any] | None = None

    def get_metadata_routing(self) -> MetadataRequest:
        """Return this estimator's own requests, with those of the main model's ``fit``."""
        return add_requests_of(self.main, super().get_metadata_routing())

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the main model was fitted on."""
        return self.main_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns that the main model was fitted on."""
        return self.main_.feature_names_in_

    def _default_code(self, name: str) -> str:
        models = {"bias": "HypothesisOnly()", "main": "BertNLI()", "first": "BertNLI()"}
        return models.get(name, "...")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "main_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = [
            get_tags(model).input_tags
            for model in self.get_params(deep=False).values()
            if hasattr(model, "__sklearn_tags__")
        ]
        tags.input_tags.sparse = bool(inner) and all(each.sparse for each in inner)
        tags.input_tags.allow_nan = bool(inner) and all(each.allow_nan for each in inner)
        tags.input_tags.string = self.main is None or any(each.string for each in inner)
        return tags


class MainClassifier(HoldsMain, Classifier):
    """Base of the algorithms that classify."""

    _takes_frozen: ClassVar = False

    def predict(self, X: Any) -> np.ndarray:
        """Return the main model's label for each row."""
        check_is_fitted(self)
        if self._kind != Classes.name:
            return self._target.decide(self.predict_proba(X))
        if n_rows(X) == 0:
            return self.classes_[:0]
        return Adapter.of(self.main_).predict(in_order(X, self._columns), self.classes_)

    @available_if(main_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``."""
        check_is_fitted(self)
        if n_rows(X) == 0:
            return np.empty((0, len(self.classes_)))
        main = Adapter.of(self.main_)
        proba, labels = main.predict_proba(in_order(X, self._columns)), main.labels(self.classes_)
        if self._kind != Classes.name:
            return self._target.on(X).select(proba, labels, "main")
        proba = np.asarray(proba)[:, np.argsort(labels)]
        # Single precision sums to 1 too roughly for scikit-learn's metrics.
        return proba if proba.dtype == float else proba / proba.sum(1, float, keepdims=True)

    @available_if(main_has_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the log-probability of each class, in the order of ``classes_``."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _checked_main(self, seed: int | None) -> Adapter:
        main = self.main
        if main is None:
            from ..neural import BertNLI

            main = BertNLI()
        if not (Adapter.of(main).last.trains or self._takes_frozen):
            raise ValueError(
                "The main model is frozen, so nothing would be trained. SubtractBiasClassifier "
                "debiases a frozen model as it is. To train, pass an unfrozen one; "
                "ReweightClassifier works with any classifier that takes sample_weight."
            )
        main = Adapter.of(main).cloned(seed)
        check_role(main.last)
        self._check_settings(main)
        return main

    def _check_settings(self, main: Adapter) -> None:
        """Refuse a parameter, or a main model, that this algorithm cannot work with."""

    def _validation_rows(self, main: Adapter, train: Rows, X_val: Any, y_val: Any) -> Rows | None:
        if X_val is None and y_val is None:
            return None
        validation = train.validation(in_order(X_val, self._columns), y_val)
        validation.target.encode(validation.y, "y_val")
        if main.takes("X_val"):
            return validation
        message = f"X_val is not used: {main.last.name} takes no validation rows."
        warnings.warn(message, stacklevel=4)
        return None
