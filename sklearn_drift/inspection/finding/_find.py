"""Find the shortcuts that nobody named, from a model's predictions."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..._targets import Labels, Number, Options, holds_choices, read_choices
from ..._validation import (
    check_groups,
    check_same_length,
    draw_seed,
    n_rows,
    own_generator,
    take_rows,
)
from ._fields import Field, check_width, fields_of
from ._given import outputs_and_y
from ._harm import Errors
from ._proposals import Suspect
from ._search import Search
from ._shortcuts import Shortcuts
from ._themes import DEFAULT_ENCODER, Themes

_N_STEPS = 5
_FEW_ROWS, _FEW_ERRORS, _FEW_GROUPS = 200, 20, 20


def find_shortcuts(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    encoder: str | None = DEFAULT_ENCODER,
    random_state: Any = 0,
    verbose: int = 1,
) -> Shortcuts:
    """List a few suspects: cues that a model leans on, and places where it errs.

    Suspects are chosen on half of the rows and tested on the other half. Whether one is a shortcut
    or fair evidence is for you to judge, from its examples.

    Parameters
    ----------
    model : fitted estimator, or its predictions for ``X``
        Predictions are probabilities in sorted label order, a frame of them, or labels. One column
        is a regressor's output if it or ``y`` holds fractions.
    X : texts, pairs, choices, or a table of up to 200 columns
        Rows that the model was **not** trained on. On its training rows a model makes too few
        errors, and its shortcuts look harmless.
    y : array-like of shape (n_samples,) or (n_samples, n_labels), optional
        The gold labels, numbers or options. Without it there is only pull.
    groups : array-like of shape (n_samples,), optional
        Rows of one group, such as a post's sentences, stay in one half, and count as one piece of
        evidence. Pass it whenever rows are not independent.
    encoder : str or None, default="sentence-transformers/all-MiniLM-L6-v2"
        The Hub name or folder of the sentence encoder that groups words by meaning. With None,
        words are not grouped, and nothing is downloaded. If it cannot be loaded, the search goes
        on without it, and warns.
    random_state : int, RandomState or None, default=0
        Seeds the halves. None is a fixed seed.
    verbose : int, default=1
        0 hides the progress bar.

    Returns
    -------
    Shortcuts

    Examples
    --------
    >>> from sklearn_drift import HypothesisOnly
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> from sklearn_drift.inspection import find_shortcuts
    >>> model = HypothesisOnly().fit(*make_biased_nli(300, random_state=0))
    >>> X, y = make_biased_nli(1000, random_state=1)
    >>> found = find_shortcuts(model, X, y, encoder=None, verbose=0)
    >>> sorted(found.summary["cues"][found.summary["harmful"]])
    [('actually',), ('clearly',), ('indeed',)]
    """
    if (n_samples := n_rows(X)) < 2:
        raise ValueError(f"X has {n_samples} rows, which cannot be split in two.")
    check_width(X)
    if y is not None:
        check_same_length(n_samples, y, "y")
    if groups is not None:
        groups = pd.factorize(check_groups(groups, n_samples, "groups", "X"), sort=True)[0]
    chosen_on = _half(np.arange(n_samples) if groups is None else groups, random_state)
    fields, themes = fields_of(X, holds_choices(X)), Themes(encoder)

    with tqdm(desc="Predicting", total=_N_STEPS, disable=not verbose, leave=False) as bar:

        def step(name: str) -> None:
            bar.update()
            bar.set_description(name)

        outputs, y = outputs_and_y(model, X, y)
        if holds_choices(X) != isinstance(outputs.target, Options):
            raise ValueError(
                'X has a column "options" of lists, and the model does not choose among them. Pass '
                "its predictions in its place, and X without that column."
            )
        step("Fitting the surrogate")
        search = Search(X, fields, outputs, y, chosen_on)
        suspects = search.propose(themes, step)
        step("Testing the suspects")
        figures = search.judge(suspects, groups)

    listed = [suspects[position] for position in figures.index]
    directions = ["chosen", "rejected"] if search.owner is not None else outputs.directions
    described = pd.DataFrame(
        [_description(each, directions) for each in listed],
        columns=["kind", "where", "cues", "toward"],
        dtype=object,
    )
    notes = [*_limits(search.errors, chosen_on, groups), *filter(None, [themes.failure])]
    return Shortcuts(
        summary=pd.concat([described, figures.reset_index(drop=True)], axis=1),
        notes=notes,
        suspects=[[asdict(condition) for condition in each.conditions] for each in listed],
        alike=[_alike(each) for each in listed],
        examples=None if y is None else [_examples(X, fields, search, each) for each in listed],
        target=outputs.target.name,
        n_samples=n_samples,
    )


def _half(groups: np.ndarray, random_state: Any) -> np.ndarray:
    """About half of the rows, in whole groups."""
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        raise ValueError("groups has one value, so no rows can be held out. Leave it out.")
    order = own_generator(draw_seed(random_state)).permutation(len(sizes))
    n_first = abs(sizes[order].cumsum()[:-1] - len(groups) / 2).argmin() + 1
    return np.isin(groups, order[:n_first])


def _description(suspect: Suspect, directions: list[Any]) -> tuple[Any, ...]:
    conditions = suspect.conditions
    return (
        "conjunction" if len(conditions) > 1 else conditions[0].kind,
        " & ".join(each.where for each in conditions),
        tuple(cue for each in conditions for cue in each.cues),
        None if suspect.toward is None else directions[suspect.toward],
    )


def _alike(suspect: Suspect) -> list[str]:
    others = (each for each in suspect.alike if each.parts != suspect.parts)
    return [
        " and ".join(", ".join(condition.cues) for condition in each.conditions) for each in others
    ]


def _examples(X: Any, fields: list[Field], search: Search, suspect: Suspect) -> pd.DataFrame:
    """The errors that go against a suspect, those that the model was surest of first."""
    assert search.errors is not None
    cases, outputs, y = search.cases(suspect), search.errors.outputs, search.errors.y
    rows = np.flatnonzero(cases.exposed & cases.wrong)
    target = outputs.target
    decided: Any = outputs.decided[rows]
    gold: Any = y[rows]
    if isinstance(target, Number):
        miss = abs(decided - gold)
    else:
        miss = abs(outputs.scores[rows] - target.indicator(y)[rows]).max(axis=1, initial=0)
    if isinstance(target, Labels):
        gold, decided = (
            [tuple(target.classes[r > 0].tolist()) for r in m] for m in (gold, decided)
        )
    columns: dict[str, Any]
    some = take_rows(X, np.r_[rows, 0])  # one more, since no reader takes none
    if isinstance(target, Options):
        prompts, texts, counts = read_choices(some)
        columns = {"prompt": prompts} if prompts else {}
        ends = counts.cumsum()
        columns["options"] = [texts[a:b] for a, b in zip(ends - counts, ends, strict=True)]
    else:
        columns = {f.where: f.read(some) for f in fields if f.measure in ("words", "value")}
    table = pd.DataFrame(columns)[:-1].set_axis(pd.Index(rows, name="row"))
    for name, values in {"y_true": gold, "y_pred": decided}.items():
        table.insert(table.shape[1], name, list(values), allow_duplicates=True)
    return table.iloc[np.argsort(-miss, kind="stable")]


def _limits(errors: Errors | None, chosen_on: np.ndarray, groups: Any) -> list[str]:
    """What these rows cannot show."""
    notes = []
    if len(chosen_on) < _FEW_ROWS:
        notes.append(
            f"With only {len(chosen_on)} rows, just a very common and strong shortcut can show. "
            "A few thousand are better."
        )
    if errors is None:
        return [*notes, "Without y, harm cannot be measured. The suspects are ranked by pull."]
    if not errors.wrong().any():
        notes.append(
            "The model makes no errors on these rows, so they cannot show harm. Was it trained on "
            "them, or does a suspect leak the label?"
        )
    elif (n_errors := errors.wrong()[~chosen_on].sum()) < _FEW_ERRORS:
        notes.append(
            f"The half of the rows that tests the suspects holds only {n_errors} of the model's "
            "errors, which is too few to rule out harm."
        )
    if groups is not None and (n_groups := len(np.unique(groups[~chosen_on]))) < _FEW_GROUPS:
        notes.append(
            f"The half of the rows that tests the suspects holds only {n_groups} of the groups, "
            "which is too few to rule out harm. If the groups are themselves the suspect, as sites "
            "can be, make them a column of X, and leave groups out."
        )
    return notes
