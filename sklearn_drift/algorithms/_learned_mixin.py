"""Let the main model learn, row by row, how far to trust the bias model."""

from dataclasses import replace
from typing import Any

from .._inner import Adapter
from .._rows import Rows
from .._validation import check_number
from ._base import DebiasingClassifier, Scored


class LearnedMixinClassifier(DebiasingClassifier):
    """DRiFt with a learned strength for each row (Clark, Yatskar and Zettlemoyer, 2019).

    The loss is ``CE(z + g log b, y) + entropy * H(softmax(g log b))``, where
    ``g = softplus(w . hidden)`` is read from the main model's last hidden layer. The main model
    must be one of this library's neural models.

    The parameters and attributes not listed here are those of :class:`ResidualFitClassifier`.

    Parameters
    ----------
    entropy : float, default=0.03
        Weight of the penalty that keeps ``g`` from falling to 0.

    Examples
    --------
    >>> from sklearn_drift import BertNLI, LearnedMixinClassifier, WordOverlap
    >>> LearnedMixinClassifier(bias=WordOverlap(), main=BertNLI(), entropy=0.1)
    LearnedMixinClassifier(bias=WordOverlap(), entropy=0.1, main=BertNLI())
    """

    _adds = ("offset",)

    def __init__(
        self,
        bias: Any = None,
        main: Any = None,
        *,
        cv: Any = 5,
        entropy: float = 0.03,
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
        self.entropy = entropy

    def _check_settings(self, main: Adapter) -> None:
        check_number(self.entropy, "entropy", 0)

    def _debias(self, scored: Scored) -> Rows:
        return replace(scored.rows, offset=scored.offsets)

    def _objective(self) -> Any:
        from ..neural.training import LearnedMixin

        return LearnedMixin(self.entropy)
