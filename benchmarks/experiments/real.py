"""Shortcuts that nobody planted. Each task fixes its terms, columns and settings."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..common.runs import Cell, Study, grid
from . import real_tables, real_texts
from .real_tasks import Task

TASKS: dict[str, Callable[[Study, str, int], Task]] = {
    "stormfront": real_texts.stormfront,
    "fever": real_texts.fever,
    "adult": real_tables.adult,
    "imdb": real_texts.imdb,
    "heart": real_tables.heart,
    "thickness": real_tables.thickness,
}
_PARTS = ("score", "gain", "half width")

# The README's rows: a task, its model and method, and the measures of the gain and of the cost.
HEADLINES = {
    "Hate speech": ("stormfront", "tfidf", "DRiFt", "gap", "AUC"),
    "Income": ("adult", "lightgbm", "inverse weights", "gap", "accuracy"),
    "Fact checking": ("fever", "bert", "DRiFt", "Symmetric AUC", "dev AUC"),
    "Sentiment": ("imdb", "tfidf", "DRiFt", "revised", "original"),
    "Heart disease": ("heart", "logistic", "DRiFt", "AUC within sites", "accuracy"),
}


def plan(study: Study) -> list[Cell]:
    """A ``split`` is a fold with its own test rows. A task of one split has three seeds."""
    three = range(study.choose(1, 3))
    return [
        *grid(task="stormfront", main=study.choose("tfidf", ["tfidf", "bert"]), split=three),
        *grid(task="fever", main=study.choose("bert", ["bert", "minilm"]), split=0),
        *grid(task="adult", main="lightgbm", split=0),
        *grid(task="imdb", main="tfidf", split=0),
        *grid(task="heart", main="logistic", split=0),
        *grid(task="thickness", main="ridge", split=0),
    ]


def run(study: Study, task: str, main: str, split: int) -> dict[str, Any]:
    chosen = TASKS[task](study, main, split)
    figures: dict[str, Any] = {}
    for comparison in chosen.compare(study):
        rows = [*comparison.summary.iterrows(), *comparison.slices.iterrows()]
        for (_, method, measure, *part), row in rows:
            sign = -1 if measure in chosen.lower_is_better else 1
            name, reach = ": ".join([measure, *part]), (row["gain_high"] - row["gain_low"]) / 2
            values = zip(_PARTS, (sign * row["score"], sign * row["gain"], reach), strict=True)
            figures |= {f"{method}|{name}|{p}": value for p, value in values if np.isfinite(value)}
    figures |= {f"{method}|{name}|score": v for (method, name), v in chosen.others.items()}
    return figures | {"settings": chosen.settings()}


def over_splits(runs: pd.DataFrame, task: str) -> pd.DataFrame:
    """In percent, indexed by main model, method and measure."""
    rows = {}
    for main, splits in runs[runs.index.get_level_values("task") == task].groupby(
        "main", sort=False
    ):
        for column in splits.dropna(axis=1):
            method, measure, part = column.split("|")
            values = 100 * splits[column]
            rows[main, method, measure, part] = values.mean()
            # The folds' test rows do not overlap, so their errors are independent. HateCheck's do.
            if part == "half width" and not measure.startswith("HateCheck"):
                rows[main, method, measure, part] = np.sqrt((values**2).sum()) / len(values)
    found = pd.Series(rows).rename_axis(["main", "method", "measure", "part"])
    return found.unstack("part").reindex(found.index.droplevel("part").unique())


def _place_of(method: str) -> int:
    """Plain training, the obvious remedy, the library's methods, and then fairlearn's."""
    places = {"plain": 0, "DRiFt": 2, "inverse": 3, "subtraction": 4, "Exponent": 5, "Threshold": 5}
    return next((place for start, place in places.items() if method.startswith(start)), 1)


def _table_of(task: str, slices: bool = False) -> Callable[[pd.DataFrame], pd.DataFrame]:
    def make(runs: pd.DataFrame) -> pd.DataFrame:
        if task not in runs.index.get_level_values("task"):
            return pd.DataFrame()
        cells: dict[Any, dict[str, str]] = {}
        figures = over_splits(runs, task)
        mains = figures.index.unique("main").tolist()
        in_order = sorted(
            figures.iterrows(), key=lambda row: (mains.index(row[0][0]), _place_of(row[0][1]))
        )
        for (main, method, measure), row in in_order:
            if (":" in measure) == slices and "within sites:" not in measure:
                has_gain = method != "plain" and np.isfinite(row["gain"])
                reach = f" ± {row['half width']:.1f}" * int(np.isfinite(row["half width"]))
                change = f" ({row['gain']:+z.1f}{reach})" * int(has_gain)
                cells.setdefault((main, method), {})[measure] = f"{row['score']:z.1f}{change}"
        if not cells:
            return pd.DataFrame()
        found = pd.DataFrame(list(cells.values()), pd.MultiIndex.from_tuples(cells))
        found = found.rename_axis(["main", "method"])
        return found.T if slices else found

    return make


table_stormfront, table_fever, table_adult, table_imdb, table_heart, table_thickness = map(
    _table_of, TASKS
)
table_hatecheck = _table_of("stormfront", slices=True)
table_heart_sites = _table_of("heart", slices=True)


def headlines(runs: pd.DataFrame) -> pd.DataFrame:
    """For each headline, the plain model's figures and the debiased one's."""
    rows = {}
    for name, (task, main, method, gained, paid) in HEADLINES.items():
        if (task, main) in runs.index.droplevel("split"):
            found = over_splits(runs, task).loc[main].to_dict("index")
            gained = gained if ("plain", gained) in found else "AUC"  # in runs of one site each
            rows[name] = {"method": method}
            for role, measure in {"gain": gained, "cost": paid}.items():
                rows[name] |= {
                    f"{role}: measure": measure,
                    f"{role}: plain": found["plain", measure]["score"],
                    f"{role}: debiased": found[method, measure]["score"],
                    f"{role}: half width": found[method, measure]["half width"],
                }
    return pd.DataFrame(rows).T.infer_objects().rename_axis("task")


def table(runs: pd.DataFrame) -> pd.DataFrame:
    return headlines(runs).round(1)


def plot(runs: pd.DataFrame, figure: Any) -> None:
    rows = headlines(runs)
    if rows.empty:
        return
    figure.set_size_inches(7.5, 1.3 + 0.5 * len(rows))
    axes, places = figure.subplots(), np.arange(len(rows))
    styles = {"gain": ("the gain's measure", -0.19), "cost": ("the cost's measure", 0.19)}
    for role, (label, shift) in styles.items():
        better = np.where(rows[f"{role}: measure"] == "gap", -1, 1)
        change = better * (rows[f"{role}: debiased"] - rows[f"{role}: plain"])
        axes.barh(places + shift, change, 0.36, xerr=rows[f"{role}: half width"], label=label)
    axes.axvline(0, color="0.25", linewidth=1)
    axes.set_yticks(places, rows.index)
    axes.set(
        ylim=(len(rows) - 0.5, -0.5),
        xlabel="Points better than the plain model, with 95% intervals",
    )
    axes.legend(frameon=False, loc="lower right")
