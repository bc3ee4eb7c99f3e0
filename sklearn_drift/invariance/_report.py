"""What a repair gained and cost, on rows that it did not train on."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from .._validation import take_rows
from ..inspection.probing import LEAST_SPREAD, Draft, Probe, RowTexts, responses
from ._repair import without_terms

_TEXTS_PROBED = 30
_LEAST_KEPT = 0.9
_SPREADS = ["spread_before", "spread_after", "held_out_before", "held_out_after"]


def held_out_drafts(
    probes: dict[str, Probe], texts: RowTexts, rows: np.ndarray, generator: np.random.Generator
) -> dict[str, list[Draft]]:
    """A probe with no templates has none if no held-out row holds one of its terms."""
    return {
        name: texts.drafts(name, probe, rows, _TEXTS_PROBED, generator)
        for name, probe in probes.items()
        if probe.templates or len([*texts.holding(list(probe.terms), rows)])
    }


def spreads(
    models: tuple[Any, Any],
    probes: dict[str, Probe],
    texts: RowTexts,
    drafts: dict[str, list[Draft]],
) -> pd.DataFrame:
    """Of the original and the repaired model, over the probes' terms and their held-out ones."""
    table = pd.DataFrame(np.nan, pd.Index(probes, name="probe"), _SPREADS)
    for name, own in drafts.items():
        found = [
            responses(model, texts, own, list(terms)).spreads().max() if terms else np.nan
            for terms in (probes[name].terms, probes[name].held_out)
            for model in models
        ]
        table.loc[name] = found
    return table


def agreement(
    models: tuple[Any, Any], probes: dict[str, Probe], texts: RowTexts, rows: np.ndarray
) -> float:
    """The share of decisions that are kept, on the rows that hold no term."""
    if not (plain := without_terms(probes, texts, rows)):
        return np.nan
    before, after = (model.predict(take_rows(texts.X, np.array(plain))) for model in models)
    return float((before == after).reshape(len(plain), -1).all(axis=1).mean())


def describe_repair(table: pd.DataFrame, kept: float) -> str:
    sentences = []
    for name, (before, after, unseen_before, unseen_after) in (100 * table).iterrows():
        if np.isnan(before):
            sentences.append(f"No held-out row holds a term of {name!r}, so it was not measured.")
            continue
        unseen = f", and over held-out terms from {unseen_before:.1f} to {unseen_after:.1f}"
        sentences.append(
            f"On held-out rows, the spread of {name!r} went from {before:.1f} to {after:.1f} "
            f"points{'' if np.isnan(unseen_before) else unseen}."
        )
    return " ".join(sentences + [f"Of other decisions, {kept:.1%} were kept."] * (kept >= 0))


def report(table: pd.DataFrame, kept: float, verbose: int) -> None:
    message = describe_repair(table, kept)
    remains = table["spread_after"] > np.maximum(table["spread_before"] / 2, LEAST_SPREAD)
    if remains.any() or kept < _LEAST_KEPT:
        warnings.warn(
            f"{message} The repair is not close. Give more rows, raise n_samples, or change the "
            "main model's lr.",
            stacklevel=5,
        )
    elif verbose:
        print(message)
