"""DRiFt: debiasing by fitting the residual."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._bias_step import BiasOffsets, bias_scores, predict_bias
from .._inner import Adapter
from .._rows import Rows
from .._targets import Classes, Labels, Options
from .._validation import check_number
from ._base import DebiasingClassifier, Scored


class ResidualFitClassifier(DebiasingClassifier):
    """DRiFt: train the main model on what a frozen bias model leaves unexplained.

    With the bias model's probabilities ``b``, the main model's logits ``z`` are fitted with
    ``cross_entropy(z + strength * log b, y)``. Prediction uses ``z`` alone. ``y`` may also hold
    :doc:`several labels a row </labels>`, or :doc:`a choice among options </choices>`.

    Parameters
    ----------
    bias : classifier, extractor or "precomputed", default=None
        Sees only the shortcut, and has ``predict_proba``. A
        :class:`~sklearn.frozen.FrozenEstimator` is used as it is, and a bare
        :class:`BiasedFeatureExtractor` gets a logistic regression. With ``"precomputed"``,
        ``X_bias`` holds the probabilities. None is :class:`HypothesisOnly`.
    main : classifier, default=None
        A model whose ``fit`` takes ``offset``; a skorch ``NeuralNetClassifier``, an
        ``XGBClassifier`` or an ``LGBMClassifier``; or a Pipeline that ends in one of these.
        None is :class:`BertNLI`.
    cv : int, splitter, splits or None, default=5
        Each row is scored by a bias model that did not see it. An int gives stratified, shuffled
        folds, grouped if ``groups`` is given. A splitter is always obeyed. None scores in sample,
        as the paper does.
    strength : float, default=1.0
        The offset is ``strength * log b``. 0 is plain training.
    final_strength : float, default=None
        ``strength`` moves linearly to this value, from the first step of training to the last.
        It needs one of this library's neural models as ``main``.
    plain_weight : float, default=0.0
        Add this much of ``cross_entropy(z, y)`` to the loss, which keeps the main model learning
        beside a strong bias model. It needs one of this library's neural models as ``main``.
    bias_weight : float, default=0.0
        Predict with ``z + bias_weight * offset``; 1 restores in-distribution accuracy. It can be
        changed without a refit. At 0 the bias model is not called.
    keep_prior : bool, default=True
        Divide ``b`` by its mean over the training rows, so that the main model still learns the
        class frequencies.
    memory : str or joblib.Memory, default=None
        Caches the bias step, so that a search over the main model does not repeat it.
    n_jobs : int, default=None
        How many of the bias model's folds are fitted at once.
    random_state : int, RandomState or None, default=None
        Seeds the folds, and inner estimators whose own seed is None. With None the bias step
        takes a fixed seed and the main model is left unseeded.
    verbose : int, default=0
        Above 0, report the progress of the bias model's folds.

    Attributes
    ----------
    bias_ : classifier
        The bias model, fitted on all rows.
    offsets_ : BiasOffsets
        The fitted bias step.
    main_ : classifier
        The fitted main model.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    bias_log_proba_ : ndarray of shape (n_samples, n_classes)
        ``log b`` of the training rows, before ``strength`` and ``keep_prior``. Probabilities are
        floored at 1e-12.

    Examples
    --------
    The shortcut in column 1 is right in 90% of the rows. DRiFt leaves it to the bias model:

    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_drift import OffsetLogisticRegression, ResidualFitClassifier
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=5000)
    >>> X = np.c_[y + rng.normal(size=5000), y ^ (rng.random(5000) < 0.1)]
    >>> clf = ResidualFitClassifier(bias=LogisticRegression(), main=OffsetLogisticRegression())
    >>> abs(clf.fit(X, y, X_bias=X[:, [1]]).main_.coef_).round()
    array([[1., 0.]])
    >>> OffsetLogisticRegression().fit(X, y).coef_.round()
    array([[1., 4.]])
    """

    _adds = ("offset",)
    _kinds = (Classes, Labels, Options)

    def __init__(
        self,
        bias: Any = None,
        main: Any = None,
        *,
        cv: Any = 5,
        strength: float = 1.0,
        final_strength: float | None = None,
        plain_weight: float = 0.0,
        bias_weight: float = 0.0,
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
        self.final_strength = final_strength
        self.plain_weight = plain_weight
        self.bias_weight = bias_weight

    def _check_settings(self, main: Adapter) -> None:
        check_number(self.strength, "strength", 0)
        check_number(self.bias_weight, "bias_weight")
        check_number(self.plain_weight, "plain_weight", 0)
        if self.final_strength is not None:
            check_number(self.final_strength, "final_strength", 0)

    def _bias_step(self, seed: int | None) -> BiasOffsets:
        # Prediction adds back the offset that training ended with, whatever is set later.
        last = self.strength if self.final_strength is None else self.final_strength
        return super()._bias_step(seed).set_params(strength=last)

    def _debias(self, scored: Scored) -> Rows:
        scale = self.strength if self._is_constant() else 1  # else the objective scales it
        return replace(scored.rows, offset=scale * scored.offsets)

    def _cures(self, main: Adapter) -> str:
        if not main.last.takes_objectives:
            return "Lower strength, or use a narrower bias model or a stronger main model."
        return (
            "Set plain_weight=0.3, start from the plainly trained main model, lower strength, or "
            "use a narrower bias model."
        )

    def _strength(self) -> float:
        return max(self.strength, self.final_strength or 0)

    def _exportable(self) -> Any:
        if self.bias_weight != 0:
            raise ValueError("A checkpoint cannot hold the bias model. Set bias_weight=0 first.")
        return super()._exportable()

    def _is_constant(self) -> bool:
        return self.final_strength in (None, self.strength)

    def _objective(self) -> Any:
        if self._is_constant() and self.plain_weight == 0:
            return None
        from ..neural.training import ScheduledOffset

        scales: Any = (1, 1) if self._is_constant() else (self.strength, self.final_strength)
        return ScheduledOffset(scales[0], scales[1], self.plain_weight)

    def predict_proba(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return ``softmax(z + bias_weight * offset)``, in the order of ``classes_``."""
        check_number(self.bias_weight, "bias_weight")
        proba = super().predict_proba(X)
        if self.bias_weight == 0:
            return proba
        step, target = self.offsets_, self._target
        offset = step.strength * bias_scores(step, predict_bias(step, X, X_bias)).offsets
        return target.inverse(target.link(proba) + self.bias_weight * self._widened(offset))

    def predict(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return the most probable label of each row."""
        check_is_fitted(self)
        return self._target.decide(self.predict_proba(X, X_bias=X_bias), X)
