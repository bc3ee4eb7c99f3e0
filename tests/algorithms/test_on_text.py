"""The algorithms with this library's bias and neural models."""

import pickle

import datasets
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skorch.callbacks import EarlyStopping

from sklearn_drift import (
    CBOW,
    BertNLI,
    BiasOffsets,
    Handcrafted,
    HypothesisExtractor,
    HypothesisOnly,
    RemoveBiasedClassifier,
    ResidualFitClassifier,
    TermsOnly,
)
from sklearn_drift.datasets import load_nli, make_biased_nli
from tests.toys import LOCAL_CLUSTER, TINY_BERT, NeverFitted, toy_neural

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.BiasModelWarning"),
]


def test_the_line_from_the_readme_trains_bert_base(pairs):
    X, y = pairs[0][:24], pairs[1][:24]
    clf = ResidualFitClassifier(bias=HypothesisOnly(), main=BertNLI(), random_state=0).fit(X, y)
    assert clf.main_.lr_ == 2e-5
    assert len(clf.main_.history_) == 3
    assert clf.main_.history_[-1, "train_loss"] < clf.main_.history_[0, "train_loss"]


def test_drift_is_the_main_model_on_the_bias_steps_offsets(bert, pairs):
    clf = ResidualFitClassifier(main=bert).fit(*pairs)
    by_hand = bert.fit(*pairs, offset=BiasOffsets().fit_transform(*pairs))
    assert_allclose(clf.predict_proba(pairs[0]), by_hand.predict_proba(pairs[0]), atol=1e-5)


def test_drift_keeps_a_pretrained_bert_off_the_shortcut():
    X, y = make_biased_nli(1500, random_state=0)
    shifted, _ = make_biased_nli(600, bias_rate=0, random_state=1)
    main = BertNLI(TINY_BERT, max_epochs=2, lr=1e-3, random_state=0, verbose=0)
    clf = ResidualFitClassifier(main=main).fit(X, y)
    cued = clf.bias_.predict(shifted)
    assert np.mean(main.fit(X, y).predict(shifted) == cued) > 0.9
    assert np.mean(clf.predict(shifted) == cued) < 0.6


# Pairwise testing: any two of a main model, a bias model and an algorithm meet in some cell.
@pytest.mark.parametrize(
    ("name", "bias", "algorithm"),
    [
        (name, bias, RemoveBiasedClassifier if row == column else ResidualFitClassifier)
        for row, name in enumerate(["BertNLI", "DecomposableAttention", "ESIM"])
        for column, bias in enumerate([HypothesisOnly, CBOW, Handcrafted])
    ],
)
def test_the_cells_of_the_paper_train_on_real_pairs(name, bias, algorithm, shared_data):
    X, y = load_nli(shared_data / "snli_dev.jsonl.gz", return_X_y=True)
    X, y, glove = X[:150], y[:150], shared_data / "glove.6B.50d.10k.txt.gz"
    main = toy_neural(name, TINY_BERT)
    if name != "BertNLI":
        main.set_params(embeddings=glove)
    bias = bias() if bias is HypothesisOnly else bias(embeddings=glove)
    clf = algorithm(bias, main, cv=2).fit(X, y)
    alone = np.vstack([clf.predict_proba(X[row : row + 1]) for row in range(12)])
    assert_allclose(alone, clf.predict_proba(X[:12]), atol=1e-5)


def test_the_papers_set_up_has_a_bert_on_the_hypothesis(bert, pairs):
    X, y = pairs
    clf = ResidualFitClassifier(HypothesisOnly(bert), bert, cv=None, keep_prior=False).fit(X, y)
    expected = clone(bert).fit(X["hypothesis"], y).predict_log_proba(X["hypothesis"])
    assert_allclose(clf.bias_log_proba_, expected, atol=1e-6)
    by_hand = clone(bert).fit(X, y, offset=expected)
    assert_allclose(clf.predict_proba(X), by_hand.predict_proba(X), atol=1e-5)


def test_a_bare_extractor_gets_a_logistic_regression(bert, pairs):
    bare = ResidualFitClassifier(HypothesisExtractor(), bert).fit(*pairs)
    assert_allclose(
        bare.bias_log_proba_, ResidualFitClassifier(main=bert).fit(*pairs).bias_log_proba_
    )


def test_strength_zero_is_the_neural_model_alone(neural, pairs):
    unseeded = clone(neural).set_params(random_state=None)
    clf = ResidualFitClassifier(main=unseeded, strength=0, random_state=0).fit(*pairs)
    assert_array_equal(clf.predict_proba(pairs[0]), neural.fit(*pairs).predict_proba(pairs[0]))


def test_single_texts_with_a_rare_class_keep_their_base_rate(neural, bert):
    rng = np.random.default_rng(0)
    y = rng.random(1000) < 0.05
    texts = np.where(rng.random(1000) < np.where(y, 0.8, 0.1), "the car is hot", "the car is old")
    X = texts.tolist() if isinstance(neural, BertNLI) else [("the", text) for text in texts]
    clf = ResidualFitClassifier(TermsOnly(["hot"]), neural.set_params(max_epochs=2, lr=0.01))
    risk = clf.fit(X, y).predict_proba(X)[:, 1]
    assert risk.mean() == pytest.approx(y.mean(), abs=0.025)
    assert np.ptp(risk) < 0.05


def test_a_parallel_search_tunes_all_three_levels(bert, pairs, routing):
    clf = ResidualFitClassifier(HypothesisOnly(LogisticRegression()), bert, cv=2)
    grid = {"strength": [0, 1], "main__lr": [1e-3, 1e-2], "bias__estimator__C": [0.1, 10]}
    parallel, serial = (
        GridSearchCV(clf, grid, cv=2, n_jobs=n_jobs, scoring="neg_log_loss").fit(*pairs)
        for n_jobs in (2, 1)
    )
    scores = parallel.cv_results_["mean_test_score"]
    assert_allclose(scores, serial.cv_results_["mean_test_score"], atol=1e-4)
    assert len(np.unique(scores.round(6))) == 6  # the bias model's C is idle at strength 0
    assert_array_equal(
        pickle.loads(pickle.dumps(serial)).predict(pairs[0]), serial.predict(pairs[0])
    )


# It follows the search above so that it reuses those workers, which are slow to import torch.
def test_early_stopping_works_in_a_parallel_search(bert, pairs):
    def n_epochs(fitted, X, y):
        return len(fitted.history_)

    X, y = pairs
    stopper = EarlyStopping(patience=2, threshold=0.9, load_best=True)
    bert.set_params(max_epochs=9, callbacks=[stopper])
    search = GridSearchCV(bert, {"lr": [1e-3]}, cv=2, n_jobs=2, scoring=n_epochs, refit=False)
    assert search.fit(X, y, X_val=X[:20], y_val=y[:20]).best_score_ == 3


@pytest.mark.filterwarnings("ignore:`apply_async` is deprecated")  # by joblib 1.5, to itself
def test_a_search_runs_on_a_dask_cluster(bert, pairs):
    import joblib
    from distributed import Client

    clf = ResidualFitClassifier(main=bert, cv=2)
    search = GridSearchCV(clf, {"strength": [0, 1]}, cv=2, scoring="neg_log_loss", n_jobs=-1)
    with (
        Client(host="127.0.0.1", threads_per_worker=2, **LOCAL_CLUSTER),
        joblib.parallel_config("dask"),
    ):
        found = clone(search).fit(*pairs).cv_results_["mean_test_score"]
    expected = search.set_params(n_jobs=1).fit(*pairs).cv_results_["mean_test_score"]
    assert_allclose(found, expected, atol=1e-4)


def test_a_neural_model_ends_a_pipeline_under_cross_validation(bert, pairs, routing):
    def scores(main):
        clf = ResidualFitClassifier(main=main, cv=2)
        return cross_validate(clf, *pairs, cv=2, scoring="neg_log_loss")["test_score"]

    assert_array_equal(scores(make_pipeline(FunctionTransformer(), bert)), scores(bert))


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        datasets.Dataset.from_pandas,
        lambda X: X.set_index(X.index[::-1]).astype("category"),
        lambda X: tuple(map(tuple, X.to_numpy())),
    ],
    ids=["polars", "datasets", "pandas", "tuples"],
)
def test_the_form_of_the_rows_changes_nothing(bert, pairs, convert):
    X, y = pairs
    clf = ResidualFitClassifier(main=bert, bias_weight=1)
    expected = clone(clf).fit(X, y).predict_proba(X)
    assert_array_equal(clf.fit(convert(X), y).predict_proba(convert(X)), expected)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"model": "/no/such/model"}, "Cannot load the model '/no/such/model'"),
        ({"device": "cuda:99"}, "needs a GPU"),
        ({"precision": "fp8"}, "precision must be"),
        ({"loss": lambda logits, y, offset: logits.mean()}, "one value for each row"),
    ],
)
def test_a_bad_main_model_is_refused_before_the_bias_model_trains(bert, pairs, params, message):
    with pytest.raises(ValueError, match=message):
        ResidualFitClassifier(NeverFitted(), bert.set_params(**params)).fit(*pairs)


def test_a_missing_text_is_refused_before_the_bias_model_trains(bert, pairs):
    X, y = pairs[0].copy(), pairs[1]
    X.loc[57, "premise"] = None
    with pytest.raises(ValueError, match="Row 57 of X, column 'premise', is missing"):
        ResidualFitClassifier(NeverFitted(), bert).fit(X, y)
    with pytest.raises(ValueError, match="In X_val: Row 57"):
        ResidualFitClassifier(NeverFitted(), bert).fit(*pairs, X_val=X, y_val=y)
