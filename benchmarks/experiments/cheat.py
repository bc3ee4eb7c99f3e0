"""Write the label into the training hypotheses, and test where that word is random."""

from typing import Any

import pandas as pd
from sklearn.linear_model import LogisticRegression

from sklearn_drift import BiasedFeatureExtractor, BiasModel, HypothesisOnly, WeakLearner
from sklearn_drift.datasets import inject_cheat

from ..common.data import load
from ..common.models import LATER_METHODS, fit, make_model
from ..common.plots import name_of
from ..common.runs import Cell, Study, grid, over_seeds

_CURVES = {
    ("plain", "none"): ("plain", "C3"),
    ("drift", "hypothesis"): ("DRiFt, hypothesis", "C0"),
    ("drift", "cheat-word"): ("DRiFt, cheat word", "C2"),
    ("oracle", "none"): ("oracle", "0.5"),
}
_MEASURE = "Accuracy with a random cheat word (%)"


class FirstWord(BiasedFeatureExtractor):
    def extract(self, premise: str, hypothesis: str) -> str:
        return hypothesis.split()[0]


def plan(study: Study) -> list[Cell]:
    def curves(main: Any, rate: Any, seed: Any) -> list[Cell]:
        return [
            cell
            for method, bias in _CURVES
            for cell in grid(main=main, rate=rate, method=method, bias=bias, seed=seed)
        ]

    seeds, top = range(study.choose(1, 3)), study.choose(0.5, 0.9)
    later = {"main": "bert", "rate": top}
    cells = curves("bert", top, seeds)
    cells += grid(**later, method=["rm", *LATER_METHODS], bias="hypothesis", seed=0)
    cells += grid(**later, method=["drift", "reweight"], bias="weak", seed=0)
    cells += grid(**later, method="drift", bias="weak-hypothesis", seed=0)
    if study.preset == "paper":
        cells += curves("bert", [0.2, 0.4, 0.6, 0.8], seeds)
        cells += curves(["da", "esim"], [0.2, 0.4, 0.6, 0.8, 0.9], seeds)
    elif study.preset == "cpu":
        cells += curves("bert", [0.2, 0.6], 0) + curves(["da", "esim"], [0.6, 0.9], 0)
    return cells


def run(study: Study, main: str, rate: float, method: str, bias: str, seed: int) -> dict[str, Any]:
    (X, y), (X_dev, y_dev) = load(study, "snli_train"), load(study, "snli_dev")
    X, cheated = inject_cheat(X, y, rate=rate, random_state=seed)
    cheating_dev = inject_cheat(X_dev, y_dev, rate=rate, random_state=seed)[0], y_dev
    fair_dev = inject_cheat(X_dev, y_dev, rate=0, random_state=seed)[0], y_dev
    if method == "oracle":
        model = make_model(study, main, "plain", bias, seed)
        # It has far fewer rows, and so gets more passes over them.
        model.set_params(max_epochs=round(2.5 * model.max_epochs))
        X, y = X[~cheated], y[~cheated]
    else:
        own = {
            "cheat-word": BiasModel(FirstWord()),
            # A light penalty lets few rows make it sure of a strong cue, but of little else.
            "weak-hypothesis": WeakLearner(HypothesisOnly(LogisticRegression(C=10)), n_samples=500),
        }
        model = make_model(study, main, method, own.get(bias, bias), seed)
    settings = fit(model, (X, y), cheating_dev)
    return {"dev, random cheat word": model.score(*fair_dev), "settings": settings}


def plot(runs: pd.DataFrame, figure: Any) -> None:
    """The paper's figure: accuracy against the cheat rate, for each main model."""
    summary = _summary(runs).sort_values("rate")
    mains = runs.index.unique("main")
    figure.set_size_inches(max(6, 3 * len(mains)), 3.6)
    all_axes = figure.subplots(1, len(mains), sharex=True, sharey=True, squeeze=False)[0]
    for axes, main in zip(all_axes, mains, strict=True):
        for (method, bias), (name, colour) in _CURVES.items():
            curve = summary[
                (summary[["main", "method", "bias"]] == (main, method, bias)).all(axis=1)
            ]
            axes.errorbar(
                curve["rate"], curve["mean"], curve["std"], fmt="o-", ms=4, c=colour, label=name
            )
        axes.set(title=main.upper(), xlabel="Cheat rate in training")
        axes.grid(color="0.92")
    all_axes[0].set_ylabel(_MEASURE, size="small")
    legend = all_axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=min(4, 2 * len(mains)), frameon=False)


def plot_methods(runs: pd.DataFrame, figure: Any) -> None:
    """Every method, for the first main model at the highest rate."""
    summary = _summary(runs)
    main = summary["main"].iloc[0]
    top = summary[summary["main"] == main]
    rate = top["rate"].max()
    top = top[top["rate"] == rate].sort_values("mean")
    names = [name_of(cell) for cell in zip(top["method"], top["bias"], strict=True)]
    colours = top["method"].map({"plain": "C3", "oracle": "0.6"}).fillna("C0")
    figure.set_size_inches(7.5, 3.4)
    axes = figure.subplots()
    bars = axes.barh(names, top["mean"], xerr=top["std"].fillna(0), color=colours)
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.set(title=f"{main.upper()}, trained with a cheat word at rate {rate}", xlabel=_MEASURE)


def _summary(runs: pd.DataFrame) -> pd.DataFrame:
    return (100 * over_seeds(runs)[runs.columns[0]].agg(["mean", "std"])).reset_index()
