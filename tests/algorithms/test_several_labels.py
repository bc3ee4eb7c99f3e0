"""A 0/1 matrix of labels, against the same estimator fitted on one label at a time."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import sklearn_drift as sd
from sklearn_drift.exceptions import BiasModelWarning
from sklearn_drift.metrics import debiasing_weights, make_debiased_scorer
from tests.toys import VECTORS, NeverFitted

NAMES = ["toxic", "insult", "hate"]


def rows(n, wrong=0.15, seed=0):
    """A reading of each label, then a shortcut for each."""
    rng = np.random.default_rng(seed)
    Y = (rng.random((n, 3)) < [0.5, 0.3, 0.15]).astype(int)
    X = np.c_[2 * Y + rng.normal(size=(n, 3)), Y ^ (rng.random((n, 3)) < wrong)]
    return X, pd.DataFrame(Y, columns=NAMES)


X, Y = rows(900)
WEIGHT = 1 + np.arange(900) % 3
BIAS, LOGISTIC = sd.ColumnsOnly([3, 4, 5]), sd.OffsetLogisticRegression(tol=1e-8)
BOOSTER = {"n_estimators": 8, "max_depth": 2, "n_jobs": 1}


def one_at_a_time(model, **given):
    fits = [clone(model).fit(X, Y[name], **given) for name in NAMES]
    return np.column_stack([fit.predict_proba(X)[:, 1] for fit in fits])


@pytest.mark.parametrize(
    "form", [pd.DataFrame.to_numpy, csr_array, pl.from_pandas, lambda y: (y > 0).values.tolist()]
)
def test_logistic_regression_is_one_against_the_rest(form):
    expected = OneVsRestClassifier(LogisticRegression(tol=1e-10)).fit(X, Y)
    found = clone(LOGISTIC).fit(X, form(Y))
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-5)
    assert_array_equal(found.predict(X), expected.predict(X))
    assert found.score(X, Y) == accuracy_score(Y, expected.predict(X))


@pytest.mark.parametrize("keep_prior", [True, False])
def test_offsets_are_each_labels_log_odds(keep_prior):
    step = sd.BiasOffsets(BIAS, cv=KFold(3), keep_prior=keep_prior, strength=0.7)
    expected = [np.diff(step.fit_transform(X, Y[name], WEIGHT))[:, 0] for name in NAMES]
    found = step.set_output(transform="pandas").fit_transform(X, Y, WEIGHT)
    assert found.columns.tolist() == NAMES
    assert_allclose(found.T, expected, atol=1e-6)
    given = pd.DataFrame(step.bias_proba_, columns=NAMES)[NAMES[::-1]]
    assert_allclose(step.set_params(bias="precomputed").fit_transform(given, Y, WEIGHT), found)


@pytest.mark.slow
@pytest.mark.parametrize(
    "clf",
    [
        sd.ResidualFitClassifier(main=LOGISTIC, bias_weight=0.5),
        sd.ResidualFitClassifier(main=make_pipeline(StandardScaler(), XGBClassifier(**BOOSTER))),
        sd.ResidualFitClassifier(main=LGBMClassifier(verbose=-1, **BOOSTER)),
        sd.SubtractBiasClassifier(main=make_pipeline(StandardScaler(), LogisticRegression())),
    ],
    ids=["logistic", "xgboost", "lightgbm", "subtraction"],
)
def test_an_algorithm_is_itself_on_each_label(clf):
    clf.set_params(bias=BIAS, cv=KFold(3))
    fitted = pickle.loads(pickle.dumps(clone(clf).fit(X, Y, WEIGHT)))
    assert fitted.classes_.tolist() == NAMES
    assert_allclose(fitted.predict_proba(X), one_at_a_time(clf, sample_weight=WEIGHT), atol=1e-4)
    assert fitted.score(X, Y[NAMES[::-1]]) == accuracy_score(Y, fitted.predict_proba(X) > 0.5)
    assert fitted.predict(X[:0]).shape == (0, 3)


def test_a_frozen_models_labels_are_matched_by_name_or_else_by_position():
    named, forest = clone(LOGISTIC).fit(X, Y), RandomForestClassifier(5, max_depth=2).fit(X, Y)
    clf = sd.SubtractBiasClassifier(BIAS, FrozenEstimator(named), strength=0)
    found = clf.fit(X, Y[["hate", "toxic"]]).predict_proba(X)
    assert_allclose(found, named.predict_proba(X)[:, [2, 0]])
    with pytest.raises(ValueError, match=r"has the labels .*, and needs .*'threat'"):
        clf.fit(X, Y.rename(columns={"hate": "threat"}))
    found = clf.set_params(main=FrozenEstimator(forest)).fit(X, Y).predict_proba(X)
    assert_allclose(found, np.array(forest.predict_proba(X))[:, :, 1].T, atol=1e-9)
    three_classes = LogisticRegression().fit(X, np.arange(900) % 3)
    with pytest.raises(ValueError, match="predicts one class a row"):
        clf.set_params(main=FrozenEstimator(three_classes)).fit(X, Y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.BiasModelWarning")
@pytest.mark.parametrize(
    "main", [sd.OffsetLogisticRegression(), XGBClassifier(**BOOSTER)], ids=["logistic", "xgboost"]
)
@pytest.mark.filterwarnings("ignore:X_val is not used")
def test_28_labels_may_be_rare_absent_or_constant(main):
    rng = np.random.default_rng(0)
    many = np.c_[Y, rng.random((900, 22)) < np.geomspace(0.2, 0.002, 22), np.zeros((900, 3))]
    many[0, -2], many[:, -1] = 1, 1
    clf = sd.ResidualFitClassifier(BIAS, main).fit(X, many, X_val=X, y_val=many)
    offsets = clf.offsets_.transform(X)
    assert abs(offsets[:, 3:]).max() < 4
    assert clf.offsets_.bias_proba_[0, -2] == pytest.approx(1 / 900)
    assert_allclose(clf.predict_proba(X).mean(axis=0)[3:], many.mean(axis=0)[3:], atol=0.02)


def test_only_a_label_whose_offsets_are_worse_than_none_loses_them():
    b = np.where(X[:, 3:] == 1, [0.85, 0.7, 0.02], [0.15, 0.1, 0.6])
    with pytest.warns(BiasModelWarning, match=r"for the labels \['hate'\].*not used"):
        offsets = sd.BiasOffsets("precomputed").fit_transform(b, Y)
    assert offsets.any(axis=0).tolist() == [True, True, False]


@pytest.mark.parametrize(
    "bias",
    [
        sd.HypothesisOnly(),
        sd.TermsOnly(["clearly", "indeed"]),
        sd.CBOW(embeddings=VECTORS, random_state=0),
        sd.BiasProduct([("a", sd.TermsOnly(["clearly"])), ("b", sd.TermsOnly(["indeed"]))]),
        sd.WeakLearner(sd.HypothesisOnly(), n_samples=100, random_state=0),
    ],
    ids=lambda bias: type(bias).__name__,
)
def test_every_kind_of_bias_model_takes_them(bias):
    cues = X[:, 3:5].astype(int)
    pairs = [("the car", "clearly " * a + "indeed " * b + "hot") for a, b in cues]
    proba = pickle.loads(pickle.dumps(bias.fit(pairs, Y[NAMES[:2]]))).predict_proba(pairs)
    assert roc_auc_score(Y[NAMES[:2]], proba) > 0.8


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [("accuracy", accuracy_score), ("f1_macro", f1_score), ("roc_auc", roc_auc_score)],
)
def test_the_scorer_weights_each_label_by_itself(scoring, metric):
    model, bias = clone(LOGISTIC).fit(X, Y), clone(BIAS).fit(X, Y)
    b, outputs = bias.predict_proba(X), model.predict_proba(X)
    outputs = outputs if scoring == "roc_auc" else outputs > 0.5
    expected = [
        metric(y, outputs[:, k], sample_weight=debiasing_weights(y, np.c_[1 - b[:, k], b[:, k]]))
        for k, y in enumerate(Y.to_numpy().T)
    ]
    found = make_debiased_scorer(FrozenEstimator(bias), scoring=scoring)(model, X, Y[NAMES[::-1]])
    assert found == pytest.approx(np.mean(expected))


@pytest.mark.slow
def test_a_search_finds_the_strength_that_suits_shifted_rows(routing, tmp_path):
    clf, shifted = (
        sd.ResidualFitClassifier(BIAS, LOGISTIC, memory=str(tmp_path)),
        rows(3000, 0.5, 1),
    )
    scorer = make_debiased_scorer(BIAS, scoring="f1_micro")
    search = GridSearchCV(clf, {"strength": [0, 1]}, scoring=scorer, cv=2)
    search.fit(X, Y, **{"groups": np.arange(900) // 2} if routing else {})
    assert search.best_params_ == {"strength": 1}
    assert search.best_estimator_.score(*shifted) > clone(LOGISTIC).fit(X, Y).score(*shifted) + 0.08
    with pytest.raises(ValueError, match="f1_macro"):
        make_debiased_scorer(BIAS, scoring="f1_samples")(search.best_estimator_, X, Y)


@pytest.mark.parametrize(
    "algorithm",
    [
        *(sd.ReweightClassifier, sd.RemoveBiasedClassifier, sd.LearnedMixinClassifier),
        *(sd.ConfidenceRegularizedClassifier, sd.JustTrainTwiceClassifier),
        *(sd.GroupDROClassifier, sd.LastLayerClassifier),
    ],
)
def test_the_other_algorithms_name_those_that_take_them(algorithm):
    with pytest.raises(ValueError, match=r"several labels a row\. Use ResidualFitClassifier"):
        algorithm(main=NeverFitted()).fit(X, Y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y.replace({1: 2}), "matrix of 0 and 1"),
        (Y.mask(Y.index.to_series() == 7), "row 7"),
        ([["toxic", "hate"], []] * 450, "MultiLabelBinarizer"),
        (Y.set_axis(["a", "a", "b"], axis=1), "each label once"),
    ],
)
def test_a_bad_matrix_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        sd.ResidualFitClassifier(NeverFitted(), LOGISTIC).fit(X, y)
