from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import coo_array

from sklearn_drift.feature_extraction import ColumnsExtractor

DATA = {
    "site": ["b", "a", None, "a"],
    "ward": [1, 3, None, 2],
    "dose": [0.5, None, 1.5, 1.0],
    "flag": [True, False, None, True],
}
Z = 1.5**0.5
EXPECTED = [
    [0, 1, 0, -Z, 1, 0, 0, 0, -Z, 0, 0, 1, 0],
    [1, 0, 0, Z, 0, 0, 1, 0, 0, 1, 1, 0, 0],
    [0, 0, 1, 0, 0, 0, 0, 1, Z, 0, 0, 0, 1],
    [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0],
]
ROWS = list(zip(*DATA.values(), strict=True))
TABLES = {
    "pandas": pd.DataFrame(DATA, index=[7, 7, 2, 0]),
    "nullable": pd.DataFrame(DATA).convert_dtypes(),
    "arrow-backed": pd.DataFrame(DATA).convert_dtypes(dtype_backend="pyarrow"),
    "categorical": pd.DataFrame(DATA).astype({"site": "category"}),
    "object": pd.DataFrame(DATA, dtype=object),
    "polars": pl.DataFrame(DATA).with_columns(pl.col("site").cast(pl.Categorical)),
    "arrow": pa.table(DATA),
    "records": [dict(zip(DATA, row, strict=True)) for row in ROWS],
    "rows": ROWS,
    "array": np.array(ROWS, dtype=object),
}


def features(columns, train, test=None):
    extractor = ColumnsExtractor(columns).fit(train)
    return extractor.transform(train if test is None else test).toarray()


@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_gives_the_features_worked_out_beforehand(kind):
    assert_allclose(features([0, 1, 2, 3], TABLES[kind]), EXPECTED)
    assert_allclose(features([0, 1, 2, 3], TABLES["pandas"], TABLES[kind]), EXPECTED)


def test_features_are_named():
    names = ColumnsExtractor(["ward", "dose"]).fit(TABLES["nullable"]).get_feature_names_out()
    wards = ["ward", "ward=1", "ward=2", "ward=3", "ward is missing"]
    assert names.tolist() == [*wards, "dose", "dose is missing"]


def test_columns_are_found_by_name_wherever_they_stand():
    table = TABLES["pandas"]
    assert_allclose(features(list(DATA), table, table.iloc[:, ::-1].assign(more=1)), EXPECTED)


def test_unseen_values_are_in_no_category_and_within_the_range_seen():
    train = pd.DataFrame({"site": ["a", "b"], "id": [1, 3]})
    test = pd.DataFrame({"site": ["z", None], "id": [10**9, None]})
    assert_allclose(features(["site", "id"], train, test), [[0, 0, 1, 0, 0], [0] * 5])


def test_a_categorical_of_integers_is_not_a_number():
    assert_allclose(features("id", pd.Series([5, 9], name="id", dtype="category")), np.eye(2))


@pytest.mark.parametrize("max_ids", [None, 0])
@pytest.mark.parametrize(
    "column",
    [
        np.float32([0.1, np.nan, 2]),
        np.array([1, np.nan, 1]),
        np.uint64([1, 2, 2]) + np.uint64(2**60),
        np.full(3, np.nan),
        np.full(3, np.inf),
    ],
    ids=str,
)
def test_a_numpy_column_gives_what_its_cells_do_as_objects(column, max_ids):
    found, expected = (ColumnsExtractor(0, max_ids=max_ids) for _ in range(2))
    features = found.fit_transform(column), expected.fit_transform(column.astype(object))
    assert_allclose(*(each.toarray() for each in features))
    assert (found.categories_, found.scales_) == (expected.categories_, expected.scales_)


def test_long_ids_with_gaps_stay_distinct():
    table = pl.DataFrame({"id": [2**60, 2**60 + 1, None]})
    assert_allclose(features("id", table)[:, 1:], np.eye(3))


def test_dates_are_numbers_and_categories_whichever_library_holds_them():
    days = [date(2020, 1, 1), date(2020, 1, 3), None]
    train, test = pd.DataFrame({"day": pd.to_datetime(days)}), pl.DataFrame({"day": days})
    assert_allclose(features("day", train, test), [[-1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]])


@pytest.mark.parametrize("X", [np.array([1.5, 2.5]), coo_array([[0, 1.5], [0, 2.5]])])
def test_one_column_and_sparse_matrices_are_read(X):
    assert_allclose(features(-1, X), [[-1], [1]])


@pytest.mark.parametrize("column", [[np.nan] * 2, [0.5] * 2, [np.inf, 0.5], [np.inf] * 2])
def test_a_degenerate_column_gives_finite_features(column):
    encoded = features(0, np.array(column))
    assert encoded.shape == (2, 1)
    assert np.abs(encoded).max() <= 1


@pytest.mark.parametrize(
    ("columns", "X", "message"),
    [
        ("sight", TABLES["pandas"], "no column 'sight'.*'site'"),
        ("site", np.eye(2), "no names"),
        (2, np.eye(2), "no column 2"),
        ([], np.eye(2), "columns must"),
        ([True, False], np.eye(2), "columns must"),
        (0, np.zeros((2, 2, 2)), "table"),
        ("a", pd.DataFrame([[1, 2]], columns=["a", "a"]), "several columns"),
        ("a", pd.DataFrame({"a": ["x", [1]]}), "Row 1 .* list"),
    ],
)
def test_bad_columns_are_refused(columns, X, message):
    with pytest.raises(ValueError, match=message):
        ColumnsExtractor(columns).fit(X)


def test_text_in_a_column_of_numbers_is_refused():
    with pytest.raises(ValueError, match=r"Row 1 .* 'age'.* numbers in training"):
        features("age", pd.DataFrame({"age": [1, 2]}), pd.DataFrame({"age": [1, "old"]}))


def test_positions_are_refused_in_a_table_of_another_width():
    with pytest.raises(ValueError, match=r"2 features.* expecting 3"):
        features(1, np.eye(3), np.eye(2))
