"""Writing files so that a kill or a full disk leaves the old ones whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a place to write files, which are moved into ``folder`` once all are on disk."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        yield Path(name)
        files = [path for path in Path(name).iterdir() if path.is_file()]
        for path in files:
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        for path in files:
            path.replace(folder / path.name)
