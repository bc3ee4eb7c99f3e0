"""Generated embeddings, with a class and a site that each shift them along one direction."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

_WIDTH, _N_TOPICS = 64, 6


class Embedded(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    site: np.ndarray


def embedded(n_rows: int, agreement: float, seed: int, class_gap: float = 2.5) -> Embedded:
    """``agreement`` is the share of rows whose site is their label. Topics are clusters too."""
    rng = np.random.default_rng([seed, n_rows, round(100 * agreement)])
    y = rng.integers(2, size=n_rows)
    site = y ^ (rng.random(n_rows) > agreement)
    X = rng.normal(size=(n_rows, _WIDTH))
    X[:, 0] += class_gap * y
    X[:, 1] += 6 * site
    X[np.arange(n_rows), 2 + rng.integers(_N_TOPICS, size=n_rows)] += 4
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(_WIDTH, _WIDTH)))[0]
    return Embedded((X @ rotation).astype(np.float32), y, site)


def trained_at(agreement: float, seed: int, class_gap: float = 2.5) -> LogisticRegression:
    """At 0.5 the model is fair, and above that it leans on the site."""
    X, y, _ = embedded(5000, agreement, seed, class_gap)
    return LogisticRegression(C=0.1).fit(X, y)
