import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from sklearn_drift import BiasedFeatureExtractor, BiasModel, HypothesisOnly
from sklearn_drift.datasets import make_biased_nli

X, y = make_biased_nli(300, random_state=0)
TEXT_MODEL = make_pipeline(CountVectorizer(), MultinomialNB())


def test_the_premise_is_not_seen():
    model = HypothesisOnly().fit(X, y)
    assert_array_equal(model.predict_proba(X.assign(premise="No.")), model.predict_proba(X))


def test_the_vocabulary_keeps_short_tokens_and_negations():
    model = HypothesisOnly().fit([("", "I don\u2019t"), ("", "don't 2")], [0, 1])
    vocabulary = {"i", "do", "n't", "2", "i do", "do n't", "n't 2"}
    assert set(model.estimator_["tfidf"].vocabulary_) == vocabulary


def test_a_text_pipeline_gets_the_texts_and_the_weights():
    weights = np.resize([0, 1, 5, 2], len(y))
    alone = clone(TEXT_MODEL).fit(X["hypothesis"], y, multinomialnb__sample_weight=weights)
    model = HypothesisOnly(TEXT_MODEL).fit(X, y, weights)
    assert_allclose(model.predict_proba(X), alone.predict_proba(X["hypothesis"]))


def test_a_frozen_text_model_is_used_as_it_is():
    trained = clone(TEXT_MODEL).fit(X["hypothesis"][:30], y[:30])
    model = HypothesisOnly(FrozenEstimator(trained)).fit(X, y, np.ones(len(y)))
    assert_allclose(model.predict_proba(X), trained.predict_proba(X["hypothesis"]))


def test_a_bare_classifier_gets_the_tfidf_and_can_be_searched():
    grid = {"estimator__C": [1e-4, 1]}
    search = GridSearchCV(HypothesisOnly(LogisticRegression()), grid, scoring="neg_log_loss", cv=2)
    assert search.fit(X, y).best_estimator_.estimator_["classifier"].C == 1
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(-np.log(3), abs=0.01)


def test_a_users_extractor_may_override_transform_alone():
    class Site(BiasedFeatureExtractor):
        def transform(self, X):
            return X[["site"]]

    table = pd.DataFrame({"site": (y == "neutral") * 1.0, "text": X["premise"]})
    alone = LogisticRegression().fit(table[["site"]], y).predict_proba(table[["site"]])
    assert_allclose(BiasModel(Site()).fit(table, y).predict_proba(table), alone, atol=2e-3)


def test_a_failed_refit_leaves_the_model_as_it_was():
    model = HypothesisOnly().fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="'C' parameter"):
        model.set_params(estimator=LogisticRegression(C=-1)).fit(X, y == "neutral")
    assert_array_equal(model.predict(X), before)


def test_the_default_is_calibrated_on_real_hypotheses(shared_data):
    train = pd.read_json(shared_data / "snli_train.jsonl.gz", lines=True, nrows=5000)
    dev = pd.read_json(shared_data / "snli_dev.jsonl.gz", lines=True)
    model = HypothesisOnly().fit(train, train["label"])
    proba = model.predict_proba(dev)
    assert log_loss(dev["label"], proba) < 0.9 * np.log(3)
    assert proba.max(axis=1).mean() == pytest.approx(model.score(dev, dev["label"]), abs=0.07)
