import numpy as np
import pandas as pd
import polars as pl
from numpy.testing import assert_allclose
from sklearn import clone
from sklearn.linear_model import LogisticRegression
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
