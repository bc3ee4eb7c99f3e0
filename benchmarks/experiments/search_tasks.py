"""The tasks of ``search``. Each fixes its main model, its shortcut and its test measure."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, StratifiedKFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import sklearn_drift as sd
from sklearn_drift.feature_extraction import OverlapExtractor, TermsExtractor
from sklearn_drift.metrics import excess_false_positives

from ..common.choices import make_chooser
from ..common.data import load, load_records, load_table, sample
from ..common.runs import Study
from ..common.site_table import make_main, make_site_table
from . import jigsaw, length, real_tables, real_texts
from .real_tasks import AtFalsePositiveRate

_PAIR = ["premise", "hypothesis"]


@dataclass(frozen=True)
class Case:
    """A measure is its name, a test set as ``compare_models`` takes it, and a scorer."""

    bias: Any
    main: Any
    train: tuple[Any, Any]
    measure: tuple[str, dict[str, Any], Any]
    cost: tuple[str, dict[str, Any], Any]
    groups: Any = None
    blind: bool = False
    cv: Any = 3


def table(study: Study, split: int, *, main: str, leak: float, n_rows: int, rate: float) -> Case:
    n_rows, n_tested = study.choose((300, 300), (n_rows, 10_000))
    train = make_site_table(n_rows, rate, split, leak)
    gone, kept = (_test(*make_site_table(n_tested, r, split + 1000, leak)) for r in (0, rate))
    measures = ("accuracy, shortcut gone", gone, "accuracy"), ("accuracy", kept, "accuracy")
    return Case(sd.ColumnsOnly(["site"]), make_main(main), train, *measures)


def stormfront(study: Study, split: int, *, takes_offset: bool) -> Case:
    posts, terms = load_table(study, "stormfront"), real_texts.IDENTITY_TERMS
    X, y = _marked(posts[["text"]], terms), (posts["label"] == "hateful").to_numpy(dtype=int)
    folds = GroupKFold(3, shuffle=True, random_state=0).split(X, y, posts["post_id"])
    train, rows = list(folds)[split]
    test = _test(X.iloc[rows], y[rows], posts["post_id"].iloc[rows])
    main = real_texts.text_model(study, "tfidf", [])
    if not takes_offset:
        main.steps[-1] = "logisticregression", LogisticRegression(C=3)
    measures = ("gap", test, partial(_nearness, rate=0.1)), ("AUC", test, "roc_auc")
    groups = posts["post_id"].iloc[train]
    return Case(sd.TermsOnly(terms), main, (X.iloc[train], y[train]), *measures, groups)


def toxic_comments(study: Study, split: int) -> Case:
    terms = load_records(study, "identity_terms")["term"].tolist()
    train, held_out = jigsaw.parts(study, split)
    test = _test(_marked(held_out.X, terms), held_out.Y.astype(int))
    label = train.Y.columns.get_loc("identity_hate")

    def auc(model: Any, X: Any, Y: Any) -> float:
        return roc_auc_score(np.asarray(Y)[:, label], model.predict_proba(X)[:, label])

    measures = ("gap", test, partial(_nearness, rate=0.1, label=label)), ("AUC", test, auc)
    main, rows = real_texts.text_model(study, "tfidf", []), (_marked(train.X, terms), train.Y)
    return Case(sd.TermsOnly(terms), main, rows, *measures)


def imdb(study: Study, split: int) -> Case:
    task = real_texts.imdb(study, "tfidf", split)
    revised, original = (_test(*task.measures[name][0]) for name in ("revised", "original"))
    measures = ("accuracy, revised", revised, "accuracy"), ("accuracy", original, "accuracy")
    return Case(sd.TermsOnly(real_texts.GENRE_TERMS), task.models["plain"], task.train, *measures)


def adult(study: Study, split: int) -> Case:
    people = load_table(study, "adult")
    y, train = people["income"].str.startswith(">").astype(int), people["split"] == "train"
    X = people.drop(columns=["income", "split", "fnlwgt", "sex"])
    X = _with_categories(X.assign(marked=people["sex"] == "Male"))
    test, rate = _test(X[~train], y[~train].to_numpy()), 0.06
    gap = "gap", test, partial(_nearness, rate=rate)
    accuracy = "accuracy", test, AtFalsePositiveRate(rate, "accuracy", "marked")
    rows = X[train], y[train]
    return Case(sd.ColumnsOnly(["marked"]), _trees(split), rows, gap, accuracy, blind=True)


def bank(study: Study, split: int) -> Case:
    """A call's duration is not known before it, so at test each row gets another's."""
    X = load_table(study, "bank_marketing")
    y, X = (X["y"] == "yes").to_numpy(dtype=int), _with_categories(X.drop(columns="y"))
    train, rows = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))[split]
    leaky = X.iloc[rows]
    honest = leaky.assign(duration=np.random.default_rng(0).permutation(leaky["duration"]))
    measure = "AUC, duration unknown", _test(honest, y[rows]), "roc_auc"
    cost = "AUC", _test(leaky, y[rows]), "roc_auc"
    bias, trees = sd.ColumnsOnly(["duration"]), _trees(split)
    return Case(bias, trees, (X.iloc[train], y[train]), measure, cost, blind=True)


def heart(study: Study, split: int) -> Case:
    task = real_tables.heart(study, "logistic", split)
    folds = LeaveOneGroupOut().split(*task.train, task.folds["groups"])
    return _by_site(task, list(folds)[split], "AUC within sites", "accuracy")


def thickness(study: Study, split: int) -> Case:
    task = real_tables.thickness(study, "ridge", split)
    return _by_site(task, task.folds["cv"][split], "R2 within sites", "R2")


def pairs(study: Study, split: int, *, source: str, challenge: str, usual: str) -> Case:
    """A linear model of the hypothesis's words, of those that are new, and of the overlap."""
    features = make_union(
        make_pipeline(sd.HypothesisExtractor(), TfidfVectorizer(min_df=2)),
        make_pipeline(FunctionTransformer(_new_words), TfidfVectorizer(token_pattern=r"\w+")),
        OverlapExtractor(),
    )
    train, hard, easy = (
        (X[_PAIR], y)
        for X, y in (sample(load(study, name), 10_000) for name in (source, challenge, usual))
    )
    name, scoring = ("AUC", "roc_auc") if source == "fever_train" else ("accuracy", "accuracy")
    measures = (f"{name}, challenge set", _test(*hard), scoring), (name, _test(*easy), scoring)
    bias = sd.WordOverlap() if challenge == "hans_eval" else sd.HypothesisOnly()
    return Case(bias, make_pipeline(features, sd.OffsetLogisticRegression()), train, *measures)


def answers(study: Study, split: int, *, task: str, group: str) -> Case:
    train, rows = length.parts(study, task, split)
    asked, main = ["prompt", "options"], make_chooser(study, "linear+length", split, 1)
    test = _test(rows[asked], rows["label"].astype(int), rows[group])

    def balanced(model: Any, X: Any, y: Any) -> float:
        figures = length.length_figures(model.predict_proba(X), X.assign(label=np.asarray(y)))
        return figures["mean of both"]

    measures = ("accuracy, balanced by length", test, balanced), ("accuracy", test, "accuracy")
    rows = train[asked], train["label"].astype(int)
    return Case(sd.OptionStyle(), main, rows, *measures, train[group])


def warrants(study: Study, split: int) -> Case:
    """A linear model of choices reads no prompt, so this one needs a transformer."""

    def part(version: str, name: str) -> tuple[Any, Any]:
        rows = load_records(study, f"arct_{version}").query("split == @name")
        X = rows[["options"]].assign(prompt=rows["claim"] + ". " + rows["reason"])
        return X, rows["label"]

    measure = "accuracy, adversarial", _test(*part("adversarial", "test")), "accuracy"
    cost = "accuracy", _test(*part("original", "test")), "accuracy"
    main = make_chooser(study, "bert", split, max_epochs=4).set_params(checkpoint_dir=None)
    return Case(sd.LinearChoice(), main, part("original", "train"), measure, cost, cv=0.25)


def _tables() -> dict[str, Any]:
    return {
        f"{size} table {proxies} ({main})": (
            partial(table, main=main, leak=leak, n_rows=n_rows, rate=rate),
            3,
        )
        for size, n_rows, rate in (("large", 10_000, 0.9), ("small", 1000, 0.6))
        for proxies, leak in {"without proxies": 0.0, "with proxies": 2.0}.items()
        for main in ("logistic", "lightgbm")
    }


# Each task, and its number of seeds or splits.
Tasks = dict[str, tuple[Callable[[Study, int], Case], int]]
GENERATED: Tasks = _tables()
REAL: Tasks = {
    "Stormfront": (partial(stormfront, takes_offset=False), 3),
    "Stormfront with an offset": (partial(stormfront, takes_offset=True), 3),
    "Jigsaw": (toxic_comments, 1),
    "IMDb": (imdb, 1),
    "Adult": (adult, 3),
    "bank marketing": (bank, 3),
    "heart disease": (heart, 4),
    "cortical thickness": (thickness, 3),
    "FEVER": (
        partial(pairs, source="fever_train", challenge="fever_symmetric", usual="fever_dev"),
        1,
    ),
    "SNLI": (partial(pairs, source="snli_train", challenge="snli_test_hard", usual="snli_test"), 1),
    "HANS": (
        partial(pairs, source="mnli_train", challenge="hans_eval", usual="mnli_dev_matched"),
        1,
    ),
    "arguments": (partial(answers, task="arguments", group="topic"), 3),
    "QA feedback": (partial(answers, task="qa", group="question_id"), 3),
    "ARCT": (warrants, 1),
}


def _test(X: Any, y: Any, groups: Any = None) -> dict[str, Any]:
    return {"X": X, "y": y, "groups": groups}


def _by_site(task: Any, fold: Any, *names: str) -> Case:
    (X, y), (train, rows) = task.train, fold
    measure, cost = ((n, _test(X.iloc[rows], y[rows]), task.measures[n][1]) for n in names)
    bias = sd.ColumnsOnly(["site"])
    return Case(bias, task.models["plain"], (X.iloc[train], y[train]), measure, cost)


def _marked(X: pd.DataFrame, terms: list[str]) -> pd.DataFrame:
    """The text models read only the column "text"."""
    return X.assign(marked=TermsExtractor(terms).fit_transform(X["text"]).sum(axis=1) > 0)


def _nearness(model: Any, X: Any, y: Any, rate: float, label: int | None = None) -> float:
    """Minus the size of the excess false positives, so that over-correcting counts against it."""
    gold = y if label is None else np.asarray(y)[:, label]
    risk = model.predict_proba(X)[:, 1 if label is None else label]
    return -abs(excess_false_positives(gold, risk, X["marked"], rate=rate))


def _with_categories(X: pd.DataFrame) -> pd.DataFrame:
    return X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))


def _trees(seed: int) -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(subsample=0.8, subsample_freq=1, n_jobs=1, verbose=-1, random_state=seed)


def _new_words(X: pd.DataFrame) -> list[str]:
    sides = (X[side].str.lower().str.findall(r"\w+") for side in _PAIR)
    return [" ".join(w for w in ours if w not in old) for old, ours in zip(*sides, strict=True)]
