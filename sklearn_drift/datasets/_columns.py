"""Which of a file's columns hold the texts and the label, and what the others are called."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._text import PAIR_COLUMNS
from ._source import Source

MAX_COLUMNS = 2_000
PAIR, SINGLE = ("premise", "hypothesis"), ("text",)

# The two texts and the label of GLUE's MRPC, QQP and QNLI.
_GLUE: dict[tuple[str, ...], str] = {
    ("#1 String", "#2 String"): "quality",
    ("question1", "question2"): "is_duplicate",
    ("question", "sentence"): "label",
}
_USUAL_NAMES: dict[tuple[str, ...], list[Any]] = {
    PAIR: [*PAIR_COLUMNS, *_GLUE],
    SINGLE: [("text",), ("sentence",)],
}
_LABEL_COLUMNS = ("gold_label", "label", "labels")
_PARSE_TREE = re.compile(r"sentence[12](binary)?parse")
_UNNAMED = re.compile(r"(unnamed:\d+)?")  # pandas saves a missing name as "Unnamed: 2"
_SPELLINGS = {
    name.lower(): name
    for name in ("captionID", "genre", "heuristic", "pairID", "promptID", "subcase", "template")
}


def fold(name: str) -> str:
    """Reduce a column's name so that ``Gold Label`` matches ``gold_label``."""
    return re.sub(r"[\s_\ufeff-]+", "", name).lower()


@dataclass(frozen=True)
class Columns:
    """A header that has been understood."""

    names: Sequence[str]
    positions: dict[str, int]  # of each column that is kept, by its name in the result
    parse_trees: list[int]
    unnamed: list[int]  # but for those before the first name, which are an index
    texts: tuple[str, ...]  # PAIR or SINGLE

    @property
    def roles(self) -> dict[str, int]:
        roles = *self.texts, "label"
        return {role: self.positions[role] for role in roles if role in self.positions}


@dataclass
class ColumnFinder:
    """The names that the user gave; None stands for the usual ones."""

    texts: Mapping[str, str | None]  # by the names in PAIR or SINGLE
    label: str | None
    names: Sequence[str] | None  # of all the columns, if the file has no header

    def __post_init__(self) -> None:
        self.roles = *self.texts, "label"
        for name, value in {**self.texts, "label": self.label}.items():
            if value is not None and not (isinstance(value, str) and fold(value)):
                raise ValueError(f"{name} must be the name of a column, not {value!r}.")
        if self.names is not None:
            if np.ndim(self.names) != 1 or not all(isinstance(name, str) for name in self.names):
                raise ValueError(f"names must be a list of column names, not {self.names!r}.")
            self.names = list(self.names)

    def is_header(self, names: Sequence[str]) -> bool:
        return _first_held(self._sought(), names[:MAX_COLUMNS]) is not None

    def find(self, names: Sequence[str], source: Source, line: int | None) -> Columns:
        check_column_count(len(names), source, line)
        folded = [fold(name) for name in names]
        texts = _first_held(self._sought(), names)
        if self.texts == {"text": None} and (pair := _first_held(_USUAL_NAMES[PAIR], names)):
            cause = f"the columns {pair} are a pair. Use load_nli, or choose one with text=."
            raise source.error(line, cause)
        if texts is None:
            raise source.error(line, self.not_found(f"the columns {list(names)!r:.300}"))
        usual = *_LABEL_COLUMNS, _GLUE.get(texts, "label")
        labels = usual if self.label is None else (self.label,)
        label = [name for name in labels if fold(name) in folded][:1]

        positions: dict[str, int] = {}
        for role, name in zip(self.roles, [*texts, *label], strict=False):
            if folded.count(fold(name)) > 1:
                raise source.error(line, f"several columns are named {name!r}. Keep one of them.")
            if folded.index(fold(name)) in positions.values():
                raise source.error(line, f"the column {name!r} cannot also be the {role}.")
            positions[role] = folded.index(fold(name))

        parse_trees = [at for at, name in enumerate(folded) if _PARSE_TREE.fullmatch(name)]
        settled = {*positions.values(), *parse_trees}
        copies: Counter[str] = Counter()
        for at, written in enumerate(names):
            if at in settled or not folded[at]:
                continue
            name = stem = _SPELLINGS.get(written.strip().lower(), written.strip())
            while name in positions or name in self.roles:
                copies[stem] += 1
                name = f"{stem}.{copies[stem]}"
            positions[name] = at
        named = {at for at, name in enumerate(folded) if not _UNNAMED.fullmatch(name)} | settled
        unnamed = [at for at in range(min(named), len(names)) if at not in named]
        return Columns(names, positions, parse_trees, unnamed, tuple(self.texts))

    def not_found(self, place: str) -> str:
        """The message for a file in which ``place`` does not name the texts."""
        sought = ", ".join(dict.fromkeys("/".join(names) for names in self._sought()))
        remedy = "load_texts(path, text='review', label='answer'). For pairs, use load_nli."
        if len(self.texts) == 2:
            remedy = "premise='a', hypothesis='b', label='c'. For single texts, use load_texts."
        missing = " and ".join(self.texts)
        return f"found no {missing} ({sought}) in {place}. Name yours, as in {remedy}"

    def _sought(self) -> list[tuple[str, ...]]:
        return [
            tuple(given or name for given, name in zip(self.texts.values(), usual, strict=True))
            for usual in _USUAL_NAMES[tuple(self.texts)]
        ]


def _first_held(sought: list[tuple[str, ...]], names: Sequence[str]) -> tuple[str, ...] | None:
    folded = set(map(fold, names))
    return next((texts for texts in sought if folded >= set(map(fold, texts))), None)


def check_column_count(count: int, source: Source, line: int | None) -> None:
    if count > MAX_COLUMNS:
        raise source.error(line, f"there are more columns than the limit of {MAX_COLUMNS:,}.")
