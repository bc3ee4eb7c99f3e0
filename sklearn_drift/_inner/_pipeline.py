"""A Pipeline, whose last step takes the request with no need for metadata requests."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.metadata_routing import MetadataRequest

from .._base import stand_in
from ._adapter import Adapter, Request
from ._routing import add_requests_of, requested, routing_is_on


class PipelineAdapter(Adapter):
    serves = (("sklearn.pipeline", "Pipeline"),)

    @property
    def last(self) -> Adapter:
        return Adapter.of(self.model[-1]).last

    def takes(self, argument: str) -> bool:
        return self.last.takes(argument)

    def takes_labels(self) -> bool:
        return True  # the earlier steps are fitted once, and the last as its own adapter sees fit

    def weighs_unaided(self) -> bool:
        return False

    def check(self, request: Request) -> None:
        for name, step in self.model.steps:
            if hasattr(step, "fit_resample") and (
                request.validation or not request.train.is_plain()
            ):
                raise ValueError(
                    f"The step {name!r} resamples the rows, which would part them from their "
                    "offsets and weights. Resample before calling fit."
                )
        # Only the earlier steps know what X the last one will get.
        train, params = replace(request.train, X=None), self._for_last_step(request.params)
        Adapter.of(self.model[-1]).check(replace(request, train=train, params=params))

    def fit(self, request: Request) -> Any:
        """Run the Pipeline's own ``fit`` and routing, with a stand-in for its last step."""
        pipeline, params, train = self.model, request.params, request.train
        if routing_is_on():
            routed = {name: params[name] for name in requested(pipeline) & params.keys()}
            if train.weight is not None and "sample_weight" in requested(pipeline):
                routed["sample_weight"] = train.weight
        else:
            steps = tuple(f"{name}__" for name, _ in pipeline.steps)
            routed = {name: value for name, value in params.items() if name.startswith(steps)}
        rest = self._for_last_step({name: params[name] for name in params.keys() - routed.keys()})
        name, last = pipeline.steps[-1]
        waiting = _LastStep(pipeline, last, replace(request, params=rest))
        pipeline.steps = [*pipeline.steps[:-1], (name, waiting)]
        pipeline.fit(train.X, train.y, **routed)
        return pipeline

    def _clone(self) -> Any:
        *earlier, (name, last) = self.model.steps
        pipeline = clone(stand_in(self.model, steps=[*earlier, (name, "passthrough")]))
        pipeline.steps[-1] = name, Adapter.of(last).cloned(None).model
        return pipeline

    def _for_last_step(self, params: Any) -> dict[str, Any]:
        prefix = f"{self.model.steps[-1][0]}__"
        return {name.removeprefix(prefix): value for name, value in params.items()}


class _LastStep(BaseEstimator):
    """Gets the transformed rows, fits the true last step on them, and gives it back its place."""

    def __init__(self, pipeline: Any, last: Any, request: Request) -> None:
        self.pipeline, self.last, self.request = pipeline, last, request

    def fit(self, X: Any, y: Any, **routed: Any) -> None:
        steps, train, validation = self.pipeline.steps, self.request.train, self.request.validation
        steps[-1] = steps[-1][0], self.last
        if not (train.is_plain() or np.array_equal(y, train.y)):
            raise ValueError("The Pipeline changed the rows, which parts them from their offsets.")
        if validation is not None and len(steps) > 1:
            validation = replace(validation, X=self.pipeline[:-1].transform(validation.X))
        if train.weight is not None:
            routed.pop("sample_weight", None)  # the rows carry it
        train, params = replace(train, X=X, y=np.asarray(y)), {**self.request.params, **routed}
        request = replace(self.request, train=train, validation=validation, params=params)
        steps[-1] = steps[-1][0], Adapter.of(self.last).fit(request)

    def get_metadata_routing(self) -> MetadataRequest:
        return add_requests_of(self.last, MetadataRequest(owner=type(self.last).__name__))
