"""The remedies that both benchmarks of images compare. None of them sees a test row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    StratifiedGroupKFold,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_drift as sd
from sklearn_drift.inspection import find_shortcuts

from .images import leace

METHODS = [
    *("plain", "tuned logistic regression", "moved threshold", "LEACE", "last layer"),
    *("inverse weights", "drift", "no hint"),
]

Score = Callable[[pd.DataFrame], np.ndarray]  # the log-odds of the second label


@dataclass(frozen=True, eq=False)
class Task:
    """Suspects and a threshold need predictions for unseen rows: ``validation``, or else folds."""

    main: sd.ImageClassifier
    train: pd.DataFrame
    validation: pd.DataFrame | None
    attributes: list[str]
    chief: str  # the attribute that makes groups
    seed: int
    groups: str | None = None

    @cached_property
    def plain(self) -> sd.ImageClassifier:
        return clone(self.main).fit(self.train[["image"]], self.train["label"])

    def features(self, rows: pd.DataFrame) -> np.ndarray:
        return self.plain._last_layer_inputs(rows[["image"]])[0]

    def groups_of(self, rows: pd.DataFrame) -> Any:
        return None if self.groups is None else rows[self.groups]

    @property
    def folds(self) -> Any:
        kind = StratifiedKFold if self.groups is None else StratifiedGroupKFold
        return kind(3, shuffle=True, random_state=self.seed)

    @cached_property
    def held_out(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Some rows, and the probabilities from a plain model that had not seen them."""
        if (rows := self.validation) is not None:
            proba = self.plain.predict_proba(rows[["image"]])
        else:
            rows, folds = self.train, {"cv": self.folds, "groups": self.groups_of(self.train)}
            proba = cross_val_predict(
                self.main, rows[["image"]], rows["label"], method="predict_proba", **folds
            )
        return rows, pd.DataFrame(proba, columns=self.plain.classes_)


def remedy(task: Task, method: str) -> tuple[Score, dict[str, Any]]:
    """Also return what to record of it."""
    if method == "plain":
        return _log_odds(task.plain), {}
    if method == "moved threshold":
        return _moved_threshold(task)
    if method in ("tuned logistic regression", "LEACE"):
        return _on_features(task, erases=method == "LEACE")
    if method == "no hint":
        return _no_hint(task)
    if method == "last layer":
        return _last_layer(task)
    bias, y = sd.ColumnsOnly(task.attributes), task.train["label"]
    model: Any
    if method == "drift":
        model = sd.ResidualFitClassifier(bias, task.main, random_state=task.seed)
    else:
        model = sd.ReweightClassifier(bias, task.main, weighting="inverse", random_state=task.seed)
    return _log_odds(model.fit(task.train[["image"]], y, X_bias=task.train[task.attributes])), {}


def _log_odds(model: Any, read: Any = lambda rows: rows[["image"]]) -> Score:
    return lambda rows: logit(model.predict_proba(read(rows))[:, 1].clip(1e-15, 1 - 1e-15))


def _moved_threshold(task: Task) -> tuple[Score, dict[str, Any]]:
    """The threshold that is best for the worst group of the held-out rows."""
    (rows, proba), score = task.held_out, _log_odds(task.plain)
    scores, is_second = (
        logit(proba.to_numpy()[:, 1]),
        (rows["label"] == proba.columns[1]).to_numpy(),
    )
    right = pd.DataFrame((scores[:, None] > scores) == is_second[:, None], rows.index)
    best = float(scores[right.groupby([rows[task.chief], rows["label"]]).mean().min().argmax()])
    return lambda rows: score(rows) - best, {"threshold": best}


def _on_features(task: Task, erases: bool) -> tuple[Score, dict[str, Any]]:
    """scikit-learn's regression, with its penalty chosen by cross-validation."""
    features = task.features(task.train)
    concept = pd.get_dummies(task.train[task.attributes]).to_numpy(float)
    matrix = np.eye(features.shape[1])
    if erases:  # within labels, or it would erase the label with the attribute that goes with it
        by_label = (
            pd.DataFrame(each).groupby(task.train["label"].to_numpy())
            for each in (features, concept)
        )
        matrix = leace(*((each.obj - each.transform("mean")).to_numpy() for each in by_label))
    search = GridSearchCV(
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        {"logisticregression__C": np.logspace(-3, 0, 7)},
        scoring="neg_log_loss",
        cv=task.folds,
    )
    search.fit(features @ matrix, task.train["label"], groups=task.groups_of(task.train))
    return _log_odds(search, lambda rows: task.features(rows) @ matrix), search.best_params_


def _last_layer(task: Task) -> tuple[Score, dict[str, Any]]:
    """The encoder is frozen, so it has seen no row, and the layer may have all of them."""
    rows = pd.concat([task.train, task.validation], ignore_index=True)
    features, y, attribute = task.features(rows), rows["label"], rows[task.chief]
    group = y + attribute.astype(str)
    fit, tuned = next(StratifiedKFold(3, shuffle=True, random_state=task.seed).split(rows, group))

    def worst_group(C: float) -> float:
        model = sd.LastLayerClassifier(C=C, n_repeats=3, random_state=task.seed)
        model.fit(features[fit], y[fit], attribute=attribute[fit])
        return (model.predict(features[tuned]) == y[tuned]).groupby(group[tuned]).mean().min()

    model = sd.LastLayerClassifier(
        C=max((0.03, 0.1, 0.3, 1), key=worst_group), random_state=task.seed
    )
    return _log_odds(model.fit(features, y, attribute=attribute), task.features), {"C": model.C}


def _no_hint(task: Task) -> tuple[Score, dict[str, Any]]:
    """What a newcomer would do: take the first suspect, and ship the search's pick."""
    (rows, proba), train = task.held_out, task.train
    found = find_shortcuts(
        proba,
        rows[["image"]],
        rows["label"],
        groups=task.groups_of(rows),
        encoder=str(task.main.model),
        random_state=task.seed,
        verbose=0,
    )
    if found.summary.empty:
        return _log_odds(task.plain), {"suspects": [], "picked": "none"}
    search = sd.DebiasSearchCV(found.bias(0), task.main, random_state=task.seed, verbose=0)
    search.fit(train[["image"]], train["label"], groups=task.groups_of(train))
    known = pd.get_dummies(train[task.attributes], drop_first=True).astype(float)
    suspects = []
    for (_, row), (_, holds) in zip(
        found.summary.iterrows(), found.slices(train[["image"]]).items(), strict=True
    ):
        overlaps = known.corrwith(1.0 * holds).round(2)
        nearest = overlaps.abs().fillna(0).idxmax()
        described = {"cues": row["cues"], "toward": row["toward"], "harmful": bool(row["harmful"])}
        suspects.append(described | {"most like": nearest, "correlation": overlaps[nearest]})
    return _log_odds(search), {
        "suspects": suspects,
        "picked": search.best_remedy_,
        "first": lambda rows: found.slices(rows[["image"]], 0).iloc[:, 0],
    }
