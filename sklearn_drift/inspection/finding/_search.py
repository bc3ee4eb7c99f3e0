"""Choose suspects on one half of the rows, and test them on the other."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._targets import Predictions
from ..columns import Table, Vocabulary
from ._cluster_proposals import may_be_classes, shows_on
from ._cluster_search import ClusterSearch
from ._harm import Cases, centred, holm, measure, p_value
from ._proposals import (
    LEAST_PULL,
    Suspect,
    are_alike,
    contrast,
    erring_region,
    erring_themes,
    joint_regions,
    pulling_regions,
    pulling_themes,
)
from ._surrogate import Surrogate, block_of
from ._themes import Themes

FALSE_ALARM_RATE = 0.05

_MOST_PULLING, _MOST_ERRING = 30, 10  # tested
_MOST_BY_PULL, _MOST_HARMFUL = 10, 8  # listed
_LEAST_HELD_OUT_Z = 2.0
_DOUBT_BAND = 0.15  # in probability
_LEAST_BEYOND_DOUBT = 0.75  # the share of a place's extra errors that those bands must leave
_LEAST_RATIO = 1.5  # of the error rate in a place to the rate elsewhere


class Search:
    """``chosen_on`` marks the rows that propose. The others' errors are seen only in tests."""

    def __init__(self, table: Table, found: Predictions, y: Any, chosen_on: np.ndarray) -> None:
        self.found, self.y, self.chosen_on = found, y, chosen_on
        self.target, self.scores = found.target, found.target.scores(found)
        self.owner = self.target.owners()
        self.units = chosen_on if self.owner is None else chosen_on[self.owner]
        self.least_rows = int(np.clip(len(chosen_on) // 400, 5, 100))
        if self.owner is None:
            table.refine(self.scores[:, self.scores.std(axis=0).argmax()], chosen_on)
        self.column_of = {part: column.name for column, part in table.parts(2 * self.least_rows)}
        parts = sorted(self.column_of, key=lambda part: part.field.measure != "value")
        # What all options of a row share cannot favour one, but can mark a place of errors.
        self.shared = [p for p in parts if self.owner is not None and p.field.form == "table"]
        self.texts = [part for part in parts if isinstance(part, Vocabulary)]
        self.binned = [part for part in parts if part not in self.texts + self.shared]
        self.columns = [bins for bins in self.binned if bins.field.measure == "value"]
        self.blocks: dict[Any, Any] = {part: part.features() for part in self.texts + self.binned}
        if self.owner is not None:  # control for option length, which frequent words would proxy
            self.blocks["length"] = block_of(np.log1p(self.texts[0].n_tokens))
        self.blocks = self.blocks or {"nothing": block_of(np.zeros(len(self.units)))}
        self.of_words, self.of_bins = self._fit(self.blocks, self.scores, self.units)
        self.doubt = self._bands_of_doubt()
        self.gold = None if y is None else self.target.scores(Predictions(self.target, y))
        self.clusters = ClusterSearch(table, self.scores, self.gold, chosen_on, self.least_rows)

    def column_pulls(self) -> dict[str, float]:
        """Each column's pull on the held-out rows, between those that it raises and the others."""
        surrogate, held_out = self.of_words, ~self.units
        added: dict[str, Any] = {}
        for part in self.texts + self.binned:
            name = self.column_of[part]
            added[name] = added.get(name, 0) + surrogate.within_rows(surrogate.contribution(part))
        pulls = {}
        for name, values in added.items():
            toward = values.std(axis=0).argmax()
            own = values[held_out, toward]
            raised = own > own.mean() + 1e-12
            observed = own + surrogate.residuals[held_out, toward]
            pulls[name] = max(contrast(observed, raised).item(), 0) if raised.any() else 0.0
        for name, pull in self.clusters.column_pulls():
            pulls[name] = max(pulls.get(name, 0), pull)
        return pulls

    def propose(self, themes: Themes, step: Callable[[str], None]) -> list[Suspect]:
        step("Searching pairs of columns")
        joint = self._conjunctions()
        step("Grouping words and values")
        pulling = [each for each in joint if each.toward is not None]
        for words in self.texts:
            pulling += pulling_themes(words, self.of_words, themes)
        for bins in self.binned:
            pulling += pulling_regions(bins, self.of_bins, self.units, self.least_rows)
        for each in pulling:
            each.carries = self._varies_within_row(each.carries)
        pulling = [each for each in pulling if each.carries[self.units].sum() >= self.least_rows]
        pulling.sort(key=_reach, reverse=True)
        # Where a word and a length mark the same rows, the word names the suspect.
        pulling = sorted(
            pulling[: 3 * _MOST_PULLING], key=lambda e: e.conditions[0].kind == "length"
        )
        pulling = sorted(_merged(pulling), key=_reach, reverse=True)
        # The penalty shrinks a rare term's strength, so half of the least pull is enough here.
        pulling = [each for each in pulling if self._is_large(2 * each.strength, each.toward)]
        pulling = self.clusters.beside(pulling[:_MOST_PULLING], self.binned, self._extra_errors)
        erring = [each for each in joint if each.toward is None]
        if self.y is not None:
            erring += self._erring(erring, pulling, themes)
            erring.sort(key=lambda each: -measure(self.cases(each), self.chosen_on).z)
        return _merged(pulling + erring[:_MOST_ERRING])

    def judge(self, suspects: list[Suspect], groups: np.ndarray | None) -> pd.DataFrame:
        """The figures of the suspects that are worth listing, in order, indexed by position."""
        pulls = self.pulls_of(self.scores, suspects)
        for each in suspects:
            each.toward = each.toward if self.y is None else self._way_of_harm(each)
        table = pd.DataFrame(
            {
                "n_rows": np.array([self.rows_of(each).sum() for each in suspects], int),
                "pull": [
                    pull.max() if each.toward is None else pull[each.toward]
                    for each, pull in zip(suspects, pulls, strict=True)
                ],
            }
        )
        table[["error_with", "error_without", "extra_errors", "p_value"]] = np.nan
        if self.y is not None and suspects:
            cases, tested = [self.cases(each) for each in suspects], ~self.chosen_on
            table.iloc[:, 2:5] = [measure(each, tested)[:3] for each in cases]
            table["p_value"] = holm(np.array([p_value(each, tested, groups) for each in cases]))
        table["harmful"] = (table["p_value"] < FALSE_ALARM_RATE) & (table["extra_errors"] > 0)
        leans = [
            self._leans(each, pull) for each, pull in zip(suspects, table["pull"], strict=True)
        ]
        # A theme that hardly pulls is a vague one: its harm belongs to the words that go with it.
        clear = [
            each.toward is None or each.is_cluster or self._is_large(pull, each.toward)
            for each, pull in zip(suspects, table["pull"], strict=True)
        ]
        harmful = table[table["harmful"] & np.array(clear, bool)]
        listed = harmful.nlargest(_MOST_HARMFUL, "extra_errors").index
        table = table.loc[listed.union(table.loc[leans].nlargest(_MOST_BY_PULL, "pull").index)]
        rank = table["extra_errors"].where(table["harmful"], table["pull"])
        is_late = may_be_classes([suspects[n] for n in table.index], self.scores, self.gold)
        return table.iloc[np.lexsort([-rank, is_late, ~table["harmful"]])]

    def rows_of(self, suspect: Suspect) -> np.ndarray:
        if self.owner is None:
            return suspect.carries
        return np.bincount(self.owner, suspect.carries) > 0

    def cases(self, suspect: Suspect) -> Cases:
        return self._cases(suspect.carries, suspect.toward, suspect.parts[0])

    def _cases(self, carries: np.ndarray, toward: int | None, part: Any) -> Cases:
        """Rows are compared within a label and, for words, within a band of length."""
        compared, exposed, strata = self.target.against(self.y, carries, toward)
        if isinstance(part, Vocabulary):
            bands = self._bands_of_length(part)
            strata = strata * (bands.max() + 1) + bands
        return Cases(
            compared, exposed, self.target.wrong(self.found.decided, self.y, toward), strata
        )

    def _fit(
        self, blocks: dict[Any, Any], scores: np.ndarray, units: np.ndarray
    ) -> tuple[Surrogate, Surrogate]:
        """The surrogate for words, and the one for bins.

        They differ only for choices. A model may favour long options through all their words, so
        style is measured with no words held equal.
        """
        whole = Surrogate(blocks, scores, units, self.owner)
        if self.owner is None:
            return whole, whole
        styles = {bins: blocks[bins] for bins in self.binned}
        return whole, Surrogate(styles, scores, units, self.owner)

    def _extra_errors(self, suspect: Suspect) -> float:
        return 0 if self.y is None else measure(self.cases(suspect), self.chosen_on).extra_errors

    def _is_large(self, pull: float, toward: int | None) -> bool:
        return toward is not None and pull > LEAST_PULL * self.scores[:, toward].std() > 1e-12

    def _bands_of_length(self, words: Vocabulary) -> np.ndarray:
        """A long text holds more of every word."""
        length = np.log1p(words.n_tokens)
        if self.owner is not None:  # the right option's, in its row
            length = self.target.spread(self.of_words.within_rows(length))
            length = self.target.gold(length, self.y)
        n_bins = int(np.clip(np.sqrt(len(length)) / 3, 1, 100))
        return np.searchsorted(np.quantile(length, np.arange(1, n_bins) / n_bins), length)

    def _bands_of_doubt(self) -> np.ndarray | None:
        """Bands of the surrogate's score, since errors near a decision boundary are no finding."""
        graded = [self.of_bins.contribution(bins) for bins in self.columns if bins.ordered]
        if not graded or self.target.is_continuous:
            return None
        scores = sum(graded[1:], graded[0])
        score = scores[:, scores.std(axis=0).argmax()]
        bands = np.round((score - score.mean()) / _DOUBT_BAND).astype(int)
        return bands - bands.min()

    def _excess(self, part: Any, rows: np.ndarray) -> np.ndarray:
        """The error of each of these rows, less the rate of those that it is compared with."""
        excess, cases = np.zeros(len(rows)), self._cases(np.zeros_like(self.units), None, part)
        excess[rows] = centred(cases.wrong[rows], cases.strata[rows])
        if self.doubt is not None:
            excess[rows] = centred(excess[rows], self.doubt[rows])
        return excess

    def _conjunctions(self) -> list[Suspect]:
        if len(self.columns) < 2:
            return []
        signals: dict[Any, np.ndarray] = {}
        for toward in np.argsort(-self.scores[self.units].std(axis=0))[:3].tolist():
            signals[toward] = self.scores[:, toward]
        if self.y is not None:
            signals[None] = self._excess(None, self.chosen_on)
        found: list[Suspect] = []
        for toward, signal in signals.items():
            found += joint_regions(self.columns, signal, self.units, 2 * self.least_rows, toward)
        found = [
            each
            for each in found
            if (self._errs_more(each, self.units) if each.toward is None else self._adds_most(each))
        ]
        if found := _merged(found):
            # Refit, so that a column gets no credit for what it does only with another.
            blocks = self.blocks | {each: block_of(each.carries) for each in found}
            self.of_words, self.of_bins = self._fit(blocks, self.scores, self.units)
        return found

    def _adds_most(self, joint: Suspect) -> bool:
        """Whether single columns explain less than half of the lean on a conjunction's rows."""
        scores = self.scores[:, joint.toward][:, None]
        fitted = Surrogate(self.blocks | {joint: block_of(joint.carries)}, scores, self.units, None)
        joint.strength = fitted.coef[joint].item()
        return joint.strength > contrast(scores[self.units], joint.carries[self.units]).item() / 2

    def _erring(
        self, joint: list[Suspect], pulling: list[Suspect], themes: Themes
    ) -> list[Suspect]:
        # The errors of the suspects so far also show, diluted, in whatever goes with them.
        rows = self.chosen_on.copy()
        for each in joint + pulling:
            rows &= ~self.cases(each).exposed
        if not rows.any():
            return []
        found: list[Suspect] = []
        for bins in self.binned if self.owner is None else self.shared:
            found += erring_region(bins, self._excess(bins, rows), rows, 2 * self.least_rows)
        for each in found if self.owner is not None else ():
            each.carries = each.carries[self.owner]
        for words in self.texts if self.owner is None else ():
            own = (each.conditions[0].terms for each in pulling if each.parts[0] is words)
            taken = {word for terms in own for term in terms for word in term.split()}
            found += erring_themes(words, self._excess(words, rows), rows, taken, themes)
        found += self.clusters.erring(self._excess(None, rows), rows)
        return [each for each in found if self._errs_more(each, rows)]

    def _errs_more(self, place: Suspect, rows: np.ndarray) -> bool:
        """Whether a place has many more errors, and not just for lying near the boundary."""
        harm = measure(self.cases(place), rows)
        if not harm.error_with > _LEAST_RATIO * harm.error_without:
            return False
        beyond_doubt = contrast(self._excess(place.parts[0], rows)[rows], self.rows_of(place)[rows])
        return bool(beyond_doubt > _LEAST_BEYOND_DOUBT * (harm.error_with - harm.error_without))

    def _way_of_harm(self, suspect: Suspect) -> int | None:
        """A suspect that was proposed both ways is tested the way that was clearer."""
        if suspect.toward is None or all(each.toward is not None for each in suspect.alike):
            return suspect.toward
        both = suspect, replace(suspect, toward=None)
        return max(both, key=lambda each: measure(self.cases(each), self.chosen_on).z).toward

    def _varies_within_row(self, carries: np.ndarray) -> np.ndarray:
        """In choices, a cue that all of a row's options carry favours none of them."""
        if self.owner is None:
            return carries
        return carries & (np.bincount(self.owner, ~carries) > 0)[self.owner]

    def pulls_of(self, scores: np.ndarray, suspects: list[Suspect]) -> list[np.ndarray]:
        """Fit the surrogate to these scores on all rows, with one feature for each theme."""
        blocks: dict[Any, Any] = dict(self.blocks)
        everyone = [each for suspect in suspects for each in (suspect, *suspect.alike)]
        for words in self.texts:
            own = (each.conditions[0].terms for each in everyone if each.parts[0] is words)
            blocks[words] = words.features(set().union(*own))
        blocks |= {each: block_of(each.carries) for each in suspects if each.has_own_feature}
        of_words, of_bins = self._fit(blocks, scores, np.ones_like(self.units))
        pulls = []
        for suspect in suspects:
            if suspect.is_cluster:
                pulls.append(contrast(scores, suspect.carries))
                continue
            keys = {suspect} if suspect.has_own_feature else set()
            keys |= {e.parts[0] for e in (suspect, *suspect.alike) if not e.has_own_feature}
            final = of_words if suspect.has_own_feature else of_bins
            added = [final.contribution(key) for key in blocks if key in keys]
            pulls.append(contrast(sum(added, np.zeros_like(scores)), suspect.carries))
        return pulls

    def _leans(self, suspect: Suspect, pull: float) -> bool:
        """Whether the pull is large enough to list, and shows on rows that did not propose it."""
        if not self._is_large(pull, suspect.toward):
            return False
        if suspect.is_cluster:
            return shows_on(suspect, self.scores, self.gold, ~self.units) > _LEAST_HELD_OUT_Z
        surrogate = self.of_words if suspect.has_own_feature else self.of_bins
        carries = surrogate.within_rows(suspect.carries.astype(float))[~self.units]
        if not carries.std():  # the cue is confined to some groups, none of which is held out
            return True
        carries, residuals = carries - carries.mean(), surrogate.residuals[~self.units]
        residuals = residuals[:, suspect.toward]
        held_out = suspect.strength + carries @ residuals / (carries @ carries)
        return bool(held_out * np.linalg.norm(carries) > _LEAST_HELD_OUT_Z * residuals.std())


def _reach(suspect: Suspect) -> float:
    return suspect.strength * suspect.carries.mean() ** 0.25


def _merged(ranked: list[Suspect]) -> list[Suspect]:
    """Fold each suspect into an earlier one that marks nearly the same rows."""
    kept: list[Suspect] = []
    for suspect in (each for each in ranked if 0 < each.carries.mean() < 1):
        twin = next((each for each in kept if are_alike(each, suspect)), None)
        if twin is None:
            kept.append(suspect)
        elif twin.conditions[0].terms and twin.parts == suspect.parts:
            terms = dict.fromkeys(twin.conditions[0].terms + suspect.conditions[0].terms)
            twin.conditions = [replace(twin.conditions[0], terms=tuple(terms))]
            twin.carries = twin.carries | suspect.carries
            twin.strength += suspect.strength
        else:
            twin.alike.append(suspect)
            twin.strength += suspect.strength * (twin.parts != suspect.parts)
    return kept
