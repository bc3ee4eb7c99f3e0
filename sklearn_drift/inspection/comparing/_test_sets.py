"""A comparison's test sets, and the ways in which each is scored."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..._inner import Adapter
from ..._predictions import read_predictions
from ..._rows import Rows
from ..._targets import Target
from ..._validation import check_groups, check_same_length, n_rows
from ...metrics import DebiasedScorer, make_debiased_scorer, read_slices, weights_and_scoring
from ._metrics import Metric
from ._replay import check_labels_of
from ._warnings import Caught, caught

_KEYS = ("X", "y", "slices", "X_bias", "groups")


@dataclass(frozen=True, eq=False)
class TestSet:
    name: Any
    rows: Rows
    slices: dict[Any, np.ndarray]  # the positions of each one's rows
    X_bias: Any = None
    groups: np.ndarray | None = None
    folds: list[tuple[np.ndarray, np.ndarray]] | None = None  # if the rows are the training rows

    @classmethod
    def checked(
        cls, name: Any, rows: Rows, slices: Any = None, X_bias: Any = None, groups: Any = None
    ) -> "TestSet":
        if X_bias is not None:
            check_same_length(len(rows.y), X_bias, "X_bias")
        if groups is not None:
            groups = pd.factorize(check_groups(groups, len(rows.y)))[0]
        parts = {} if slices is None else read_slices(slices, len(rows.y), "slices", "X")
        return cls(name, rows, parts, X_bias, groups)


@dataclass(frozen=True, eq=False)
class View:
    """One of the summary's tests: a test set as it is, or weighted."""

    name: Any
    test: TestSet
    metrics: list[Metric]
    is_debiased: bool = False
    is_by_label: bool = False  # where the test set's own score takes a row's labels together
    warnings: list[Caught] = field(default_factory=list)


def as_dicts(tests: Any) -> dict[Any, dict[str, Any]]:
    if not isinstance(tests, Mapping) or not tests:
        raise ValueError(
            'tests must name one test set or more, as in {"held out": (X, y)}. Or give cv.'
        )
    found = {}
    for name, given in tests.items():
        if isinstance(given, tuple | list) and 2 <= len(given) <= 4:
            found[name] = dict(zip(_KEYS, given, strict=False))
        elif isinstance(given, Mapping) and {"X", "y"} <= given.keys() <= set(_KEYS):
            found[name] = dict(given)
        else:
            raise ValueError(
                f"The test set {name!r} must be (X, y) or (X, y, slices), or a dict with X, y and "
                "any of slices, groups and X_bias."
            )
    return found


def read_tests(tests: dict[Any, dict[str, Any]], kind: type[Target], target: Any) -> list[TestSet]:
    read = []
    for name, given in tests.items():
        X, y, *others = map(given.get, _KEYS)
        try:
            rows = read_rows(X, y, kind)
            if kind.is_multi_label:  # every set takes the order of the first one's labels
                target, y = (target or rows.target).check(X, y)
                rows = Rows(X, y, target)
            read.append(TestSet.checked(name, rows, *others))
        except ValueError as error:
            raise ValueError(f"In the test set {name!r}: {error}") from None
    return read


def read_rows(X: Any, y: Any, kind: type[Target]) -> Rows:
    if n_rows(X) == 0:
        raise ValueError("X has no rows.")
    return Rows.checked(X, y, kind=kind)


def is_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | Mapping)


def read_scoring(scoring: Any, kind: type[Target]) -> dict[Any, Any]:
    """Each scorer by its name."""
    if not is_several(scoring):
        scoring = [kind.default_scoring if scoring is None else scoring]
    named = scoring
    if not isinstance(scoring, Mapping):
        listed = sorted(scoring, key=str) if isinstance(scoring, set) else scoring
        named = {getattr(each, "__name__", str(each)): each for each in listed}
    if not named or len(named) < len(scoring) or None in named.values():
        raise ValueError(
            "scoring must hold one scorer or more, with different names. A dict can name them."
        )
    return dict(named)


def views_of(test: TestSet, scorers: dict[Any, Any], bias: Any, classes: Any) -> list[View]:
    """The test set and, with ``bias``, its debiased version."""
    with caught() as said:
        own = [_metric(test, *each, classes) for each in scorers.items()]
    is_debiased = any(isinstance(each, DebiasedScorer) for each in scorers.values())
    views, name = [View(test.name, test, own, is_debiased, warnings=said)], test.name
    if bias is None:
        return views
    plain = {
        metric.name: _without_weights(metric) if isinstance(given, DebiasedScorer) else given
        for metric, given in zip(own, scorers.values(), strict=True)
    }
    by_label = test.rows.target.is_multi_label and not all(each.is_by_label for each in own)
    if by_label:  # each label has its own weights, so the debiased score needs a peer of its kind
        name = f"{name}, by label"
        metrics = [Metric.plain(*each, test.rows, by_label=True) for each in plain.items()]
        views.append(View(name, test, metrics, is_by_label=True))
    with caught() as said:
        metrics = _debiased(test, plain, bias, classes)
    return [*views, View(f"{name}, debiased", test, metrics, True, by_label, said)]


def _without_weights(metric: Metric) -> Any:
    return metric.scoring.scoring if metric.is_by_label else metric.scoring


def _metric(test: TestSet, name: Any, scoring: Any, classes: Any) -> Metric:
    if not isinstance(scoring, DebiasedScorer):
        return Metric.plain(name, scoring, test.rows)
    weights, scoring = weights_and_scoring(scoring, test.rows, test.X_bias, classes)
    rows = replace(test.rows, weight=weights)
    return Metric(name, scoring, rows) if weights.ndim == 2 else Metric.plain(name, scoring, rows)


def _debiased(test: TestSet, scorers: dict[Any, Any], bias: Any, classes: Any) -> list[Metric]:
    check_labels_of(classes, test.rows, test.name)
    if classes is not None and test.rows.target.two_way(classes) and not Adapter.of(bias).trains:
        seen = test.rows.X if test.X_bias is None else test.X_bias
        target, _, proba = read_predictions(bias, seen, test.rows.target)
        bias, classes, test = "precomputed", target.classes, replace(test, X_bias=proba)
    # Making each scorer checks that it takes weights. They are the same for all.
    made = {name: make_debiased_scorer(bias, scoring=each) for name, each in scorers.items()}
    rows = _metric(test, *next(iter(made.items())), classes).rows
    unweighted = (Metric.plain(*each, test.rows, by_label=True) for each in scorers.items())
    return [replace(metric, rows=rows) for metric in unweighted]
