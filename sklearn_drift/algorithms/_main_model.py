"""What every algorithm does with its main model: check it, and predict through it."""

import os
import warnings
from collections.abc import Iterator
from os import PathLike
from pathlib import PureWindowsPath
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._base import Classifier, Estimator
from .._inner import Adapter, add_requests_of
from .._rows import Rows
from .._validation import in_order, n_rows
from ..bias import sees_only_a_shortcut

_PATH_SETTINGS = ("model", "embeddings", "memory", "checkpoint_dir")


def check_role(main: Adapter, role: str = "main") -> None:
    main = Adapter.of(main.thawed).last
    kind = get_tags(main.model).estimator_type if hasattr(main.model, "__sklearn_tags__") else None
    if kind not in (None, "classifier"):
        raise ValueError(f"The {role} model must be a classifier, and {main.name} is a {kind}.")
    if role == "main" and sees_only_a_shortcut(main.model):
        message = f"The main model, {main.name}, is a bias model: it sees only a shortcut."
        warnings.warn(f"{message} Are bias and main the wrong way round?", stacklevel=5)


def main_has_probabilities(self: Any) -> bool:
    main = getattr(self, "main_", self.main)
    return main is None or isinstance(main, str) or hasattr(main, "predict_proba")


def describe(model: Any) -> str:
    """A model as code on one line, without the folders that its paths are in."""
    text = repr(model)
    for path in sorted(_paths(model), key=len, reverse=True):
        text = text.replace(repr(path), repr(PureWindowsPath(path).name))  # it splits on / and \
    return " ".join(text.split())


def _paths(value: Any, setting: str = "") -> Iterator[str]:
    """The settings that name a file or a folder. A term may only look like one."""
    if isinstance(value, PathLike):
        yield PureWindowsPath(value).as_posix()
    elif isinstance(value, str):
        is_path = value.startswith(("/", "~", ".")) or PureWindowsPath(value).anchor
        if is_path and (setting in _PATH_SETTINGS or (setting and os.path.exists(value))):
            yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _paths(each)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        for name, each in value.get_params(deep=False).items():
            yield from _paths(each, name)


class HoldsMain(MetaEstimatorMixin, Estimator):
    """An estimator whose ``main`` is fitted as ``main_``, and makes its predictions."""

    main: Any
    main_: Any
    _columns: list[Any] | None = None
    _subtracted = False  # whether it is itself the main model of a subtraction

    def get_metadata_routing(self) -> MetadataRequest:
        """Return this estimator's own requests, with those of the main model's ``fit``."""
        return add_requests_of(self.main, super().get_metadata_routing())

    def save_pretrained(self, folder: str | PathLike[str], *, drop_in: bool = False) -> None:
        """Write a transformers checkpoint that predicts what this estimator does, or refuse.

        The main model must be a :class:`BertNLI` or a :class:`BertChoice`, whose method of this
        name describes the arguments. The model card names the shortcut and the method.
        """
        self._export(folder, drop_in, None, self._subtracted)

    def _export(self, folder: Any, drop_in: bool, notes: Any, subtracted: bool) -> None:
        check_is_fitted(self)
        self._exportable()._export(folder, drop_in, notes or self._notes(), subtracted)

    def _exportable(self) -> Any:
        """The transformer that alone predicts what this estimator does."""
        if isinstance(self.main_, Pipeline) and hasattr(self.main_[-1], "save_pretrained"):
            raise ValueError(
                "A checkpoint cannot hold the earlier steps of the Pipeline. Write its last step "
                "with main_[-1].save_pretrained, and run the others in your server."
            )
        if not hasattr(self.main_, "_export"):
            raise ValueError(
                f"{type(self.main_).__name__} is not a transformers model. Store this estimator "
                "with joblib.dump, or main_ in its own library's format."
            )
        return self.main_

    def _notes(self) -> dict[str, str]:
        """What the model card says of this estimator."""
        own = {
            n: v for n, v in self.get_params(deep=False).items() if isinstance(v, int | float | str)
        }
        left_out = ("main", "bias", "memory", "n_jobs", "verbose")
        settings = ", ".join(f"{name}={own[name]!r}" for name in own if name not in left_out)
        shortcut = (
            "the attribute given to fit" if has_fit_parameter(self, "attribute") else "unnamed"
        )
        return {"Shortcut": shortcut, "Method": f"{type(self).__name__}({settings})"}

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the main model was fitted on."""
        return self.main_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns that the main model was fitted on."""
        return self.main_.feature_names_in_

    def _default_code(self, name: str) -> str:
        models = {"bias": "HypothesisOnly()", "main": "BertNLI()", "first": "BertNLI()"}
        return models.get(name, "...")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "main_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = [
            get_tags(model).input_tags
            for model in self.get_params(deep=False).values()
            if hasattr(model, "__sklearn_tags__")
        ]
        tags.input_tags.sparse = bool(inner) and all(each.sparse for each in inner)
        tags.input_tags.allow_nan = bool(inner) and all(each.allow_nan for each in inner)
        tags.input_tags.string = self.main is None or any(each.string for each in inner)
        return tags


class MainClassifier(HoldsMain, Classifier):
    """Base of the algorithms that classify."""

    _takes_frozen: ClassVar = False

    def predict(self, X: Any) -> np.ndarray:
        """Return the main model's label for each row."""
        check_is_fitted(self)
        if not self._target.one_class_a_row:
            return self._target.decide(self.predict_proba(X), X)
        if n_rows(X) == 0:
            return self.classes_[:0]
        return Adapter.of(self.main_).predict(in_order(X, self._columns), self.classes_)

    @available_if(main_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``."""
        check_is_fitted(self)
        if n_rows(X) == 0:
            return self._widened(np.empty((0, len(self.classes_))))
        main = Adapter.of(self.main_)
        proba, labels = main.predict_proba(in_order(X, self._columns)), main.labels(self.classes_)
        if not self._target.one_class_a_row:
            return self._widened(self._target.on(X).select(proba, labels, "main"))
        proba = np.asarray(proba)[:, np.argsort(labels)]
        # Single precision sums to 1 too roughly for scikit-learn's metrics.
        return proba if proba.dtype == float else proba / proba.sum(1, float, keepdims=True)

    @available_if(main_has_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the log-probability of each class, in the order of ``classes_``."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _checked_main(self, seed: int | None) -> Adapter:
        main = self.main
        if main is None:
            from ..neural import BertNLI

            main = BertNLI()
        if isinstance(main, str):
            raise ValueError(
                f"main must be a model, not {main!r}. Use BertNLI.from_pretrained for a "
                'checkpoint, and SubtractBiasClassifier(main="precomputed") for probabilities.'
            )
        if not (Adapter.of(main).last.trains or self._takes_frozen):
            raise ValueError(
                "The main model is frozen, so nothing would be trained. SubtractBiasClassifier "
                "debiases a frozen model as it is. To train, pass an unfrozen one; "
                "ReweightClassifier works with any classifier that takes sample_weight."
            )
        main = Adapter.of(main).cloned(seed)
        if main.last.is_trained_already() and not self._takes_frozen:
            raise ValueError(
                "The main model has max_epochs=0, so nothing would be trained or debiased. Give it "
                "max_epochs=1, or use SubtractBiasClassifier, which needs no training."
            )
        check_role(main.last)
        self._check_settings(main)
        return main

    def _check_settings(self, main: Adapter) -> None:
        """Refuse a parameter, or a main model, that this algorithm cannot work with."""

    def _validation_rows(self, main: Adapter, train: Rows, X_val: Any, y_val: Any) -> Rows | None:
        if X_val is None and y_val is None:
            return None
        validation = train.validation(in_order(X_val, self._columns), y_val)
        validation.target.encode(validation.y, "y_val")
        if main.takes("X_val"):
            return validation
        message = f"X_val is not used: {main.last.name} takes no validation rows."
        warnings.warn(message, stacklevel=4)
        return None
