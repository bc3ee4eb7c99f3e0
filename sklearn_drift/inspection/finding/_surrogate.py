"""An additive surrogate of the model: a ridge regression from terms and bins to its scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack
from scipy.sparse.linalg import LinearOperator, cg

from ..columns import PENALTY

Block = tuple[Any, np.ndarray]  # a sparse matrix, and each column's penalty


def block_of(values: np.ndarray) -> Block:
    return csc_array(values[:, None]), np.array([PENALTY])


class Surrogate:
    """Fitted on the units that ``fitted_on`` marks. A unit is a row, or an option of a choice.

    ``owner`` gives each option's row. Options are compared only within their row, as with fixed
    effects, and a coefficient is then the lead of an option that has a feature over one without.
    """

    def __init__(
        self,
        blocks: Mapping[Any, Block],
        scores: np.ndarray,
        fitted_on: np.ndarray,
        owner: np.ndarray | None,
    ) -> None:
        self.blocks, self.owner = blocks, owner
        design = hstack([matrix for matrix, _ in blocks.values()], format="csr", dtype=float)
        penalty = np.concatenate([penalty for _, penalty in blocks.values()])
        design, scores = self.within_rows(design), self.within_rows(scores)
        coef, precision = _ridge(design[fitted_on], scores[fitted_on], penalty)
        self.residuals = scores - design @ coef
        self.residuals -= self.residuals[fitted_on].mean(axis=0)
        self.noise = self.residuals[fitted_on].std(axis=0) + 1e-3 * scores.std(axis=0) + 1e-12
        ends = np.cumsum([len(penalty) for _, penalty in blocks.values()])[:-1]
        self.coef = dict(zip(blocks, np.split(coef, ends), strict=True))
        unshrunk = coef * (precision / np.maximum(precision - penalty, 1))[:, None]
        self.unshrunk = dict(zip(blocks, np.split(unshrunk, ends), strict=True))
        z = coef * np.sqrt(precision)[:, None] / self.noise
        self.z = dict(zip(blocks, np.split(z, ends), strict=True))

    def contribution(self, key: Any) -> np.ndarray:
        """What one block adds to each unit's scores."""
        return self.blocks[key][0] @ self.coef[key]

    def within_rows(self, values: Any) -> Any:
        """For choices, subtract the mean of each row's options."""
        if self.owner is None:
            return values
        member = csr_array((np.ones(len(self.owner)), (np.arange(len(self.owner)), self.owner)))
        return values - member @ (csr_array(member / member.sum(axis=0)).T @ values)


def _ridge(design: Any, scores: np.ndarray, penalty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Preconditioned conjugate gradients, with an intercept. Also gives the Hessian's diagonal."""
    n_units, means = design.shape[0], design.mean(axis=0)
    diagonal = design.power(2).sum(axis=0) - n_units * means**2 + penalty

    def hessian(coef: np.ndarray) -> np.ndarray:
        return design.T @ (design @ coef - means @ coef) + penalty * coef

    shape = len(penalty), len(penalty)
    system, scaling = (LinearOperator(shape, f) for f in (hessian, lambda each: each / diagonal))
    solved: list[np.ndarray] = []
    centred = scores - scores.mean(axis=0)
    for column in centred.T:
        if len(solved) == 1 and np.allclose(column, -centred[:, 0], 0, 1e-6 * column.std()):
            solved.append(-solved[0])  # the other of two classes
        else:
            solved.append(cg(system, design.T @ column, rtol=1e-4, maxiter=300, M=scaling)[0])
    return np.column_stack(solved), diagonal
