"""Sites, weights, priors and the cache: where the bias step could go wrong in silence."""

import functools
import linecache
import runpy
import sys
import threading
import warnings
from dataclasses import dataclass
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GroupKFold,
    LeaveOneGroupOut,
    StratifiedGroupKFold,
    StratifiedKFold,
    cross_val_predict,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer

import sklearn_drift as sd
from sklearn_drift._bias_step import default_splitter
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


SITE, PROBA = sd.ColumnsOnly([0, 1, 2, 3]), "predict_proba"


def warnings_of(step, *arguments, **given):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        step.fit(*arguments, **given)
    return [str(each.message) for each in said]


def patients():
    """Ten visits each, and a postcode that tells only who the patient is."""
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(100), 10)
    y = rng.random(1000) < rng.beta(0.5, 0.5, 100)[patient]
    return rng.normal(size=(100, 1))[patient], y, patient


def sites_with_a_tail():
    X, y, site = sites()
    return X[:, :4], y, np.where(np.arange(3000) < 600, 4 + np.arange(3000), site)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bias", "data"),
    [
        (SITE, sites()),
        (sd.ColumnsOnly([0, 1]), sites((0.2, 0.8))),
        (sd.ColumnsOnly([0, 1, 2, 3, 5]), sites()),
        (KNeighborsClassifier(), patients()),
    ],
    ids=["sites", "two sites", "with another shortcut", "patients"],
)
def test_groups_that_the_bias_model_knows_are_refused_with_a_splitter_for_each_reading(bias, data):
    X, y, groups = data
    with pytest.raises(ValueError, match=r"cv=StratifiedKFold\(2.*cv=StratifiedGroupKFold\(2\)"):
        sd.BiasOffsets(bias, cv=2).fit(X, y, groups=groups.astype(str))


@pytest.mark.slow
def test_that_refusal_goes_by_the_weights_and_not_by_the_groups_sizes():
    X, y, groups = sites_with_a_tail()
    with pytest.raises(ValueError, match="groups that it has seen"):
        sd.BiasOffsets(SITE).fit(X, y, groups=groups)
    X, y, site = sites((0.5, 0.5, 0.1, 0.9))
    step = sd.BiasOffsets(sd.ColumnsOnly([0, 1, 2, 3, 5]))
    with pytest.raises(ValueError, match="groups that it has seen"):
        step.fit(X, y, groups=site)
    assert not warnings_of(step, X, y, 1.0 * (site < 2), groups=site)


def test_a_models_own_lean_on_sites_is_refused_likewise_and_the_remedy_removes_it():
    X, y, site = sites()
    clf = sd.SubtractBiasClassifier(SITE, LogisticRegression(), lean_of="model")
    with pytest.raises(ValueError, match="groups that it has seen"):
        clf.fit(X, y, groups=site)
    assert clf.set_params(cv=StratifiedKFold(shuffle=True)).fit(X, y, groups=site).strength_ > 1


@pytest.mark.parametrize("cv", [LeaveOneGroupOut(), StratifiedKFold(3)], ids=repr)
def test_a_splitter_is_always_obeyed(cv):
    X, y, site = sites()
    step = sd.BiasOffsets(SITE, cv=cv)
    assert not any("has seen" in each for each in warnings_of(step, X, y, groups=site))
    splits = cv.split(X, y, site) if isinstance(cv, LeaveOneGroupOut) else cv
    assert_allclose(step.bias_proba_, cross_val_predict(SITE, X, y, cv=splits, method=PROBA))


@pytest.mark.slow
def test_leaving_one_site_out_removes_the_others(routing):
    X, y, site = sites()
    clf = sd.ResidualFitClassifier(SITE, sd.OffsetLogisticRegression(), cv=StratifiedKFold())
    given = {"params": {"groups": site}} | ({} if routing else {"groups": site})
    folds = cross_validate(clf, X, y, cv=LeaveOneGroupOut(), return_estimator=True, **given)
    assert np.ptp(sd.OffsetLogisticRegression().fit(X, y).coef_[0, :4]) > 2.5
    for left_out, fit in enumerate(folds["estimator"]):
        assert np.ptp(np.delete(fit.main_.coef_[0, :4], left_out)) < 0.5


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The bias model does no better")
def test_leaving_one_of_two_sites_out_is_plain_training(routing):
    X, y, site = sites((0.3, 0.8))
    clf = sd.ResidualFitClassifier(sd.ColumnsOnly([0, 1]), sd.OffsetLogisticRegression())
    given = {"params": {"groups": site}} if routing else {"groups": site}
    drift = cross_validate(clf, X, y, cv=LeaveOneGroupOut(), **given)
    plain = cross_validate(clf.main, X, y, cv=LeaveOneGroupOut(), **given)
    assert_allclose(drift["test_score"], plain["test_score"], atol=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(
    "algorithm",
    [
        sd.ResidualFitClassifier(bias_weight=1),
        sd.ReweightClassifier(),
        sd.ReweightClassifier(weighting="inverse"),
        sd.RemoveBiasedClassifier(),
        sd.SubtractBiasClassifier(strength=1),
    ],
    ids=repr,
)
def test_offsets_that_are_worse_than_none_leave_the_plain_model(algorithm):
    X, y, site = sites()
    main, inverted = sd.OffsetLogisticRegression(tol=1e-8), LeaveOneGroupOut().split(X, y, site)
    with pytest.warns(BiasModelWarning, match="so it is not used"):
        algorithm.set_params(bias=SITE, main=main, cv=list(inverted)).fit(X, y)
    assert_allclose(algorithm.predict_proba(X), main.fit(X, y).predict_proba(X), atol=1e-5)


@pytest.mark.slow
def test_an_overconfident_bias_model_is_judged_at_the_strength_in_use():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    shortcut = 0.8 * y + rng.normal(size=2000)
    X = np.c_[y + rng.normal(size=2000), shortcut[:, None] + 0.1 * rng.normal(size=(2000, 6))]
    bias, main = sd.ColumnsOnly(list(range(1, 7)), GaussianNB()), sd.OffsetLogisticRegression()
    plain = main.fit(X, y).predict_proba(X)
    subtract = sd.SubtractBiasClassifier(bias, main, strength=1)
    for clf, name in [
        (sd.ResidualFitClassifier(bias, main), "strength"),
        (sd.ReweightClassifier(bias, main, weighting="inverse"), "gamma"),
        (subtract, "strength"),
    ]:
        with pytest.warns(BiasModelWarning, match="so it is not used"):
            assert_allclose(clf.fit(X, y).predict_proba(X), plain, atol=1e-3)
        assert abs(clf.set_params(**{name: 0.17}).fit(X, y).predict_proba(X) - plain).mean() > 0.05
    weak = subtract.predict_proba(X)
    with pytest.warns(BiasModelWarning, match="Above a strength of 0.[34]"):
        assert_allclose(subtract.set_params(strength=1).predict_proba(X), plain)
    with pytest.warns(BiasModelWarning, match="so it is not used"):
        subtract.fit(X, y)
    assert subtract.strength_ == 0
    assert_allclose(subtract.set_params(strength=0.17).predict_proba(X), weak)
    assert subtract.set_params(strength="auto").fit(X, y).strength_ == pytest.approx(
        1 / 6, abs=0.04
    )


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


@pytest.mark.parametrize("seed", range(3))
def test_folds_of_groups_are_stratified_and_are_those_of_scikit_learn(seed):
    groups = np.arange(90).repeat(1 + np.arange(90) // 30)
    labels = groups % 2
    folds = list(default_splitter(3, labels, groups, seed).split(labels, labels, groups))
    assert [np.bincount(labels[test]).tolist() for _, test in folds] == [[30, 30]] * 3
    if not sklearn.__version__.startswith("1.7."):
        stock = StratifiedGroupKFold(3, shuffle=True, random_state=seed)
        np.testing.assert_equal(folds, list(stock.split(labels, labels, groups)))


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


@pytest.mark.slow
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


def test_rm_refuses_when_it_keeps_only_the_inverted_shortcut():
    X, y, _ = sites()
    clf = sd.RemoveBiasedClassifier(sd.ColumnsOnly([-1]), LogisticRegression())
    with pytest.raises(ValueError, match=r"inverted.*set threshold"):
        clf.fit(X, y)
    with pytest.warns(BiasModelWarning) as said:
        clf.set_params(threshold=0.5).fit(X, y)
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

    @pytest.fixture
    def cell(self, monkeypatch):
        """Run code as a notebook does, which keeps its source and has no file."""

        def run(program, name="notebook", **variables):
            module, file = ModuleType(name), f"<cell {hash(program)}>"
            vars(module).update(sd=sd, functools=functools, **variables)
            monkeypatch.setitem(sys.modules, name, module)
            monkeypatch.setitem(linecache.cache, file, (0, None, program.splitlines(True), file))
            exec(compile(program, file, "exec"), vars(module))
            return module

        return run

    def test_after_the_users_code_or_what_it_reads_changes(self, check, cell, pairs):
        program = """
class Cue(sd.BiasedFeatureExtractor):
    def extract(self, premise, hypothesis):
        return self.holds(hypothesis)
    @staticmethod
    @functools.cache
    def holds(text):
        return {} any(word in text for word in WORDS)
"""
        for prefix, words in (("", {"Actually"}), ("", {"Clearly"}), ("0.1 *", {"Clearly"})):
            check(cell(program.format(prefix), WORDS=words).Cue(), *pairs)

    @pytest.mark.parametrize(
        "expression",
        [
            "SHIFT.add(0).item()",
            "settings.shift",
            "[f(0)][0]",
        ],
    )
    def test_however_a_changed_value_is_reached(self, check, cell, expression):
        X, y, _ = sites(n=200)
        for shift in (0.0, 1.0):
            given = {"SHIFT": pd.Series([shift]), "settings": cell("", "settings", shift=shift)}
            program = "def f(_):\n return SHIFT[0]\n"
            program += f"g = (lambda X:\n X[:, [4]] > {expression})\ndef cut(X):\n return g(X)"
            check(sd.BiasModel(FunctionTransformer(cell(program, **given).cut)), X, y)

    def test_after_a_dataclass_changes(self, check, cell):
        program = (
            "@dataclass\nclass Cut:\n at: int\n def __call__(self, X): return X[:, [self.at + {}]]"
        )
        for at, more in [(4, 0), (5, 0), (4, -2)]:
            cut = cell(program.format(more), dataclass=dataclass).Cut(at)
            check(sd.BiasModel(FunctionTransformer(cut)), *sites(n=200)[:2])

    def test_when_the_source_is_in_doubt(self, check, cell, tmp_path):
        X, y, _ = sites(n=200)
        (tmp_path / "new.py").write_text("def cut(X): return X[:, [0]]")
        for cut in [
            *cell("cuts = lambda X: X[:, [4]], lambda X: X[:, [5]]").cuts,
            cell("import os\ndef cut(X):\n return X[:, [int(os.getenv('AT', 3))]]").cut,
            cell("def cut(X):\n import math\n return X[:, [1]]").cut,
            eval("lambda X: X[:, [2]]"),
            runpy.run_path(tmp_path / "new.py")["cut"],
        ]:
            with pytest.warns(UserWarning, match="memory is not used"):
                check(sd.BiasModel(FunctionTransformer(cut)), X, y)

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
