import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.common.outputs import Remembered
from benchmarks.common.threshold import BestThreshold
from benchmarks.experiments.base_size import auc_change, table


def test_the_change_in_auc_is_scikit_learns_and_its_error_is_that_of_repeated_samples():
    rng = np.random.default_rng(0)
    positive = np.arange(300) < 100

    def scores():
        before = positive + rng.normal(size=300)
        return (before + 0.5 * positive + rng.normal(size=300)).round(1), before.round(1)  # ties

    after, before = scores()
    expected = roc_auc_score(positive, after) - roc_auc_score(positive, before)
    assert auc_change(positive, after, before)[0] == pytest.approx(expected)
    changes, errors = np.array([auc_change(positive, *scores()) for _ in range(400)]).T
    assert errors.mean() == pytest.approx(changes.std(), rel=0.1)


def test_a_difference_is_shown_with_its_interval_and_a_missing_figure_is_blank():
    runs = pd.DataFrame({"challenge": [0.5, 0.56], "gain": [None, 0.06], "gain: margin": 0.01})
    runs.loc[0, "gain: margin"] = None
    shown = table(runs)[["challenge", "gain", "HANS AUC"]].to_numpy().tolist()
    assert shown == [["50.0", "", ""], ["56.0", "+6.0 (5.0 to 7.0)", ""]]


def test_remembered_outputs_keep_the_order_of_the_rows_and_are_computed_once(tmp_path):
    asked = []

    class Lengths:
        def predict_proba(self, pairs):
            asked.extend(pairs)
            return np.array([list(map(len, pair)) for pair in pairs])

    X = pd.DataFrame({"premise": ["aaa", "a", "aaa", "aa"], "hypothesis": ["b", "bb", "b", "b"]})
    assert Remembered(Lengths(), tmp_path).predict_proba(X[:2]).tolist() == [[3, 1], [1, 2]]
    found = Remembered(Lengths(), tmp_path).predict_proba(X)
    assert found.tolist() == [[3, 1], [1, 2], [3, 1], [2, 1]]
    assert len(asked) == 3


@pytest.mark.parametrize(("accuracy", "expected"), [(1, "aab"), (0.75, "acb"), (0.5, "ccb")])
def test_the_best_threshold_moves_whichever_class_helps_as_far_as_the_cost_allows(
    accuracy, expected
):
    class Plain:
        classes_ = np.array(list("abc"))

        def predict_proba(self, X):
            return np.c_[X[:, 0], X[:, 1], 1 - X.sum(axis=1)]

    ordinary = np.array([[0.95, 0.01], [0.75, 0.01], [0.55, 0.01], [0, 1]]), np.array(list("aaab"))
    challenge = np.array([[0.8, 0.01], [0.6, 0.01], [0, 1]]), np.array(list("ccb"))
    moved = BestThreshold(Plain(), ordinary, challenge, accuracy)
    assert "".join(moved.predict(challenge[0])) == expected
