"""A user's script, which knows nothing of ranks but where to leave its results."""

import os
import sys
from pathlib import Path

import numpy as np

from sklearn_drift import BertChoice, BertNLI, GroupDROClassifier, ResidualFitClassifier
from sklearn_drift.datasets import make_biased_nli
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.toys import uneven, weights_of


def train(model, **params):
    X, y = make_biased_nli(81, bias_rate=0.7, random_state=0)  # the short batch has one row
    X, weight = uneven(X), np.arange(81) % 4
    clf = ResidualFitClassifier(main=BertNLI(model, max_epochs=2, batch_size=16, **params))
    clf.fit(X, y, weight, X_val=X[:33], y_val=y[:33])
    losses = clf.main_.history_[:, ["train_loss", "valid_loss", "valid_acc"]]
    return clf.main_, {"proba": clf.predict_proba(X), "losses": np.array(losses)}


def train_worst_group(model):
    """With adapters and without; the latter trains only the embedding rows in use."""
    X, y = make_biased_nli(81, bias_rate=0.7, random_state=0)
    results = {}
    for lora in (None, 2):
        main = BertNLI(model, lora=lora, max_epochs=1, batch_size=16, random_state=0, verbose=0)
        clf = GroupDROClassifier(main.set_params(device="cpu"), step_size=0.5)
        clf.fit(uneven(X), y, attribute=np.arange(81) % 4 == 0)
        results[f"groups-{lora}"] = np.r_[clf.group_weights_, clf.predict_proba(X).ravel()]
    return results


def train_other_kinds(model):
    pairs = uneven(make_biased_nli(17, random_state=0)[0])
    rows = [{"prompt": a, "options": [b, "hot", a][: 2 + n % 2]} for n, (a, b) in enumerate(pairs)]
    settings = {"batch_size": 8, "lr": 1e-3, "device": "cpu", "random_state": 0, "verbose": 0}
    choice = BertChoice(model, max_epochs=1, **settings).fit(rows, np.arange(17) % 2)
    labels = BertNLI(model, max_epochs=1, **settings).fit(pairs, np.tri(17, 3, -6))
    return {"options": choice.predict_proba(rows), "labels": labels.predict_proba(pairs)}


if __name__ == "__main__":
    model, folder = sys.argv[1], Path(sys.argv[2])
    rank = os.environ["RANK"]
    seeded, results = train(model, random_state=0)
    results |= train_worst_group(model) | train_other_kinds(model)
    seeded.save_pretrained(folder / f"export-{rank}")

    resumable = {"checkpoint_dir": folder / "runs", "callbacks": [Steps()], "verbose": 0}
    try:
        with crash_at(8):
            train(model, **resumable)
    except Crash:
        with crash_at(None) as steps:
            unseeded, _ = train(model, **resumable)
    np.savez(folder / f"{rank}.npz", unseeded=weights_of(unseeded), steps=steps, **results)

    try:
        BertNLI(model).fit(*make_biased_nli(30, random_state=int(rank)))
    except ValueError as error:
        (folder / f"{rank}.txt").write_text(str(error))
