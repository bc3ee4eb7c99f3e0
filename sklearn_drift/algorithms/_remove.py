"""The paper's Rm: drop the rows that the shortcut explains."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats.contingency import crosstab

from .._inner import Adapter, Request
from .._validation import check_number
from ..exceptions import BiasModelWarning
from ._base import DebiasingClassifier, Scored

_FEWEST_JUDGED = 20


class RemoveBiasedClassifier(DebiasingClassifier):
    """Train any classifier on only the rows that the bias model does not explain.

    The parameters and attributes not listed here are those of :class:`ResidualFitClassifier`.

    Parameters
    ----------
    threshold : float, default=None
        Drop the rows whose gold label the bias model gives more than this probability, after
        ``keep_prior``. None drops the rows that it gets right.

    Attributes
    ----------
    removed_ : ndarray of bool, of shape (n_samples,)
        Which training rows were dropped.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from sklearn_drift import RemoveBiasedClassifier
    >>> b = [[0.9, 0.1], [0.4, 0.6], [0.6, 0.4], [0.1, 0.9]]
    >>> clf = RemoveBiasedClassifier(bias="precomputed", main=SVC())
    >>> clf.fit([[0], [1], [2], [3]], ["a", "a", "b", "b"], X_bias=b).removed_
    array([ True, False, False,  True])
    """

    def __init__(
        self,
        bias: Any = None,
        main: Any = None,
        *,
        cv: Any = 5,
        threshold: float | None = None,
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
        self.threshold = threshold

    def _check_settings(self, main: Adapter) -> None:
        if self.threshold is not None:
            check_number(self.threshold, "threshold", 0, 1)

    def _explained(self, scored: Scored) -> np.ndarray:
        if self.threshold is None:
            has_a_guess = np.ptp(scored.proba, axis=1) > 0
            return has_a_guess & (scored.proba.argmax(axis=1) == scored.codes)
        return scored.gold_proba > self.threshold

    def _fit_main(
        self, main: Adapter, plain: Request, train: Scored, validation: Scored | None
    ) -> Any:
        self.removed_ = self._explained(train)
        advice = "Set threshold nearer to 1, or use ReweightClassifier or SubtractBiasClassifier."
        emptied = np.setdiff1d(self.classes_, train.rows.y[~self.removed_])
        if len(emptied):
            raise ValueError(
                f"Removing the rows that the bias model explains would empty the class "
                f"{emptied.tolist()[0]!r}. {advice}"
            )
        if validation is not None and self._explained(validation).all():
            raise ValueError(f"The bias model explains every validation row. {advice}")
        kept = ~self.removed_
        counts = crosstab(train.proba[kept].argmax(axis=1), train.codes[kept]).count
        # Errors left if the label is told from the bias model's guess, and if from nothing.
        errors = kept.sum() - counts.max(axis=1).sum(), kept.sum() - counts.sum(axis=0).max()
        if kept.sum() >= _FEWEST_JUDGED and self.removed_.any() and errors[0] < 0.1 * errors[1]:
            message = (
                "In the rows that are kept, the shortcut is inverted and gives the label away, so "
                "the main model may learn only its opposite. Use ReweightClassifier, "
                "SubtractBiasClassifier or ResidualFitClassifier, which keep every row."
            )
            if self.threshold is None:
                raise ValueError(f"{message} To remove rows all the same, set threshold.")
            warnings.warn(message, BiasModelWarning, stacklevel=4)
        if validation is not None:
            hard = np.flatnonzero(~self._explained(validation))
            plain = replace(plain, validation=validation.rows.take(hard))
        return main.fit(plain.take(np.flatnonzero(kept)))
