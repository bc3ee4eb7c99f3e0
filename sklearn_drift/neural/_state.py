"""Pieces of saved state that pickles, checkpoints and exports share."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


def plain_history(history: Any) -> list[dict[str, Any]]:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else repr(value)

    return json.loads(json.dumps(history.to_list(), default=plain))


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
