"""The forward pass of BERT and its kin, without the work that does not reach the logits.

It runs on the stock model's own layers and gives the same logits and gradients. Token-wise layers
skip the padding, the last layer computes only the first token, and on the CPU the word embeddings
get a gradient only in the rows that were used.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..training import Tokens, add_dropped, dropout
from ._anatomy import Encoder, Layer
from ._packing import Packing


def run_unpadded(
    encoder: Encoder, tokens: Tokens, token_types: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Return the logits and the vector that they are computed from."""
    packing = Packing(tokens, encoder.n_heads)
    hidden = packing.with_spares(embed(encoder.embeddings, tokens, token_types))
    if encoder.projection is not None:
        hidden = encoder.projection(hidden).to(hidden.dtype)
    blocked = torch.where(tokens.mask, 0.0, -torch.inf).to(hidden.dtype)[:, None, None]

    *inner_layers, last_layer = encoder.layers
    for layer in inner_layers:
        shared = _as_autocast_would(hidden)
        parts = layer.query, layer.key, layer.value
        query, key, value = (packing.by_head(part(shared)) for part in parts)
        context = packing.by_token(_attend(query, key, value, blocked, layer.weights_dropout))
        hidden = _feed_forward(layer, context, hidden)

    # From here a row is one token, so half precision would save nothing and round the logits.
    with torch.autocast(hidden.device.type, enabled=False):
        first = hidden.index_select(0, packing.tokens[:, 0])
        context = _attend_from_first(last_layer, first, hidden, packing, blocked)
        return run_from_first(encoder, context, first)


def run_from_first(encoder: Encoder, context: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
    """The rest of the last layer, and the head, from each row's first token and its context."""
    first = _feed_forward(encoder.layers[-1], context, first)
    for step in encoder.head:
        first = _drop(step, first) if isinstance(step, nn.Dropout) else step(first)
    return encoder.output(first), first


def sparse_table(embeddings: Any) -> nn.Parameter | None:
    """The word embeddings, if this path gives them a sparse gradient."""
    table = embeddings.word_embeddings
    is_plain = type(table) is nn.Embedding  # and not an adapter
    return table.weight if is_plain and table.weight.is_cpu else None


def embed(embeddings: Any, tokens: Tokens, token_types: Tensor | None) -> Tensor:
    words = embeddings.word_embeddings
    if sparse_table(embeddings) is None:
        summed = words(tokens.ids)
    else:
        summed = functional.embedding(tokens.ids, words.weight, words.padding_idx, sparse=True)
    if hasattr(embeddings, "token_type_embeddings"):
        types = torch.zeros_like(tokens.ids) if token_types is None else token_types
        summed = summed + embeddings.token_type_embeddings(types)
    if (padding := getattr(embeddings, "padding_idx", None)) is None:
        positions = tokens.places % tokens.mask.shape[1]
    else:  # RoBERTa counts the tokens that are not padding, from just past the padding's number
        counted = tokens.pad(tokens.ids, padding) != padding
        positions = tokens.unpad(counted.cumsum(dim=1) * counted) + padding
    summed = summed + embeddings.position_embeddings(positions)
    return _drop(embeddings.dropout, embeddings.LayerNorm(summed))


def _attend(query: Tensor, key: Tensor, value: Tensor, blocked: Tensor, drop: nn.Dropout) -> Tensor:
    rate, blocked = drop.p if drop.training else 0.0, blocked.to(query.dtype)
    if not (rate and query.is_cpu):
        return functional.scaled_dot_product_attention(query, key, value, blocked, dropout_p=rate)
    # torch has no fused CPU kernel with dropout.
    by_head = query.shape[:2]
    blocked = blocked.expand(*by_head, -1, -1)
    blocked, query, key, value = (part.flatten(0, 1) for part in (blocked, query, key, value))
    scores = torch.baddbmm(blocked, query, key.mT, alpha=query.shape[-1] ** -0.5)
    return (_drop(drop, scores.softmax(dim=-1)) @ value).unflatten(0, by_head)


def _attend_from_first(
    layer: Layer, first: Tensor, hidden: Tensor, packing: Packing, blocked: Tensor
) -> Tensor:
    """With one query a row, apply the key and value matrices to it, and not to each token.

    ``q . (K h + k) = (K' q) . h + q . k``, and ``sum a (V h + v) = V (sum a h) + v sum a``.
    """
    by_head = (packing.n_heads, -1)
    query = layer.query(first).unflatten(-1, by_head)
    if not (type(layer.key) is type(layer.value) is nn.Linear):  # an adapter has to be called
        key, value = (packing.by_head(part(hidden)) for part in (layer.key, layer.value))
        return _attend(query[:, :, None], key, value, blocked, layer.weights_dropout).flatten(1)

    padded = hidden.index_select(0, packing.tokens.flatten()).unflatten(0, packing.tokens.shape)
    query = query * query.shape[-1] ** -0.5
    probes = torch.einsum("bhd,hde->bhe", query, layer.key.weight.unflatten(0, by_head))
    shift = (query * layer.key.bias.view(by_head)).sum(dim=-1, keepdim=True)
    scores = probes @ padded.mT + shift + blocked[:, 0]
    weights = _drop(layer.weights_dropout, scores.softmax(dim=-1))
    value_weight = layer.value.weight.unflatten(0, by_head)
    context = torch.einsum("bhe,hde->bhd", weights @ padded, value_weight)
    context = context + weights.sum(dim=-1, keepdim=True) * layer.value.bias.view(by_head)
    return context.flatten(1)


def _feed_forward(layer: Layer, context: Tensor, residual: Tensor) -> Tensor:
    attended = add_dropped(
        residual, layer.attention_output(context), _rate(layer.attention_dropout)
    )
    attended = layer.attention_norm(attended)
    fed = layer.narrow(layer.activation(layer.widen(attended)))
    return layer.output_norm(add_dropped(attended, fed, _rate(layer.output_dropout)))


def _as_autocast_would(values: Tensor) -> Tensor:
    """Cast once what query, key and value would each cast, and keep, for themselves."""
    kind = values.device.type
    return values.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else values


def _rate(layer: nn.Dropout | None) -> float:
    return layer.p if layer is not None and layer.training else 0.0


def _drop(layer: nn.Dropout, values: Tensor) -> Tensor:
    return dropout(values, layer.p, layer.training)
