import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from sklearn_drift import OffsetLogisticRegression
from tests.toys import shortcut_data

two_and_three_classes = pytest.mark.parametrize("frequencies", [(0.9, 0.1), (0.5, 0.3, 0.2)])


@two_and_three_classes
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_without_an_offset_it_is_logistic_regression(frequencies, container, fit_intercept):
    X, y, _ = shortcut_data(frequencies=frequencies)
    X, weight = container(X.astype(float)), np.random.default_rng(0).random(len(y))
    settings = {"C": 0.3, "tol": 1e-8, "fit_intercept": fit_intercept, "max_iter": 1000}
    ours = OffsetLogisticRegression(**settings).fit(X, y, weight)
    theirs = LogisticRegression(**settings).fit(X, y, weight)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


def test_a_constant_offset_comes_out_of_the_intercept():
    y, shift = np.repeat([0, 1, 2], [50, 30, 20]), np.array([1.0, -2.0, 0.5])
    X = np.zeros((100, 1))
    model = OffsetLogisticRegression(tol=1e-9).fit(X, y, offset=np.tile(shift, (100, 1)))
    assert_allclose(model.predict_proba(X)[0], softmax(np.log([50, 30, 20]) - shift), atol=1e-6)


@two_and_three_classes
def test_a_uniform_bias_gives_plain_training(frequencies):
    X, y, S = shortcut_data(frequencies=frequencies)
    offset = OffsetLogisticRegression().fit(X, y, offset=np.full(S.shape, -np.log(S.shape[1])))
    assert_allclose(offset.coef_, OffsetLogisticRegression().fit(X, y).coef_, atol=1e-8)


@two_and_three_classes
def test_a_row_that_the_bias_is_sure_of_gives_no_gradient(frequencies):
    X, y, S = shortcut_data(frequencies=frequencies)
    offset = np.zeros(S.shape)
    offset[:200] = np.where(y[:200, None] == np.unique(y), 0, np.log(1e-12))
    with_rows = OffsetLogisticRegression(tol=1e-9).fit(X, y, offset=offset)
    without = OffsetLogisticRegression(tol=1e-9).fit(X[200:], y[200:])
    assert_allclose(with_rows.coef_, without.coef_, atol=1e-4)


@pytest.mark.parametrize(
    ("offset", "message"),
    [
        (np.zeros(600), r"shape \(600,\), expected \(600, 3\)"),
        (np.zeros((600, 2)), "a column for each class"),
        (np.full((600, 3), -np.inf), "must be finite, but row 0"),
    ],
)
def test_a_bad_offset_is_refused(offset, message):
    X, y, _ = shortcut_data()
    with pytest.raises(ValueError, match=message):
        OffsetLogisticRegression().fit(X, y, offset=offset)


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning):
        OffsetLogisticRegression(max_iter=1).fit(*shortcut_data()[:2])
