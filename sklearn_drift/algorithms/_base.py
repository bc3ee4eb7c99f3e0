"""The two steps that every algorithm takes: score the rows' bias, then fit the main model."""

from abc import ABCMeta, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._base import all_or_nothing, stand_in
from .._bias_step import (
    BiasOffsets,
    CrossFitted,
    bias_scores,
    check_bias,
    fit_to_labels,
    predict_bias,
    restore_from_format_1,
)
from .._inner import Adapter, Request
from .._rows import Rows
from .._targets import with_the_options
from .._validation import (
    check_same_length,
    column_names,
    draw_seed,
    n_rows,
    take_rows,
)
from ._collapse import warn_of_collapse
from ._main_model import MainClassifier, describe, main_has_probabilities


@dataclass(frozen=True)
class Scored:
    """Rows with the bias model's probabilities: ``proba`` after ``keep_prior``, ``raw`` before."""

    rows: Rows
    proba: np.ndarray
    raw: np.ndarray

    @property
    def codes(self) -> np.ndarray:
        return self.rows.target.encode(self.rows.y)

    @property
    def gold_proba(self) -> np.ndarray:
        return self.rows.target.gold(self.proba, self.rows.y)

    @property
    def offsets(self) -> np.ndarray:
        return self.rows.target.offsets(self.proba)


def _check_x_bias_val(X_val: Any, y_val: Any, X_bias: Any, X_bias_val: Any) -> None:
    if X_val is None or y_val is None:
        if X_bias_val is not None:
            raise ValueError("Validation needs both X_val and y_val.")
    elif (X_bias is None) != (X_bias_val is None):
        raise ValueError("With validation rows, pass both X_bias and X_bias_val, or neither.")
    elif X_bias_val is not None:
        check_same_length(n_rows(X_val), X_bias_val, "X_bias_val", "X_val")


class DebiasingClassifier(MainClassifier, metaclass=ABCMeta):
    """Base of the algorithms. A subclass turns scored rows into the rows and objective to fit."""

    # These exist only to be used here, so a search or Pipeline hands them over unasked.
    # X_val must be requested, since a Pipeline may hand it over untransformed.
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["sample_weight", "X_bias", "groups", "X_bias_val"], True
    )
    __metadata_request__predict: ClassVar = {"X_bias": True}
    __metadata_request__predict_proba: ClassVar = {"X_bias": True}
    __metadata_request__predict_log_proba: ClassVar = {"X_bias": True}
    __metadata_request__score: ClassVar = {"sample_weight": True, "X_bias": True}

    # What _debias adds to the rows, so that a main model that cannot take it is refused early.
    _adds: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        bias: Any = None,
        main: Any = None,
        *,
        cv: Any = 5,
        keep_prior: bool = True,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.bias = bias
        self.main = main
        self.cv = cv
        self.keep_prior = keep_prior
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @abstractmethod
    def _check_settings(self, main: Adapter) -> None:
        """Refuse a parameter, or a main model, that this algorithm cannot work with."""

    def _check_rows(self, train: Rows) -> None:
        """Refuse training rows that do not suit the settings."""

    def _debias(self, scored: Scored) -> Rows:
        """Return the rows as the main model is to get them: offset, reweighted or fewer."""
        return scored.rows

    def _objective(self) -> Any:
        """Return the main model's objective; None is the cross-entropy of logits plus offset."""
        return None

    def _fit_main(
        self, main: Adapter, plain: Request, train: Scored, validation: Scored | None
    ) -> Any:
        held_out = None if validation is None else self._debias(validation)
        return main.fit(replace(plain, train=self._debias(train), validation=held_out))

    def _strength(self) -> float:
        """The largest power to which the bias model's probabilities are raised."""
        return getattr(self, "strength", 1.0)

    def _overshoots(self) -> bool:
        """Whether the user asked to go against the shortcut."""
        return getattr(self, "strength", 1) > 1

    def _cures(self, main: Adapter) -> str:
        """What to try if the main model learns nothing beside the bias model."""
        return "Use a narrower bias model or a stronger main model."

    def _debiased_proba(self, X: Any, X_bias: Any) -> np.ndarray:
        if main_has_probabilities(self):
            return DebiasingClassifier.predict_proba(self, X)
        return self.predict(X)[:, None] == self.classes_

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_bias: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        X_bias_val: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Score the rows with the bias model, then fit the main model.

        Parameters
        ----------
        X : list, array, frame or sparse matrix
            Reaches the inner models as it came.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            The classes; or, where the algorithm takes them, a 0/1 matrix of labels or the index of
            each row's right option.
        sample_weight : array-like of shape (n_samples,), optional
            Goes to both models.
        X_bias : list, array, frame or sparse matrix, optional
            What the bias model sees in place of ``X``; with ``bias="precomputed"``, its
            probabilities.
        groups : array-like of shape (n_samples,), optional
            With an integer ``cv``, rows of one group stay in one fold. A splitter gets them too.
        X_val, y_val, X_bias_val : optional
            Validation rows, for per-epoch scores and early stopping.
        **fit_params : dict
            Passed to the main model's ``fit``.
        """
        train, self._columns = self._read(X, y, sample_weight, X_bias), column_names(X)
        seed = draw_seed(self.random_state)
        main = self._checked_main(seed)
        self._check_rows(train)
        _check_x_bias_val(X_val, y_val, X_bias, X_bias_val)
        validation = self._validation_rows(main, train, X_val, y_val)
        request = Request(train, validation, self._objective(), seed, fit_params)
        main.check(request.with_rows(self._with_placeholders))

        scored = self._fit_both(main, request, X_bias, X_bias_val, groups)

        def predict(rows: np.ndarray) -> np.ndarray:
            seen = None if X_bias is None else take_rows(X_bias, rows)
            return self._debiased_proba(take_rows(X, rows), seen)

        cures, overshoots = self._cures(main), self._overshoots()
        # A search shares its bias step, and judges the model on held-out rows itself.
        if self._target.one_class_a_row and not isinstance(self.bias, CrossFitted):
            warn_of_collapse(scored.codes, scored.raw, train.weight, predict, cures, overshoots)
        return self

    def _read(self, X: Any, y: Any, sample_weight: Any, X_bias: Any) -> Rows:
        return self._training_rows(X, y, sample_weight)

    def _fit_both(
        self, main: Adapter, plain: Request, X_bias: Any, X_bias_val: Any, groups: Any
    ) -> Scored:
        """Set ``offsets_`` and ``main_``, and return the scored training rows."""
        step = self._bias_step(plain.seed)
        self.offsets_ = fit_to_labels(step, plain.train, X_bias, groups, self._strength())
        scored, held_out = self._scored(plain.train, step.bias_proba_), None
        if plain.validation is not None:
            held_out = self._scored(
                plain.validation, predict_bias(step, plain.validation.X, X_bias_val)
            )
        self.main_ = self._fit_main(main, plain, scored, held_out)
        return scored

    def _notes(self) -> dict[str, str]:
        return super()._notes() | {"Shortcut": describe(check_bias(self.bias))}

    def predict(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return the main model's label for each row."""
        return super().predict(X)

    @available_if(main_has_probabilities)
    def predict_proba(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``."""
        return super().predict_proba(X)

    @available_if(main_has_probabilities)
    def predict_log_proba(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return the log-probability of each class, in the order of ``classes_``."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, X_bias=X_bias))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, X_bias: Any = None) -> float:
        """Return the accuracy. On data that holds the shortcut, this rewards leaning on it."""
        return self._accuracy(X, with_the_options(X, X_bias), y, sample_weight, X_bias=X_bias)

    @property
    def bias_(self) -> Any:
        """The bias model, fitted on all rows."""
        return self.offsets_.bias_

    @property
    def bias_log_proba_(self) -> np.ndarray:
        """``log b`` of the training rows, before ``strength`` and ``keep_prior``."""
        with np.errstate(divide="ignore"):  # past a row's last option
            return np.log(self.offsets_.bias_proba_)

    def _check_before_fit(self, train: Rows, validation: Rows | None) -> None:
        """Refuse now what ``fit`` would refuse, for a caller that has other models to fit."""
        twin = stand_in(self)
        twin._learn_target(train)
        main = twin._checked_main(None)
        twin._check_rows(train)
        request = Request(train, validation, twin._objective())
        main.check(request.with_rows(twin._with_placeholders))

    def _with_placeholders(self, rows: Rows) -> Rows:
        blank = np.zeros((len(rows.y), len(rows.target.classes)))
        weight = rows.weight_or_ones() if "weight" in self._adds else rows.weight
        columns = {name: blank for name in self._adds if name not in ("weight", "offset")}
        offset = blank if "offset" in self._adds else None
        return replace(rows, weight=weight, offset=offset, columns=columns)

    def _bias_step(self, seed: int | None) -> BiasOffsets:
        shared = ("cv", "keep_prior", "memory", "n_jobs", "verbose")
        return BiasOffsets(self.bias, random_state=seed, **{n: getattr(self, n) for n in shared})

    def _scored(self, rows: Rows, proba: np.ndarray) -> Scored:
        scores = bias_scores(self.offsets_, proba)
        return Scored(rows, scores.proba, scores.raw)

    def _migrate(self, version: int) -> None:
        if version == 1 and "bias_" in vars(self):
            self.offsets_ = restore_from_format_1(self._bias_step(None), self.__dict__)
