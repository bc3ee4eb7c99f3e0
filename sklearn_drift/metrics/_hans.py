"""Score three-class predictions on HANS, which has two classes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from .._targets import Classes
from .._validation import check_groups, unmatched
from ._checks import check_column_labels, check_label_types, distinct

_NON_ENTAILMENT = {"non-entailment", "non_entailment", "not_entailment", "neutral", "contradiction"}


def hans_report(
    y_true: Any, y_pred: Any, heuristic: Any, *, entailment: Any = "entailment"
) -> pd.DataFrame:
    """Return accuracy and F1 for each heuristic and class, as HANS is reported.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The gold and the predicted labels, of two or three classes. Those other than
        ``entailment`` count as non-entailment. Labels that cannot be matched, such as integers
        against names, are refused.
    heuristic : array-like of shape (n_samples,)
        The heuristic, or the subcase, that each row tests.
    entailment : str or int, default="entailment"
        The label that means entailment, in both ``y_true`` and ``y_pred``.

    Returns
    -------
    pandas.DataFrame
        A row for each heuristic, in order of appearance, and the row ``"all"``. The columns are
        ``accuracy``, ``accuracy_entailment``, ``accuracy_non_entailment``, ``f1_entailment`` and
        ``f1_non_entailment``. A figure with no rows behind it is NaN.

    Examples
    --------
    >>> from sklearn_drift.metrics import hans_report
    >>> gold = ["entailment", "non-entailment"] * 2
    >>> predicted = ["entailment", "neutral", "entailment", "entailment"]
    >>> report = hans_report(gold, predicted, ["overlap"] * 2 + ["subsequence"] * 2)
    >>> report["accuracy_non_entailment"].to_dict()
    {'overlap': 1.0, 'subsequence': 0.0, 'all': 0.5}
    """
    y_true, y_pred = check_label_types(y_true, y_pred)
    codes, names = pd.factorize(check_groups(heuristic, len(y_true), "heuristic", "y_true"))
    if "all" in names.tolist():
        raise ValueError("No heuristic can be named 'all': that row of the report is the total.")
    _check_entailment(y_true, y_pred, entailment)
    gold, predicted = y_true == entailment, y_pred == entailment
    subsets = [codes == code for code in range(len(names))]
    rows = [_scores(gold[rows], predicted[rows]) for rows in subsets]
    rows.append(_scores(gold, predicted))
    return pd.DataFrame(rows, index=pd.Index([*names, "all"], name="heuristic"))


def collapse_to_entailment(
    proba: Any, classes: Any, *, method: str = "argmax", entailment: Any = "entailment"
) -> np.ndarray:
    """Turn probabilities of three classes into "entailment" or "non-entailment".

    Parameters
    ----------
    proba : array-like of shape (n_samples, n_classes)
        The output of ``predict_proba``.
    classes : array-like of shape (n_classes,)
        The label of each column: the estimator's ``classes_``.
    method : {"argmax", "sum"}, default="argmax"
        Predict entailment when it is more probable than each other class, or than all of them
        together. Published figures use both; "sum" predicts entailment less often.
    entailment : str or int, default="entailment"
        The one of ``classes`` that means entailment.

    Returns
    -------
    ndarray of shape (n_samples,)
        "entailment" or "non-entailment", whatever the classes are called.

    Examples
    --------
    >>> from sklearn_drift.metrics import collapse_to_entailment
    >>> proba, classes = [[0.3, 0.4, 0.3]], ["contradiction", "entailment", "neutral"]
    >>> collapse_to_entailment(proba, classes).tolist()
    ['entailment']
    >>> collapse_to_entailment(proba, classes, method="sum").tolist()
    ['non-entailment']
    """
    if method not in ("argmax", "sum"):
        raise ValueError(f"method must be 'argmax' or 'sum', not {method!r}.")
    classes = check_column_labels(classes, "classes")
    if entailment not in classes.tolist():
        raise ValueError(
            f"{entailment!r} is not among the classes {classes.tolist()}. Say which of them means "
            "entailment with entailment=."
        )
    column = classes.tolist().index(entailment)
    proba = Classes(classes).check_proba(proba, "proba")
    entailed = proba.argmax(axis=1) == column if method == "argmax" else proba[:, column] > 0.5
    return np.where(entailed, "entailment", "non-entailment").astype(object)


def _check_entailment(y_true: np.ndarray, y_pred: np.ndarray, entailment: Any) -> None:
    """Refuse labels among which entailment may be hiding under another name."""
    gold, predicted = set(distinct(y_true)), set(distinct(y_pred))
    named = isinstance(y_true[0], str)
    never_entailed = isinstance(entailment, str) and gold | predicted <= _NON_ENTAILMENT
    if entailment not in gold | predicted and not never_entailed:
        raise ValueError(
            f"{entailment!r} is not among the labels {sorted(gold | predicted)}. Say which of "
            "them means entailment with entailment=."
        )
    for labels, opposite in ((gold, predicted), (predicted, gold)):
        others = labels - _NON_ENTAILMENT - {entailment}
        misspelt = any(str(other).strip().lower() == str(entailment).lower() for other in others)
        unexplained = named and entailment not in labels and not others <= opposite
        if misspelt or unexplained or len(others) > 2:
            raise unmatched(y_true, y_pred)
    strays = gold - predicted - _NON_ENTAILMENT - {entailment} if named else gold & {-1} - predicted
    if strays and len(gold - {entailment}) > 1:
        raise ValueError(
            f"y_true holds {sorted(strays)}, which y_pred never does. Drop those rows if they "
            'have no gold label, or else label them "non-entailment".'
        )


def _scores(gold: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    _, recall, f1, _ = precision_recall_fscore_support(
        gold, predicted, labels=[True, False], average=None, zero_division=np.nan
    )
    return {
        "accuracy": np.mean(gold == predicted),
        "accuracy_entailment": recall[0],
        "accuracy_non_entailment": recall[1],
        "f1_entailment": f1[0],
        "f1_non_entailment": f1[1],
    }
