"""Copies of ``X``, in its own form, with one column shuffled or some terms changed."""

import re
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, hstack, issparse

from ..._targets import holds_choices, read_choices
from ..._text import Terms, as_texts, is_open, stem, text_columns, token_pattern, with_texts
from ..._validation import column_names, n_rows, take_rows
from ...feature_extraction import ColumnsExtractor


def swapped_columns(X: Any, columns: Any, generator: Any) -> Iterator[tuple[Any, Any, np.ndarray]]:
    """Yield each column's name, ``X`` with it shuffled, and the rows that differ.

    Columns are read one at a time, so that a sparse matrix is never made dense.
    """
    names = list(X[0]) if _holds_dicts(X) else column_names(X)
    if names is None and not issparse(X):
        X = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    fixed = ["options"] if holds_choices(X) else []
    if columns is None:
        every = names or range(X.shape[1] if X.ndim == 2 else 0)
        columns = [name for name in every if name not in fixed]
        if not columns:
            raise ValueError("X has no columns to swap. For texts, pass terms.")
    table = csc_array(X) if issparse(X) else X
    chosen = ColumnsExtractor(columns, encode=False).fit_transform(take_rows(table, np.arange(1)))
    order = generator.permutation(n_rows(X))
    for column in chosen:
        is_position = isinstance(column, Integral) and column not in (names or ())
        name = names[column] if names and is_position else column
        if name in fixed:
            raise ValueError("A choice means nothing with another row's options. Pass terms.")
        if issparse(table):
            cells = table[:, [column]].toarray().ravel()
        else:
            cells = ColumnsExtractor([column], encode=False).fit_transform(table)[column]
        values = pd.factorize(cells)[0]
        yield name, _reordered(X, name, order), np.flatnonzero(values != values[order])


def _reordered(X: Any, name: Any, order: np.ndarray) -> Any:
    """A copy of ``X``, of the same type, with one column's values in another order."""
    if issparse(X):
        matrix, place = csc_array(X), name % X.shape[1]
        parts = matrix[:, :place], matrix[:, [place]][order], matrix[:, place + 1 :]
        return type(X)(hstack(parts))
    if _holds_dicts(X):
        return [{**row, name: X[other][name]} for row, other in zip(X, order, strict=True)]
    if isinstance(X, np.ndarray):
        copy = X.copy()
        copy[:, name] = X[order, name]
        return copy
    moved, names = take_rows(X, order)[name], column_names(X) or []
    if isinstance(X, pd.DataFrame):
        copy = X.copy()
        copy[name] = moved.array
        return copy
    if hasattr(X, "with_columns"):  # polars
        return X.with_columns(moved)
    if hasattr(X, "set_column"):  # Arrow
        return X.set_column(names.index(name), name, moved)
    return X.remove_columns(name).add_column(name, list(moved)).select_columns(names)


def _holds_dicts(X: Any) -> bool:
    return isinstance(X, list | tuple) and isinstance(X[0], Mapping)


class TermChanger:
    """Swaps or deletes the listed terms in texts, in pairs, or in the options of choices."""

    def __init__(self, X: Any, listed: list[str], how: str, generator: Any) -> None:
        self.X, self.listed, self.how = X, listed, how
        self.are_choices = holds_choices(X)
        if self.are_choices:
            _, texts, counts = read_choices(X)
        else:
            table = as_texts(X)
            texts, counts = table.ravel().tolist(), np.full(len(table), table.shape[1])
        self.texts, self.rows = texts, np.repeat(np.arange(len(counts)), counts)
        finder = Terms(listed)
        self.spans = [term_spans(text, finder) for text in texts]
        # One step for a whole row, so that a term gets one substitute in all of the row's texts.
        self.steps = generator.randint(1, max(len(listed), 2), len(counts))

    def holding(self, number: int, rows: np.ndarray) -> np.ndarray:
        """Whether each text of these rows holds one term."""
        holds = np.array([any(found == number for found, _, _ in each) for each in self.spans])
        return holds[np.isin(self.rows, rows)]

    def changed(self, only: int | None) -> tuple[Any, np.ndarray]:
        """``X`` with one term changed, or with None all, and the rows that differ."""
        texts = [self._changed(place, only) for place in range(len(self.texts))]
        differs = [old != new for old, new in zip(self.texts, texts, strict=True)]
        by_row = np.split(np.array(texts, dtype=object), np.flatnonzero(np.diff(self.rows)) + 1)
        if self.are_choices:
            altered = _with_options(self.X, [row.tolist() for row in by_row])
        else:
            altered = _in_form_of(self.X, np.array(by_row))
        return altered, np.unique(self.rows[differs])

    def _changed(self, place: int, only: int | None) -> str:
        text, step = self.texts[place], self.steps[self.rows[place]]
        for number, start, stop in reversed(self.spans[place]):
            if only not in (None, number):
                continue
            before, old, after = text[:start], text[start:stop], text[stop:]
            if self.how == "delete":  # with one space, since some tokenizers notice two
                if not before:
                    text = after.removeprefix(" ")
                else:
                    text = (before if after[:1].isalnum() else before.removesuffix(" ")) + after
                continue
            term = self.listed[(number + step) % len(self.listed)]
            is_plural = old.lower() == f"{stem(self.listed[number]).lower()}s"
            text = before + _cased_as(old, stem(term) + "s" * (is_plural and is_open(term))) + after
        return text


def term_spans(text: str, finder: Terms) -> list[tuple[int, int, int]]:
    """The number, start and end of each term in a text. Of two that overlap, the longer is kept."""
    # Letter by letter, so that positions stay those of the text.
    lowered = "".join(letter.lower()[0] for letter in text.replace("\u2019", "'"))
    words: list[re.Match[str]] = list(token_pattern(by_letter=True).finditer(lowered))
    tokens = ["".join(finder.tokenize(word[0])) for word in words]
    spans, done = [], 0
    for number, first, end in sorted(finder.places(tokens), key=lambda at: (at[1], -at[2], at[0])):
        if words[first].start() >= done:
            done = words[end - 1].end()
            spans.append((number, words[first].start(), done))
    return spans


def _with_options(X: Any, options: list[list[str]]) -> Any:
    names = column_names(X)
    if names is None:
        return [{**row, "options": each} for row, each in zip(X, options, strict=True)]
    if isinstance(X, pd.DataFrame):
        return X.assign(options=pd.Series(options, X.index, dtype=object))
    if hasattr(X, "with_columns"):  # polars
        return X.with_columns(type(X["options"])("options", options))
    if hasattr(X, "set_column"):  # Arrow
        return X.set_column(names.index("options"), "options", [options])
    return X.remove_columns("options").add_column("options", options).select_columns(names)


def _cased_as(old: str, new: str) -> str:
    if old.isupper():
        return new.upper()
    return new[0].upper() + new[1:] if old[0].isupper() else new


def _in_form_of(X: Any, texts: np.ndarray) -> Any:
    if (names := column_names(X)) is not None:
        for name, column in zip(text_columns(names), texts.T, strict=True):
            X = with_texts(X, name, column.tolist())
        return X
    first = next(iter(X))
    if isinstance(first, Mapping):
        names = text_columns(list(first))
        changes = (dict(zip(names, row, strict=True)) for row in texts)
        return [{**row, **change} for row, change in zip(X, changes, strict=True)]
    texts = texts[:, 0] if isinstance(first, str) else texts
    if isinstance(X, pd.Series):
        return pd.Series(texts.tolist(), index=X.index, name=X.name)
    return texts if isinstance(X, np.ndarray) else texts.tolist()
