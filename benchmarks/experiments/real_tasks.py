"""What the tasks of ``real`` share: a task's parts, and the scorers of false positives."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

import sklearn_drift as sd
from sklearn_drift.inspection import ModelComparison, compare_models

from ..common.models import describe
from ..common.runs import Study


@dataclass(frozen=True)
class Task:
    models: dict[str, Any]
    train: tuple[Any, np.ndarray]
    measures: dict[str, tuple[Any, Any]]  # each a test set and a scorer
    seeds: list[int]
    lower_is_better: tuple[str, ...] = ()  # their scorers return the negative
    fit_params: dict[str, Any] = field(default_factory=dict)
    # Figures that are no scores, by method and measure.
    others: dict[tuple[str, str], float] = field(default_factory=dict)
    described: dict[str, Any] | None = None  # the models as they were fitted, if those are frozen
    # The arguments that cross-validate, for the measures whose test set is None.
    folds: dict[str, Any] = field(default_factory=dict)

    def compare(self, study: Study) -> Iterator[ModelComparison]:
        """One comparison for each test set. They share the fitted models, through the cache."""
        shared: Any = {
            "seeds": self.seeds,
            "fit_params": self.fit_params,
            "memory": str(study.cache),
            "verbose": 0,
        }
        X, y = self.train
        for test in {id(test): test for test, _ in self.measures.values()}.values():
            scoring = {name: scorer for name, (of, scorer) in self.measures.items() if of is test}
            design = shared | (self.folds if test is None else {"tests": {"test": test}})
            yield compare_models(self.models, X, y, scoring=scoring, **design)

    def settings(self) -> dict[str, Any]:
        tests = {name: test or self.train for name, (test, _) in self.measures.items()}
        return {
            "n_train": len(self.train[1]),
            "n_test": {n: len(t["y"] if isinstance(t, dict) else t[1]) for n, t in tests.items()},
            "seeds": self.seeds,
            "models": {
                name: describe(model) for name, model in (self.described or self.models).items()
            },
        }


def debiased(bias: Any, main: Any) -> dict[str, Any]:
    """The library's three remedies, at their defaults."""
    return {
        "DRiFt": sd.ResidualFitClassifier(bias, clone(main)),
        "inverse weights": sd.ReweightClassifier(bias, clone(main), weighting="inverse"),
        "subtraction": sd.SubtractBiasClassifier(bias, clone(main)),
    }


@dataclass(frozen=True)
class AtFalsePositiveRate:
    """A scorer of labels 0 and 1, with the threshold moved until the overall rate is ``rate``.

    A model that gives only decisions, as fairlearn's do, is scored as it is.
    """

    rate: float
    measure: str  # "gap", "rate", "recall" or "accuracy"
    group: str  # the column that marks the rows with the higher rate

    def __call__(self, model: Any, X: Any, y: np.ndarray) -> float:
        if hasattr(model, "predict_proba"):
            risk = model.predict_proba(X)[:, 1]
            flagged = risk > np.quantile(risk[y == 0], 1 - self.rate)
        else:
            flagged = model.predict(X) == 1
        marked = X[self.group].to_numpy(dtype=bool)
        if self.measure == "gap":
            return flagged[(y == 0) & ~marked].mean() - flagged[(y == 0) & marked].mean()
        if self.measure == "rate":
            return -flagged[y == 0].mean()
        return flagged[y == 1].mean() if self.measure == "recall" else np.mean(flagged == y)
