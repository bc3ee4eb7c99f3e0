import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

import sklearn_drift as sd
from benchmarks.common.site_table import make_main, make_site_table
from sklearn_drift import ColumnsOnly, SubtractBiasClassifier
from sklearn_drift.exceptions import BiasModelWarning
from sklearn_drift.inspection import BiasDisplay, TradeoffDisplay
from sklearn_drift.metrics import make_debiased_scorer
from tests.toys import Log, NeverFitted, shortcut_data, write_toy_bert

X, y, S = shortcut_data(1500, frequencies=(0.5, 0.3, 0.2))
SHIFTED = shortcut_data(3000, frequencies=(0.5, 0.3, 0.2), rate=0, seed=1)[:2]
BIAS = ColumnsOnly([3, 4, 5])


class Counting(LogisticRegression):
    calls = Log()

    def fit(self, X, y):
        Counting.calls.append("fit")
        return super().fit(X, y)

    def predict_proba(self, X):
        Counting.calls.append(len(X))
        return super().predict_proba(X)


@pytest.fixture
def calls():
    Counting.calls.clear()
    return Counting.calls


@pytest.mark.parametrize("keep_prior", [True, False])
def test_it_is_the_closed_form_at_any_strength_with_no_refit(keep_prior):
    trained, bias = (LogisticRegression().fit(each.astype(float), y) for each in (X, S))
    clf = SubtractBiasClassifier("precomputed", FrozenEstimator(trained), keep_prior=keep_prior)
    b = bias.predict_proba(S)
    clf.fit(X, y, X_bias=b)
    offset = np.log(b / b.mean(axis=0) if keep_prior else b)
    for strength in (0, 1, 0.4):
        expected = softmax(trained.predict_log_proba(X) - strength * offset, axis=1)
        found = clf.set_params(strength=strength).predict_proba(X, X_bias=b)
        assert_allclose(found, expected, atol=1e-6)
    with pytest.raises(ValueError, match="needs X_bias"):
        clf.predict(X)


def test_on_the_site_table_it_is_drift_because_the_plain_model_has_learned_z_plus_log_b():
    """A linear model can hold log b exactly, in its site's coefficients. So the plain fit and
    DRiFt's are one problem in shifted coordinates, and differ only by the penalty."""
    train, shifted = make_site_table(10_000, 0.9, 0, leak=2), make_site_table(10_000, 0, 1, leak=2)
    main = make_main("logistic").set_params(
        offsetlogisticregression__C=np.inf, offsetlogisticregression__tol=1e-8
    )
    drift, subtract = (
        algorithm(ColumnsOnly(["site"]), main, cv=None).fit(*train)
        for algorithm in (sd.ResidualFitClassifier, SubtractBiasClassifier)
    )
    z_plus_log_b = drift.main_.predict_log_proba(shifted[0]) + drift.offsets_.transform(shifted[0])
    assert_allclose(subtract.main_.predict_proba(shifted[0]), softmax(z_plus_log_b, 1), atol=1e-3)
    assert subtract.score(*shifted) == pytest.approx(drift.score(*shifted), abs=0.001)
    assert subtract.score(*shifted) > subtract.main_.score(*shifted) + 0.15


@pytest.mark.slow
@pytest.mark.parametrize(
    "main",
    [
        RandomForestClassifier(30, min_samples_leaf=5),
        HistGradientBoostingClassifier(max_iter=30, max_depth=2),
        make_pipeline(StandardScaler(), XGBClassifier(n_estimators=15, max_depth=2, n_jobs=1)),
    ],
    ids=["forest", "boosting", "pipeline"],
)
def test_any_classifier_gains_on_shifted_rows(main):
    clf = SubtractBiasClassifier(BIAS, main, random_state=0)
    clf.fit(X, y, 1 + np.arange(len(y)) % 2, groups=np.arange(len(y)) // 3)
    assert clf.score(*SHIFTED) > clf.set_params(strength=0).score(*SHIFTED) + 0.05


def test_a_checkpoint_is_used_as_it_is_and_may_know_more_labels(pairs, tmp_path):
    X, y = pairs
    folder = write_toy_bert(tmp_path, labels=["NEUTRAL", "ENTAILMENT", "CONTRADICTION"])
    checkpoint = sd.BertNLI(folder, max_epochs=0)
    clf = SubtractBiasClassifier(main=checkpoint, strength=0, memory=str(tmp_path / "cache"))
    proba = checkpoint.fit(X, y).predict_proba(X)
    assert_allclose(clf.fit(X, y).predict_proba(X), proba)
    clf.set_params(main=FrozenEstimator(checkpoint)).fit(X[y != "neutral"], y[y != "neutral"])
    assert_allclose(clf.predict_proba(X), proba[:, :2] / proba[:, :2].sum(1, keepdims=True))


def test_with_memory_another_strength_does_not_run_the_main_model_again(calls, tmp_path):
    clf = SubtractBiasClassifier(BIAS, Counting(), strength=1.0, memory=str(tmp_path)).fit(X, y)
    stored = pickle.dumps(clf)
    calls.clear()
    scores = {clf.set_params(strength=each).score(*SHIFTED) for each in (0, 0.5, 1.0)}
    assert (len(scores), calls) == (3, [3000])
    assert pickle.dumps(clf) == stored


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize(
    "trained", [LogisticRegression(), XGBClassifier(n_estimators=5, n_jobs=1)], ids=["lr", "xgb"]
)
def test_changed_rows_or_a_refitted_frozen_model_are_run_again(trained, cached, tmp_path):
    rows, codes = X.copy(), np.unique(y, return_inverse=True)[1]
    clf = SubtractBiasClassifier(BIAS, FrozenEstimator(trained.fit(X, codes)), strength=0)
    clf.set_params(memory=str(tmp_path) if cached else None).fit(X, codes)
    changes = lambda: None, lambda: rows[700].fill(0), lambda: trained.fit(X[:99], codes[:99])
    for change in changes:
        change()
        assert_allclose(clf.predict_proba(rows), trained.predict_proba(rows), atol=1e-6)


@pytest.mark.parametrize("wrap", [FrozenEstimator, make_pipeline])
def test_a_threshold_that_would_be_lost_is_named_and_its_remedy_keeps_it(wrap):
    rare = y == "cat"
    screen = FixedThresholdClassifier(LogisticRegression(), threshold=0.1).fit(X, rare)
    clf = SubtractBiasClassifier(BIAS, wrap(screen), strength=0)
    with pytest.raises(ValueError, match="put FixedThresholdClassifier around"):
        clf.fit(X, rare)
    outer = FixedThresholdClassifier(clf.set_params(main=LogisticRegression()), threshold=0.1)
    assert (outer.fit(X, rare).predict(X) == screen.predict(X)).all()


@pytest.mark.slow
@pytest.mark.parametrize("frozen", [False, True])
def test_a_search_over_strength_runs_the_main_model_once_a_fold(frozen, calls, tmp_path, routing):
    main = FrozenEstimator(Counting().fit(X, y)) if frozen else Counting()
    clf = SubtractBiasClassifier(BIAS, main, memory=str(tmp_path))
    grid, scorer = {"strength": [0, 0.3, 1]}, make_debiased_scorer(BIAS)
    search = GridSearchCV(clf, grid, scoring=scorer, cv=2, refit=False).fit(X, y)
    assert search.best_params_ == {"strength": 1}
    assert (calls.count("fit"), calls.count(750)) == (1 if frozen else 2, 2)


@pytest.mark.slow
@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss"])
def test_the_scorer_hands_x_bias_to_it(scoring):
    def scores(bias, **given):
        clf = make_pipeline(SubtractBiasClassifier(bias, LogisticRegression()))
        grid = {"subtractbiasclassifier__strength": [0, 1]}
        search = GridSearchCV(clf, grid, scoring=make_debiased_scorer(bias, scoring=scoring), cv=2)
        return search.fit(X, y, **given).cv_results_["mean_test_score"]

    with config_context(enable_metadata_routing=True):
        assert_allclose(scores(ColumnsOnly([0, 1, 2]), X_bias=S), scores(BIAS))


def test_the_displays_take_it(calls):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    clf = SubtractBiasClassifier(BIAS, Counting()).fit(X, y).set_params(strength=0.8)
    calls.clear()
    display = TradeoffDisplay.from_estimator(clf, X, y, bias_weights=[0, 0.5, 1])
    assert calls == [len(y)]
    expected = [clf.set_params(strength=each).score(X, y) for each in (0.8, 0.4, 0)]
    assert_allclose(display.accuracy, expected)
    gold = clf.bias_.predict_proba(X)[y[:, None] == clf.classes_]
    assert_allclose(BiasDisplay.from_estimator(clf, X, y).gold_proba, gold)
    pyplot.close("all")


@pytest.mark.slow
def test_threads_share_one():
    clf = SubtractBiasClassifier(BIAS, LogisticRegression()).fit(X, y)
    parts = np.array_split(X, 100) * 3
    with ThreadPoolExecutor(4) as pool:
        found = np.vstack(list(pool.map(clf.predict_proba, parts)))
    assert_allclose(found, np.tile(clf.predict_proba(X), (3, 1)), atol=1e-6)


@pytest.mark.parametrize(
    ("main", "message"),
    [
        (SVC(), "no predict_proba"),
        (
            FrozenEstimator(LogisticRegression().fit(X, y == "ant")),
            "main model has the label False",
        ),
        (FrozenEstimator(LogisticRegression()), "not fitted"),
    ],
)
def test_a_main_model_that_cannot_serve_is_refused_before_training(main, message):
    with pytest.raises(ValueError, match=message):
        SubtractBiasClassifier(NeverFitted(), main).fit(X, y)


@pytest.mark.parametrize("main", [SVC(), FrozenEstimator(LogisticRegression().fit(X, y))])
def test_drifts_refusals_name_it(main):
    with pytest.raises(ValueError, match="SubtractBiasClassifier"):
        sd.ResidualFitClassifier(NeverFitted(), main).fit(X, y)


@pytest.mark.parametrize("algorithm", [sd.ResidualFitClassifier, SubtractBiasClassifier])
def test_a_collapse_is_named_and_its_cure_works(algorithm):
    clf = algorithm(LogisticRegression(), sd.OffsetLogisticRegression())  # both see everything
    with pytest.warns(BiasModelWarning, match="next to nothing.*Lower strength") as said:
        clf.fit(X, y)
    assert "plain_weight" not in str(said[0].message)  # which this main model would refuse
    assert clf.set_params(strength=0.5).fit(X, y).score(X, y) > 0.8


@pytest.mark.slow
def test_a_neural_models_collapse_names_plain_weight_which_cures_it(bert):
    X, y = sd.datasets.make_biased_nli(400, bias_rate=0.9, random_state=0)
    X["premise"] = "the car"  # so that nothing but the shortcut is left
    clf = sd.ResidualFitClassifier(sd.HypothesisOnly(LogisticRegression(C=30)), bert)
    with pytest.warns(BiasModelWarning, match="next to nothing.*plain_weight=0.3"):
        clf.set_params(main__lr=1e-5).fit(X, y)
    clf.set_params(plain_weight=0.3, main__lr=0.01, main__max_epochs=10).fit(X, y)
    assert clf.score(X, y) > 0.6
