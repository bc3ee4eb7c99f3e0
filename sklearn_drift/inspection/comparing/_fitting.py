"""Fit each model for each seed and fold, and keep what it predicts."""

import functools
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from ..._cache import remembered
from ..._identity import identity
from ..._inner import Adapter, Request
from ..._predictions import predictions_and_y
from ..._rows import Rows
from ..._targets import sorted_labels
from ..._validation import column_names, in_order
from ...metrics import with_x_bias
from ._replay import aligned_output, labels_of
from ._test_sets import TestSet
from ._warnings import Caught, caught, one_of_each, postponed, show


@dataclass(frozen=True)
class Outputs:
    """What one run of a model predicted for one test set, by method."""

    values: dict[str, np.ndarray]
    labels: Any  # sorted, for one class a row; else None

    @classmethod
    def read(cls, model: Any, rows: Rows) -> "Outputs":
        """Those of a function or another model that is not fitted here, or predictions."""
        found = predictions_and_y(
            model, rows.X, rows.target.as_given(rows.y), kind=type(rows.target)
        )[0]
        values = {"predict": found.decided, "predict_proba": found.proba}
        labels = found.target.classes if found.target.one_class_a_row else None
        return cls({name: each for name, each in values.items() if each is not None}, labels)


@dataclass(frozen=True)
class Entrant:
    model: Any
    request: Request
    methods: dict[TestSet, list[str]]  # what it must predict

    def jobs(self, seed: int, memory: Any) -> Iterator[Any]:
        """One for each fold, and then one for the test sets that need the whole fit."""
        request, known = replace(self.request, seed=seed), self.request.train.target
        whole = []
        for test, methods in self.methods.items():
            for seen, held_out in self._folds(test):
                fold, out = request.take(seen), request.take(held_out)
                target = fold.train.target.seen_in(fold.train.y)
                fold = replace(fold, train=replace(fold.train, target=target))
                asked = [(out.train, out.params.get("X_bias"), methods)]
                yield delayed(_run)(self.model, fold, known, asked, memory)
            if not self._folds(test):
                X_bias = request.params.get("X_bias", test.X_bias) if test.folds else test.X_bias
                whole.append((test.rows, X_bias, methods))
        if whole:
            yield delayed(_run)(self.model, request, known, whole, memory)

    def n_jobs(self) -> int:
        counts = [len(self._folds(test)) for test in self.methods]
        return sum(counts) + (0 in counts)

    def gather(self, results: list[list[Outputs]]) -> dict[TestSet, Outputs]:
        """Put the results of ``jobs`` by test set, with the folds pooled."""
        found = (outputs for result in results for outputs in result)
        return {
            test: _pooled([next(found) for _ in folds], folds) if folds else next(found)
            for test, folds in zip(self.methods, map(self._folds, self.methods), strict=True)
        }

    def _folds(self, test: TestSet) -> list[Any]:
        return [] if Adapter.of(self.model).is_trained_already() else test.folds or []


def fit_all(
    entrants: dict[Any, Entrant], seeds: list[int], memory: Any, n_jobs: int | None, verbose: int
) -> tuple[dict[Any, list[dict[TestSet, Outputs]]], dict[Any, list[Caught]]]:
    """Each model's outputs for each of its seeds, and the warnings that it gave."""
    is_ready = {
        name: Adapter.of(each.model).is_trained_already() for name, each in entrants.items()
    }
    # So that a failure shows early, trained models come first, and then every model's first seed.
    order = [(name, seeds[0]) for name in entrants if is_ready[name]]
    order += [(name, seed) for seed in seeds for name in entrants if not is_ready[name]]
    jobs = (job for name, seed in order for job in entrants[name].jobs(seed, memory))
    total = sum(entrants[name].n_jobs() for name, _ in order)
    runs: dict[Any, list[Any]] = {name: [] for name in entrants}
    said: dict[Any, list[Caught]] = {name: [] for name in entrants}
    filters = postponed() if effective_n_jobs(n_jobs) > 1 else nullcontext()
    with filters, tqdm(None, "fitting", total, False, disable=not verbose) as bar:
        results = Parallel(n_jobs=n_jobs, return_as="generator")(jobs)
        for name, _ in order:
            done = []
            for _ in range(entrants[name].n_jobs()):
                outputs, warned = next(results)
                new = one_of_each(said[name] + warned)[len(said[name]) :]
                show(new)
                said[name] += new
                done.append(outputs)
                bar.update()
            runs[name].append(entrants[name].gather(done))
        next(results, None)  # which lets the workers go
    return runs, said


def _run(
    model: Any, request: Request, known: Any, asked: list[Any], memory: Any
) -> tuple[list[Outputs], list[Caught]]:
    """Predict each of ``asked``: rows, X_bias and methods. What is remembered needs no fit."""
    adapter = Adapter.of(model).cloned(None)
    if adapter.trains:
        seeded = [n for n in adapter.model.get_params() if n.rpartition("__")[2] == "random_state"]
        adapter.model.set_params(**dict.fromkeys(seeded, request.seed))
    # Named now, since fitting changes the model.
    job = adapter.model, request.params
    name = memory and (identity(job) or job)
    data = request.train, request.validation, request.seed, known

    def fit() -> tuple[Any, list[Any]]:
        with caught() as said:
            return adapter.fit(request), said

    @functools.cache
    def fitted() -> tuple[Any, list[Any]]:
        folder = None if adapter.is_trained_already() else memory
        return remembered(folder, name, data, lambda: _plain(*fit()))

    def predict(rows: Any, X_bias: Any, method: str) -> tuple[Any, list[Any]]:
        model, of_fit = fitted()
        own, labels = labels_of(model, request.train.target), None
        if known.one_class_a_row:
            labels = sorted_labels(own, known.classes) if adapter.trains else sorted_labels(own)
        if method == "decision_function" and not hasattr(model, method):
            method = "predict_proba"  # a search has swapped the last step
        rows = replace(rows, X=in_order(rows.X, column_names(request.train.X)))
        with caught() as said:
            found = aligned_output(with_x_bias(model, X_bias), own, labels, method, rows)
        return _plain((found, labels), of_fit + said)

    outputs, warned = [], []
    for rows, X_bias, methods in asked:
        values = {}
        for method in methods or ["predict"]:
            compute = functools.partial(predict, rows, X_bias, method)
            (values[method], labels), said = remembered(
                memory, name, (data, rows, X_bias, method), compute
            )
            warned += [Caught(*each) for each in said]
        outputs.append(Outputs(values, labels))
    return outputs, warned


def _plain(result: Any, said: list[Any]) -> tuple[Any, list[Any]]:
    """The cache names no private class."""
    return result, list(map(tuple, said))


def _pooled(parts: list[Outputs], folds: list[Any]) -> Outputs:
    order = np.argsort(np.concatenate([held_out for _, held_out in folds]))
    values = {}
    for method in parts[0].values:
        each = [part.values[method] for part in parts]
        if each[0].ndim == 2:  # a fold may have fewer options
            width = max(part.shape[1] for part in each)
            each = [np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in each]
        values[method] = np.concatenate(each)[order]
    return Outputs(values, parts[0].labels)
