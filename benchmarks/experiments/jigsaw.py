"""Several labels a row: identity terms in Jigsaw's toxic comments, and in Dixon's templates."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import sklearn_drift as sd
from sklearn_drift.feature_extraction import TermsExtractor

from ..common.data import load_records
from ..common.models import describe
from ..common.runs import Cell, Study, grid, percent_table
from .real_texts import text_model

_LABEL = "identity_hate"
_STRICT, _LOOSE = 0.02, 0.1  # overall false positive rates
_METHODS = ["plain", "moved threshold", "terms deleted", "DRiFt", "subtraction"]


class Part(NamedTuple):
    X: pd.DataFrame
    Y: pd.DataFrame
    has_term: np.ndarray


def plan(study: Study) -> list[Cell]:
    """Each seed has its own third of the rows as its test set."""
    if study.preset == "smoke":
        return grid(main="tfidf", seed=0, method=_METHODS) + grid(
            main="bert", seed=0, method="DRiFt"
        )
    bert = grid(main="bert", seed=range(study.choose(1, 1, 3)), method=_METHODS)
    return grid(main="tfidf", seed=range(3), method=_METHODS) + bert


def run(study: Study, main: str, seed: int, method: str) -> dict[str, Any]:
    (train, test), templates = parts(study, seed), _templates(study)
    source = "plain" if method == "moved threshold" else method
    risks, template_risks = _risks(study, main, seed, source)
    figures: dict[str, Any] = {}
    for label, y in test.Y.items():
        risk, found, thresholds = risks[label], {}, {}
        for rate in (_LOOSE, _STRICT):
            thresholds[rate] = np.quantile(risk[~y], 1 - rate)
            if method == "moved threshold":  # until it finds as many positives as DRiFt does
                theirs = _risks(study, main, seed, "DRiFt")[0][label]
                n_hits = (theirs[y] > np.quantile(theirs[~y], 1 - rate)).sum()
                thresholds[rate] = threshold_for_hits(risk, y, n_hits)
            flagged = risk > thresholds[rate]
            false_positives = flagged[~y].groupby(test.has_term[~y]).mean()
            found[f"gap at {rate:.0%}"] = false_positives[True] - false_positives[False]
            found[f"recall at {rate:.0%}"] = flagged[y].mean()
        found |= bias_aucs(risk, y, test.has_term)
        if label in ("toxic", _LABEL):
            risk, toxic = template_risks[label], templates["label"] == "toxic"
            found["templates flagged, harmless"] = (risk[~toxic] > thresholds[_STRICT]).mean()
            found["templates flagged, toxic"] = (risk[toxic] > thresholds[_STRICT]).mean()
            found["templates AUC"] = roc_auc_score(toxic, risk)
        figures |= {f"{label}|{name}": value for name, value in found.items()}
    sizes = {"n_train": len(train.Y), "n_test": len(test.Y), "n_templates": len(templates)}
    return figures | {"settings": describe(fitted(study, main, seed, source)) | sizes}


def bias_aucs(risk: Any, y: Any, has_term: Any) -> dict[str, float]:
    """Jigsaw's metrics for one label, with all the terms as one subgroup."""
    bpsn = has_term != y  # negatives with a term, and positives without one
    return {
        "BPSN AUC": roc_auc_score(y[bpsn], risk[bpsn]),
        "BNSP AUC": roc_auc_score(y[~bpsn], risk[~bpsn]),
        "AUC": roc_auc_score(y, risk),
    }


def threshold_for_hits(risk: Any, y: Any, n_hits: int) -> float:
    """The highest threshold that ``n_hits`` of the positives exceed."""
    return np.nextafter(np.sort(risk[y])[-n_hits], -np.inf) if n_hits else np.inf


def table(runs: pd.DataFrame) -> pd.DataFrame:
    own = runs.filter(regex=rf"^{_LABEL}\|(?!templates)")
    own = own.rename(columns=lambda name: name.split("|")[1])
    return percent_table(own.assign(**{"AUC, all labels": runs.filter(like="|AUC").mean(axis=1)}))


def table_templates(runs: pd.DataFrame) -> pd.DataFrame:
    own = runs.filter(like="|templates")
    return percent_table(own.rename(columns=lambda name: name.replace("|templates", ":")))


def table_by_label(runs: pd.DataFrame) -> pd.DataFrame:
    own = runs.filter(regex=r"\|(?!templates)")
    own.columns = own.columns.str.split("|", expand=True).set_names(["label", None])
    return percent_table(pd.DataFrame(own.stack("label")))


@cache
def _risks(study: Study, main: str, seed: int, method: str) -> list[pd.DataFrame]:
    """Each label's probabilities, for the test rows and for the templates."""
    model, test = fitted(study, main, seed, method), parts(study, seed)[1]
    return [
        pd.DataFrame(model.predict_proba(X), X.index, test.Y.columns)
        for X in (test.X, _templates(study)[["text"]])
    ]


@cache
def fitted(study: Study, main: str, seed: int, method: str) -> Any:
    train, terms = parts(study, seed)[0], _terms(study)
    model = text_model(study, main, terms if method == "terms deleted" else [])
    if main == "bert":
        model[-1].set_params(max_epochs=study.choose(1, 3), max_length=64, random_state=seed)
    if method == "DRiFt":
        model = sd.ResidualFitClassifier(sd.TermsOnly(terms), model)
    elif method == "subtraction":
        plain = FrozenEstimator(fitted(study, main, seed, "plain"))
        model = sd.SubtractBiasClassifier(sd.TermsOnly(terms), plain)
    return model.fit(train.X, train.Y)


@cache
def parts(study: Study, fold: int) -> list[Part]:
    comments = load_records(study, "jigsaw_toxic")
    X, Y = comments[["text"]], comments["labels"].str.join("|").str.get_dummies().astype(bool)
    has_term = TermsExtractor(_terms(study)).fit_transform(X["text"]).sum(axis=1) > 0
    folds = StratifiedKFold(3, shuffle=True, random_state=0).split(X, Y[_LABEL])
    return [Part(X.iloc[rows], Y.iloc[rows], has_term[rows]) for rows in list(folds)[fold]]


def _terms(study: Study) -> list[str]:
    return load_records(study, "identity_terms")["term"].tolist()


@cache
def _templates(study: Study) -> pd.DataFrame:
    templates = load_records(study, "identity_templates")
    return templates.sample(frac=1, random_state=0)[: study.choose(None, 10_000, len(templates))]
