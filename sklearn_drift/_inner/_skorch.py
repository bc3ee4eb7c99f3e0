"""A user's own skorch ``NeuralNetClassifier``."""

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

    def check(self, request: Request) -> None:
        from ..neural.training import check_stock_net

        self._check_objective(request)
        check_stock_net(self.model, request.train)

    def _fit(self, request: Request) -> None:
        from ..neural.training import fit_stock_net

        fit_stock_net(self.model, request.train, request.validation, request.seed, request.params)
