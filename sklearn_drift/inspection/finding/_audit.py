"""Measure how much of the label a shortcut explains."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import entropy
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import FunctionTransformer

from ..._base import PublicPickleMixin
from ..._bias_step import BiasOffsets, check_bias
from ..._rows import Rows
from ..._targets import Classes, Number, is_continuous
from ..._validation import check_classes, check_labels, check_same_length, draw_seed, n_rows
from ...bias import BiasModel, ColumnsOnly, HypothesisOnly, WordOverlap
from ._columns import Columns, read_columns, seen_by
from ._cues import find_cues, name_ranges, strongest

_CUES_SHOWN = 5
_NO_CUES = "No word or value stands out from chance."


def audit_bias(
    X: Any,
    y: Any,
    biases: Any = None,
    *,
    X_bias: Any = None,
    cv: Any = 5,
    n_bins: int | None = None,
    random_state: Any = None,
) -> "BiasAudit":
    """Measure how much of the label each bias model explains, and list the cues behind it.

    The audit finds what predicts the label. Whether that is a shortcut or a fair signal is for
    you to judge.

    Parameters
    ----------
    X : pairs, texts or a table
        With ``biases``, anything that they take.
    y : array-like of shape (n_samples,)
        The labels, or a continuous target.
    biases : bias model, list or dict, optional
        The bias models to try; a dict, or a list of ``(name, model)``, names them. By default:
        :class:`~sklearn_drift.HypothesisOnly` and :class:`~sklearn_drift.WordOverlap` for pairs,
        each column alone for a table, and the words alone and the length alone for single texts
        or a table's column of free text.
    X_bias : list, array or frame, optional
        What is audited in place of ``X``.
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
    ranges = None
    if n_bins is not None or is_continuous(y):
        y, ranges = _binned(Number.read(X, y)[1], 10 if n_bins is None else n_bins)
    y = check_labels(y, n_rows(X))
    classes = check_classes(y)
    if X_bias is not None:
        check_same_length(len(y), X_bias, "X_bias")
    seen = X if X_bias is None else X_bias
    columns = read_columns(X, X_bias)
    if biases is None:
        trials = _default_trials(columns, seen)
    else:
        trials = [(name, check_bias(bias), seen) for name, bias in _named(biases)]

    seed = draw_seed(random_state) or 0
    cv = list(cv) if hasattr(cv, "__next__") else cv  # every model needs the same splits
    figures = [
        _figures(
            y,
            BiasOffsets(bias, cv=cv, random_state=seed)._held_out(Rows(data, y, Classes(classes))),
        )
        for _, bias, data in trials
    ]
    summary = pd.DataFrame(figures, index=pd.Index([name for name, _, _ in trials], name="bias"))
    summary = summary.sort_values("bits_gained", ascending=False, kind="stable")
    if biases is not None:
        columns = seen_by([bias for _, bias, _ in trials], columns, seen)
    cues = find_cues(columns, y)
    return BiasAudit(
        summary, cues if ranges is None else cues.assign(label=cues["label"].map(ranges))
    )


def _binned(y: np.ndarray, n_bins: int) -> tuple[np.ndarray, dict[int, str]]:
    """Each row's bin, and the name of each bin."""
    bins, _ = Number.bins(y, n_bins)
    return bins, name_ranges(pd.Series(y), bins)


class BiasAudit(PublicPickleMixin):
    """What :func:`audit_bias` found. It shows as two tables, in a terminal or a notebook.

    Attributes
    ----------
    summary : pandas.DataFrame
        A row for each bias model, the strongest first, scored on rows that it did not see:
        its ``accuracy``; ``baseline_accuracy``, that of the commonest label; ``auc``, the mean
        over the classes of one against the rest; and ``bits_gained``, how far its log loss is
        below that of the class frequencies, in bits a row.
    cues : pandas.DataFrame
        Up to 25 cues for each ``label``, the strongest first. A ``cue`` is a word, a value or a
        range of numbers in a ``column``. It occurs in ``count`` rows, of which the share ``rate``
        have the label, against ``base_rate`` of all rows. ``bits`` is what it tells about the
        label over all those rows. If bias models name terms or columns, only those are
        counted. Cues that chance could explain are left out.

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

    def __init__(self, summary: pd.DataFrame, cues: pd.DataFrame) -> None:
        self.summary = summary
        self.cues = cues

    def __repr__(self) -> str:
        summary, cues = self._tables("to_string")
        return f"Bias models\n{summary}\n\nStrongest cues\n{cues}"

    def _repr_html_(self) -> str:
        summary, cues = self._tables("to_html")
        # pandas escapes the cells. The classes keep a notebook from reading "$5 to $9" as maths.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>Bias models</strong></p>{summary}"
            f"<p><strong>Strongest cues</strong></p>{cues}</div>"
        )

    def _tables(self, method: str) -> tuple[str, str]:
        figure = "{:.3f}".format
        summary = getattr(self.summary, method)(float_format=figure, index_names=False, max_rows=30)
        if self.cues.empty:
            return summary, _NO_CUES
        shown = strongest(self.cues, _CUES_SHOWN).drop(columns="bits")
        return summary, getattr(shown, method)(float_format=figure, index=False, max_rows=60)


def _default_trials(columns: Columns | None, seen: Any) -> list[tuple[str, Any, Any]]:
    """Each bias model that suits the data, with its name and what it is to see."""
    if columns is None or columns.frame.empty:
        raise ValueError(
            "X holds neither pairs, texts nor a dense table, so there is no default bias model. "
            "Pass biases=[...], or the suspected shortcut as X_bias."
        )
    if columns.are_pairs:
        return [(type(bias).__name__, bias, seen) for bias in (HypothesisOnly(), WordOverlap())]
    trials = []
    for name in columns.frame:
        if columns.is_text(name):
            texts = columns.texts(name)
            lengths = pd.DataFrame({name: np.log1p([len(text) for text in texts])})
            as_they_are = FunctionTransformer().set_output(transform="default")
            trials.append((f"{name}: words", BiasModel(as_they_are), texts))
            trials.append((f"{name}: length", ColumnsOnly([name]), lengths))
        else:
            trials.append((name, ColumnsOnly([name]), columns.frame[[name]]))
    return trials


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


def _figures(y: np.ndarray, proba: np.ndarray) -> dict[str, float]:
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    gold_proba = proba[np.arange(len(y)), codes]
    return {
        "accuracy": np.mean(proba.argmax(axis=1) == codes),
        "baseline_accuracy": counts.max() / len(y),
        "auc": np.mean([roc_auc_score(codes == k, column) for k, column in enumerate(proba.T)]),
        "bits_gained": entropy(counts, base=2) + np.log2(gold_proba).mean(),
    }
