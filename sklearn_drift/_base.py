"""What every estimator here shares: stable pickles, and fits that succeed whole or not at all."""

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._rows import Rows
from ._targets import KINDS, Classes, Discrete, Labels, kind_of
from ._validation import check_known_labels
from .persistence import FORMAT_VERSION, restore

_PUBLIC_MODULES = (
    "sklearn_drift",
    "sklearn_drift.feature_extraction",
    "sklearn_drift.metrics",
    "sklearn_drift.inspection",
)

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _public_path(cls: type) -> str | None:
    if cls.__module__.startswith("sklearn_drift."):
        for module in _PUBLIC_MODULES:
            if getattr(import_module(module), cls.__name__, None) is cls:
                return f"{module}:{cls.__name__}"
    return None


class PublicPickleMixin:
    """Pickle by public path and format version, so that private modules can move."""

    def __reduce__(self) -> tuple[Any, ...]:
        kind = _public_path(type(self)) or type(self)
        return restore, (kind, FORMAT_VERSION), self.__getstate__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for version in range(vars(self).pop("_stored_format", FORMAT_VERSION), FORMAT_VERSION):
            self._migrate(version)

    def _migrate(self, version: int) -> None:
        """Bring attributes that were stored in format ``version`` to the next format."""


class Estimator(PublicPickleMixin, BaseEstimator):
    """Base of every estimator in the library."""

    def set_params(self, **params: Any) -> Self:
        """Set parameters, nested ones too, as ``name__parameter``."""
        current = self.get_params(deep=False) | params
        for key in params:
            name, nested, _ = key.partition("__")
            if nested and name in current and current[name] is None:
                raise ValueError(
                    f"Cannot set {key!r} while {name}=None. A nested parameter needs an explicit "
                    f"estimator: write {type(self).__name__}({name}={self._default_code(name)})."
                )
        return super().set_params(**params)

    def _default_code(self, name: str) -> str:
        """The code that spells out what ``name=None`` stands for."""
        return "..."


class HasTarget:
    """An estimator that is fitted on one of several kinds of target."""

    _kinds: ClassVar[tuple[type[Discrete], ...]] = (Classes,)  # those that it can take
    _kind = Classes.name  # the one that it was fitted on
    classes_: np.ndarray

    @property
    def _target(self) -> Discrete:
        return KINDS[self._kind](self.classes_)

    def _training_rows(self, X: Any, y: Any, sample_weight: Any = None) -> Rows:
        """Check the rows, and set ``classes_``."""
        kind = kind_of(y, self)
        self._check_kind(kind)
        return self._learn_target(Rows.checked(X, y, sample_weight, kind))

    def _learn_target(self, rows: Rows) -> Rows:
        rows.target.check_trainable(rows.y)
        self._kind, self.classes_ = rows.target.name, rows.target.classes
        return rows

    def _check_kind(self, kind: type[Discrete]) -> None:
        if kind not in self._kinds:
            raise kind.refusal(type(self).__name__)


class Classifier(HasTarget, ClassifierMixin, Estimator):
    """Base of every classifier in the library."""

    _n_outputs = 0  # the columns of the training rows' probabilities

    def _learn_target(self, rows: Rows) -> Rows:
        rows = super()._learn_target(rows)
        self._n_outputs, self.classes_ = len(self.classes_), rows.target.answers(rows.y)
        return rows

    def _widened(self, values: np.ndarray, fill: float = 0) -> np.ndarray:
        """Give choices the training rows' width, so that folds of them can be concatenated."""
        if (lacking := self._n_outputs - values.shape[1]) <= 0:
            return values
        return np.pad(values, [(0, 0), (0, lacking)], constant_values=fill)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy.

        With several labels, a row is right only if all of them are. Tied options get the credit of
        a random pick.
        """
        return self._accuracy(X, X, y, sample_weight)

    def _accuracy(self, X: Any, rows: Any, y: Any, sample_weight: Any, **params: Any) -> float:
        """``rows`` is ``X``, unless that holds a model's probabilities."""
        check_is_fitted(self)
        target, y = self._target.check(rows, y)
        accuracy = target.accuracy(self, X, y, sample_weight, **params)
        if target.one_class_a_row:
            check_known_labels(y, self.classes_)
        return accuracy

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = Labels in self._kinds
        return tags


def all_or_nothing(fit: _Method) -> _Method:
    """Put an estimator's attributes back if ``fit`` raises, Ctrl-C included."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(_Method, guarded)


def stand_in(estimator: Any, **changes: Any) -> Any:
    """A shallow copy with some attributes changed. ``copy.copy`` would rebuild a neural net."""
    twin = object.__new__(type(estimator))
    vars(twin).update(vars(estimator), **changes)
    return twin
