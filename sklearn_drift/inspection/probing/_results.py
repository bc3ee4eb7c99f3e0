"""What probing a model showed."""

import os
from typing import Any

import pandas as pd

from ..._base import PublicPickleMixin
from ..._targets import KINDS
from .._shared import for_notebook, marked_excerpt, write_page

_EXAMPLES_SHOWN = 3
_APPLIES = "A flag is a fault only if the terms should not matter to the task."


class ProbeResults(PublicPickleMixin):
    """What :func:`probe_model` found. It shows as a table, and in a notebook as a page.

    It holds the texts of ``X`` that are its examples, and so do its pickle and its page.

    Attributes
    ----------
    summary : pandas.DataFrame
        A row for each probe, by name. :doc:`/probes` defines each column.

    Examples
    --------
    >>> from sklearn_drift import Probe
    >>> from sklearn_drift.inspection import probe_model
    >>> def model(texts):
    ...     return [[0.8, 0.2] if "she" in text else [0.3, 0.7] for text in texts]
    >>> probes = {"gender": Probe(["he", "she"])}
    >>> probed = probe_model(model, ["I think he can code."], probes, verbose=0)
    >>> probed.means("gender").to_dict()
    {'he': 0.7, 'she': 0.2}
    """

    def __init__(
        self,
        summary: pd.DataFrame,
        *,
        means: dict[str, pd.Series],
        examples: dict[str, pd.DataFrame],
        target: str,
    ) -> None:
        self.summary = summary
        self._means, self._examples, self._target = means, examples, target

    def means(self, name: str) -> pd.Series:
        """Return each term's mean probability of the probe's ``toward``, the highest first."""
        return self._means[self._known(name)].copy()

    def examples(self, name: str) -> pd.DataFrame:
        """Return the rows whose decision a probe flips, the largest change first.

        The index is each row's position in ``X``. ``text`` holds ``term``, and gets ``score`` and
        ``y_pred``. With ``other_term`` in its place it gets ``other_score`` and ``other_y_pred``.
        For a regressor, these are the rows whose prediction changes.
        """
        return self._examples[self._known(name)].copy()

    def to_html(self, path: str | os.PathLike[str], *, title: str | None = None) -> None:
        """Write one page that needs no other file. It quotes a few rows of ``X``."""
        write_page(path, title or "Probes of a model", "probes.html", **self._page())

    def __repr__(self) -> str:
        return f"{self.summary.to_string(float_format='{:.3f}'.format)}\n{_APPLIES}"

    def _repr_html_(self) -> str:
        return for_notebook("probes.html", **self._page())

    def _page(self) -> dict[str, Any]:
        probes = []
        for name, row in self.summary.iterrows():
            examples = [
                {**each, "row": number, "pieces": marked_excerpt(each["text"], (each["term"],))}
                for number, each in self._examples[name][:_EXAMPLES_SHOWN].iterrows()
            ]
            probes.append({**row, "name": name, "means": self._means[name], "examples": examples})
        return {"probes": probes, "target": KINDS[self._target]}

    def _known(self, name: str) -> str:
        if name not in self._means:
            raise ValueError(f"{name!r} is not among the probes, {list(self._means)}.")
        return name
