"""The suspects as a page, on which a person can judge each one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..._targets import Labels, Number, Options
from ..._text import Terms
from .._shared import Html, folded, joined, number, table, tag, warning
from ._alter import term_spans
from ._extractor import Stored, conditions_of
from ._fields import Condition

HELD_OUT = "The figures hold only if the model was not trained on these rows."
NO_SUSPECTS = "No suspect stands out from chance."

_EXAMPLES, _UNFOLDED, _CUES_IN_A_NAME, _OTHER_COLUMNS = 3, 3, 6, 5
_BEFORE_CUE, _EXCERPT, _LONG_WORD = 100, 260, 20  # characters
_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


def name_of(row: pd.Series) -> str:
    if row.kind != "words":
        return " and ".join(row.cues)
    return ", ".join(row.cues[:_CUES_IN_A_NAME]) + f", {_ELLIPSIS}" * (
        len(row.cues) > _CUES_IN_A_NAME
    )


@dataclass(frozen=True)
class Report:
    summary: pd.DataFrame
    notes: list[str]
    suspects: list[Stored]
    alike: list[list[str]]
    examples: list[pd.DataFrame] | None
    target: str
    n_samples: int

    def parts(self) -> Iterator[Html]:
        rows = [row for _, row in self.summary.iterrows()]
        lead = f"Suspects in {self.n_samples:,} rows: {len(rows)}."
        if self.examples is not None:
            lead += f" Shown to do harm: {self.summary['harmful'].sum()}."
        yield tag("p", lead if rows else NO_SUSPECTS, class_="lead")
        yield from map(warning, self.notes)
        judge = "Fair evidence pulls too, and sometimes misleads. Remove a suspect only if it "
        yield tag("p", f"{judge}should not decide the answer. " * bool(rows), HELD_OUT)
        if rows:
            head = ["Suspect", "Toward", "Rows", "Pull", "Extra errors"]
            width = len(head) - (self.examples is None)
            yield table(head[:width], (self._line(row)[:width] for row in rows), words=(0, 1))
        for row in rows:
            yield from self._section(row)

    def _heading(self, row: pd.Series) -> str:
        needs_place = row.kind in ("words", "length") and row["where"] not in ("text", "options")
        return f"{row.name}: {name_of(row)}" + f" (in {row['where']})" * needs_place

    def _line(self, row: pd.Series) -> list[Any]:
        return [
            self._heading(row),
            tag("em", "errs here") if row.toward is None else row.toward,
            f"{row.n_rows:,}",
            "" if row.toward is None else self._amount(row.pull),
            tag("strong", number(row.extra_errors, 0)) if row.harmful else "unproven",
        ]

    def _section(self, row: pd.Series) -> Iterator[Html]:
        conditions = conditions_of(self.suspects[row.name])
        yield tag("h2", self._heading(row))
        where = f"In {row.n_rows:,} rows ({row.n_rows / self.n_samples:.1%})"
        if row.kind == "words":
            where += f", any of these in {row['where']}: {', '.join(row.cues)}"
        elif row.kind == "length":
            where += f", by the length of {row['where']}"
        alike = "; ".join(self.alike[row.name])
        yield tag("p", where, ".", f" Nearly the same rows have: {alike}." if alike else None)
        yield tag("p", tag("strong", "Pull. "), self._pull(row))
        if self.examples is not None:
            yield tag("p", tag("strong", "Harm. "), self._harm(row))
            if len(errors := self.examples[row.name]):
                shown = (_example(each, conditions) for _, each in errors[:_EXAMPLES].iterrows())
                title = f"Its errors: the worst {min(_EXAMPLES, len(errors))} of {len(errors):,}"
                yield folded(title, *shown, is_open=row.name < _UNFOLDED)
        algorithm = "ReweightRegressor" if self.target == Number.name else "ResidualFitClassifier"
        code = f"{algorithm}(found.bias({row.name}), main).fit(X_train, y_train)"
        yield tag("p", "To remove it: ", tag("code", code))

    def _amount(self, pull: float) -> str:
        return f"{pull:.3g}" if self.target == Number.name else f"{number(100 * pull, 0)} points"

    def _pull(self, row: pd.Series) -> str:
        if row.toward is None:
            return "It is listed as a place where the model errs, and not for a lean one way."
        amount = self._amount(row.pull)
        if self.target == Number.name:
            return f"Other things equal, the prediction is {amount} {row.toward} with it."
        if self.target == Options.name:
            way = "more" if row.toward == "chosen" else "less"
            return f"Such an option gets {amount} {way} probability than another in its row."
        return f"Other things equal, it adds {amount} to the probability of {_quoted(row.toward)}."

    def _harm(self, row: pd.Series) -> str:
        if pd.isna(row.error_with):
            return (
                "No held-out row goes against it, or none can be compared, so no harm can show "
                "here. A leak looks like this, and does its harm once it stops holding."
            )
        these, errs, others = "On rows with it", "is wrong", "similar rows without it"
        if self.target == Number.name:
            way = {None: "off", "higher": "too high", "lower": "too low"}[row.toward]
            errs, others = f"is far {way}", "the other rows"
        elif self.target == Options.name:
            these, others = "Where the right answer goes against it", "the other rows"
        elif row.toward is not None:
            these += f" that are not {_quoted(row.toward)}"
            errs = "gives that label" if self.target == Labels.name else errs
        rates = (
            f"{these}, the model {errs} {row.error_with:.0%} of the time, against "
            f"{row.error_without:.0%} on {others}."
        )
        if not row.harmful:
            return f"{rates} These rows do not show that it does harm."
        p = "p < 0.001" if row.p_value < 0.001 else f"p = {row.p_value:.3f}"
        return f"{rates} That is about {row.extra_errors:,.0f} extra errors (adjusted {p})."


def _quoted(label: Any) -> str:
    return f"\N{LEFT DOUBLE QUOTATION MARK}{label}\N{RIGHT DOUBLE QUOTATION MARK}"


def _example(row: pd.Series, conditions: list[Condition]) -> Html:
    cells, (gold, predicted) = row.iloc[:-2], map(_value, row.iloc[-2:])
    own = {each.where: each for each in conditions}
    others = [name for name in cells.index if name not in own][:_OTHER_COLUMNS]
    lines = [tag("small", f"Row {row.name}: predicted {predicted}, and the answer is {gold}")]
    for name in (name for name in cells.index if name in own or name in others):
        cell, condition = cells[name], own.get(name)
        terms = condition.terms if condition else ()
        if isinstance(cell, list):
            lines += [_named(f"option {n}", _marked(text, terms)) for n, text in enumerate(cell)]
        elif condition and condition.measure == "value":
            lines.append(_named(name, tag("mark", _marked(_value(cell), ()))))
        else:
            lines.append(_named(name, _marked(_value(cell), terms)))
    return tag("blockquote", *lines)


def _named(name: str, content: Html) -> Html:
    return tag("div", tag("small", f"{name}: "), tag("bdi", content))


def _value(cell: Any) -> str:
    if isinstance(cell, tuple):
        return " + ".join(map(str, cell)) or "no label"
    if pd.isna(cell):
        return "(missing)"
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)


def _marked(text: str, terms: tuple[str, ...]) -> Html:
    """An excerpt around the first term, with each term marked."""
    spans = term_spans(text, Terms(terms)) if terms else []
    start = max(min(spans[0][1] - _BEFORE_CUE, len(text) - _EXCERPT), 0) if spans else 0
    stop = start + _EXCERPT
    # Cut between words, where there is a space nearby.
    start = max(text.find(" ", start, start + _LONG_WORD) + 1, start) if start else 0
    stop = max(text.find(" ", stop, stop + _LONG_WORD), stop)
    done, parts = start, [_ELLIPSIS * (start > 0)]
    for _, first, last in spans:
        if last <= stop:
            parts += [text[done:first], tag("mark", text[first:last])]
            done = last
    return joined(*parts, text[done:stop], _ELLIPSIS * (stop < len(text)))
