"""The search among clusters. They stay out of the surrogate, where nested ones share a pull."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from ..columns import PENALTY, Bins, Table
from ._cluster_proposals import class_clusters, leading_clusters, shows_on
from ._proposals import LEAST_PULL, Suspect, are_alike, contrast
from ._surrogate import Surrogate

_AS_CLEAR = 0.9  # how clear a named suspect must be beside a cluster, to stand for it


class ClusterSearch:
    """``rows`` marks those that propose."""

    def __init__(
        self, table: Table, scores: np.ndarray, gold: Any, rows: np.ndarray, least_rows: int
    ) -> None:
        self.scores, self.gold, self.rows, self.least_rows = scores, gold, rows, least_rows
        made = (column.clusters(gold) for column in table.columns)
        self.are_classes = {each: class_clusters(each, scores, gold, rows) for each in made if each}

    def column_pulls(self) -> Iterator[tuple[str, float]]:
        """Between the held-out rows that a regression on all clusters raises and the others."""
        for clusters in self.are_classes:
            members, pull = csc_array(clusters.members), 0.0
            if members.shape[1]:
                block = {clusters: (members, np.full(members.shape[1], PENALTY))}
                added = Surrogate(block, self.scores, self.rows, None).contribution(clusters)
                toward = added.std(axis=0).argmax()
                own, scores = added[~self.rows, toward], self.scores[~self.rows, toward]
                raised = own > own.mean() + 1e-12
                pull = contrast(scores, raised).item() if raised.any() else 0
            yield clusters.field.where, pull

    def beside(
        self, named: list[Suspect], columns: list[Bins], harm: Callable[[Suspect], float]
    ) -> list[Suspect]:
        """Add the clusters that pull to the ``named`` suspects, and merge those that are alike."""
        found, known = [], (self.scores, self.gold, self.rows, self.least_rows)
        for clusters, is_class in self.are_classes.items():
            for sides in leading_clusters(clusters, ~is_class, *known):
                if sides[0].strength > LEAST_PULL * self.scores[:, sides[0].toward].std():
                    side = max(sides, key=harm)
                    found.append(best := self._by_name(side, columns) or side)
                    twins = [e for e in named if any(are_alike(e, each) for each in sides)]
                    named = [each for each in named if each not in twins]
                    best.alike += [e for e in (side, *twins) if e != best and are_alike(e, best)]
        return found + named

    def erring(self, excess: np.ndarray, rows: np.ndarray) -> Iterator[Suspect]:
        known = excess[:, None], None, rows, 2 * self.least_rows
        for clusters, is_class in self.are_classes.items():
            for first, *_ in leading_clusters(clusters, ~is_class, *known):
                yield replace(first, toward=None, strength=0.0)

    def _by_name(self, cluster: Suspect, columns: list[Bins]) -> Suspect | None:
        """The region of a column that best matches a cluster, if it shows the lean as clearly."""
        rows, known = self.rows, (self.scores, self.gold, self.rows)
        signal = cluster.carries[rows] - cluster.carries[rows].mean()
        regions = []
        for bins in columns:
            region, score = bins.best(bins.totals(rows, signal), bins.totals(rows), 0.5, 1)
            each = replace(cluster, conditions=[bins.condition(region)], parts=[bins], alike=[])
            each.carries = region[bins.codes]
            if score > 0 and are_alike(each, cluster):
                regions.append((score, each))
        best = max(regions, key=lambda each: each[0])[1] if regions else None
        is_clear = best and shows_on(best, *known) >= _AS_CLEAR * shows_on(cluster, *known)
        return best if is_clear else None
