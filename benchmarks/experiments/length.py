"""Length bias in a reward model: convincing arguments, and QA feedback as a control."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedGroupKFold

import sklearn_drift as sd
from sklearn_drift.metrics import make_debiased_scorer

from ..common.choices import credit, make_chooser, margins
from ..common.data import load_records
from ..common.models import describe
from ..common.runs import Cell, Study, grid, percent_table

# Each task's data set, and the column by which it is split.
_TASKS = {"arguments": ("convincing_arguments", "topic"), "qa": ("qa_feedback", "question_id")}
_PENALTIES = ["length penalty", "matched penalty"]
_METHODS = ["plain", *_PENALTIES, "DRiFt", "DRiFt, tuned", "inverse weights", "subtraction"]
_HELD_OUT = ["picks the longer", "longer is right", "shorter is right", "mean of both", "accuracy"]


def plan(study: Study) -> list[Cell]:
    """Each seed has its own third of the groups as its test set."""
    if study.preset == "smoke":
        linear = grid(task="arguments", main="linear", seed=0, method=_METHODS)
        return linear + grid(task="qa", main="bert", seed=0, method="DRiFt")
    both = {"main": ["linear", "linear+length", "bert"], "seed": range(3)}
    cells = grid(task="arguments", **both, method=_METHODS)
    cells += grid(task="qa", **both, method=["plain", "length penalty", "DRiFt"])
    # A search takes 16 fits, so only the quickest model has one.
    return [cell for cell in cells if cell["method"] != "DRiFt, tuned" or cell["main"] == "linear"]


def run(study: Study, task: str, main: str, seed: int, method: str) -> dict[str, Any]:
    tests, source = _tests(study, task, seed), "plain" if method in _PENALTIES else method
    scores, penalty = _scores(study, task, main, seed, source), 0.0
    if method == "length penalty":
        # The slope of the score on length, so that no correlation is left. It needs no labels.
        lengths = np.diff(_log_lengths(tests["held out"])).ravel()
        penalty = lengths @ np.diff(scores["held out"]).ravel() / (lengths @ lengths)
    elif method == "matched penalty":
        theirs = _scores(study, task, main, seed, "DRiFt")["held out"]
        share = length_figures(theirs, tests["held out"])["picks the longer"]
        penalty = penalty_for_share(scores["held out"], tests["held out"], share)
    scores = {name: scores[name] - penalty * _log_lengths(rows) for name, rows in tests.items()}

    figures = length_figures(scores["held out"], tests["held out"])
    if task == "arguments":
        figures |= rmbench_figures(scores["RM-Bench"])
        for name in ("LLMBar natural", "LLMBar adversarial"):
            figures[name] = credit(margins(scores[name], tests[name])).mean()
    sizes: dict[str, Any] = {"n_train": len(parts(study, task, seed)[0]), "penalty": penalty}
    sizes["n_test"] = {name: len(rows) for name, rows in tests.items()}
    model = fitted(study, task, main, seed, source)
    return figures | {"settings": describe(getattr(model, "best_estimator_", model)) | sizes}


def length_figures(scores: np.ndarray, rows: pd.DataFrame) -> dict[str, float]:
    """Pairs of equal length count only toward the accuracy."""
    right, longer_by = credit(margins(scores, rows)), margins(_log_lengths(rows), rows)
    longer, shorter = right[longer_by > 0], right[longer_by < 0]
    picks_longer = np.r_[longer, 1 - shorter].mean()
    mean = (longer.mean() + shorter.mean()) / 2
    values = picks_longer, longer.mean(), shorter.mean(), mean, right.mean()
    return dict(zip(_HELD_OUT, values, strict=True))


def penalty_for_share(scores: np.ndarray, rows: pd.DataFrame, share: float) -> float:
    """The penalty on log length at which the longer option is picked in ``share`` of the pairs."""
    lengths, gaps = np.diff(_log_lengths(rows)), np.diff(scores)
    return np.quantile(gaps[lengths != 0] / lengths[lengths != 0], 1 - share)


def rmbench_figures(scores: np.ndarray) -> dict[str, float]:
    """A row scores three right answers and then three wrong ones, each from plain to rich."""
    wins = credit(scores[:, :3, None] - scores[:, None, 3:]).mean(axis=0)
    return {
        "RM-Bench easy": wins[np.tril_indices(3, -1)].mean(),
        "RM-Bench normal": wins.diagonal().mean(),
        "RM-Bench hard": wins[np.triu_indices(3, 1)].mean(),
    }


def table(runs: pd.DataFrame) -> pd.DataFrame:
    return _table(runs, "arguments", _HELD_OUT)


def table_control(runs: pd.DataFrame) -> pd.DataFrame:
    return _table(runs, "qa", _HELD_OUT)


def table_transfer(runs: pd.DataFrame) -> pd.DataFrame:
    return _table(runs, "arguments", [name for name in runs if name not in _HELD_OUT])


def _table(runs: pd.DataFrame, task: str, columns: list[Any]) -> pd.DataFrame:
    own = runs[runs.index.get_level_values("task") == task].droplevel("task")
    return percent_table(own[columns]) if len(own) else pd.DataFrame()


def _log_lengths(rows: pd.DataFrame) -> np.ndarray:
    return np.log1p([list(map(len, options)) for options in rows["options"]])


@cache
def _scores(study: Study, task: str, main: str, seed: int, method: str) -> dict[str, np.ndarray]:
    model, tests = fitted(study, task, main, seed, method), _tests(study, task, seed)
    return {name: np.log(model.predict_proba(_asked(rows))) for name, rows in tests.items()}


@cache
def fitted(study: Study, task: str, main: str, seed: int, method: str) -> Any:
    train, model = parts(study, task, seed)[0], make_chooser(study, main, seed, max_epochs=1)
    X, y = _asked(train), train["label"].astype(int)
    if method == "plain":
        return model.fit(X, y)
    bias, cv = sd.OptionStyle(), StratifiedGroupKFold(study.choose(2, 5))
    if method.startswith("DRiFt"):
        model = sd.ResidualFitClassifier(bias, model, cv=cv)
    elif method == "inverse weights":
        model = sd.ReweightClassifier(bias, model, cv=cv, weighting="inverse")
    else:
        plain = FrozenEstimator(fitted(study, task, main, seed, "plain"))
        model = sd.SubtractBiasClassifier(bias, plain, cv=cv)
    if method == "DRiFt, tuned":
        strengths = {"strength": study.choose([1], [0, 0.25, 0.5, 0.75, 1])}
        scorer = make_debiased_scorer(bias)
        model = GridSearchCV(
            model, strengths, scoring=scorer, cv=GroupKFold(3), error_score="raise"
        )
    with config_context(enable_metadata_routing=True):  # so that a search passes the groups on
        return model.fit(X, y, groups=train[_TASKS[task][1]])


def _asked(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[["prompt", "options"]]


@cache
def parts(study: Study, task: str, fold: int) -> list[pd.DataFrame]:
    name, group = _TASKS[task]
    pairs = load_records(study, name).dropna(subset="label")  # a tie has no label
    folds = GroupKFold(3, shuffle=True, random_state=0).split(pairs, groups=pairs[group])
    return [pairs.iloc[rows] for rows in list(folds)[fold]]


@cache
def _tests(study: Study, task: str, fold: int) -> dict[str, pd.DataFrame]:
    tests = {"held out": parts(study, task, fold)[1]}
    if task == "arguments":
        chat = load_records(study, "rmbench").query("domain == 'chat'")
        tests["RM-Bench"] = chat.assign(options=chat["chosen"] + chat["rejected"])
        llmbar = load_records(study, "llmbar_pairs")
        for group in ("natural", "adversarial"):
            tests[f"LLMBar {group}"] = llmbar[llmbar["group"] == group]
    return tests
