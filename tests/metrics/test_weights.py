import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sklearn_drift.metrics import debiasing_weights


@given(arrays(int, (3, 2), elements=st.integers(1, 20)), st.booleans())
def test_weights_make_the_shortcut_independent_of_the_label(counts, keep_prior):
    site, y = np.repeat(np.argwhere(counts), counts.ravel(), axis=0).T
    exact = counts / counts.sum(axis=1, keepdims=True)
    weights = debiasing_weights(y, exact[site], keep_prior=keep_prior)
    prior = counts.sum(axis=0) / counts.sum() if keep_prior else [0.5, 0.5]
    weighted = pd.crosstab(site, y, weights, aggfunc="sum")
    np.testing.assert_allclose(weighted, np.outer(counts.sum(axis=1), prior))


def test_a_probability_of_zero_gets_the_capped_weight():
    proba = [[0, 1], [0, 1]]
    assert debiasing_weights([0, 1], proba).tolist() == [100, 0.5]
    assert debiasing_weights([0, 1], proba, max_weight=7).tolist() == [7, 0.5]
    assert 1e6 < debiasing_weights([0, 1], proba, max_weight=np.inf)[0] < np.inf


def test_columns_are_matched_by_label():
    proba = [[0.8, 0.2], [0.8, 0.2]]
    assert debiasing_weights(["a", "b"], proba, labels=["b", "a"]).tolist() == [2.5, 0.625]
    frame = pd.DataFrame(proba, columns=["b", "a"])
    assert debiasing_weights(["a", "b"], frame).tolist() == [2.5, 0.625]


def test_labels_allow_a_class_that_y_lacks():
    proba = [[0.5, 0.25, 0.25]] * 2
    assert debiasing_weights([0, 2], proba, labels=[0, 1, 2]).tolist() == [1, 2]
    with pytest.raises(ValueError, match="labels="):
        debiasing_weights([0, 2], proba)


@pytest.mark.parametrize(
    ("proba", "settings", "message"),
    [
        ([0.2, 0.8], {}, "one column of probabilities"),
        ([[0.5, 0.5]], {}, "bias_proba has 1"),
        (np.log([[0.5, 0.5]] * 2), {}, "sum to 1"),
        ([[0.5, 0.5]] * 2, {"labels": ["a", "b"]}, "not among the classes"),
        ([[0.5, 0.5]] * 2, {"max_weight": 0}, "max_weight"),
    ],
)
def test_bad_input_is_named(proba, settings, message):
    with pytest.raises(ValueError, match=message):
        debiasing_weights([0, 1], proba, **settings)
