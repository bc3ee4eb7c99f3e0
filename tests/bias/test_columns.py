import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_drift import ColumnsOnly


def test_integer_ids_are_told_apart():
    ids = np.resize(np.arange(20), 2000)
    X = pd.DataFrame({"id": ids + 10**6, "other": 0})
    assert ColumnsOnly("id").fit(X, ids % 2).score(X, ids % 2) == 1


def test_integers_also_count_as_numbers():
    model = ColumnsOnly(0).fit(np.arange(0, 400, 2), np.arange(200) >= 100)
    assert model.predict(np.array([51, 351])).tolist() == [False, True]


def test_a_gap_can_be_the_shortcut():
    y = np.arange(200) % 2
    X = pl.DataFrame({"test": [None if label else row / 7 for row, label in enumerate(y)]})
    assert ColumnsOnly(["test"]).fit(X, y).score(X, y) == 1


def test_a_pipeline_gets_the_columns_as_they_are():
    data, y = {"site": list("aabbc"), "leak": [0, 0, 1, 1, 1]}, [0, 0, 1, 1, 1]
    pipeline = make_pipeline(OneHotEncoder(), LogisticRegression())
    sites = pd.DataFrame(data)[["site"]]
    model = ColumnsOnly("site", pipeline).fit(pl.DataFrame(data), y)
    assert_allclose(model.predict_proba(sites), clone(pipeline).fit(sites, y).predict_proba(sites))


def test_a_position_keeps_to_its_column_in_a_reordered_frame():
    X, y = pd.DataFrame({"noise": [1, 2] * 10, "site": [1] * 10 + [2] * 10}), [0] * 10 + [1] * 10
    assert ColumnsOnly(1).fit(X, y).score(X[["site", "noise"]], y) == 1


@pytest.mark.parametrize(("before", "now"), [(str, int), (int, str), ("datetime64[s]", int)])
def test_a_retyped_column_is_refused(before, now):
    X, y = pd.DataFrame({"site": [1] * 10 + [2] * 10}), [0] * 10 + [1] * 10
    with pytest.raises(ValueError, match=r"'site' of X holds .* in training"):
        ColumnsOnly("site").fit(X.astype(before), y).predict(X.astype(now))


def test_a_dense_classifier_gets_a_bounded_number_of_features():
    X, y = pd.DataFrame({"income": np.arange(12_000)}), np.arange(12_000) > 6000
    bias = ColumnsOnly("income", GaussianNB())
    assert bias.fit(X, y).estimator_.n_features_in_ == 501
    with pytest.raises(ValueError, match="past the limit of 100,000,000 numbers"):
        bias.fit(X.astype(str), y)
