"""The plain sentences that open a comparison's page."""

from typing import Any

import numpy as np

from .._shared import number
from ._report import Report, is_clear

_MOST_NAMED = 5


def findings(report: Report) -> list[str]:
    """A paragraph for each model, and then one for each caution."""
    baseline, *others = report.models
    # A score that could not be debiased only repeats the plain one, under a misleading name.
    tests = [test for test in report.tests if not report.about(test).get("is_not_debiased")]
    said = [_of_model(report, model, tests or report.tests) for model in others]
    if not others:
        said = [f"There is one model, {baseline}, so nothing is compared."]
    elif not any(is_clear(report.of(t, m)).any() for t in tests for m in report.metrics):
        whole = " on a whole test set" * bool(report.details.get("changed"))
        said.insert(0, f"Nothing is clear: no model is shown to differ from {baseline}{whole}.")
    if below := _no_better_than_constant(report):
        said.append(f"No model beats always giving the commonest answer on {_few(below)}.")
    if count := len(report.details.get("warnings", ())):
        said.append(f"Read the {'warning' if count == 1 else f'{count} warnings'} below.")
    return said


def _of_model(report: Report, model: Any, tests: list[Any]) -> str:
    baseline = report.models[0]
    clear, unclear, unknown, moved = (list[str]() for _ in range(4))
    for test in tests:
        for metric in report.metrics:
            row = report.of(test, metric).iloc[report.models.index(model)]
            where, digits = f'{metric} on "{report.title(test)}"', report.digits(metric)
            if not is_clear(row):
                (unknown if np.isnan(row["gain_low"]) else unclear).append(where)
                continue
            verb = "gains" if row["gain"] > 0 else "loses"
            clear.append(f"{verb} {number(abs(row['gain']), digits)} in {where}")
            shift = row.get("moved_threshold", np.nan) - (row["score"] - row["gain"])
            if row["gain"] > 0 and shift > 0.5 * 10.0**-digits:
                is_less = shift < row["gain_low"]
                verdict = (
                    "which is clearly less" if is_less else "so the gain may be no more than that"
                )
                moved.append(
                    f"Moving the threshold of {baseline} gains {number(shift, digits)} in {where}, "
                    f"{verdict}."
                )
    said = [f"Against {baseline}, {model} {_listed(clear)}."] if clear else []
    subject = "It" if said else str(model)
    if len(unclear) > 2 and not unknown:
        said += ["No other change is clear." if clear else f"{model} shows no clear change."]
    elif unclear:
        said += [f"{subject} shows no clear change in {_listed(unclear, 'or')}."]
    if unknown:
        said += [f"{'It' if said else subject} has no interval for {_listed(unknown, 'or')}."]
    changed = [f'"{key[3]}"' for key in report.details.get("changed", ()) if key[1] == model]
    if changed := list(dict.fromkeys(changed)):
        noun = "slice" if len(changed) == 1 else "slices"
        said.append(f"It clearly differs on the {noun} {_few(changed)}.")
    return " ".join(said + moved)


def _no_better_than_constant(report: Report) -> list[str]:
    found, metric = [], report.metrics[0]
    for test in report.tests:
        parts = {(): report.of(test, metric)}
        parts |= {(name,): rows for name, rows in report.slices_of(test, metric).items()}
        for part, rows in parts.items():
            _, constant = report.detail("constants", (test, metric, *part), (None, np.nan))
            # On rows of one class the commonest answer is always right, which says nothing.
            is_beaten = rows["score"].max() <= constant and not np.isclose(constant, [0, 1]).any()
            if is_beaten and report.details["kind"] != "number":
                where = f'the slice "{part[0]}" of ' if part else ""
                found.append(f'{where}"{report.title(test)}"')
    return found


def _few(names: list[Any]) -> str:
    rest = len(names) - _MOST_NAMED
    return _listed([*names[:_MOST_NAMED], f"{rest} more"] if rest > 0 else names)


def _listed(parts: list[Any], word: str = "and") -> str:
    *first, last = map(str, parts)
    if not first:
        return last
    return f"{', '.join(first)}{',' * (len(first) > 1)} {word} {last}"
