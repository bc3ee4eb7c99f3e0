"""Worst-group accuracy on MultiNLI, whose groups are the label and whether there is a negation."""

from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

import sklearn_drift as sd

from ..common.data import load_mnli_train
from ..common.models import describe, make_main
from ..common.runs import Cell, Study, grid

_NEGATION = r"(?i)\b(?:no|nobody|never|nothing)\b"  # the words of Sagawa et al., 2020
_METHODS = [
    *("plain", "moved thresholds", "inverse weights", "DRiFt", "subtraction"),
    *("JTT", "GroupDRO", "last layer"),
]


class Part(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    negated: np.ndarray

    @property
    def shortcut(self) -> pd.DataFrame:
        return pd.DataFrame({"negated": self.negated})

    def by_group(self, predicted: np.ndarray) -> pd.Series:
        return pd.Series(predicted == self.y).groupby([self.negated, self.y]).mean()


def plan(study: Study) -> list[Cell]:
    return grid(seed=range(study.choose(1, 3)), method=_METHODS)


def run(study: Study, seed: int, method: str) -> dict[str, Any]:
    train, held_out, test = parts(study)
    chosen: dict[str, Any] = {}
    if method == "moved thresholds":
        model = _plain(study, seed)
        shift = _best_shift(model, held_out)
        chosen["shift"] = shift.tolist()
        predicted = model.classes_[(model.predict_log_proba(test.X) + shift).argmax(axis=1)]
    else:
        model = fitted(study, seed, method)
        needs = {"X_bias": test.shortcut} if method == "subtraction" else {}
        predicted = model.predict(test.X, **needs)
    groups = test.by_group(predicted)
    sizes = {"n_train": len(train.y), "n_held_out": len(held_out.y), "n_test": len(test.y)}
    sizes["n_smallest_group"] = int(pd.crosstab(test.negated, test.y).min(axis=None))
    return {
        "worst group": groups.min(),
        "mean of the groups": groups.mean(),
        "average": np.mean(predicted == test.y),
        "settings": describe(model) | chosen | sizes,
    }


def fitted(study: Study, seed: int, method: str) -> Any:
    train, held_out, _ = parts(study)
    main, bias = _main(study, seed), sd.ColumnsOnly(["negated"])
    if method == "GroupDRO":
        return sd.GroupDROClassifier(main).fit(train.X, train.y, attribute=train.negated)
    if method == "DRiFt":
        return sd.ResidualFitClassifier(bias, main).fit(train.X, train.y, X_bias=train.shortcut)
    if method == "inverse weights":
        reweighted = sd.ReweightClassifier(bias, main, weighting="inverse")
        return reweighted.fit(train.X, train.y, X_bias=train.shortcut)

    plain = FrozenEstimator(_plain(study, seed))
    if method == "subtraction":
        return sd.SubtractBiasClassifier(bias, plain).fit(train.X, train.y, X_bias=train.shortcut)
    if method == "last layer":
        refitted = sd.LastLayerClassifier(plain, random_state=seed)
        return refitted.fit(held_out.X, held_out.y, attribute=held_out.negated)
    if method == "JTT":
        # Its authors too choose the weight by the worst group of held-out rows.
        tried = [
            sd.JustTrainTwiceClassifier(plain, main, upweight=each).fit(train.X, train.y)
            for each in study.choose([2], [1.5, 5], [2, 5, 10])
        ]
        return max(tried, key=lambda each: held_out.by_group(each.predict(held_out.X)).min())
    return plain.estimator


def _main(study: Study, seed: int) -> Any:
    return make_main(study, "bert", seed).set_params(max_epochs=study.choose(1, 1, 3))


@cache
def _plain(study: Study, seed: int) -> Any:
    train = parts(study)[0]
    main = _main(study, seed).set_params(checkpoint_dir=study.cache / "checkpoints")
    return main.fit(train.X, train.y)


def _best_shift(model: Any, held_out: Part) -> np.ndarray:
    """What to add to the log-probabilities, for the best worst group of the held-out rows."""
    log_proba = model.predict_log_proba(held_out.X)
    shifts = [np.array([0, *pair]) for pair in product(np.linspace(-2, 2, 21), repeat=2)]
    worst = [
        held_out.by_group(model.classes_[(log_proba + shift).argmax(axis=1)]).min()
        for shift in shifts
    ]
    return shifts[np.argmax(worst)]


@cache
def parts(study: Study) -> tuple[Part, Part, Part]:
    """Training, held-out and test rows. The dev set's smallest groups are too small to score."""
    X, y = load_mnli_train(study)
    X = X[["premise", "hypothesis"]]
    pattern = study.choose(r"\bIndeed\b", _NEGATION)  # generated rows hold no negation
    negated = X["hypothesis"].str.contains(pattern).to_numpy()
    order = np.random.default_rng(0).permutation(len(y))
    sizes = study.choose([0.3, 0.6], [0.25, 0.35])
    test, held_out, train = np.split(order, (np.array(sizes) * len(y)).astype(int))
    train = train[: study.choose(None, 50_000, len(train))]
    first, second, third = (Part(X.iloc[r], y[r], negated[r]) for r in (train, held_out, test))
    return first, second, third
