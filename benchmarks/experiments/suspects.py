"""Where ``find_shortcuts`` ranks the known shortcuts of real data sets, with no hint.

The suspects themselves are saved among each run's settings. Stormfront's are not, but for the
neutral names of groups among them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import sklearn_drift as sd
from sklearn_drift.feature_extraction import TermsExtractor
from sklearn_drift.inspection import Shortcuts, find_shortcuts

from ..common.checkpoints import as_it_is
from ..common.data import load, load_table, sample
from ..common.models import MINILM
from ..common.runs import Cell, Study, grid, percent_table
from .planted_rows import planted
from .real_tasks import AtFalsePositiveRate
from .real_texts import GENRE_TERMS, IDENTITY_TERMS

_SIDES = ["premise", "hypothesis"]


def plan(study: Study) -> list[Cell]:
    tasks = ["stormfront", "fever", "imdb", "conjunction", *study.choose([], ["bank", "mnli"])]
    return grid(task=tasks, seed=range(study.choose(1, 3)))


def run(study: Study, task: str, seed: int) -> dict[str, Any]:
    """``rank`` counts from 1, and is 0 for a shortcut that is not listed."""

    def find(*given: Any, **more: Any) -> Shortcuts:
        encoder = study.choose(None, MINILM)
        return find_shortcuts(*given, encoder=encoder, random_state=seed, verbose=0, **more)

    return _TASKS[task](study, seed, find)


def table(runs: pd.DataFrame) -> pd.DataFrame:
    counts = runs[["rank", "rank by pull", "listed", "harmful"]]
    return counts.groupby("task", sort=False).agg(lambda each: ", ".join(f"{n:.0f}" for n in each))


def table_of_removal(runs: pd.DataFrame) -> pd.DataFrame:
    figures = runs.filter(like=": ").dropna(how="all")
    means = percent_table(figures).drop(columns="seeds").iloc[0]
    return means.set_axis(means.index.str.split(": ", expand=True)).unstack()


def _stormfront(study: Study, seed: int, find: Callable[..., Shortcuts]) -> dict[str, Any]:
    """The search sees only the training posts, through cross-validated predictions."""
    posts = load_table(study, "stormfront")
    X = posts[["text"]].assign(identity=_among(posts["text"], IDENTITY_TERMS))
    y, groups = (posts["label"] == "hateful").to_numpy(dtype=int), posts["post_id"].to_numpy()
    train, test = list(GroupKFold(3, shuffle=True, random_state=0).split(X, y, groups))[seed]
    given = X[["text"]].iloc[train], y[train]
    plain = _tfidf([])
    folds: Any = {"groups": groups[train], "cv": GroupKFold(5), "method": "predict_proba"}
    found = find(cross_val_predict(plain, *given, **folds), *given, groups=groups[train])

    # In place of the user's judgement: a theme is about identity if a third of its words are.
    cues = found.summary["cues"]
    is_known = np.array([_among(each, IDENTITY_TERMS).mean() >= 1 / 3 for each in cues], bool)
    terms = [term for each in cues[is_known] for term in each]
    models = {
        "plain": plain,
        "found words deleted": _tfidf(terms),
        "DRiFt on a written list": sd.ResidualFitClassifier(sd.TermsOnly(IDENTITY_TERMS), plain),
    }
    if terms:
        bias = found.bias(*cues.index[is_known])
        models["DRiFt on the found themes"] = sd.ResidualFitClassifier(bias, plain)
    figures = _ranks(found, is_known)
    figures["settings"] = {"identity terms": [t for t in terms if _among([t], IDENTITY_TERMS)]}
    gap = AtFalsePositiveRate(0.1, "gap", "identity")
    for name, model in models.items():
        fitted = clone(model).fit(*given)
        figures[f"{name}: excess false positives"] = -gap(fitted, X.iloc[test], y[test])
        figures[f"{name}: AUC"] = roc_auc_score(y[test], fitted.predict_proba(X.iloc[test])[:, 1])
    return figures


def _fever(study: Study, seed: int, find: Callable[..., Shortcuts]) -> dict[str, Any]:
    X_train, y_train = load(study, "fever_train")
    X, y = load(study, "fever_dev")
    words = make_column_transformer(*((TfidfVectorizer(min_df=2), side) for side in _SIDES))
    model = make_pipeline(words, sd.OffsetLogisticRegression()).fit(X_train[_SIDES], y_train)
    found = find(model, X[_SIDES], y)
    return _ranks(found, _is_negation(found))


def _imdb(study: Study, seed: int, find: Callable[..., Shortcuts]) -> dict[str, Any]:
    reviews = load_table(study, "imdb_counterfactual").query("version == 'original'")
    X, y = reviews[["text"]], reviews["label"].to_numpy(dtype=object)
    found = find(_out_of_fold(_tfidf([]), X, y, seed), X, y)
    return _ranks(
        found, [_among(cues, GENRE_TERMS).mean() >= 0.5 for cues in found.summary["cues"]]
    )


def _bank(study: Study, seed: int, find: Callable[..., Shortcuts]) -> dict[str, Any]:
    X = load_table(study, "bank_marketing")
    y = X.pop("y").to_numpy(dtype=object)
    found = find(_boosted(X, y, seed), X, y)
    return _ranks(found, found.summary["where"] == "duration")


def _conjunction(study: Study, seed: int, find: Callable[..., Shortcuts]) -> dict[str, Any]:
    _, X, y, _, _ = planted("half flipped", seed, study.choose(200, 4000))
    found = find(_boosted(X, y, seed), X, y)
    return _ranks(found, found.summary["where"] == "age & city")


def _mnli(study: Study, seed: int, find: Callable[..., Shortcuts]) -> dict[str, Any]:
    X, y = sample(load(study, "mnli_dev_matched"), study.choose(None, 3000, 10**6))
    found = find(as_it_is(study, "cross-encoder"), X[_SIDES], y)
    return _ranks(found, _is_negation(found))


_TASKS = {
    "stormfront": _stormfront,
    "fever": _fever,
    "imdb": _imdb,
    "bank": _bank,
    "conjunction": _conjunction,
    "mnli": _mnli,
}


def _ranks(found: Shortcuts, is_known: Any) -> dict[str, Any]:
    summary = found.summary
    known = summary.index[np.asarray(is_known, bool)]
    by_pull = summary["pull"].rank(method="first", ascending=False)
    return {
        "rank": int(known[0]) + 1 if len(known) else 0,
        "rank by pull": int(by_pull[known].min()) if len(known) else 0,
        "listed": len(summary),
        "harmful": int(summary["harmful"].sum()),
        "settings": {"suspects": repr(found).splitlines()},
    }


def _is_negation(found: Shortcuts) -> np.ndarray:
    negates = [_among(cues, ["not", "no", "never"]).any() for cues in found.summary["cues"]]
    return np.array(negates, bool) & (found.summary["where"] == "hypothesis").to_numpy()


def _among(texts: Any, terms: list[str]) -> np.ndarray:
    return TermsExtractor(terms).fit_transform(list(texts)).sum(axis=1) > 0


def _tfidf(deleted: list[str]) -> Any:
    ignored = [term for term in deleted if term.isalnum()]
    words = TfidfVectorizer(min_df=2, sublinear_tf=True, stop_words=ignored)
    columns = make_column_transformer((words, "text"), sparse_threshold=1)
    return make_pipeline(columns, sd.OffsetLogisticRegression(C=3))


def _boosted(X: pd.DataFrame, y: np.ndarray, seed: int) -> np.ndarray:
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    return _out_of_fold(HistGradientBoostingClassifier(max_iter=50), X, y, seed)


def _out_of_fold(model: Any, X: Any, y: np.ndarray, seed: int) -> np.ndarray:
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    return cross_val_predict(model, X, y, cv=folds, method="predict_proba")
