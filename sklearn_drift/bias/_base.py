"""What every bias model shares."""

from abc import ABCMeta, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.pipeline import Pipeline
from sklearn.utils import InputTags, Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._base import Classifier, all_or_nothing
from .._inner import Adapter, Request, predict_aligned
from .._rows import Rows
from .._targets import Classes, Discrete, Labels
from .._validation import draw_seed, n_rows
from ..feature_extraction import BiasedFeatureExtractor
from ._defaults import LOGISTIC_CODE, behind_tfidf, logistic_regression

_MOST_DENSE_FEATURES, _MOST_DENSE_NUMBERS = 2_000, 100_000_000


class BiasClassifier(Classifier, metaclass=ABCMeta):
    """A classifier that is defined by its probabilities."""

    _kinds: ClassVar[tuple[type[Discrete], ...]] = (Classes, Labels)

    @abstractmethod
    def _check_before_fit(self, train: Rows, validation: Rows | None = None) -> None:
        """Refuse bad settings and rows before any fold is fitted. ``train.X`` may be None."""

    @abstractmethod
    def _fit(self, train: Rows, seed: int | None) -> None:
        """Set the fitted attributes, other than ``classes_``."""

    @abstractmethod
    def _predict_proba(self, X: Any) -> np.ndarray:
        """Return floored probabilities for one row or more."""

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the bias model.

        Parameters
        ----------
        X : list, array or frame
            The whole rows, of which the model takes its part.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            The classes, or a 0/1 matrix of labels.
        sample_weight : array-like of shape (n_samples,), optional
            Goes to the classifier, or to the last step of a Pipeline.
        """
        train = self._training_rows(X, y, sample_weight)
        self._check_before_fit(train)
        self._frequencies = train.frequencies()
        self._fit(train, draw_seed(getattr(self, "random_state", None)))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``."""
        check_is_fitted(self)
        if n_rows(X) == 0:
            return np.empty((0, len(self.classes_)))
        return self._predict_proba(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the log-probability of each class, which is always finite."""
        with np.errstate(divide="ignore"):  # past a row's last option
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable label of each row."""
        proba = self.predict_proba(X)
        return self._target.decide(proba, X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


class ExtractorClassifier(BiasClassifier):
    """An extractor, and the classifier ``estimator`` behind it."""

    estimator: Any

    @abstractmethod
    def _make_extractor(self) -> Any:
        """Return the unfitted extractor."""

    def _check_before_fit(self, train: Rows, validation: Rows | None = None) -> None:
        extractor = self._make_extractor()
        if isinstance(extractor, BiasedFeatureExtractor):
            extractor._check_before_fitting(train.X, type(self).__name__)
        if self.estimator is not None:
            check_inner(self.estimator, replace(train, X=None))

    def _fit(self, train: Rows, seed: int | None) -> None:
        self.extractor_ = Adapter.of(self._make_extractor()).cloned(seed).model
        features = self.extractor_.fit_transform(train.X, train.y)
        if issparse(features) and self._needs_dense():
            _check_dense_size(features.shape, type(self.estimator).__name__)
        self.estimator_ = self._fit_estimator(replace(train, X=self._usable(features)), seed)

    def _fit_estimator(self, train: Rows, seed: int | None) -> Any:
        estimator = self.estimator
        if estimator is None:
            estimator = logistic_regression()
            # In single precision, the solver's line search fails before it has converged.
            if getattr(train.X, "dtype", None) == np.float32:
                train = replace(train, X=train.X.astype(np.float64))
        if _is_text(train.X) and _needs_vectorizer(estimator):
            estimator = behind_tfidf(estimator)
        return fit_clone(estimator, train, seed)

    def _predict_proba(self, X: Any) -> np.ndarray:
        features = self._usable(self.extractor_.transform(X))
        return predict_aligned(self.estimator_, features, self._target, self._frequencies)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the extractor was fitted on."""
        return self.extractor_.n_features_in_

    def _needs_dense(self) -> bool:
        return self.estimator is not None and not input_tags(self.estimator).sparse

    def _usable(self, features: Any) -> Any:
        return features.toarray() if issparse(features) and self._needs_dense() else features

    def _default_code(self, name: str) -> str:
        return LOGISTIC_CODE if name == "estimator" else "..."

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = input_tags(self._make_extractor())
        return tags


def check_inner(estimator: Any, train: Rows) -> None:
    """Raise now what fitting ``estimator``, or asking it for probabilities, would raise later."""
    if isinstance(estimator, type) or not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"estimator must be a classifier with predict_proba, such as LogisticRegression(), "
            f"and {estimator!r} is not. CalibratedClassifierCV gives probabilities to any other."
        )
    Adapter.of(estimator).check(Request(train))


def fit_clone(estimator: Any, train: Rows, seed: int | None) -> Any:
    # A stock skorch net has no random_state for an algorithm to set, so its seed is fixed here.
    return Adapter.of(estimator).cloned(seed).fit(Request(train, seed=seed or 0))


def input_tags(estimator: Any) -> InputTags:
    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
        return InputTags()
    return get_tags(estimator).input_tags


def _check_dense_size(shape: tuple[int, int], name: str) -> None:
    if shape[1] > _MOST_DENSE_FEATURES and shape[0] * shape[1] > _MOST_DENSE_NUMBERS:
        raise ValueError(
            f"{name} takes only dense input, and {shape[0]:,} rows of {shape[1]:,} features are "
            f"past the limit of {_MOST_DENSE_NUMBERS:,} numbers. Use a classifier of sparse input, "
            "such as the default one, or merge the rare categories."
        )


def _is_text(features: Any) -> bool:
    flat = isinstance(features, list | tuple) or len(getattr(features, "shape", ())) == 1
    return flat and isinstance(next(iter(features)), str)


def _needs_vectorizer(estimator: Any) -> bool:
    takes = input_tags(estimator)
    reads_text = takes.string and not takes.categorical  # XGBoost's strings are categories
    return not isinstance(estimator, Pipeline) and takes.sparse and not reads_text
