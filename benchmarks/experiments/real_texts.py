"""The tasks of ``real`` whose shortcut is in a text."""

import re
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.class_weight import compute_sample_weight

import sklearn_drift as sd
from sklearn_drift.feature_extraction import TermsExtractor

from ..common.data import load, load_table, sample
from ..common.models import MINILM, TINY_BERT
from ..common.runs import Study
from .real_tasks import AtFalsePositiveRate, Task, debiased

_FALSE_POSITIVE_RATE = 0.1
# Neutral names of groups, and no slurs: a slur is fair evidence.
IDENTITY_TERMS = """african* arab arabs asian* black blacks catholic* chinese christian* gay gays
hispanic* homosexual* immigrant* indian* islam* jew jewish jews latino* lesbian* mexican* muslim*
refugee* white whites woman women""".split()  # noqa: SIM905
GENRE_TERMS = """action adventure animated animation comedies comedy crime documentary drama*
fantasy horror musical* mystery noir romance romantic sci-fi slasher* thriller* war western* zombie*
""".split()  # noqa: SIM905


def stormfront(study: Study, main: str, split: int) -> Task:
    posts, cases = load_table(study, "stormfront"), load_table(study, "hatecheck")
    y = (posts["label"] == "hateful").to_numpy(dtype=int)
    names_one = TermsExtractor(IDENTITY_TERMS).fit_transform(posts["text"]).sum(axis=1) > 0
    X = posts[["text"]].assign(identity=names_one)
    folds = GroupKFold(3, shuffle=True, random_state=0).split(X, y, posts["post_id"])
    train, test = list(folds)[split]
    held_out = X.iloc[test], y[test]
    by_post = {"X": held_out[0], "y": held_out[1], "groups": posts["post_id"].iloc[test]}
    X_cases = cases[["text"]].assign(identity=True)
    y_cases = (cases["label"] == "hateful").to_numpy(dtype=int)
    measures: dict[str, Any] = {
        name: (by_post, AtFalsePositiveRate(_FALSE_POSITIVE_RATE, name, "identity"))
        for name in ("gap", "recall")
    }
    measures["AUC"] = by_post, "roc_auc"
    by_template = {"X": X_cases, "y": y_cases, "groups": cases.get("template_id")}
    measures["HateCheck AUC"] = by_template, "roc_auc"
    measures["HateCheck"] = by_template | {"slices": cases["functionality"]}, "accuracy"
    models = _remedies(study, main, IDENTITY_TERMS)
    inner_folds = list(GroupKFold(3).split(train, groups=posts["post_id"].iloc[train]))
    models["DRiFt, tuned"] = GridSearchCV(
        models["DRiFt"],
        {"strength": study.choose([1], [0.75, 1, 1.25, 1.5])},
        scoring=_nearness_to_no_gap,
        cv=inner_folds if main == "tfidf" else inner_folds[:1],
    )
    training = X.iloc[train], y[train]
    moved = {name: _at_rate(model, split, training, held_out) for name, model in models.items()}
    return Task(moved, training, measures, [split], ("gap",), described=models)


def _at_rate(model: Any, seed: int, training: Any, held_out: Any) -> FrozenEstimator:
    """The fitted model, with the threshold at which it flags a tenth of the harmless sentences."""
    seeds = {name: seed for name in model.get_params() if name.endswith("random_state")}
    fitted, (X, y) = clone(model).set_params(**seeds).fit(*training), held_out
    threshold = np.quantile(fitted.predict_proba(X[y == 0])[:, 1], 1 - _FALSE_POSITIVE_RATE)
    moved = FixedThresholdClassifier(FrozenEstimator(fitted), threshold=threshold)
    return FrozenEstimator(moved.fit(X, y))


def imdb(study: Study, main: str, split: int) -> Task:
    reviews = load_table(study, "imdb_counterfactual")

    def part(name: str, version: str) -> tuple[pd.DataFrame, np.ndarray]:
        rows = reviews[(reviews["split"] == name) & (reviews["version"] == version)]
        return rows[["text"]], rows["label"].to_numpy(dtype=object)

    measures = {version: (part("test", version), "accuracy") for version in ("revised", "original")}
    measures["revised AUC"] = part("test", "revised"), "roc_auc"
    models = _remedies(study, main, GENRE_TERMS)
    return Task(models, part("train", "original"), measures, list(range(study.choose(1, 3))))


def fever(study: Study, main: str, split: int) -> Task:
    n_rows = study.rows or study.choose(None, 30_000 if main == "bert" else 5000, 10**6)
    X, y = load(study, "fever_train")
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    X, y = X[["premise", "hypothesis"]].iloc[rows], y[rows]
    # Through the checkpoints, subtraction reuses the plain model.
    net = _transformer(study, main, max_epochs=1, checkpoint_dir=study.cache / "checkpoints")
    if main == "minilm" and study.preset == "cpu":
        net.set_params(batch_size=16)  # so that its few rows make enough steps
    models = {"plain": net, "balanced classes": clone(net)} | debiased(sd.HypothesisOnly(), net)
    for name in study.choose(["subtraction"], ["DRiFt", "subtraction"]):
        models[f"{name}, keep_prior=False"] = clone(models[name]).set_params(keep_prior=False)
    fit_params = {"balanced classes": {"sample_weight": compute_sample_weight("balanced", y)}}
    symmetric, dev = load(study, "fever_symmetric"), load(study, "fever_dev")
    measures = {
        f"{name} {measure}": (test, scoring)
        for name, test in {"Symmetric": symmetric, "dev": dev}.items()
        for measure, scoring in {"AUC": "roc_auc", "accuracy": "accuracy"}.items()
    }
    if main == "minilm" and study.preset == "cpu":  # each fit takes minutes
        del models["balanced classes"], models["inverse weights"], measures["dev accuracy"]
        measures["dev AUC"], fit_params = (sample(dev, 1000), "roc_auc"), {}
    if study.preset == "smoke":  # other tasks run the like
        del models["inverse weights"], measures["dev accuracy"]
    return Task(models, (X, y), measures, list(range(study.choose(1, 3))), (), fit_params)


def _nearness_to_no_gap(model: Any, X: pd.DataFrame, y: np.ndarray) -> float:
    return -abs(AtFalsePositiveRate(_FALSE_POSITIVE_RATE, "gap", "identity")(model, X, y))


def _remedies(study: Study, main: str, terms: list[str]) -> dict[str, Any]:
    plain, deleted = text_model(study, main, []), text_model(study, main, terms)
    return {"plain": plain, "terms deleted": deleted} | debiased(sd.TermsOnly(terms), plain)


def text_model(study: Study, main: str, deleted: list[str]) -> Any:
    """A Pipeline that reads the column "text", without the ``deleted`` terms."""
    texts = FunctionTransformer(_texts_without, kw_args={"terms": deleted})
    if main == "tfidf":
        words = TfidfVectorizer(min_df=2, sublinear_tf=True)
        return make_pipeline(texts, words, sd.OffsetLogisticRegression(C=3))
    net = _transformer(study, main, max_epochs=2, checkpoint_dir=study.cache / "checkpoints")
    return make_pipeline(texts, net)


def _texts_without(X: pd.DataFrame, terms: list[str]) -> pd.Series:
    pattern = "|".join(re.escape(term).replace(r"\*", r"\w*") for term in terms)
    return X["text"].str.replace(rf"(?i)\b(?:{pattern})\b", "", regex=True) if terms else X["text"]


def _transformer(study: Study, main: str, **settings: Any) -> sd.BertNLI:
    name = MINILM if main == "minilm" else TINY_BERT
    return sd.BertNLI(name, device=study.device, verbose=0, **settings)
