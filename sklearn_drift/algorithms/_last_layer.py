"""Refit a trained model's last layer on rows in which the shortcut says nothing."""

import warnings
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from .._base import all_or_nothing, stand_in
from .._bias_step import is_precomputed
from .._inner import Adapter
from .._logistic import OffsetLogisticRegression
from .._targets import other_labels
from .._validation import (
    check_count,
    check_number,
    column_names,
    draw_seed,
    own_generator,
)
from ._groups import group_rows
from ._main_model import HoldsMain, MainClassifier

_FEWEST_ROWS = 5


class LastLayerClassifier(MainClassifier):
    """Deep feature reweighting: a new last layer from balanced groups (Kirichenko et al., 2023).

    Fit it on rows that the model was **not** trained on. A group is a value of ``attribute`` with
    a label. The layer's inputs are scaled, an L1 logistic regression is fitted to each of several
    samples that take equally many rows from each group, and their coefficients are averaged.

    Parameters
    ----------
    main : BertNLI, ImageClassifier, str or path, default="precomputed"
        A fitted :class:`BertNLI` or :class:`ImageClassifier`, frozen or not, or a checkpoint with a
        trained head: its name, its folder, or ``BertNLI(checkpoint, max_epochs=0)``. It is not
        changed, and clones of this estimator share a fitted one's weights. With "precomputed",
        ``X`` is a matrix of embeddings, from any model.
    C : float, default=1.0
        The inverse strength of the L1 penalty.
    n_repeats : int, default=10
        The number of samples. The smallest group sets their size.
    random_state : int, RandomState or None, default=None
        Seeds the samples. None is a fixed seed.

    Attributes
    ----------
    main_ : BertNLI, ImageClassifier or OffsetLogisticRegression
        The model with its new last layer, which shares its encoder with a fitted ``main``; or for
        embeddings, the layer alone.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    Examples
    --------
    >>> from sklearn_drift import BertNLI, LastLayerClassifier
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> X, y = make_biased_nli(300, bias_rate=0.3, random_state=0)
    >>> main = BertNLI("google/bert_uncased_L-2_H-128_A-2", max_epochs=1, verbose=0)
    >>> cue = X["hypothesis"].str.contains("Indeed")
    >>> clf = LastLayerClassifier(main.fit(X[:64], y[:64]), C=0.1)
    >>> clf.fit(X[64:], y[64:], attribute=cue[64:]).predict_proba(X[:2]).shape
    (2, 3)
    """

    __metadata_request__fit: ClassVar = {"attribute": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        main: Any = "precomputed",
        *,
        C: float = 1.0,
        n_repeats: int = 10,
        random_state: Any = None,
    ) -> None:
        self.main = main
        self.C = C
        self.n_repeats = n_repeats
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, *, attribute: Any = None) -> Self:
        """Fit the new layer.

        Parameters
        ----------
        X, y
            Held-out rows and their labels, which are the model's own.
        attribute : array-like of shape (n_samples,) or (n_samples, n_attributes)
            Each row's value of the shortcut, such as whether it holds a negation. Required.
        """
        check_number(self.C, "C", 0, closed="neither")
        check_count(self.n_repeats, "n_repeats")
        rows, self._columns = self._training_rows(X, y), column_names(X)
        y = rows.y
        numbers, groups = group_rows(attribute, y)
        seed = draw_seed(self.random_state) or 0
        trained = (
            OffsetLogisticRegression() if is_precomputed(self.main) else self._trained(X, y, seed)
        )
        _check_group_sizes(pd.Series(np.bincount(numbers), groups))
        features, has_intercept = trained._last_layer_inputs(X)
        coef, intercept = self._averaged(features, y, numbers, has_intercept, seed)
        if is_precomputed(self.main):
            trained._learn_target(rows)
        self.main_ = trained._with_last_layer(coef, intercept)
        return self

    def get_metadata_routing(self) -> Any:
        """Return this estimator's own requests. The main model's ``fit`` gets nothing."""
        return super(HoldsMain, self).get_metadata_routing()

    def _trained(self, X: Any, y: np.ndarray, seed: int) -> Any:
        from ..neural import BertNLI, ImageClassifier

        main = Adapter.of(self.main).thawed
        if isinstance(main, str | PathLike):
            kind = ImageClassifier if ImageClassifier._can_load(main) else BertNLI
            main = kind(main, max_epochs=0, random_state=seed)
        if not isinstance(main, BertNLI | ImageClassifier):
            raise ValueError(
                "main must be a fitted BertNLI, a fitted ImageClassifier or a checkpoint, not a "
                f"{type(main).__name__}. If an algorithm trained it, pass that algorithm's main_. "
                'If X holds embeddings, pass "precomputed".'
            )
        if not _is_fitted(main):
            if main.max_epochs != 0:
                raise ValueError(
                    "main is not fitted. Fit it first, on other rows than these; or, for a "
                    "checkpoint that is trained already, set max_epochs=0."
                )
            main = clone(main).fit(X, y)
        if main.classes_.tolist() != self.classes_.tolist():
            raise other_labels("main", main.classes_, self.classes_)
        return main

    def _averaged(
        self, features: np.ndarray, y: np.ndarray, groups: np.ndarray, centre: bool, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a weight and an intercept for each class, which take the unscaled features."""
        scaler, generator = StandardScaler(with_mean=centre), own_generator(seed)
        scaled = scaler.fit_transform(features.astype(float))
        members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
        smallest, fits = min(map(len, members)), []
        for _ in range(self.n_repeats):
            rows = np.concatenate([generator.permutation(each)[:smallest] for each in members])
            fits.append(_l1_logistic(self.C, centre, seed).fit(scaled[rows], y[rows]))
        coef = np.mean([fit.coef_ for fit in fits], axis=0) / scaler.scale_
        intercept = np.mean([fit.intercept_ for fit in fits], axis=0)
        if centre:
            intercept -= coef @ scaler.mean_
        if len(coef) == 1:  # scikit-learn gives two classes one logit
            return np.r_[-coef, coef] / 2, np.r_[-intercept, intercept] / 2
        return coef, intercept

    def __sklearn_clone__(self) -> Self:
        if isinstance(self.main, FrozenEstimator) or not _is_fitted(self.main):
            return super().__sklearn_clone__()
        twin = clone(stand_in(self, main=None))
        twin.main = stand_in(self.main)  # a clone would have forgotten its training
        return twin


def _check_group_sizes(sizes: pd.Series) -> None:
    sizes = sizes.unstack(fill_value=0).stack()
    if (smallest := sizes.min()) < _FEWEST_ROWS:
        *values, label = sizes.idxmin()
        attribute = ", ".join(map(repr, values))
        found = f"The attribute {attribute} has the label {label!r} in {smallest} rows"
        remedy = "Hold out more rows, or merge rare values of the attribute."
        if not smallest:
            raise ValueError(f"{found}, so it would still predict the label. {remedy}")
        warnings.warn(f"{found}, so every sample is tiny. {remedy}", stacklevel=4)


def _is_fitted(main: Any) -> bool:
    return hasattr(main, "classes_")


def _l1_logistic(C: float, fit_intercept: bool, seed: int) -> LogisticRegression:
    """scikit-learn 1.7, 1.8 and 1.10 each ask for this penalty in another way."""
    model = LogisticRegression(l1_ratio=1, solver="saga", tol=1e-3, max_iter=2000)
    known = model.get_params()
    penalty: dict[str, Any] = {"alpha": 1 / C} if "alpha" in known else {"C": C}
    if known.get("penalty") == "l2":
        penalty["penalty"] = "elasticnet"
    return model.set_params(fit_intercept=fit_intercept, random_state=seed, **penalty)
