"""Teach a copy of a pretrained transformer to give all variants of a row its mean answer."""

from itertools import cycle, islice
from typing import Any

import numpy as np
import pandas as pd

from .._validation import take_rows
from ..algorithms import VARIANTS_IN_A_SET, chances_by, raw_scores, taught
from ..inspection.probing import Draft, Probe, RowTexts

_REPLAYED_SHARE = 0.2  # of the training rows. They keep the rest of the model as it is
_ALONE_SHARE = 0.2  # of the sets. A model leans hardest on a text that says nothing else
_FEWEST_ROWS, _MOST_HELD_OUT = 20, 400
_SETTINGS = {"max_epochs": 1, "batch_size": 4 * VARIANTS_IN_A_SET}


def split(
    weight: np.ndarray, groups: np.ndarray, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, drawn in order by their weights, and whole groups to hold out."""
    usable = np.flatnonzero(weight)
    if len(usable) < _FEWEST_ROWS or len(np.unique(groups[usable])) < 2:
        raise ValueError(
            f"X has {len(usable)} rows to use, or they are all in one group. A repair needs "
            "hundreds of rows, and best thousands. They need no labels."
        )
    order = usable[np.argsort(-np.log(weight[usable]) - generator.gumbel(size=len(usable)))]
    n_held_out = min(_MOST_HELD_OUT, len(order) // 5)
    seen = pd.factorize(groups[order])[0]
    n_groups = max(np.searchsorted(np.bincount(seen).cumsum(), n_held_out, side="right"), 1)
    return order[seen >= n_groups], order[seen < n_groups][:_MOST_HELD_OUT]


def repaired(
    main: Any,
    probes: dict[str, Probe],
    texts: RowTexts,
    rows: np.ndarray,
    n_samples: int,
    generator: np.random.Generator,
) -> Any:
    """Return the repaired copy. It trains on variants of ``rows``, and on some as they are."""
    own = {name: getattr(main, name) for name in ("lr", "checkpoint_dir")}
    student = main._student(_SETTINGS | own | {"random_state": int(generator.integers(2**31))})
    n_sets = max(int((1 - _REPLAYED_SHARE) * n_samples) // VARIANTS_IN_A_SET // len(probes), 1)
    drawn = _drawn_by_doubt(main, texts, rows[: n_samples // 2 + 1], n_samples, generator)
    sources, variants = [], []
    for number, (name, probe) in enumerate(probes.items()):
        terms = list(probe.terms)
        fresh = np.r_[drawn[number * n_sets :][:n_sets], rows]  # the rest may hold terms
        for draft in _training_drafts(name, probe, texts, fresh, n_sets, generator):
            starts = np.resize(generator.permutation(len(terms)), VARIANTS_IN_A_SET)
            sources += [draft.row] * VARIANTS_IN_A_SET
            variants += [draft.rotated(terms, start) for start in starts.tolist()]
    sets = np.arange(len(sources)) // VARIANTS_IN_A_SET

    # A row that holds a term would teach the original's lean, so it is not replayed.
    n_replayed = max(n_samples - len(sources), 0) // VARIANTS_IN_A_SET * VARIANTS_IN_A_SET
    plain = without_terms(probes, texts, drawn[::-1])
    replayed = np.resize(plain, n_replayed * bool(plain)).tolist()
    sets = np.r_[sets, len(sets) + np.arange(len(replayed))]
    X = texts.as_rows(sources + replayed, variants + [texts[row] for row in replayed])

    target = main._target.on(X)
    raw = raw_scores(main, target, X, "reading the original" * bool(student.verbose))
    wanted = pd.DataFrame(np.nan_to_num(raw, neginf=0)).groupby(sets).transform("mean").to_numpy()
    return taught(student, target, X, np.where(np.isneginf(raw), raw, wanted), "repaired", sets)


def _drawn_by_doubt(
    main: Any, texts: RowTexts, rows: np.ndarray, count: int, generator: np.random.Generator
) -> np.ndarray:
    """Favour rows near the decision boundary: a term hardly moves a model that is sure."""
    X = take_rows(texts.X, rows)
    target = main._target.on(X)
    proba = target.inverse(raw_scores(main, target, X, "choosing rows" * bool(main.verbose)))
    chances = chances_by((proba * (1 - proba)).max(axis=1) + 1e-12)
    return generator.choice(rows, count, p=chances / chances.sum())


def _training_drafts(
    name: str,
    probe: Probe,
    texts: RowTexts,
    rows: np.ndarray,
    n_sets: int,
    generator: np.random.Generator,
) -> list[Draft]:
    """Rows are used again if there are too few, each time with other terms and templates."""
    if not probe.templates:
        return list(islice(cycle(texts.drafts(name, probe, rows, n_sets, generator)), n_sets))
    n_alone = int(_ALONE_SHARE * n_sets)
    drafts = [texts.templated(r, probe, generator, alone=True) for r in np.resize(rows, n_alone)]
    while len(drafts) < n_sets:
        drafts += texts.drafts(name, probe, rows, n_sets - len(drafts), generator)
    return drafts


def without_terms(probes: dict[str, Probe], texts: RowTexts, rows: np.ndarray) -> list[int]:
    terms = [term for probe in probes.values() for term in (*probe.terms, *probe.held_out)]
    holding = set(texts.holding(terms, rows.tolist()))
    return [row for row in rows.tolist() if row not in holding]
