"""Writing files so that a kill or a full disk leaves the old ones whole."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a place to write files, which are moved into ``folder`` once all are on disk."""
    with _staging_in(folder) as staging:
        yield staging
        for name in _synced(staging):
            (staging / name).replace(folder / name)


@contextmanager
def staged_together(folder: Path, stale: Iterable[str], last: str) -> Iterator[Path]:
    """As ``staged``, for files that must not be mixed with older ones. ``stale`` ones are removed.

    An error or Ctrl-C puts the old files back. A kill cannot, so the file ``last``, without which
    the folder is of no use, is the first to go and the last to come.
    """
    with _staging_in(folder) as staging:
        yield staging
        new = sorted(_synced(staging), key=last.__eq__)
        old = [name for name in {*new, *stale} if (folder / name).is_file()]
        backup = Path(mkdtemp(prefix=".previous-", dir=folder))
        moves = [(folder / name, backup / name) for name in sorted(old, key=last.__ne__)]
        moves += [(staging / name, folder / name) for name in new]
        try:
            for source, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)
        except BaseException:
            for source, target in reversed(moves):
                if os.path.lexists(target) and not os.path.lexists(source):
                    target.rename(source)
            shutil.rmtree(backup)  # only once all is back
            raise
        shutil.rmtree(backup)


@contextmanager
def _staging_in(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        yield Path(name)


def _synced(staging: Path) -> list[str]:
    """The names of the files, once they are on disk."""
    paths = [path for path in staging.rglob("*") if path.is_file()]
    for path in paths:
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    return [path.relative_to(staging).as_posix() for path in paths]
