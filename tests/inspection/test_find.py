import pickle
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline

import sklearn_drift as sd
from benchmarks.experiments.planted_rows import planted, table, texts
from sklearn_drift.inspection import compare_models, find_shortcuts
from sklearn_drift.metrics import slice_report

COLUMNS = """kind where cues toward n_rows pull error_with error_without extra_errors p_value
harmful label_pull effect""".split()  # noqa: SIM905


def find(*given, **settings):
    return find_shortcuts(*given, **{"encoder": None, "verbose": 0} | settings)


def two_columns(positive):
    return np.c_[1 - positive, positive]


def reviews(n_rows, link, seed=0):
    """ "fine" is evidence. "monday" goes with the label as far as ``link`` says."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    chances = np.c_[0.2 + 0.6 * y, 0.3 + link * (y - 0.5), np.full((n_rows, 3), 0.5)]
    words = np.array(["fine", "Monday", "film", "seen", "here"])
    return ["a " + " ".join(words[said]) for said in rng.random((n_rows, 5)) < chances], y


@pytest.fixture(scope="module")
def main():
    model = make_pipeline(CountVectorizer(), sd.OffsetLogisticRegression())
    return model.fit(*reviews(1000, link=0.56))


@pytest.fixture(scope="module")
def found(main):
    return find(main, *reviews(1500, link=0, seed=1))


def test_a_word_is_found_removed_and_checked(main, found, tmp_path):
    summary, shifted = found.summary, reviews(1500, link=0, seed=1)
    assert summary.columns.tolist() == COLUMNS
    first = summary.loc[0, ["kind", "where", "cues", "toward", "harmful"]]
    assert first.tolist() == ["words", "text", ("monday",), 1, True]
    carries = np.array(["Monday" in text for text in shifted[0]])
    slices = found.slices(shifted[0], 0)
    assert slices.to_numpy().ravel().tolist() == carries.tolist()
    assert summary["n_rows"][0] == carries.sum()
    wrong = main.predict(shifted[0]) != shifted[1]
    assert (
        sorted(found.examples(0).index)
        == np.flatnonzero(wrong & carries & (shifted[1] == 0)).tolist()
    )

    drift = sd.ResidualFitClassifier(found.bias(0), clone(main), cv=2, memory=str(tmp_path))
    train = reviews(1000, link=0.56)
    search = GridSearchCV(drift, {"bias__estimator": [None, LogisticRegression()]}, cv=2)
    drift = search.fit(*train, sample_weight=np.ones(1000)).best_estimator_
    assert drift.score(*shifted) > main.score(*shifted) + 0.04
    both = found.slices(shifted[0], 0, 1)
    models = {"plain": FrozenEstimator(main), "DRiFt": FrozenEstimator(drift)}
    compared = compare_models(models, *train, {"new": (*shifted, both)}, seeds=[0], verbose=0)
    assert "0: monday" in compared.slices.to_string()
    report = slice_report(shifted[1], main.predict(shifted[0]), slices)
    assert report["accuracy"].iloc[0] == pytest.approx(
        1 - wrong[carries & (shifted[1] == 0)].mean()
    )


def test_pull_and_harm_have_their_closed_form():
    rng = np.random.default_rng(0)
    site, sign, y = rng.random((3, 8000)) < [[0.2], [0.5], [0.5]]
    flagged = np.where(y, True, rng.random(8000) < 0.1 + 0.5 * site)
    X = pd.DataFrame({"site": np.where(site, "north", "south"), "sign": sign})
    row = find(flagged, X, y).summary.iloc[0]
    assert (row.cues, row.toward) == (("site = north",), True)
    assert row[["pull", "error_with", "error_without"]].tolist() == pytest.approx(
        [0.25, 0.6, 0.1], abs=0.04
    )
    assert row.extra_errors == pytest.approx(0.5 * (site & ~y).sum(), rel=0.1)


@pytest.mark.parametrize("name", ["half flipped", "slice leaned on"])
def test_a_planted_conjunction_is_first_and_its_columns_are_not_listed(name):
    proba, X, y, rows, _ = planted(name, 0, 4000)
    found = find(proba, X, y)
    assert found.summary.loc[0, ["kind", "where", "harmful"]].tolist() == [
        "conjunction",
        "age & city",
        True,
    ]
    assert found.summary["toward"][0] == (None if name == "half flipped" else 1)
    assert np.mean(found.slices(X, 0).to_numpy().ravel() == rows) > 0.98
    assert set(found.summary["where"][1:]) == {"a", "b"}
    harmful = found.summary[found.summary["harmful"]]
    assert harmful["extra_errors"].is_monotonic_decreasing


def test_a_leak_does_no_harm_and_is_listed_once_by_its_pull():
    plain, _ = texts(np.random.default_rng(0), 600)
    y = np.arange(600) % 3 == 0
    X = [f"nntp host {text}" if has else text for text, has in zip(plain, y, strict=True)]
    found = find(y, X, y)
    (row,) = found.summary.itertuples()
    assert ({"nntp", "host"} <= set(" ".join(row.cues).split()), row.harmful) == (True, False)
    assert row.pull == pytest.approx(1, abs=0.05)
    assert "no errors" in repr(found)


def test_twin_columns_are_one_suspect_with_the_whole_pull():
    north = np.arange(900) % 3 == 0
    found = find(north, pd.DataFrame({"site": np.where(north, "n", "s"), "scanner": 1 * north}))
    assert found.summary["pull"].tolist() == [pytest.approx(1, abs=0.02)]
    assert "Nearly the same rows have" in found._repr_html_()


def test_labels_and_interventions_tell_a_lean_from_evidence(main, found):
    X, _ = reviews(1500, link=0, seed=1)
    summary = found.summary.set_index(found.summary["cues"].str[0])
    assert summary["label_pull"]["monday"] == pytest.approx(0, abs=0.05)
    assert summary["label_pull"]["fine"] == pytest.approx(0.6, abs=0.05)
    having = [text for text in X if "Monday" in text]
    without = [text.replace("Monday", "") for text in having]
    fall = (main.predict_proba(having) - main.predict_proba(without))[:, 1].mean()
    assert summary["effect"]["monday"] == pytest.approx(fall, abs=0.03)
    assert "no more than the labels do, within noise, on: 1." in repr(found)
    assert "This confirms" in found._repr_html_()
    assert "leans on it more than the labels" in found._repr_html_()


def test_the_gold_labels_lean_no_more_than_themselves():
    X, y = reviews(600, link=0.5)
    found = find(y, X, y)
    assert found.summary["label_pull"].tolist() == pytest.approx(found.summary["pull"].tolist())
    assert found.summary["effect"].isna().all()
    assert found._repr_html_().count("no more than the labels do") == len(found.summary) > 0


@pytest.mark.parametrize(
    "form", [lambda X: X.set_axis(X.index[::-1] // 2), pl.from_pandas, np.asarray]
)
def test_an_intervention_clears_a_column_that_only_goes_with_the_one_in_use(form):
    north, asked = np.arange(900) % 3 == 0, []
    X = pd.DataFrame({"site": np.where(north, "n", "s"), "scanner": 1 * north})

    def using(column):
        def model(rows):
            asked.append(len(rows))
            return two_columns(
                0.1 + 0.7 * np.isin(np.asarray(rows)[:, column].astype(str), ["n", "1"])
            )

        return find(model, form(X))

    results = sorted(map(using, [0, 1]), key=lambda each: each.summary["effect"][0])
    assert [each.summary["effect"][0] for each in results] == pytest.approx([0, 0.7])
    for text in (repr, lambda each: each._repr_html_()):
        assert ["does not confirm" in text(each) for each in results] == [True, False]
    assert sum(asked) <= 2 * 1.25 * 900


def test_the_effect_on_a_choice_is_the_lead_that_an_option_loses():
    rng = np.random.default_rng(0)
    options = np.where(rng.random((600, 2)) < 0.3, "yes sir", "yes mam")

    def judge(rows):
        return softmax([[2.0 * ("sir" in each) for each in row["options"]] for row in rows], axis=1)

    summary = find(judge, [{"options": row} for row in options.tolist()]).summary
    sir = summary[summary["cues"].map(lambda cues: "sir" in " ".join(cues))].iloc[0]
    assert sir["effect"] == pytest.approx(expit(2) - expit(-2))


def test_a_model_that_knows_only_its_own_rows_is_still_searched(main):
    X, y = reviews(600, link=0)
    known = main.predict_proba(X)
    found = find(lambda rows: known, X, y)
    assert ("monday",) in set(found.summary["cues"])
    assert "No effect was measured" in repr(found)


def test_without_y_there_is_pull_alone(main):
    found = find(main, reviews(600, link=0)[0])
    assert {("monday",), ("fine",)} <= set(found.summary["cues"])
    assert found.summary["pull"].is_monotonic_decreasing
    assert found.summary[COLUMNS[6:10]].isna().all(axis=None)
    assert not found.summary["harmful"].any()
    assert "Without y" in found._repr_html_()
    with pytest.raises(ValueError, match="Pass y"):
        found.examples(0)


def test_a_model_and_its_predictions_give_the_same(main, found):
    X, y = reviews(1500, link=0, seed=1)
    proba = main.predict_proba(X)
    forms = [
        FrozenEstimator(main),
        proba.tolist(),
        pd.DataFrame(proba[:, ::-1], columns=["1", "0"]),
    ]
    with ThreadPoolExecutor(3) as pool:
        for each in pool.map(lambda form: find(form, X, y), forms):
            pd.testing.assert_frame_equal(each.summary[COLUMNS[:-1]], found.summary[COLUMNS[:-1]])
    assert find(main.predict(X), X, y).summary["cues"][0] == ("monday",)


def test_errors_are_those_of_the_models_own_threshold(main):
    X, y = reviews(600, link=0)
    never = FixedThresholdClassifier(FrozenEstimator(main), threshold=1.0).fit(X, y)
    assert not find(never, X, y).summary["harmful"].any()


DATES = pd.date_range("2020-01-01", periods=600)
CELLS = {
    "gap": (lambda has: np.where(has, np.nan, np.arange(600) % 50), "c is missing"),
    "nullable": (
        lambda has: pd.Series(np.arange(600) % 7, dtype="Int64").mask(has),
        "c is missing",
    ),
    "category": (lambda has: pd.Categorical(np.where(has, "x", "y")), "c = x"),
    "range": (lambda has: np.arange(600), "c > 400"),
    "sevenths": (lambda has: np.where(has, 2, np.arange(600) % 12 / 7), "c > 1.58"),
    "date": (lambda has: DATES, "c > 2021-02-04"),
    "zoned": (lambda has: DATES.tz_localize("UTC"), "c > 2021-02-04"),
    "lists": (lambda has: [[int(each)] for each in has], "c = [1]"),
    "text": (
        lambda has: [f"n {n} {'urgent' * h}" if n else None for n, h in enumerate(has.tolist())],
        "urgent",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CELLS)
def test_each_kind_of_column_gives_a_readable_suspect(name):
    has, (cells, cue) = np.arange(600) > 400, CELLS[name]
    X = pd.DataFrame({"c": cells(has), "other": np.arange(600) % 2, "empty": None, "same": 1.5})
    X["infinite"] = np.resize([-np.inf, *range(20), np.inf], 600)
    y = has ^ (np.arange(600) % 7 == 0)
    found = find(has, X, y)
    number = found.summary.index[found.summary["cues"] == (cue,)].item()
    assert found.slices(X, number).to_numpy().ravel().tolist() == has.tolist()
    assert found.bias(number).fit(X, has).score(X, has) == 1
    assert cue.replace(">", "&gt;") in found._repr_html_()


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.set_axis(X.index[::-1] // 2),
        pl.from_pandas,
        pa.table,
        datasets.Dataset.from_pandas,
        np.asarray,
        lambda X: X.to_dict("records"),
        lambda X: X.to_numpy().tolist(),
    ],
)
def test_any_table_will_do(make_table, form):
    X, y = make_table(400)
    south = (X["site"] == "south").to_numpy()
    found = find(np.where(south, "ill", "well"), form(X), y)
    assert found.slices(form(X), 0).to_numpy().ravel().tolist() == south.tolist()
    assert found.bias(0).fit(form(X), south).score(form(X), south) == 1
    assert set(found.examples(0)["y_true"]) == {"well"}


@pytest.mark.slow
def test_pairs_have_words_by_side_length_and_overlap():
    rng = np.random.default_rng(0)
    evidence, claims = texts(rng, 1500)[0], texts(rng, 1500)[0]
    copied, here, there = rng.random((3, 1500)) < 0.2
    claims = np.where(copied, evidence, claims).astype(object) + np.where(here, " never", "")
    X = pd.DataFrame({"evidence": evidence + np.where(there, " never", "").astype(object)})
    X["claim"] = claims
    long = X["evidence"].str.len() > X["evidence"].str.len().quantile(0.8)
    found = find(two_columns(0.4 + 0.3 * copied - 0.3 * here + 0.2 * long), X)
    assert set(found.summary[["kind", "where"]].itertuples(index=False)) == {
        ("overlap", "pair"),
        ("words", "claim"),
        ("length", "evidence"),
    }
    number = found.summary.index[found.summary["kind"] == "words"]
    assert found.slices(X.to_numpy(), number).to_numpy().ravel().tolist() == here.tolist()
    assert found.bias().fit(X, copied).score(X, copied) > 0.95


def test_several_labels():
    X, y = reviews(1200, link=0)
    monday = np.array(["Monday" in text for text in X])
    Y = pd.DataFrame({"good": y, "spam": np.arange(1200) % 5 == 0, "never": False})
    found = find(Y.assign(spam=Y["spam"] | monday).iloc[:, ::-1], X, Y)
    row = found.summary.iloc[0]
    assert (row.cues, row.toward, row.error_with, row.error_without) == (("monday",), "spam", 1, 0)
    assert row.extra_errors == len(found.examples(0)) == (monday & ~Y["spam"]).sum()
    assert all("spam" in labels for labels in found.examples(0)["y_pred"])
    assert found.bias(0).fit(X, Y).predict_proba(X).shape == (1200, 3)
    assert "gives that label" in found._repr_html_()


def test_a_regressors_pull_is_in_the_units_of_y():
    rng = np.random.default_rng(0)
    X = table(rng, 1500)[0][["a", "member"]].assign(member=rng.random(1500) < 0.2)
    y = X["a"] + rng.normal(size=1500)
    found = find(LinearRegression().fit(X, y + 3 * X["member"]), X, y)
    row = found.summary.iloc[0]
    assert (row.cues, row.toward, row.harmful) == (("member = True",), "higher", True)
    assert row.pull == pytest.approx(3, abs=0.2)
    sd.ReweightRegressor(found.bias(0), LinearRegression()).fit(X, y + 3 * X["member"])
    assert "DebiasSearchCV(found.bias(0), main)" in found._repr_html_()


@pytest.mark.slow
def test_choices_have_style_and_the_options_words():
    rng = np.random.default_rng(0)
    counts = np.resize([2, 3], 900)
    options = np.array(texts(rng, 2700)[0], object).reshape(900, 3)
    polite = rng.random((900, 3)) < 0.2
    options += np.where(polite, " sir", "")
    raw = 2 * np.log(np.vectorize(len)(options)) + 3 * polite + [1.5, 0, 0]
    proba = softmax(np.where(np.arange(3) < counts[:, None], raw, -np.inf), axis=1)
    X = [{"prompt": "Q", "options": list(row[:n])} for row, n in zip(options, counts, strict=True)]
    y = rng.integers(counts)
    found = find(proba, X, y)
    harmful = found.summary[found.summary["harmful"] & (found.summary["toward"] == "chosen")]
    assert set(harmful["kind"]) == {"length", "words", "position"}
    (number,) = found.summary.index[found.summary["cues"] == ("sir",)]
    split = [0 < row[:n].sum() < n for row, n in zip(polite, counts, strict=True)]
    assert found.slices(X, number).to_numpy().ravel().tolist() == split
    wrong = found.examples(number).iloc[0]
    assert not wrong["options"][wrong["y_true"]].endswith("sir")
    chosen = proba.argmax(axis=1)
    drift = sd.ResidualFitClassifier(found.bias(), sd.LinearChoice(), cv=2).fit(X, chosen)
    assert drift.bias_.score(X, chosen) > 0.85
    assert "<mark>sir</mark>" in found._repr_html_()


def test_words_of_like_meaning_are_one_theme():
    rng = np.random.default_rng(0)
    words = rng.choice(["red", "green", "blue", "dog", "cat", *[""] * 20], 1500)
    X = [f"{word} {text}" for word, text in zip(words, texts(rng, 1500)[0], strict=True)]
    proba = two_columns(expit(2.0 * (words != "") + rng.normal(0, 0.3, 1500)))
    themes = find_shortcuts(proba, X, verbose=0).summary["cues"]
    assert sorted(map(sorted, themes)) == [["blue", "green", "red"], ["cat", "dog"]]


def test_an_encoder_that_cannot_be_loaded_is_reported(main, tmp_path):
    with pytest.warns(UserWarning, match="not grouped by meaning"):
        found = find(main, *reviews(600, link=0), encoder=str(tmp_path))
    assert ("monday",) in set(found.summary["cues"])
    assert "could not be loaded" in repr(found)


@pytest.mark.parametrize("X", [["a b", "c"] * 4, ["", ""] * 4, [[1.0], [1.0]] * 4])
def test_too_few_rows_are_said_to_show_nothing(X, tmp_path):
    found = find([0, 1, 1, 0] * 2, X, [0, 1] * 4, groups=[0, 1, 2, 3] * 2)
    assert found.summary.empty
    assert found.summary.columns.tolist() == COLUMNS
    for said in ("only 8 rows", "only 2 of the groups", "the model's errors", "not trained on"):
        assert said in repr(found)
    found.to_html(tmp_path / "page.html")
    assert not found.plot().patches
    assert found.slices(X).shape == (8, 0)
    with pytest.raises(ValueError, match="No suspect"):
        found.bias()


def test_users_text_stays_text(tmp_path):
    has = np.arange(600) % 3 == 0
    notes = [f"<script>{n}</script> " + "$x$ zebra" * h for n, h in enumerate(has.tolist())]
    X = pd.DataFrame({"<u>": notes, "<i>": np.where(np.arange(600) % 4, "$_$", "<img>")})
    labels = np.array(["<b>", "<s>"])
    found = find(labels[1 * (has | (X["<i>"] == "<img>"))], X, labels[np.arange(600) // 300])
    found.to_html(tmp_path / "page.html", title="<a>")
    page, tags, parser = (tmp_path / "page.html").read_text("utf-8"), set(), HTMLParser()
    parser.handle_starttag = lambda name, attributes: tags.add(name)
    parser.feed(page)
    assert tags.isdisjoint({"script", "u", "i", "img", "b", "s", "a"})
    for shown in ("<mark>zebra</mark>", "&lt;script&gt;", "found.bias(0)", "extra errors"):
        assert shown in page
    ax = found.plot()
    ax.figure.canvas.draw()
    assert [bar.get_width() for bar in ax.patches] == found.summary["pull"].tolist()


def test_the_result_and_its_bias_model_pickle_by_public_paths(found):
    X, y = reviews(100, link=0.5)
    bias = found.bias(0).fit(X, y)
    stored = pickle.dumps((found, bias))
    assert b"finding" not in stored
    loaded, loaded_bias = pickle.loads(stored)
    assert loaded._repr_html_() == found._repr_html_()
    assert (loaded_bias.predict_proba(X) == bias.predict_proba(X)).all()
    with pytest.raises(ValueError, match="99 is not among"):
        loaded.bias(99)


def test_a_bias_model_prints_as_its_cues_however_it_was_copied(found, main, tmp_path):
    X, y = reviews(300, link=0.5)
    bias = found.bias(0)
    for each in (bias, clone(bias), pickle.loads(pickle.dumps(bias))):
        assert repr(each) == "BiasModel(extractor=SuspectExtractor(suspects=[<monday>]))"
    models = {"plain": main, "DRiFt": sd.ResidualFitClassifier(bias, main)}
    given = {"seeds": [0], "memory": str(tmp_path), "verbose": 0}
    compare_models(models, X, y, {"same": (X, y)}, **given).to_html(tmp_path / "page.html")
    assert "[&lt;monday&gt;]" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_progress_is_shown(main, capsys):
    find(main, *reviews(50, link=0), verbose=1)
    assert "Testing the suspects" in capsys.readouterr().err


FOUR = ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (LogisticRegression(), np.zeros((4, 201)), None, "limit is 200"),
        (LogisticRegression(), np.zeros((4, 2)), None, "not fitted"),
        ([0] * 4, np.full((4, 2, 2), -3.0), None, "No column of X can be searched"),
        ([0] * 4, csr_array(np.eye(4)), None, "sparse matrix"),
        ([0] * 4, ["a", None, "c", "d"], None, "Row 1 of X"),
        ([0] * 3, FOUR, None, "3 predictions for 4 rows"),
        ([0] * 4, FOUR, [0, 1], "y has 2"),
        ([0, 1] * 2, FOUR, ["x", "y"] * 2, "cannot be matched"),
        ([0.2, 0.9] * 2, FOUR, list("abca"), "two classes in y"),
        ([[2.0, -1.0]] * 4, FOUR, [0, 1] * 2, "probabilities"),
        ([[0.2, 0.3, 0.5]] * 4, FOUR, [0, 1] * 2, "one column of probabilities"),
        ([0, 1] * 2, FOUR, [[0, 1]] * 4, "a column for each"),
        ([{"label": "a", "score": 0.9}] * 4, FOUR, None, "a label or a number"),
        (LogisticRegression, FOUR, None, "with predict"),
        ([0], ["a"], [0], "cannot be split"),
    ],
)
def test_bad_input_is_named(model, X, y, message):
    with pytest.raises(ValueError, match=message):
        find(model, X, y)
