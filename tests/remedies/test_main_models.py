"""The main models that the search takes, the work that it does, and how the winner ships."""

import pickle
from types import SimpleNamespace

import joblib
import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import sklearn_drift as sd
from tests.remedies.test_search import PLAIN, SHIFTED, SITE, X, search, table, tried, y
from tests.toys import LOCAL_CLUSTER, Log, stock_proba, write_toy_bert

TRAINED = LogisticRegression(C=0.01).fit(*table(seed=2))  # which leans on the proxy too
CALLS = Log()


class Counted(sd.OffsetLogisticRegression):
    def fit(self, X, y, sample_weight=None, *, offset=None):
        CALLS.append("main")
        return super().fit(X, y, sample_weight, offset=offset)


class CountedBias(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        CALLS.append("bias")
        return super().fit(X, y, sample_weight)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("main", "lacks"),
    [
        (HistGradientBoostingClassifier(max_iter=8, learning_rate=0.5), ["drift"]),
        (RandomForestClassifier(5, min_samples_leaf=20, random_state=0), ["drift"]),
        (LGBMClassifier(n_estimators=30, num_leaves=4, n_jobs=1, verbose=-1), []),
        (XGBClassifier(n_estimators=8, max_depth=2, n_jobs=1), []),
        (make_pipeline(StandardScaler(), LinearSVC()), ["drift"]),
        (GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2), ["drift"]),
        (KNeighborsClassifier(20), ["reweight", "drift", "erase+reweight"]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_any_classifier_gets_what_it_can_take(main, lacks):
    names = np.array(["ill", "well"])
    found = search(main).fit(X, names[y])
    reasons = found.results_["skipped"].drop("subtract")
    assert reasons[reasons.str.contains("takes no")].index.tolist() == lacks
    assert len(tried(found)) == 5 - len(lacks)
    plain = clone(main).fit(X, y).score(*SHIFTED)
    assert found.score(SHIFTED[0], names[SHIFTED[1]]) > plain + 0.02


@pytest.mark.slow
def test_it_makes_the_fits_that_it_announces_and_none_again_with_memory(tmp_path, capsys):
    bias = sd.ColumnsOnly("site", CountedBias())
    found = search(Counted(), bias, memory=str(tmp_path), verbose=1)
    CALLS.clear()
    first = found.fit(X, y).results_
    said = capsys.readouterr().out.splitlines()
    assert said[0].endswith(f"on 2 folds: {CALLS.count('main')} fits of the model.")
    assert said[1] == found.recommendation_
    assert CALLS.count("bias") == (2 + 1) * 3  # a step for each fold and the winner, of three fits
    CALLS.clear()
    assert_frame_equal(found.fit(X, y).results_, first)
    assert CALLS == []
    assert not found.fit(X, 1 - y).predict(X)[X["scan"] > 3].any()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:`apply_async` is deprecated")  # by joblib 1.5, to itself
def test_threads_dask_and_polars_give_the_same_results():
    from distributed import Client

    expected = search().fit(X, y).results_
    with joblib.parallel_config("threading"):
        assert_frame_equal(search(n_jobs=2).fit(pl.from_pandas(X), y).results_, expected)
    cluster = Client(processes=False, threads_per_worker=2, **LOCAL_CLUSTER)
    with cluster, joblib.parallel_config("dask"):
        assert_frame_equal(search(n_jobs=2).fit(X, y).results_, expected)


def test_a_function_reads_each_row_once_as_it_is_and_once_erased():
    def model(rows):
        sizes.append(len(rows))
        return TRAINED.predict_proba(rows)

    sizes = []
    found = search(model).fit(X, y)
    assert (sizes, found.best_remedy_) == ([600, 600], "subtract")
    by_hand = sd.SubtractBiasClassifier(SITE, model, cv=2).fit(X, y)
    assert_allclose(found.predict_proba(SHIFTED[0]), by_hand.predict_proba(SHIFTED[0]))


def test_a_fixed_model_gives_the_same_results_in_every_form():
    frozen = search(FrozenEstimator(TRAINED)).fit(X, y)
    assert tried(frozen) == ["none", "erase", "subtract"]
    assert frozen.best_estimator_.main.estimator is TRAINED
    given = search("precomputed").fit(TRAINED.predict_proba(X), y, X_bias=X)
    assert_frame_equal(given.results_.dropna(), frozen.results_.dropna().drop("erase"))
    assert_array_equal(given.predict(TRAINED.predict_proba(X), X_bias=X), frozen.predict(X))
    served = SimpleNamespace(predict_proba=TRAINED.predict_proba)
    expected = TRAINED.predict(X.assign(site=int(X["site"].median())))
    for main in (FrozenEstimator(TRAINED), TRAINED.predict, served):
        blind = pickle.loads(pickle.dumps(search(main, blind=True).fit(X, y)))
        assert_array_equal(blind.predict(X[["scan", "proxy"]]), expected)


def test_a_models_own_threshold_is_scored_and_never_lost():
    moved = FixedThresholdClassifier(FrozenEstimator(TRAINED), threshold=0.8).fit(X, y)
    results = search(FrozenEstimator(moved)).fit(X, y).results_
    assert results.loc["none", "score"] == moved.score(X, y) != TRAINED.score(X, y)
    assert "threshold" in results.loc["subtract", "skipped"]


@pytest.mark.slow
def test_it_nests_in_cross_validation_and_in_a_comparison(routing):
    outside, rows = search(remedies=["none", "drift"]), X[["scan", "proxy"]]
    given = {"X_bias": X[["site"]]}
    nested = cross_validate(outside, rows, y, cv=2, params=given, return_estimator=True)
    assert [each.best_remedy_ for each in nested["estimator"]] == ["drift"] * 2
    tests = {"shifted": (SHIFTED[0][["scan", "proxy"]], SHIFTED[1])}
    models, settings = {"plain": PLAIN, "search": outside}, {"seeds": [0], "verbose": 0}
    found = sd.inspection.compare_models(models, rows, y, tests, fit_params=given, **settings)
    assert found.summary["gain_low"].iloc[1] > 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.BiasModelWarning")
def test_the_winner_is_written_or_the_missing_step_is_named(bert, pairs, tmp_path):
    rows, cues = pairs[0].to_numpy().tolist(), sd.TermsOnly(["actually", "clearly", "indeed"])
    found = search(bert, cues, remedies=["drift"], cv=0.3).fit(*pairs)
    found.save_pretrained(tmp_path / "out")
    assert_allclose(
        stock_proba(tmp_path / "out", rows[:3]), found.predict_proba(rows[:3]), atol=1e-5
    )
    folder = write_toy_bert(tmp_path / "source", labels=sorted(set(pairs[1])))
    theirs = sd.BertNLI.from_pretrained(folder, verbose=0)
    assert tried(search(theirs, cues).fit(*pairs)) == ["none", "erase", "subtract"]
    with pytest.raises(ValueError, match=r"best_estimator_\[0\].transform in your server"):
        search(theirs, cues, blind=True).fit(*pairs).save_pretrained(tmp_path / "other")
    with pytest.raises(ValueError, match=r"joblib\.dump"):
        search(remedies=["none"]).fit(X, y).save_pretrained(tmp_path / "other")
    assert not (tmp_path / "other").exists()
