import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from sklearn_drift import BertNLI, ReweightClassifier
from tests.toys import NeverFitted, Recorder, learns_nothing, shortcut_data

X, y, S = shortcut_data(3000, frequencies=(0.5, 0.3, 0.2))
CODES = np.unique(y, return_inverse=True)[1]
COUNTS = S.T.astype(float) @ np.eye(3)[CODES]
B = (COUNTS / COUNTS.sum(axis=1, keepdims=True))[S.argmax(axis=1)]  # exactly calibrated
RATIO = (np.bincount(CODES) / len(y))[CODES] / B[np.arange(len(y)), CODES]


class Keeps(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        self.X_, self.weight_ = X, sample_weight
        return super().fit(X, y, sample_weight)


def fit(*given, main=None, **params):
    clf = ReweightClassifier("precomputed", main or Keeps(), weighting="inverse", **params)
    return clf.fit(X[:, :3], y, *given, X_bias=B)


def test_inverse_weights_make_the_shortcut_independent_of_the_label():
    weight = fit().main_.weight_
    assert_allclose(weight, RATIO)
    joint = S.T @ (np.eye(3)[CODES] * weight[:, None]) / len(y)
    assert_allclose(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0)))


def test_gamma_is_a_power_with_a_cap_and_each_class_keeps_its_total():
    weight, expected = fit(gamma=5).main_.weight_, np.minimum(RATIO**5, 100)
    assert (expected == 100).any()
    assert_allclose(weight, expected * (np.bincount(CODES) / np.bincount(CODES, expected))[CODES])


@pytest.mark.slow
def test_rows_are_drawn_once_each_by_weight_and_trained_on_unweighted():
    own = np.arange(len(y)) % 2
    draws = [fit(own, n_samples=60, random_state=seed) for seed in range(40)]
    for clf in draws:
        assert len(set(clf.sample_indices_)) == 60
        assert own[clf.sample_indices_].all()
        assert_array_equal(clf.main_.X_, X[clf.sample_indices_, :3])
        assert clf.main_.weight_ is None
    misleads = S.argmax(axis=1) != CODES
    share = np.mean([misleads[clf.sample_indices_] for clf in draws])
    assert share == pytest.approx(np.average(misleads, weights=own * RATIO), abs=0.04)


@learns_nothing
def test_a_draw_repeats_holds_every_class_and_needs_no_weights_of_the_model():
    first, second = (fit(n_samples=3, main=KNeighborsClassifier(1)) for _ in range(2))
    assert_array_equal(first.sample_indices_, second.sample_indices_)
    assert sorted(y[first.sample_indices_]) == ["ant", "bee", "cat"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"weighting": "Inverse"}, "weighting must be"),
        ({"n_samples": 2}, "n_samples == 2"),
        ({"n_samples": 3001}, "more than the 3000 rows"),
    ],
)
def test_bad_settings_are_refused_before_training(params, message):
    with pytest.raises(ValueError, match=message):
        ReweightClassifier(NeverFitted(), Recorder(), **params).fit(X, y)


def test_a_repair_exports_as_a_checkpoint_that_needs_no_bias_model(bert, pairs, tmp_path):
    clf = ReweightClassifier(main=bert, weighting="inverse", n_samples=32)
    clf.fit(*pairs, X_val=pairs[0], y_val=pairs[1]).main_.save_pretrained(tmp_path)
    assert clf.main_.history_[0, "train_batch_count"] == 2
    exported = BertNLI(tmp_path, max_epochs=0).fit(*pairs)
    assert_allclose(exported.predict_proba(pairs[0]), clf.predict_proba(pairs[0]), atol=1e-6)


def test_a_draw_is_independent_of_labels_that_were_made_with_the_same_seed():
    drawn = CODES[fit(n_samples=300, random_state=0).sample_indices_]
    assert_allclose(np.bincount(drawn) / 300, [0.5, 0.3, 0.2], atol=0.08)


@pytest.mark.parametrize("n_samples", [100, 1000, 2000])
def test_a_draw_keeps_the_weighted_class_shares(n_samples):
    own = np.where(CODES == 0, 0.5, 1)
    drawn = CODES[fit(own, n_samples=n_samples, gamma=2).sample_indices_]
    assert_allclose(np.bincount(drawn), n_samples * np.bincount(CODES, own) / own.sum(), atol=1)
