"""What all the bias models promise."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, config_context
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from sklearn_drift import (
    CBOW,
    BiasModel,
    BiasOffsets,
    BiasProduct,
    ColumnsOnly,
    Handcrafted,
    HypothesisExtractor,
    HypothesisOnly,
    TermsOnly,
    WeakLearner,
    WordOverlap,
)
from sklearn_drift._rows import Rows
from sklearn_drift._targets import Classes
from sklearn_drift.datasets import make_biased_nli

X, y = make_biased_nli(150, random_state=0)
CUES = dict(zip(["actually", "clearly", "indeed"], np.eye(3), strict=True))
EXTRACTING = [
    HypothesisOnly(),
    BiasModel(HypothesisExtractor()),
    CBOW(embeddings=CUES, random_state=0),
    Handcrafted(embeddings=CUES, random_state=0),
    WordOverlap(),
    TermsOnly(list(CUES)),
    ColumnsOnly([1]),
]
MODELS = [
    *EXTRACTING,
    WeakLearner(HypothesisOnly(), n_samples=100, random_state=0),
    BiasProduct([("words", HypothesisOnly()), ("overlap", WordOverlap())]),
]


def each(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


@each(MODELS)
def test_predictions_agree_and_survive_a_pickle_of_public_paths(model):
    fitted = clone(model).fit(X, y)
    proba = fitted.predict_proba(X)
    assert_allclose(proba.sum(axis=1), 1)
    assert_allclose(np.exp(fitted.predict_log_proba(X)), proba)
    assert_array_equal(fitted.predict(X), np.unique(y)[proba.argmax(axis=1)])
    assert fitted.predict_proba(X[:0]).shape == (0, 3)
    stored = pickle.dumps(fitted)
    assert b"sklearn_drift._" not in stored
    assert b"sklearn_drift.bias" not in stored
    assert b"sklearn_drift.feature_extraction._" not in stored
    assert_array_equal(pickle.loads(stored).predict_proba(X), proba)


@pytest.mark.slow
@each(MODELS)
def test_a_refit_repeats_exactly_even_with_frames_and_routing_switched_on(model):
    weights = np.resize([1, 2], len(y))
    expected = clone(model).fit(X, y, weights).predict_proba(X)
    with config_context(transform_output="pandas", enable_metadata_routing=True):
        assert_allclose(clone(model).fit(X, y, weights).predict_proba(X), expected, atol=1e-6)


@each(MODELS)
def test_an_unfitted_model_says_so(model):
    with pytest.raises(NotFittedError):
        model.predict(X)


@each(MODELS)
@pytest.mark.parametrize("blank", ["", " "])
def test_blank_texts_and_a_class_of_one_row_give_the_class_frequencies(model, blank):
    labels = ["a"] * 60 + ["b"] * 39 + ["c"]
    proba = clone(model).fit([(blank, blank)] * 100, labels).predict_proba([("Hi", "there")])
    assert_allclose(proba, [[0.6, 0.39, 0.01]], atol=0.03)


@each(MODELS)
def test_two_rows_are_enough(model):
    proba = clone(model).fit([("a", "clearly a"), ("a", "?")], [True, False]).predict_proba(X)
    assert_allclose(proba, 0.5, atol=0.35)


@each(MODELS)
def test_weights_move_the_class_frequencies(model):
    fitted = clone(model).fit([("a", "b")] * 99, [0, 1, 1] * 33, [3, 1, 0] * 33)
    assert_allclose(fitted.predict_proba([("a", "b")]), [[0.75, 0.25]], atol=0.03)


@each([model for model in MODELS if not isinstance(model, ColumnsOnly)])
def test_a_missing_text_is_reported_by_its_true_row_not_its_row_in_a_fold(model):
    broken = X.copy()
    broken.loc[140, "hypothesis"] = None
    with pytest.raises(ValueError, match="Row 140 of X, column 'hypothesis', is missing"):
        BiasOffsets(model).fit(broken, y)


@each([HypothesisOnly(), WordOverlap(), CBOW(embeddings=CUES), Handcrafted(embeddings=CUES)])
def test_models_of_pairs_refuse_single_texts(model):
    with pytest.raises(ValueError, match=f"{type(model).__name__} needs .* pairs"):
        clone(model).fit(X["hypothesis"], y)


@each(EXTRACTING)
def test_a_nested_parameter_on_the_default_shows_what_to_write(model):
    default = "make_pipeline.*MLP" if hasattr(model, "embeddings") else "LogisticRegression"
    with pytest.raises(ValueError, match=rf"write {type(model).__name__}\(estimator={default}"):
        clone(model).set_params(estimator__C=2)


@each(EXTRACTING)
@pytest.mark.parametrize("estimator", [XGBClassifier(n_estimators=2), DecisionTreeClassifier()])
def test_trees_take_the_features_and_the_labels(model, estimator):
    fitted = clone(model).set_params(estimator=estimator).fit(X, y)
    assert set(fitted.predict(X)) <= set(y)
    assert fitted.score(X, y) > 0.4
    assert np.isfinite(fitted.predict_log_proba(X)).all()


def test_a_classifier_of_dense_arrays_gets_one():
    assert TermsOnly(list(CUES), GaussianNB()).fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (HypothesisOnly(LinearSVC()), "predict_proba"),
        (HypothesisOnly(LogisticRegression), "predict_proba"),
        (WordOverlap(KNeighborsClassifier()), "takes no sample_weight"),
        (BiasModel(LogisticRegression()), "must be a transformer"),
        (CBOW(embeddings=CUES, max_vocab=-1), "max_vocab"),
        (CBOW(embeddings="missing.txt"), "does not exist"),
        (TermsOnly("clearly"), "terms must"),
        (ColumnsOnly([]), "columns must"),
        (WeakLearner(HypothesisOnly(), n_samples=2), "each of the 3 classes"),
        (BiasProduct([("a", WordOverlap(LinearSVC()))]), "predict_proba"),
    ],
)
def test_bad_settings_are_known_without_seeing_a_row(model, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        model._check_before_fit(Rows(None, y, Classes(np.unique(y)), np.ones(len(y))), None)
