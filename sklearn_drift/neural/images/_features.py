"""What an encoder made of each image, kept so that it runs once for each.

A process keeps the latest in memory. With ``memory``, all are also kept in a file.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from ..._images import Picture, Recent

RECENT = Recent(256 * 2**20)  # bytes
_OVERHEAD = 300  # bytes, of an entry in it
_FILE = "sklearn_drift_image_features.sqlite"

Encode = Callable[[np.ndarray], Iterator[tuple[np.ndarray, np.ndarray]]]


def features_of(
    pictures: Sequence[Picture], encoder: str, encode: Encode, folder: Path | None
) -> np.ndarray:
    """``encoder`` is a digest. ``encode`` takes positions, and yields some with their features."""
    keys = [encoder.encode() + picture.digest for picture in pictures]
    stored = _read(folder, keys)
    known = {key: stored.get(key) or RECENT.get(key) for key in keys}
    _write(folder, {key: known[key] for key in known if known[key] and key not in stored})
    missing = {key: row for row, key in enumerate(keys) if known[key] is None}
    for rows, found in encode(np.array(list(missing.values()), int)):
        new = {keys[row]: each.tobytes() for row, each in zip(rows, found, strict=True)}
        _write(folder, new)  # after each batch, so that a stopped pass goes on
        known |= new
    for key, value in known.items():
        RECENT.put(key, value, len(value) + _OVERHEAD)
    joined = bytearray().join(known[key] for key in keys)
    return np.frombuffer(joined, np.float32).reshape(len(keys), -1)


def _read(folder: Path | None, keys: list[bytes]) -> dict[bytes, bytes]:
    if folder is None:
        return {}
    with _database(folder) as database:
        query = "SELECT key, value FROM features WHERE key = ?"
        return dict(row for key in keys for row in database.execute(query, [key]))


def _write(folder: Path | None, entries: dict[bytes, bytes]) -> None:
    if folder is not None and entries:
        with _database(folder) as database:
            database.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", entries.items())


@contextmanager
def _database(folder: Path) -> Iterator[sqlite3.Connection]:
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / _FILE, timeout=60)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)")
        yield database
