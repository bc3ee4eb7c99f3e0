import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

from sklearn_drift import WeakLearner

X = np.random.default_rng(0).normal(size=(1001, 3))
y = np.array(["a"] * 800 + ["b"] * 200 + ["c"])


def test_the_sample_is_stratified_and_keeps_a_class_of_one_row():
    model = WeakLearner(LogisticRegression(), n_samples=51, random_state=0).fit(X, y)
    assert np.unique(y[model.sample_indices_], return_counts=True)[1].tolist() == [40, 10, 1]


def test_the_model_is_the_estimator_fitted_on_the_sample_with_its_weights():
    weights = np.resize([1.0, 0.0, 3.0, 2.0], len(y))
    model = WeakLearner(LogisticRegression(), n_samples=50, random_state=0).fit(X, y, weights)
    rows = model.sample_indices_
    assert len(set(rows)) == 50
    assert weights[rows].all()
    alone = LogisticRegression().fit(X[rows], y[rows], weights[rows])
    assert_allclose(model.predict_proba(X), alone.predict_proba(X))


def test_small_data_is_used_whole():
    assert_array_equal(WeakLearner(LogisticRegression()).fit(X, y).sample_indices_, range(len(y)))


def test_the_seed_reaches_the_draw_and_the_estimator():
    def fit(seed):
        return WeakLearner(RandomForestClassifier(3), n_samples=30, random_state=seed).fit(X, y)

    assert_array_equal(fit(1).predict_proba(X), fit(1).predict_proba(X))
    assert fit(1).sample_indices_.tolist() != fit(2).sample_indices_.tolist()


def test_a_class_of_no_weight_keeps_its_column():
    model = WeakLearner(XGBClassifier(n_estimators=2), random_state=0).fit(X, y, y != "b")
    assert_allclose(model.predict_proba(X).mean(axis=0), [1, 0, 0], atol=0.01)
