"""What a search for shortcuts found, and the ways on from it."""

import os
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..._base import PublicPickleMixin
from ..._targets import KINDS, Options, read_choices
from .._shared import for_notebook, new_axes, one_line, write_page
from ._causes import CHECKS, verdicts
from ._excerpts import captioned, excerpts
from ._extractor import Stored, bias_model, carriers, conditions_of
from ._shortcuts_plot import NO_SUSPECTS, draw, height_for, name_of

_HELD_OUT = "The figures hold only if the model was not trained on these rows."
_COLUMNS_PRINTED = 5
_PUBLIC_CHECKS = ["label_pull", "effect"]
_VERDICTS = {
    "follows_labels": "The model leans no more than the labels do, within noise, on: {}.",
    "is_unconfirmed": "Changing the rows does not confirm the pull of: {}.",
}


class Shortcuts(PublicPickleMixin):
    """What :func:`find_shortcuts` found. It shows as a table, and in a notebook as a page.

    It holds the rows of ``X`` that are its examples, with thumbnails of images, and so do its
    pickle and its page.

    Attributes
    ----------
    summary : pandas.DataFrame
        A row for each suspect, indexed 0, 1, ...: first the ``harmful`` ones by ``extra_errors``,
        then the others by ``pull``. :doc:`/finding` defines each column.
    columns : pandas.DataFrame
        A row for each column of ``X``, ranked by its whole ``pull``: its ``kind``, and in
        ``skipped`` the reason why it was not searched, or "".
    notes : list of str
        What was skipped, what these rows cannot show, and whether the encoder failed to load.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_drift.inspection import find_shortcuts
    >>> X = pd.DataFrame({"site": ["north", "south", "south"] * 100})
    >>> found = find_shortcuts(X["site"].map({"north": "ill", "south": "well"}), X, verbose=0)
    >>> found.summary[["kind", "cues", "toward", "n_rows"]]
        kind             cues toward  n_rows
    0  value  (site = north,)    ill     100
    >>> found.slices(X[:2], 0)
       0: site = north
    0             True
    1            False
    """

    def __init__(
        self,
        summary: pd.DataFrame,
        *,
        notes: list[str],
        suspects: list[Stored],
        alike: list[list[str]],
        examples: list[pd.DataFrame] | None,
        target: str,
        n_samples: int,
        columns: pd.DataFrame | None = None,
        checks: pd.DataFrame | None = None,
        galleries: list[Any] | None = None,
    ) -> None:
        self.summary = summary
        self._add_checks(checks)
        self.columns = _no_columns() if columns is None else columns
        self.notes = notes
        self._suspects, self._alike, self._examples = suspects, alike, examples
        self._target, self._n_samples = target, n_samples
        self._galleries = galleries or [{}] * len(suspects)

    def bias(self, *which: int) -> Any:
        """Return an unfitted bias model that sees only these suspects, for any algorithm.

        With no numbers it sees all of them, fair evidence included.
        """
        if not self._suspects:
            raise ValueError("No suspect was found, so there is nothing for a bias model to see.")
        chosen = [self._suspects[number] for number in self._numbers(which)]
        return bias_model(chosen, KINDS[self._target].has_options)

    def slices(self, X: Any, *which: int) -> pd.DataFrame:
        """Return a frame of booleans, with a column for each suspect: which rows of ``X`` carry it.

        With no numbers, every suspect has a column. A choice carries a suspect if some of its
        options do and others don't.
        """
        columns = {}
        for number in self._numbers(which):
            carries = carriers(self._suspects[number], X)
            if self._suspects[number][0]["form"] == "choices":
                options = Options.of(read_choices(X).counts)
                holders = (options.spread(carries) > 0).sum(axis=1)
                carries = (holders > 0) & (holders < options.counts)
            columns[f"{number}: {one_line(name_of(self.summary.loc[number]))}"] = carries
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(len(X))
        return pd.DataFrame(columns, index, dtype=bool)

    def examples(self, which: int) -> pd.DataFrame:
        """Return the rows that carry a suspect, go against it, and were predicted wrongly.

        The worst miss is first. The index is each row's position in ``X``, and the last two columns
        are ``y_true`` and ``y_pred``.
        """
        (number,) = self._numbers((which,))
        if self._examples is None:
            raise ValueError("Errors need the gold labels. Pass y to find_shortcuts.")
        return self._examples[number].copy()

    def plot(self, ax: Any = None) -> Any:
        """Draw each suspect's pull as a bar, with its extra errors, and return the axes."""
        ax = new_axes(7.5, height_for(self.summary)) if ax is None else ax
        return draw(ax, self.summary, KINDS[self._target])

    def to_html(self, path: str | os.PathLike[str], *, title: str | None = None) -> None:
        """Write one page that needs no other file. It quotes a few rows of ``X``."""
        write_page(path, title or "Suspected shortcuts", "suspects.html", **self._page())

    def __repr__(self) -> str:
        text = NO_SUSPECTS
        if len(self.summary):
            names = [one_line(name_of(row)) for _, row in self.summary.iterrows()]
            shown = ["where", "cues", "toward", "n_rows", "pull"]
            shown += [name for name in _PUBLIC_CHECKS if self.summary[name].notna().any()]
            shown += [] if self._examples is None else ["extra_errors", "harmful"]
            formats = dict.fromkeys(["pull", *_PUBLIC_CHECKS], "{:z.2f}".format)
            formats["extra_errors"] = "{:z.0f}".format
            text = self.summary.assign(cues=names)[shown].to_string(formatters=formats)
        pulls = self.columns["pull"].dropna().iloc[:_COLUMNS_PRINTED].items()
        ranked = ", ".join(f"{one_line(name)} {pull:.2f}" for name, pull in pulls)
        lines = [text, *[f"Pull of whole columns: {ranked}"] * (len(self.columns) > 1)]
        for verdict, sentence in _VERDICTS.items():
            numbers = [str(n) for n in self.summary.index if verdicts(self._figures(n))[verdict]]
            lines += [sentence.format(", ".join(numbers))] * bool(numbers)
        return "\n".join([*lines, *self.notes, _HELD_OUT])

    def _repr_html_(self) -> str:
        return for_notebook("suspects.html", **self._page())

    def _page(self) -> dict[str, Any]:
        suspects, images = [], self.columns.index[self.columns["kind"] == "image"]
        for number, row in self.summary.iterrows():
            errors = pd.DataFrame() if self._examples is None else self._examples[number]
            gallery = captioned(self._galleries[number])
            quoted = errors.drop(columns=images, errors="ignore")
            examples = excerpts(quoted, conditions_of(self._suspects[number]))
            about = {"number": number, "name": name_of(row), "alike": self._alike[number]}
            about |= (figures := self._figures(number)) | verdicts(figures)
            examples = [each for each in examples if each["cells"] or not len(images)]
            suspects.append(about | {"n_errors": len(errors), "examples": examples} | gallery)
        return {
            "suspects": suspects,
            "columns": self.columns,
            "notes": self.notes,
            "n_samples": self._n_samples,
            "has_y": self._examples is not None,
            "words": KINDS[self._target].wording,
        }

    def _migrate(self, version: int) -> None:
        if version == 4:
            self.columns = _no_columns()
            self._add_checks(None)
            self._galleries = [{}] * len(self._suspects)

    def _add_checks(self, checks: pd.DataFrame | None) -> None:
        checks = pd.DataFrame(np.nan, self.summary.index, CHECKS) if checks is None else checks
        self.summary = self.summary.assign(**{name: checks[name] for name in _PUBLIC_CHECKS})
        self._checks = checks.drop(columns=_PUBLIC_CHECKS)

    def _figures(self, number: Any) -> dict[str, Any]:
        return {**self.summary.loc[number], **self._checks.loc[number]}

    def _numbers(self, which: tuple[Any, ...]) -> list[int]:
        known = range(len(self._suspects))
        given = [each for entry in which for each in np.ravel(np.array(entry, object)).tolist()]
        if which and not given:
            raise ValueError("The list of suspects is empty. Give some of the numbers in summary.")
        for number in given:
            if isinstance(number, bool) or not isinstance(number, Integral) or number not in known:
                raise ValueError(f"{number!r} is not among the suspects' numbers, {list(known)}.")
        return list(dict.fromkeys(given or known))


def _no_columns() -> pd.DataFrame:
    return pd.DataFrame(columns=["kind", "skipped", "pull"])
