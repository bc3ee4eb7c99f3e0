"""Swapped copies on real labels: Jigsaw's comments, with Dixon et al.'s terms as the probe.

The probe has no templates, so nothing like Dixon et al.'s own is trained on.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import sklearn_drift as sd
from sklearn_drift.feature_extraction import TermsExtractor
from sklearn_drift.inspection import probe_model

from ..common.runs import Cell, Study, grid, percent_table
from . import jigsaw
from .real_texts import text_model

_LABELS = ("toxic", "identity_hate")
_FALSE_POSITIVE_RATE = 0.02


def plan(study: Study) -> list[Cell]:
    """Each seed has its own third of the rows as its test set."""
    methods = ["plain", "terms deleted", "DRiFt", "invariant"]
    return grid(seed=range(study.choose(1, 3)), method=methods)


def run(study: Study, seed: int, method: str) -> dict[str, Any]:
    (train, test), templates = jigsaw.parts(study, seed), jigsaw._templates(study)
    probe = sd.Probe(jigsaw._terms(study))
    if method == "invariant":
        model = sd.InvariantClassifier(probe, text_model(study, "tfidf", []), random_state=seed)
        model.fit(train.X, train.Y)
    else:
        model = jigsaw.fitted(study, "tfidf", seed, method)
    risks, template_risks = (
        pd.DataFrame(model.predict_proba(X), X.index, test.Y.columns)
        for X in (test.X, templates[["text"]])
    )
    probed = probe_model(model, test.X, probe, verbose=0).summary.iloc[0]
    figures = {"spread": probed["spread"], "flagged": float(probed["flagged"])}
    toxic = (templates["label"] == "toxic").to_numpy()
    holds = TermsExtractor(list(probe.terms)).fit_transform(templates["text"]).toarray() > 0
    for label in _LABELS:
        y, risk = test.Y[label], risks[label]
        threshold = np.quantile(risk[~y], 1 - _FALSE_POSITIVE_RATE)
        flagged = template_risks[label].to_numpy() > threshold
        by_term = [flagged[rows].mean() for rows in holds.T & ~toxic if rows.any()]
        found = jigsaw.bias_aucs(risk, y, test.has_term) | {
            "recall": (risk[y] > threshold).mean(),
            "templates: AUC": roc_auc_score(toxic, template_risks[label]),
            "templates: harmless flagged": flagged[~toxic].mean(),
            "templates: the same, worst term": max(by_term),
            "templates: toxic flagged": flagged[toxic].mean(),
        }
        figures |= {f"{label}|{name}": value for name, value in found.items()}
    sizes = {"n_train": len(train.Y), "n_test": len(test.Y), "n_templates": len(templates)}
    return figures | {"settings": sizes}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    own = runs.drop(columns=["spread", "flagged"])
    own.columns = own.columns.str.split("|", expand=True).set_names(["label", None])
    return percent_table(pd.DataFrame(own.stack("label")).swaplevel().loc[:, list(_LABELS), :])


def table_of_probes(runs: pd.DataFrame) -> pd.DataFrame:
    return percent_table(runs[["spread", "flagged"]])
