import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from sklearn_drift import BiasOffsets, ColumnsOnly, ResidualFitClassifier
from tests.toys import Recorder, learns_nothing, shortcut_data

pytestmark = learns_nothing
X, y, S = shortcut_data(frequencies=(0.6, 0.3, 0.1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "params", [{}, {"strength": 0.5, "keep_prior": False}, {"cv": None}, {"random_state": 3}]
)
def test_they_are_exactly_the_offsets_that_drift_trains_with(params, routing):
    given = {"sample_weight": 1 + np.arange(len(y)) % 3, "groups": np.arange(len(y)) // 4}
    drift = ResidualFitClassifier(ColumnsOnly([3, 4, 5]), Recorder(), **params).fit(X, y, **given)
    offsets = BiasOffsets(ColumnsOnly([3, 4, 5]), **params).fit_transform(X, y, **given)
    assert_array_equal(offsets, drift.main_.offset_)


def test_fit_transform_is_cross_fitted_and_transform_is_not():
    bias, cv = LogisticRegression(), KFold(3)
    step = BiasOffsets(bias, cv=cv, strength=2, keep_prior=False)
    held_out = cross_val_predict(bias, S, y, cv=cv, method="predict_log_proba")
    assert_allclose(step.fit_transform(S, y), 2 * held_out, atol=1e-5)
    assert_allclose(step.transform(S), 2 * bias.fit(S, y).predict_log_proba(S), atol=1e-5)


def test_set_output_names_the_columns_by_label():
    step = BiasOffsets(LogisticRegression()).set_output(transform="pandas")
    for frame in (step.fit_transform(S, y), step.transform(S)):
        assert frame.columns.tolist() == ["ant", "bee", "cat"]
        assert_array_equal(frame.to_numpy().argmax(axis=1), S.argmax(axis=1))
