"""A bias model for a bias that nobody has named."""

from typing import Any

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags

from .._inner import predict_aligned
from .._rows import Rows
from .._targets import Classes, Labels, Options
from .._validation import check_count
from ._base import BiasClassifier, check_inner, fit_clone, input_tags


class WeakLearner(MetaEstimatorMixin, BiasClassifier):
    """Fit a model that sees everything on so few rows that it learns mostly shortcuts.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``
        Often a copy of the main model. It gets ``X`` in the form that it came in.
    n_samples : int, default=2000
        The rows to draw, in the classes' proportions and with at least one of each. Rows of
        weight 0 are never drawn. With no more rows than this, all are used.
    random_state : int, RandomState or None, default=None
        Seeds the draw, and an ``estimator`` whose own seed is None.

    Attributes
    ----------
    estimator_ : classifier
        The fitted model.
    sample_indices_ : ndarray
        The sorted positions of the rows that it was fitted on.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn_drift import WeakLearner
    >>> X, y = load_iris(return_X_y=True)
    >>> bias = WeakLearner(GaussianNB(), n_samples=6, random_state=0).fit(X, y)
    >>> y[bias.sample_indices_]
    array([0, 0, 1, 1, 2, 2])
    """

    _kinds = (Classes, Labels, Options)

    def __init__(self, estimator: Any, *, n_samples: int = 2000, random_state: Any = None) -> None:
        self.estimator = estimator
        self.n_samples = n_samples
        self.random_state = random_state

    def _check_before_fit(self, train: Rows, validation: Rows | None = None) -> None:
        check_count(self.n_samples, "n_samples")
        n_classes = len(np.unique(train.target.strata(train.y)))
        if self.n_samples < n_classes:
            raise ValueError(
                f"n_samples={self.n_samples} cannot hold a row of each of the {n_classes} classes."
            )
        check_inner(self.estimator, train)

    def _fit(self, train: Rows, seed: int | None) -> None:
        usable = np.flatnonzero(train.weight_or_ones())
        self.sample_indices_ = usable[
            _draw(train.target.strata(train.y)[usable], self.n_samples, seed)
        ]
        sample = train.take(self.sample_indices_)
        self._trained_on = sample.target.seen_in(sample.y).classes
        self.estimator_ = fit_clone(self.estimator, sample, seed)

    def _predict_proba(self, X: Any) -> np.ndarray:
        target, frequencies = self._target.on(X), self._frequencies
        return predict_aligned(self.estimator_, X, target, frequencies, self._trained_on)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the model was fitted on."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns that the model was fitted on."""
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = input_tags(self.estimator)
        return tags


def _draw(y: np.ndarray, n_samples: int, seed: int | None) -> np.ndarray:
    """Return the sorted positions of a stratified sample that holds every class."""
    generator = np.random.default_rng(seed)
    _, codes = np.unique(y, return_inverse=True)
    # Each class's rows are spread over [0, 1) in a random order, and the lowest are taken.
    turn = np.empty(len(y))
    for code, count in enumerate(np.bincount(codes)):
        turn[codes == code] = generator.permutation(count) / count
    return np.sort(np.argsort(turn, kind="stable")[:n_samples])
