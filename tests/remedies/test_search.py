"""What the search picks, and the figures that it picks by."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score
from sklearn.model_selection import ShuffleSplit, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import sklearn_drift as sd
from tests.inspection.test_compare_page import Page

SITE, PLAIN = sd.ColumnsOnly("site"), sd.OffsetLogisticRegression()


def table(n_rows=600, wrong=0.15, proxy=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    site = y ^ (rng.random(n_rows) < wrong)
    means = {"scan": 2 * y, "proxy": proxy * site}
    return pd.DataFrame({n: rng.normal(mean) for n, mean in means.items()}).assign(site=site), y


X, y = table()
SHIFTED = table(4000, wrong=0.5, seed=1)


def search(main=PLAIN, bias=SITE, **settings):
    return sd.DebiasSearchCV(bias, main, **{"cv": 2, "verbose": 0} | settings)


def tried(fitted):
    return fitted.results_["lean"].dropna().index.tolist()


@pytest.fixture(scope="module")
def fitted():
    return search(cv=StratifiedKFold(2)).fit(X, y)


def test_with_proxies_it_beats_both_the_plain_model_and_dropping_the_column(fitted):
    dropped = LogisticRegression().fit(X[["scan", "proxy"]], y)
    obvious = dropped.score(SHIFTED[0][["scan", "proxy"]], SHIFTED[1])
    assert fitted.score(*SHIFTED) > obvious + 0.03 > clone(PLAIN).fit(X, y).score(*SHIFTED)
    estimate = fitted.results_.loc[fitted.best_remedy_, "debiased_score"]
    assert estimate == pytest.approx(fitted.score(*SHIFTED), abs=0.04)


def test_the_figures_are_those_of_plain_cross_validation(fitted):
    folds = {"cv": StratifiedKFold(2), "method": "predict_proba"}
    drift = sd.ResidualFitClassifier(SITE, PLAIN)
    bias = cross_val_predict(SITE, X, y, **folds)
    weights = 0.5 / bias[np.arange(600), y]
    for name, model in {"none": PLAIN, "drift": drift}.items():
        proba, row = cross_val_predict(model, X, y, **folds), fitted.results_.loc[name]
        assert row["score"] == accuracy_score(y, proba.argmax(axis=1))
        weighted = accuracy_score(y, proba.argmax(axis=1), sample_weight=weights)
        assert row["debiased_score"] == pytest.approx(weighted, abs=0.005)
        logits = pd.DataFrame([np.log(each[:, 1] / each[:, 0]) for each in (proba, bias)]).T
        within = logits - logits.groupby(y).transform("mean")
        assert row["lean"] == pytest.approx(within.corr().iloc[0, 1], abs=0.01)


def test_a_class_that_a_fold_lacks_does_not_hide_the_lean(fitted):
    found = search(remedies=["none", "drift"]).fit(X, np.r_[2, y[1:]])
    assert found.results_["lean"].iloc[0] == pytest.approx(fitted.results_["lean"].iloc[0], abs=0.1)
    assert found.predict_proba(X).shape == (600, 3)


def test_calibration_does_not_decide():
    class Overconfident(sd.OffsetLogisticRegression):
        def predict_proba(self, X):
            sharp = super().predict_proba(X) ** 2 * [1, 3]
            return sharp / sharp.sum(axis=1, keepdims=True)

    losses = search(remedies={"sharp": Overconfident()}).fit(X, y).results_["debiased_loss"]
    assert losses["sharp"] == pytest.approx(losses["none"], abs=1e-3)


def test_it_leaves_the_model_alone_and_says_why():
    ignores_it = make_pipeline(sd.ShortcutEraser(SITE), PLAIN)
    for said, found in {
        "does not clearly predict": search().fit(*table(wrong=0.5)),
        "no clear lean on": search(ignores_it, remedies=["none", "drift"]).fit(*table(proxy=0)),
        "no remedy helps": search(remedies={"same": LogisticRegression()}).fit(X, y),
    }.items():
        assert found.best_remedy_ == "none"
        assert found.recommendation_.startswith("Leave the model alone.")
        assert said in found.recommendation_


def test_a_blind_winner_needs_no_column_even_with_no_lean():
    for name, rows in {"erase+reweight": (X, y), "erase": table(wrong=0.5)}.items():
        found = search(blind=True).fit(*rows)
        assert (found.best_remedy_, tried(found)) == (name, ["none", "erase", "erase+reweight"])
        loaded = pickle.loads(pickle.dumps(found))
        assert_array_equal(loaded.predict_proba(X.drop(columns="site")), found.predict_proba(X))


def test_a_blind_search_takes_a_shortcut_from_outside_and_refuses_what_it_cannot_hide():
    found = search(blind=True).fit(X[["scan", "proxy"]], y, X_bias=X[["site"]])
    assert found.best_remedy_ in ("reweight", "drift")
    assert len(found.predict(X[["scan", "proxy"]])) == 600
    recoded = X.assign(site=X["site"].map({0: "f", 1: "m"}))[["site"]]
    with pytest.raises(ValueError, match="has the column 'male'"):
        search(blind=True).fit(X.rename(columns={"site": "male"}), y, X_bias=recoded)
    with pytest.raises(ValueError, match="cannot erase what LogisticRegression reads"):
        search(bias=LogisticRegression(), blind=True).fit(X, y)
    own = {"reads": PLAIN, "erases": make_pipeline(sd.ShortcutEraser(SITE), PLAIN)}
    assert search(blind=True, remedies=own).fit(X, y).best_remedy_ == "erases"


def test_a_shortcut_that_never_fails_is_refused_unless_it_is_a_leak():
    for bias in (SITE, sd.ColumnsOnly("site", LogisticRegression(C=0.01))):
        with pytest.raises(ValueError, match="If it is a leak, pass blind=True"):
            search(bias=bias).fit(*table(wrong=0))
    assert search(blind=True).fit(*table(wrong=0)).best_remedy_ == "erase"


def test_a_remedy_that_fails_is_listed():
    with pytest.warns(FitFailedWarning, match="'broken' is left out"):
        found = search(remedies={"broken": LogisticRegression(C=-1)}).fit(X, y)
    assert "InvalidParameterError" in found.results_.loc["broken", "skipped"]


def test_a_scorer_ranks_the_remedies_and_gives_the_scores(monkeypatch):
    monkeypatch.setattr("sklearn_drift.inspection.comparing._intervals.N_RESAMPLES", 20)

    def most_mistakes(model, X, y, sample_weight):
        return np.average(model.predict(X) != y, weights=sample_weight)

    settings = {"remedies": ["none", "drift"]}
    assert search(scoring=most_mistakes, **settings).fit(X, y).best_remedy_ == "none"
    found = search(scoring="neg_log_loss", **settings).fit(X, y)
    assert (found.best_remedy_, found.score(X, y) < 0) == ("drift", True)
    with pytest.raises(ValueError, match="debiases the score itself"):
        search(scoring=sd.metrics.make_debiased_scorer(SITE)).fit(X, y)


def test_rows_of_no_weight_do_not_count():
    rows, labels = (np.concatenate(each) for each in zip((X, y), table(wrong=0.5), strict=True))
    weighted = search(bias=sd.ColumnsOnly(2), remedies=["none", "drift"])
    assert weighted.fit(rows, labels, np.repeat([0, 1], 600)).best_remedy_ == "none"
    assert weighted.fit(rows, labels, np.repeat([1, 0], 600)).best_remedy_ == "drift"


@pytest.mark.slow
def test_copies_of_a_row_are_no_more_evidence_than_the_row(fitted):
    def width(found):
        return np.ptp(found.results_.loc["drift", ["gain_low", "gain_high"]].to_numpy())

    copies, settings = np.arange(600).repeat(4), {"remedies": ["none", "drift"]}
    grouped = search(**settings).fit(X.iloc[copies], y[copies], groups=copies)
    repeated = search(cv=ShuffleSplit(4, test_size=0.5, random_state=0), **settings).fit(X, y)
    assert min(width(grouped), width(repeated)) > 0.75 * width(fitted)


def test_groups_that_are_the_shortcut_are_refused_until_cv_says_so():
    clinics = X.assign(site=pd.Categorical((2 * (np.arange(600) % 4) + X["site"]) * 7 % 9))
    with pytest.raises(ValueError, match="If the groups are the shortcut"):
        search().fit(clinics, y, groups=clinics["site"])
    mixed = search(cv=StratifiedKFold(2), remedies=["none", "drift"])
    assert mixed.fit(clinics, y, groups=clinics["site"]).best_remedy_ == "drift"


def test_numbers():
    rng = np.random.default_rng(0)
    target = rng.normal(size=1500)
    site = 1 * (target + 1.5 * rng.normal(size=1500) > 0)
    rows = pd.DataFrame({"scan": rng.normal(target), "site": site})
    found = search(Ridge()).fit(rows, target)
    assert is_regressor(found)
    assert not hasattr(found, "predict_proba")
    assert tried(found) == ["none", "erase", "reweight", "erase+reweight"]
    assert (
        abs(found.results_.loc["erase", "lean"]) < 0.06 < 0.3 < found.results_.loc["none", "lean"]
    )
    assert_allclose(found.predict(rows), found.predict(rows.assign(site=1 - site)), atol=0.15)


def test_several_labels():
    Y = pd.DataFrame({"ill": y, "old": 1 * (X["scan"] > 2)})
    found = search().fit(X, Y)
    assert (tried(found), found.best_remedy_) == (["none", "erase", "drift"], "drift")
    assert found.classes_.tolist() == ["ill", "old"]
    assert found.predict(X).shape == found.predict_proba(X).shape == (600, 2)


def test_choices_with_uneven_options():
    rng = np.random.default_rng(0)
    rows, right = [], rng.integers(2, size=300)
    for number, answer in enumerate(right):
        is_right = np.arange(2 + (number == 0)) == answer
        good, polite = (is_right ^ (rng.random(len(is_right)) < noise) for noise in (0.2, 0.15))
        rows.append(
            {
                "options": [
                    f"{'true' * g} {'please' * p} x"
                    for g, p in zip(1 * good, 1 * polite, strict=True)
                ]
            }
        )
    bias = sd.LinearChoice(sd.feature_extraction.TermsExtractor(["please"]))
    found = search(sd.LinearChoice(), bias).fit(rows, right)
    assert len(tried(found)) == 5
    assert found.predict([{"options": ["please x", "true x"]}]) == [1]
    assert found.predict_proba(rows[1:]).shape == (299, 3)
    frozen = search(sd.LinearChoice().fit(rows, right).predict_proba, bias).fit(rows, right)
    assert frozen.results_.loc["none", "lean"] > 3 * abs(frozen.results_.loc["subtract", "lean"])


def test_the_page_opens_with_the_recommendation_and_keeps_markup_as_text(tmp_path):
    name = "<script>site</script> $x$"
    bias = sd.ColumnsOnly(name)
    found = search(bias=bias, remedies={name: sd.ResidualFitClassifier(bias, PLAIN)})
    found.fit(X.rename(columns={"site": name}), y).to_html(tmp_path / "page.html")
    page = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
    plain, picked = found.results_.to_dict("records")
    assert "script" not in page.tags
    assert len(page.sources) == 1
    assert f"Which model to ship {found.recommendation_}" in " ".join(page.text.split())
    assert found.recommendation_.startswith(f"Ship “{name}”.")
    assert f"falls from {plain['score']:.1%} to {picked['score']:.1%}" in found.recommendation_
    assert "compare_models" in page.text
