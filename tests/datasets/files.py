"""Small files in each format, and one way to compare what comes back."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from sklearn_drift.datasets import load_nli

HEADER = ("premise", "hypothesis", "label")
ROWS = [
    ("A man, in a café; he eats.", 'He said "hello" twice.', "entailment"),
    ('"Stop, she said.', "n/a", "neutral"),
    ("None", "007", "contradiction"),
]


def delimited(rows, **dialect):
    text = io.StringIO(newline="")
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def unquoted(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def json_lines(rows):
    return "".join(json.dumps(dict(zip(rows[0], row, strict=True))) + "\n" for row in rows[1:])


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def save(path, rows):
    """Write a header and rows in the format that the suffix names."""
    if path.suffix == ".xlsx":
        workbook(rows).save(path)
    elif path.suffix in (".csv", ".tsv", ".jsonl"):
        delimiter = "\t" if path.suffix == ".tsv" else ","
        text = json_lines(rows) if path.suffix == ".jsonl" else delimited(rows, delimiter=delimiter)
        path.write_bytes(text.encode())
    else:
        columns = [list(column) for column in zip(*rows[1:], strict=True)]
        save_table(path, pa.table(columns, names=list(rows[0])))
    return path


def save_table(path, table):
    if path.suffix == ".parquet":
        pq.write_table(table, path)
    else:
        new = pa.ipc.new_stream if path.suffix == ".arrow" else pa.ipc.new_file
        with new(path, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(table)
    return path


def read(path, **options):
    X, y = load_nli(path, return_X_y=True, **options)
    return list(zip(X["premise"], X["hypothesis"], y.tolist(), strict=True))
