"""A model that is already fitted."""

from typing import Any

from ._adapter import Adapter, Fixed, Request


class FrozenAdapter(Fixed):
    serves = (("sklearn.frozen", "FrozenEstimator"),)

    @property
    def thawed(self) -> Any:
        return self.model.estimator

    def _check_columns(self, X: Any) -> None:
        Adapter.of(self.model.estimator)._check_columns(X)

    def check(self, request: Request) -> None:
        """Nothing is fitted, but classes must not pass for several labels, nor the reverse."""
        inner = Adapter.of(self.model.estimator).last
        target, declared = request.train.target, getattr(inner.model, "_target", None)
        has_labels = declared.is_multi_label if declared else inner.takes_labels()
        if declared and has_labels and not target.is_multi_label:
            raise ValueError(
                f"The frozen {inner.name} predicts several labels a row, and y has one value a "
                "row. Give y as a 0/1 matrix of its labels."
            )
        if target.is_multi_label and not has_labels and hasattr(inner.model, "__sklearn_tags__"):
            raise ValueError(
                f"The frozen {inner.name} predicts one class a row, and y has several labels a "
                "row. Fit it on the 0/1 matrix, if need be inside OneVsRestClassifier."
            )
