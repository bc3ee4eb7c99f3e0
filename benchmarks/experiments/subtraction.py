"""The lean that subtraction leaves on the held-out rows of each real task."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from ..common.checkpoints import subtracted
from ..common.contenders import dev_rows
from ..common.runs import Cell, Study, grid
from . import groups, jigsaw, length, real


def plan(study: Study) -> list[Cell]:
    if study.preset == "smoke":
        return [*grid(task="jigsaw", main="tfidf"), *grid(task="arguments", main="linear")]
    return [
        *grid(task=["stormfront", "jigsaw"], main=["tfidf", "bert"]),
        *grid(task="imdb", main="tfidf"),
        *grid(task="fever", main=["bert", "minilm"]),
        *grid(task="adult", main="lightgbm"),
        *grid(task="heart", main="logistic"),
        *grid(task="arguments", main=["linear", "linear+length", "bert"]),
        *grid(task="negation", main="bert"),
        *grid(task="overlap", main=["cross-encoder", "bart"]),
        *grid(task="overlap, 4000 pairs", main="cross-encoder"),
    ]


def run(study: Study, task: str, main: str) -> dict[str, Any]:
    model, X, y, X_bias = _fitted(study, task, main)
    offsets = model.offsets_.transform(X if X_bias is None else X_bias)
    figures: dict[str, Any] = {"strength": np.mean(model.strength_)}
    for name, strength in {"plain": 0, "strength 1": 1, "auto": "auto"}.items():
        proba = model.set_params(strength=strength).predict_proba(X, X_bias=X_bias)
        figures[f"lean, {name}"] = lean(proba, offsets, np.asarray(y))
        logits = logit(proba) if np.ndim(y) == 2 else np.log(proba)
        figures[f"logits' lean, {name}"] = lean(logits, offsets, np.asarray(y))
        figures[f"accuracy, {name}"] = model.score(X, y, X_bias=X_bias)
    return figures | {
        "settings": {"n_test": len(y), "strength_": np.ravel(model.strength_).tolist()}
    }


def lean(scores: np.ndarray, offsets: np.ndarray, y: np.ndarray) -> float:
    """The correlation of scores with offsets within labels; with several labels, the lowest."""
    if y.ndim == 2:
        columns = zip(scores.T, offsets.T, y.T, strict=True)
        return min(_within(*each) for each in columns if np.ptp(each[1]))
    scores, offsets = (each - each.mean(axis=1, keepdims=True) for each in (scores, offsets))
    return _within(scores, offsets, y)


def _within(scores: np.ndarray, offsets: np.ndarray, y: np.ndarray) -> float:
    frames = pd.DataFrame(scores), pd.DataFrame(offsets)
    first, second = ((each - each.groupby(y).transform("mean")).to_numpy() for each in frames)
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def table(runs: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(
        [
            runs.filter(regex="^(strength|lean)|lean, auto").map("{:z.2f}".format),
            (100 * runs.filter(like="accuracy")).round(1),
        ],
        axis=1,
    )


def _fitted(study: Study, task: str, main: str) -> tuple[Any, Any, Any, Any]:
    """The task's subtraction at its defaults, and held-out rows like its training rows."""
    if task.startswith("overlap"):
        model = subtracted(study, main, "overlap", task.partition(", ")[2] or "subtract")
        return model, *dev_rows(study, main, "subtract"), None
    if task == "negation":
        part = groups.parts(study)[2]
        return groups.fitted(study, 0, "subtraction"), part.X, part.y, part.shortcut
    if task == "jigsaw":
        X, Y, _ = jigsaw.parts(study, 0)[1]
        return jigsaw.fitted(study, main, 0, "subtraction"), X, Y, None
    if task == "arguments":
        rows = length.parts(study, task, 0)[1]
        model = length.fitted(study, task, main, 0, "subtraction")
        return model, rows[["prompt", "options"]], rows["label"].astype(int), None
    chosen = real.TASKS[task](study, main, 0)
    model = clone((chosen.described or chosen.models)["subtraction"])
    model.set_params(**{name: 0 for name in model.get_params() if name.endswith("random_state")})
    if task == "heart":  # at a new site the shortcut has one value, so no lean could show
        X, X_test, y, y_test = train_test_split(*chosen.train, test_size=0.5, random_state=0)
        return model.fit(X, y), X_test, y_test, None
    measure = {"imdb": "original", "fever": "dev AUC"}.get(task, "gap")
    test = chosen.measures[measure][0]
    X_test, y_test = (test["X"], test["y"]) if isinstance(test, dict) else test
    return model.fit(*chosen.train), X_test, y_test, None
