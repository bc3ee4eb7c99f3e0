"""Stored files in which this library's state meets an objective, or another library's model."""

import json
import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
import transformers
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch import NeuralNetClassifier
from skorch.callbacks import EarlyStopping, Freezer
from xgboost import XGBClassifier

import sklearn_drift as sd
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.toys import toy_neural, write_toy_gpt2

RUNS = ["mixin", "soft-targets", "auto-precision", "own-loss", "own-function"]


def rows_of(data, kind):
    """Return ``X``, ``y``, and the other arguments that ``fit`` and ``predict_proba`` need."""
    if kind == "pairs":
        return *data["pairs"], {}
    X, y = np.float32(data["numbers"][0]), data["numbers"][1]
    return X, y, {"X_bias": 0.2 + 0.4 * X[:, 3:]} if kind == "with X_bias" else {}


def models():
    """Return ``{name: (kind of data, model)}``. Paths are relative to a version's folder."""
    columns = sd.ColumnsOnly([3, 4, 5])
    net = NeuralNetClassifier(
        torch.nn.Linear,
        module__in_features=6,
        module__out_features=3,
        criterion=torch.nn.CrossEntropyLoss,
        max_epochs=2,
        verbose=0,
    )
    mains = {
        "xgboost": make_pipeline(StandardScaler(), XGBClassifier(n_estimators=3, n_jobs=1)),
        "lightgbm": LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1),
        "skorch": net,
    }
    settings = {"bias_weight": 0.5, "strength": 0.8, "random_state": 0}
    frozen = toy_neural("BertNLI", "bert", freeze_encoder=True, lr=0.05)
    given = sd.ResidualFitClassifier("precomputed", sd.OffsetLogisticRegression(), **settings)
    return {
        name: ("numbers", sd.ResidualFitClassifier(columns, main, **settings))
        for name, main in mains.items()
    } | {
        "precomputed": ("with X_bias", given),
        "frozen-encoder": ("pairs", sd.ResidualFitClassifier(main=frozen, **settings)),
        "gpt2": ("pairs", toy_neural("BertNLI", "gpt2", lr=0.05)),
    }


def squared(logits, y, offset):
    return torch.nn.functional.cross_entropy(logits + offset, y, reduction="none") ** 2


def resumable(name, folder="more-checkpoints"):
    """Three steps an epoch."""
    settings = {"max_epochs": 2, "checkpoint_every": 2, "lr": 0.01, "checkpoint_dir": folder}
    bert = toy_neural("BertNLI", "bert", callbacks=[Steps()], **settings)
    if name == "auto-precision":
        return bert.set_params(random_state=1)
    bert.set_params(device="cpu", precision="fp32")
    if name == "own-loss":
        stock = [Freezer("*embeddings*"), EarlyStopping("train_loss")]
        return bert.set_params(loss=squared, callbacks=[*stock, Steps()])
    if name == "own-function":
        return bert.set_params(callbacks=[Freezer(lambda name: "pooler" in name), Steps()])
    algorithm = sd.LearnedMixinClassifier if name == "mixin" else sd.ConfidenceRegularizedClassifier
    return algorithm(sd.WordOverlap(), bert, cv=None)


def store(data):
    """Write into the current folder, which holds the toy BERT."""
    transformers.logging.disable_progress_bar()
    write_toy_gpt2("gpt2")
    expected = {"models": {}, "resumed": {}}
    for name, (kind, model) in models().items():
        X, y, more = rows_of(data, kind)
        Path(f"{name}.pkl").write_bytes(pickle.dumps(model.fit(X, y, **more)))
        expected["models"][name] = kind, model.predict_proba(X, **more)[:3].tolist()
    X, y = data["pairs"]
    clone(resumable("soft-targets").main).fit(X, y)  # the teacher finishes, and its student stops
    for name in RUNS:
        with crash_at(3), suppress(Crash):
            resumable(name).fit(X, y)
        expected["resumed"][name] = resumable(name, None).fit(X, y).predict_proba(X[:3]).tolist()
    Path("combinations.json").write_text(json.dumps(expected))
