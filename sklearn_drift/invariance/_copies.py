"""Fit any main model on copies of the rows, in which the terms are swapped."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from .._base import Estimator
from .._inner import Adapter, Request
from .._rows import Rows
from .._splits import splits_of_copies
from .._text import Terms
from ..inspection.probing import Probe, RowTexts, Texts, draft_of, no_terms

_FEWEST_COPIES = 8
_MOST_TEMPLATED = 0.25  # of the rows that hold no term


def fit_on_copies(
    main: Adapter,
    plain: Request,
    probes: dict[str, Probe],
    texts: RowTexts,
    groups: np.ndarray | None,
    n_samples: int,
    generator: np.random.Generator,
) -> Any:
    """A row's copies share its weight, and its fold in any cross-validation within ``main``."""
    main.check(plain)
    folds = {model: _folds(model, plain.train, groups) for model in _cross_validating(main.model)}
    sources, variants = _copies(probes, texts, plain.train, n_samples, generator)
    request = plain.take(sources)
    train = replace(request.train, X=texts.as_rows(sources.tolist(), variants))
    if train.weight is not None or _takes_weights_unasked(main):
        train = replace(train, weight=train.weight_or_ones() / np.bincount(sources)[sources])

    given = {model: model.cv for model in folds}
    for model, splits in folds.items():
        model.cv = splits_of_copies(splits, sources)
    fitted = main.fit(replace(request, train=train))
    for model, cv in given.items():  # so that it can be cloned and fitted on other rows
        model.cv = cv
    return fitted


def _copies(
    probes: dict[str, Probe],
    texts: RowTexts,
    train: Rows,
    n_samples: int,
    generator: np.random.Generator,
) -> tuple[np.ndarray, list[Texts]]:
    """Return the original of each row to train on, and its texts.

    A row that holds a term is replaced by its copies, so its own term counts no more than another.
    """
    # The terms are dealt in turn to rows in order of label, so each meets the same mix of labels.
    order = generator.permutation(len(train.y))
    order = order[np.argsort(train.target.strata(train.y)[order], kind="stable")].tolist()
    listed = {name: [*probe.terms, *probe.held_out] for name, probe in probes.items()}
    holders = {name: list(texts.holding(terms, order)) for name, terms in listed.items()}
    counts, share = np.zeros(len(order), int), n_samples // len(probes)
    for name, rows in holders.items():
        if not rows and not probes[name].templates:
            raise no_terms(name)
        count = min(len(listed[name]), max(_FEWEST_COPIES, share // max(len(rows), 1)))
        counts[rows] = counts[rows].clip(min=count)
    copies = [[texts[row]] * max(count, 1) for row, count in enumerate(counts)]

    free = generator.permutation(np.flatnonzero(counts == 0))
    templated = np.array_split(free[: int(np.ceil(_MOST_TEMPLATED * len(free)))], len(probes))
    for (name, terms), spare in zip(listed.items(), templated, strict=True):
        finder, turn = Terms(terms), 0
        for row in holders[name]:
            drafts = (draft_of(row, each, finder, terms) for each in copies[row])
            copies[row] = [each.rotated(terms, turn + n) for n, each in enumerate(drafts)]
            turn += len(copies[row])
        for row in spare[: share // len(terms)].tolist() if probes[name].templates else ():
            copies[row] += map(texts.templated(row, probes[name], generator).swapped, terms)
    sources = np.repeat(np.arange(len(copies)), list(map(len, copies)))
    return sources, [each for row in copies for each in row]


def _takes_weights_unasked(main: Adapter) -> bool:
    """With metadata routing on, a meta-estimator refuses weights that nobody requested."""
    is_router = isinstance(get_routing_for_object(main.last.model), MetadataRouter)
    is_routed = is_router and get_config()["enable_metadata_routing"]
    return main.takes("sample_weight") and not is_routed


def _cross_validating(model: Any) -> list[Any]:
    """The estimators within ``model``, itself included, that split its rows into folds."""
    found = []
    for each in [model, *model.get_params().values()]:
        if hasattr(each, "get_params") and "cv" in getattr(each, "__dict__", ()):
            # None means five folds to scikit-learn, and no folds to this library.
            is_off = isinstance(each.cv, str) or (each.cv is None and isinstance(each, Estimator))
            found += [each] * (not is_off)
    for outer in found:
        if any(inner is each for inner in found for each in outer.get_params().values()):
            raise ValueError(
                f"{type(outer).__name__} cross-validates a model that has folds of its own, and "
                "those would part a row from its copies. Put the outer one around "
                "InvariantClassifier, and not inside it."
            )
    return found


def _folds(model: Any, train: Rows, groups: np.ndarray | None) -> list[Any]:
    cv = model.cv
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        cv = StratifiedGroupKFold(cv or 5)
    y = train.y if train.target.one_class_a_row else train.target.strata(train.y)
    return list(check_cv(cv, y, classifier=True).split(train.X, y, groups))
