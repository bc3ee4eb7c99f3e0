"""What an algorithm asks of an inner model, and how a scikit-learn classifier is given it."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from sklearn import clone
from sklearn.utils.validation import has_fit_parameter

from .._rows import Rows
from .._validation import encode_labels
from ._routing import without_aliases


@dataclass(frozen=True)
class Request:
    """One fit. With no ``objective``, the loss is the cross-entropy of logits plus offset."""

    train: Rows
    validation: Rows | None = None
    objective: Any = None
    seed: int | None = None  # for a model that has no random_state
    params: Mapping[str, Any] = field(default_factory=dict)  # the user's own, for the model's fit

    def with_rows(self, change: Callable[[Rows], Rows]) -> "Request":
        validation = self.validation and change(self.validation)
        return replace(self, train=change(self.train), validation=validation)


class Adapter:
    """Fits a model that follows scikit-learn's conventions. A subclass serves another kind."""

    # The classes served, as (module, name), so that no library is imported only to test for it.
    serves: ClassVar[tuple[tuple[str, str], ...]] = ()
    _all: ClassVar[list[type["Adapter"]]] = []

    encodes_labels = False  # whether the model needs the labels 0, 1, 2, ...
    trains = True

    def __init_subclass__(cls) -> None:
        Adapter._all.append(cls)

    def __init__(self, model: Any) -> None:
        self.model = model
        self.name = type(model).__name__

    @staticmethod
    def of(model: Any) -> "Adapter":
        for adapter in Adapter._all:
            for module, name in adapter.serves:
                if isinstance(model, getattr(sys.modules.get(module), name, ())):
                    return adapter(model)
        return Adapter(model)

    @property
    def last(self) -> "Adapter":
        """The adapter of the classifier itself, which may be the last step of a Pipeline."""
        return self

    def takes(self, argument: str) -> bool:
        """Whether the model can be given "sample_weight", "offset" or "X_val"."""
        return has_fit_parameter(self.model, argument)

    def weighs_unaided(self) -> bool:
        """Whether ``fit(X, y, sample_weight=...)`` works with no adapter in between."""
        return self.takes("sample_weight")

    def cloned(self, seed: int | None) -> "Adapter":
        """Clone the model, and give ``seed`` to each of its parts whose own seed is None."""
        model = clone(self.model)
        params = {} if seed is None else model.get_params()
        seeds = [name for name in params if name.rpartition("__")[2] == "random_state"]
        return type(self)(model.set_params(**{n: seed for n in seeds if params[n] is None}))

    def check(self, request: Request) -> None:
        """Raise now what ``fit`` would raise later. The rows' ``X`` may be None."""
        self._check_objective(request)
        if request.train.offset is not None and not self.takes("offset"):
            raise ValueError(
                f"{self.name} takes no offset on its logits, so it cannot be the main model "
                "here. Use ReweightClassifier, which needs only sample_weight, or a main model "
                "that takes one: OffsetLogisticRegression, BertNLI, XGBClassifier, LGBMClassifier "
                "or a skorch NeuralNetClassifier."
            )
        if request.train.weight is not None and not self.takes("sample_weight"):
            raise ValueError(
                f"{self.name}.fit takes no sample_weight, or holds a model that takes none, "
                "and the rows' weights would be lost. Use a classifier that takes them."
            )
        for name in self._arguments(request).keys() & without_aliases(self.model, request.params):
            raise ValueError(f"{name} cannot be passed to {self.name}.fit: the algorithm sets it.")
        if hasattr(self.model, "_check_before_fit"):
            self.model._check_before_fit(request.train, request.validation)

    def fit(self, request: Request) -> Any:
        """Fit the model in place, and return it. ``check`` has passed."""
        request = replace(request, params=without_aliases(self.model, request.params))
        request = self._with_hard_targets(request)
        if self.encodes_labels:
            classes = np.unique(request.train.y)
            request = request.with_rows(
                lambda rows: replace(rows, y=encode_labels(rows.y, classes))
            )
        self._fit(request)
        return self.model

    def labels(self, trained_on: np.ndarray) -> np.ndarray:
        """The user's label for each column of ``predict_proba``, given the sorted training ones."""
        if self.last.encodes_labels:
            return trained_on
        return np.asarray(getattr(self.model, "classes_", trained_on))

    def predict(self, X: Any, classes: np.ndarray) -> np.ndarray:
        predicted = np.asarray(self.model.predict(X))
        encoded = self.last.encodes_labels
        return classes[predicted.astype(int) if encoded else encode_labels(predicted, classes)]

    def _check_objective(self, request: Request) -> None:
        if request.objective is not None:
            raise ValueError(
                f"{request.objective.feature} needs BertNLI, DecomposableAttention or ESIM as the "
                f"main model, since {self.name} cannot train with another loss. "
                f"{request.objective.remedy}"
            )

    def _fit(self, request: Request) -> None:
        train = request.train
        self.model.fit(train.X, train.y, **self._arguments(request), **request.params)

    def _arguments(self, request: Request) -> dict[str, Any]:
        """The arguments of the model's ``fit`` that carry the request."""
        given = {"sample_weight": request.train.weight, "offset": request.train.offset}
        if (rows := request.validation) is not None:
            given |= {"X_val": rows.X, "y_val": rows.y}
            given |= {"sample_weight_val": rows.weight, "offset_val": rows.offset}
        return {name: value for name, value in given.items() if value is not None}

    def _with_hard_targets(self, request: Request) -> Request:
        """Soft cross-entropy is ordinary training on each row once for each class, with weights."""
        if "soft_targets" not in request.train.columns:
            return request
        classes = np.unique(request.train.y)

        def repeated(rows: Rows) -> Rows:
            weight = rows.columns["soft_targets"] * rows.weight_or_ones()[:, None]
            X = rows.take(np.repeat(np.arange(len(rows.y)), len(classes))).X
            return Rows(X, np.tile(classes, len(rows.y)), weight.ravel())

        return request.with_rows(repeated)
