"""Fit several models with several seeds, and score them all on the same test sets."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import check_scoring
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, check_memory, has_fit_parameter
from tqdm.auto import tqdm

from ..._cache import remembered
from ..._identity import identity
from ..._inner import Adapter, Request
from ..._rows import Rows
from ..._targets import Classes, Labels, Target
from ..._validation import check_count, check_weights, column_names, in_order
from ...algorithms import (
    DebiasingClassifier,
    ReweightRegressor,
    SubtractBiasClassifier,
)
from ...metrics import DebiasedScorer, kind_for, make_debiased_scorer, with_x_bias
from ...metrics._by_label import ByLabel
from ._comparison import ModelComparison
from ._replay import Replay, labels_of, record, two_way_labels
from ._test_sets import TestSet, figures, plain, read_rows, read_tests

_FOR_THE_BIAS_STEP = ("X_bias", "X_bias_val", "groups")


def compare_models(
    models: Mapping[Any, Any],
    X: Any,
    y: Any,
    tests: Mapping[Any, Any],
    *,
    seeds: Sequence[int] = (0, 1, 2),
    scoring: Any = "accuracy",
    bias: Any = None,
    fit_params: Mapping[Any, Any] | None = None,
    memory: Any = None,
    n_jobs: int | None = None,
    verbose: int = 1,
) -> ModelComparison:
    """Show what each model gains and costs against the first, on each test set and slice.

    Parameters
    ----------
    models : dict
        Classifiers or regressors, by name. The first is the baseline. Each is cloned and fitted
        once a seed; a :class:`~sklearn.frozen.FrozenEstimator` is used as it is.
    X, y
        The training rows and their targets. Both may be None if every model is frozen.
    tests : dict
        By name, ``(X, y)``, or ``(X, y, slices)`` with the slice of each row. Put first the set
        that is like the training data, since the plot shows the cost on that. For models that
        need ``X_bias`` to predict, it is ``(X, y, slices, X_bias)``, and ``slices`` may be None.
        In a set labelled "entailment" and "non-entailment", the latter stands for all the other
        classes of a model; so does any label that is ``non-`` or ``not_`` and a class.
    seeds : sequence of int, default=(0, 1, 2)
        Each replaces every ``random_state`` in a model.
    scoring : str or callable, default="accuracy"
        Any one scorer, for which higher is better; for regressors, the default stands for "r2".
        A callable ``scorer(model, X, y)`` may call the
        model's prediction methods on that ``X``. It is called for each resample of the rows, and
        the model is not run again.
    bias : classifier or extractor, optional
        Each test also gets a row named "NAME, debiased", weighted as by
        :func:`~sklearn_drift.metrics.make_debiased_scorer`.
    fit_params : dict, optional
        Passed to every model's ``fit``; ``X_bias``, ``groups``, ``attribute`` and ``X_val`` only
        to those that take them. Under a model's name, a dict of parameters for that model alone.
    memory : str or joblib.Memory, optional
        A folder that keeps each fitted model and its predictions. A stopped comparison then goes
        on, and one with more models, seeds or tests, or another scorer, repeats no fit.
    n_jobs : int, optional
        How many models are fitted at once.
    verbose : int, default=1
        0 hides the progress bars.

    Returns
    -------
    ModelComparison

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_drift import ColumnsOnly, OffsetLogisticRegression, ResidualFitClassifier
    >>> from sklearn_drift.inspection import compare_models
    >>> rng = np.random.default_rng(0)
    >>> def make_rows(wrong):
    ...     y = rng.integers(2, size=4000)
    ...     return np.c_[2 * y + rng.normal(size=4000), y ^ (rng.random(4000) < wrong)], y
    >>> plain = OffsetLogisticRegression()
    >>> models = {"plain": plain, "DRiFt": ResidualFitClassifier(ColumnsOnly([1]), plain)}
    >>> tests = {"held out": make_rows(0.1), "shifted": make_rows(0.5)}
    >>> comparison = compare_models(models, *make_rows(0.1), tests, verbose=0)
    >>> comparison.summary.xs("DRiFt", level="model")["gain"].round(1).to_dict()
    {'held out': -0.1, 'shifted': 0.1}
    """
    seeds = _check_seeds(seeds)
    kind = _check_models(models, y, tests)
    if scoring in (None, "accuracy"):
        scoring = kind.default_scoring
    check_memory(memory)
    all_frozen = not any(Adapter.of(model).trains for model in models.values())
    untrained = all_frozen and X is None and y is None
    train = Rows(None, np.array([]), None) if untrained else read_rows(X, y, kind)
    sets = read_tests(tests, scoring, kind, train.target)
    train = replace(train, target=train.target or sets[0].rows.target)
    requests = {name: _request(name, models, train, fit_params or {}) for name in models}
    for name, model in models.items():
        _check_model(name, Adapter.of(model), requests[name], sets)
    labels = getattr(next(iter(models.values())), "classes_", train.y) if untrained else train.y
    scored = [_as_scored(test, bias, labels) for test in sets]
    sets = [each[0] for each in scored]

    jobs = [  # every model's first seed comes first, so that a failure shows early
        (name, seed)
        for seed in seeds
        for name, model in models.items()
        if seed == seeds[0] or not Adapter.of(model).is_trained_already()
    ]
    results = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(_run)(models[name], replace(requests[name], seed=seed), sets, memory)
        for name, seed in jobs
    )
    progress = functools.partial(tqdm, disable=not verbose, leave=False)
    runs: dict[Any, list[list[Replay]]] = {name: [] for name in models}
    for result, (name, _) in zip(progress(results, "fitting", len(jobs)), jobs, strict=True):
        runs[name].append([Replay(*each) for each in result])

    summary: dict[Any, Any] = {}
    slices = {}
    for place, versions in enumerate(progress(scored, "resampling")):
        replays = [[run[place] for run in runs[name]] for name in models]
        for test in versions:
            whole = figures(test, replays, np.arange(len(test.rows.y)))
            summary |= {(test.name, name): row for name, row in zip(models, whole, strict=True)}
        for part, rows in versions[0].parts():
            for name, row in zip(models, figures(versions[0], replays, rows), strict=True):
                slices[versions[0].name, name, part] = {"n": len(rows)} | row
    sizes = {test.name: len(test.rows.y) for versions in scored for test in versions}
    described = {
        "scoring": _name_of(scoring),
        "seeds": seeds,
        "n_train": len(train.y),
    }
    return ModelComparison(
        _frame(summary, ["test", "model"]),
        _frame(slices, ["test", "model", "slice"], "n"),
        described | {"n_test": sizes},
    )


def _check_seeds(seeds: Any) -> list[int]:
    if np.ndim(seeds) != 1 or not len(seeds) or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must list different integers, such as (0, 1, 2), not {seeds!r}.")
    for seed in seeds:
        check_count(seed, "seeds", 0)
    return [int(seed) for seed in seeds]


def _check_models(models: Any, y: Any, tests: Any) -> type[Target]:
    """Return the kind of target that they all predict."""
    if not isinstance(models, Mapping) or not models:
        raise ValueError('models must be a dict such as {"plain": model, "DRiFt": other}.')
    for name, model in models.items():
        if isinstance(model, type) or not hasattr(model, "predict"):
            raise ValueError(
                f"The model {name!r} must be an estimator with predict, not {model!r}."
            )
    if y is None and isinstance(tests, Mapping):
        y = next((each[1] for each in tests.values() if isinstance(each, tuple | list)), None)
    kinds = {kind_for(model, y) for model in models.values()}
    if len(kinds) > 1:
        raise ValueError("The models must all be classifiers, all be regressors, or all choose.")
    return kinds.pop()


def _request(name: Any, models: Any, train: Rows, fit_params: Mapping[Any, Any]) -> Request:
    model = Adapter.of(models[name])
    params = {key: value for key, value in fit_params.items() if key not in models}
    if not any(
        isinstance(part, DebiasingClassifier | ReweightRegressor) for part in _parts(model.model)
    ):
        searches = hasattr(model.model, "cv") or has_fit_parameter(model.model, "groups")
        kept = {"groups"} if searches else set()
        params = {k: v for k, v in params.items() if k in kept or k not in _FOR_THE_BIAS_STEP}
    if not any(has_fit_parameter(part, "attribute") for part in _parts(model.model)):
        params.pop("attribute", None)
    params |= fit_params.get(name, {})
    weight = check_weights(params.pop("sample_weight", None), len(train.y))
    validation = None
    if "X_val" in params:
        X_val, y_val = params.pop("X_val"), params.pop("y_val", None)
        if model.takes("X_val"):
            validation = train.validation(X_val, y_val)
    return Request(replace(train, weight=weight), validation, params=params)


def _parts(model: Any) -> list[Any]:
    return [model, *model.get_params().values()]


def _check_model(name: Any, model: Adapter, request: Request, tests: list[TestSet]) -> None:
    try:
        model.check(request)
        if not model.trains:
            check_is_fitted(model.model)
        if isinstance(model.last.model, SubtractBiasClassifier) and "X_bias" in request.params:
            for test in tests:
                if test.X_bias is None:
                    raise ValueError(f"Give the test {test.name!r} as (X, y, slices, X_bias).")
    except ValueError as error:
        raise ValueError(f"In the model {name!r}: {error}") from error
    target = request.train.target
    labels = getattr(target, "classes", None) if model.trains else labels_of(model.model, target)
    for test in tests:
        two_way_labels(labels, test.rows, test.name)


def _as_scored(test: TestSet, bias: Any, y_train: Any) -> list[TestSet]:
    """The test set and, with ``bias``, its debiased version."""
    classes: Any = np.unique(y_train) if type(test.rows.target) is Classes else None
    versions = [plain(test)]
    if isinstance(test.scoring, DebiasedScorer):
        versions = [test.weighted(test.scoring, classes, test.name)]
    scoring = versions[0].scoring
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError("scoring must be one scorer. With memory, another repeats no fit.")
    check_scoring(scoring=scoring)
    if bias is None:
        return versions
    scoring, name = getattr(test.scoring, "_scoring", test.scoring), test.name
    if isinstance(test.rows.target, Labels) and not isinstance(versions[0].scoring, ByLabel):
        # The plain score takes a row's labels together, so the debiased one needs its own peer.
        name = f"{name}, by label"
        versions.append(replace(plain(test, by_label=True), name=name))
    two_way = two_way_labels(classes, test.rows, test.name)
    if two_way and not Adapter.of(bias).trains:
        seen = test.rows.X if test.X_bias is None else test.X_bias
        outputs, classes = record(
            bias, labels_of(bias, test.rows.target), _probabilities, replace(test.rows, X=seen)
        )
        bias, test = "precomputed", replace(test, X_bias=outputs["predict_proba"])
    scorer = make_debiased_scorer(bias, scoring=scoring)
    weighted = test.weighted(scorer, classes, f"{name}, debiased")
    return [*versions, weighted if weighted.rows.y.ndim == 2 else plain(weighted)]


def _probabilities(model: Any, X: Any, y: Any) -> Any:
    return model.predict_proba(X)


def _run(model: Any, request: Request, tests: list[TestSet], memory: Any) -> list[Any]:
    """Return one seed's outputs on each test set. Nothing is fitted if all are remembered."""
    adapter = Adapter.of(model).cloned(None)
    if adapter.trains:
        seeded = [n for n in adapter.model.get_params() if n.rpartition("__")[2] == "random_state"]
        adapter.model.set_params(**dict.fromkeys(seeded, request.seed))
    # Named now, since fitting changes the model.
    job = adapter.model, request.params
    name = memory and (identity(job) or job)
    rows = request.train, request.validation, request.seed

    @functools.cache
    def fitted() -> Any:
        folder = None if adapter.is_trained_already() else memory
        return remembered(folder, name, rows, lambda: adapter.fit(request))

    def outputs(test: TestSet) -> Any:
        labels = labels_of(fitted(), request.train.target)
        X = in_order(test.rows.X, column_names(request.train.X))
        scorer = check_scoring(scoring=test.scoring)
        if isinstance(scorer, ByLabel):
            scorer = functools.partial(scorer, sample_weight=test.rows.weight)
        return record(with_x_bias(fitted(), test.X_bias), labels, scorer, replace(test.rows, X=X))

    def remembered_outputs(test: TestSet) -> Any:
        data = rows, test.rows, test.X_bias
        return remembered(memory, (name, test.scoring), data, lambda: outputs(test))

    return list(map(remembered_outputs, tests))


def _name_of(scoring: Any) -> str:
    return getattr(scoring, "__name__", str(scoring))


def _frame(rows: dict[Any, Any], levels: list[str], *first: str) -> pd.DataFrame:
    keys = [[key[level] for key in rows] for level in range(len(levels))]
    # Levels in the order given, so that the frame is sorted and .loc needs no sort.
    codes, values = zip(*(pd.Series(each, dtype=object).factorize() for each in keys), strict=True)
    index = pd.MultiIndex(values, codes, names=levels)
    columns = [*first, "score", "sd", "gain", "gain_low", "gain_high"]
    frame = pd.DataFrame(list(rows.values()), index, columns)
    return frame.iloc[np.lexsort(codes[::-1])]
