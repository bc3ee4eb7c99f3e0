"""A comparison's test sets: checked before any training, and scored after it."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.metrics import check_scoring

from ..._bias_step import check_groups
from ..._rows import Rows
from ..._targets import Labels, Options, Target
from ..._validation import check_same_length, n_rows, take_rows
from ...metrics import DebiasedScorer, weights_and_scoring
from ...metrics._by_label import ByLabel
from ._intervals import half_width, resampled
from ._replay import Replay


@dataclass(frozen=True)
class TestSet:
    name: Any
    rows: Rows
    slices: np.ndarray | None = None
    X_bias: Any = None
    scoring: Any = None

    def weighted(self, scorer: DebiasedScorer, classes: Any, name: Any) -> "TestSet":
        weights, scoring = weights_and_scoring(scorer, self.rows, self.X_bias, classes)
        return replace(self, name=name, rows=replace(self.rows, weight=weights), scoring=scoring)

    def parts(self) -> Iterator[tuple[Any, np.ndarray]]:
        """Each slice, in order of appearance, with the positions of its rows."""
        codes, names = pd.factorize(np.array([]) if self.slices is None else self.slices)
        return ((name, np.flatnonzero(codes == code)) for code, name in enumerate(names.tolist()))


def read_tests(tests: Any, scoring: Any, kind: type[Target], target: Any) -> list[TestSet]:
    if not isinstance(tests, Mapping) or not tests:
        raise ValueError('tests must name one test set or more, as in {"held out": (X, y)}.')
    read = []
    for name, given in tests.items():
        if not isinstance(given, tuple | list) or not 2 <= len(given) <= 4:
            raise ValueError(f"The test set {name!r} must be (X, y) or (X, y, slices).")
        X, y, slices, X_bias = [*list(given), None, None][:4]
        try:
            rows = read_rows(X, y, kind)
            if kind is Labels:  # every set takes the order of the first one's labels
                target, y = (target or rows.target).check(X, y)
                rows = Rows(X, y, target)
            slices = None if slices is None else check_groups(slices, len(rows.y), "slices", "X")
            if X_bias is not None:
                check_same_length(len(rows.y), X_bias, "X_bias")
        except ValueError as error:
            raise ValueError(f"In the test set {name!r}: {error}") from None
        read.append(TestSet(name, rows, slices, X_bias, scoring))
    return read


def read_rows(X: Any, y: Any, kind: type[Target]) -> Rows:
    if n_rows(X) == 0:
        raise ValueError("X has no rows.")
    return Rows.checked(X, y, kind=kind)


def plain(test: TestSet, by_label: bool = False) -> TestSet:
    """The test set with a scorer that suits its kind of target."""
    scoring, rows = test.scoring, test.rows
    if isinstance(rows.target, Options) and scoring == "neg_log_loss":
        return replace(test, scoring=_log_likelihood)
    if isinstance(rows.target, Options) and isinstance(scoring, str) and scoring != "accuracy":
        raise ValueError(f"For choices, use 'accuracy' or 'neg_log_loss', and not {scoring!r}.")
    whole_rows = not isinstance(scoring, str) or scoring == "accuracy" or "_samples" in scoring
    if isinstance(rows.target, Labels) and (by_label or not whole_rows):
        rows = replace(rows, weight=np.ones(rows.y.shape))
        return replace(test, rows=rows, scoring=ByLabel(scoring, rows.target.classes))
    return test


def _log_likelihood(model: Any, X: Any, y: np.ndarray, sample_weight: Any = None) -> float:
    gold = model.predict_proba(X)[np.arange(len(y)), y]
    return np.average(np.log(gold.clip(np.finfo(float).eps)), weights=sample_weight)


def figures(test: TestSet, runs: list[list[Replay]], rows: np.ndarray) -> list[dict[str, float]]:
    """For each model, its score on some rows, and its gain over the first with an interval."""
    score = _scoring_all(test, [run for model in runs for run in model])
    with warnings.catch_warnings(action="ignore"):  # a resample or a slice may lack a class
        whole = score(rows)
        again = resampled(score, rows) if np.isfinite(whole).any() else whole[None]
    ends = np.cumsum([len(model) for model in runs])[:-1]
    whole_of, again_of = np.split(whole, ends), np.split(again, ends, axis=1)
    found = []
    for scores, resamples in zip(whole_of, again_of, strict=True):
        gains = scores - whole_of[0]  # a model that is used as it is has one run for all seeds
        gain, reach = gains.mean(), half_width(gains, resamples - again_of[0])
        sd = scores.std(ddof=1) if len(scores) > 1 else np.nan
        interval = {"gain": gain, "gain_low": gain - reach, "gain_high": gain + reach}
        found.append({"score": scores.mean(), "sd": sd} | interval)
    return found


def _scoring_all(test: TestSet, runs: list[Replay]) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from the positions of some rows to each run's score on them."""
    y, weight = test.rows.y, test.rows.weight
    if test.scoring == "accuracy":  # the default, and a hundred times as fast this way
        right = np.array([(run.outputs["predict"] == y).reshape(len(y), -1).all(1) for run in runs])
        return lambda rows: np.average(right[:, rows], 1, None if weight is None else weight[rows])

    is_named, scorer = isinstance(test.scoring, str), check_scoring(scoring=test.scoring)
    # A deterministic model gives the same outputs with every seed.
    keys = [joblib.hash(run.outputs) for run in runs]
    distinct = dict(zip(keys, runs, strict=True))
    if is_named and isinstance(y[0], str):  # scikit-learn is far slower with names
        classes = np.unique(np.concatenate([np.asarray(run.classes) for run in runs]))
        y, distinct = classes.searchsorted(y), {k: _coded(r, classes) for k, r in distinct.items()}

    def score(rows: np.ndarray) -> np.ndarray:
        X = rows if is_named else take_rows(test.rows.X, rows)
        weights = {} if weight is None else {"sample_weight": weight[rows]}
        found = dict.fromkeys(distinct, np.nan)
        with config_context(skip_parameter_validation=True):
            for key, run in distinct.items():
                with suppress(ValueError, ZeroDivisionError):  # it is undefined on these rows
                    found[key] = scorer(run.take(rows), X, y[rows], **weights)
        return np.array([found[key] for key in keys], dtype=float)

    return score


def _coded(run: Replay, classes: np.ndarray) -> Replay:
    outputs = {n: classes.searchsorted(v) if n == "predict" else v for n, v in run.outputs.items()}
    return Replay(outputs, classes.searchsorted(np.asarray(run.classes)))
