"""A model that is already fitted."""

from typing import Any

from .._targets import Classes, Labels
from ._adapter import Adapter, Request


class FrozenAdapter(Adapter):
    serves = (("sklearn.frozen", "FrozenEstimator"),)
    trains = False

    def cloned(self, seed: int | None) -> Adapter:
        return self

    def _check_columns(self, X: Any) -> None:
        Adapter.of(self.model.estimator)._check_columns(X)

    def check(self, request: Request) -> None:
        """Nothing is fitted, but classes must not pass for several labels, nor the reverse."""
        inner = Adapter.of(self.model.estimator).last
        has_labels = getattr(inner.model, "_kind", None) == Labels.name
        if has_labels and isinstance(request.train.target, Classes):
            raise ValueError(
                f"The frozen {inner.name} predicts several labels a row, and y has one value a "
                "row. Give y as a 0/1 matrix of its labels."
            )
        if isinstance(request.train.target, Labels):
            kind = getattr(inner.model, "_kind", Labels.name if inner.takes_labels() else None)
            if kind != Labels.name and hasattr(inner.model, "__sklearn_tags__"):
                raise ValueError(
                    f"The frozen {inner.name} predicts one class a row, and y has several labels "
                    "a row. Fit it on the 0/1 matrix, if need be inside OneVsRestClassifier."
                )

    def fit(self, request: Request) -> Any:
        return self.model
