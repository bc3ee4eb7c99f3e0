import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    ShuffleSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklearn_drift import OffsetLogisticRegression, ResidualFitClassifier
from sklearn_drift.exceptions import BiasModelWarning
from tests.toys import Log, NeverFitted, Recorder, learns_nothing, shortcut_data

X, y, S = shortcut_data()
WEIGHT = np.random.default_rng(0).random(len(y)) + 0.5
ignoring_useless_bias = pytest.mark.filterwarnings(
    "ignore::sklearn_drift.exceptions.BiasModelWarning"
)
pytestmark = learns_nothing


def drift(**params):
    defaults = {"bias": LogisticRegression(), "main": OffsetLogisticRegression()}
    return ResidualFitClassifier(**defaults | params)


def test_the_main_model_survives_the_loss_of_the_shortcut():
    X_train, y_train, S_train = shortcut_data(4000, rate=0.9)
    X_shifted, y_shifted, _ = shortcut_data(4000, rate=0, seed=1)
    debiased = drift().fit(X_train, y_train, X_bias=S_train).score(X_shifted, y_shifted)
    plain = LogisticRegression().fit(X_train, y_train).score(X_shifted, y_shifted)
    blind = LogisticRegression().fit(X_train[:, :3], y_train).score(X_shifted[:, :3], y_shifted)
    assert debiased > blind - 0.02
    assert debiased > plain + 0.15


def test_rows_are_scored_out_of_fold_and_the_bias_model_is_refitted():
    folds = KFold(4, shuffle=True, random_state=0)
    clf = drift(cv=folds).fit(X, y, WEIGHT, X_bias=S)
    expected = cross_val_predict(
        LogisticRegression(),
        S,
        y,
        cv=folds,
        method="predict_proba",
        params={"sample_weight": WEIGHT},
    )
    assert_allclose(np.exp(clf.bias_log_proba_), expected, atol=1e-6)
    assert_allclose(clf.bias_.coef_, LogisticRegression().fit(S, y, WEIGHT).coef_)


@pytest.mark.parametrize("keep_prior", [False, True])
def test_the_offset_follows_the_formula(keep_prior):
    clf = drift(main=Recorder(), cv=None, strength=0.5, keep_prior=keep_prior)
    clf.fit(X, y, WEIGHT, X_bias=S, note="hello")
    b = LogisticRegression().fit(S, y, WEIGHT).predict_proba(S).astype(float)
    if keep_prior:
        b = b / np.average(b, axis=0, weights=WEIGHT)
    assert_allclose(clf.main_.offset_, 0.5 * np.log(b / b.sum(axis=1, keepdims=True)), atol=1e-6)
    assert_array_equal(clf.main_.weight_, WEIGHT)
    assert_array_equal(clf.main_.y_, y)
    assert clf.main_.X_ is X
    assert clf.main_.note_ == "hello"


def test_bias_weight_adds_the_trained_offset_back_without_a_refit():
    clf = drift(cv=None, strength=0.5, keep_prior=False).fit(X, y, X_bias=S)
    z, log_b = clf.main_.decision_function(X), clf.bias_.predict_log_proba(S)
    assert_allclose(clf.predict_proba(X), softmax(z, axis=1))
    clf.set_params(bias_weight=0.8, strength=3)
    assert_allclose(clf.predict_proba(X, X_bias=S), softmax(z + 0.4 * log_b, axis=1), atol=1e-6)
    with pytest.raises(ValueError, match="needs X_bias"):
        clf.predict(X)


def test_a_frozen_or_precomputed_bias_is_used_as_it_is():
    fitted = LogisticRegression().fit(S[:200], y[:200])
    frozen = drift(bias=FrozenEstimator(fitted)).fit(X, y, WEIGHT, X_bias=S)
    assert_allclose(frozen.bias_log_proba_, fitted.predict_log_proba(S), atol=1e-6)
    reordered = pd.DataFrame(fitted.predict_proba(S), columns=fitted.classes_).iloc[:, ::-1]
    given = drift(bias="precomputed").fit(X, y, WEIGHT, X_bias=reordered)
    assert_allclose(given.main_.coef_, frozen.main_.coef_, atol=1e-5)


def test_a_frozen_bias_may_know_a_class_that_the_rows_lack_but_not_other_labels():
    fitted, rows = LogisticRegression().fit(S, y), y != "bee"
    clf = drift(bias=FrozenEstimator(fitted)).fit(X[rows], y[rows], X_bias=S[rows])
    expected = softmax(fitted.predict_log_proba(S[rows])[:, [0, 2]], axis=1)
    assert_allclose(np.exp(clf.bias_log_proba_), expected, atol=1e-6)
    with pytest.raises(ValueError, match="The bias model has the label 'ant'"):
        clf.fit(X, np.char.upper(y), X_bias=S)


class Backwards(LogisticRegression):
    def fit(self, X, y):
        super().fit(X, y)
        self.classes_, self.coef_ = self.classes_[::-1], self.coef_[::-1]
        self.intercept_ = self.intercept_[::-1]
        return self


def test_bias_probabilities_are_aligned_by_label():
    backwards = drift(bias=Backwards()).fit(X, y, X_bias=S).bias_log_proba_
    assert_allclose(backwards, drift().fit(X, y, X_bias=S).bias_log_proba_, atol=1e-5)


def test_probabilities_of_zero_are_floored_and_memorising_warns():
    with pytest.warns(BiasModelWarning, match="nearly everything"):
        clf = drift(bias=DecisionTreeClassifier(), cv=None).fit(X, y)
    assert clf.bias_log_proba_.min() == np.log(1e-12)
    assert_allclose(clf.main_.coef_, 0, atol=1e-6)


@ignoring_useless_bias
def test_a_uniform_bias_gives_plain_training():
    clf = drift(bias=DummyClassifier(strategy="uniform")).fit(X, y)
    assert_allclose(clf.main_.coef_, OffsetLogisticRegression().fit(X, y).coef_, atol=1e-8)


def test_keep_prior_keeps_a_rare_class_rare():
    X, y, S = shortcut_data(6000, frequencies=(0.95, 0.05))
    risk = {
        keep: drift(keep_prior=keep).fit(X, y, X_bias=S).predict_proba(X)[:, 1].mean()
        for keep in (True, False)
    }
    assert risk[True] == pytest.approx(0.05, abs=0.01)
    assert risk[False] > 0.2


def test_a_class_of_one_row_gets_its_frequency_and_stays_rare():
    rare = np.array(["yak", *y[1:]])
    clf = drift().fit(X, rare, X_bias=S)
    assert np.exp(clf.bias_log_proba_[0, -1]) == pytest.approx(1 / len(y))
    assert clf.predict_proba(X)[:, -1].mean() < 0.01


@ignoring_useless_bias
def test_a_fold_left_with_one_class_gives_the_frequencies():
    clf = drift().fit(X[:50], [1] + [0] * 49)
    assert_allclose(np.exp(clf.bias_log_proba_[0]), [0.98, 0.02])


class Counting(LogisticRegression):
    fits = Log()

    def fit(self, X, y):
        Counting.fits.append(len(y))
        return super().fit(X, y)


def test_with_memory_a_search_fits_the_bias_model_once_a_fold(tmp_path):
    Counting.fits.clear()
    clf = drift(bias=Counting(), memory=str(tmp_path), cv=3)
    grid = {"main__C": [0.1, 1], "strength": [0.5, 1]}
    GridSearchCV(clf, grid, cv=2, refit=False).fit(X, y, X_bias=S)
    assert len(Counting.fits) == 2 * (3 + 1)


@pytest.mark.parametrize("params", [{"n_jobs": 2}, {"cv": KFold(5, shuffle=True)}, {}])
def test_the_bias_step_repeats_with_no_seed(params):
    bias = DecisionTreeClassifier(max_depth=2, max_features=2)
    first, second = (drift(bias=bias, **params).fit(X, y).bias_log_proba_ for _ in range(2))
    assert_array_equal(first, second)


def test_random_state_seeds_only_what_has_no_seed():
    trees = [DecisionTreeClassifier(max_depth=2, random_state=seed) for seed in (None, 3)]
    fitted = [drift(bias=make_pipeline(tree), random_state=7).fit(X, y) for tree in trees]
    assert [clf.bias_[-1].random_state for clf in fitted] == [7, 3]
    assert trees[0].random_state is None


def test_offsets_and_weights_reach_the_end_of_a_pipeline(routing):
    clf = drift(
        bias=make_pipeline(StandardScaler(), LogisticRegression()),
        main=make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), Recorder())),
    ).fit(X, y, WEIGHT, X_bias=S, pipeline__recorder__note="hello")
    last, scaled = clf.main_[-1][-1], clf.bias_[0].transform(S)
    assert last.offset_.shape == (len(y), 3)
    assert last.note_ == "hello"
    assert_array_equal(last.weight_, WEIGHT)
    assert_allclose(clf.bias_[-1].coef_, LogisticRegression().fit(scaled, y, WEIGHT).coef_)


def test_a_transformer_that_requests_weights_gets_them(routing):
    scaler = StandardScaler().set_fit_request(sample_weight=True) if routing else StandardScaler()
    params = {} if routing else {"standardscaler__sample_weight": WEIGHT}
    clf = drift(main=make_pipeline(scaler, Recorder())).fit(X, y, WEIGHT, **params)
    assert_allclose(clf.main_[0].mean_, np.average(X, axis=0, weights=WEIGHT), atol=1e-6)
    assert_array_equal(clf.main_[-1].weight_, WEIGHT)


def test_cross_validation_cuts_x_bias_and_weights_with_the_rows(routing):
    params = {"X_bias": S, "sample_weight": WEIGHT}
    found = cross_validate(
        drift(), X, y, cv=2, params=params, return_estimator=True, return_indices=True
    )
    rows = found["indices"]["train"][0]
    alone = drift().fit(X[rows], y[rows], WEIGHT[rows], X_bias=S[rows])
    assert_allclose(found["estimator"][0].main_.coef_, alone.main_.coef_)


def test_it_is_the_last_step_of_a_pipeline(routing):
    pipeline = make_pipeline(StandardScaler(), drift())
    pipeline.fit(X, y, **{"X_bias" if routing else "residualfitclassifier__X_bias": S})
    alone = drift().fit(pipeline[0].transform(X), y, X_bias=S)
    assert_allclose(pipeline[-1].main_.coef_, alone.main_.coef_, atol=1e-4)


def test_sparse_rows_give_what_dense_ones_do():
    dense = drift().fit(X.astype(float), y).predict_proba(X)
    fitted = drift().fit(sparse.coo_matrix(X.astype(float)), y)
    assert_allclose(fitted.predict_proba(sparse.csr_matrix(X)), dense, atol=1e-4)


@pytest.mark.parametrize(
    "labels",
    [
        y == "ant",
        (y == "ant") * 10 - 3,
        pd.Series(y, index=np.arange(len(y))[::-1], dtype="category"),
        pd.Series(y == "ant", dtype="boolean"),
        pd.Series((y == "ant") * 1, dtype="Int64"),
        tuple(y.tolist()),
    ],
    ids=["bool", "int", "category", "nullable bool", "nullable int", "tuple"],
)
def test_predictions_are_the_users_own_labels(labels):
    predicted = drift().fit(X, labels, X_bias=S).predict(X).tolist()
    expected = list(labels) if isinstance(labels, tuple) else labels.tolist()
    assert {(type(label), label) for label in predicted} == {(type(e), e) for e in expected}


def test_no_rows_give_no_predictions():
    clf = drift(bias_weight=1).fit(X, y)
    assert clf.predict_proba(X[:0]).shape == (0, 3)
    assert clf.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("params", "given", "message"),
    [
        ({}, {"y": y[1:]}, "X has 600 rows and y has 599"),
        ({}, {"y": ["ant"] * 600}, "one class: 'ant'"),
        ({}, {"y": [*y[1:], None]}, "label of row 599 is missing"),
        ({}, {"y": [*y[1:], float("nan")]}, "label of row 599 is missing"),
        ({}, {"y": [*y[1:].tolist(), 1]}, "mixes names and numbers"),
        ({}, {"X": {"a": X}}, "X is a dict"),
        ({}, {"X_bias": S[1:]}, "X_bias has 599"),
        ({}, {"sample_weight": -WEIGHT}, "Negative"),
        ({}, {"X_val": X}, "both X_val and y_val"),
        ({}, {"X_val": X[:1], "y_val": ["yak"]}, "y_val has the label 'yak'"),
        ({}, {"X_bias": S, "X_val": X, "y_val": y}, "X_bias_val"),
        ({"main": LogisticRegression()}, {}, "takes no offset.*ReweightClassifier"),
        ({"main": make_pipeline(LogisticRegression())}, {}, "ReweightClassifier"),
        ({"main": FrozenEstimator(Recorder().fit(X, y))}, {}, "frozen.*ReweightClassifier"),
        ({"main": OffsetLogisticRegression(C=-1)}, {}, "C == -1"),
        ({"strength": np.nan}, {}, "strength must be finite"),
        ({"cv": ShuffleSplit(3)}, {}, "each row exactly once"),
        ({"bias": "hypothesis"}, {}, "must be a classifier"),
        ({"bias": "precomputed"}, {}, "probabilities as X_bias"),
        ({"bias": "precomputed"}, {"X_bias": X[:, :3]}, "must hold probabilities"),
        ({"bias": KNeighborsClassifier()}, {"sample_weight": WEIGHT}, "takes no sample_weight"),
    ],
)
def test_bad_input_is_refused_before_any_training(params, given, message):
    clf = drift(**{"bias": NeverFitted()} | params)
    with pytest.raises(ValueError, match=message):
        clf.fit(**{"X": X, "y": y} | given)
    with pytest.raises(NotFittedError):
        clf.predict(X)


def test_unused_validation_rows_warn():
    with pytest.warns(UserWarning, match="X_val is not used"):
        drift().fit(X, y, X_val=X, y_val=y)


def test_a_nested_parameter_of_a_default_shows_what_to_write():
    with pytest.raises(ValueError, match=r"ResidualFitClassifier\(main=BertNLI\(\)\)"):
        ResidualFitClassifier().set_params(main__lr=0.1)


def test_a_failed_refit_leaves_the_old_model_whole():
    clf = drift().fit(X, y, X_bias=S)
    before = clone(clf).fit(X, y, X_bias=S)
    with pytest.raises(ValueError, match="NaN"):
        clf.fit(X * np.nan, y == "ant", X_bias=S)
    assert_array_equal(clf.bias_log_proba_, before.bias_log_proba_)
    assert_array_equal(clf.predict(X), before.predict(X))
