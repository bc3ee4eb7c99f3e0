"""Which of a file's columns hold the pair and the label, and what the others are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .._text import PAIR_COLUMNS
from ._source import Source

MAX_COLUMNS = 2_000
ROLES = ("premise", "hypothesis", "label")

_LABEL_COLUMNS = ("gold_label", "label", "labels")
_PARSE_TREE = re.compile(r"sentence[12](binary)?parse")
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

    @property
    def roles(self) -> dict[str, int]:
        return {role: self.positions[role] for role in ROLES if role in self.positions}


@dataclass(frozen=True)
class ColumnFinder:
    """The names that the user gave; None stands for the usual ones."""

    premise: str | None
    hypothesis: str | None
    label: str | None

    def is_header(self, names: Sequence[str]) -> bool:
        return self._pair({fold(name) for name in names[:MAX_COLUMNS]}) is not None

    def find(self, names: Sequence[str], source: Source, line: int | None) -> Columns:
        check_column_count(len(names), source, line)
        folded = [fold(name) for name in names]
        pair = self._pair(set(folded))
        if pair is None:
            raise source.error(line, self.no_pair(f"the columns {list(names)!r:.300}"))
        labels = _LABEL_COLUMNS if self.label is None else (self.label,)
        label = [name for name in labels if fold(name) in folded][:1]

        positions: dict[str, int] = {}
        for role, name in zip(ROLES, [*pair, *label], strict=False):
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
            while name in positions or name in ROLES:
                copies[stem] += 1
                name = f"{stem}.{copies[stem]}"
            positions[name] = at
        return Columns(names, positions, parse_trees)

    def no_pair(self, place: str) -> str:
        """The message for a file in which ``place`` does not name the two texts."""
        sought = ", ".join(dict.fromkeys("/".join(pair) for pair in self._pairs()))
        return (
            f"found no premise and hypothesis ({sought}) in {place}. Name yours, as in "
            "load_nli(path, premise='text_a', hypothesis='text_b', label='answer')."
        )

    def _pairs(self) -> list[tuple[str, str]]:
        return [
            (self.premise or first, self.hypothesis or second) for first, second in PAIR_COLUMNS
        ]

    def _pair(self, folded: set[str]) -> tuple[str, str] | None:
        return next((pair for pair in self._pairs() if folded >= set(map(fold, pair))), None)


def check_column_count(count: int, source: Source, line: int | None) -> None:
    if count > MAX_COLUMNS:
        raise source.error(line, f"there are more columns than the limit of {MAX_COLUMNS:,}.")
