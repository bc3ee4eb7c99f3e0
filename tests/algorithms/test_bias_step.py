"""Sites, weights, priors and the cache: where the bias step could go wrong in silence."""

import functools
import sys
import threading
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer

import sklearn_drift as sd
from sklearn_drift.exceptions import BiasModelWarning
from sklearn_drift.metrics import debiasing_weights, make_debiased_scorer
from tests.toys import VECTORS, NeverFitted, Recorder, learns_nothing, shortcut_data, write_toy_bert


def sites(rates=(0.3, 0.45, 0.7, 0.9), n=3000):
    """One-hot sites, then a reading, then a second shortcut."""
    rng = np.random.default_rng(0)
    site = rng.integers(len(rates), size=n)
    y = (rng.random(n) < np.array(rates)[site]).astype(int)
    X = np.c_[np.eye(len(rates))[site], y + rng.normal(size=n), y ^ (rng.random(n) < 0.2)]
    return X, y, site


SITE = sd.ColumnsOnly([0, 1, 2, 3])


@pytest.mark.parametrize("rates", [(0.2, 0.8), (0.3, 0.45, 0.7, 0.9), np.linspace(0.1, 0.9, 30)])
@pytest.mark.parametrize("cv", [5, LeaveOneGroupOut()])
@pytest.mark.parametrize("more", [[], [-1]], ids=["alone", "with another shortcut"])
def test_groups_that_are_the_shortcut_change_nothing(rates, cv, more):
    X, y, site = sites(rates)
    bias = sd.ColumnsOnly([*range(len(rates)), *more])
    grouped = sd.BiasOffsets(bias, cv=cv).fit_transform(X, y, groups=site.astype(str))
    assert_array_equal(grouped, sd.BiasOffsets(bias).fit_transform(X, y))


def test_groups_that_say_nothing_of_the_label_stay_whole():
    X, y, site = sites([0.4] * 4)
    splits = list(LeaveOneGroupOut().split(X, y, site))
    step = sd.BiasOffsets(sd.ColumnsOnly([-1]), cv=LeaveOneGroupOut())
    grouped = step.fit_transform(X, y, groups=site)
    assert_array_equal(grouped, step.set_params(cv=splits).fit_transform(X, y))


def test_large_groups_of_one_label_stay_whole_so_that_none_is_memorised():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 30)
    X, y = rng.normal(size=(60, 3))[patient], rng.integers(2, size=60)[patient]
    with pytest.warns(BiasModelWarning, match="no better"):
        sd.BiasOffsets(KNeighborsClassifier()).fit(X, y, groups=patient)


def test_leaving_one_site_out_removes_the_others(routing):
    X, y, site = sites()
    clf = sd.ResidualFitClassifier(SITE, sd.OffsetLogisticRegression())
    given = {"params": {"groups": site}} | ({} if routing else {"groups": site})
    folds = cross_validate(clf, X, y, cv=LeaveOneGroupOut(), return_estimator=True, **given)
    assert np.ptp(sd.OffsetLogisticRegression().fit(X, y).coef_[0, :4]) > 2.5
    for left_out, fit in enumerate(folds["estimator"]):
        assert np.ptp(np.delete(fit.main_.coef_[0, :4], left_out)) < 0.5


@pytest.mark.filterwarnings("ignore:The bias model does no better")
def test_leaving_one_of_two_sites_out_is_plain_training(routing):
    X, y, site = sites((0.3, 0.8))
    clf = sd.ResidualFitClassifier(sd.ColumnsOnly([0, 1]), sd.OffsetLogisticRegression())
    given = {"params": {"groups": site}} if routing else {"groups": site}
    drift = cross_validate(clf, X, y, cv=LeaveOneGroupOut(), **given)
    plain = cross_validate(clf.main, X, y, cv=LeaveOneGroupOut(), **given)
    assert_allclose(drift["test_score"], plain["test_score"], atol=0.005)


@pytest.mark.parametrize(
    "algorithm",
    [
        sd.ResidualFitClassifier(bias_weight=1),
        sd.ReweightClassifier(),
        sd.ReweightClassifier(weighting="inverse"),
        sd.RemoveBiasedClassifier(),
        sd.SubtractBiasClassifier(),
    ],
    ids=repr,
)
def test_offsets_that_are_worse_than_none_leave_the_plain_model(algorithm):
    X, y, site = sites()
    main, inverted = sd.OffsetLogisticRegression(tol=1e-8), LeaveOneGroupOut().split(X, y, site)
    with pytest.warns(BiasModelWarning, match="so it is not used"):
        algorithm.set_params(bias=SITE, main=main, cv=list(inverted)).fit(X, y)
    assert_allclose(algorithm.predict_proba(X), main.fit(X, y).predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_score_of_one_site_says_that_it_is_not_debiased(frozen):
    X, y, site = sites()
    model = LogisticRegression().fit(X, y)
    bias = FrozenEstimator(sd.ColumnsOnly([0, 1, 2, 3]).fit(X[site < 3], y[site < 3]))
    with pytest.warns(BiasModelWarning, match="not debiased"):
        score = make_debiased_scorer(bias if frozen else SITE)(model, X[site == 3], y[site == 3])
    assert score == pytest.approx(model.score(X[site == 3], y[site == 3]), abs=0.002)


def test_the_scorer_refuses_a_splitter_that_needs_groups():
    with pytest.raises(ValueError, match="no groups to give to GroupKFold"):
        make_debiased_scorer(SITE, cv=GroupKFold())


def test_a_missing_group_is_named():
    X, y, site = sites()
    with pytest.raises(ValueError, match="Row 0 of groups is missing"):
        sd.BiasOffsets(NeverFitted()).fit(X, y, groups=pd.Series(site).astype(str).shift())


def test_small_weights_count_as_ones_and_whole_ones_as_repeated_rows():
    X, y, _ = sites(n=400)
    step, counts = sd.BiasOffsets(LogisticRegression(tol=1e-9), cv=None), np.arange(400) % 3
    small = step.fit_transform(X[:, :4], y, np.full(400, 1 / 400))
    assert_allclose(small, step.fit_transform(X[:, :4], y), atol=1e-6)
    weighted = step.fit(X[:, :4], y, counts).transform(X[:, :4])
    step.fit(X[:, :4].repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted, step.transform(X[:, :4]), atol=1e-5)
    score, model = make_debiased_scorer(SITE), LogisticRegression().fit(X, y)
    assert score(model, X, y, np.full(400, 1e-3)) == pytest.approx(score(model, X, y))


@pytest.mark.parametrize("class_weight", ["balanced", {"ant": 1, "bee": 0.2, "cat": 3}])
def test_the_bias_models_class_weights_change_nothing(class_weight):
    X, y, S = shortcut_data(6000, frequencies=(0.8, 0.15, 0.05))
    plain, weighted = (LogisticRegression(C=1e4, class_weight=w) for w in (None, class_weight))
    offsets = [sd.BiasOffsets(bias, cv=None).fit_transform(S, y) for bias in (plain, weighted)]
    assert_allclose(*np.exp(offsets), atol=0.01)
    weights = [debiasing_weights(y, bias.fit(S, y).predict_proba(S)) for bias in (plain, weighted)]
    assert_allclose(*weights, rtol=0.05)
    model = LogisticRegression().fit(X, y)
    scores = [make_debiased_scorer(bias)(model, X, y, X_bias=S) for bias in (plain, weighted)]
    assert_allclose(*scores, atol=0.005)


def test_rm_warns_when_it_keeps_only_the_inverted_shortcut():
    X, y, _ = sites()
    with pytest.warns(BiasModelWarning) as said:
        sd.RemoveBiasedClassifier(sd.ColumnsOnly([-1]), LogisticRegression()).fit(X, y)
    assert "inverted" in str(said[0].message)


@pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.BiasModelWarning")
class TestTheCacheEqualsAFreshRun:
    @pytest.fixture
    def check(self, tmp_path):
        seen = []

        def check(bias, X, y):
            cached = sd.BiasOffsets(bias, cv=None, memory=str(tmp_path / "cache")).fit(X, y)
            assert_array_equal(
                cached.bias_proba_, sd.BiasOffsets(bias, cv=None).fit(X, y).bias_proba_
            )
            assert not any(np.allclose(cached.bias_proba_, earlier) for earlier in seen)
            seen.append(cached.bias_proba_)

        return check

    def test_after_a_vector_file_changes(self, check, pairs, tmp_path):
        for shift in (1, 2):
            lines = (f"{word} {vector[shift]} {vector[0]}\n" for word, vector in VECTORS.items())
            (tmp_path / "vectors.txt").write_text("".join(lines))
            check(
                sd.CBOW(LogisticRegression(max_iter=999), embeddings=tmp_path / "vectors.txt"),
                *pairs,
            )

    def test_after_a_models_folder_changes(self, check, pairs, tmp_path):
        for order in (1, -1):
            folder = write_toy_bert(tmp_path / "bert", labels=sorted(set(pairs[1]))[::order])
            check(sd.HypothesisOnly(sd.BertNLI(folder, max_epochs=0)), *pairs)

    def test_after_the_users_code_or_what_it_reads_changes(self, check, pairs, monkeypatch):
        program = """
class Cue(sd.BiasedFeatureExtractor):
    def extract(self, premise, hypothesis):
        return holds(hypothesis)
@functools.cache
def holds(text):
    return {} any(word in text for word in WORDS)
"""
        for prefix, words in (("", {"Actually"}), ("", {"Clearly"}), ("0.1 *", {"Clearly"})):
            notebook = ModuleType("notebook")
            vars(notebook).update(sd=sd, functools=functools, WORDS=words)
            monkeypatch.setitem(sys.modules, "notebook", notebook)
            exec(program.format(prefix), vars(notebook))
            check(notebook.Cue(), *pairs)

    def test_when_the_model_cannot_be_identified(self, check):
        X, y, _ = sites(n=200)
        lock = threading.Lock()
        for column in (4, 5):
            bias = sd.BiasModel(FunctionTransformer(lambda X, c=column: lock and X[:, [c]]))
            with pytest.warns(UserWarning, match="memory is not used"):
                check(bias, X, y)


@learns_nothing
def test_rm_cuts_a_parameter_with_a_value_a_row_along_with_the_rows():
    X, y, S = shortcut_data()
    clf = sd.RemoveBiasedClassifier(LogisticRegression(), Recorder(), threshold=0.79)
    main = clf.fit(X, y, X_bias=S, note=X[:, 0]).main_
    assert 0 < len(main.X_) < len(X)
    assert_array_equal(main.note_, main.X_[:, 0])
