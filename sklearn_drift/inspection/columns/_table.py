"""Any form of ``X``, read into columns of an inferred or a given kind."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ..._images import PROPERTIES, are_lost_files, is_pixels, read_pictures
from ..._tables import as_table, n_columns, select_columns
from ..._targets import holds_choices, read_choices
from ..._text import PAIR_COLUMNS, as_form, as_texts
from ..._validation import column_names, folded, n_rows, take_rows
from ...feature_extraction import OverlapExtractor
from ._base import Column
from ._bins import Bins
from ._category import Category
from ._conditions import Field
from ._date import Date
from ._embedding import Embedding
from ._image import Image
from ._number import Number
from ._options import OptionTexts
from ._text import Text, typical_words

MAX_COLUMNS = 200
# Inference takes the first that suits.
KINDS: dict[str, type[Column]] = {
    kind.kind: kind for kind in (Image, Number, Date, Text, Category, Embedding, Column)
}
_SHARED = "all options of a row share it"
_OVERLAP = Field("pairs", 1, "pair", "overlap")


@dataclass
class Table:
    """``form`` is "texts", "pairs", "choices" or "table". The first three may have more columns."""

    form: str
    columns: list[Column]
    keys: list[Any]  # each column's name or position in X
    is_inferred: list[bool]

    def own(self) -> list[Any]:
        """The text, the two sides of a pair, or the options."""
        own = [column for column in self.columns if column.field.form != "table"]
        return sorted(own, key=lambda column: column.field.column)

    def audited(self) -> list[Column]:
        """Those whose cells can give a label away: not a premise, nor what options share."""
        if self.form == "choices":
            for column in set(self.columns) - set(self.own()):
                column.skipped = column.skipped or _SHARED
            return self.own()
        premise = self.own()[: self.form == "pairs"]
        return [each for each in self.columns if type(each) is not Column and each not in premise]

    def swappable(self) -> list[Any]:
        """The keys of the columns that mean something in another row."""
        fixed = self.own() if self.form in ("texts", "choices") else []
        both = zip(self.keys, self.columns, self.is_inferred, strict=True)
        return [k for k, c, inferred in both if c not in fixed and (inferred or not c.skipped)]

    def with_terms(self) -> dict[Any, Any]:
        """The columns of texts or options, by key."""
        return {key: c for key, c in zip(self.keys, self.columns, strict=True) if c.has_terms}

    def prepare(self, encoder: Any, verbose: bool) -> None:
        """Look into every cell, and name the encoder of any images."""
        for column in self.columns:
            column.encoder, column.verbose = encoder, verbose
            try:
                column.check()
            except ValueError as error:
                raise ValueError(
                    f'{error} To skip the column, give it the kind "ignore".'
                ) from None

    def pictured(self, name: Any = None) -> Column | None:
        """A column of images: the one of this name, or else the first."""
        found = [column for column in self.columns if column.has_pictures]
        return min(found, key=lambda column: column.name != name, default=None)

    def refine(self, scores: np.ndarray, rows: np.ndarray) -> None:
        """Let a model's scores on some rows correct the kinds that were inferred."""
        both = zip(self.columns, self.is_inferred, strict=True)
        self.columns = [each.refined(scores, rows) if inferred else each for each, inferred in both]

    def parts(self, least_rows: int) -> Iterator[tuple[Column, Any]]:
        yield from ((column, part) for column in self.columns for part in column.parts(least_rows))
        if self.form == "pairs":
            pairs = np.column_stack([side.cells for side in self.own()])
            yield self.own()[1], Bins.of_ranges(_OVERLAP, measured(_OVERLAP, pairs))

    def summary(self) -> pd.DataFrame:
        rows = {column.name: (column.kind, column.skipped) for column in self.columns}
        return pd.DataFrame(rows.values(), pd.Index(rows, name="column"), ["kind", "skipped"])


def skip_notes(columns: pd.DataFrame) -> list[str]:
    """A sentence for each reason to skip a column, from a table's summary."""
    skipped = columns[columns["skipped"] != ""].groupby("skipped", sort=False).groups
    return [f"Skipped {', '.join(names)}: {why}." for why, names in skipped.items()]


def read_table(X: Any, kinds: Any = None, *, are_rows: bool = True) -> Table | None:
    """None if ``X`` has no columns, as a sparse matrix has none.

    ``are_rows`` is False for columns that only describe the rows, so strings need not be texts.
    """
    if (cells := _cells_by_key(X, kinds)) is None:
        return None
    names = {key: key if isinstance(key, str) else f"x{key}" for key in cells}
    if len(cells) == 1 and not isinstance(key := next(iter(cells)), str):
        names[key] = _name_of_only(cells[key], kinds) or names[key]
    given = _given_kinds(kinds, names)
    if {"chosen", "rejected"} <= set(map(folded, cells)) and not given:
        raise ValueError(
            "X has the columns chosen and rejected. For a reward model or a judge, pass the rows "
            "and y that datasets.as_choices makes of them. To read them as a table, pass kinds."
        )
    columns = {
        key: _column(Field("table", key, names[key], "value"), cells[key], given.get(key))
        for key in cells
    }
    form, sides = _form(X, cells, given, columns, are_rows)
    for place, (key, name) in enumerate(sides.items()):
        kind = OptionTexts if form == "choices" else Text
        columns[key] = kind(Field(form, key if form == "choices" else place, name, ""), cells[key])
    has_pictures = any(column.has_pictures for column in columns.values())
    for key, column in columns.items() if form in ("pairs", "choices") or has_pictures else ():
        if key not in given and folded(key) in ("label", "labels"):
            columns[key] = Column(column.field, cells[key], "its name says that it holds y")
        elif (
            form == "choices"
            and key not in sides
            and (column.has_terms or key == "prompt" or isinstance(column, Embedding))
        ):
            columns[key] = Column(column.field, cells[key], _SHARED)
    return Table(form, list(columns.values()), list(cells), [key not in given for key in cells])


def measured(field: Field, X: Any) -> pd.Series:
    """The values of a field in new rows."""
    if field.measure == "overlap":
        return pd.Series(np.asarray(OverlapExtractor().transform(X))[:, 0])
    if field.form in ("texts", "pairs"):
        texts = as_form(X, 1 + (field.form == "pairs"), "The suspects were found in")
        cells = pd.Series(texts[:, field.column], dtype=object)
    else:
        cells = _cells_of(field, X).rename(field.where)
    if field.measure == "cluster":
        return KINDS[field.column_kind].clusters_in(cells, field.partition)
    kind = KINDS[field.column_kind] if field.measure in ("value", *PROPERTIES) else Text
    kind = OptionTexts if field.form == "choices" else kind
    return kind.measure(kind.read(cells), field.measure)


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(
            f"X has {width:,} columns, and the limit is {MAX_COLUMNS}, since every pair of "
            'columns is searched. If its rows are embeddings, pass kinds="embedding". Otherwise '
            "pass the model's predictions in its place, and as X the columns that could be "
            "shortcuts."
        )


def _cells_by_key(X: Any, kinds: Any) -> dict[Any, pd.Series] | None:
    if issparse(X) or n_rows(X) == 0:
        return None
    if is_pixels(X):
        return {0: _rows_as_cells(X)}
    if isinstance(kinds, str) and kinds == Embedding.kind and _is_matrix(X):
        return {None: _rows_as_cells(X)}
    if (
        isinstance(X, list | tuple)
        and isinstance(X[0], list | tuple)
        and np.array(X[0], object).ndim > 1
    ):
        return None
    table = as_table(X)
    keys = column_names(table) or list(range(table.shape[1]))
    return dict(select_columns(table, keys).items()) or None


def _cells_of(field: Field, X: Any) -> pd.Series:
    """Images and embeddings that stood alone may come in any of their forms."""
    if field.column_kind == Image.kind and field.column not in (column_names(X) or ()):
        sources = [picture.source for picture in read_pictures(X)]
        return pd.Series(np.fromiter(sources, object, len(sources)))
    if field.column_kind == Embedding.kind and field.column in (None, 0) and _is_matrix(X):
        return _rows_as_cells(X)
    return select_columns(as_table(X), [key := field.column or 0])[key]


def _is_matrix(X: Any) -> bool:
    """Whether its cells are numbers, and not vectors."""
    first = as_table(take_rows(X, np.arange(min(n_rows(X), 1))))
    return n_columns(first) > 1 and all(map(pd.api.types.is_number, np.asarray(first).flat))


def _rows_as_cells(X: Any) -> pd.Series:
    return pd.Series(np.fromiter(X if isinstance(X, list) else np.asarray(X), object, n_rows(X)))


def _name_of_only(cells: pd.Series, kinds: Any) -> str:
    """A column that stands alone, and has no name, is called by these kinds."""
    suited = (k.kind for k in (Image, Embedding) if kinds == k.kind or k.suits("", cells.dropna()))
    return (
        next(suited, "")
        if cells.dtype == object or pd.api.types.infer_dtype(cells) == "string"
        else ""
    )


def _given_kinds(kinds: Any, names: dict[Any, str]) -> dict[Any, type[Column]]:
    by_column = (
        kinds if isinstance(kinds, Mapping) else dict.fromkeys(names if kinds else (), kinds)
    )
    keys = {name: key for key, name in names.items()} | {key: key for key in names}
    for column, kind in by_column.items():
        if column not in keys:
            raise ValueError(f"kinds names {column!r}, and X has {list(names)!r:.300}.")
        if not isinstance(kind, str) or kind not in KINDS:
            raise ValueError(f"A kind of column is one of {list(KINDS)}, not {kind!r}.")
    return {keys[column]: KINDS[kind] for column, kind in by_column.items()}


def _column(field: Field, cells: pd.Series, kind: type[Column] | None) -> Column:
    if kind is not None:
        return kind(field, cells, "kinds says to ignore it" * (kind is Column))
    if isinstance(cells.dtype, pd.CategoricalDtype):
        kinds: Any = [Image, Text, Category]
    else:
        kinds = KINDS.values()
    present = cells.dropna()
    present = present if present.dtype.kind in "iufmM" else present.astype(object)
    if are_lost_files(present):
        return Column(field, cells, "it names image files, and the first of them cannot be opened")
    for kind in kinds:
        if kind.suits(field.where, present):
            try:
                return kind(field, cells)
            except ValueError as error:
                raise ValueError(f'{error} Or give it a kind, such as "category".') from None
    held = type(present.iloc[0]).__name__
    return Column(
        field,
        cells,
        f"it holds a {held} in each row. For embeddings or images, say so with kinds",
    )


def _form(
    X: Any, cells: dict[Any, pd.Series], given: Any, columns: dict[Any, Column], are_rows: bool
) -> tuple[str, dict[Any, str]]:
    """Also return the name of each of the form's own columns, by key."""
    if holds_choices(X):
        read_choices(X)
        return "choices", {"options": "options"}
    may_be_text = {key for key in cells if given.get(key, Text) is Text}
    may_be_text -= {key for key in cells if type(columns[key]) in (Image, Column)}
    by_name = {folded(key): key for key in may_be_text}
    present = {key: each.dropna().astype(object) for key, each in cells.items() if len(cells) < 3}
    strings = [
        k for k in may_be_text & {*present} if pd.api.types.infer_dtype(present[k]) == "string"
    ]
    are_unnamed = column_names(X) is None and not isinstance(next(iter(X)), Mapping)
    are_unnamed |= set(map(folded, cells)) <= {"0", "1"}
    has_prose = any(column.has_terms for column in columns.values())
    if pair := next((pair for pair in PAIR_COLUMNS if set(pair) <= by_name.keys()), None):
        sides = {by_name[name]: by_name[name] for name in pair}
    elif len(cells) == len(strings) == 1 and (has_prose or (are_unnamed and are_rows)):
        sides = {strings[0]: "text" if are_unnamed else strings[0]}
    elif are_unnamed and len(strings) == 2 and _are_sentences(present, columns):
        sides = dict(zip(cells, PAIR_COLUMNS[0], strict=True))
    else:
        return "table", {}
    as_texts(X)  # refuses a missing text before the model is asked
    return "pairs" if len(sides) == 2 else "texts", sides


def _are_sentences(present: dict[Any, pd.Series], columns: dict[Any, Column]) -> bool:
    """Two columns of strings are pairs, unless they look like categories."""
    n_words = list(map(typical_words, present.values()))
    are_texts = [column.has_terms for column in columns.values()]
    return all(are_texts) or (min(n_words) >= 2 and (max(n_words) >= 3 or any(are_texts)))
