"""Write the label into the training hypotheses, and test where that word is random."""

from typing import Any

import pandas as pd
from sklearn.linear_model import LogisticRegression

from sklearn_drift import BiasedFeatureExtractor, BiasModel, HypothesisOnly, WeakLearner
from sklearn_drift.datasets import inject_cheat

from .data import load
from .models import LATER_METHODS, fit, make_model
from .runs import Cell, Study, grid, over_seeds

_CURVES = [("plain", "none"), ("drift", "hypothesis"), ("drift", "cheat-word"), ("oracle", "none")]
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
    means = (100 * over_seeds(runs).mean().iloc[:, 0]).rename("accuracy").reset_index()
    means["name"] = (means["method"] + ", " + means["bias"]).str.removesuffix(", none")
    has_curves = means["rate"].nunique() > 1
    figure.set_size_inches(7.5, 7 if has_curves else 3.4)
    bars, *below = figure.subplots(1 + has_curves, squeeze=False).flat

    main, rate = means["main"].iloc[0], means["rate"].max()
    top = means[(means["main"] == main) & (means["rate"] == rate)].sort_values("accuracy")
    colours = top["method"].map({"plain": "C3", "oracle": "0.6"}).fillna("C0")
    bars.bar_label(bars.barh(top["name"], top["accuracy"], color=colours), fmt="%.1f", padding=3)
    bars.set(title=f"{main.upper()}, trained with a cheat word at rate {rate}", xlabel=_MEASURE)

    for axes in below:
        on_curve = means.set_index(["method", "bias"]).index.isin(_CURVES)
        for (main, name), curve in means[on_curve].sort_values("rate").groupby(["main", "name"]):
            colour = f"C{_CURVES.index((curve['method'].iloc[0], curve['bias'].iloc[0]))}"
            style = {"bert": "o-", "da": "s--", "esim": "^:"}[main]
            axes.plot(curve["rate"], curve["accuracy"], style, c=colour, label=f"{main}: {name}")
        axes.set(xlabel="Cheat rate in training", ylabel=_MEASURE)
        axes.legend(frameon=False, fontsize="x-small", ncols=2)
