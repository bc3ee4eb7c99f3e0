"""How a net's logits are read for each kind of target: under a softmax, or a sigmoid each."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, log_softmax, logit
from torch import Tensor
from torch.nn import functional

from ..._rows import Rows
from ..._targets import Classes, Labels, Options


class Link(NamedTuple):
    loss: Callable[[Tensor, Tensor, Tensor], Tensor]  # of logits, y and offset, for each row
    log_proba: Callable[[np.ndarray], np.ndarray]


def offset_cross_entropy(logits: Tensor, y: Tensor, offset: Tensor) -> Tensor:
    return functional.cross_entropy(logits + offset, y, reduction="none")


def offset_binary_cross_entropy(logits: Tensor, y: Tensor, offset: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits + offset, y, reduction="none").sum(1)


_SOFTMAX = Link(offset_cross_entropy, partial(log_softmax, axis=1))
LINKS = {
    Classes.name: _SOFTMAX,
    Options.name: _SOFTMAX,
    Labels.name: Link(offset_binary_cross_entropy, log_expit),
}


def starting_log_odds(rows: Rows) -> np.ndarray:
    """The bias of a new multi-label head: each label's log-odds, less what the offsets supply.

    From a bias of 0, a rare label's first steps go to learning that it is rare.
    """

    def log_odds(proba: np.ndarray) -> np.ndarray:
        expected_count = np.average(proba, axis=0, weights=rows.weight) * len(proba)
        return logit((expected_count + 0.5) / (len(proba) + 1))

    prior = log_odds(rows.y)
    if rows.offset is None:
        return prior
    # Offsets hold the prior too if they were made with keep_prior=False.
    return prior - (log_odds(expit(prior + rows.offset)) - log_odds(expit(prior + 0 * rows.offset)))
