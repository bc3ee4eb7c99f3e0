"""BERT's forward pass without the work that does not reach the logits.

It runs on the stock model's own layers and gives the same logits and gradients. Token-wise layers
skip the padding, the last layer computes only the first token, and on the CPU the word embeddings
get a gradient only in the rows that were used.
"""

from typing import Any

import torch
from torch.nn import functional
from transformers import BertForSequenceClassification

from ..training import Tokens, dropout

_ROUND_TOKENS = 32


def can_run_unpadded(model: Any) -> bool:
    return type(model) is BertForSequenceClassification and not model.config.is_decoder


def run_unpadded(
    model: Any, tokens: Tokens, token_types: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the logits and the pooled vector that they are computed from."""
    n_rows, longest = tokens.mask.shape
    hidden = _embed(model.bert.embeddings, tokens, tokens.places % longest, token_types)
    blocked = torch.where(tokens.mask, 0.0, -torch.inf).view(n_rows, 1, 1, longest)
    lengths = tokens.mask.sum(dim=1)

    *inner_layers, last_layer = model.bert.encoder.layer
    for layer in inner_layers:
        queries = tokens.pad(layer.attention.self.query(hidden))
        context = _attend(layer.attention.self, queries, hidden, tokens, blocked)
        hidden = _feed_forward(layer, tokens.unpad(context), hidden)
    first = hidden.index_select(0, lengths.cumsum(0) - lengths)
    context = _attend_from_first(last_layer.attention.self, first, tokens.pad(hidden), blocked)
    first = _feed_forward(last_layer, context, first)

    pooled = _drop(model.dropout, model.bert.pooler(first[:, None]))
    return model.classifier(pooled), pooled


def _embed(
    embeddings: Any, tokens: Tokens, positions: torch.Tensor, token_types: torch.Tensor | None
) -> torch.Tensor:
    table = embeddings.word_embeddings
    # The net keeps a dense gradient ready, and a sparse one is added into it cheaply.
    sparse = table.weight.grad is not None and table.weight.device.type == "cpu"
    summed = functional.embedding(tokens.ids, table.weight, table.padding_idx, sparse=sparse)
    types = torch.zeros_like(positions) if token_types is None else token_types
    summed = summed + embeddings.token_type_embeddings.weight.index_select(0, types)
    summed = summed + embeddings.position_embeddings.weight.index_select(0, positions)
    return _drop(embeddings.dropout, embeddings.LayerNorm(summed))


def _attend(
    attention: Any,
    queries: torch.Tensor,
    hidden: torch.Tensor,
    tokens: Tokens,
    blocked: torch.Tensor,
) -> torch.Tensor:
    query, key, value = (
        padded.unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2)
        for padded in (
            queries,
            tokens.pad(attention.key(hidden)),
            tokens.pad(attention.value(hidden)),
        )
    )
    rate = attention.dropout.p if attention.training else 0.0
    if rate and hidden.device.type == "cpu":  # torch has no fused CPU kernel with dropout
        scores = torch.add(blocked, query @ key.mT, alpha=attention.attention_head_size**-0.5)
        context = _drop(attention.dropout, scores.softmax(dim=-1)) @ value
    else:
        mask = blocked.to(query.dtype)
        context = functional.scaled_dot_product_attention(query, key, value, mask, dropout_p=rate)
    return context.transpose(1, 2).flatten(2)


def _attend_from_first(
    attention: Any, first: torch.Tensor, padded: torch.Tensor, blocked: torch.Tensor
) -> torch.Tensor:
    """With one query a row, apply the key and value matrices to it, and not to each token.

    ``q . (K h + k) = (K' q) . h + q . k``, and ``sum a (V h + v) = V (sum a h) + v sum a``.
    """
    by_head = (attention.num_attention_heads, -1)
    query = attention.query(first).unflatten(-1, by_head) * attention.attention_head_size**-0.5
    probes = torch.einsum("bhd,hde->bhe", query, attention.key.weight.unflatten(0, by_head))
    shift = (query * attention.key.bias.view(by_head)).sum(dim=-1, keepdim=True)
    scores = probes @ padded.mT + shift + blocked[:, 0]
    weights = _drop(attention.dropout, scores.softmax(dim=-1))
    value_weight = attention.value.weight.unflatten(0, by_head)
    context = torch.einsum("bhe,hde->bhd", weights @ padded, value_weight)
    context = context + weights.sum(dim=-1, keepdim=True) * attention.value.bias.view(by_head)
    return context.flatten(1)


def _feed_forward(layer: Any, context: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
    block = layer.attention.output
    attended = _add_and_norm(block, block.dense(context), residual)
    # The CPU's GELU compiles and keeps a kernel for each shape it meets, so let it meet few.
    rounded = functional.pad(attended, (0, 0, 0, -len(attended) % _ROUND_TOKENS))
    fed = layer.output.dense(layer.intermediate(rounded))[: len(attended)]
    return _add_and_norm(layer.output, fed, attended)


def _add_and_norm(block: Any, values: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
    return block.LayerNorm(_drop(block.dropout, values) + residual)


def _drop(layer: torch.nn.Dropout, values: torch.Tensor) -> torch.Tensor:
    return dropout(values, layer.p, layer.training)
