"""The public readers, which hand a file to the code for its format."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._arrow import read_arrow, read_parquet
from ._columns import ColumnFinder
from ._delimited import read_delimited
from ._excel import read_excel
from ._json_lines import read_json_lines
from ._labels import LabelNames
from ._source import MAX_BYTES, Source
from ._table import Table


def load_nli(
    path: str | os.PathLike[str],
    *,
    premise: str | None = None,
    hypothesis: str | None = None,
    label: str | None = None,
    label_names: LabelNames | None = None,
    encoding: str = "utf-8-sig",
    return_X_y: bool = False,
    quoted: bool | None = None,
    sheet: str | None = None,
    max_bytes: int = MAX_BYTES,
    names: Sequence[str] | None = None,
) -> Any:
    """Read a file of sentence pairs and their labels.

    It takes SNLI, MultiNLI, HANS, GLUE and Hugging Face files as they are distributed, and
    tables as spreadsheets and pandas save them. Texts come back exactly as written.

    Parameters
    ----------
    path : str or path-like
        CSV or TSV (``.csv``, ``.tsv``, ``.tab``, ``.txt`` or none) or JSON Lines (``.jsonl``,
        ``.ndjson``, ``.json``), each also with ``.gz``, ``.bz2`` or ``.xz``; ``.parquet``;
        Arrow (``.arrow``, ``.feather``, ``.ipc``); or ``.xlsx``, with the ``excel`` extra.
    premise, hypothesis : str, default=None
        The names of the text columns, if they are not ``premise``/``hypothesis``,
        ``sentence1``/``sentence2``, ``evidence``/``claim``, ``text``/``text_pair`` or those of a
        GLUE task. Letter case does not matter.
    label : str, default=None
        The name of the label column, if it is not ``gold_label``, ``label`` or ``labels``.
    label_names : sequence of str or mapping, default=None
        The names of the labels 0, 1, 2, ..., or a mapping from the file's labels to names.
        Without it, integers stay integers unless the file's own metadata names them.
    encoding : str, default="utf-8-sig"
        The encoding of a text file. The default is UTF-8, with or without a byte-order mark.
    return_X_y : bool, default=False
        Return ``(data, target)`` in place of a Bunch.
    quoted : bool, default=None
        Whether quotes in CSV or TSV wrap cells (True) or belong to the text (False). None means
        True for CSV. For TSV it is worked out from the file, and an unclear case is an error.
    sheet : str, default=None
        The sheet to read, for a workbook in which several hold pairs.
    max_bytes : int, default=4 GiB
        Refuse a file that holds more than this once decompressed.
    names : list of str, default=None
        A name for every column, in order, of a CSV, TSV or Excel file that has no header.

    Returns
    -------
    Bunch
        data : pandas.DataFrame
            The columns ``premise`` and ``hypothesis``.
        target : ndarray or None
            Trimmed, lower-case names, or integers. None if no row has a label.
        frame : pandas.DataFrame
            ``data``, ``label`` and the file's other named columns, without parse trees.
        n_dropped : int
            The rows left out for having no gold label: ``-``, ``-1`` or nothing. A label that
            ``label_names`` names is kept, and so is -1 if the only other label is 1.
        n_skipped : int
            The lines that were not data: titles, empty rows and repeated headers.

    Raises
    ------
    ValueError
        If the file is broken, ambiguous or past a limit. It names the file, line and cause.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_drift.datasets import load_nli
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "pairs.csv")
    ...     _ = path.write_text("Label;Premise;Hypothesis\\nNeutral;I run.;I win.\\n-;I sit.;n/a")
    ...     pairs = load_nli(path)
    >>> pairs.data.values.tolist(), pairs.target.tolist(), pairs.n_dropped
    ([['I run.', 'I win.']], ['neutral'], 1)
    """
    finder = ColumnFinder({"premise": premise, "hypothesis": hypothesis}, label, names)
    source = Source(Path(path).expanduser(), encoding, max_bytes)
    return _load(Table(source, finder, label_names), return_X_y, quoted, sheet)


def load_texts(
    path: str | os.PathLike[str],
    *,
    text: str | None = None,
    label: str | None = None,
    label_names: LabelNames | None = None,
    encoding: str = "utf-8-sig",
    return_X_y: bool = False,
    quoted: bool | None = None,
    sheet: str | None = None,
    max_bytes: int = MAX_BYTES,
    names: Sequence[str] | None = None,
) -> Any:
    """Read a file of single texts and their labels, as :func:`load_nli` reads pairs.

    Parameters
    ----------
    text : str, default=None
        The name of the text column, if it is not ``text`` or ``sentence``.
    path, label, label_names, encoding, return_X_y, quoted, sheet, max_bytes, names
        As in :func:`load_nli`.

    Returns
    -------
    Bunch
        As from :func:`load_nli`, but ``data`` is a pandas Series named ``text``, which
        scikit-learn's vectorizers take too.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_drift.datasets import load_texts
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "reviews.csv")
    ...     _ = path.write_text('Review,Label\\n"Warm, and short.",Good\\nToo long.,Bad')
    ...     X, y = load_texts(path, text="review", return_X_y=True)
    >>> X.tolist(), y.tolist()
    (['Warm, and short.', 'Too long.'], ['good', 'bad'])
    """
    finder = ColumnFinder({"text": text}, label, names)
    source = Source(Path(path).expanduser(), encoding, max_bytes)
    return _load(Table(source, finder, label_names), return_X_y, quoted, sheet)


def _load(table: Table, return_X_y: bool, quoted: bool | None, sheet: str | None) -> Any:
    if quoted not in (None, True, False):
        raise ValueError(f"quoted must be True, False or None, not {quoted!r}.")
    source = table.source
    match source.suffix, source.compressed:
        case ".csv" | ".tsv" | ".tab" | ".txt" | "", _:
            read_delimited(table, quoted)
        case ".xlsx", False:
            read_excel(table, sheet)
        case _ if table.finder.names is not None:
            raise source.error(None, "names= is only for .csv, .tsv, .txt and .xlsx files.")
        case ".jsonl" | ".ndjson" | ".json", _:
            read_json_lines(table)
        case ".parquet", False:
            read_parquet(table)
        case ".arrow" | ".feather" | ".ipc", False:
            read_arrow(table)
        case _:
            raise source.error(
                None,
                "its name gives no format that can be read. These are .csv, .tsv, .txt and .jsonl "
                "(each also with .gz, .bz2 or .xz), .parquet, .arrow and .xlsx.",
            )
    loaded = table.to_bunch(needs_labels=return_X_y)
    return (loaded.data, loaded.target) if return_X_y else loaded
