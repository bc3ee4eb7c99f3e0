"""Weight each row by how much it surprises the bias model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._bias_step import inverse_ratios
from .._inner import Adapter, Request
from .._rows import Rows
from .._targets import PROBABILITY_FLOOR, Classes, Options
from .._validation import check_count, check_number, own_generator
from ._base import DebiasingClassifier, Scored

_MAX_WEIGHT = 100


class ReweightClassifier(DebiasingClassifier):
    """Train any classifier with more weight on the rows where the shortcut fails.

    The weights are scaled so that their total is unchanged; with ``keep_prior``, each class's is.
    Prediction uses the main model alone, so the shortcut need not be in ``X``.

    The parameters and attributes not listed here are those of :class:`ResidualFitClassifier`.

    Parameters
    ----------
    gamma : float, default=1.0
        0 is plain training. With focal weights, 2 is the debiased focal loss.
    weighting : {"focal", "inverse"}, default="focal"
        "focal" is ``(1 - b[y]) ** gamma``. "inverse" is ``(prior[y] / b[y]) ** gamma``, capped at
        100; at ``gamma=1`` the shortcut then says nothing about the label.
    n_samples : int, default=None
        Train, unweighted, on this many rows, drawn by weight without replacement and with at least
        one of each class; with ``keep_prior``, in the classes' proportions. A short repair then
        spends its steps where the shortcut fails. Draw a small share of the rows: drawing them all
        is plain training. With None, the main model must take ``sample_weight``.

    Attributes
    ----------
    sample_indices_ : ndarray of shape (n_samples,)
        With ``n_samples``, the sorted positions of the rows that were drawn.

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

    _kinds = (Classes, Options)

    def __init__(
        self,
        bias: Any = None,
        main: Any = None,
        *,
        cv: Any = 5,
        gamma: float = 1.0,
        weighting: str = "focal",
        n_samples: int | None = None,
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
        self.weighting = weighting
        self.n_samples = n_samples

    def _check_settings(self, main: Adapter) -> None:
        check_number(self.gamma, "gamma", 0)
        if self.weighting not in ("focal", "inverse"):
            raise ValueError(f"weighting must be 'focal' or 'inverse', not {self.weighting!r}.")
        if self.n_samples is not None:
            check_count(self.n_samples, "n_samples", len(self.classes_))

    def _with_placeholders(self, rows: Rows) -> Rows:
        return replace(rows, weight=rows.weight_or_ones() if self.n_samples is None else None)

    def _check_rows(self, train: Rows) -> None:
        n_usable = np.count_nonzero(train.weight_or_ones())
        if self.n_samples is not None and self.n_samples > n_usable:
            raise ValueError(
                f"n_samples={self.n_samples} is more than the {n_usable} rows that can be drawn. "
                "Lower it, or leave it at None to weight them all."
            )

    def _fit_main(
        self, main: Adapter, plain: Request, train: Scored, validation: Scored | None
    ) -> Any:
        if self.n_samples is None:
            return super()._fit_main(main, plain, train, validation)
        self.sample_indices_ = np.sort(self._draw(train, plain.seed)[: self.n_samples])
        if validation is not None and main.takes("sample_weight"):
            plain = replace(plain, validation=self._debias(validation))
        unweighted = replace(plain, train=replace(plain.train, weight=None))
        return main.fit(unweighted.take(self.sample_indices_))

    def _draw(self, train: Scored, seed: int | None) -> np.ndarray:
        """Order the rows by Gumbel top-k: weighted sampling without replacement."""
        with np.errstate(divide="ignore"):
            keys = np.log(self._debias(train).weight_or_ones())
        order = np.argsort(-keys - own_generator(seed).gumbel(size=len(keys)))
        codes = train.rows.target.strata(train.rows.y)[order]
        rank = pd.Series(codes).groupby(codes).cumcount().to_numpy()
        # The classes take turns by their frequencies, since one's heavy rows may run out early.
        shares = np.maximum(
            np.bincount(codes, train.rows.weight_or_ones()[order]), PROBABILITY_FLOOR
        )
        turn = (rank + 0.5) / shares[codes] if self.keep_prior else np.zeros(len(rank))
        return order[np.lexsort([turn, np.isinf(keys[order]), rank > 0])]

    def _strength(self) -> float:
        return self.gamma if self.weighting == "inverse" else 1.0

    def _cures(self, main: Adapter) -> str:
        return "Lower gamma, or use a narrower bias model or a stronger main model."

    def _surprise(self, scored: Scored) -> np.ndarray:
        if self.weighting == "focal":
            return np.maximum(1 - scored.gold_proba, PROBABILITY_FLOOR) ** self.gamma
        ratios = inverse_ratios(scored.rows, scored.raw, self.keep_prior)
        return np.minimum(ratios**self.gamma, _MAX_WEIGHT)

    def _debias(self, scored: Scored) -> Rows:
        before = scored.rows.weight_or_ones()
        after = before * self._surprise(scored)
        pool = scored.rows.target.strata(scored.rows.y) * bool(self.keep_prior)
        total_after = np.maximum(np.bincount(pool, after), np.finfo(float).tiny)
        shares = after / total_after[pool]
        return replace(scored.rows, weight=shares * np.bincount(pool, before)[pool])
