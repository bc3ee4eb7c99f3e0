"""The two steps that every algorithm takes: score the rows' bias, then fit the main model."""

import warnings
from abc import ABCMeta, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import entr
from sklearn.base import ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, all_or_nothing
from .._bias_scores import (
    check_probabilities,
    class_frequencies,
    predict_aligned,
    score_rows,
    without_prior,
)
from .._offset import (
    check_before_fit,
    final_step,
    fit_inner,
    needs_encoded_labels,
    probability_labels,
    seeded_clone,
    takes_validation,
)
from .._rows import Rows
from .._validation import (
    check_classes,
    check_labels,
    check_same_length,
    check_validation_labels,
    check_weights,
    draw_seed,
    encode_labels,
    n_rows,
)
from ..exceptions import BiasModelWarning

# Shares of the labels' entropy that the bias model's log loss is compared with.
_NEARLY_ALL_EXPLAINED = 0.05
_NOTHING_EXPLAINED = 0.999


@dataclass(frozen=True)
class Scored:
    """Rows with the bias model's probabilities, after ``keep_prior``."""

    rows: Rows
    proba: np.ndarray
    codes: np.ndarray

    @property
    def gold_proba(self) -> np.ndarray:
        return self.proba[np.arange(len(self.codes)), self.codes]


def _main_has_probabilities(self: "DebiasingClassifier") -> bool:
    main = getattr(self, "main_", self.main)
    return main is None or hasattr(main, "predict_proba")


class DebiasingClassifier(ClassifierMixin, MetaEstimatorMixin, Estimator, metaclass=ABCMeta):
    """Base of the algorithms. A subclass says what it needs of the main model and how to fit it."""

    # These exist only to be used here, so a search or Pipeline hands them over unasked.
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["sample_weight", "X_bias", "groups", "X_val", "y_val", "X_bias_val"], True
    )
    __metadata_request__predict: ClassVar = {"X_bias": True}
    __metadata_request__predict_proba: ClassVar = {"X_bias": True}
    __metadata_request__predict_log_proba: ClassVar = {"X_bias": True}
    __metadata_request__score: ClassVar = {"sample_weight": True, "X_bias": True}

    _uses_offset: ClassVar[bool] = False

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
    def _check_settings(self, main: Any) -> None:
        """Refuse a parameter, or a main model, that this algorithm cannot work with."""

    def _debias(self, scored: Scored) -> Rows:
        """Return the rows as the main model is to get them: offset, reweighted or fewer."""
        return scored.rows

    def _fit_main(
        self, main: Any, train: Scored, validation: Scored | None, **fit_params: Any
    ) -> Any:
        held_out = None if validation is None else self._debias(validation)
        return fit_inner(main, self._debias(train), held_out, **fit_params)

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
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), optional
            Goes to both models.
        X_bias : list, array, frame or sparse matrix, optional
            What the bias model sees in place of ``X``; with ``bias="precomputed"``, its
            probabilities.
        groups : array-like of shape (n_samples,), optional
            Rows of one group stay in one fold of ``cv``.
        X_val, y_val, X_bias_val : optional
            Validation rows, for per-epoch scores and early stopping.
        **fit_params : dict
            Passed to the main model's ``fit``.
        """
        n_samples = n_rows(X)
        train = Rows(X, check_labels(y, n_samples), check_weights(sample_weight, n_samples))
        self.classes_ = check_classes(train.y)
        for name, values in (("X_bias", X_bias), ("groups", groups)):
            if values is not None:
                check_same_length(n_samples, values, name)
        self._fitted_on_x_bias = X_bias is not None
        seed = draw_seed(self.random_state)
        main = self._checked_main(seed)
        validation = self._validation_rows(main, X_val, y_val, X_bias_val)
        blank = np.zeros((n_samples, len(self.classes_))) if self._uses_offset else None
        check_before_fit(main, replace(train, offset=blank), validation)

        self._frequencies = class_frequencies(train, self.classes_)
        proba = self._fit_bias(train, X_bias, groups, seed or 0)
        self.bias_log_proba_ = np.log(proba)
        self._mean_bias = None
        if self.keep_prior:
            self._mean_bias = np.average(proba, axis=0, weights=train.weight)
        self._warn_of_useless_bias(train)

        held_out = None
        if validation is not None:
            held_out = self._scored(validation, self._bias_proba(validation.X, X_bias_val))
        scored = self._scored(train, proba)
        self.main_ = self._fit_main(main, scored, held_out, seed=seed, **fit_params)
        return self

    def predict(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return the main model's label for each row."""
        check_is_fitted(self)
        if n_rows(X) == 0:
            return self.classes_[:0]
        predicted = np.asarray(self.main_.predict(X))
        encoded = needs_encoded_labels(final_step(self.main_))
        return self.classes_[predicted if encoded else encode_labels(predicted, self.classes_)]

    @available_if(_main_has_probabilities)
    def predict_proba(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``."""
        check_is_fitted(self)
        if n_rows(X) == 0:
            return np.empty((0, len(self.classes_)))
        order = np.argsort(probability_labels(self.main_, self.classes_))
        return np.asarray(self.main_.predict_proba(X), dtype=np.float64)[:, order]

    @available_if(_main_has_probabilities)
    def predict_log_proba(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return the log-probability of each class, in the order of ``classes_``."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, X_bias=X_bias))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, X_bias: Any = None) -> float:
        """Return the accuracy. On data that holds the shortcut, this rewards leaning on it."""
        predicted = self.predict(X, X_bias=X_bias)
        return accuracy_score(check_labels(y, n_rows(X)), predicted, sample_weight=sample_weight)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the main model was fitted on."""
        return self.main_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns that the main model was fitted on."""
        return self.main_.feature_names_in_

    def _checked_main(self, seed: int | None) -> Any:
        main = self.main
        if main is None:
            from ..neural import BertNLI

            main = BertNLI()
        if isinstance(final_step(main), FrozenEstimator):
            raise ValueError(
                "The main model is frozen, so nothing would be trained. Pass an unfrozen one; "
                "ReweightClassifier works with any classifier that takes sample_weight."
            )
        main = seeded_clone(main, seed)
        self._check_settings(main)
        return main

    def _validation_rows(self, main: Any, X_val: Any, y_val: Any, X_bias_val: Any) -> Rows | None:
        if X_val is None and y_val is None and X_bias_val is None:
            return None
        validation = Rows(X_val, check_validation_labels(X_val, y_val))
        if self._fitted_on_x_bias != (X_bias_val is not None):
            raise ValueError("With validation rows, pass both X_bias and X_bias_val, or neither.")
        encode_labels(validation.y, self.classes_, "y_val")
        if X_bias_val is not None:
            check_same_length(len(validation.y), X_bias_val, "X_bias_val", "X_val")
        if takes_validation(main):
            return validation
        warnings.warn(
            f"X_val is not used: {type(final_step(main)).__name__} takes no validation rows.",
            stacklevel=4,
        )
        return None

    def _fit_bias(self, train: Rows, X_bias: Any, groups: Any, seed: int) -> np.ndarray:
        if isinstance(self.bias, str) and self.bias == "precomputed":
            if X_bias is None:
                raise ValueError('With bias="precomputed", pass the probabilities as X_bias.')
            self.bias_ = self.bias
            return self._bias_proba(train.X, X_bias)
        self.bias_, proba = score_rows(
            self.bias,
            train if X_bias is None else replace(train, X=X_bias),
            cv=self.cv,
            groups=groups,
            seed=seed,
            memory=self.memory,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        return proba

    def _bias_proba(self, X: Any, X_bias: Any) -> np.ndarray:
        """The fitted bias model's probabilities for new rows."""
        if X_bias is not None:
            check_same_length(n_rows(X), X_bias, "X_bias")
        elif self._fitted_on_x_bias:
            raise ValueError("The bias model was fitted on X_bias, so it needs X_bias here too.")
        if isinstance(self.bias_, str):
            return check_probabilities(X_bias, self.classes_, "X_bias")
        seen = X if X_bias is None else X_bias
        return predict_aligned(self.bias_, seen, self.classes_, self._frequencies)

    def _keeping_prior(self, proba: np.ndarray) -> np.ndarray:
        return proba if self._mean_bias is None else without_prior(proba, self._mean_bias)

    def _scored(self, rows: Rows, proba: np.ndarray) -> Scored:
        return Scored(rows, self._keeping_prior(proba), encode_labels(rows.y, self.classes_))

    def _warn_of_useless_bias(self, train: Rows) -> None:
        gold = np.arange(len(train.y)), encode_labels(train.y, self.classes_)
        loss = -np.average(self.bias_log_proba_[gold], weights=train.weight)
        baseline = entr(self._frequencies).sum()
        figures = f"(log loss {loss:.3f}, against {baseline:.3f} for the class frequencies)"
        if loss < _NEARLY_ALL_EXPLAINED * baseline:
            message = (
                f"The bias model explains nearly everything {figures}, so little is left for the "
                "main model to learn. Check that it sees only the shortcut, and that it has not "
                "memorised the rows, as it can with cv=None."
            )
        elif loss >= _NOTHING_EXPLAINED * baseline:
            message = (
                f"The bias model does no better than the class frequencies {figures}, so no "
                "shortcut is removed. There may be none; or the bias model is overconfident; or "
                "the folds are grouped by the shortcut itself."
            )
        else:
            return
        warnings.warn(message, BiasModelWarning, stacklevel=4)

    def _default_code(self, name: str) -> str:
        return {"bias": "HypothesisOnly()", "main": "BertNLI()"}.get(name, "...")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "main_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = [
            get_tags(model).input_tags
            for model in (self.main, self.bias)
            if hasattr(model, "__sklearn_tags__")
        ]
        tags.input_tags.sparse = bool(inner) and all(each.sparse for each in inner)
        tags.input_tags.allow_nan = bool(inner) and all(each.allow_nan for each in inner)
        tags.input_tags.string = self.main is None or any(each.string for each in inner)
        return tags
