"""A comparison as HTML, for a reader who has not seen the code."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._shared import Html, folded, joined, number, picture, table, tag, warning
from ._findings import findings
from ._glossary import glossary
from ._plot import draw, panel_size, panels
from ._report import Report, is_clear

_MOST_UNFOLDED = 6


def as_page(report: Report, notes: Any) -> Html:
    pictures = [
        picture(
            partial(draw, report, test, metric),
            panel_size(report),
            f"The gains in {metric} on {test}, as in its table",
        )
        for test, metric in (panels(report) if len(report.models) > 1 else ())
        if not report.about(test).get("is_not_debiased")
    ]
    return joined(
        _lead(report),
        None if notes is None else tag("p", notes, class_="notes"),
        *pictures,
        tag("h2", "The models"),
        _models(report),
        tag("h2", "The tests"),
        *(_test(report, test) for test in report.tests),
        tag("h2", "How to read this page"),
        _terms(report),
    )


def as_cell(report: Report) -> Html:
    """For a notebook, whose reader has the code."""
    return joined(
        _lead(report),
        *(warning(f"{name}: {text}") for name, text in report.warnings("model")),
        *(_test(report, test) for test in report.tests),
        tag("p", f"The 95% interval: {glossary(report)['95% interval']}"),
    )


def _lead(report: Report) -> Html:
    return joined(*(tag("p", each, class_="lead") for each in findings(report)))


def _terms(report: Report) -> Html:
    entries = (joined(tag("dt", term), tag("dd", text)) for term, text in glossary(report).items())
    return tag("dl", *entries)


def _models(report: Report) -> Html:
    entries = []
    for place, name in enumerate(report.models):
        about = report.detail("models", name, {})
        said = ["The baseline." if place == 0 else None, _training(report, name), about.get("does")]
        entries += [tag("dt", name), tag("dd", " ".join(filter(None, said)))]
        if about.get("shortcut"):
            entries.append(tag("dd", _shortcut("Its model of the shortcut", *about["shortcut"])))
        if about:
            entries.append(tag("dd", tag("small", tag("code", about["code"]))))
        entries += [tag("dd", warning(text)) for of, text in report.warnings("model") if of == name]
    bias = report.details.get("bias")
    weights = bias and tag("p", _shortcut("The model of the shortcut for debiased scores", *bias))
    return joined(tag("dl", *entries), weights)


def _shortcut(role: str, code: str, does: str | None) -> Html:
    return joined(
        f"{role} is ", tag("code", code), f". Its job: {does[0].lower()}{does[1:]}" if does else "."
    )


def _training(report: Report, name: Any) -> str | None:
    about, seeds = report.detail("models", name), report.settings["seeds"]
    if not seeds:
        return "Only its predictions were given."
    is_rerun = report.summary["sd"][[key[1] == name for key in report.summary.index]].notna().any()
    if about is None and not is_rerun:
        return "It ran once."
    if about is not None and not about["is_trained_here"]:
        has_folds = report.about(report.tests[0]).get("n_folds")
        caution = " It may have been trained on the cross-validated rows." if has_folds else ""
        return f"It was trained elsewhere, and ran once as it is.{caution}"
    runs = f"with {len(seeds)} seeds; its score is their mean ± standard deviation"
    folds = (
        ", less the fold that it predicts" if report.about(report.tests[0]).get("n_folds") else ""
    )
    return f"Trained on {report.settings['n_train']:,} rows{folds}, {runs if is_rerun else 'once'}."


def _test(report: Report, test: Any) -> Html:
    about = report.about(test)
    size = f"{report.settings['n_test'][test]:,} rows"
    if count := about.get("n_groups"):
        size += f" in {count:,} group{'s' * (count > 1)}"
    if about.get("n_folds"):
        size += f", over {about['n_folds']} folds"
    facts = f"{size}. {about.get('shares', '')}"
    if about.get("of", test) != test:
        facts = f"The same {size}" + (", weighted." if about["is_debiased"] else ".")
    parts: list[Any] = [tag("h3", report.title(test)), tag("p", facts)]
    parts += [warning(text) for of, text in report.warnings("test") if of == test]
    for metric in report.metrics:
        rows = report.of(test, metric)
        parts.append(table(_head(metric, rows), _lines(report, rows, test, metric)))
        parts.append(_slices(report, test, metric))
    return joined(*parts)


def _head(metric: Any, rows: pd.DataFrame) -> list[Any]:
    return [
        "model",
        metric,
        "gain",
        "95% interval",
        *["moved threshold"] * ("moved_threshold" in rows),
    ]


def _slices(report: Report, test: Any, metric: Any) -> Html | None:
    if not (slices := report.slices_of(test, metric)):
        return None
    first = {name: rows["score"].iloc[0] for name, rows in slices.items()}
    ranked = sorted((name for name in slices if np.isfinite(first[name])), key=first.__getitem__)
    others = [name for name in slices if not np.isfinite(first[name])]

    def tabled(names: list[Any]) -> Html | None:
        lines: list[Any] = []
        for name in names:
            lines.append(f"{name} ({slices[name]['n'].iloc[0]:,} rows)")
            lines += _lines(report, slices[name], test, metric, name)
        return table(_head(metric, report.slices), lines) if lines else None

    apart = f"Not ranked, since {metric} is undefined there for {report.models[0]}:"
    return folded(
        f"By slice ({len(slices)}), the baseline's worst first",
        tabled(ranked),
        tag("p", apart) if others else None,
        tabled(others),
        is_open=len(slices) <= _MOST_UNFOLDED,
    )


def _lines(report: Report, rows: pd.DataFrame, test: Any, metric: Any, *part: Any) -> list[Any]:
    show, lines = partial(number, digits=report.digits(metric)), []
    for place, (name, row) in enumerate(rows.iterrows()):
        key, score = (test, name, metric, *part), show(row["score"]) or "undefined"
        if row["sd"] >= 0:
            score += f" ±\N{NO-BREAK SPACE}{show(row['sd'])}"
        cells: list[Any] = [name, score, "", ""]
        if place:
            gain, low, high = (
                show(row[each], sign="+") for each in ("gain", "gain_low", "gain_high")
            )
            is_marked = key in report.details.get("changed", ()) if part else is_clear(row)
            cells[2] = tag("strong", gain) if is_marked else gain
            why = report.detail("reasons", key)
            cells[3] = (
                f"{low} to\N{NO-BREAK SPACE}{high}"
                if low
                else tag("small", f"none: {why}" if why else "none")
            )
        lines.append(cells + ([show(row["moved_threshold"])] if "moved_threshold" in row else []))
    answer, score = report.detail("constants", (test, metric, *part), (None, np.nan))
    if np.isfinite(score):
        lines.append(
            [tag("em", f"always {answer}"), tag("em", show(score)), *[""] * (len(lines[0]) - 2)]
        )
    return lines
