"""What an algorithm asks of an inner model, and how a scikit-learn classifier is given it."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn import clone
from sklearn.utils import compute_class_weight, get_tags
from sklearn.utils.validation import has_fit_parameter

from .._predictions import is_estimator, is_model, output_of
from .._rows import Rows
from .._targets import Discrete, chooses
from .._validation import encode_labels, take_rows
from ._per_label import fit_per_label, one_label
from ._routing import without_aliases
from ._soft_targets import as_weighted_rows

_NO_CLASS_WEIGHTS = {"class_weight": None, "scale_pos_weight": 1, "is_unbalance": False}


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

    def take(self, positions: np.ndarray) -> "Request":
        """Keep some training rows, and their part of each parameter that has a value a row."""
        params = {
            name: take_rows(value, positions) if _has_rows(value, len(self.train.y)) else value
            for name, value in self.params.items()
        }
        return replace(self, train=self.train.take(positions), params=params)


def _has_rows(value: Any, count: int) -> bool:
    shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
    return shape[:1] == (count,)


class Adapter:
    """Fits a model that follows scikit-learn's conventions. A subclass serves another kind."""

    # The classes served, as (module, name), so that no library is imported only to test for it.
    serves: ClassVar[tuple[tuple[str, str], ...]] = ()
    _all: ClassVar[list[type["Adapter"]]] = []

    encodes_labels = False  # whether the model needs the labels 0, 1, 2, ...
    takes_objectives = False  # and with them, soft targets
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
        return Adapter(model) if is_estimator(model) or not is_model(model) else Fixed(model)

    @property
    def last(self) -> "Adapter":
        """The adapter of the classifier itself, which may be the last step of a Pipeline."""
        return self

    @property
    def thawed(self) -> Any:
        """The model; for a frozen one, the estimator within it."""
        return self.model

    def takes(self, argument: str) -> bool:
        """Whether the model can be given "sample_weight", "offset" or "X_val"."""
        return has_fit_parameter(self.model, argument)

    def takes_labels(self) -> bool:
        """Whether one model takes several labels a row. If not, each label gets a clone."""
        tags = get_tags(self.model) if hasattr(self.model, "__sklearn_tags__") else None
        if tags is None or tags.classifier_tags is None:
            return False
        return tags.classifier_tags.multi_label or tags.target_tags.multi_output

    def weighs_unaided(self) -> bool:
        """Whether ``fit(X, y, sample_weight=...)`` works with no adapter in between."""
        return self.takes("sample_weight")

    def is_trained_already(self) -> bool:
        """Whether ``fit`` learns nothing, and so is not worth caching."""
        return not self.trains

    def cloned(self, seed: int | None) -> "Adapter":
        """Clone the model, and give ``seed`` to each of its parts whose own seed is None."""
        model = self._clone()
        params = {} if seed is None else model.get_params()
        seeds = [name for name in params if name.rpartition("__")[2] == "random_state"]
        return type(self)(model.set_params(**{n: seed for n in seeds if params[n] is None}))

    def check(self, request: Request) -> None:
        """Raise now what ``fit`` would raise later. The rows' ``X`` may be None."""
        self._check_objective(request)
        self._check_target(request.train.target)
        if request.train.offset is not None and not self.takes("offset"):
            raise ValueError(
                f"{self.name} takes no offset on its logits, so it cannot be the main model "
                "here. Use SubtractBiasClassifier, which needs only probabilities; "
                "ReweightClassifier, which needs only sample_weight; or a main model that takes "
                "an offset: OffsetLogisticRegression, BertNLI, XGBClassifier, LGBMClassifier or a "
                "skorch NeuralNetClassifier."
            )
        if request.train.weight is not None and not self.takes("sample_weight"):
            raise ValueError(
                f"{self.name}.fit takes no sample_weight, or holds a model that takes none, "
                "and the rows' weights would be lost. Use a classifier that takes them. With no "
                "weights of your own, SubtractBiasClassifier needs none."
            )
        for name in self._arguments(request).keys() & without_aliases(self.model, request.params):
            raise ValueError(f"{name} cannot be passed to {self.name}.fit: the algorithm sets it.")
        if "soft_targets" in request.train.columns:
            for name, value in self.model.get_params().items():
                if "__" in name and value and name.rpartition("__")[2] in _NO_CLASS_WEIGHTS:
                    raise ValueError(
                        f"With soft targets, {name} would weigh the wrong rows. Leave it unset, "
                        'and pass sample_weight=compute_sample_weight("balanced", y) to fit.'
                    )
        if hasattr(self.model, "_check_before_fit"):
            self.model._check_before_fit(request.train, request.validation)

    def fit(self, request: Request) -> Any:
        """Return the fitted model, which is ``model`` itself unless each label needs its own."""
        if request.train.target.is_multi_label and not self.takes_labels():
            return fit_per_label(self.model, request.train, partial(self._fit_label, request))
        request = replace(request, params=without_aliases(self.model, request.params))
        if "soft_targets" in request.train.columns and not self.takes_objectives:
            return self._fit_soft_targets(request)
        if self.encodes_labels and request.train.y.ndim == 1:
            classes = np.unique(request.train.y)
            request = request.with_rows(
                lambda rows: replace(rows, y=encode_labels(rows.y, classes))
            )
        self._fit(request)
        return self.model

    def labels(self, trained_on: np.ndarray) -> Any:
        """The user's label for each column of ``predict_proba``, given the sorted training ones.

        A model that has several outputs, as a forest can, gives a list with the classes of each.
        """
        found = getattr(self.model, "classes_", trained_on)
        if isinstance(found, list) and np.ndim(found[0]):
            return found
        return trained_on if self.last.encodes_labels else np.asarray(found)

    def class_weights(self, rows: Rows) -> np.ndarray:
        """What the model's own settings would multiply each row's weight by."""
        settings = self.model.get_params(deep=False)
        classes, codes = np.unique(rows.y, return_inverse=True)
        chosen = "balanced" if settings.get("is_unbalance") else settings.get("class_weight")
        chosen = "balanced" if chosen == "balanced_subsample" else chosen
        by_class = compute_class_weight(
            chosen, classes=classes, y=rows.y, sample_weight=rows.weight
        )
        if len(classes) == 2:
            by_class[1] *= settings.get("scale_pos_weight") or 1
        return by_class[codes]

    def predict_proba(self, X: Any) -> Any:
        self._check_columns(X)
        return output_of(self.model, "predict_proba", X)

    def predict(self, X: Any, classes: np.ndarray) -> np.ndarray:
        self._check_columns(X)
        predicted = np.asarray(self.model.predict(X))
        encoded = self.last.encodes_labels
        return classes[predicted.astype(int) if encoded else encode_labels(predicted, classes)]

    def _clone(self) -> Any:
        return clone(self.model)

    def _check_columns(self, X: Any) -> None:
        """Refuse columns that the fitted model would mistake for those that it knows."""

    def _check_target(self, target: Any) -> None:
        if target.has_options and not chooses(self.model):
            raise target.refusal(self.name)
        if isinstance(target, Discrete) and hasattr(self.model, "_check_kind"):
            self.model._check_kind(type(target))

    def _check_objective(self, request: Request) -> None:
        if request.objective is not None:
            raise ValueError(
                f"{request.objective.feature} needs BertNLI, DecomposableAttention or ESIM as the "
                f"main model, or ImageClassifier, since {self.name} cannot train with another "
                f"loss. {request.objective.remedy}"
            )

    def _fit(self, request: Request) -> None:
        train = request.train
        self.model.fit(train.X, self._y(train), **self._arguments(request), **request.params)

    def _y(self, rows: Rows) -> Any:
        """Only our own models keep the names of several labels."""
        return rows.target.as_given(rows.y) if hasattr(self.model, "_kinds") else rows.y

    def _fit_label(self, request: Request, label: int) -> Any:
        return self.cloned(None).fit(request.with_rows(partial(one_label, label=label)))

    def _arguments(self, request: Request) -> dict[str, Any]:
        """The arguments of the model's ``fit`` that carry the request."""
        given = {"sample_weight": request.train.weight, "offset": request.train.offset}
        if (rows := request.validation) is not None:
            given |= {"X_val": rows.X, "y_val": self._y(rows)}
            given |= {"sample_weight_val": rows.weight, "offset_val": rows.offset}
        return {name: value for name, value in given.items() if value is not None}

    def _fit_soft_targets(self, request: Request) -> Any:
        """Class weights go by each row's true label, so they are applied before it is repeated."""
        train, settings = request.train, self.model.get_params(deep=False)
        train = replace(train, weight=train.weight_or_ones() * self.class_weights(train))
        own = {name: settings[name] for name in _NO_CLASS_WEIGHTS if settings.get(name)}
        self.model.set_params(**{name: _NO_CLASS_WEIGHTS[name] for name in own})
        repeat = partial(as_weighted_rows, classes=np.unique(train.y), seed=request.seed or 0)
        self.fit(replace(request, train=train).with_rows(repeat))
        return self.model.set_params(**own)


class Fixed(Adapter):
    """A model that is used as it is, such as a function of the rows."""

    trains = False

    def cloned(self, seed: int | None) -> Adapter:
        return self

    def check(self, request: Request) -> None:
        """Nothing is fitted."""

    def fit(self, request: Request) -> Any:
        return self.model
