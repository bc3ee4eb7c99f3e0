"""Weight each row of a regression by how much its target surprises the bias model."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import all_or_nothing
from .._bias_step import BiasOffsets, bias_scores, fit_to_labels, inverse_ratios
from .._inner import Adapter, Request
from .._rows import Rows
from .._targets import Number
from .._validation import (
    check_max_weight,
    check_number,
    column_names,
    draw_seed,
    in_order,
    n_rows,
)
from ._main_model import HoldsMain


class ReweightRegressor(RegressorMixin, HoldsMain):
    """Train any regressor on rows weighted so that the shortcut says nothing about the target.

    The target is cut into quantile bins, a bias model predicts the bin from the shortcut, and a
    row's weight is ``(prior[bin] / b[bin]) ** gamma``. That needs every range of the target to
    occur with every value of the shortcut. Prediction uses the main model alone.

    Parameters
    ----------
    bias : classifier, extractor or "precomputed", default=None
        As in :class:`ResidualFitClassifier`. Its classes are the bins, numbered from 0.
    main : regressor, default=None
        Any that takes ``sample_weight``, or a Pipeline that ends in one. None is
        ``HistGradientBoostingRegressor()``.
    n_bins : int, default=10
        Equal targets share a bin, and a very common one leaves the other bins to the rest.
    gamma : float, default=1.0
        0 is plain training.
    max_weight : float, default=100
        The cap on a row's weight, before the weights are scaled to keep their total.
    cv, memory, n_jobs, random_state
        As in :class:`ResidualFitClassifier`.

    Attributes
    ----------
    main_ : regressor
        The fitted main model.
    bias_ : classifier
        The bias model, fitted on all rows.
    bin_edges_ : ndarray
        The largest target of each bin but the last.
    weights_ : ndarray of shape (n_samples,)
        The weights that the main model was fitted with.

    Examples
    --------
    The second column follows the target without causing it, and loses most of its coefficient:

    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn_drift import ColumnsOnly, ReweightRegressor
    >>> rng = np.random.default_rng(0)
    >>> y = rng.normal(size=5000)
    >>> X = np.c_[y + rng.normal(size=5000), y + 2 * rng.normal(size=5000) > 0]
    >>> Ridge().fit(X, y).coef_.round(1)
    array([0.5, 0.4])
    >>> abs(ReweightRegressor(ColumnsOnly([1]), Ridge()).fit(X, y).main_.coef_).round(1)
    array([0.5, 0. ])
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(["sample_weight", "X_bias", "groups"], True)
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        bias: Any = None,
        main: Any = None,
        *,
        n_bins: int = 10,
        gamma: float = 1.0,
        max_weight: float = 100,
        cv: Any = 5,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.bias = bias
        self.main = main
        self.n_bins = n_bins
        self.gamma = gamma
        self.max_weight = max_weight
        self.cv = cv
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_bias: Any = None,
        groups: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Weight the rows, then fit the main model.

        ``y`` holds one number a row. The rest is as in :meth:`ResidualFitClassifier.fit`, but
        there are no validation rows.
        """
        if any(name.rpartition("__")[2] == "X_val" for name in fit_params):
            raise ValueError(
                "X_val would have no weights, so stopping early by it would reward the shortcut. "
                "Let the main model hold out weighted rows itself, with validation_fraction."
            )
        train = Rows.checked(X, y, sample_weight, Number)
        self._columns, seed = column_names(X), draw_seed(self.random_state)
        before = train.weight_or_ones()
        main = self._checked_main(seed)
        main.check(Request(replace(train, weight=before), params=fit_params))
        binned, self.bin_edges_ = train.binned(self.n_bins)

        shared = {name: getattr(self, name) for name in ("cv", "memory", "n_jobs")}
        step = BiasOffsets(self.bias, random_state=seed, **shared)
        fit_to_labels(step, binned, X_bias, groups, self.gamma)
        ratios = inverse_ratios(binned, bias_scores(step, step.bias_proba_).raw, keep_prior=True)
        after = before * np.minimum(ratios**self.gamma, self.max_weight)
        self.bias_, self.weights_ = step.bias_, after * before.sum() / after.sum()
        weighted = replace(train, weight=self.weights_)
        self.main_ = main.fit(Request(weighted, seed=seed, params=fit_params))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the main model's prediction for each row."""
        check_is_fitted(self)
        return self.main_.predict(in_order(X, self._columns)) if n_rows(X) else np.empty(0)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R². On data that holds the shortcut, this rewards leaning on it."""
        return super().score(X, y, sample_weight)

    def _checked_main(self, seed: int | None) -> Adapter:
        check_number(self.gamma, "gamma", 0)
        check_max_weight(self.max_weight)
        model = self.main
        if model is None:
            from sklearn.ensemble import HistGradientBoostingRegressor  # slow to import

            model = HistGradientBoostingRegressor()
        main = Adapter.of(model)
        if not main.last.trains:
            raise ValueError("The main model is frozen, so nothing would be trained.")
        if hasattr(main.last.model, "__sklearn_tags__") and is_classifier(main.last.model):
            raise ValueError(
                f"The main model must be a regressor, and {main.last.name} is a classifier. Use "
                "ReweightClassifier."
            )
        if not main.takes("sample_weight"):
            raise ValueError(
                f"{main.last.name}.fit takes no sample_weight, or holds a model that takes none. "
                "Use a regressor that takes them, such as Ridge or HistGradientBoostingRegressor."
            )
        return main.cloned(seed)

    def _default_code(self, name: str) -> str:
        return "HistGradientBoostingRegressor()" if name == "main" else super()._default_code(name)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string &= self.main is not None
        return tags
