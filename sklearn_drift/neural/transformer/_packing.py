"""Moving a batch between one row a token, for linear layers, and one matrix a head."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..training import Tokens

# The CPU compiles and keeps a kernel for each shape of GELU and of bf16 product that it meets.
# Rounding the number of tokens up keeps the shapes few.
_ROUND_TOKENS = 32


class Packing:
    """A batch's tokens in a row, followed by at least one spare token that reaches no logit."""

    def __init__(self, tokens: Tokens, n_heads: int) -> None:
        (self.n_rows, self.longest), self.n_heads = tokens.mask.shape, n_heads
        self.n_tokens = len(tokens.places)
        self.n_spare = _ROUND_TOKENS - self.n_tokens % _ROUND_TOKENS
        heads = torch.arange(n_heads, device=tokens.places.device)

        # For each place of the padded batch, its token. Padding gets the first spare one.
        self.tokens = tokens.pad(torch.arange(self.n_tokens, device=heads.device), self.n_tokens)
        self._to_heads = (self.tokens[:, None] * n_heads + heads[:, None]).flatten()
        places = functional.pad(tokens.places, (0, self.n_spare))[:, None]
        rows, steps = places // self.longest, places % self.longest
        self._to_tokens = ((rows * n_heads + heads) * self.longest + steps).flatten()

    def with_spares(self, values: Tensor) -> Tensor:
        return functional.pad(values, (0, 0, 0, self.n_spare))

    def by_head(self, values: Tensor) -> Tensor:
        """From ``(n_tokens + n_spare, width)`` to ``(n_rows, n_heads, longest, head width)``."""
        pieces = values.reshape(len(self._to_tokens), -1)
        moved = _Move.apply(pieces, self._to_heads, self._to_tokens, self.n_tokens * self.n_heads)
        return moved.view(self.n_rows, self.n_heads, self.longest, -1)

    def by_token(self, values: Tensor) -> Tensor:
        """Undo ``by_head``."""
        pieces = values.reshape(len(self._to_heads), -1)
        moved = _Move.apply(pieces, self._to_tokens, self._to_heads, len(pieces))
        return moved.view(self.n_tokens + self.n_spare, -1)


class _Move(torch.autograd.Function):
    """``values[there]``, whose gradient is one more gather and not torch's slower scatter.

    That is exact here: only padding and spare tokens repeat an index, and they have no gradient.
    """

    @staticmethod
    def forward(context: Any, values: Tensor, there: Tensor, back: Tensor, n_used: int) -> Tensor:
        context.back, context.n_used = back, n_used
        return values.index_select(0, there)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        moved = gradient.index_select(0, context.back)
        moved[context.n_used :] = 0
        return moved, None, None, None
