"""Fit each remedy in each fold, and keep what it predicts for the held-out rows."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import joblib
import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from .._base import stand_in
from .._bias_step import CrossFitted, is_precomputed
from .._cache import digest, remembered
from .._inner import Adapter
from .._predictions import is_estimator
from ..exceptions import BiasModelWarning
from ..inspection.comparing import Caught, caught, one_of_each, postponed, show
from ._data import Data
from ._eraser import ShortcutEraser
from ._evidence import Evidence, bias_step
from ._folds import Folds
from ._outputs import Outputs, behind, joined, outputs
from ._remedies import Remedy, is_fixed, request


@dataclass
class Trials:
    bias: Any
    main: Any
    data: Data
    folds: Folds
    seed: int | None
    memory: Any
    n_jobs: int | None
    advance: Callable[[], Any]  # the progress bar
    said: list[Caught] = field(default_factory=list)
    _steps: list[Any] = field(default_factory=list)

    def take_bias_steps(self, remedies: list[Remedy]) -> Evidence:
        """One for each fold, which its remedies share. If none trains with it, one fit will do."""
        cross_fits = any(each.estimator is not None and each.has_bias_step for each in remedies)

        def job(train: Data, test: Data) -> tuple[Any, ...]:
            cv = self.folds.for_bias_step(train) if cross_fits else None
            return bias_step, self.bias, cv, train, test, self.seed, self.memory

        jobs = (job(self.data.for_training(a), self.data.take(b)) for a, b in self.folds.splits)
        self._steps, parts = map(list, zip(*self._run(jobs), strict=True))
        return Evidence.joined(parts)

    def run(self, remedies: list[Remedy]) -> dict[Any, Outputs | str]:
        """Each remedy's outputs for the tested rows, or why it failed."""
        found: dict[Any, Outputs | str] = {}
        jobs: dict[Any, list[Any]] = {}
        ruled_out: dict[Any, Outputs | str] = {}
        for remedy in (each for each in remedies if each.estimator is not None):
            if why := self._cannot_subtract(remedy):
                ruled_out[remedy.name] = why
            elif not self._is_as_given(remedy):
                jobs[remedy.name] = list(self._jobs(remedy))
            elif remedy.name == "none":
                found["none"] = {m: each[self.folds.tested] for m, each in self._as_given.items()}
            else:
                found[remedy.name] = _or_why_not(self._erased)
        results = self._run(job for each in jobs.values() for job in each)
        for name, each in jobs.items():
            parts, results = results[: len(each)], results[len(each) :]
            failures = [part for part in parts if isinstance(part, str)]
            found[name] = failures[0] if failures else joined(parts)
        for name, result in found.items():
            if isinstance(result, str):
                warnings.warn(f"The remedy {name!r} is left out. {result}", FitFailedWarning, 4)
        return found | ruled_out

    def refit(self, remedy: Remedy) -> Any:
        """The remedy, fitted on all rows."""
        if self._is_as_given(remedy):
            return self._fixed if remedy.name == "none" else self._behind_eraser
        estimator, data = self._what_to_fit(remedy)
        fitted = remembered(
            self.memory, estimator, self._key, lambda: _fit(estimator, data, self.seed)
        )
        if data is not self.data:
            fitted._attach(self.main, self._fixed, self.data.rows.X, self.data.X_bias)
        self.advance()
        return fitted

    def report(self, of_bias: bool) -> list[str]:
        """The folds' warnings. Those ``of_bias`` were held back until the result was known."""
        held_back = [each for each in self.said if issubclass(each.category, BiasModelWarning)]
        show(held_back if of_bias else [])
        return [each.text for each in self.said if of_bias or each not in held_back]

    def _is_as_given(self, remedy: Remedy) -> bool:
        return is_fixed(self.main) and remedy.is_ours and not remedy.has_bias_step

    @cached_property
    def _key(self) -> Any:
        """All that a fit depends on, other than the estimator. The rows are hashed once."""
        if self.memory is None:
            return None
        given = self._as_given if is_fixed(self.main) else None
        return digest((self.data, self.seed, given))

    @cached_property
    def _fixed(self) -> Any:
        """The main model that is never trained. A pretrained one learns only the labels."""
        return self.main if is_precomputed(self.main) else _fit(self.main, self.data, self.seed)

    @cached_property
    def _as_given(self) -> Outputs:
        """That model's one pass over the rows."""
        return self._pass(self._fixed, self.main, self.data)

    @cached_property
    def _behind_eraser(self) -> Any:
        eraser = ShortcutEraser(self.bias).fit(self.data.rows.X)
        if not is_estimator(self._fixed):
            return behind(eraser, self._fixed)
        return Pipeline([("eraser", eraser), ("main", self._fixed)])

    def _erased(self) -> Outputs:
        tested = self.data.take(self.folds.tested)
        return self._pass(self._behind_eraser, (self.bias, self.main), tested)

    def _pass(self, model: Any, name: Any, data: Data) -> Outputs:
        rows = data.rows
        found = remembered(
            self.memory, name, data, lambda: outputs(model, rows.X, data.X_bias, rows.target)
        )
        self.advance()
        return found

    def _what_to_fit(self, remedy: Remedy) -> tuple[Any, Data]:
        """Subtraction gets a fixed model's probabilities, so that it does not run it again."""
        if not (remedy.is_ours and is_fixed(self.main)) or is_precomputed(self.main):
            return remedy.estimator, self.data
        rows = replace(self.data.rows, X=self._as_given["predict_proba"])
        data = Data(rows, self.data.seen, self.data.groups)
        return stand_in(remedy.estimator, main="precomputed"), data

    def _cannot_subtract(self, remedy: Remedy) -> str:
        """What only a fixed model's outputs can show."""
        if not (remedy.has_bias_step and is_fixed(self.main)):
            return ""
        decided, proba = map(self._as_given.get, ("predict", "predict_proba"))
        if proba is None or np.isin(proba.round(9), [0, 1]).all():
            return "The model gives no probabilities."
        target = self.data.rows.target
        is_clear = np.ptp(np.sort(proba, axis=1)[:, -2:], axis=1) > 1e-6
        if target.has_options or not (target.wrong(target.decide(proba), decided) & is_clear).any():
            return ""
        return "The model has a threshold of its own, which subtraction would lose."

    def _jobs(self, remedy: Remedy) -> Iterator[tuple[Any, ...]]:
        """One for each fold. If the plain model fails, the search does."""
        estimator, data = self._what_to_fit(remedy)
        for split, step in zip(self.folds.splits, self._steps, strict=True):
            shared = step if remedy.has_bias_step else None
            job = _trial, estimator, shared, data, split, self.seed, self.memory, self._key
            yield job if remedy.name == "none" else (_or_why_not, *job)

    def _run(self, jobs: Any) -> list[Any]:
        results = []
        filters = postponed() if joblib.effective_n_jobs(self.n_jobs) > 1 else nullcontext()
        with filters:
            parallel = Parallel(n_jobs=self.n_jobs, return_as="generator")
            for result, said in parallel(delayed(_quietly)(*job) for job in jobs):
                results.append(result)
                new = one_of_each(self.said + said)[len(self.said) :]
                show(each for each in new if not issubclass(each.category, BiasModelWarning))
                self.said += new
                self.advance()
        return results


def _quietly(function: Callable[..., Any], *arguments: Any) -> tuple[Any, list[Caught]]:
    with caught() as said:
        return function(*arguments), said


def _or_why_not(function: Callable[..., Outputs], *arguments: Any) -> Outputs | str:
    try:
        return function(*arguments)
    except Exception as error:  # the other remedies are still worth having
        return f"It failed with {type(error).__name__}: {error}"


def _fit(estimator: Any, data: Data, seed: int | None, step: CrossFitted | None = None) -> Any:
    adapter = Adapter.of(estimator).cloned(seed)
    if step is not None:
        adapter.model.bias = step
    return adapter.fit(replace(request(estimator, data), seed=seed))


def _trial(
    estimator: Any, step: Any, data: Data, split: Any, seed: int | None, memory: Any, key: Any
) -> Outputs:
    def compute() -> tuple[Outputs, list[Any]]:
        train, test = data.for_training(split[0]), data.take(split[1])
        with caught() as said:
            model = _fit(estimator, train, seed, step)
            found = outputs(model, test.rows.X, test.X_bias, test.rows.target, train.rows.target)
        return found, list(map(tuple, said))  # so that the cache names no private class

    inputs = key, split, None if step is None else step.step.bias_proba_
    found, said = remembered(memory, estimator, inputs, compute)
    show(Caught(*each) for each in said)
    return found
