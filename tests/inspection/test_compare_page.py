"""What a comparison's page and plot say."""

import pickle
import threading
import warnings
from html.parser import HTMLParser

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import sklearn_drift as sd
from sklearn_drift.exceptions import BiasModelWarning
from sklearn_drift.inspection import ModelComparison, compare_models, compare_predictions
from sklearn_drift.persistence import restore
from tests.inspection.test_compare import BIAS, MODELS, TESTS, X, X_test, compare, y, y_test
from tests.toys import shortcut_data


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href", "onerror")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
@pytest.mark.parametrize("n_tests", [1, 3])
def test_markup_stays_text_in_the_page_the_notebook_and_the_plot(n_tests, tmp_path):
    markup = '"><script>{a}</script> $\\x$'
    tests = {f"{n}{markup}": (X_test, y_test, [f"s{markup}"] * 300) for n in range(n_tests)}
    found = compare({f"_{name}{markup}": model for name, model in MODELS.items()}, tests, seeds=[0])
    found.to_html(tmp_path / "page.html", title=markup, notes=markup)
    page = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
    for each in (page, Page(found._repr_html_())):
        assert "script" not in each.tags
        assert all(f"{start}{markup}" in each.text for start in ("0", "s", "_DRiFt"))
    assert [source[:11] for source in page.sources] == ["data:image/"] * max(n_tests - 1, 1)
    axes = np.ravel(found.plot())[0]
    axes.figure.canvas.draw()
    names = axes.get_yticklabels() if n_tests == 1 else axes.get_legend().get_texts()
    assert names[1].get_text() == f"_DRiFt{markup}"


def test_the_plot_puts_the_gain_against_the_cost():
    found = compare(seeds=[0])
    point = found.plot().containers[1].lines[0].get_xydata()[0]
    gains = found.summary.xs("DRiFt", level="model")["gain"]
    assert_allclose(point, [-gains["held out"], gains["shifted"]])


@pytest.fixture
def text_of(tmp_path, monkeypatch):
    monkeypatch.setattr("sklearn_drift.inspection._shared._page.find_spec", lambda name: None)

    def read(comparison):
        comparison.to_html(tmp_path / "page.html")
        return Page((tmp_path / "page.html").read_text(encoding="utf-8")).text

    return read


def test_the_page_stands_alone(text_of):
    found = compare(bias=BIAS, moved_threshold=True, tests={"held out": (X_test, y_test)})
    text, gains = text_of(found), found.summary.xs("DRiFt", level="model")["gain"]
    labels, counts = np.unique(y_test, return_counts=True)
    for part in (
        f"(\N{MINUS SIGN}{-gains.iloc[0]:.3f})",
        "The shortcut is the columns “3”, “4”, and “5”.",
        "Trained on 500 rows, with 3 seeds",
        f"300 rows. Classes: {labels[counts.argmax()]} ({counts.max() / 3:.3g}%)",
        f"always {labels[counts.argmax()]}{counts.max() / 300:.3f}",
        "weighted so that the shortcut says nothing",
        "in the 3 seeds of training",
        "predict one class more or less often",
    ):
        assert part in text


def test_the_page_opens_with_the_gain_and_the_cost_and_keeps_code_for_its_end(text_of):
    subtracted = sd.SubtractBiasClassifier(BIAS, LogisticRegression())
    tests = TESTS | {"shifted": shortcut_data(2000, rate=0, seed=3)[:2]}
    found = compare({"plain": MODELS["plain"], "<b>": subtracted}, tests, seeds=[0])
    words, _, code = " ".join(text_of(found).split()).partition("The code")
    (usual, cost), (shifted, gain) = found.summary["score"].to_numpy().reshape(2, 2)
    assert (
        f"“<b>” beats “plain” on “shifted”. Its accuracy there is {gain:.3f}, against "
        f"{shifted:.3f}. It loses on “held out”, where its accuracy is "
        f"{cost:.3f}, against {usual:.3f}."
    ) in words
    assert ("Classifier(" in words, "Classifier(" in code, "``" in words) == (False, True, False)
    worse = compare(tests={"held out": TESTS["held out"]}, seeds=[0])
    assert "No model clearly beats “plain”. “DRiFt” loses on" in " ".join(text_of(worse).split())


def test_the_page_says_when_nothing_is_clear_and_when_a_constant_does_better(text_of):
    gold, site = np.r_[np.arange(50) % 2, np.arange(50) > 2], ["a"] * 50 + ["ill"] * 50
    predicted = np.r_[gold[:50], np.arange(50) % 3 > 0]
    text = text_of(compare_predictions({"old": predicted, "new": predicted}, gold, slices=site))
    assert "Nothing is clear" in text
    assert "commonest answer on the slice “ill” of “test”" in text
    assert "always 10.940" in text


def test_each_metric_keeps_its_own_digits(text_of):
    gold = np.arange(60) * 100.5
    found = compare_predictions({"m": gold + 321}, gold, scoring=["r2", "neg_mean_absolute_error"])
    assert f"m{1 - 321**2 / gold.var():.3f}always" in text_of(found)
    assert "m\N{MINUS SIGN}321always" in text_of(found)


def test_the_page_claims_no_seeds_or_training_for_frozen_models(text_of):
    models = {C: FrozenEstimator(LogisticRegression(C=C).fit(X, y)) for C in (1, 0.001)}
    text = text_of(compare_models(models, None, None, {"t": (X_test, y_test)}, verbose=0))
    assert "test rows alone" in text
    assert "seeds" not in text
    assert "Trained on" not in text


def test_a_score_that_is_not_debiased_is_not_called_so(text_of):
    tests = {"t": (np.c_[X_test[:, :3], np.zeros((300, 3))], y_test)}
    with pytest.warns(BiasModelWarning, match="not debiased"):
        text = text_of(compare(tests=tests, bias=BIAS, seeds=[0]))
    assert "t (could not be debiased)" in text
    assert "no better than the class frequencies" in text
    assert "t, debiased" not in text


def test_a_fits_warning_reaches_the_page_through_filters_threads_and_the_cache(text_of, tmp_path):
    models = {"plain": sd.OffsetLogisticRegression(), "hasty": LogisticRegression(max_iter=1)}
    given = {"memory": str(tmp_path), "n_jobs": 2, "seeds": [0, 1]}
    with warnings.catch_warnings(action="ignore"), joblib.parallel_config("threading"):
        filters, quiet = list(warnings.filters), compare(models, **given)
        assert warnings.filters == filters
    with pytest.warns(ConvergenceWarning) as said:
        remembered = compare(models, **given | {"n_jobs": None})
    assert len(said) == 1
    for found in (quiet, remembered):
        before, _, after = text_of(found).partition("The models")[2].partition("hasty")
        assert ("failed to converge" in before, after.count("failed to converge")) == (False, 1)


@pytest.mark.parametrize("action", ["ignore", "always"])
def test_a_warning_is_kept_when_another_threads_job_starts_during_the_fit(action, text_of):
    has_begun, is_overtaken = threading.Event(), threading.Event()

    class Slow(LogisticRegression):
        def fit(self, X, y):
            has_begun.set()
            assert is_overtaken.wait(60)
            warnings.warn("Said late.", stacklevel=1)
            return super().fit(X, y)

    class Second(LogisticRegression):
        def fit(self, X, y):
            assert has_begun.wait(60)
            return super().fit(X, y)

    class Third(LogisticRegression):
        def fit(self, X, y):
            is_overtaken.set()
            return super().fit(X, y)

    models = {"slow": Slow(), "second": Second(), "third": Third()}
    recording = warnings.catch_warnings(record=True, action=action)
    with recording as shown, joblib.parallel_config("threading"):
        found = compare(models, n_jobs=2, seeds=[0])
    assert text_of(found).count("Said late.") == 1
    assert [str(each.message) for each in shown] == ["Said late."] * (action == "always")


def test_a_pickle_names_no_private_class_and_one_with_no_details_still_shows(text_of):
    found = compare(tests=dict.fromkeys("ab", TESTS["held out"]), seeds=[0], bias=BIAS)
    assert b"comparing" not in pickle.dumps(found)
    old = restore(ModelComparison, 3)
    old.__setstate__({name: getattr(found, name) for name in ("summary", "slices", "settings")})
    assert repr(old) == repr(found)
    assert len(old.plot()) == 3
    assert old.changed.empty
    assert "weighted so that the shortcut says nothing" in text_of(old)
