"""The figures of each remedy, and the rule that picks one."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._rows import Rows
from .._solver import fit_linear
from ..inspection.comparing import Metric, Scores, caught, gains, methods_read, replay_of
from ._evidence import Evidence
from ._outputs import Outputs
from ._raw import probabilities, raw_scores, residuals

_CLEAR = 2  # standard errors
_CLEAR_ACROSS_FOLDS = 3  # since a row is scored by the others, and also helps to score them
_FEW_AGAINST, _FEWEST_ROWS_AGAINST = 0.01, 20
_LEAST_LEAN = 0.02


class Estimate(NamedTuple):
    value: float
    error: float  # its standard error

    @property
    def is_clearly_positive(self) -> bool:
        return self.value > _CLEAR * self.error


@dataclass
class Judge:
    """``rows`` are those that the folds held out, and ``units`` what is independent among them."""

    rows: Rows
    units: np.ndarray
    evidence: Evidence
    scoring: Any
    _methods: dict[Any, list[str]] = field(default_factory=dict)  # which the scorer reads

    @property
    def finds_a_shortcut(self) -> bool:
        """A score test, which an overconfident bias model can pass too."""
        agreement = self._mean(self.evidence.agreement)
        return agreement.value > _CLEAR_ACROSS_FOLDS * agreement.error + 1e-12

    @property
    def is_shortcut_exact(self) -> bool:
        """Whether too few rows go against it to tell it from fair evidence."""
        # Rows count by their surprise, or a rare class would pass for a few exceptions.
        counts = self.rows.weight_or_ones() * self.evidence.surprise
        share = counts[self.evidence.agreement <= 0].sum() / counts.sum()
        return share < _FEW_AGAINST and share * len(counts) < _FEWEST_ROWS_AGAINST

    def lean(self, found: Outputs) -> Estimate:
        """The correlation, within labels, of the raw scores with the offsets."""
        ours, theirs = residuals(self.rows, raw_scores(self.rows, found)), self._offsets
        scale = np.sqrt(np.prod([self._mean((e**2).sum(axis=1)).value for e in (ours, theirs)]))
        product = self._mean((ours * theirs).sum(axis=1))
        return Estimate(*np.divide(product, scale)) if scale > 1e-12 else Estimate(0, 0)

    def losses(self, found: Outputs) -> np.ndarray:
        """Each row's share of the debiased log loss, or for numbers of the squared error."""
        weights = self.evidence.weights / self.evidence.weights.sum(axis=0)
        if self.rows.target.is_continuous:
            return weights[:, 0] * (found["predict"] - self.rows.y) ** 2
        parts = zip(self.rows.parts(probabilities(self.rows, found)), weights.T, strict=True)
        each = [w * _calibrated_losses(replace(r, weight=w), p) for (r, p), w in parts]
        return np.mean(each, axis=0)

    def figures(self, runs: list[Outputs]) -> list[dict[str, float]]:
        """Each run's scores, with its debiased gain over the first."""
        everything = np.arange(len(self.units))
        debiased = [gain.figures() for gain in self._gains(runs)]
        return [
            {"debiased_score": found["score"]}
            | {name: found[name] for name in ("gain", "gain_low", "gain_high")}
            | {"score": self._scores(run, self.rows.weight_or_ones()[:, None]).on(everything)}
            for run, found in zip(runs, debiased, strict=True)
        ]

    def pick(self, runs: Any, leans: Any, losses: Any, alone: list[Any]) -> tuple[Any, str]:
        """The remedy and the reason for it. The first of ``runs`` is kept unless one is better.

        ``alone`` names those that need nothing else on the server, which win a tie.
        """
        first = next(iter(runs))
        if not self.finds_a_shortcut:
            return first, "no shortcut"
        if self.is_shortcut_exact:
            return first, "exact"
        lean = Estimate(abs(leans[first].value), leans[first].error)
        if not lean.is_clearly_positive or lean.value < _LEAST_LEAN:
            return first, "no lean"
        over_first = self._advantages(runs, losses, first)
        best = max(runs, key=lambda name: over_first[name].value)
        behind = self._advantages(runs, losses, best)
        near = [name for name in runs if behind[name].value >= -behind[name].error]
        near.sort(key=lambda name: abs(leans[name].value))
        least = abs(leans[near[0]].value) + leans[near[0]].error
        picked = next((n for n in near if n in alone and abs(leans[n].value) <= least), near[0])
        cut = Estimate(lean.value - abs(leans[picked].value), lean.error)
        helps = cut.is_clearly_positive or over_first[picked].is_clearly_positive
        return (picked, "helps") if helps else (first, "no help")

    def _advantages(self, runs: Any, losses: Any, over: Any) -> dict[Any, Estimate]:
        """By how much each beats one of them, on the same rows."""
        if self.scoring is None:
            return {name: self._total(losses[over] - losses[name]) for name in runs}
        found = self._gains([runs[over], *runs.values()])[1:]
        errors = [np.sqrt(each.spread.of_rows) if each.spread else 0 for each in found]
        values = np.nan_to_num([each.gain for each in found], nan=-np.inf)
        return dict(zip(runs, map(Estimate, values, errors), strict=True))

    def _gains(self, runs: list[Outputs]) -> list[Any]:
        scores = [[self._scores(run, self.evidence.weights)] for run in runs]
        groups = self.units if self.units.max() + 1 < len(self.units) else None
        return gains(scores, np.arange(len(self.units)), groups)

    def _scores(self, found: Outputs, weight: np.ndarray) -> Scores:
        metric = metric_for(self.scoring, self.rows, weight)
        labels = self.rows.target.classes if self.rows.target.one_class_a_row else None
        if (offered := tuple(found)) not in self._methods:
            self._methods[offered] = methods_read(metric, labels, list(offered))
        read = {method: found[method] for method in self._methods[offered]}
        return Scores(metric, replay_of(read, labels, self.rows))

    def _total(self, values: np.ndarray) -> Estimate:
        sums = np.bincount(self.units, values - values.mean())
        variance = float(sums @ sums) * len(sums) / max(len(sums) - 1, 1)
        return Estimate(values.sum(), variance**0.5)

    def _mean(self, values: np.ndarray) -> Estimate:
        shares = self.rows.weight_or_ones() / self.rows.weight_or_ones().sum()
        mean = shares @ values
        return Estimate(float(mean), self._total(shares * (values - mean)).error)

    @cached_property
    def _offsets(self) -> np.ndarray:
        return residuals(self.rows, self.evidence.offsets)


def metric_for(scoring: Any, rows: Rows, weight: np.ndarray) -> Metric:
    """``weight`` has one column, or with several labels a row it may have one for each."""
    scoring = rows.target.default_scoring if scoring is None else scoring
    metric = Metric.plain(scoring, scoring, rows, by_label=True)
    weight = np.broadcast_to(weight, rows.y.shape) if rows.y.ndim == 2 else weight[:, 0]
    return replace(metric, rows=replace(rows, weight=weight))


def _calibrated_losses(rows: Rows, proba: np.ndarray) -> np.ndarray:
    """Each row's log loss after fitting a temperature and intercepts, so that neither decides."""
    target = rows.target
    raw = target.centre(target.offsets(proba))
    raw, absent = raw / (raw.std() or 1), np.where(proba > 0, 0, -np.inf)
    has_intercepts = not target.has_options  # an option's position means nothing

    def forward(parameters: np.ndarray) -> np.ndarray:
        return parameters[0] * raw + parameters[1:] + absent

    def backward(residual: np.ndarray) -> np.ndarray:
        return np.r_[np.vdot(residual, raw), has_intercepts * residual.sum(axis=0)]

    with caught():  # a model that is never wrong has no best temperature
        parameters, _ = fit_linear(rows, forward, backward, np.zeros(1 + raw.shape[1]), 50, 1e-3)
    parameters[0] = max(parameters[0], 0)  # or a model would gain from being wrong
    return target.losses(forward(parameters), rows.y)
