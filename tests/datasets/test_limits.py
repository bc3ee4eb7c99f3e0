import csv
import gzip
import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from sklearn_drift.datasets import load_nli

from .files import HEADER, ROWS, delimited, read, save, save_table, unquoted


@pytest.fixture
def peak_bytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet", ".arrow"])
def test_a_text_may_have_a_million_characters_and_no_more(tmp_path, suffix):
    path, longest = tmp_path / f"a{suffix}", "😀" * 1_000_000
    assert read(save(path, [HEADER, (longest, "h", "a")])) == [(longest, "h", "a")]
    with pytest.raises(ValueError, match=r"(line|row) [23]: .*limit .* 1,000,000"):
        load_nli(save(path, [HEADER, ROWS[0], (longest + "!", "h", "a")]))


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".arrow", ".feather", ".xlsx"])
def test_max_bytes_counts_what_a_file_expands_to(tmp_path, suffix):
    path = save(
        tmp_path / f"a{suffix}", [HEADER, *[(f"{'a' * 10_000}{n}", "h", "y") for n in range(50)]]
    )
    assert len(read(path, max_bytes=600_000)) == 50
    with pytest.raises(ValueError, match=r"more than 400,000 bytes.*max_bytes"):
        load_nli(path, max_bytes=400_000)


@pytest.mark.parametrize("suffix", [".parquet", ".arrow"])
def test_max_bytes_counts_each_use_of_a_stored_text(tmp_path, suffix):
    texts = pa.array(["a" * 10_000] * 1000).dictionary_encode()
    path = save_table(tmp_path / f"a{suffix}", pa.table({"premise": texts, "hypothesis": texts}))
    with pytest.raises(ValueError, match="max_bytes"):
        load_nli(path, max_bytes=15_000_000)


def test_compressed_file_past_the_limit_is_refused_before_rows_are_kept(write, peak_bytes):
    block = gzip.compress(b"premise,hypothesis\n" + b"some text,more text\n" * 50_000)
    with pytest.raises(ValueError, match="max_bytes"):
        load_nli(write("a.csv.gz", block * 100), max_bytes=50_000_000)
    assert peak_bytes() < 10_000_000


@pytest.mark.parametrize("megabytes", [40, 1000])
def test_endless_line_is_refused_without_being_held(write, peak_bytes, megabytes):
    with pytest.raises(ValueError, match="a row is over the limit"):
        load_nli(write("a.jsonl.gz", gzip.compress(b"a" * 2**20) * megabytes))
    assert peak_bytes() < 100_000_000


def test_json_nesting_is_limited_and_brackets_in_text_do_not_count(write):
    def nested(depth):
        pair = json.dumps({"premise": '\\"' + "[" * 500, "hypothesis": "h", "label": "y"})
        return write("a.jsonl", f'{pair[:-1]}, "tree": {"[" * (depth - 1)}{"]" * (depth - 1)}}}')

    assert read(nested(100)) == [('\\"' + "[" * 500, "h", "y")]
    for depth in (101, 1_000_000):
        with pytest.raises(ValueError, match=r"line 1: .*nesting .* limit of 100"):
            load_nli(nested(depth))


def test_a_new_key_in_every_row_is_refused(write):
    rows = (json.dumps({"premise": "p", "hypothesis": "h", f"k{n}": 1}) for n in range(3000))
    with pytest.raises(ValueError, match="line 1999: there are more columns than the limit"):
        load_nli(write("a.jsonl", "\n".join(rows)))


@pytest.mark.parametrize("suffix", [".tsv", ".jsonl"])
def test_parse_trees_are_dropped_while_reading(tmp_path, suffix, peak_bytes):
    rows = [("sentence1", "sentence2", "sentence1_parse"), *[("p", "h", "(S)" * 5000)] * 1000]
    path = save(tmp_path / f"a{suffix}", rows)
    tracemalloc.reset_peak()
    assert len(load_nli(path).data) == 1000
    assert peak_bytes() < path.stat().st_size / 5


def test_field_size_limit_is_put_back_after_errors_and_threads(write):
    before = csv.field_size_limit()
    with pytest.raises(ValueError, match="2 cells"):
        load_nli(write("a.tsv", unquoted([HEADER, ("p", "h")])))
    path = write("b.csv", delimited([HEADER, *[("a" * 200_000, "h", "y")] * 10]))
    with ThreadPoolExecutor(4) as pool:
        assert [len(rows) for rows in pool.map(read, [path] * 8)] == [10] * 8
    assert csv.field_size_limit() == before
