"""A scorer that does not reward the shortcut."""

import functools
import inspect
import uuid
import warnings
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
from sklearn import clone
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from .._base import PublicPickleMixin
from .._bias_step import (
    NOTHING_EXPLAINED,
    CrossFit,
    bias_input,
    check_bias,
    is_precomputed,
    log_losses,
    saw_x_bias,
    useful_strength,
)
from .._identity import identity
from .._inner import reaching, unwrapped
from .._rows import Rows
from .._targets import Classes, is_continuous, kind_of, with_the_options
from .._validation import (
    check_count,
    check_known_labels,
    check_max_weight,
    draw_seed,
)
from ..exceptions import NotDebiasedWarning
from ._by_label import ByLabel
from ._checks import distinct
from ._weights import weigh_rows

_ROUTE_X_BIAS = (
    " A search hands X_bias to its scorer only with "
    "sklearn.set_config(enable_metadata_routing=True)."
)
_NOT_DEBIASED = (
    "This score is not debiased: on these rows the bias model does no better than the class "
    "frequencies. They may be too few, or hold no shortcut, or only one value of it, as a fold of "
    "one site does. Score rows that hold several, or use a plain scorer."
)


def make_debiased_scorer(
    bias: Any,
    *,
    scoring: Any = None,
    cv: Any = 5,
    keep_prior: bool = True,
    max_weight: float = 100,
    n_bins: int = 10,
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
    scoring : str or callable, default=None
        Any one scorer that takes ``sample_weight``. None is "accuracy", or "r2" for a regressor.
        With several labels a row, each label is scored under its own weights; see :doc:`/labels`.
    cv : int, splitter or None, default=5
        The folds of the bias model, within the rows being scored. None scores in sample. A
        splitter that needs groups is refused.
    keep_prior : bool, default=True
        Keep the class frequencies. With False, the classes are balanced too.
    max_weight : float, default=100
        The cap on a row's debiasing weight.
    n_bins : int, default=10
        For a regressor, the bias model predicts this many quantile bins of the target, as in
        :class:`~sklearn_drift.ReweightRegressor`. A frozen or precomputed one needs whole
        numbers, which are then its classes.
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
        n_bins=n_bins,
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
        scoring: Any = None,
        cv: Any = 5,
        keep_prior: bool = True,
        max_weight: float = 100,
        n_bins: int = 10,
        random_state: Any = 0,
    ) -> None:
        # A search turns an error in scoring into a warning, after it has trained: refuse now.
        _check_takes_weights("accuracy" if scoring is None else scoring)
        check_max_weight(max_weight)
        check_count(n_bins, "n_bins", 2)
        if cv is not None and not hasattr(cv, "get_n_splits"):
            check_count(cv, "cv", 2)
        if get_routing_for_object(cv).consumes("split", ["groups"]):
            raise ValueError(
                f"The scorer has no groups to give to {type(cv).__name__}. Leave its cv at 5, and "
                "give that splitter to the search, which chooses the rows to be scored."
            )
        self._bias = clone(check_bias(bias), safe=False)
        self._scoring = scoring
        self._cv = clone(cv, safe=False)
        self._keep_prior = keep_prior
        self._max_weight = max_weight
        self._n_bins = n_bins
        self._seed = draw_seed(random_state) or 0
        # A search sends its workers a copy for each fit. The copies share weights by this name.
        self._identity = uuid.uuid4().hex

    def __call__(
        self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None, *, X_bias: Any = None
    ) -> float:
        """Score a fitted estimator.

        Parameters
        ----------
        estimator : classifier or regressor
            The model to score.
        X, y_true
            Rows that it was not fitted on, and their labels.
        sample_weight : array-like of shape (n_samples,), optional
            Goes to the bias model, and multiplies the debiasing weights.
        X_bias : list, array, frame or sparse matrix, optional
            What the scorer's bias model sees in place of ``X``. An estimator that was fitted with
            ``X_bias`` gets it too.
        """
        # Precomputed probabilities are not for the scorer's own bias model, which then reads X.
        if X_bias is None and saw_x_bias(estimator) and not is_precomputed(estimator.bias):
            raise ValueError(
                f"The estimator was fitted with X_bias, and the scorer got none.{_ROUTE_X_BIAS}"
            )
        kind, described = kind_of(y_true, estimator), with_the_options(X, X_bias)
        rows = replace(Rows.checked(described, y_true, sample_weight, kind, "y_true"), X=X)
        classes = getattr(estimator, "classes_", rows.y)
        if rows.target.one_class_a_row:
            check_known_labels(rows.y, classes)
        weights, scoring = weights_and_scoring(self, rows, X_bias, classes)
        model = with_x_bias(estimator, X_bias)
        if scoring == "accuracy":
            return float(rows.target.accuracy(model, X, rows.y, weights))
        return float(check_scoring(scoring=scoring)(model, X, rows.y, sample_weight=weights))

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the request for ``sample_weight`` and ``X_bias``."""
        request = MetadataRequest(owner=type(self).__name__)
        for name in ("sample_weight", "X_bias"):
            request.score.add_request(param=name, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        # With routing off, scikit-learn calls this on each scorer of a multi-metric search.
        return True

    def _bias_proba(self, rows: Rows) -> np.ndarray:
        step = self._cross_fit
        if not step.trains:
            return step.held_out(rows)
        model = identity(self._bias)  # which changes with the files and the code that it uses
        key = self._identity, model, joblib.hash(rows, coerce_mmap=True)
        kept = _cache_entry(*key) if model else []
        if not kept:
            kept.append(step.held_out(rows))
        return kept[0]

    @property
    def _cross_fit(self) -> CrossFit:
        return CrossFit(self._bias, self._cv, self._seed)

    def _as_discrete(self, rows: Rows, known: Any) -> Rows:
        """Rows whose target has the bias model's columns, of which the rows may lack a rare one."""
        if rows.target.is_continuous:
            if self._cross_fit.trains:
                return rows.binned(self._n_bins)[0]
            if is_continuous(rows.y):
                raise ValueError(
                    "For a continuous target the scorer cuts its own bins, which a frozen or "
                    "precomputed bias model cannot know. Give it an unfitted one."
                )
            known = np.unique(rows.y)
            rows = replace(rows, target=Classes(known))
        if not is_precomputed(self._bias):
            known = getattr(self._bias, "classes_", [])
        if rows.target.one_class_a_row and set(distinct(rows.y)) <= set(np.ravel(known).tolist()):
            return replace(rows, target=Classes(np.unique(known)))
        return rows

    def _migrate(self, version: int) -> None:
        self.__dict__.setdefault("_n_bins", 10)
        if self._scoring == "accuracy":  # which stood for the default
            self._scoring = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._bias!r}, scoring={self._scoring!r})"


def weights_and_scoring(
    scorer: DebiasedScorer, rows: Rows, X_bias: Any, classes: Any
) -> tuple[np.ndarray, Any]:
    """The weights that a scorer gives these rows, and the plain scoring that takes them.

    ``classes`` are the scored model's. With several labels a row, each has a column of weights.
    """
    scoring = rows.target.default_scoring if scorer._scoring is None else scorer._scoring
    if rows.target.is_multi_label:
        scoring = ByLabel(scoring, rows.target.classes)
    rows = replace(rows, X=bias_input(scorer._bias, rows.X, X_bias, _ROUTE_X_BIAS))
    rows = scorer._as_discrete(rows, classes)
    weights, explains = [], False
    for part, proba in rows.parts(scorer._bias_proba(rows)):
        loss, baseline = log_losses(part, proba)
        explains |= loss < NOTHING_EXPLAINED * baseline
        proba = proba if useful_strength(part, proba) == 1 else part.baseline()
        weights.append(weigh_rows(part, proba, scorer._keep_prior, scorer._max_weight))
    if not explains:
        warnings.warn(_NOT_DEBIASED, NotDebiasedWarning, stacklevel=3)
    return np.column_stack(weights) if rows.y.ndim == 2 else weights[0], scoring


def with_x_bias(estimator: Any, X_bias: Any) -> Any:
    """The estimator as a plain scorer can call it, if it was fitted with ``X_bias``."""
    needs_it = X_bias is not None and saw_x_bias(unwrapped(estimator))
    return _WithShortcut(estimator, X_bias) if needs_it else estimator


class _WithShortcut:
    """An estimator whose predictions are given ``X_bias``, which a plain scorer cannot pass."""

    def __init__(self, estimator: Any, X_bias: Any) -> None:
        self._estimator, self._X_bias = estimator, X_bias

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._estimator, name)
        if not name.startswith(("predict", "score", "decision_function")):
            return found

        def method(X: Any, *args: Any, **kwargs: Any) -> Any:
            last, X = reaching(self._estimator, X)  # a search would not hand X_bias on
            return getattr(last, name)(X, *args, X_bias=self._X_bias, **kwargs)

        return functools.update_wrapper(method, found)


@functools.lru_cache(maxsize=64)
def _cache_entry(scorer: str, model: str, rows: str) -> list[np.ndarray]:
    """A list for the caller to fill, which is the same one for as long as the key is recent."""
    return []


def _check_takes_weights(scoring: Any) -> None:
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(
            f"scoring must be the name of one scorer or a callable, not {scoring!r}. For several "
            "metrics, give the search a dict with a debiased scorer for each."
        )
    scorer = check_scoring(scoring=scoring)
    if hasattr(scorer, "get_metadata_routing"):
        accepts = "sample_weight" in scorer.get_metadata_routing().score.requests
        # scikit-learn 1.7 lists no request until one is set. This is what its searches ask.
        accepts = accepts or getattr(scorer, "_accept_sample_weight", bool)()
    else:
        accepts = "sample_weight" in inspect.signature(scorer).parameters
    if not accepts:
        raise ValueError(
            f"The scorer {scoring!r} takes no sample_weight, so it cannot be debiased. Use one "
            "that does, such as 'accuracy', 'f1_macro', 'roc_auc' or 'neg_log_loss'."
        )
