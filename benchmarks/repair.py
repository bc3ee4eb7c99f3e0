"""Refit the head of a model that has seen MultiNLI's training set, on part of the dev set."""

from typing import Any

import numpy as np
import pandas as pd

from sklearn_drift import BertNLI, ResidualFitClassifier

from .data import Data, load
from .mnli import frozen_bias
from .models import TINY_BERT, fit
from .runs import Study

_BART = "facebook/bart-large-mnli"


def split_dev(study: Study) -> list[Data]:
    """Rows to fit on, to choose settings on, and to report on."""
    X, y = load(study, "mnli_dev_matched")
    ends = study.choose([60, 90, 120], [1200, 1800, 2400], [4000, 6000, len(y)])
    # Premises are shuffled whole, since each is in several pairs.
    codes, premises = pd.factorize(X["premise"])
    order = np.argsort(np.random.default_rng(0).permutation(len(premises))[codes], kind="stable")
    return [(X.iloc[rows], y[rows]) for rows in np.split(order, ends)[:-1]]


def sample_hans(study: Study) -> Data:
    X, y = load(study, "hans_eval")
    n_each = study.choose(min(X["subcase"].value_counts()), 40, 1000)
    rows = X.groupby("subcase").sample(n_each, random_state=0).index.to_numpy()
    return X.iloc[rows], y[rows]


def repair(
    study: Study, method: str, bias: str, seed: int, **params: Any
) -> tuple[Any, dict[str, Any]]:
    """Return the fitted model, and the settings to be saved."""
    model: Any = BertNLI(
        study.choose(TINY_BERT, _BART),
        freeze_encoder=True,
        memory=str(study.cache),
        max_epochs=0 if method == "as-is" else 3,
        device=study.device,
        random_state=seed,
        verbose=0,
    )
    if method == "drift":
        model = ResidualFitClassifier(frozen_bias(study, bias), model, random_state=seed, **params)
    fitted_on, chosen_on, _ = split_dev(study)
    return model, fit(model, fitted_on, chosen_on)
