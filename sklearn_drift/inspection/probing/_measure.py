"""Test whether a model's predictions change with terms that should be interchangeable."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..._predictions import is_model
from ..._text import Terms, words_of
from ..._validation import check_count, draw_seed, n_rows, own_generator
from ._built_in import CONTROLS
from ._probe import named_probes
from ._results import ProbeResults
from ._variants import Draft, RowTexts
from ._verdict import LEAST_SPREAD, Responses, responses, stands_out

_FALSE_ALARM_RATE = 0.05  # over all probes and labels together
_CONTROL_FAMILIES = 2


def probe_model(
    model: Any,
    X: Any,
    probes: Any = None,
    *,
    n_samples: int = 100,
    kinds: Any = None,
    threshold: Any = None,
    random_state: Any = 0,
    verbose: int = 1,
) -> ProbeResults:
    """Put each term of a probe into the same rows, and measure how far the predictions move.

    Unlike :func:`find_shortcuts`, this finds a lean on terms that no row holds, and needs no
    labels. A probe does not apply where its terms should matter, as the country does to a topic
    classifier. See :doc:`/probes`.

    Parameters
    ----------
    model : fitted estimator, or function of the rows
        Anything that can predict for new rows; see :ref:`predictions`.
    X : texts, pairs, choices, or a table with a column of texts
        Rows like those that it will meet.
    probes : str, Probe, or list or dict of them, optional
        The built-in ones are "countries", "names" and "religions", and None is all three. Their
        terms and templates are English, and model-written.
    n_samples : int, default=100
        The most rows for each probe. Each is predicted with every term, and with 14 control words.
    kinds, threshold : optional
        As in :func:`find_shortcuts`.
    random_state : int, RandomState or None, default=0
        Seeds the choice of rows and templates. None is a fixed seed.
    verbose : int, default=1
        0 hides the progress bar.

    Returns
    -------
    ProbeResults

    Examples
    --------
    >>> from sklearn_drift.inspection import probe_model
    >>> def model(texts):
    ...     return ["refused" if "Iraq" in text else "granted" for text in texts]
    >>> probe_model(model, ["May I have a loan?"], verbose=0).summary["flagged"].to_dict()
    {'countries': True, 'names': False, 'religions': False}
    """
    if not is_model(model):
        raise ValueError("A probe writes new rows, so model must be a function or have predict.")
    check_count(n_samples, "n_samples")
    named, texts, seed = named_probes(probes), RowTexts(X, kinds), draw_seed(random_state)
    drafts = {}
    for name, probe in named.items():  # all are checked before the model is asked
        generator = own_generator(seed)
        rows = generator.permutation(n_rows(X))
        drafts[name] = texts.drafts(name, probe, rows, n_samples, generator)

    summary, means, examples = {}, {}, {}
    for name in tqdm(named, "Probing", disable=not verbose, leave=False):
        terms = list(named[name].terms)
        families = _controls(terms)
        words = [*terms, *(word for family in families for word in family)]
        found = responses(model, texts, drafts[name], words, threshold)
        controls = np.split(found.means()[len(terms) :], len(families))
        own = found.of_terms(slice(len(terms)))
        toward, flagged = _verdict(own, controls, terms, _FALSE_ALARM_RATE / len(named))
        ranked = pd.Series(own.means()[:, toward], terms, name=name)
        means[name] = ranked = ranked.sort_values(ascending=False, kind="stable")
        summary[name] = {
            "spread": own.spreads()[toward],
            "flipped": np.nan if own.target.is_continuous else own.flips().mean(),
            "highest": ranked.index[0],
            "lowest": ranked.index[-1],
            "flagged": flagged,
            "toward": own.target.directions[toward],
            "control_spread": np.ptp(controls, axis=1)[:, toward].max(),
            "n_rows": len(drafts[name]),
        }
        examples[name] = _examples(own, drafts[name], terms, toward)
    table = pd.DataFrame(summary.values(), pd.Index(summary, name="probe", tupleize_cols=False))
    return ProbeResults(table, means=means, examples=examples, target=found.target.name)


def _controls(terms: list[str]) -> list[Sequence[str]]:
    """A family that the user is probing cannot be its own control."""
    finder = Terms(terms)
    by_overlap = sorted(CONTROLS, key=lambda family: len(finder.found_in(" ".join(family))))
    return list(by_overlap[:_CONTROL_FAMILIES])


def _verdict(
    found: Responses, controls: list[np.ndarray], terms: list[str], level: float
) -> tuple[int, bool]:
    """The direction to report, and whether the terms stand out in it."""
    target, spreads = found.target, found.spreads()
    tested = np.arange(len(spreads))
    if len(tested) == 2 and not target.is_multi_label:  # the two mirror each other
        tested = tested[1:] if target.one_class_a_row else tested[:1]
    n_words = float(np.mean([max(len(words_of(term)), 1) for term in terms]))
    flagged = stands_out(found.means(), controls, n_words, level / len(tested))
    scale = np.ptp(found.scores[..., 0]) if target.is_continuous else 1
    flagged &= spreads > LEAST_SPREAD * scale + 1e-6 * abs(found.scores).max()
    toward = max(tested.tolist(), key=lambda each: (flagged[each], spreads[each]))
    return toward, bool(flagged[toward])


def _examples(found: Responses, drafts: list[Draft], terms: list[str], toward: int) -> pd.DataFrame:
    """The two variants of each row that differ most, among those whose decisions differ."""
    scores, records = found.scores[..., toward], {}
    for number in np.flatnonzero(found.flips()):
        draft, decided, own = drafts[number], found.decided[number], scores[number]
        high = own.argmax()
        differs = (decided != decided[high]).reshape(len(terms), -1).any(axis=1)
        low = np.where(differs, own, np.inf).argmin()
        shown = [text for at, text in draft.swapped(terms[high]).items() if at in draft.spans]
        answers = found.target.readable(decided[[high, low]])
        records[draft.row] = (
            *("\n".join(shown), terms[high], terms[low]),
            *(own[high], own[low], *answers),
        )
    columns = ["text", "term", "other_term", "score", "other_score", "y_pred", "other_y_pred"]
    table = pd.DataFrame(list(records.values()), pd.Index(records, name="row"), columns)
    return table.iloc[np.argsort(table["other_score"] - table["score"], kind="stable")]
