"""What a search for shortcuts found, and the ways on from it."""

import os
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..._base import PublicPickleMixin
from ..._targets import Options, read_choices
from .._shared import for_notebook, new_axes, one_line, write_page
from ._extractor import Stored, bias_model, carriers
from ._shortcuts_page import HELD_OUT, NO_SUSPECTS, Report, name_of
from ._shortcuts_plot import draw, height_for


class Shortcuts(PublicPickleMixin):
    """What :func:`find_shortcuts` found. It shows as a table, and in a notebook as a page.

    It holds the rows of ``X`` that are its examples, and so do its pickle and its page.

    Attributes
    ----------
    summary : pandas.DataFrame
        A row for each suspect, indexed 0, 1, ...: first the ``harmful`` ones by ``extra_errors``,
        then the others by ``pull``. :doc:`/finding` defines each column.
    notes : list of str
        What these rows cannot show, and whether the encoder failed to load.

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
    ) -> None:
        self.summary = summary
        self.notes = notes
        self._suspects, self._alike, self._examples = suspects, alike, examples
        self._target, self._n_samples = target, n_samples

    def bias(self, *which: int) -> Any:
        """Return an unfitted bias model that sees only these suspects, for any algorithm.

        With no numbers it sees all of them, fair evidence included.
        """
        if not self._suspects:
            raise ValueError("No suspect was found, so there is nothing for a bias model to see.")
        return bias_model([self._suspects[number] for number in self._numbers(which)])

    def slices(self, X: Any, *which: int) -> pd.DataFrame:
        """Return a frame of booleans, with a column for each suspect: which rows of ``X`` carry it.

        With no numbers, every suspect has a column. A choice carries a suspect if some of its
        options do and others don't.
        """
        columns = {}
        for number in self._numbers(which):
            carries = carriers(self._suspects[number], X)
            if self._target == Options.name:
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
        return draw(ax, self.summary, self._target)

    def to_html(self, path: str | os.PathLike[str], *, title: str | None = None) -> None:
        """Write one page that needs no other file. It quotes a few rows of ``X``."""
        write_page(path, title or "Suspected shortcuts", *self._report().parts())

    def __repr__(self) -> str:
        text = NO_SUSPECTS
        if len(self.summary):
            names = [one_line(name_of(row)) for _, row in self.summary.iterrows()]
            shown = ["where", "cues", "toward", "n_rows", "pull"]
            shown += [] if self._examples is None else ["extra_errors", "harmful"]
            formats = {"pull": "{:.2f}".format, "extra_errors": "{:z.0f}".format}
            text = self.summary.assign(cues=names)[shown].to_string(formatters=formats)
        return "\n".join([text, *self.notes, HELD_OUT])

    def _repr_html_(self) -> str:
        return for_notebook(*self._report().parts())

    def _report(self) -> Report:
        stored = self._suspects, self._alike, self._examples, self._target, self._n_samples
        return Report(self.summary, self.notes, *stored)

    def _numbers(self, which: tuple[Any, ...]) -> list[int]:
        known = range(len(self._suspects))
        given = [each for entry in which for each in np.ravel(np.array(entry, object)).tolist()]
        if which and not given:
            raise ValueError("The list of suspects is empty. Give some of the numbers in summary.")
        for number in given:
            if isinstance(number, bool) or not isinstance(number, Integral) or number not in known:
                raise ValueError(f"{number!r} is not among the suspects' numbers, {list(known)}.")
        return list(dict.fromkeys(given or known))
