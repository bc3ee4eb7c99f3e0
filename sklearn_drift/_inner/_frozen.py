"""A model that is already fitted."""

from typing import Any

from ._adapter import Adapter, Request


class FrozenAdapter(Adapter):
    serves = (("sklearn.frozen", "FrozenEstimator"),)
    trains = False

    def cloned(self, seed: int | None) -> Adapter:
        return self

    def _check_columns(self, X: Any) -> None:
        Adapter.of(self.model.estimator)._check_columns(X)

    def check(self, request: Request) -> None:
        """Nothing is fitted, so nothing can fail."""

    def fit(self, request: Request) -> Any:
        return self.model
