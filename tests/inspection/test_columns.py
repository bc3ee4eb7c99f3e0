"""Kinds of column: each is read, or named as skipped, by the search, the audit and reliance."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from sklearn_drift.feature_extraction import TermsExtractor
from sklearn_drift.inspection import audit_bias, shortcut_reliance
from tests.inspection.test_find import find, two_columns

N = 800
HAS = np.arange(N) > 600
Y = HAS ^ (np.arange(N) % 9 == 0)
DATES = pd.Series(pd.date_range("2020-01-01", periods=N))
RNG = np.random.default_rng(0)
LETTERS = ["".join(row) for row in RNG.choice(list("天气很好今我们去公园看书吃饭喝茶"), (N, 10))]
RATED = [f"comment number {n // 8} is {'rude' if h else 'calm'} indeed" for n, h in enumerate(HAS)]
CELLS = {
    "decimals": ([Decimal(n) / 8 for n in range(N)], "number"),
    "fractions as text": ([str(n / 8) for n in range(N)], "number"),
    "ISO dates": (DATES.dt.strftime("%Y-%m-%d"), "date"),
    "day first": (DATES.dt.strftime("%d/%m/%Y %H:%M"), "date"),
    "month names": (DATES.dt.strftime("%b %d, %Y"), "date"),
    "durations": (DATES - DATES[0], "date"),
    "periods": (DATES.dt.to_period("D"), "date"),
    "times of day": ([datetime.time(n // 60, n % 60) for n in range(N)], "date"),
    "Chinese": (
        [text + "猫了"[1 - h] for text, h in zip(LETTERS, HAS.tolist(), strict=True)],
        "text",
    ),
    "repeated texts": (RATED, "text"),
    "half an emoji": (pd.Series([f"{text} \ud83d" for text in RATED], dtype=object), "text"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CELLS)
def test_cells_as_files_and_databases_give_them_are_searched_and_audited(name):
    cells, kind = CELLS[name]
    X = pd.DataFrame({"c": cells, "other": np.arange(N) % 2})
    found = pickle.loads(pickle.dumps(find(HAS, X, Y)))
    assert found.columns.loc["c", ["kind", "skipped"]].tolist() == [kind, ""]
    assert found.columns["pull"].tolist() == pytest.approx([1, 0], abs=0.1)
    assert abs(np.corrcoef(found.slices(X, 0).iloc[:, 0], HAS)[0, 1]) > 0.98
    assert found.bias(0).fit(X, HAS).score(X, HAS) > 0.98
    assert "Read as" in found._repr_html_()
    audit = audit_bias(X, Y, cv=2)
    assert (audit.columns["kind"]["c"], audit.summary["auc"].max() > 0.75) == (kind, True)


def test_what_is_skipped_is_named_everywhere():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": [f"u{n}" for n in range(N)], "vector": list(rng.normal(size=(N, 3)))})
    X = X.assign(site=HAS, secret=HAS)
    given = {"kinds": {"secret": "ignore"}}
    for result in (find(HAS, X, Y, **given), audit_bias(X, Y, cv=2, **given)):
        assert set(result.columns.index[result.columns["skipped"] != ""]) == set(X) - {"site"}
        for shown in (repr(result), result._repr_html_()):
            assert all(f"Skipped {name}: " in shown for name in ("id", "vector", "secret"))
    assert list(shortcut_reliance(lambda X: X["site"], X, **given).index) == [
        "id",
        "vector",
        "site",
    ]


@pytest.mark.parametrize(
    ("X", "kinds", "message"),
    [
        ({"v": list(RNG.normal(size=(4, 3)))}, None, "No column of X can be searched.*ndarray"),
        ({"d": ["01/02/2024", "03/04/2024"] * 2}, None, "day or the month first"),
        ({"a": list("12x4")}, "number", "Row 2 of X, column 'a'"),
        ({"a": range(4)}, {"b": "text"}, "kinds names 'b'"),
        ({"a": range(4)}, "words", "A kind of column is one of"),
        ({"chosen": list("abcd"), "rejected": list("efgh")}, None, "as_choices"),
    ],
)
def test_what_cannot_be_read_is_refused(X, kinds, message):
    with pytest.raises(ValueError, match=message):
        find([0, 1] * 2, pd.DataFrame(X), kinds=kinds)


def test_whole_numbers_that_are_ids_are_read_so_and_ranked_whole():
    rng = np.random.default_rng(0)
    store, age = rng.integers(1000, 1200, 4000), rng.integers(18, 80, 4000)
    p = 0.2 + 0.5 * (np.random.default_rng(1).random(1200) < 0.45)[store] + age / 400
    X = pd.DataFrame({"age": age, "store": store, "noise": rng.integers(200, size=4000)})
    columns = find(two_columns(p), X).columns
    assert columns["kind"].to_dict() == {"store": "category", "age": "number", "noise": "number"}
    assert columns["pull"].tolist() == pytest.approx([0.5, 0.08, 0], abs=0.04)
    assert find(two_columns(p), X, kinds="number").columns["pull"].max() < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, lambda X: pd.DataFrame(X).to_dict("records")]
)
def test_a_column_beside_a_pair_is_searched_and_one_of_labels_is_not(form):
    rng = np.random.default_rng(0)
    claim, evidence = ([" ".join(row) for row in rng.choice(list("abcdef"), (N, 5))] for _ in "12")
    X = form({"claim": claim, "site": np.where(HAS, "n", "s"), "evidence": evidence, "label": Y})
    found = find(HAS, X, Y)
    assert found.summary["where"].tolist() == ["site"]
    assert "Skipped label" in repr(found)
    assert found.slices(X, 0).to_numpy().sum() in (HAS.sum(), (~HAS).sum())
    assert set(audit_bias(X, Y, cv=2).summary.index) == {"HypothesisOnly", "WordOverlap", "site"}


def test_a_column_beside_choices_can_be_a_place_of_errors():
    rng = np.random.default_rng(0)
    X = [{"options": ["a", "b"], "source": "web" if has else "book"} for has in HAS]
    y = rng.integers(2, size=N)
    found = find(np.where(HAS, 1 - y, y), X, y)
    assert found.summary.loc[0, ["cues", "toward", "harmful"]].tolist() == [
        ("source = web",),
        None,
        True,
    ]
    assert found.slices(X, 0).to_numpy().ravel().tolist() == HAS.tolist()
    with pytest.raises(ValueError, match="no offset can remove"):
        found.bias(0)


def test_two_columns_of_categories_are_no_pair():
    rng = np.random.default_rng(0)
    X = np.c_[np.where(HAS, "north", "south"), rng.choice(["f", "m"], N)]
    assert list(audit_bias(X, Y, cv=2).summary.index) == ["x0", "x1"]
    assert "WordOverlap" in audit_bias(X, Y, kinds="text", cv=2).summary.index


def test_the_audit_sees_a_band_of_values():
    rng = np.random.default_rng(0)
    hour = rng.uniform(0, 24, N)
    assert audit_bias(pd.DataFrame({"hour": hour}), abs(hour - 12) < 6).summary["auc"].item() > 0.95


def test_new_rows_are_read_as_the_suspects_kind_or_refused():
    X = pd.DataFrame({"code": np.arange(N) % 3, "name": (np.arange(N) % 2).astype(str)})
    found = find(2 * (X["code"] == 1) + 1.5 * (X["name"] == "1"), X)
    code, name = (found.summary.index[found.summary["where"] == each] for each in X)
    assert found.slices(X.astype(str), code).equals(found.slices(X, code))
    with pytest.raises(ValueError, match="another type"):
        found.slices(X.astype(int), name)


@pytest.mark.slow
@pytest.mark.parametrize("word", ["东北", "西安市", "北京大学"])
def test_a_chinese_word_is_found_whole(word):
    rng = np.random.default_rng(0)
    has, others = rng.random(3000) < 0.1, rng.choice(["东西", "北京", "大学", "市", "今晚"], 3000)
    X = [LETTERS[n % N] + (word if has[n] else others[n]) + LETTERS[-n % N] for n in range(3000)]
    found = find(has, X)
    assert found.slices(X, 0).to_numpy().ravel().tolist() == has.tolist()
    assert found.summary["cues"][0][0] == word


def test_turkish_capitals_match_and_its_two_small_letters_stay_apart():
    texts = ["İşçi geldi.", "KADIN GELDİ.", "kadin", "BIG"]
    found = TermsExtractor(["işçi", "kad\u0131n", "big"]).fit_transform(texts).toarray()
    assert found.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 1]]


def test_terms_are_changed_in_any_column_of_texts():
    X = pd.DataFrame({"comment": RATED, "n": range(N)})
    found = shortcut_reliance(
        lambda X: X["comment"].str.contains("rude"), X, terms=["rude"], how="delete"
    )
    assert found.loc["terms", ["n_rows", "changed"]].tolist() == [HAS.sum(), 1]


def test_a_model_of_length_alone_is_not_blamed_on_frequent_words():
    rng = np.random.default_rng(0)
    words, chances = ["the", "and", *(f"w{n}" for n in range(100))], [0.1, 0.1, *[0.008] * 100]
    X = [
        " ".join(rng.choice(words, n, p=chances))
        for n in 1 + rng.lognormal(3.5, 1.2, N).astype(int)
    ]
    assert find(np.log(list(map(len, X))), X).summary["kind"].tolist() == ["length"]


def test_the_page_cites_a_frames_index():
    X = pd.DataFrame({"site": HAS}, pd.Index(np.arange(N) + 7000, name="customer"))
    found = find(HAS, X, Y)
    first = found.examples(0).index[0]
    assert f"customer {first + 7000}, at position {first}" in found._repr_html_()
