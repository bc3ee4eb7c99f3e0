"""The file being read: its lines, its size limits, and errors that point into it."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from .._validation import check_number

MAX_BYTES = 4 * 2**30
# Room for two texts at their limit, were every character a twelve-letter JSON escape.
MAX_LINE = 32_000_000

_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BINARY_FORMATS = (".xlsx", ".parquet", ".arrow", ".feather", ".ipc")
_SURROGATE = re.compile("[\ud800-\udfff]")


def has_surrogate(text: str) -> bool:
    """Whether ``text`` holds undecoded bytes or half a character, which no tokenizer takes."""
    return not text.isascii() and _SURROGATE.search(text) is not None


@dataclass
class Source:
    path: Path
    encoding: str
    max_bytes: int

    def __post_init__(self) -> None:
        check_number(self.max_bytes, "max_bytes", 1)
        if not self.path.is_file():
            self.path.stat()  # names a path that does not exist
            raise self.error(None, "it is not a file. Pass one file, such as a data set's split.")
        self.compressed = self.path.suffix.lower() in _DECOMPRESSORS
        # The suffix that gives the format, such as .csv for pairs.CSV.gz.
        self.suffix = Path(self.path.stem if self.compressed else self.path.name).suffix.lower()
        self.unit = "row" if self.suffix in _BINARY_FORMATS else "line"

    def error(self, line: int | None, cause: str) -> ValueError:
        place = "" if line is None else f", {self.unit} {line}"
        return ValueError(f"{self.path}{place}: {cause}")

    def damaged(self, kind: str, error: Exception) -> ValueError:
        return self.error(None, f"it is cut short, damaged or not {kind} ({error}).")

    def check_size(self, n_bytes: int) -> None:
        if n_bytes > self.max_bytes:
            cause = f"it holds more than {self.max_bytes:,} bytes, counted decompressed."
            raise self.error(None, f"{cause} Raise max_bytes to read it.")

    def check_stream(self, stream: IO[bytes], breaks: bytes) -> None:
        """Measure a stream without keeping it, so that a refusal takes no memory.

        One of the bytes in ``breaks`` must come at least once in the length of a line.
        """
        total = unbroken = 0
        while chunk := stream.read(2**20):
            total += len(chunk)
            self.check_size(total)
            unbroken = 0 if any(byte in chunk for byte in breaks) else unbroken + len(chunk)
            if unbroken > 4 * MAX_LINE:
                raise self._too_long(None)

    def check_text(self) -> None:
        """Refuse a text file that is too large or damaged, before any row is kept."""
        if not self.compressed:
            self.check_size(self.path.stat().st_size)
            return
        with self._open("rb") as stream:
            try:
                self.check_stream(stream, b"\r\n")
            except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
                raise self.damaged(f"a {self.path.suffix} file", error) from error

    def lines(self) -> Generator[str, None, None]:
        """Yield each line with its own line end."""
        number = 1
        # Escaping a bad byte, where strict decoding would fail a block ahead, finds its line.
        with self._open("rt", encoding=self.encoding, errors="surrogateescape", newline="") as file:
            try:
                while line := file.readline(MAX_LINE + 1):
                    if len(line) > MAX_LINE:
                        raise self._too_long(number)
                    if has_surrogate(line):
                        raise self._undecodable(number)
                    yield line.removeprefix("\ufeff") if number == 1 else line
                    number += 1
            except UnicodeError as error:
                raise self._undecodable(number) from error

    def _open(self, mode: str, **options: Any) -> Any:
        return _DECOMPRESSORS.get(self.path.suffix.lower(), open)(self.path, mode, **options)

    def _too_long(self, line: int | None) -> ValueError:
        cause = f"a row is over the limit of {MAX_LINE:,} characters, and of 1,000,000 a text."
        return self.error(line, cause)

    def _undecodable(self, line: int) -> ValueError:
        remedy = "Pass the file's own encoding, such as encoding='cp1252' or encoding='utf-16'."
        return self.error(line, f"this is not {self.encoding} text. {remedy}")
