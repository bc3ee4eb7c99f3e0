"""A generated inference task with a shortcut of known strength."""

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from .._validation import check_count, check_number

_CUES = {"contradiction": "Actually", "entailment": "Clearly", "neutral": "Indeed"}
_STATES = np.array(["hot", "big", "old"])
_THINGS = ("house", "room", "car", "box", "table", "kitchen", "train", "office")


def make_biased_nli(
    n_samples: int = 2000,
    *,
    bias_rate: float = 0.9,
    noise: float = 0.2,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Generate sentence pairs whose hypotheses give the label away.

    The hypothesis says that a thing is in some state. The premise says the same (entailment),
    denies it (contradiction) or speaks of an unrelated state (neutral). The shortcut is the
    hypothesis's first word, a cue that adds no meaning: "Actually" for contradiction, "Clearly"
    for entailment, "Indeed" for neutral. Without its cue, a hypothesis says nothing of the label.

    Parameters
    ----------
    n_samples : int, default=2000
        The number of pairs. The three labels are equally frequent, to within one row.
    bias_rate : float, default=0.9
        The probability that a row gets the cue of its label. Otherwise its cue is drawn from
        all three, so at 0 the shortcut is gone.
    noise : float, default=0.2
        The share of pairs that are written for a random label and not their own, which leaves
        87% of the labels right. As in real data, it is this doubt that makes the cue tempting.
    random_state : int, RandomState or None, default=None
        Seeds the draws. For one seed, ``bias_rate`` changes the cues and nothing else.

    Returns
    -------
    X : pandas.DataFrame of shape (n_samples, 2)
        The columns ``premise`` and ``hypothesis``.
    y : ndarray of shape (n_samples,)
        "contradiction", "entailment" or "neutral".

    Examples
    --------
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> X, y = make_biased_nli(100, random_state=0)
    >>> X.iloc[0].tolist(), y[0]
    (['The car is hot.', 'Indeed the car is big.'], 'neutral')
    """
    check_count(n_samples, "n_samples")
    check_number(bias_rate, "bias_rate", 0, 1)
    check_number(noise, "noise", 0, 1)
    rng = check_random_state(random_state)

    labels = np.array(list(_CUES), dtype=object)
    y = rng.permutation(np.resize(labels, n_samples))
    things = rng.choice(_THINGS, n_samples)

    def mostly_y(rate: float) -> np.ndarray:
        return np.where(rng.random_sample(n_samples) < rate, y, rng.choice(labels, n_samples))

    meant, cued = mostly_y(1 - noise), mostly_y(bias_rate)
    unrelated = meant == "neutral"
    claimed = rng.randint(len(_STATES), size=n_samples)
    stated = (claimed + unrelated * rng.randint(1, len(_STATES), size=n_samples)) % len(_STATES)
    denied = np.where(unrelated, rng.random_sample(n_samples) < 0.5, meant == "contradiction")

    rows = zip(things, denied.tolist(), _STATES[stated], _STATES[claimed], cued, strict=True)
    pairs = [
        (f"The {thing} is {'not ' * no}{state}.", f"{_CUES[label]} the {thing} is {claim}.")
        for thing, no, state, claim, label in rows
    ]
    return pd.DataFrame(pairs, columns=["premise", "hypothesis"]), y
