"""A user's own skorch ``NeuralNetClassifier``."""

from copy import copy
from typing import Any

from sklearn import clone

from .._base import stand_in
from ._adapter import Adapter, Request


class SkorchAdapter(Adapter):
    serves = (("skorch", "NeuralNetClassifier"),)
    encodes_labels = True

    def takes(self, argument: str) -> bool:
        return True

    def weighs_unaided(self) -> bool:
        return False

    def cloned(self, seed: int | None) -> Adapter:
        return super().cloned(None)  # it has no random_state, and takes the request's seed

    def _clone(self) -> Any:
        net, callbacks = clone(stand_in(self.model, callbacks=None)), self.model.callbacks
        try:
            net.callbacks = clone(callbacks, safe=False)
        except (TypeError, RuntimeError):  # a TensorBoard or W&B writer, which clones then share
            net.callbacks = [
                (each[0], copy(each[1])) if isinstance(each, tuple) else copy(each)
                for each in callbacks
            ]
        return net

    def check(self, request: Request) -> None:
        from ..neural.training import check_stock_net

        self._check_objective(request)
        if not (target := request.train.target).one_class_a_row:
            raise target.refusal(f"A skorch {self.name}")
        check_stock_net(self.model, request.train)

    def _fit(self, request: Request) -> None:
        from ..neural.training import fit_stock_net

        fit_stock_net(self.model, request.train, request.validation, request.seed, request.params)
