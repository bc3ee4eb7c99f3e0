"""Measure how much of the label a shortcut explains."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._base import PublicPickleMixin
from ..._bias_step import CrossFit, check_bias
from ..._rows import Rows
from ..._targets import Classes, Number, kind_of
from ..._validation import check_same_length, draw_seed, group_codes, n_rows
from ...bias import HypothesisOnly, WordOverlap
from .._shared import for_notebook
from ..columns import Table, name_ranges, skip_notes
from ._cues import find_cues, seen_by, strongest

_CUES_SHOWN = 5
_NO_CUES = "No word or value stands out from chance."


def audit_bias(
    X: Any,
    y: Any,
    biases: Any = None,
    *,
    X_bias: Any = None,
    groups: Any = None,
    kinds: Any = None,
    encoder: Any = "auto",
    cv: Any = 5,
    n_bins: int | None = None,
    random_state: Any = None,
) -> "BiasAudit":
    """Measure how much of the label each bias model explains, and list the cues behind it.

    The audit finds what predicts the label. Whether that is a shortcut or a fair signal is for
    you to judge.

    Parameters
    ----------
    X : pairs, texts, a table, choices, images or embeddings
        With ``biases``, anything that they take.
    y : array-like of shape (n_samples,) or (n_samples, n_labels)
        The classes, a continuous target, a 0/1 matrix of labels, or each row's right option.
    biases : bias model, list or dict, optional
        The bias models to try; a dict, or a list of ``(name, model)``, names them. By default:
        :class:`~sklearn_drift.HypothesisOnly` and :class:`~sklearn_drift.WordOverlap` for pairs,
        each column alone for a table, and the words alone and the length alone for single texts
        or a table's column of free text. For choices: the options alone, their length, their
        markdown and their position. For embeddings, their clusters; for images, also their
        brightness, colour, size and shape.
    X_bias : list, array or frame, optional
        What is audited in place of ``X``.
    groups : array-like of shape (n_samples,), optional
        Rows of one group, such as a patient's visits, stay in one fold, so that a bias model gains
        nothing by memorising it. A cue must then stand out over groups, and not only over rows.
    kinds : str or dict, optional
        The kind of each column, as in :func:`find_shortcuts`.
    encoder : str, ImageClassifier or None, default="auto"
        What embeds any images, as in :func:`find_shortcuts`. It is not used with ``biases``.
    cv : int, splitter, splits or None, default=5
        Each row is scored by a model that did not see it. None scores in sample.
    n_bins : int, optional
        Cut ``y`` into this many quantile bins, as :class:`~sklearn_drift.ReweightRegressor` does,
        and audit those as labels. By default 10 if ``y`` holds fractions. Whole numbers, such as
        ages in years, are taken for labels unless you pass it.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the bias models. None is a fixed seed.

    Returns
    -------
    BiasAudit

    Examples
    --------
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> from sklearn_drift.inspection import audit_bias
    >>> audit = audit_bias(*make_biased_nli(300, random_state=0))
    >>> audit.summary.index.tolist()
    ['HypothesisOnly', 'WordOverlap']
    >>> audit.cues.groupby("label")["cue"].first().to_dict()
    {'contradiction': 'actually', 'entailment': 'clearly', 'neutral': 'indeed'}
    """
    seen = X if X_bias is None else X_bias
    named = None if biases is None else [(name, check_bias(b)) for name, b in _named(biases)]
    kind = kind_of(y, [bias for _, bias in named or ()], X=None if named else seen)
    ranges = None
    if n_bins is not None or kind.is_continuous:
        if kind not in (Classes, Number):
            raise ValueError(f"n_bins cuts a continuous target, and y holds {kind.description}.")
        numbers = Number.read(X, y)[1]
        kind, y = Classes, Number.bins(numbers, 10 if n_bins is None else n_bins)[0]
        ranges = name_ranges(pd.Series(numbers), y)
    if X_bias is not None:
        check_same_length(n_rows(X), X_bias, "X_bias")
    rows = Rows.checked(seen, y, kind=kind)
    rows.target.check_trainable(rows.y)
    groups = group_codes(groups, len(rows.y))
    given = [bias for _, bias in named or ()]
    table, cues = seen_by(given, seen, kinds, X_bias is None, encoder)
    trials = _default_trials(table, seen) if named is None else [(*each, seen) for each in named]

    seed = draw_seed(random_state) or 0
    cv = list(cv) if hasattr(cv, "__next__") else cv  # every model needs the same splits
    figures = [
        _figures(rows, CrossFit(bias, cv, seed).held_out(replace(rows, X=data), groups))
        for _, bias, data in trials
    ]
    summary = pd.DataFrame(figures, index=pd.Index([name for name, _, _ in trials], name="bias"))
    found = find_cues(cues, rows, groups)
    return BiasAudit(
        summary.sort_values("bits_gained", ascending=False, kind="stable"),
        found if ranges is None else found.assign(label=found["label"].map(ranges)),
        None if table is None else table.summary(),
    )


class BiasAudit(PublicPickleMixin):
    """What :func:`audit_bias` found. It shows as two tables, in a terminal or a notebook.

    Attributes
    ----------
    summary : pandas.DataFrame
        A row for each bias model, the strongest first, scored on rows that it did not see:
        its ``accuracy``; ``baseline_accuracy``, that of the commonest label; ``auc``, the mean
        over the classes of one against the rest; and ``bits_gained``, how far its log loss is
        below that of the class frequencies, in bits a row. With several labels a row, the bits are
        summed over the labels and the other figures averaged. For choices, the baseline is a random
        pick, and ``auc`` is how often the right option outscores a wrong one of its row.
    cues : pandas.DataFrame
        Up to 25 cues for each ``label``, the strongest first. A ``cue`` is a word, a value or a
        range of numbers in a ``column``. It occurs in ``count`` rows, of which the share ``rate``
        have the label, against ``base_rate`` of all rows. ``bits`` is what it tells about the
        label over all those rows. If bias models name terms or columns, only those are
        counted. Cues that chance could explain are left out. For choices, the cues are words
        that some of a row's options have and others lack, and the labels "chosen" and "rejected".
    columns : pandas.DataFrame
        A row for each column that was read: its ``kind``, and in ``skipped`` the reason why it was
        not audited, or "".

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_drift.inspection import audit_bias
    >>> X = pd.DataFrame({"site": ["north", "south"] * 20})
    >>> audit_bias(X, ["ill", "well"] * 20).cues
      label column    cue  count  rate  base_rate  bits
    0   ill   site  north     20   1.0        0.5  20.0
    1  well   site  south     20   1.0        0.5  20.0
    """

    def __init__(
        self, summary: pd.DataFrame, cues: pd.DataFrame, columns: pd.DataFrame | None = None
    ) -> None:
        self.summary = summary
        self.cues = cues
        self.columns = pd.DataFrame(columns=["kind", "skipped"]) if columns is None else columns

    def __repr__(self) -> str:
        summary, cues = self._tables("to_string")
        tables = f"Bias models\n{summary}\n\nStrongest cues\n{cues}"
        return "\n".join([tables, *skip_notes(self.columns)])

    def _repr_html_(self) -> str:
        return for_notebook(
            "audit.html", tables=self._tables("to_html"), notes=skip_notes(self.columns)
        )

    def _migrate(self, version: int) -> None:
        if version == 4:
            self.columns = BiasAudit(self.summary, self.cues).columns

    def _tables(self, method: str) -> tuple[str, str]:
        figure = "{:.3f}".format
        summary = getattr(self.summary, method)(float_format=figure, index_names=False, max_rows=30)
        if self.cues.empty:
            return summary, _NO_CUES
        shown = strongest(self.cues, _CUES_SHOWN).drop(columns="bits")
        return summary, getattr(shown, method)(float_format=figure, index=False, max_rows=60)


def _default_trials(table: Table | None, seen: Any) -> list[tuple[str, Any, Any]]:
    """Each bias model that suits the data, with its name and what it is to see."""
    if table is None or not (columns := table.audited()):
        raise ValueError(
            "X holds neither pairs, texts nor a table of values, so there is no default bias "
            "model. Pass biases=[...], or the suspected shortcut as X_bias."
        )
    if table.form != "pairs":
        return [trial for column in columns for trial in column.trials()]
    trials = [(type(bias).__name__, bias, seen) for bias in (HypothesisOnly(), WordOverlap())]
    return trials + [trial for c in columns if c not in table.own() for trial in c.trials()]


def _named(biases: Any) -> list[tuple[Any, Any]]:
    if isinstance(biases, Mapping):
        biases = list(biases.items())
    elif not isinstance(biases, list | tuple):
        biases = [biases]
    if not biases:
        raise ValueError("biases is empty. Pass a bias model, or None for the default ones.")
    named = [bias if isinstance(bias, tuple) else (type(bias).__name__, bias) for bias in biases]
    uses = Counter(name for name, _ in named)
    return [
        (name if uses[name] == 1 else f"{name}-{number}", bias)
        for number, (name, bias) in enumerate(named, start=1)
    ]


def _figures(rows: Rows, proba: np.ndarray) -> dict[str, float]:
    parts = [(each, its) for each, its in rows.parts(proba) if each.target.learnable(each.y)]
    if not parts:
        raise ValueError("There is nothing to audit: each label of y is the same in every row.")
    target, y = rows.target, rows.y
    gained = target.losses(target.link(rows.baseline()), y) - target.losses(target.link(proba), y)
    return {
        "accuracy": np.mean([each.target.credit(its, each.y) for each, its in parts]),
        "baseline_accuracy": np.mean([e.target.credit(e.baseline(), e.y) for e, _ in parts]),
        "auc": np.mean([each.target.auc(its, each.y) for each, its in parts]),
        "bits_gained": gained.mean() / np.log(2),
    }
