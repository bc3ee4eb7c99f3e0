"""The bias step as a transformer, and the ways in which the rest of the library takes it."""

import warnings
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, all_or_nothing
from .._cache import remembered
from .._inner import Adapter, Request, check_probabilities, floor, predict_aligned
from .._rows import Rows
from .._validation import (
    check_classes,
    check_number,
    column_names,
    draw_seed,
    in_order,
)
from ..exceptions import BiasModelWarning
from ._folds import fit_and_score, make_splits
from ._labels import check_groups
from ._priors import implied_prior, is_clearly_better, log_losses, useful_strength
from ._sources import bias_input, check_bias, is_precomputed

# Shares of the labels' entropy that the bias model's log loss is compared with.
_NEARLY_ALL_EXPLAINED = 0.05
NOTHING_EXPLAINED = 0.999
_GROUPS_SEEN = (
    "The bias model does clearly better on groups that it has seen. Folds that keep each group "
    "whole were used{effect}. If it only memorises the groups, as it may a patient's visits, "
    "confirm them with cv=StratifiedGroupKFold({cv}). If the groups are the shortcut, as sites can "
    "be, these folds do not remove it: pass cv=StratifiedKFold({cv}, shuffle=True)."
)


class BiasOffsets(TransformerMixin, Estimator):
    """The offsets that :class:`ResidualFitClassifier` trains with, for a training loop of your own.

    ``fit_transform(X, y)`` is not ``fit(X, y).transform(X)``: it scores each row with a bias model
    that did not see it. Use it for the training rows, and ``transform`` for any others. Add a
    row's offsets to its logits in the loss, and predict without them.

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

    _saw_x_bias = False
    _is_worse_than_none = False  # at the strength that was in use in fit
    _useful_strength: float | None = None
    _strength_in_use: float | None = None  # if an algorithm applies another than strength
    _columns: list[Any] | None = None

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
        rows = Rows.checked(X, y, sample_weight)
        self.classes_ = check_classes(rows.y)
        self._frequencies = rows.frequencies(self.classes_)
        self.bias_, self.bias_proba_ = self._score(rows, groups, self.classes_, refit=True)
        self._columns = None if is_precomputed(self.bias) else column_names(X)
        self._mean_bias = None
        if self.keep_prior:
            self._mean_bias = implied_prior(rows, self.bias_proba_, self.classes_)
        self._judge_bias(rows, self._does_better_on_seen_groups(rows, groups))
        return self

    def fit_transform(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> np.ndarray:
        """Fit, and return the cross-fitted offsets, of shape ``(n_samples, n_classes)``."""
        self.fit(X, y, sample_weight, groups=groups)
        return self.strength * np.log(as_applied(self, self.bias_proba_))

    def transform(self, X: Any) -> np.ndarray:
        """Return the offsets of new rows, from the bias model that saw all training rows."""
        check_is_fitted(self)
        return self.strength * np.log(as_applied(self, self._predict(X)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the label of each column, as text."""
        check_is_fitted(self)
        return self.classes_.astype(str).astype(object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the bias model was fitted on."""
        return self.bias_.n_features_in_

    def _predict(self, X: Any) -> np.ndarray:
        X = in_order(X, self._columns)
        return _probabilities(self.bias_, X, self.classes_, self._frequencies)

    def _score(
        self, rows: Rows, groups: Any, classes: np.ndarray, refit: bool
    ) -> tuple[Any, np.ndarray]:
        if groups is not None:
            groups = pd.factorize(check_groups(groups, len(rows.y), "groups", "X"), sort=True)[0]
        bias, seed = check_bias(self.bias), draw_seed(self.random_state) or 0
        if is_precomputed(bias) or not Adapter.of(bias).trains:
            return bias, _probabilities(bias, rows.X, classes, rows.frequencies(classes))
        adapter, rows = Adapter.of(bias).cloned(seed), rows.at_full_weight()
        adapter.check(Request(rows))

        splits = None if self.cv is None else make_splits(self.cv, rows, groups, seed)
        job = rows, splits, seed, refit
        compute = partial(fit_and_score, adapter.model, *job, self.n_jobs, self.verbose)
        return remembered(self.memory, adapter.model, job, compute)

    def _does_better_on_seen_groups(self, rows: Rows, groups: Any) -> bool:
        """Only an integer ``cv`` leaves it open whether the groups should be held out."""
        if groups is None or not isinstance(self.cv, Integral):
            return False
        if not 1 < len(set(np.ravel(groups))) < len(rows.y):
            return False
        _, ungrouped = self._score(rows, None, self.classes_, refit=False)
        return is_clearly_better(rows, ungrouped, self.bias_proba_, self.classes_)

    def _judged_strength(self) -> float:
        """More than 1 is the user's own choice to overshoot."""
        return min(self.strength if self._strength_in_use is None else self._strength_in_use, 1)

    def _is_dropped(self) -> bool:
        if self._useful_strength is None:  # stored before it was recorded
            return self._is_worse_than_none
        dropped = self._judged_strength() > self._useful_strength
        if dropped and not self._is_worse_than_none:
            warnings.warn(
                f"Above a strength of {self._useful_strength:.2f} the offsets are worse than none, "
                "so they are not used. Lower strength, or regularise the bias model.",
                BiasModelWarning,
                stacklevel=4,
            )
        return dropped

    def _judge_bias(self, train: Rows, saw_groups: bool) -> None:
        scores = train, self.bias_proba_, self.classes_
        self._useful_strength = useful_strength(*scores)
        self._is_worse_than_none = dropped = self._judged_strength() > self._useful_strength
        loss, baseline = log_losses(*scores, self._judged_strength() or 1)
        figures = f"(log loss {loss:.3f}, against {baseline:.3f} for the class frequencies)"
        if saw_groups:
            effect = ", and their offsets were dropped as worse than none" * dropped
            message = _GROUPS_SEEN.format(effect=effect, cv=self.cv)
        elif loss < _NEARLY_ALL_EXPLAINED * baseline:
            message = (
                f"The bias model explains nearly everything {figures}, so little is left for the "
                "main model to learn. Check that it sees only the shortcut, and that it has not "
                "memorised the rows, as it can with cv=None."
            )
        elif dropped or min(loss, log_losses(*scores)[0]) >= NOTHING_EXPLAINED * baseline:
            effect = "it is not used" if dropped else "it may remove nothing"
            message = (
                f"The bias model does no better than the class frequencies {figures}, so {effect}. "
                "There may be no shortcut. Or the bias model is overconfident: regularise it, "
                "calibrate it, or lower strength. Or each fold of cv holds its own values of the "
                "shortcut: pass cv=StratifiedKFold(5, shuffle=True)."
            )
        else:
            return
        warnings.warn(message, BiasModelWarning, stacklevel=4)

    def _default_code(self, name: str) -> str:
        return "HypothesisOnly()" if name == "bias" else "..."

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if hasattr(self.bias, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.bias).input_tags
        return tags


def fit_bias(
    step: BiasOffsets, rows: Rows, X_bias: Any, groups: Any, strength: float
) -> BiasOffsets:
    """Fit the step, on ``X_bias`` if there is one, for an algorithm that applies ``strength``."""
    step._saw_x_bias, step._strength_in_use = X_bias is not None, strength
    return step.fit(bias_input(step.bias, rows.X, X_bias), rows.y, rows.weight, groups=groups)


def saw_x_bias(estimator: Any) -> bool:
    """Whether this is an algorithm that was fitted with ``X_bias``."""
    return hasattr(estimator, "offsets_") and getattr(estimator.offsets_, "_saw_x_bias", False)


def bias_proba(step: BiasOffsets, X: Any, X_bias: Any) -> np.ndarray:
    """A fitted step's probabilities for new rows."""
    if X_bias is None and step._saw_x_bias:
        raise ValueError("The bias model was fitted on X_bias, so it needs X_bias here too.")
    return step._predict(bias_input(step.bias_, X, X_bias))


def held_out_proba(
    step: BiasOffsets, rows: Rows, classes: np.ndarray, groups: Any = None
) -> np.ndarray:
    """Each row's probabilities from an unfitted step, with no fit on all rows and no warnings.

    ``classes`` may hold more than the rows' labels only for a bias that is not fitted here.
    """
    return step._score(rows, groups, classes, refit=False)[1]


def if_of_use(step: BiasOffsets, proba: np.ndarray) -> np.ndarray:
    """The probabilities; or the class frequencies, if the bias model is worse than those."""
    return floor(np.tile(step._frequencies, (len(proba), 1))) if step._is_dropped() else proba


def as_applied(step: BiasOffsets, proba: np.ndarray) -> np.ndarray:
    """With ``keep_prior``, divide out the bias model's prior, leaving what the shortcut says."""
    if step._mean_bias is None:
        return if_of_use(step, proba)
    return floor(np.ones_like(proba) if step._is_dropped() else proba / step._mean_bias)


def step_from_format_1(step: BiasOffsets, state: dict[str, Any]) -> BiasOffsets:
    """Move into ``step`` the attributes that an algorithm of format 1 held itself."""
    step.__dict__.update(
        {name: state.pop(name) for name in ("bias_", "_frequencies", "_mean_bias")}
    )
    step.classes_, step.bias_proba_ = state["classes_"], np.exp(state.pop("bias_log_proba_"))
    step.strength = state.pop("_trained_strength", 1.0)
    step._saw_x_bias = state.pop("_fitted_on_x_bias")
    return step


def _probabilities(bias: Any, X: Any, classes: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    if is_precomputed(bias):
        return check_probabilities(X, classes, "X_bias")
    return predict_aligned(bias, X, classes, frequencies)
