"""The bias step as a transformer, and the functions through which the algorithms take it."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, HasTarget, all_or_nothing
from .._rows import Rows
from .._targets import Classes, Labels, Options
from .._validation import check_number, column_names, group_codes, in_order
from ..exceptions import BiasModelWarning
from ._folds import CrossFit, bias_proba
from ._priors import implied_prior, useful_strength
from ._sources import CrossFitted, bias_input, check_bias, is_precomputed
from ._verdict import verdict


class BiasOffsets(HasTarget, TransformerMixin, Estimator):
    """The offsets that :class:`ResidualFitClassifier` trains with, for a training loop of your own.

    ``fit_transform(X, y)`` is not ``fit(X, y).transform(X)``: it scores each row with a bias model
    that did not see it. Use it for the training rows, and ``transform`` for any others. Add a
    row's offsets to its logits in the loss, and predict without them.

    With several labels a row, the offsets are log-odds. For choices, they are 0 past a row's last
    option.

    Parameters
    ----------
    bias : classifier, extractor or "precomputed", default=None
        As in :class:`ResidualFitClassifier`. With ``"precomputed"``, ``X`` holds probabilities.
    cv, strength, keep_prior, memory, n_jobs, random_state, verbose
        As in :class:`ResidualFitClassifier`.

    Attributes
    ----------
    bias_ : classifier
        The bias model, fitted on all rows.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, which is the order of the columns.
    bias_proba_ : ndarray of shape (n_samples, n_classes)
        The bias model's probabilities for the training rows, before ``keep_prior``.

    Examples
    --------
    >>> from sklearn_drift import BiasOffsets, HypothesisOnly
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> X, y = make_biased_nli(300, random_state=0)
    >>> offsets = BiasOffsets(HypothesisOnly()).set_output(transform="pandas").fit_transform(X, y)
    >>> offsets.shape, offsets.columns.tolist()
    ((300, 3), ['contradiction', 'entailment', 'neutral'])
    """

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    _kinds = (Classes, Labels, Options)
    _saw_x_bias = False
    _strength_in_use: float | None = None  # if an algorithm applies another than strength
    _columns: list[Any] | None = None
    # Above this strength the offsets are worse than none. With several labels, each has its own.
    _useful_strength: Any = 1
    _is_worse_than_none: Any = False  # at the strength that was in use in fit

    def __init__(
        self,
        bias: Any = None,
        *,
        cv: Any = 5,
        strength: float = 1.0,
        keep_prior: bool = True,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.bias = bias
        self.cv = cv
        self.strength = strength
        self.keep_prior = keep_prior
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit the bias model. ``groups`` is as in :meth:`ResidualFitClassifier.fit`."""
        check_number(self.strength, "strength", 0)
        self._fit(self._training_rows(X, y, sample_weight), groups, self.strength)
        return self

    def fit_transform(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> np.ndarray:
        """Fit, and return the cross-fitted offsets, of shape ``(n_samples, n_classes)``."""
        self.fit(X, y, sample_weight, groups=groups)
        return self.strength * bias_scores(self, self.bias_proba_).offsets

    def transform(self, X: Any) -> np.ndarray:
        """Return the offsets of new rows, from the bias model that saw all training rows."""
        check_is_fitted(self)
        return self.strength * bias_scores(self, self._predict(X, X)).offsets

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the label of each column, as text."""
        check_is_fitted(self)
        return self.classes_.astype(str).astype(object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the bias model was fitted on."""
        return self.bias_.n_features_in_

    def _cross_fit(self) -> CrossFit:
        settings = self.cv, self.random_state, self.memory, self.n_jobs, self.verbose
        return CrossFit(check_bias(self.bias), *settings)

    def _fit(self, rows: Rows, groups: Any, strength: float, hint: str = "") -> None:
        self._frequencies, self._mean_bias = rows.frequencies(), None
        self._columns = None if is_precomputed(self.bias) else column_names(rows.X)
        groups = group_codes(groups, len(rows.y))
        self.bias_, self.bias_proba_ = self._cross_fit().fit(rows, groups)
        parts = list(rows.parts(self.bias_proba_))
        if self.keep_prior and not rows.target.has_options:
            self._mean_bias = rows.target.from_parts([implied_prior(*part) for part in parts])
        self._useful_strength = np.array([useful_strength(*part) for part in parts])
        self._is_worse_than_none = min(strength, 1) > self._useful_strength
        if message := verdict(
            rows, self.bias_proba_, min(strength, 1), self._useful_strength, hint
        ):
            by_algorithm = self._strength_in_use is not None
            warnings.warn(message, BiasModelWarning, stacklevel=6 if by_algorithm else 4)

    def _predict(self, X: Any, seen: Any) -> np.ndarray:
        seen = in_order(seen, self._columns)
        return bias_proba(self.bias_, seen, self._target.on(X), self._frequencies)

    def _as_seen(self, rows: Rows, X_bias: Any) -> Rows:
        self._saw_x_bias = X_bias is not None
        return self._learn_target(replace(rows, X=bias_input(self.bias, rows.X, X_bias)))

    def _migrate(self, version: int) -> None:
        if version == 4 and vars(self).get("_useful_strength") is None:
            self._useful_strength = np.where(self._is_worse_than_none, -1, 1)

    def _default_code(self, name: str) -> str:
        return "HypothesisOnly()" if name == "bias" else "..."

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if hasattr(self.bias, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.bias).input_tags
        return tags


class BiasScores(NamedTuple):
    """What an algorithm trains with. Where the offsets are worse than none, it is the baseline."""

    raw: np.ndarray  # the probabilities before keep_prior
    proba: np.ndarray  # and after it
    offsets: np.ndarray  # at a strength of 1


def fit_to_labels(
    step: BiasOffsets, rows: Rows, X_bias: Any, groups: Any, strength: float, hint: str = ""
) -> BiasOffsets:
    """Fit for an algorithm that applies ``strength``. ``hint`` ends the warning of no shortcut."""
    step._strength_in_use = strength
    if isinstance(step.bias, CrossFitted):
        done = vars(step.bias.step)
        step.__dict__.update(done, _strength_in_use=strength, _saw_x_bias=X_bias is not None)
        step._is_worse_than_none = min(strength, 1) > step._useful_strength
        return step
    step._fit(step._as_seen(rows, X_bias), groups, strength, hint)
    return step


def fit_to_lean(
    step: BiasOffsets, rows: Rows, X_bias: Any, groups: Any, proba: np.ndarray
) -> BiasOffsets:
    """Fit to the lean of a model that gave these rows ``proba``, and not to their labels."""
    rows, groups = step._as_seen(rows, X_bias), group_codes(groups, len(rows.y))
    step.bias_, step.bias_proba_, step._frequencies = step._cross_fit().fit_to_lean(
        rows, groups, proba
    )
    step._columns = None if is_precomputed(step.bias) else column_names(rows.X)
    mean = np.average(step.bias_proba_, axis=0, weights=rows.weight)
    step._mean_bias = mean if not rows.target.has_options else None
    return step


def predict_bias(step: BiasOffsets, X: Any, X_bias: Any) -> np.ndarray:
    """The bias model's probabilities for an algorithm's new rows."""
    if X_bias is None and step._saw_x_bias:
        raise ValueError("The bias model was fitted on X_bias, so it needs X_bias here too.")
    return step._predict(X, bias_input(step.bias_, X, X_bias))


def bias_scores(step: BiasOffsets, proba: np.ndarray, strength: Any = None) -> BiasScores:
    """``strength`` is the one that will be applied, if it may have changed since the fit."""
    if strength is None:
        strength = step.strength if step._strength_in_use is None else step._strength_in_use
    target, dropped = step._target, np.minimum(strength, 1) > step._useful_strength
    if (since := dropped & ~np.asarray(step._is_worse_than_none)).any():
        warnings.warn(
            f"Above a strength of {step._useful_strength[since].min():.2f} the offsets are worse "
            "than none, so they are not used. Lower strength, or regularise the bias model.",
            BiasModelWarning,
            stacklevel=4,
        )
    baseline = target.like(proba).baseline(step._frequencies, len(proba))
    kept = raw = np.where(dropped, baseline, proba)
    if step._mean_bias is not None:
        neutral = target.inverse(np.zeros_like(proba))
        kept = np.where(dropped, neutral, target.divide(proba, step._mean_bias))
    return BiasScores(raw, kept, target.offsets(kept))


def strength_limit(step: BiasOffsets) -> Any:
    """The strength, up to 1, above which the offsets are worse than none."""
    return step._useful_strength


def saw_x_bias(estimator: Any) -> bool:
    """Whether this is an algorithm that was fitted with ``X_bias``."""
    return hasattr(estimator, "offsets_") and getattr(estimator.offsets_, "_saw_x_bias", False)


def restore_from_format_1(step: BiasOffsets, state: dict[str, Any]) -> BiasOffsets:
    """Take over the attributes that an algorithm of format 1 held itself."""
    step.__dict__.update(
        {name: state.pop(name) for name in ("bias_", "_frequencies", "_mean_bias")}
    )
    step.classes_, step.bias_proba_ = state["classes_"], np.exp(state.pop("bias_log_proba_"))
    step.strength = state.pop("_trained_strength", 1.0)
    step._saw_x_bias = state.pop("_fitted_on_x_bias")
    return step
