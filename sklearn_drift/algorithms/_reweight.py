"""Weight each row by how much it surprises the bias model."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._inner import PROBABILITY_FLOOR, Adapter
from .._rows import Rows
from .._validation import check_number
from ._base import DebiasingClassifier, Scored


class ReweightClassifier(DebiasingClassifier):
    """Train any classifier that takes ``sample_weight`` with weights ``(1 - b[y]) ** gamma``.

    The weights are scaled so that their total is unchanged; with ``keep_prior``, each class's is.

    The parameters and attributes not listed here are those of :class:`ResidualFitClassifier`.

    Parameters
    ----------
    gamma : float, default=1.0
        0 is plain training, and 2 is the debiased focal loss.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn_drift import ReweightClassifier
    >>> b = [[0.9, 0.1], [0.6, 0.4], [0.4, 0.6], [0.1, 0.9]]
    >>> clf = ReweightClassifier(bias="precomputed", main=GaussianNB())
    >>> clf.fit([[0], [1], [2], [3]], ["a", "a", "b", "b"], X_bias=b).main_.theta_
    array([[0.8],
           [2.2]])
    """

    _adds = ("weight",)

    def __init__(
        self,
        bias: Any = None,
        main: Any = None,
        *,
        cv: Any = 5,
        gamma: float = 1.0,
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
        self.gamma = gamma

    def _check_settings(self, main: Adapter) -> None:
        check_number(self.gamma, "gamma", 0)

    def _debias(self, scored: Scored) -> Rows:
        before = scored.rows.weight_or_ones()
        after = before * np.maximum(1 - scored.gold_proba, PROBABILITY_FLOOR) ** self.gamma
        pool = scored.codes if self.keep_prior else np.zeros_like(scored.codes)
        total_after = np.maximum(np.bincount(pool, after), np.finfo(float).tiny)
        shares = after / total_after[pool]
        return replace(scored.rows, weight=shares * np.bincount(pool, before)[pool])
