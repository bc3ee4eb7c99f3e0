"""The scores and intervals of a comparison, through bare predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import ttest_1samp
from sklearn import metrics

from benchmarks.experiments import coverage
from sklearn_drift.inspection import compare_predictions
from sklearn_drift.inspection.comparing._intervals import Spread, jackknifed
from sklearn_drift.inspection.comparing._jackknife import Units, formula_for
from sklearn_drift.inspection.comparing._replay import Replay

INTERVAL = ["gain_low", "gain_high"]


@pytest.mark.filterwarnings("ignore::UserWarning")  # scikit-learn's, of a class that is left out
@pytest.mark.parametrize(
    ("n_classes", "names"),
    [
        (2, "accuracy f1 precision recall roc_auc neg_brier_score neg_log_loss"),
        (3, "balanced_accuracy f1_macro precision_macro recall_macro neg_log_loss neg_brier_score"),
        (0, "r2 neg_mean_absolute_error neg_mean_squared_error neg_root_mean_squared_error"),
    ],
)
def test_each_closed_form_is_scikit_learns_metric_without_each_group(n_classes, names):
    rng = np.random.default_rng(0)
    groups, weight = rng.permutation(np.arange(60) % 4), rng.random(60)
    y, outputs, classes = rng.normal(size=60), {"predict": rng.normal(size=60)}, None
    if n_classes:
        proba = softmax(rng.integers(3, size=(60, n_classes)), axis=1)  # with ties
        y, classes = rng.integers(n_classes, size=60), np.arange(n_classes)
        outputs = {"predict": proba.argmax(axis=1), "predict_proba": proba}
    for name in names.split():
        method, formula = formula_for(name, classes)
        found = formula(
            y, outputs.get(method, outputs.get("predict_proba")), Units(groups, 4, weight)
        )
        run, scorer = Replay(outputs, classes), metrics.get_scorer(name)
        kept = (groups != group for group in range(5))
        expected = [scorer(run.take(at), None, y[at], sample_weight=weight[at]) for at in kept]
        assert_allclose(found, expected, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "target", "pair", "metric"),
    [
        ("5 rows", "balanced", "alike", "accuracy"),
        ("500 rows", "balanced", "far apart", "accuracy"),
        ("150 rows", "rare", "seldom wrong", "balanced_accuracy"),
        ("150 rows", "rare", "seldom wrong", "roc_auc"),
        ("4 groups of 1-20", "balanced", "far apart", "accuracy"),
        ("30 groups of 20 copies", "balanced", "seldom wrong", "accuracy"),
    ],
)
def test_the_interval_covers_a_known_gain(design, target, pair, metric):
    found = coverage.simulate(design, target, pair, [metric], 150, 100_000)[metric]
    assert found["given"] > 100
    assert found["covered"] / found["given"] >= 0.92
    assert design != "500 rows" or found["width"] < 1.15


@pytest.mark.parametrize(
    ("n_seeds", "seed_spread", "noise"),
    [(1, 0, 0.1), (3, 0, 0), (3, 0, 0.1), (3, 0.015, 0.1), (3, 0.05, 0.05), (5, 0.03, 0.1)],
)
def test_the_interval_allows_for_the_seeds(n_seeds, seed_spread, noise):
    """Rows differ in difficulty, a share ``noise`` of each run's answers are its own, and each
    run has its own accuracy."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        own = rng.random((2, n_seeds, 400)) < noise
        draws = np.where(own, rng.random(own.shape), rng.random(400))
        accuracy = np.array([[0.7], [0.76]]) + seed_spread * rng.normal(size=(2, n_seeds))
        hits = draws < accuracy[..., None]
        gains = hits[1] * 1.0 - hits[0]
        without_each = (gains.sum(axis=1, keepdims=True) - gains) / 399
        spread = Spread.of(gains.mean(axis=1), jackknifed(without_each), 0, 399)
        covered.append(abs(gains.mean() - 0.06) <= spread.half_width())
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("scoring", ["accuracy", lambda m, X, y: np.mean(m.predict(X) == y)])
def test_with_large_groups_the_interval_is_students_on_their_means(scoring):
    rng = np.random.default_rng(0)
    groups, y = rng.permutation(np.arange(3000) % 6), rng.integers(2, size=3000)
    right = rng.random((2, 3000)) < [np.full(3000, 0.7), 0.6 + 0.05 * groups]
    predictions = dict(enumerate(np.where(right, y, 1 - y)))
    found = compare_predictions(predictions, y, groups=groups, scoring=scoring).summary.iloc[1]
    means = pd.Series(right[1] * 1.0 - right[0]).groupby(groups).mean()
    assert_allclose(found[INTERVAL], ttest_1samp(means, 0).confidence_interval(), atol=0.008)


def test_models_that_agree_on_every_row_get_no_interval_of_zero_width():
    y, proba = np.arange(40) % 2, np.linspace(0.1, 0.9, 40)
    found = compare_predictions({"a": proba, "b": proba}, y, scoring=["accuracy", "roc_auc"])
    # The rule of three.
    assert_allclose(found.summary.loc["test", "b", "accuracy"][INTERVAL], [-3 / 40, 3 / 40], 0.05)
    assert found.summary.loc["test", "b", "roc_auc"][INTERVAL].isna().all()
    assert "no row here tells" in found.no_interval["test", "b", "roc_auc"]


@pytest.mark.parametrize(
    ("n_rows", "given", "why"),
    [
        (4, {}, "5 rows or more"),
        (90, {"groups": np.arange(90) % 3}, "fewer than 4 groups"),
        (40, {"scoring": "roc_auc"}, "5 rows of each class"),
    ],
)
def test_where_no_interval_can_hold_the_reason_is_given(n_rows, given, why):
    y, proba = np.arange(n_rows) % 10 == 0, np.random.default_rng(0).random((2, n_rows))
    found = compare_predictions(dict(enumerate(proba)), y, **given)
    assert found.summary.iloc[1][["score", *INTERVAL]].isna().tolist() == [False, True, True]
    assert all(
        why in text for text in (found.no_interval["test", 1], repr(found), found._repr_html_())
    )


def test_a_slice_is_marked_only_after_the_correction():
    rng = np.random.default_rng(0)
    slices, y = np.arange(16_000) // 200, rng.integers(2, size=16_000)
    right = rng.random((2, 16_000)) < [np.full(16_000, 0.6), np.where(slices == 7, 0.95, 0.6)]
    found = compare_predictions(dict(enumerate(np.where(right, y, 1 - y))), y, slices=slices)
    assert ((found.slices["gain_low"] > 0) | (found.slices["gain_high"] < 0)).sum() > 1
    assert found.changed.index.tolist() == [("test", 1, 7)]
    assert found._repr_html_().partition("<details")[2].count("<strong>") == 1


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), ("no", "yes")])
def test_a_slice_of_one_class_is_scored_right_or_not_at_all(labels):
    y, proba = np.array(labels)[[0, 0, 0, 1, 1]], np.array([0.1, 0.2, 0.3, 0.4, 0.9])
    positive = {"pos_label": labels[1]}
    scoring = {
        "brier": "neg_brier_score",
        "log loss": "neg_log_loss",
        "own log loss": metrics.get_scorer("neg_log_loss"),
        "auc": "roc_auc",
        "f1": metrics.make_scorer(metrics.f1_score, **positive),
        "mcc": "matthews_corrcoef",
    }
    if labels == (1, 2):
        scoring["own brier"] = metrics.get_scorer("neg_brier_score")
    found = compare_predictions({"m": proba}, y, slices=list("aaabb"), scoring=scoring)
    scores = found.slices["score"].xs("a", level="slice")["test", "m"]
    assert_allclose(scores.filter(like="brier"), -np.mean(proba[:3] ** 2))
    assert_allclose(scores.filter(like="log loss"), np.log(1 - proba[:3]).mean())
    assert scores[["auc", "f1", "mcc"]].isna().all()
    assert "Not ranked, since auc" in found._repr_html_()


def test_predictions_may_be_labels_or_probabilities_in_any_form():
    rng = np.random.default_rng(0)
    classes, proba = np.array(["ant", "bee", "cat"]), rng.dirichlet([1, 1, 1], 50)
    y, predicted = rng.choice(classes, 50), classes[proba.argmax(axis=1)]
    frame = pd.DataFrame(proba, columns=classes)[["cat", "ant", "bee"]]
    given = {"array": proba, "frame": frame, "labels": predicted.tolist()}
    assert_allclose(compare_predictions(given, y).summary["score"], np.mean(predicted == y))
    two_way = np.where(y == "bee", "bee", "non-bee")
    found = compare_predictions({"frame": frame, "labels": predicted}, two_way).summary["score"]
    assert_allclose(found, np.mean((predicted == "bee") == (y == "bee")))
    matrix = rng.integers(2, size=(50, 3))
    found = compare_predictions({"m": proba}, matrix, scoring="roc_auc").summary["score"]
    assert_allclose(found, metrics.roc_auc_score(matrix, proba))
    for numbers, scoring in ((proba[:, 0], None), (np.arange(50), "r2")):
        found = compare_predictions({"m": proba[:, 1]}, numbers, scoring=scoring).summary["score"]
        assert_allclose(found, metrics.r2_score(numbers, proba[:, 1]))
    with pytest.raises(ValueError, match="'accuracy' scores classes"):
        compare_predictions({"m": proba[:, 1]}, proba[:, 0], scoring="accuracy")


@pytest.mark.parametrize(
    ("given", "scoring", "message"),
    [
        ([0, 1, 2], "accuracy", "'m'.*inconsistent"),
        (list("abca"), "accuracy", "cannot be matched"),
        ([0, 1, 2, 2], "neg_log_loss", "no predict_proba"),
        ([0.1, 0.2, 0.3, 0.4], "accuracy", "needs two classes"),
        (np.ones((4, 3)), "accuracy", "sum to 1"),
    ],
)
def test_predictions_that_cannot_be_read_are_refused(given, scoring, message):
    with pytest.raises(ValueError, match=message):
        compare_predictions({"m": given}, [0, 1, 2, 0], scoring=scoring)
