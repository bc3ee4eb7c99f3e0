"""A generated table in which the site gives the label away, and four main models for it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from sklearn_drift import OffsetLogisticRegression

MAINS = ("logistic", "xgboost", "lightgbm", "skorch")
_LABELS = np.array(["high", "low", "medium"])
_SITES = np.array(["east", "north", "west"])


def make_site_table(
    n_samples: int, rate: float, seed: int, leak: float = 0.0
) -> tuple[pd.DataFrame, np.ndarray]:
    """``x0`` to ``x2`` are noisy evidence of the label, and ``x3`` to ``x5`` are noise.

    With probability ``rate`` the site is the label's own, and otherwise it is random. ``leak``
    shifts the last three columns by site, as a hospital's instruments might.
    """
    rng = np.random.default_rng(seed)
    label = rng.integers(3, size=n_samples)
    site = np.where(rng.random(n_samples) < rate, label, rng.integers(3, size=n_samples))
    means = np.hstack([1.8 * np.eye(3)[label], leak * np.eye(3)[site]])
    X = pd.DataFrame(rng.normal(means)).add_prefix("x")
    return X.assign(site=_SITES[site]), _LABELS[label]


def make_classifier(name: str, n_features: int, n_classes: int) -> Any:
    if name == "logistic":
        return OffsetLogisticRegression()
    if name == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_estimators=100, max_depth=2, learning_rate=0.1, n_jobs=1)
    if name == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_estimators=100, num_leaves=4, n_jobs=1, verbose=-1)

    import torch
    from skorch import NeuralNetClassifier

    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        layers = torch.nn.Linear(n_features, 16), torch.nn.Tanh(), torch.nn.Linear(16, n_classes)
    return NeuralNetClassifier(
        torch.nn.Sequential(*layers),
        criterion=torch.nn.CrossEntropyLoss,
        optimizer=torch.optim.Adam,
        iterator_train__shuffle=True,
        verbose=0,
    )


def make_main(name: str, sees_site: bool = True) -> Pipeline:
    encoder = OneHotEncoder(sparse_output=False) if sees_site else "drop"
    return make_pipeline(
        make_column_transformer((encoder, ["site"]), remainder="passthrough"),
        FunctionTransformer(np.asarray, kw_args={"dtype": np.float32}),
        make_classifier(name, 9 if sees_site else 6, 3),
    )
