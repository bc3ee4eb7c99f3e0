"""A download cache whose files are whole or absent."""

import os
import shutil
import time
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen
from zipfile import BadZipFile, ZipFile

from sklearn.datasets import get_data_home

from .._staging import staged
from .._validation import check_count, check_number
from ._source import MAX_BYTES

_TIMEOUT = 60  # seconds of silence from the server, not of the whole download


@dataclass(frozen=True)
class Cache:
    data_home: str | os.PathLike[str] | None
    download_if_missing: bool
    n_retries: int
    delay: float

    def __post_init__(self) -> None:
        check_count(self.n_retries, "n_retries", 0)
        check_number(self.delay, "delay", 0)

    def path(self, name: str) -> Path:
        path = Path(get_data_home(self.data_home), "sklearn_drift", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def fetch(self, url: str, name: str, verify: Callable[[Path], object]) -> Path:
        """Return the cached file, first downloading it if need be.

        ``verify`` raises ValueError for a bad download, which then never enters the cache.
        """
        path = self.path(name)
        if path.exists():
            return path
        by_hand = f"Download {url} on a machine that can reach it, and save it as {path}"
        if not self.download_if_missing:
            raise OSError(f"The data is not cached, and download_if_missing is False. {by_hand}")
        for retries_left in reversed(range(self.n_retries + 1)):
            try:
                with staged(path.parent) as staging:
                    _download(url, staging / path.name)
                    verify(staging / path.name)
                break
            except (OSError, HTTPException, ValueError) as error:
                if _is_final(error) or not retries_left:
                    raise OSError(f"The download failed: {error}\n{by_hand}") from error
                warnings.warn(f"Retrying the download of {url}: {error}", stacklevel=3)
            time.sleep(self.delay)
        return path


def _download(url: str, path: Path) -> None:
    with urlopen(url, timeout=_TIMEOUT) as response, path.open("wb") as file:
        shutil.copyfileobj(response, file)
        if file.tell() < int(response.headers.get("Content-Length", 0)):
            raise OSError(f"it is incomplete, and ends after {file.tell():,} bytes.")


def extract(archive: Path, member: str, path: Path) -> None:
    """Copy one member of a zip file to ``path``. No name in the archive decides where it goes."""
    try:
        with ZipFile(archive) as zipped:
            if zipped.getinfo(member).file_size > MAX_BYTES:
                raise BadZipFile(f"{member} is larger than {MAX_BYTES:,} bytes")
            with (
                staged(path.parent) as staging,
                zipped.open(member) as packed,
                (staging / path.name).open("wb") as out,
            ):
                shutil.copyfileobj(packed, out)
    except (BadZipFile, EOFError, KeyError, zlib.error) as error:
        raise OSError(f"{archive} is damaged ({error}). Delete it and fetch again.") from error


def _is_final(error: Exception) -> bool:
    """Whether the server refused in a way that trying again will not change."""
    if isinstance(error, HTTPError):
        error.close()
    return isinstance(error, HTTPError) and error.code < 500 and error.code not in (408, 429)
