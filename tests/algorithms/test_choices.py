"""Choices among options, with the linear models."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sklearn_drift as sd
from sklearn_drift.datasets import as_choices
from sklearn_drift.metrics import make_debiased_scorer


def choices(n, lean=1.5, most=4, seed=0):
    """The right option more often says "good" and, by ``lean``, is padded with "very"."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(2, most + 1, n)
    y, X = rng.integers(counts), []
    for count, best in zip(counts, y, strict=True):
        right = np.arange(count) == best
        good, padding = rng.random(count) < 0.2 + 0.6 * right, rng.poisson(2 + 2 * lean * right)
        texts = [["poor", "good"][int(g)] + " very" * p for g, p in zip(good, padding, strict=True)]
        X.append({"prompt": "Which?", "options": texts})
    return X, y


X, y = choices(900)
SHIFTED = choices(2000, lean=0, seed=1)
MAIN = sd.LinearChoice(CountVectorizer())
ALGORITHMS = [
    sd.ResidualFitClassifier(sd.OptionStyle(), MAIN),
    sd.ReweightClassifier(sd.OptionStyle(), MAIN, weighting="inverse"),
    sd.ReweightClassifier(sd.OptionStyle(), MAIN, n_samples=200),
    sd.SubtractBiasClassifier(sd.OptionStyle(), make_pipeline(FunctionTransformer(), MAIN)),
]


def test_two_options_are_a_logistic_regression_on_their_difference():
    X, y = choices(300, most=2)
    weight, offset = 1 + np.arange(300) % 3, np.random.default_rng(0).normal(size=(300, 2))
    model = sd.LinearChoice(C=0.5).fit(X, y, weight)
    first, second = (model.extractor_.transform([r["options"][k] for r in X]) for k in (0, 1))
    stock = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-9).fit(second - first, y, weight)
    assert_allclose(model.predict_proba(X), stock.predict_proba(second - first), atol=1e-4)
    ours = sd.OffsetLogisticRegression(fit_intercept=False, tol=1e-8).fit(
        second - first, y, offset=offset
    )
    assert_allclose(sd.LinearChoice().fit(X, y, offset=offset).coef_, ours.coef_[0], atol=1e-3)


def test_style_is_the_documented_features():
    text = "# Title\n- one\n2. two\n**bold** and __more__\n```\n# comment\n- no\n```"
    style = sd.OptionStyle(["position", "markdown", "length"]).fit(X, y)
    assert style.feature_names_[:5] == ["length", "headers", "list items", "bold", "position 0"]
    style.coef_ = np.arange(1.0, 9)
    expected = [np.log1p([len(text), 1, 2, 2]) @ [1, 2, 3, 4] + 5, 6, 7, 8, 0]
    assert_allclose(style.decision_function([{"options": [text, "", "", "", ""]}]), [expected])
    with pytest.raises(ValueError, match="features must list"):
        sd.OptionStyle(["lenght"]).fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize("clf", ALGORITHMS, ids=["DRiFt", "weights", "draw", "subtraction"])
def test_each_algorithm_gains_and_ignores_the_order_of_the_options(clf):
    fitted = pickle.loads(pickle.dumps(clone(clf).fit(X, y)))
    assert fitted.score(*SHIFTED) > clone(MAIN).fit(X, y).score(*SHIFTED) + 0.06
    proba, counts = fitted.predict_proba(X), np.array([len(row["options"]) for row in X])
    assert_array_equal(proba > 0, np.arange(4) < counts[:, None])
    assert_allclose(proba.sum(axis=1), 1)
    backwards = [{"options": row["options"][::-1]} for row in X]
    again = clone(clf).fit(backwards, counts - 1 - y).predict_proba(backwards)
    for found, expected, count in zip(again, proba, counts, strict=True):
        assert_allclose(found[:count][::-1], expected[:count], atol=1e-6)
    wide = [{"options": ["poor"] * 6 + ["good"]}]
    with ThreadPoolExecutor(2) as pool:
        assert np.concatenate(list(pool.map(fitted.predict, [wide, [], wide]))).tolist() == [6, 6]


def test_offsets_and_subtraction_are_the_closed_form():
    style, plain = sd.OptionStyle().fit(X, y), clone(MAIN).fit(X, y)
    b, z = style.predict_proba(X), plain.decision_function(X)
    offsets = sd.BiasOffsets(FrozenEstimator(style), strength=0.5).fit_transform(X, y)
    assert_allclose(offsets, 0.5 * np.log(np.where(b > 0, b, 1)))
    clf = sd.SubtractBiasClassifier("precomputed", FrozenEstimator(plain), strength=0.5)
    found = clf.fit(X, y, X_bias=b).predict_proba(X, X_bias=b)
    assert_allclose(found, softmax(z - offsets, axis=1))
    drift = sd.ResidualFitClassifier(FrozenEstimator(style), MAIN, strength=0.5, bias_weight=1)
    z = clone(MAIN).fit(X, y, offset=offsets).decision_function(X)
    assert_allclose(drift.fit(X, y).predict_proba(X), softmax(z + offsets, axis=1))


def test_a_fold_may_have_fewer_options_and_the_first_may_always_be_right():
    X, y = choices(200, most=2)
    X = [{"options": row["options"][:: 1 - 2 * best]} for row, best in zip(X, y, strict=True)]
    X[0] = {"options": ["good very very very", "poor", "poor very"]}
    both = sd.BiasProduct([("style", sd.OptionStyle()), ("markdown", sd.OptionStyle("markdown"))])
    clf = sd.ResidualFitClassifier(sd.WeakLearner(both, n_samples=50), MAIN).fit(X, [0] * 200)
    assert np.count_nonzero(clf.offsets_.bias_proba_, axis=1).tolist() == [3] + [2] * 199


@pytest.mark.slow
@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, datasets.Dataset.from_list]
)
def test_every_form_of_x_gives_the_same(form):
    expected = clone(ALGORITHMS[0]).fit(X[:200], y[:200]).predict_proba(X[:9])
    assert_allclose(clone(ALGORITHMS[0]).fit(form(X[:200]), y[:200]).predict_proba(X[:9]), expected)


@pytest.mark.slow
def test_a_grouped_search_with_the_debiased_scorer_removes_the_length(routing, tmp_path):
    clf = clone(ALGORITHMS[0]).set_params(memory=str(tmp_path))
    scorer = make_debiased_scorer(sd.OptionStyle())
    search = GridSearchCV(clf, {"strength": [0, 1]}, scoring=scorer, cv=GroupKFold(2))
    search.fit(pd.DataFrame(X), y, groups=np.arange(900) // 10)
    assert search.best_params_ == {"strength": 1}
    assert search.best_score_ == pytest.approx(search.best_estimator_.score(*SHIFTED), abs=0.06)


@pytest.mark.parametrize(
    ("options", "label", "message"),
    [
        (["a", "b"], None, "Row 3 of y is missing, as for a tie"),
        (["a", "b"], 0.5, "Row 3 of y is 0.5"),
        (["a", "b"], 2, "Row 3 of y is 2.*from 0 to 1"),
        (["a", "b"], -1, "Row 3 of y is -1"),
        (["a", "b"], "a", "Row 3 of y is a"),
        ([], 0, "Row 3 of X needs a list"),
        ("ab", 0, "Row 3 of X needs a list"),
        (["a", None], 0, "Row 3 of X has the option or prompt None"),
    ],
)
def test_a_bad_row_is_named(options, label, message):
    with pytest.raises(ValueError, match=message):
        ALGORITHMS[0].fit([*X[:3], {"prompt": "", "options": options}], [*y[:3], label])


@pytest.mark.parametrize(
    "clf",
    [
        sd.RemoveBiasedClassifier(sd.OptionStyle(), MAIN),
        sd.JustTrainTwiceClassifier(main=MAIN),
        sd.ResidualFitClassifier(main=MAIN),
        sd.ResidualFitClassifier(sd.OptionStyle(), sd.OffsetLogisticRegression()),
        sd.ReweightClassifier(sd.OptionStyle(), LogisticRegression()),
    ],
)
def test_what_cannot_choose_names_what_can(clf):
    with pytest.raises(ValueError, match=r"cannot take a choice among options.*LinearChoice"):
        clf.fit(X, y)


def test_preference_data_becomes_shuffled_choices():
    data = [{"prompt": f"q{n}", "chosen": "yes", "rejected": "no"} for n in range(200)]
    X, y = as_choices(datasets.Dataset.from_list(data))
    assert X["prompt"].tolist() == [row["prompt"] for row in data]
    assert {options[best] for options, best in zip(X["options"], y, strict=True)} == {"yes"}
    assert 0.4 < y.mean() < 0.6
    assert_array_equal(as_choices(data)[1], y)
    assert (as_choices(data, random_state=1)[1] != y).any()
    assert list(as_choices({"chosen": ["a"], "rejected": ["b"]})[0]) == ["options"]


def test_chat_messages_give_their_shared_turns_to_the_prompt():
    def chat(*contents):
        return [
            {"role": ["user", "assistant"][n % 2], "content": c} for n, c in enumerate(contents)
        ]

    answers = {"chosen": chat("Hi", "yes"), "rejected": chat("Hi", "no")}
    apart = {"prompt": chat("Hi"), "chosen": chat("Hi", "yes")[1:], "rejected": "no"}
    for row in (answers, answers | {"prompt": "Hi"}, apart):
        X, y = as_choices([row])
        assert (X["prompt"][0], X["options"][0][y[0]], X["options"][0][1 - y[0]]) == (
            "Hi",
            "yes",
            "no",
        )
    X, _ = as_choices([{"chosen": chat("a", "b", "c", "d"), "rejected": chat("a", "b", "c", "e")}])
    assert X["prompt"][0] == "user: a\n\nassistant: b\n\nuser: c"
    for bad, message in [(answers["chosen"], "Row 1 is a tie"), (None, "In row 1, rejected")]:
        with pytest.raises(ValueError, match=message):
            as_choices([answers, answers | {"rejected": bad}])
