"""Take the shortcut out of a plainly trained model's predictions."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._base import stand_in
from .._cache import remembered
from .._inner import Adapter, Request
from .._targets import Classes, Labels, Options
from .._validation import check_number, encode_labels, in_order, n_rows, take_rows
from ._base import DebiasingClassifier, Scored

_ROWS_CHECKED = 300


class SubtractBiasClassifier(DebiasingClassifier):
    """Debias a model that is already trained, by predicting with ``log p - strength * log b``.

    A plainly trained model has learned the shortcut on top of everything else, so subtracting the
    bias model leaves what DRiFt would have trained. The price is that prediction needs the
    shortcut, and that a model which never leaned on it is over-corrected.

    The parameters and attributes not listed here are those of :class:`ResidualFitClassifier`.

    Parameters
    ----------
    main : classifier with ``predict_proba``, default=None
        A :class:`~sklearn.frozen.FrozenEstimator`, or ``BertNLI(checkpoint, max_epochs=0)``, is
        used as it is; give ``fit`` rows like those that it was trained on. Any other is fitted
        plainly. None is :class:`BertNLI`.
    strength : float, default=1.0
        0 gives the main model's own probabilities. It can be changed without a refit.
    memory : str or joblib.Memory, default=None
        Caches the bias step, the main model's fit and its probabilities, so that a search over
        ``strength`` runs each once a fold. A model loaded from a pickle predicts without it.

    Examples
    --------
    The shortcut in column 1 is right in 90% of the training rows, and random in the others:

    >>> import numpy as np
    >>> from sklearn.frozen import FrozenEstimator
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_drift import ColumnsOnly, SubtractBiasClassifier
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=5000)
    >>> X = np.c_[2 * y + rng.normal(size=5000), y ^ (rng.random(5000) < 0.1)]
    >>> X_shifted = np.c_[2 * y + rng.normal(size=5000), rng.integers(2, size=5000)]
    >>> trained = LogisticRegression().fit(X, y)
    >>> clf = SubtractBiasClassifier(ColumnsOnly([1]), FrozenEstimator(trained)).fit(X, y)
    >>> round(trained.score(X_shifted, y), 1), round(clf.score(X_shifted, y), 2)
    (0.7, 0.84)
    """

    _takes_frozen = True
    _kinds = (Classes, Labels, Options)
    _memory: Any = None

    def __init__(
        self,
        bias: Any = None,
        main: Any = None,
        *,
        cv: Any = 5,
        strength: float = 1.0,
        keep_prior: bool = True,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            bias,
            main,
            cv=cv,
            keep_prior=keep_prior,
            memory=memory,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.strength = strength

    def _check_settings(self, main: Adapter) -> None:
        check_number(self.strength, "strength", 0)
        if not hasattr(main.model, "predict_proba"):
            raise ValueError(
                f"{main.name} has no predict_proba, so there is nothing to subtract from. Wrap it "
                "in CalibratedClassifierCV."
            )
        if not main.last.trains:
            check_is_fitted(main.last.model)
            if self._kind != Options.name:  # refuse now a model that lacks some of the labels
                labels = main.labels(self.classes_)
                self._target.select(np.empty((0, len(labels))), labels, "main")

    def _fit_main(
        self, main: Adapter, plain: Request, train: Scored, validation: Scored | None
    ) -> Any:
        self._memory = self.memory
        memory = None if main.last.is_trained_already() else self.memory
        fitted = remembered(memory, main.model, plain, lambda: main.fit(plain))
        if self._kind == Classes.name:
            _warn_of_own_threshold(Adapter.of(fitted), plain.train.X, self.classes_)
        return fitted

    def _cures(self, main: Adapter) -> str:
        return (
            "Lower strength, use a narrower bias model, or train with ResidualFitClassifier in "
            "place of subtracting."
        )

    def _debiased_proba(self, X: Any, X_bias: Any) -> np.ndarray:
        return self.predict_proba(X, X_bias=X_bias)

    def predict_proba(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return ``softmax(log p - offset)``, in the order of ``classes_``.

        A model that was fitted with ``X_bias`` needs it here too.
        """
        check_is_fitted(self)
        check_number(self.strength, "strength", 0)
        if n_rows(X) == 0:
            return np.empty((0, len(self.classes_)))
        raw = self._target.link(self._main_proba(in_order(X, self._columns)))
        return self._target.inverse(raw - self._offset(self.offsets_._proba(X, X_bias)))

    def predict(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return the most probable label of each row."""
        proba = self.predict_proba(X, X_bias=X_bias)
        return self._target.decide(proba)

    def _offset(self, proba: np.ndarray) -> np.ndarray:
        step = stand_in(self.offsets_, _strength_in_use=self.strength)
        return self.strength * step._offsets(proba)

    def _main_proba(self, X: Any) -> np.ndarray:
        main = Adapter.of(self.main_)
        model = self.main_ if main.trains else self.main_.estimator
        found = remembered(self._memory, model, X, lambda: main.predict_proba(X))
        proba = self._target.on(X).select(found, main.labels(self.classes_), "main")
        # A frozen model may give all of its probability to classes that are not ours.
        return np.maximum(proba, np.finfo(float).tiny) if self._kind == Classes.name else proba

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_memory": None}


def _warn_of_own_threshold(main: Adapter, X: Any, classes: np.ndarray) -> None:
    inner = main if main.trains else Adapter.of(main.model.estimator)
    if inner.last.takes_objectives or not hasattr(main.model, "predict"):
        return  # our neural models are slow, and known to predict the most probable class
    sample = take_rows(X, np.random.default_rng(0).permutation(n_rows(X))[:_ROWS_CHECKED])
    labels, proba = main.labels(classes), np.asarray(main.predict_proba(sample))
    chosen = proba[np.arange(len(proba)), encode_labels(main.predict(sample, labels), labels)]
    if (chosen < proba.max(axis=1) - 1e-6).any():
        warnings.warn(
            f"{inner.name} does not always predict its most probable class, and subtraction does. "
            "To keep a threshold, put FixedThresholdClassifier around SubtractBiasClassifier.",
            stacklevel=5,
        )
