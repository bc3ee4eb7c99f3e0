"""This library's neural models, which can train with any objective."""

from inspect import getfullargspec, unwrap

from ._adapter import Adapter, Request


class NeuralAdapter(Adapter):
    serves = (("sklearn_drift.neural.training", "NeuralClassifier"),)
    takes_objectives = True

    def takes(self, argument: str) -> bool:
        # A subclass's fit may hand everything on to ours as **kwargs.
        return super().takes(argument) or bool(getfullargspec(unwrap(self.model.fit)).varkw)

    def is_trained_already(self) -> bool:
        return self.model.max_epochs == 0

    def _check_objective(self, request: Request) -> None:
        if self.model.loss is not None and (request.objective or request.train.columns):
            raise ValueError(
                "With these settings the algorithm has its own loss: leave loss=None in main."
            )

    def _fit(self, request: Request) -> None:
        from ..neural.training import handing_over

        with handing_over(self.model, request.objective, [request.train, request.validation]):
            super()._fit(request)
