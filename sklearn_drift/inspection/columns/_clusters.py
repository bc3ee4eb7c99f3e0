"""Clusters of an embedding: k-means at several sizes, on its normalised principal components."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import null_space
from sklearn.cluster import KMeans
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ._conditions import Condition, Field

_N_COMPONENTS, _SIZES = 32, (2, 4, 8, 16)
_ROWS_A_CLUSTER, _MOST_ROWS_FITTED = 10, 5000

# "mean", "basis" and "centres" place a row. "first" is the number of the first cluster.
Partition = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Clusters:
    """``members`` has a column for each cluster of each partition. They overlap and nest."""

    field: Field
    vectors: np.ndarray
    partitions: list[Partition]
    members: np.ndarray

    @classmethod
    def of(cls, field: Field, vectors: np.ndarray, gold: Any, source: Partition) -> Self:
        """``source`` says what made the vectors, and is kept with them.

        They are fitted with no regard to a model's predictions, so any row may later test them.
        """
        at = np.random.default_rng(0).permutation(len(vectors))[:_MOST_ROWS_FITTED]
        mean = vectors[at].mean(axis=0)
        partitions: list[Partition] = []
        members = [np.empty((len(vectors), 0), bool)]
        for basis in _bases(vectors[at] - mean, None if gold is None else gold[at]):
            placing = source | {"mean": mean, "basis": basis.astype(np.float32)}
            points = placed(vectors, placing)
            for count in (each for each in _SIZES if each * _ROWS_A_CLUSTER <= max(len(at), 20)):
                centres = _centres(points[at], count)
                first = sum(len(each["centres"]) for each in partitions)
                partitions.append(placing | {"centres": centres, "first": first})
                nearest = pairwise_distances_argmin(points, centres)
                members.append(nearest[:, None] == np.arange(len(centres)))
        return cls(replace(field, measure="cluster"), vectors, partitions, np.hstack(members))

    def partition_of(self, number: int) -> Partition:
        return next(each for each in reversed(self.partitions) if each["first"] <= number)

    def condition(self, number: int) -> Condition:
        field = replace(self.field, partition=self.partition_of(number))
        return Condition.on(field, values=(int(number),))

    def margins(self) -> np.ndarray:
        """Laid out as ``members``: how much nearer each row is to its centre than to the next."""
        found, basis = [], None
        for partition in self.partitions:
            if partition["basis"] is not basis:  # several partitions in a row share one
                basis, points = partition["basis"], placed(self.vectors, partition)
            centres = partition["centres"]
            squares = np.sort(euclidean_distances(points, centres, squared=True), axis=1)
            found += [np.ptp(squares[:, :2], axis=1)] * len(centres)
        return np.array(found).T

    def distances(self, number: int) -> np.ndarray:
        """Each row's from the centre of one cluster."""
        partition = self.partition_of(number)
        centre = partition["centres"][number - partition["first"]]
        return np.linalg.norm(placed(self.vectors, partition) - centre, axis=1)


def placed(vectors: np.ndarray, partition: Partition) -> np.ndarray:
    basis = partition["basis"]
    if vectors.shape[1] != len(basis):
        raise ValueError(
            f"The clusters were found in embeddings of {len(basis)} numbers, and these have "
            f"{vectors.shape[1]}. Use the same encoder."
        )
    return normalize(vectors @ basis - partition["mean"] @ basis)


def cluster_numbers(vectors: np.ndarray, partition: Partition) -> np.ndarray:
    points = placed(vectors, partition)
    return partition["first"] + pairwise_distances_argmin(points, partition["centres"])


def _bases(centred: np.ndarray, gold: Any) -> list[np.ndarray]:
    """The principal components; and with ``gold``, the same with the classes projected out.

    Classes are often the plainest structure of an embedding, and would split every other cluster.
    Projecting out the difference of their means removes them best, but takes a shortcut with it if
    that goes with a class. Projecting out the weights of a regression leaves the shortcut.
    """
    _, sizes, axes = randomized_svd(centred, min(_N_COMPONENTS, *centred.shape), random_state=0)
    basis = axes[sizes > 1e-4 * sizes.max()].T
    if gold is None or not basis.size:
        return [basis] * bool(basis.size)
    points, gold = centred @ basis, gold - gold.mean(axis=0)
    bases = [basis]
    for directions in (points.T @ gold, np.linalg.lstsq(points, gold)[0]):
        rest = null_space(directions.T, rcond=1e-4)
        bases += [basis @ rest] * (0 < rest.shape[1] < basis.shape[1])
    return bases


def _centres(points: np.ndarray, count: int) -> np.ndarray:
    count = min(count, len(np.unique(points.round(4), axis=0)))
    return KMeans(count, n_init=3, random_state=0).fit(points).cluster_centers_
