"""Find the shortcuts that nobody named, from a model's predictions."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..._predictions import is_model, predictions_and_y
from ..._targets import Predictions
from ..._validation import check_same_length, draw_seed, group_codes, n_rows, own_generator
from ..columns import Table, check_width, read_table, skip_notes
from ._causes import CHECKS, against_labels, by_intervention
from ._gallery import gallery_of
from ._proposals import Suspect
from ._search import Search
from ._shortcuts import Shortcuts
from ._themes import DEFAULT_ENCODER, Themes

_N_STEPS = 6
_FEW_ROWS, _FEW_ERRORS, _FEW_GROUPS = 200, 20, 20


def find_shortcuts(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    kinds: Any = None,
    threshold: Any = None,
    encoder: Any = "auto",
    random_state: Any = 0,
    verbose: int = 1,
) -> Shortcuts:
    """List a few suspects: cues that a model leans on, and places where it errs.

    Suspects are chosen on half of the rows and tested on the other half. Whether one is a shortcut
    or fair evidence is for you to judge, from its examples.

    Parameters
    ----------
    model : fitted estimator, function of the rows, or predictions for ``X``
        Predictions are labels, numbers, or probabilities; see :ref:`predictions`. Only a model can
        show each suspect's ``effect``, for which it also predicts about a quarter as many altered
        rows.
    X : texts, pairs, choices, images, embeddings, or a table of up to 200 columns
        Rows that the model was **not** trained on. On its training rows a model makes too few
        errors, and its shortcuts look harmless.
    y : array-like of shape (n_samples,) or (n_samples, n_labels), optional
        The gold labels, numbers or options. Without it there is no harm and no ``label_pull``.
    groups : array-like of shape (n_samples,), optional
        Rows of one group, such as a post's sentences, stay in one half, and count as one piece of
        evidence. Pass it whenever rows are not independent.
    kinds : str or dict, optional
        "text", "category", "number", "date", "embedding", "image" or "ignore": one for all of
        ``X``, or a dict by column. By default they are inferred, and the result's ``columns`` shows
        how. A matrix is a table unless this is "embedding".
    threshold : float, optional
        Your operating point: a row is predicted to have the second of two classes from this
        probability on. With several labels a row, one for all, or a list or dict of each label's.
    encoder : str, ImageClassifier or None, default="auto"
        A Hub name or a folder. If ``X`` has images, its embeddings are clustered; "auto" is the
        default of :class:`~sklearn_drift.ImageClassifier`, and an instance of that lends its frozen
        encoder. Otherwise it is the sentence encoder that groups words by meaning, and "auto" is
        all-MiniLM-L6-v2; if that cannot be loaded, the search goes on without it, and warns. With
        None, nothing is downloaded.
    random_state : int, RandomState or None, default=0
        Seeds the halves and the altered rows. None is a fixed seed.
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
    if getattr(X, "ndim", 0) == 2 and not (isinstance(kinds, str) and kinds == "embedding"):
        check_width(X.shape[1])
    if y is not None:
        check_same_length(n_samples, y, "y")
    groups = group_codes(groups, n_samples)
    seed = draw_seed(random_state)
    chosen_on = _half(np.arange(n_samples) if groups is None else groups, seed)
    table = _searchable(X, kinds)
    table.prepare(encoder, bool(verbose))
    is_for_words = encoder is None or (encoder != "auto" and table.pictured() is None)
    themes = Themes(encoder if is_for_words else DEFAULT_ENCODER)

    with tqdm(desc="Predicting", total=_N_STEPS, disable=not verbose, leave=False) as bar:

        def step(name: str) -> None:
            bar.update()
            bar.set_description(name)

        found, y = predictions_and_y(model, X, y, threshold=threshold)
        if (table.form == "choices") != found.target.has_options:
            raise ValueError(
                'X has a column "options" of lists, and the model does not choose among them. Pass '
                "its predictions in its place, and X without that column."
            )
        step("Fitting the surrogate")
        search = Search(table, found, y, chosen_on)
        pulls, suspects = search.column_pulls(), search.propose(themes, step)
        step("Testing the suspects")
        figures = search.judge(suspects, groups)
        step("Checking their pulls")
        checks, failure = _checks(model, X, table, search, suspects, figures.index, seed)

    listed = [suspects[position] for position in figures.index]
    described = pd.DataFrame(
        [_description(each, found.target.directions) for each in listed],
        columns=["kind", "where", "cues", "toward"],
        dtype=object,
    )
    columns = table.summary().assign(pull=pd.Series(pulls, dtype=float))
    examples = None if y is None else [_examples(X, table, search, each) for each in listed]
    errors = [[]] * len(listed) if examples is None else [each.index for each in examples]
    return Shortcuts(
        summary=pd.concat([described, figures.reset_index(drop=True)], axis=1),
        columns=columns.sort_values("pull", ascending=False, kind="stable"),
        notes=[
            *skip_notes(columns),
            *_limits(found, y, chosen_on, groups),
            *_limits_of_clusters(table, search, listed),
            *filter(None, [themes.failure, failure]),
        ],
        suspects=[[asdict(condition) for condition in each.conditions] for each in listed],
        alike=[_alike(each) for each in listed],
        examples=examples,
        target=found.target.name,
        n_samples=n_samples,
        checks=checks.reset_index(drop=True),
        galleries=[gallery_of(s, table, search, e) for s, e in zip(listed, errors, strict=True)],
    )


def _searchable(X: Any, kinds: Any) -> Table:
    if (table := read_table(X, kinds)) is None:
        raise ValueError(
            "X must hold texts, pairs, choices, images or a dense table. For a sparse matrix, pass "
            "the model's predictions in its place, and as X a table or texts that describe the "
            "rows."
        )
    check_width(len(table.columns))
    if all(column.skipped for column in table.columns):
        raise ValueError(f"No column of X can be searched. {' '.join(skip_notes(table.summary()))}")
    return table


def _half(groups: np.ndarray, seed: int | None) -> np.ndarray:
    """About half of the rows, in whole groups."""
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        raise ValueError("groups has one value, so no rows can be held out. Leave it out.")
    order = own_generator(seed).permutation(len(sizes))
    n_first = abs(sizes[order].cumsum()[:-1] - len(groups) / 2).argmin() + 1
    return np.isin(groups, order[:n_first])


def _checks(
    model: Any, X: Any, table: Table, search: Search, suspects: list[Suspect], at: Any, seed: Any
) -> tuple[pd.DataFrame, str]:
    """Of the suspects ``at`` these positions. Also say so if the model fails on altered rows."""
    checks, failure = against_labels(search, suspects, at), ""
    if is_model(model):
        listed = {position: suspects[position] for position in at}
        try:
            effects = by_intervention(model, X, table, search, listed, own_generator(seed))
            checks = checks.join(effects)
        except Exception as error:  # as a model does that only looks up the rows that it knows
            failure = f"No effect was measured, since altered rows raised {error!r:.200}."
    return checks.reindex(columns=CHECKS), failure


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


def _examples(X: Any, table: Table, search: Search, suspect: Suspect) -> pd.DataFrame:
    """The errors that go against a suspect, those that the model was surest of first."""
    cases, found, target = search.cases(suspect), search.found, search.target
    rows = np.flatnonzero(cases.exposed & cases.wrong)
    rows = rows[np.argsort(-target.miss(found, search.y)[rows], kind="stable")]
    shown = {each.name: each.cells.iloc[rows].array for each in table.columns if each.is_shown}
    examples = pd.DataFrame(shown, pd.Index(rows, name="row"))
    for name, values in {"y_true": search.y, "y_pred": found.decided}.items():
        examples.insert(len(examples.columns), name, target.readable(values[rows]), True)
    if isinstance(X, pd.DataFrame | pd.Series) and not X.index.equals(pd.RangeIndex(len(X))):
        examples.attrs["index"] = [
            f"{X.index.name or 'index'} {each}" for each in X.index[rows[:3]]
        ]
    return examples


def _limits_of_clusters(table: Table, search: Search, listed: list[Suspect]) -> list[str]:
    are_classes, notes = search.clusters.are_classes, []
    if table.pictured() is not None and not are_classes:
        notes.append("With encoder=None, only brightness, colour, size and shape were searched.")
    found = {each.parts[0] for suspect in listed for each in (suspect, *suspect.alike)}
    if names := [each.field.where for each in are_classes if each not in found]:
        notes.append(
            f"No cluster of {', '.join(names)} stands out, which does not rule out a shortcut: a "
            "cue that hardly moves the embedding forms no cluster. To test one that you suspect, "
            "add it as a column."
        )
    if any(each.any() for each in are_classes.values()):
        notes.append(
            "Clusters that only follow a class are left out. A shortcut that goes with its class "
            "in nearly every row looks the same: to find one, add rows that go against it."
        )
    return notes


def _limits(found: Predictions, y: Any, chosen_on: np.ndarray, groups: Any) -> list[str]:
    """What these rows cannot show."""
    notes = []
    if len(chosen_on) < _FEW_ROWS:
        notes.append(
            f"With only {len(chosen_on)} rows, just a very common and strong shortcut can show. "
            "A few thousand are better."
        )
    if y is None:
        return [*notes, "Without y, harm cannot be measured. The suspects are ranked by pull."]
    wrong = found.target.wrong(found.decided, y)
    if found.proba is not None and (never := found.target.never_predicted(found.decided, y)):
        notes.append(
            f"The model never predicts {never!r:.200}, so no false positive of that can show harm. "
            "For a rare class, pass the threshold that you use."
        )
    if not wrong.any():
        notes.append(
            "The model makes no errors on these rows, so they cannot show harm. Was it trained on "
            "them, or does a suspect leak the label?"
        )
    elif (n_errors := wrong[~chosen_on].sum()) < _FEW_ERRORS:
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
