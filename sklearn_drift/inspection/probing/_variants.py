"""Writing variants of rows, in the form of ``X``, that differ only in a term."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from pandas.api.types import infer_dtype

from ..._frames import with_cells
from ..._targets import Choices, holds_choices, read_choices
from ..._text import Terms, rewritten
from ..._validation import column_names, n_rows, take_rows
from ..columns import Table, read_table
from ._probe import SLOT, Probe

Texts = dict[tuple[Any, int], str]  # one row's, by column and, among options, by position
_OPTIONS = "options"


@dataclass(frozen=True)
class Draft:
    """A row's texts with the places of some terms. ``held`` has their numbers, each once."""

    row: int
    texts: Texts
    listed: Sequence[str]
    spans: dict[tuple[Any, int], list[tuple[int, int, int]]]

    @property
    def held(self) -> list[int]:
        return list(dict.fromkeys(number for spans in self.spans.values() for number, *_ in spans))

    @property
    def option(self) -> int:
        """In a choice, the option whose chances are followed: the first with the first term."""
        holders = (at for at, spans in self.spans.items() if self.held[0] in [s[0] for s in spans])
        return next((position for key, position in holders if key == _OPTIONS), 0)

    def swapped(self, term: str) -> Texts:
        """The first term that the row holds becomes ``term``. If it holds that too, they trade."""
        first, *others = self.held
        traded = {number: self.listed[first] for number in others if self.listed[number] == term}
        return self._filled({first: term} | traded)

    def rotated(self, pool: Sequence[str], start: int) -> Texts:
        """Every term is replaced, by those of ``pool`` from ``start`` on, so they stay distinct."""
        return self._filled({n: pool[(start + i) % len(pool)] for i, n in enumerate(self.held)})

    def _filled(self, substitutes: dict[int, str]) -> Texts:
        return self.texts | {
            at: rewritten(self.texts[at], spans, self.listed, substitutes)
            for at, spans in self.spans.items()
        }


class RowTexts:
    """Reads the texts of any row of ``X``, and writes changed ones back."""

    def __init__(self, X: Any, kinds: Any = None) -> None:
        if n_rows(X) == 0:
            raise ValueError("X has no rows.")
        self.X, self.are_choices = X, holds_choices(X)
        self.columns: dict[Any, list[list[str]]]
        if self.are_choices:  # chats are read as text, and a prompt changes with its options
            prompts, texts, counts = read_choices(X)
            remaining = iter(texts)
            self.columns = {_OPTIONS: [list(islice(remaining, count)) for count in counts]}
            self.columns |= {"prompt": [[prompt] for prompt in prompts]} if prompts else {}
            return
        table = _with_texts(X, kinds)
        columns = table.with_terms()
        self.columns = {key: column.texts() for key, column in columns.items()}
        self.own = [key for key, each in columns.items() if each in table.own()] or list(columns)

    def __getitem__(self, row: int) -> Texts:
        return {
            (key, position): text
            for key, column in self.columns.items()
            for position, text in enumerate(column[row])
        }

    def as_rows(self, rows: Sequence[int], texts: Sequence[Texts]) -> Any:
        """These rows of ``X``, with these texts in place of their own."""
        X = take_rows(self.X, np.asarray(rows, int))
        for key, column in self.columns.items():
            cells = [
                [new[key, position] for position in range(len(column[row]))]
                for row, new in zip(rows, texts, strict=True)
            ]
            if cells != [column[row] for row in rows]:
                are_lists = self.are_choices and key == _OPTIONS
                X = with_cells(X, key, cells if are_lists else [cell for (cell,) in cells])
        return X

    def holding(self, terms: Sequence[str], rows: Iterable[int]) -> Iterator[int]:
        finder = Terms(terms)
        return (row for row in rows if any(map(finder.found_in, self[row].values())))

    def drafts(
        self, name: str, probe: Probe, rows: np.ndarray, count: int, generator: np.random.Generator
    ) -> list[Draft]:
        """Of up to ``count`` of these rows. Those that hold a term come first, up to half."""
        listed = [*probe.terms, *probe.held_out]
        most = (count + 1) // 2 if probe.templates else count
        chosen = list(islice(self.holding(listed, rows.tolist()), most))
        if probe.templates:
            chosen += rows[~np.isin(rows, chosen)][: count - len(chosen)].tolist()
        if not chosen:
            raise no_terms(name)
        finder = Terms(listed)
        found = (draft_of(row, self[row], finder, listed) for row in chosen)
        return [each if each.held else self.templated(each.row, probe, generator) for each in found]

    def templated(
        self, row: int, probe: Probe, generator: np.random.Generator, alone: bool = False
    ) -> Draft:
        """Add a template to one option, or else to each of the row's texts, both sides of a pair.

        It goes before or after at random, since a model may cut either end of a long text.
        """
        template = list(probe.templates)[generator.integers(len(probe.templates))]
        goes_first, texts = generator.random() < 0.5, self[row]
        if self.are_choices:
            places = [(_OPTIONS, int(generator.integers(len(self.columns[_OPTIONS][row]))))]
            goes_first &= not _has_roles(texts[places[0]])
        else:
            places = [(key, 0) for key in self.own]
        slots = [n for n in range(len(template)) if template.startswith(SLOT, n)]
        # A term takes the letter case of what it replaces, and a sentence starts with a capital.
        template = "Aa" + template[len(SLOT) :] if slots[0] == 0 else template
        spans = {}
        for at in places:
            parts = [template] if alone or not texts[at] else [texts[at], template]
            texts[at] = " ".join(parts[::-1] if goes_first else parts)
            start = 0 if goes_first else len(texts[at]) - len(template)
            spans[at] = [(0, start + slot, start + slot + len(SLOT)) for slot in slots]
        return Draft(row, texts, list(probe.terms), spans)


def draft_of(row: int, texts: Texts, finder: Terms, listed: Sequence[str]) -> Draft:
    spans = {at: finder.spans(text) for at, text in texts.items()}
    return Draft(row, texts, listed, {at: found for at, found in spans.items() if found})


def no_terms(name: str) -> ValueError:
    return ValueError(
        f"No row of X holds a term of the probe {name!r}. Give the Probe templates, such as "
        f'"It is set in {SLOT}.", which add one.'
    )


def _with_texts(X: Any, kinds: Any) -> Table:
    table = read_table(X, kinds)
    if table is not None and kinds is None and not table.with_terms():
        are_strings = all(infer_dtype(column.cells) == "string" for column in table.columns)
        are_strings &= table.pictured() is None
        if are_strings and (len(table.columns) == 1 or column_names(X) is None):
            table = read_table(X, "text")  # a probe says that even short strings are texts
    if table is None or not table.with_terms():
        raise ValueError(
            "X has no column of texts to change terms in. Pass the raw texts, with any vectorizer "
            "inside the model's Pipeline, or name the column with kinds."
        )
    return table


def _has_roles(option: str) -> bool:
    """Whether it is a chat, which must go on starting with its first role."""
    return Choices(None, [option], np.ones(1, int)).chats()[0][0]["content"] != option
