"""For every setting that is accepted, strength=0 is the plain model and strength=1 is not."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from xgboost import XGBClassifier, XGBRFClassifier

from sklearn_drift import ColumnsOnly, ResidualFitClassifier, SubtractBiasClassifier
from tests.toys import NeverFitted, shortcut_data


def light(**settings):
    return LGBMClassifier(n_estimators=15, n_jobs=1, verbose=-1, random_state=0, **settings)


def extreme(**settings):
    return XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1, random_state=0, **settings)


@pytest.fixture(params=[(0.85, 0.15), (0.6, 0.3, 0.1)], ids=["two classes", "three"])
def data(request):
    X, y, _ = shortcut_data(900, request.param)
    return X, np.unique(y, return_inverse=True)[1]


def check(main, X, y, **params):
    plain = clone(main).fit(X, y, **params).predict_proba(X)
    off, on = (
        ResidualFitClassifier(ColumnsOnly([-2, -1]), main, strength=strength).fit(X, y, **params)
        for strength in (0, 1)
    )
    assert_allclose(off.predict_proba(X), plain, atol=1e-5)
    assert abs(on.predict_proba(X) - plain).max() > 0.01


def random_forest():
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # since XGBoost 3.4
        return XGBRFClassifier(n_estimators=5, n_jobs=1, random_state=0)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:`XGBRFClassifier` is deprecated")
@pytest.mark.parametrize(
    "main",
    [
        light(boost_from_average=False),
        light(class_weight="balanced"),
        light(data_sample_strategy="goss"),
        light(boost="gbdt", max_delta_step=0.5, path_smooth=1),
        light(subsample=0.5, subsample_freq=1, extra_trees=True),
        extreme(base_score=0.3),
        extreme(booster="dart", rate_drop=0.3),
        extreme(multi_strategy="multi_output_tree"),
        extreme(max_delta_step=0.5, subsample=0.5, num_parallel_tree=2),
        random_forest(),
    ],
)
def test_settings(main, data):
    check(main, *data)


@pytest.mark.slow
@pytest.mark.parametrize(("main", "name"), [(light(), "init_score"), (extreme(), "base_margin")])
def test_the_users_own_margin_is_added_to(main, name, data):
    X, y = data
    check(main, X, y, **{name: X[:, 0] if y.max() == 1 else X[:, :3]})


@pytest.mark.slow
def test_xgboost_goes_on_from_a_model_of_other_rows(data):
    X, y = data
    others = np.flatnonzero((y > 0) | (np.arange(len(y)) < 200))
    check(extreme(), X, y, xgb_model=extreme().fit(X[others], y[others]).get_booster())


@pytest.mark.parametrize(
    "settings",
    [
        {"boosting_type": "dart"},
        {"boosting": "DART"},
        {"boost": "rf"},
        {"linear_trees": True},
        {"linear_tree": "true"},
        {"application": "multiclassova"},
        {"loss": "cross_entropy"},
    ],
    ids=str,
)
def test_lightgbms_other_names_are_refused_too(settings):
    with pytest.raises(ValueError, match=f"offset with {next(iter(settings))}=.*SubtractBias"):
        ResidualFitClassifier(NeverFitted(), light(**settings)).fit(*shortcut_data()[:2])


def test_what_would_lose_the_offsets_is_refused_before_training(data, monkeypatch):
    with pytest.raises(ValueError, match="init_model"):
        ResidualFitClassifier(NeverFitted(), light()).fit(*data, init_model=light().fit(*data))
    monkeypatch.setattr(xgboost, "__version__", "2.1.4")
    with pytest.raises(ValueError, match=r"XGBoost 3\.2 or later, and this is 2\.1\.4"):
        ResidualFitClassifier(NeverFitted(), extreme()).fit(*data)


@pytest.mark.parametrize("frozen", [False, True])
def test_lightgbm_never_reads_one_column_for_another(frozen):
    X, y, _ = shortcut_data()
    X = pd.DataFrame(X).add_prefix("column ")
    main = FrozenEstimator(light().fit(X, y)) if frozen else light()
    clf = SubtractBiasClassifier(ColumnsOnly(list(X)[3:]), main).fit(X, y)
    assert_array_equal(clf.predict_proba(X.iloc[:, ::-1]), clf.predict_proba(X))
    with pytest.raises(ValueError, match="has moved"):
        clf.predict(X.iloc[:, ::-1].rename(columns={"column 0": "other"}))
