"""Parquet and Arrow, with the label names that Hugging Face stores in them."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ._columns import Columns
from ._labels import as_renaming
from ._source import Source
from ._table import Table

# Small, because a few bytes of Parquet can stand for many copies of a long text.
_BATCH_ROWS = 128


def read_parquet(table: Table) -> None:
    with _opened(table.source, "Parquet") as file:
        parquet = pq.ParquetFile(file)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        table.source.check_size(sum(group.total_byte_size for group in groups))
        batches = partial(parquet.iter_batches, _BATCH_ROWS, use_threads=False)
        _read(table, parquet.schema_arrow, batches)


def read_arrow(table: Table) -> None:
    with _opened(table.source, "Arrow") as file:
        is_stream = file.read(6) != b"ARROW1"

        def reader() -> pa.RecordBatchReader:
            file.seek(0)
            if is_stream:
                return pa.ipc.open_stream(file)
            indexed = pa.ipc.open_file(file)
            batches = map(indexed.get_batch, range(indexed.num_record_batches))
            return pa.RecordBatchReader.from_batches(indexed.schema, batches)

        _read(table, reader().schema, reader)


@contextmanager
def _opened(source: Source, kind: str) -> Iterator[pa.NativeFile]:
    source.check_size(source.path.stat().st_size)
    with pa.OSFile(str(source.path)) as file:
        try:
            yield file
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise source.damaged(kind, error) from error


def _read(table: Table, schema: pa.Schema, batches: Callable[[], Iterable[pa.RecordBatch]]) -> None:
    columns = table.finder.find(schema.names, table.source, None)
    if table.renaming is None and (names := _stored_label_names(schema, columns)):
        table.renaming = as_renaming(names)

    size = 0
    for batch in batches():
        batch.validate(full=True)
        size += sum(map(_decoded_size, batch.columns))
        table.source.check_size(size)

    number = 1
    for batch in batches():
        for start in range(0, len(batch), _BATCH_ROWS):
            part = batch.slice(start, _BATCH_ROWS)
            for row in zip(*(column.to_pylist() for column in part.columns), strict=True):
                table.add(number, columns, row)
                number += 1


def _decoded_size(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type) and "string" in str(column.type.value_type):
        lengths = pc.binary_length(column.dictionary.cast(pa.large_string()))
        return column.indices.nbytes + (pc.sum(lengths.take(column.indices)).as_py() or 0)
    return column.get_total_buffer_size()


def _stored_label_names(schema: pa.Schema, columns: Columns) -> list[str] | None:
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return features[columns.names[columns.positions["label"]]]["names"]
    except (KeyError, TypeError, ValueError, RecursionError):
        return None
