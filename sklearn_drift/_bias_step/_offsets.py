"""The bias step as a transformer. The rest of the library takes it through its private methods."""

import warnings
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, HasTarget, all_or_nothing, stand_in
from .._cache import remembered
from .._inner import Adapter, Request, predict_aligned
from .._rows import Rows
from .._targets import Classes, Discrete, Labels, Options
from .._validation import check_number, column_names, draw_seed, in_order
from ..exceptions import BiasModelWarning
from ._folds import fit_and_score, make_splits
from ._labels import check_groups
from ._lean import rows_of_the_lean, size_of_the_lean
from ._priors import implied_prior, is_clearly_better, useful_strength
from ._sources import bias_input, check_bias, is_precomputed
from ._verdict import NO_LEAN, on_fit, on_seen_groups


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
    # With several labels a row, these two have a value for each label.
    _is_worse_than_none: Any = False  # at the strength that was in use in fit
    _useful_strength: Any = None
    _strength_in_use: float | None = None  # if an algorithm applies another than strength
    _scale: Any = 1  # the size of a model's own lean, as a multiple of the bias model's offsets
    _hint = ""  # what an algorithm adds to the warning that there may be no shortcut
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
        return self._fit_rows(self._training_rows(X, y, sample_weight), groups)

    def fit_transform(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> np.ndarray:
        """Fit, and return the cross-fitted offsets, of shape ``(n_samples, n_classes)``."""
        self.fit(X, y, sample_weight, groups=groups)
        return self.strength * self._offsets(self.bias_proba_)

    def transform(self, X: Any) -> np.ndarray:
        """Return the offsets of new rows, from the bias model that saw all training rows."""
        check_is_fitted(self)
        return self.strength * self._offsets(self._predict(X, self._target.on(X)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the label of each column, as text."""
        check_is_fitted(self)
        return self.classes_.astype(str).astype(object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the bias model was fitted on."""
        return self.bias_.n_features_in_

    def _fit_for(self, rows: Rows, X_bias: Any, groups: Any, strength: float) -> Self:
        """Fit, on ``X_bias`` if there is one, for an algorithm that applies ``strength``."""
        self._strength_in_use = strength
        return self._fit_rows(self._as_seen(rows, X_bias), groups)

    def _fit_lean(self, rows: Rows, X_bias: Any, groups: Any, proba: np.ndarray) -> Self:
        """Fit to the lean of a model that gave these rows ``proba``, and not to their labels."""
        rows, bias = self._as_seen(rows, X_bias), check_bias(self.bias)
        trains = not is_precomputed(bias) and Adapter.of(bias).trains
        copies, source = rows_of_the_lean(rows, proba) if trains else (rows, np.arange(len(proba)))
        seed, groups = draw_seed(self.random_state) or 0, _numbered(groups, rows)
        splits: Any = None if self.cv is None else make_splits(self.cv, rows, groups, seed)
        splits = splits and [tuple(np.isin(source, part) for part in split) for split in splits]
        self.bias_, held_out = stand_in(self, cv=splits)._score(copies, None, refit=True)
        self.bias_proba_ = held_out[np.searchsorted(source, np.arange(len(proba)))]
        self._columns = None if is_precomputed(bias) else column_names(rows.X)
        self._frequencies, self._mean_bias = copies.frequencies(), None
        if not isinstance(rows.target, Options):
            self._mean_bias = np.average(self.bias_proba_, axis=0, weights=rows.weight)
        parts = zip(rows.parts(proba), rows.parts(self._kept(self.bias_proba_)), strict=True)
        self._scale = np.array(
            [
                size_of_the_lean(*main, part.target.offsets(kept), signed=not trains)
                for main, (part, kept) in parts
            ]
        )
        if not self._scale.any():
            warnings.warn(NO_LEAN, BiasModelWarning, stacklevel=5)
        return self

    def _as_seen(self, rows: Rows, X_bias: Any) -> Rows:
        self._saw_x_bias = X_bias is not None
        return self._learn_target(replace(rows, X=bias_input(self.bias, rows.X, X_bias)))

    def _fit_rows(self, rows: Rows, groups: Any) -> Self:
        self._frequencies = rows.frequencies()
        self.bias_, self.bias_proba_ = self._score(rows, groups, refit=True)
        self._columns = None if is_precomputed(self.bias) else column_names(rows.X)
        parts = list(rows.parts(self.bias_proba_))
        self._mean_bias = None
        if self.keep_prior and not isinstance(rows.target, Options):
            self._mean_bias = rows.target.from_parts([implied_prior(*part) for part in parts])
        self._useful_strength = np.array([useful_strength(*part) for part in parts])
        self._is_worse_than_none = dropped = self._judged_strength() > self._useful_strength
        if self._does_better_on_seen_groups(rows, groups):
            message = on_seen_groups(self.cv, dropped)
        else:
            message = on_fit(rows, self.bias_proba_, self._judged_strength(), dropped, self._hint)
        if message:
            by_algorithm = self._strength_in_use is not None
            warnings.warn(message, BiasModelWarning, stacklevel=6 if by_algorithm else 4)
        return self

    def _held_out(self, rows: Rows, groups: Any = None) -> np.ndarray:
        """Each row's probabilities from an unfitted step, with no fit on all rows and no warnings.

        The target may have more classes than the rows only for a bias that is not fitted here.
        """
        return self._score(rows, groups, refit=False)[1]

    def _proba(self, X: Any, X_bias: Any) -> np.ndarray:
        """The probabilities for an algorithm's new rows."""
        if X_bias is None and self._saw_x_bias:
            raise ValueError("The bias model was fitted on X_bias, so it needs X_bias here too.")
        return self._predict(bias_input(self.bias_, X, X_bias), self._target.on(X))

    def _if_of_use(self, proba: np.ndarray) -> np.ndarray:
        """The probabilities; or the baseline, if the bias model is worse than that."""
        baseline = self._target.like(proba).baseline(self._frequencies, len(proba))
        return np.where(self._is_dropped(), baseline, proba)

    def _kept(self, proba: np.ndarray) -> np.ndarray:
        """With ``keep_prior``, divide out the bias model's prior: the shortcut's part is left."""
        if self._mean_bias is None:
            return self._if_of_use(proba)
        neutral = self._target.inverse(np.zeros_like(proba))
        return np.where(self._is_dropped(), neutral, self._target.divide(proba, self._mean_bias))

    def _offsets(self, proba: np.ndarray) -> np.ndarray:
        """The offsets at a strength of 1."""
        return self._scale * self._target.offsets(self._kept(proba))

    def _predict(self, X: Any, target: Discrete) -> np.ndarray:
        return _probabilities(self.bias_, in_order(X, self._columns), target, self._frequencies)

    def _score(self, rows: Rows, groups: Any, refit: bool) -> tuple[Any, np.ndarray]:
        groups = _numbered(groups, rows)
        bias, seed = check_bias(self.bias), draw_seed(self.random_state) or 0
        if not is_precomputed(bias):
            Adapter.of(bias).cloned(seed).check(Request(rows))
        if is_precomputed(bias) or not Adapter.of(bias).trains:
            return bias, _probabilities(bias, rows.X, rows.target, rows.frequencies())
        adapter, rows = Adapter.of(bias).cloned(seed), rows.at_full_weight()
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
        both = zip(rows.parts(self._held_out(rows)), rows.parts(self.bias_proba_), strict=True)
        return any(is_clearly_better(*ungrouped, grouped) for ungrouped, (_, grouped) in both)

    def _judged_strength(self) -> float:
        """More than 1 is the user's own choice to overshoot."""
        return min(self.strength if self._strength_in_use is None else self._strength_in_use, 1)

    def _is_dropped(self) -> Any:
        if self._useful_strength is None:  # stored before it was recorded
            return self._is_worse_than_none
        dropped = self._judged_strength() > self._useful_strength
        if (since := dropped & ~self._is_worse_than_none).any():
            warnings.warn(
                f"Above a strength of {self._useful_strength[since].min():.2f} the offsets are "
                "worse than none, so they are not used. Lower strength, or regularise the bias "
                "model.",
                BiasModelWarning,
                stacklevel=5,
            )
        return dropped

    def _from_format_1(self, state: dict[str, Any]) -> Self:
        """Take over the attributes that an algorithm of format 1 held itself."""
        self.__dict__.update({n: state.pop(n) for n in ("bias_", "_frequencies", "_mean_bias")})
        self.classes_, self.bias_proba_ = state["classes_"], np.exp(state.pop("bias_log_proba_"))
        self.strength = state.pop("_trained_strength", 1.0)
        self._saw_x_bias = state.pop("_fitted_on_x_bias")
        return self

    def _default_code(self, name: str) -> str:
        return "HypothesisOnly()" if name == "bias" else "..."

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if hasattr(self.bias, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.bias).input_tags
        return tags


def _probabilities(bias: Any, X: Any, target: Discrete, frequencies: np.ndarray) -> np.ndarray:
    if is_precomputed(bias):
        return target.check_proba(X, "X_bias")
    return predict_aligned(bias, X, target, frequencies)


def _numbered(groups: Any, rows: Rows) -> Any:
    if groups is None:
        return None
    return pd.factorize(check_groups(groups, len(rows.y), "groups", "X"), sort=True)[0]
