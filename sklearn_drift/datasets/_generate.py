"""A generated inference task with a shortcut of known strength."""

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from .._validation import check_count, check_number

_CUES = {"contradiction": "Actually", "entailment": "Clearly", "neutral": "Indeed"}
_OPPOSITES = (("hot", "cold"), ("big", "small"), ("new", "old"))
_THINGS = ("house", "room", "car", "box", "table", "kitchen", "train", "office")


def make_biased_nli(
    n_samples: int = 2000,
    *,
    bias_rate: float = 0.9,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Generate sentence pairs whose hypotheses give the label away.

    The premise says that a thing is in some state. The hypothesis gives it the same state
    (entailment), the opposite one (contradiction) or an unrelated one (neutral), so the label
    follows only from comparing the two. The shortcut is the hypothesis's first word, a cue that
    adds no meaning: "Actually" for contradiction, "Clearly" for entailment, "Indeed" for neutral.

    Parameters
    ----------
    n_samples : int, default=2000
        The number of pairs. The three labels are equally frequent, to within one row.
    bias_rate : float, default=0.9
        The probability that a row gets the cue of its label. Otherwise its cue is drawn from
        all three, so at 0 the shortcut is gone.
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
    (['The car is big.', 'Indeed the car is cold.'], 'neutral')
    """
    check_count(n_samples, "n_samples")
    check_number(bias_rate, "bias_rate", 0, 1)
    rng = check_random_state(random_state)

    labels = np.array(list(_CUES), dtype=object)
    y = rng.permutation(np.resize(labels, n_samples))
    things = rng.choice(_THINGS, n_samples)

    # Each sentence's state is uniform whatever the label, so neither tells anything alone.
    scale = rng.randint(len(_OPPOSITES), size=n_samples)
    end = rng.randint(2, size=n_samples)
    other_scale = (scale + rng.randint(1, len(_OPPOSITES), size=n_samples)) % len(_OPPOSITES)
    states = np.array(_OPPOSITES)
    stated = states[scale, end]
    claimed = np.select(
        [y == "entailment", y == "contradiction"],
        [stated, states[scale, 1 - end]],
        default=states[other_scale, rng.randint(2, size=n_samples)],
    )
    cued = np.where(rng.random_sample(n_samples) < bias_rate, y, rng.choice(labels, n_samples))

    pairs = [
        (f"The {thing} is {state}.", f"{_CUES[label]} the {thing} is {claim}.")
        for thing, state, claim, label in zip(things, stated, claimed, cued, strict=True)
    ]
    return pd.DataFrame(pairs, columns=["premise", "hypothesis"]), y
