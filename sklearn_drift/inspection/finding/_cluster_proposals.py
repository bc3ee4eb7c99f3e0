"""Which clusters to propose: those that a model leans on among rows of the same label."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..columns import Clusters
from ._proposals import Suspect, contrast

_MOST_CLUSTERS, _LEAST_Z = 6, 3.0
_LEAST_PARENT_Z, _LEAST_SHARE_OF_Z = 2.0, 0.6
_NESTED = 0.8  # the share of the smaller cluster that lies in the larger
_FOLLOWS_LABELS = 0.6  # the labels' pull, as a share of the model's
_FEWEST_EXCEPTIONS, _LEAST_SHARE_OF_EXCEPTIONS = 3, 0.03
# The exceptions' mean margin, in standard deviations of the members'. Halving a normal gives 1.3.
_LEAST_DEPTH = 1.4


def within_labels(values: np.ndarray, gold: Any, rows: np.ndarray) -> np.ndarray:
    """The values of these rows, less what a regression on any gold labels explains."""
    values = values[rows] - values[rows].mean(axis=0)
    if gold is None:
        return values
    design = gold[rows] - gold[rows].mean(axis=0)
    return values - design @ np.linalg.lstsq(design, values, rcond=1e-8)[0]


def class_clusters(clusters: Clusters, scores: np.ndarray, gold: Any, rows: np.ndarray) -> Any:
    """Whether each cluster is simply a class.

    A shortcut goes with a class too. But its exceptions, the members of another class, lie deep
    in the cluster, while those of a class are few or lie at its edge.
    """
    found = np.zeros(clusters.members.shape[1], bool)
    if gold is None:
        return found
    margins = clusters.margins()
    for number, carries in enumerate(clusters.members.T):
        inside, outside = rows & carries, rows & ~carries
        if not (inside.any() and outside.any()):
            continue
        pull, own = (each[inside].mean(0) - each[outside].mean(0) for each in (scores, gold))
        toward = pull.argmax()
        if own[toward] < _FOLLOWS_LABELS * pull[toward]:
            continue
        exceptions = inside & (gold[:, toward] <= gold[rows, toward].mean())
        fewest = max(_FEWEST_EXCEPTIONS, _LEAST_SHARE_OF_EXCEPTIONS * inside.sum())
        depths = margins[exceptions, number] / (margins[inside, number].std() + 1e-9)
        is_deep = len(depths) >= fewest and depths.mean() - len(depths) ** -0.5 > _LEAST_DEPTH
        found[number] = not is_deep
    return found


def may_be_classes(suspects: list[Suspect], scores: np.ndarray, gold: Any) -> np.ndarray:
    """Which to list late: clusters that pull no more than the labels, if another suspect does."""

    def exceeds(each: Suspect) -> bool:
        both = np.column_stack([scores[:, each.toward], gold[:, each.toward]])
        pull, own = contrast(both, each.carries)
        return bool(own < _FOLLOWS_LABELS * pull)

    pulling = [] if gold is None else [each for each in suspects if each.toward is not None]
    late = [each for each in pulling if each.is_cluster and not exceeds(each)]
    late = late if late and any(map(exceeds, pulling)) else []
    return np.array([each in late for each in suspects], bool)


def leading_clusters(
    clusters: Clusters,
    allowed: np.ndarray,
    signal: np.ndarray,
    gold: Any,
    rows: np.ndarray,
    least_rows: int,
) -> Iterator[list[Suspect]]:
    """Forward selection, on each column of ``signal``.

    Each cluster is yielded with its mirror image, if the rows that it leaves are a cluster too.
    They absorb the clusters that nest with them and pull the same way.
    """
    members = 1.0 * clusters.members[rows]
    sizes, shared = members.sum(axis=0), members.T @ members
    allowed = allowed & (np.minimum(sizes, len(members) - sizes) >= least_rows)
    is_open = np.repeat(allowed[:, None], signal.shape[1], axis=1)
    design, left = (within_labels(each, gold, rows) for each in (1.0 * clusters.members, signal))
    least_noise = 1e-3 * signal[rows].std(axis=0) + 1e-12
    for _ in range(_MOST_CLUSTERS if allowed.any() else 0):
        norms = np.linalg.norm(design, axis=0)[:, None].clip(1)
        slopes = design.T @ left / norms**2
        z = slopes * norms / (left.std(axis=0) + least_noise) * is_open
        best = z.max(axis=1).argmax()
        if z[best].max() < _LEAST_Z:
            return
        toward = z[best].argmax()
        holds_best = (shared[best] >= _NESTED * sizes[best]) & (sizes > sizes[best])
        parents = holds_best & (z[:, toward] >= _LEAST_SHARE_OF_Z * z[best, toward])
        parents &= _z_beyond(best, design, left[:, toward]) > _LEAST_PARENT_Z
        if parents.any():  # the rest of a larger cluster pulls too, so the cue is that cluster's
            best = np.where(parents, z[:, toward], 0).argmax()
        misplaced = len(members) - sizes - sizes[best] + 2 * shared[best]
        has_mirror = misplaced.min() <= (1 - _NESTED) * min(sizes[best], len(members) - sizes[best])
        sides = []
        for number in [best, misplaced.argmin()][: 1 + has_mirror]:
            toward = int((z[number] if number == best else slopes[number]).argmax())
            is_open[shared[number] >= _NESTED * np.minimum(sizes, sizes[number]), toward] = False
            conditions, carries = [clusters.condition(number)], clusters.members[:, number]
            sides.append(Suspect(conditions, [clusters], carries, toward, slopes[number, toward]))
        yield sides
        axis = design[:, best] / norms[best]
        design, left = (each - np.outer(axis, axis @ each) for each in (design, left))


def _z_beyond(chosen: int, design: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """Each cluster's z, with one of them held equal."""
    axis = design[:, chosen] / np.linalg.norm(design[:, chosen])
    design, signal = design - np.outer(axis, axis @ design), signal - axis * (axis @ signal)
    return signal @ design / np.linalg.norm(design, axis=0).clip(1) / (signal.std() + 1e-9)


def shows_on(suspect: Suspect, scores: np.ndarray, gold: Any, rows: np.ndarray) -> float:
    """The robust z of a cluster's pull within labels, on rows that did not propose it."""
    both = np.column_stack([suspect.carries, scores[:, suspect.toward]])
    products = within_labels(both, gold, rows).prod(axis=1)
    return products.sum() / (np.linalg.norm(products) + 1e-9)
