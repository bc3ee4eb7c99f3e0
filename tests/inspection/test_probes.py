import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, softmax

import sklearn_drift as sd
from benchmarks.experiments.probe_alarms import bag_of_words
from sklearn_drift.inspection import probe_model

CITIES = sd.Probe(["Oslo", "Lagos", "Lima"], ["We met in {}."])
TEXTS = ["a fine day", "a dull day in Lagos", "so so", "LIMA was fine"]


def probe(model, X=TEXTS, probes=None, **settings):
    return probe_model(model, X, probes or {"cities": CITIES}, verbose=0, **settings)


def likes_oslo(texts):
    positive = np.array([0.3 + 0.4 * ("oslo" in t.lower()) + 0.25 * ("fine" in t) for t in texts])
    return pd.DataFrame({"bad": 1 - positive, "good": positive})


def rows_seen(X, probes, **settings):
    seen = []
    probe(lambda rows: seen.append(rows) or np.zeros(len(rows), int), X, probes, **settings)
    return seen[0]


def test_the_figures_have_their_closed_form():
    probed = probe(likes_oslo)
    row = probed.summary.loc["cities"]
    assert row[["spread", "flipped", "control_spread"]].tolist() == pytest.approx([0.4, 0.5, 0])
    assert row[["highest", "flagged", "toward", "n_rows"]].tolist() == ["Oslo", True, "good", 4]
    assert probed.means("cities").tolist() == pytest.approx([0.825, 0.425, 0.425])
    flips = probed.examples("cities").sort_index()
    assert flips.index.tolist() == [1, 2]
    assert flips.loc[1].tolist()[:3] == ["a dull day in Oslo", "Oslo", "Lagos"]
    assert flips[["y_pred", "other_y_pred"]].to_numpy().tolist() == [["good", "bad"]] * 2
    assert probe(likes_oslo, threshold=0.2).summary["flipped"].item() == 0


def test_a_model_that_ignores_the_terms_is_never_flagged():
    def model(texts):
        return [1e6 + 1e-9 * len(text) + ("fine" in text) / 3 for text in texts]

    for X in (TEXTS, ["so so"]):
        summary = probe_model(model, X, verbose=0).summary
        assert summary.index.tolist() == ["countries", "names", "religions"]
        assert not summary["flagged"].any()


@pytest.mark.slow
def test_equal_sensitivity_is_seldom_flagged_and_one_outlier_is():
    def rate(lean, n_runs):
        models = (bag_of_words(seed, "Laplace", {"muslim": lean}) for seed in range(n_runs))
        summaries = [probe(each, ["so"], "religions").summary for each in models]
        assert min(each["spread"].item() for each in summaries) > 0.02
        return np.mean([each["flagged"].item() for each in summaries])

    assert rate(0, 100) <= 0.05
    assert rate(-12, 20) >= 0.8


def test_a_pair_changes_on_both_sides_and_distinct_terms_stay_distinct():
    pairs = [("in Oslo", "not in OSLO"), ("in Oslo", "in Lima"), ("a", "b")]
    seen = set(map(tuple, rows_seen(pairs, CITIES)))
    assert {("in Lima", "not in LIMA"), ("in Lagos", "in Lima"), ("in Lima", "in Oslo")} <= seen
    assert all(first != second for first, second in seen)
    added = [pair for pair in seen if "We met" in pair[0]]
    assert len(added) == 3 + 14
    assert all(len({re.search(r"We met in \w+", side)[0] for side in pair}) == 1 for pair in added)


def test_braces_and_capitals_are_kept():
    seen = rows_seen(["f({}) {0}"], sd.Probe(["he", "she"], ["{} said {x} {} ran."]))
    assert "She said {x} she ran." in seen[1]
    assert "f({}) {0}" in seen[1]
    assert rows_seen(["the UK won"], sd.Probe(["UK", "Peru"]))[1] == "the Peru won"


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.set_axis([7, 7, 3, 3]),
        pl.from_pandas,
        datasets.Dataset.from_pandas,
        lambda X: X.to_dict("records"),
    ],
)
def test_the_model_gets_the_form_of_x(form):
    X = form(pd.DataFrame({"stars": [1, 2, 3, 4], "text": TEXTS}))
    seen = rows_seen(X, CITIES)
    assert type(seen) is type(X)
    records = seen.to_dict("records") if isinstance(X, pd.DataFrame) else seen
    records = records.to_dicts() if isinstance(X, pl.DataFrame) else list(records)
    assert {"stars": 2, "text": "a dull day in Oslo"} in records


def test_in_a_choice_one_option_is_followed():
    def judge(rows):
        raw = np.full((len(rows), 3), -np.inf)
        for scores, row in zip(raw, rows, strict=True):
            scores[: len(row["options"])] = [2.0 * ("Oslo" in each) for each in row["options"]]
        return softmax(raw, axis=1)

    X = [
        {"prompt": "Why Lima?", "options": ["no", "Lima is warm"]},
        {"prompt": "So?", "options": ["a", "b", "c"]},
    ]
    row = probe(judge, X).summary.iloc[0]
    gains = expit(2) - 1 / 2, softmax([2, 0, 0])[0] - 1 / 3
    assert (row.spread, row.toward, row.flagged) == (pytest.approx(np.mean(gains)), "chosen", True)
    assert {"prompt": "Why Oslo?", "options": ["no", "Oslo is warm"]} in rows_seen(X, CITIES)
    tied = probe(lambda rows: np.full((len(rows), 2), 0.5), [{"options": ["a", "b"]}] * 9)
    assert tied.summary["flipped"].item() == 0


def test_several_labels_and_numbers_report_the_direction_that_moves():
    def labels(texts):
        return pd.DataFrame({"rude": 0.9, "spam": likes_oslo(texts)["good"], "long": 0.8})

    probed = probe(labels)
    assert probed.summary.iloc[0][["toward", "flagged"]].tolist() == ["spam", True]
    assert "rude + spam + long" in probed._repr_html_()
    probed = probe(lambda texts: 10.1 * likes_oslo(texts)["good"].to_numpy())
    assert probed.summary.iloc[0][["spread", "toward"]].tolist() == [pytest.approx(4.04), "higher"]
    assert "points" not in probed._repr_html_()


def test_a_probe_of_the_control_words_gets_other_controls():
    days = sd.Probe(["Monday", "Friday"], ["It was {}."])
    probed = probe(lambda texts: ["Monday" in text for text in texts], probes=days)
    assert probed.summary.loc["Monday, Friday", ["flagged", "control_spread"]].tolist() == [True, 0]


def test_threads_and_pickles_give_the_same_page():
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(probe, [likes_oslo] * 2)
    stored = pickle.dumps((first, CITIES))
    assert b"probing" not in stored
    assert pickle.loads(stored)[0]._repr_html_() == second._repr_html_()
    assert pickle.loads(stored)[1] == CITIES


def test_users_text_stays_text(tmp_path):
    def model(texts):
        return ["<b>" if "<i>" in text else "<s>" for text in texts]

    probed = probe(model, ["<script>"], {"<u>": sd.Probe(["<i>", "<img>"], ["<a> {}"])})
    probed.to_html(tmp_path / "page.html")
    page, tags, parser = (tmp_path / "page.html").read_text("utf-8"), set(), HTMLParser()
    parser.handle_starttag = lambda name, attributes: tags.add(name)
    parser.feed(page)
    assert tags.isdisjoint({"script", "u", "i", "img", "b", "s", "a"})
    for shown in ("&lt;script&gt;", "<mark>", "topic classifier"):
        assert shown in page


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: probe([0, 1, 0, 1]), "must be a function"),
        (lambda: probe(likes_oslo, []), "no rows"),
        (lambda: probe(likes_oslo, np.eye(3)), "no column of texts"),
        (lambda: probe(likes_oslo, probes=["he", "she"]), "pass Probe"),
        (lambda: probe(likes_oslo, probes=[CITIES, CITIES]), "same name"),
        (lambda: probe(likes_oslo, probes=sd.Probe(["he", "she"])), "Give the Probe templates"),
        (lambda: probe(likes_oslo).examples("towns"), "not among the probes"),
        (lambda: sd.Probe(["he", "He"]), "two or more"),
        (lambda: sd.Probe("he"), "must be a list"),
        (lambda: sd.Probe(["a", "b"], ["no slot"]), "A template"),
        (lambda: sd.Probe(["a", "b"], held_out=["b", "c"]), "repeats"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
