"""GloVe and word2vec text files.

Each fold of a search wants other words, and the file may not fit in memory. So it is streamed
once into a temporary SQLite database, which lives on disk, and every fit looks its words up there.
"""

import functools
import gzip
import math
import sqlite3
import statistics
import weakref
import zipfile
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np

_LINES_THAT_SET_THE_WIDTH = 100

# A word keeps the place of its first form, and the vector of its lower-case form if it has one.
_INSERT = """
    INSERT INTO vectors VALUES (?, ?, ?) ON CONFLICT (word) DO UPDATE
    SET cased = FALSE, vector = excluded.vector WHERE cased AND NOT excluded.cased
"""


def read_vectors(path: Path, wanted: set[str], max_vocab: int) -> tuple[list[str], np.ndarray]:
    """Return the wanted words and the first ``max_vocab`` others, in the file's order."""
    status = path.stat()
    version = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _parsed(path.resolve(), version).select(wanted, max_vocab)


class _ParsedFile:
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("CREATE TABLE vectors (word TEXT UNIQUE, cased, vector)")
        try:
            with _open(path) as file, self._database:
                self._database.executemany(_INSERT, _entries(file, path))
        except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} is damaged or cut short: {error}") from error

    def select(self, wanted: set[str], max_vocab: int) -> tuple[list[str], np.ndarray]:
        query = self._database.execute
        columns = "SELECT rowid, word, vector FROM vectors"
        others = (row for row in query(f"{columns} ORDER BY rowid") if row[1] not in wanted)
        rows = list(islice(others, max_vocab))
        # SQLite refuses a lone surrogate, which no word of the file can hold.
        for word in filter(str.isprintable, wanted):
            rows += query(f"{columns} WHERE word = ?", (word,))
        rows.sort()
        width = len(query(columns).fetchone()[2]) // 4
        numbers = bytearray().join(vector for _, _, vector in rows)
        return [word for _, word, _ in rows], np.frombuffer(numbers, np.float32).reshape(-1, width)


@functools.lru_cache(maxsize=4)
def _parsed(path: Path, version: tuple[int, ...]) -> _ParsedFile:
    return _ParsedFile(path)


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    suffix = path.suffix.lower()
    if suffix != ".zip":
        with gzip.open(path) if suffix == ".gz" else path.open("rb") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        names = [name for name in names if not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise ValueError(f"{path} holds the files {names}. Unzip the one to use, and name it.")
        with archive.open(names[0]) as member:
            yield member


def _entries(file: Any, path: Path) -> Iterator[tuple[str, bool, bytes]]:
    """Yield each line's lower-case word, whether it was cased, and its float32 vector.

    Lines are split as bytes, so that a no-break space or a Unicode line end stays in its token.
    """
    every_line = chain.from_iterable(map(bytes.splitlines, file))  # a bare \r ends a line too
    lines = ((number, line) for number, line in enumerate(every_line, 1) if line.strip())
    head = list(islice(lines, _LINES_THAT_SET_THE_WIDTH))
    if head and _is_word2vec_header(head[0][1]):
        del head[0]
    width = statistics.mode(_count_numbers(line) for _, line in head) if head else 0
    if width == 0:
        raise ValueError(
            f"{path} holds no word vectors as text. Each line needs a word and then its numbers, "
            "parted by spaces; word2vec's binary format is not read."
        )
    for number, line in chain(head, lines):
        token, *fields = line.rsplit(None, width)
        vector = _floats(fields)
        if len(vector) != width or not math.isfinite(sum(vector)):
            raise ValueError(
                f"Line {number} of {path} is not a word and {width} finite numbers: {line!r:.80}"
            )
        word = token.decode("utf-8-sig", errors="replace")
        yield word.lower(), word != word.lower(), vector.tobytes()


def _is_word2vec_header(line: bytes) -> bool:
    fields = line.decode("utf-8-sig", errors="replace").split()
    return len(fields) == 2 and all(field.isdigit() for field in fields)


def _count_numbers(line: bytes) -> int:
    """Count from the end of the line, since its token may hold spaces."""
    return len(list(takewhile(lambda field: _floats([field]), reversed(line.split()[1:]))))


def _floats(fields: list[bytes]) -> "array[float]":
    """The fields as numbers, or nothing if one is not a number."""
    try:
        return array("f", list(map(float, fields)))
    except ValueError:
        return array("f")
