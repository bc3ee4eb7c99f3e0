"""Fit several models with several seeds, and score them all on the same test sets."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_memory

from ..._inner import Adapter
from ..._predictions import is_estimator, is_model
from ..._rows import Rows
from ..._targets import Target, kind_of, sorted_labels
from ..._validation import check_count
from ._comparison import ModelComparison
from ._descriptions import describe_bias, describe_model
from ._figures import Figures
from ._fitting import Entrant, Outputs, fit_all
from ._folds import cross_validated, shared_groups
from ._models import check_model, misuses, request_for, unlike_in_folds
from ._rehearsal import rehearse
from ._replay import labels_of
from ._test_sets import TestSet, as_dicts, is_several, read_rows, read_scoring, read_tests, views_of
from ._warnings import one_of_each, show


def compare_models(
    models: Mapping[Any, Any],
    X: Any,
    y: Any,
    tests: Mapping[Any, Any] | None = None,
    *,
    cv: Any = None,
    groups: Any = None,
    slices: Any = None,
    moved_threshold: bool = False,
    seeds: Sequence[int] = (0, 1, 2),
    scoring: Any = None,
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
        once a seed; a :class:`~sklearn.frozen.FrozenEstimator` is used as it is, and so is a
        function of the rows.
    X, y
        The training rows and their targets. Both may be None if every model is frozen.
    tests : dict, optional
        By name, ``(X, y)``, ``(X, y, slices)``, ``(X, y, slices, X_bias)``, or a dict with ``X``,
        ``y`` and any of ``slices``, ``groups`` and ``X_bias``. Put first the set that is like the
        training data, since the cost is measured on that.
        In a set labelled "entailment" and "non-entailment", the latter stands for all the other
        classes of a model; so does any label that is ``non-`` or ``not_`` and a class.
    cv : int, splitter or iterable, optional
        Adds a first test, "cross-validated": the pooled out-of-fold predictions of ``X``, as from
        :func:`~sklearn.model_selection.cross_val_predict`. An integer holds ``groups`` out.
    groups : array-like of shape (n_samples,), optional
        With ``cv``, the patient, site or other cluster of each row of ``X``. It goes to the
        splitter, and the interval then resamples groups. No model's ``fit`` gets it.
    slices : array-like or frame, optional
        With ``cv``, the slice of each row of ``X``. Here and in a test set, it may also be a frame
        of booleans, whose columns may overlap, or of several attributes, which are crossed.
    moved_threshold : bool, default=False
        Adds a column of that name: the baseline's best score with one class's threshold moved,
        among the moves that score as well as the row's model on the first test.
    seeds : sequence of int, default=(0, 1, 2)
        Each replaces every ``random_state`` in a model.
    scoring : str, callable, list or dict, default=None
        A scorer for which higher is better. None is "accuracy", or for regressors "r2". With a
        list or a dict of them, the frames gain the level "metric". A callable
        ``scorer(model, X, y)`` may call the model's prediction methods on that ``X``. It is called
        for each resample, so it must read from ``X`` whatever else it needs of a row.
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
        How many models are fitted at once. With more than one, their warnings come at the end.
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
    seeds, fit_params = _check_seeds(seeds), fit_params or {}
    check_memory(memory)
    given = {} if cv is not None and tests in (None, {}) else as_dicts(tests)
    first = next(iter(given.values())) if y is None and given else {"X": X, "y": y}
    kind = _check_models(models, first["X"], first["y"])
    is_frozen = not any(Adapter.of(model).trains for model in models.values())
    is_untrained = is_frozen and X is None and y is None and cv is None
    train = Rows(None, np.array([]), None) if is_untrained else read_rows(X, y, kind)
    sets = read_tests(given, kind, train.target)
    if cv is not None:
        sets.insert(0, cross_validated(train, cv, groups, slices, fit_params.get("X_bias")))
    elif groups is not None or slices is not None:
        raise ValueError(
            "groups and slices describe the rows that cv splits. Give a test set its own, as in "
            '{"X": X, "y": y, "groups": groups}, and give groups to the models in fit_params.'
        )
    train = replace(train, target=train.target or sets[0].rows.target)
    estimators = {name: model for name, model in models.items() if is_estimator(model)}
    requests = {name: request_for(name, models, train, fit_params) for name in estimators}
    for name, model in estimators.items():
        check_model(name, Adapter.of(model), requests[name], sets)
    labels = {name: _labels(model, train.target) for name, model in estimators.items()}
    baseline, scorers = next(iter(models)), read_scoring(scoring, kind)
    # Only by running a function can one tell which outputs it has.
    runs, offers = {}, dict(models)
    for name in (name for name in models if name not in estimators):
        runs[name] = [{test: Outputs.read(models[name], test.rows) for test in sets}]
        outputs = runs[name][0][sets[0]]
        offers[name], labels[name] = SimpleNamespace(**outputs.values), outputs.labels
    raw_method = _raw_method(offers[baseline], kind) if moved_threshold else None

    classes = labels[baseline] if is_untrained else _labels(None, train.target)
    views = [view for test in sets for view in views_of(test, scorers, bias, classes)]
    if len({view.name for view in views}) < len(views):
        raise ValueError(f"The tests {[view.name for view in views]} need different names.")
    reads = {(n, view): rehearse(n, offers[n], labels[n], view) for n in models for view in views}
    entrants = {}
    for name, model in estimators.items():
        methods = {
            test: {raw_method} if raw_method and name == baseline else set() for test in sets
        }
        for view in views:
            methods[view.test].update(*reads[name, view].values())
        _check_folds(name, model, sets[0], methods[sets[0]])
        entrants[name] = Entrant(model, requests[name], {t: sorted(m) for t, m in methods.items()})

    notes = [("test", test.name, text) for test in sets for text in shared_groups(test)]
    notes += [("model", name, text) for name in models for text in misuses(models[name])]
    if cv is not None:
        notes += [("model", *each) for each in unlike_in_folds(models).items()]
    for *_, text in notes:
        warnings.warn(text, stacklevel=2)
    show(one_of_each(each for view in views for each in view.warnings))
    notes += [("test", v.name, each.text) for v in views for each in one_of_each(v.warnings)]
    fitted, said = fit_all(entrants, seeds, memory, n_jobs, verbose)
    notes += [("model", name, each.text) for name in said for each in said[name]]

    figures = Figures(views, {name: (runs | fitted)[name] for name in models}, reads)
    figures.score(verbose)
    if raw_method:
        figures.move_threshold(raw_method)
    return figures.comparison(
        is_several(scoring),
        {"seeds": seeds, "n_train": len(train.y)},
        models={name: describe_model(model) for name, model in models.items()},
        bias=None if bias is None else describe_bias(bias),
        warnings=notes,
    )


def _check_seeds(seeds: Any) -> list[int]:
    if np.ndim(seeds) != 1 or not len(seeds) or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must list different integers, such as (0, 1, 2), not {seeds!r}.")
    for seed in seeds:
        check_count(seed, "seeds", 0)
    return [int(seed) for seed in seeds]


def _check_models(models: Any, X: Any, y: Any) -> type[Target]:
    """Return the kind of target that they all predict."""
    if not isinstance(models, Mapping) or not models:
        raise ValueError('models must be a dict such as {"plain": model, "DRiFt": other}.')
    for name, model in models.items():
        if not is_model(model):
            raise ValueError(
                f"The model {name!r} must be a function or have predict, not {model!r}."
            )
    kinds = {kind_of(y, each) for each in models.values() if is_estimator(each)}
    if len(kinds) > 1:
        raise ValueError("The models must all be classifiers, all be regressors, or all choose.")
    return kinds.pop() if kinds else kind_of(y, X=X)


def _labels(model: Any, target: Any) -> np.ndarray | None:
    """The classes that a model will have, if there is one class a row."""
    if not target.one_class_a_row:
        return None
    return sorted_labels(target.classes if Adapter.of(model).trains else labels_of(model, target))


def _raw_method(baseline: Any, kind: type[Target]) -> str:
    if not kind.one_class_a_row:
        raise ValueError(
            "moved_threshold needs one class a row: numbers and choices have no threshold. With "
            "several labels a row, compare one label at a time."
        )
    for method in ("predict_proba", "decision_function"):
        if hasattr(baseline, method):
            return method
    raise ValueError("moved_threshold needs a baseline with predict_proba or decision_function.")


def _check_folds(name: Any, model: Any, test: TestSet, methods: set[str]) -> None:
    """A class that a fold lacks can be given a probability of 0, but no other kind of score."""
    others = methods - {"predict", "predict_proba"}
    if others and test.rows.target.one_class_a_row and not Adapter.of(model).is_trained_already():
        for number, (seen, _) in enumerate(test.folds or ()):
            if len(np.unique(test.rows.y[seen])) < len(test.rows.target.classes):
                raise ValueError(
                    f"Fold {number} of cv lacks a class, so the {others.pop()} of the model "
                    f"{name!r} cannot be pooled. Use stratified folds."
                )
