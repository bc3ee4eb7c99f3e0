"""How a model responds to each term, and whether that is more than any word would do."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import f

from ..._inner import Adapter
from ..._predictions import predictions_and_y
from ..._targets import Predictions
from ._variants import Draft, RowTexts

LEAST_SPREAD = 0.02  # in probability
# The terms' variance is tested against this multiple of the controls', since the effects of words
# have heavier tails than the F-test assumes.
_ALLOWED_RATIO = 2.0


class Responses(NamedTuple):
    """``scores`` has the shape (rows, terms, directions), and ``decided`` starts with those two."""

    target: Any
    scores: np.ndarray
    decided: np.ndarray

    def of_terms(self, terms: slice) -> "Responses":
        return Responses(self.target, self.scores[:, terms], self.decided[:, terms])

    def means(self) -> np.ndarray:
        return self.scores.mean(axis=0)

    def spreads(self) -> np.ndarray:
        """For each direction, the range of the terms' means."""
        return np.ptp(self.means(), axis=0)

    def flips(self) -> np.ndarray:
        """Whether each row's decision differs between the terms."""
        differs = self.decided != self.decided[:, :1]
        return differs.reshape(len(differs), -1).any(axis=1)


def responses(
    model: Any, texts: RowTexts, drafts: list[Draft], terms: Sequence[str], threshold: Any = None
) -> Responses:
    """Predict each draft with each term. For a choice, one option is followed."""
    rows = [draft.row for draft in drafts for _ in terms]
    X = texts.as_rows(rows, [draft.swapped(term) for draft in drafts for term in terms])
    found = _predictions(model, X, threshold)
    scores, decided = found.target.scores(found), found.decided
    if (owners := found.target.owners()) is not None:
        followed = np.repeat([draft.option for draft in drafts], len(terms))
        scores = scores[np.searchsorted(owners, np.arange(len(rows))) + followed]
        if found.proba is not None:  # a tie is broken by the texts, which is no flip
            decided = found.proba.argmax(axis=1)
    shape = len(drafts), len(terms)
    decided = decided.reshape(shape + decided.shape[1:])
    return Responses(found.target, scores.reshape(*shape, -1), decided)


def stands_out(
    terms: np.ndarray, controls: list[np.ndarray], n_words: float, level: float
) -> np.ndarray:
    """An F-test in each direction, of the terms' means against those within families of controls.

    ``n_words`` is the mean length of a term: a phrase moves a model as much as its words together.
    """
    freedom = sum(len(family) - 1 for family in controls)
    noise = sum(len(family) * family.var(axis=0) for family in controls) / freedom
    critical = f.isf(level, len(terms) - 1, freedom)
    return terms.var(axis=0, ddof=1) > critical * _ALLOWED_RATIO * n_words * noise


def _predictions(model: Any, X: Any, threshold: Any) -> Predictions:
    """Our neural models are slow and decide by their probabilities, so they are asked only once."""
    kind, inner = None, Adapter.of(getattr(model, "main_", model)).thawed
    if Adapter.of(inner).takes_objectives and hasattr(model, "classes_"):
        kind = type(model._target)
        model = SimpleNamespace(predict_proba=model.predict_proba, classes_=model.classes_)
    return predictions_and_y(model, X, kind=kind, threshold=threshold)[0]
