"""A scorer that does not reward the shortcut."""

import functools
import inspect
import uuid
import warnings
from typing import Any

import joblib
import numpy as np
from sklearn import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRequest

from .._base import PublicPickleMixin
from .._bias_scores import (
    as_bias_model,
    class_frequencies,
    predict_aligned,
    score_rows,
)
from .._rows import Rows
from .._validation import (
    check_count,
    check_labels,
    check_same_length,
    check_weights,
    draw_seed,
    n_rows,
)
from ._labels import check_bias_proba, distinct
from ._weights import check_max_weight, weigh_rows


def make_debiased_scorer(
    bias: Any,
    *,
    scoring: Any = "accuracy",
    cv: Any = 5,
    keep_prior: bool = True,
    max_weight: float = 100,
    random_state: Any = 0,
) -> "DebiasedScorer":
    """Make a scorer that estimates a metric on data where the shortcut says nothing.

    Plain accuracy rewards the shortcut, so a search scored by it turns debiasing off. This scorer
    weights the validation rows with :func:`debiasing_weights`, and needs no shifted data. Its
    bias model is its own, so every candidate of a search gets the same weights.

    Parameters
    ----------
    bias : classifier, extractor or "precomputed"
        Sees only the shortcut. It is cross-fitted on the rows being scored, once for all
        candidates in each process. A :class:`~sklearn.frozen.FrozenEstimator` is used as it is.
        With ``"precomputed"``, ``X_bias`` holds the probabilities.
    scoring : str or callable, default="accuracy"
        Any one scorer that takes ``sample_weight``.
    cv : int, splitter or None, default=5
        The folds of the bias model, within the rows being scored. None scores in sample.
    keep_prior : bool, default=True
        Keep the class frequencies. With False, the classes are balanced too.
    max_weight : float, default=100
        The cap on a row's debiasing weight.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the bias model. None is a fixed seed too.

    Returns
    -------
    DebiasedScorer
        For the ``scoring`` argument of a search or of ``cross_validate``.

    Examples
    --------
    A model that copies a shortcut is right in 90% of these rows, and at chance without it:

    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_drift.metrics import make_debiased_scorer
    >>> y = np.tile([0, 1], 500)
    >>> X = np.where(np.arange(1000) < 900, y, 1 - y)[:, None]
    >>> model = LogisticRegression().fit(X, y)
    >>> scorer = make_debiased_scorer(LogisticRegression())
    >>> model.score(X, y), round(scorer(model, X, y), 1)
    (0.9, 0.5)
    """
    return DebiasedScorer(
        bias,
        scoring=scoring,
        cv=cv,
        keep_prior=keep_prior,
        max_weight=max_weight,
        random_state=random_state,
    )


class DebiasedScorer(PublicPickleMixin):
    """The scorer that :func:`make_debiased_scorer` returns, which describes its parameters.

    It copies its settings when it is made. With metadata routing on, it requests
    ``sample_weight`` and ``X_bias``.

    Examples
    --------
    >>> from sklearn_drift import HypothesisOnly
    >>> from sklearn_drift.metrics import make_debiased_scorer
    >>> make_debiased_scorer(HypothesisOnly(), scoring="f1_macro")
    DebiasedScorer(HypothesisOnly(), scoring='f1_macro')
    """

    def __init__(
        self,
        bias: Any,
        *,
        scoring: Any = "accuracy",
        cv: Any = 5,
        keep_prior: bool = True,
        max_weight: float = 100,
        random_state: Any = 0,
    ) -> None:
        # A search turns an error in scoring into a warning, after it has trained: refuse now.
        _check_takes_weights(scoring)
        check_max_weight(max_weight)
        if cv is not None and not hasattr(cv, "get_n_splits"):
            check_count(cv, "cv", 2)
        precomputed = isinstance(bias, str) and bias == "precomputed"
        self._bias = bias if precomputed else clone(as_bias_model(bias))
        self._scoring = scoring
        self._cv = clone(cv, safe=False)
        self._keep_prior = keep_prior
        self._max_weight = max_weight
        self._seed = draw_seed(random_state) or 0
        # A search sends its workers a copy for each fit. The copies share weights by this name.
        self._identity = uuid.uuid4().hex

    def __call__(
        self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None, *, X_bias: Any = None
    ) -> float:
        """Score a fitted estimator.

        Parameters
        ----------
        estimator : classifier
            The model to score.
        X, y_true
            Rows that it was not fitted on, and their labels.
        sample_weight : array-like of shape (n_samples,), optional
            Goes to the bias model, and multiplies the debiasing weights.
        X_bias : list, array, frame or sparse matrix, optional
            What the scorer's bias model sees in place of ``X``.
        """
        n_samples = n_rows(X)
        y = check_labels(y_true, n_samples, "y_true")
        if X_bias is not None:
            check_same_length(n_samples, X_bias, "X_bias")
        else:
            self._check_needs_no_x_bias(estimator)
        rows = Rows(X if X_bias is None else X_bias, y, check_weights(sample_weight, n_samples))
        proba, classes = self._bias_proba(rows, estimator)
        weights = weigh_rows(rows, proba, classes, self._keep_prior, self._max_weight)
        return float(check_scoring(scoring=self._scoring)(estimator, X, y, sample_weight=weights))

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the request for ``sample_weight`` and ``X_bias``."""
        request = MetadataRequest(owner=type(self).__name__)
        for name in ("sample_weight", "X_bias"):
            request.score.add_request(param=name, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        # With routing off, scikit-learn calls this on each scorer of a multi-metric search.
        return True

    def _check_needs_no_x_bias(self, estimator: Any) -> None:
        remedy = (
            "A search hands X_bias to its scorer only with "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
        if isinstance(self._bias, str):
            raise ValueError(f'With bias="precomputed", pass the probabilities as X_bias. {remedy}')
        if getattr(estimator, "_fitted_on_x_bias", False):
            warnings.warn(
                "The estimator was fitted with X_bias but the scorer got none, so its bias model "
                f"sees X. {remedy}",
                stacklevel=3,
            )

    def _bias_proba(self, rows: Rows, estimator: Any) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities and their labels, of which the rows may lack a rare one."""
        classes = np.unique(rows.y)
        if isinstance(self._bias, str):
            _, proba, classes = check_bias_proba(rows.y, rows.X, _widened(classes, estimator))
            return proba, classes
        if isinstance(self._bias, FrozenEstimator):
            classes = _widened(classes, self._bias)
            frequencies = class_frequencies(rows, classes)
            return predict_aligned(self._bias, rows.X, classes, frequencies), classes
        kept = _cache_entry(self._identity, joblib.hash(rows, coerce_mmap=True))
        if not kept:
            kept.append(score_rows(self._bias, rows, cv=self._cv, seed=self._seed, refit=False)[1])
        return kept[0], classes

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._bias!r}, scoring={self._scoring!r})"


@functools.lru_cache(maxsize=64)
def _cache_entry(scorer: str, rows: str) -> list[np.ndarray]:
    """A list for the caller to fill, which is the same one for as long as the key is recent."""
    return []


def _widened(classes: np.ndarray, fitted: Any) -> np.ndarray:
    known = np.asarray(getattr(fitted, "classes_", classes))
    return np.sort(known) if set(distinct(classes)) <= set(distinct(known)) else classes


def _check_takes_weights(scoring: Any) -> None:
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(
            f"scoring must be the name of one scorer or a callable, not {scoring!r}. For several "
            "metrics, give the search a dict with a debiased scorer for each."
        )
    scorer = check_scoring(scoring=scoring)
    if hasattr(scorer, "get_metadata_routing"):
        accepted = scorer.get_metadata_routing().score.requests
    else:
        accepted = inspect.signature(scorer).parameters
    if "sample_weight" not in accepted:
        raise ValueError(
            f"The scorer {scoring!r} takes no sample_weight, so it cannot be debiased. Use one "
            "that does, such as 'accuracy', 'f1_macro', 'roc_auc' or 'neg_log_loss'."
        )
