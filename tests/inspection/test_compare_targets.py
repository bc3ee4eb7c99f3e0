"""Comparisons with several labels a row, and of choices."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, log_loss, roc_auc_score
from sklearn.model_selection import KFold

import sklearn_drift as sd
from sklearn_drift.inspection import compare_models
from sklearn_drift.metrics import make_debiased_scorer

PLAIN, BIAS = sd.OffsetLogisticRegression(), sd.ColumnsOnly([2])
QUIET = {"seeds": [0], "verbose": 0}


def labelled(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=(200, 2))
    X = np.c_[y + rng.normal(size=y.shape), y[:, 0] ^ (rng.random(200) < 0.2)]
    return X, pd.DataFrame(y, columns=["rude", "off topic"])


def choices(seed, most):
    rng = np.random.default_rng(seed)
    counts = rng.integers(2, most + 1, size=60)
    y = rng.integers(counts)
    words = [
        [
            ("good" if (at == right) ^ (rng.random() < 0.2) else "bad")
            + " um" * rng.integers(1 + 6 * (at == right))
            for at in range(count)
        ]
        for right, count in zip(y, counts, strict=True)
    ]
    return pd.DataFrame({"options": words}), y


@pytest.mark.parametrize("scoring", ["accuracy", "f1_macro", "f1_micro", "roc_auc", "neg_log_loss"])
def test_two_labels_are_not_taken_for_a_binary_target(scoring):
    (X, y), (X_test, y_test) = labelled(0), labelled(1)
    forest = RandomForestClassifier(3, min_samples_leaf=20, random_state=0)
    models = {"ours": PLAIN, "one a label": LogisticRegression(), "forest": forest}
    models["frozen"] = FrozenEstimator(clone(PLAIN).fit(X, y[["off topic", "rude"]]))
    tests = {"t": (X_test, y_test[["off topic", "rude"]])}
    found = compare_models(models, X, y, tests, scoring=scoring, **QUIET).summary["score"]["t"]
    linear = [LogisticRegression().fit(X, y[label]).predict_proba(X_test) for label in y]
    for name, each in {
        "one a label": linear,
        "forest": clone(forest).fit(X, y).predict_proba(X_test),
    }.items():
        proba = np.column_stack([part[:, 1] for part in each])
        expected = {
            "accuracy": accuracy_score(y_test, proba > 0.5),
            "f1_macro": f1_score(y_test, proba > 0.5, average="macro"),
            "f1_micro": f1_score(y_test, proba > 0.5, average="micro"),
            "roc_auc": roc_auc_score(y_test, proba),
            "neg_log_loss": -log_loss(y_test.to_numpy().ravel(), proba.ravel()),
        }
        assert found[name] == pytest.approx(expected[scoring])
    assert found[["ours", "frozen"]].tolist() == pytest.approx([found["one a label"]] * 2, abs=0.01)


def test_the_debiased_accuracy_of_labels_stands_beside_its_own_plain_figure():
    (X, y), (X_test, y_test) = labelled(0), labelled(1)
    found = compare_models({"m": PLAIN}, X, y, {"t": (X_test, y_test)}, bias=BIAS, **QUIET)
    fitted = clone(PLAIN).fit(X, y)
    right = fitted.predict(X_test) == y_test.to_numpy()
    assert found.summary["score"].droplevel("model").to_dict() == pytest.approx(
        {
            "t": right.all(axis=1).mean(),
            "t, by label": right.mean(),
            "t, by label, debiased": make_debiased_scorer(BIAS)(fitted, X_test, y_test),
        }
    )


@pytest.mark.parametrize("most", [2, 4])
def test_choices_are_scored_by_accuracy_and_log_loss_and_not_by_auc(most):
    (X, y), (X_test, y_test) = choices(0, 3), choices(1, most)
    given = {"m": sd.LinearChoice()}, X, y, {"t": (X_test, y_test)}
    fitted = sd.LinearChoice().fit(X, y)
    proba = fitted.predict_proba(X_test)
    found = compare_models(*given, bias=sd.OptionStyle(), **QUIET).summary["score"]
    debiased = make_debiased_scorer(sd.OptionStyle())(fitted, X_test, y_test)
    best = proba == proba.max(axis=1, keepdims=True)
    assert (best.sum(axis=1) > 1).any()  # a tie has the credit of a random pick
    credit = best[np.arange(len(best)), y_test] / best.sum(axis=1)
    assert found.tolist() == pytest.approx([credit.mean(), debiased])
    found = compare_models(*given, scoring="neg_log_loss", **QUIET).summary["score"]
    assert found.item() == pytest.approx(-log_loss(y_test, proba, labels=range(max(most, 3))))
    with pytest.raises(ValueError, match="For choices"):
        compare_models(*given, scoring="roc_auc", **QUIET)


@pytest.mark.parametrize(
    ("data", "model", "bias"),
    [(labelled(0), PLAIN, BIAS), (choices(0, 4), sd.LinearChoice(), sd.OptionStyle())],
)
@pytest.mark.filterwarnings("ignore:The bias model does no better")  # one label has no shortcut
def test_both_kinds_are_cross_validated_with_groups(data, model, bias):
    (X, y), folds = data, KFold(2)
    models = {"plain": model, "DRiFt": sd.ResidualFitClassifier(bias, model)}
    given = {"groups": np.arange(len(y)) // 2, "scoring": ["accuracy", "neg_log_loss"]}
    found = compare_models(models, X, y, cv=folds, bias=bias, **given, **QUIET)
    X, y = pd.DataFrame(X), np.asarray(y)
    scores = [clone(model).fit(X.iloc[a], y[a]).score(X.iloc[b], y[b]) for a, b in folds.split(X)]
    assert found.summary["score"].iloc[0] == pytest.approx(np.mean(scores))
    assert not found.no_interval
    assert "always" in found._repr_html_()
