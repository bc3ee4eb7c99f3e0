"""Generated rows and predictions, with a known shortcut or with errors that are pure noise."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

_WORDS = np.array([f"w{rank}" for rank in range(500)])
_ZIPF = 1 / np.arange(3, 503) / np.sum(1 / np.arange(3, 503))
_ROWS_IN_A_GROUP = 20


class Case(NamedTuple):
    proba: np.ndarray
    X: Any
    y: np.ndarray
    planted: np.ndarray | None = None  # the rows that carry the shortcut
    groups: np.ndarray | None = None


def table(rng: np.random.Generator, n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Eight columns, and the true log-odds, which two of them decide."""
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd")).assign(
        age=rng.integers(18, 80, n_rows),
        city=rng.choice(list("wxyz"), n_rows),
        plan=rng.choice(list("pqr"), n_rows),
        member=rng.random(n_rows) < 0.5,
    )
    return X, 3 * (X["a"] + X["b"]).to_numpy()


def texts(rng: np.random.Generator, n_rows: int) -> tuple[list[str], np.ndarray]:
    """Texts of very unequal length, and the true log-odds, which a fifth of the words decide."""
    weights = rng.normal(0, 2, len(_WORDS)) * (rng.random(len(_WORDS)) < 0.2)
    lengths = np.ceil(rng.lognormal(2.8, 0.7, n_rows)).astype(int)
    rows = np.split(rng.choice(len(_WORDS), lengths.sum(), p=_ZIPF), lengths.cumsum()[:-1])
    logits = np.array([weights[np.unique(row)].sum() for row in rows])
    return [" ".join(_WORDS[row]) for row in rows], logits - np.median(logits)


def planted(name: str, seed: int, n_rows: int) -> Case:
    """The model knows the true log-odds. In 7% of the rows, it or the labels depart from them."""
    rng = np.random.default_rng(seed)
    if name == "word leaned on":
        plain, logits = texts(rng, n_rows)
        rows = rng.random(n_rows) < 0.07
        X: Any = [f"{text} monday" if has else text for text, has in zip(plain, rows, strict=True)]
    else:
        X, logits = table(rng, n_rows)
        rows = ((X["city"] == "x") & (X["age"] > 62)).to_numpy()
    y = rng.random(n_rows) < expit(logits)
    if name.endswith("leaned on"):
        logits = logits + 6 * rows
    else:
        y ^= rows & (rng.random(n_rows) < {"half flipped": 0.5, "quarter flipped": 0.25}[name])
    return Case(expit(np.c_[-logits, logits]), X, y.astype(int), rows)


def noise(name: str, seed: int, n_rows: int) -> Case:
    """Errors that do not depend on ``X``; or, for "long texts", only on a text's length."""
    rng = np.random.default_rng(seed)
    X, logits = (texts if "texts" in name else table)(rng, n_rows)
    y, rate, groups = rng.random(n_rows) < expit(logits), np.full(n_rows, 0.15), None
    if name == "long texts":
        rate = expit(1.5 * np.log([len(text.split()) for text in X]) - 6)
    elif name.startswith("clustered"):
        # A group has its own error rate, and shares some columns or words.
        groups = np.arange(n_rows) // _ROWS_IN_A_GROUP
        rate, first = rng.beta(0.5, 2.5, n_rows)[groups], groups * _ROWS_IN_A_GROUP
        if isinstance(X, list):
            X = [f"{X[leader]} {text}" for leader, text in zip(first, X, strict=True)]
        else:
            X = X.assign(**{each: X[each].to_numpy()[first] for each in ("c", "age", "city")})
    predicted = y ^ (rng.random(n_rows) < rate)
    sureness = rng.uniform(0.5, 1, n_rows)
    positive = np.where(predicted, sureness, 1 - sureness)
    return Case(np.c_[1 - positive, positive], X, y.astype(int), groups=groups)
