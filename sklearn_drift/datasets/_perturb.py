"""Rewrite pairs, to plant a shortcut or to turn one against a model."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._frames import with_cells
from .._text import as_pairs, text_columns
from .._validation import check_labels, check_number, column_names

_PREMISE, _HYPOTHESIS = 0, 1
_STRESS_TESTS = {
    "negation": (_HYPOTHESIS, " and false is not true"),
    "word_overlap": (_HYPOTHESIS, " and true is true"),
    "length": (_PREMISE, " and true is true" * 5),
}


def inject_cheat(
    X: Any, y: Any, *, rate: float, random_state: int | np.random.RandomState | None = None
) -> tuple[Any, np.ndarray]:
    """Rewrite each hypothesis as ``"{label} and {hypothesis}"``.

    Parameters
    ----------
    X : pairs
        Premises and hypotheses, in any accepted form. It is not modified.
    y : array-like of shape (n_samples,)
        The gold labels.
    rate : float
        The probability that a row is given its gold label. Otherwise its label is drawn
        uniformly from those in ``y``, the gold one included. Use 0 for a test set.
    random_state : int, RandomState or None, default=None
        Seeds the draws.

    Returns
    -------
    X : frame or ndarray of shape (n_samples, 2)
        A frame of the same library, with its other columns and its index, if ``X`` is one.
        Otherwise an object array.
    cheated : ndarray of bool of shape (n_samples,)
        The rows that were given their gold label on purpose. In the others, the first word
        says nothing about the label.

    Examples
    --------
    >>> from sklearn_drift.datasets import inject_cheat
    >>> X, cheated = inject_cheat([("A dog runs.", "It moves.")], ["entailment"], rate=1)
    >>> X.tolist(), cheated.tolist()
    ([['A dog runs.', 'entailment and It moves.']], [True])
    """
    check_number(rate, "rate", 0, 1)
    pairs = as_pairs(X, "inject_cheat")
    y = check_labels(y, len(pairs))
    rng = check_random_state(random_state)
    cheated = rng.random_sample(len(y)) < rate
    shown = np.where(cheated, y, rng.choice(np.unique(y), len(y)))
    pairs[:, _HYPOTHESIS] = [
        f"{label} and {hypothesis}"
        for label, hypothesis in zip(shown, pairs[:, _HYPOTHESIS], strict=True)
    ]
    return _in_form_of(X, pairs, _HYPOTHESIS), cheated


def make_stress_test(X: Any, kind: str) -> Any:
    """Append a tautology, which changes no label but misleads a model that uses a shortcut.

    These are the distraction tests of Naik et al., COLING 2018.

    Parameters
    ----------
    X : pairs
        Premises and hypotheses, in any accepted form. It is not modified.
    kind : {"negation", "word_overlap", "length"}
        Append "and false is not true" to the hypothesis, "and true is true" to the hypothesis,
        or "and true is true" five times to the premise.

    Returns
    -------
    frame or ndarray of shape (n_samples, 2)
        A frame of the same library, with its other columns and its index, if ``X`` is one.
        Otherwise an object array.

    Examples
    --------
    >>> from sklearn_drift.datasets import make_stress_test
    >>> make_stress_test([("A dog runs", "It moves")], "negation").tolist()
    [['A dog runs', 'It moves and false is not true']]
    """
    if kind not in _STRESS_TESTS:
        raise ValueError(f"kind must be one of {list(_STRESS_TESTS)}, not {kind!r}.")
    side, tautology = _STRESS_TESTS[kind]
    pairs = as_pairs(X, "make_stress_test")
    pairs[:, side] += tautology
    return _in_form_of(X, pairs, side)


def _in_form_of(X: Any, pairs: np.ndarray, side: int) -> Any:
    """A copy of the frame ``X`` with one side's texts replaced; ``pairs`` if it is no frame."""
    names = column_names(X)
    if names is None or len(columns := text_columns(names)) != 2:
        return pairs
    return with_cells(X, columns[side], pairs[:, side].tolist())
