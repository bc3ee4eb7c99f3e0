"""Prediction by BERT and its kin on the CPU, with no padding at all.

Token-wise layers run on a batch's tokens in a row, and attention on each run of rows that have one
length. As in training, the last layer computes only the first token. It stays in fp32.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..training import Examples
from ._anatomy import Encoder, Layer, as_encoder
from ._products import ROUND_TOKENS, Product
from ._unpadded import embed, run_from_first

# Larger batches leave the CPU's cache, and smaller ones spend their time rearranging weights.
_BATCH_TOKENS = 2048

Runs = list[tuple[int, int]]  # the number of rows in each run, and their length


class Products(NamedTuple):
    """One layer's. Only the inputs of the first and the third are used again."""

    query_key_value: Product
    attention_output: Product
    widen: Product
    narrow: Product


def plain_encoder(model: Any) -> Encoder | None:
    """None too if a layer is adapted, converted, on a GPU or set to drop out."""
    encoder = as_encoder(model)
    is_plain = encoder is not None and all(
        type(each) is nn.Linear
        and type(each.weight) is nn.Parameter
        and each.weight.is_cpu
        and each.weight.dtype == torch.float32
        and not layer.output_dropout.training
        for layer in encoder.layers
        for each in layer.linear_modules()
    )
    return encoder if is_plain else None


def predict_unpadded(
    encoder: Encoder, products: list[Products], ordered: Examples
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield each batch's logits and the layer before them, for rows in order of length."""
    lengths = ordered.lengths[ordered.rows]
    starts = np.flatnonzero(np.diff((lengths.cumsum() - 1) // _BATCH_TOKENS)) + 1
    for rows in np.split(np.arange(len(ordered)), starts):
        distinct, counts = torch.from_numpy(lengths[rows]).unique_consecutive(return_counts=True)
        runs = list(zip(counts.tolist(), distinct.tolist(), strict=True))
        yield _run(encoder, products, ordered.take(rows).input_batch(torch.device("cpu")), runs)


@torch.inference_mode()
def _run(
    encoder: Encoder, products: list[Products], batch: dict[str, Any], runs: Runs
) -> tuple[Tensor, Tensor]:
    types = batch.get("token_type_ids")
    hidden = embed(encoder.embeddings, batch["input_ids"], types and types.ids)
    if encoder.projection is not None:
        hidden = encoder.projection(hidden)
    hidden = functional.pad(hidden, (0, 0, 0, -len(hidden) % ROUND_TOKENS))
    *inner_layers, last_layer = encoder.layers
    for layer, product in zip(inner_layers, products, strict=True):
        context = _attend(product.query_key_value(hidden), runs, encoder.n_heads)
        hidden = layer.attention_norm(hidden.add_(product.attention_output(context)))
        fed = product.narrow(_activate(layer, product.widen(hidden)))
        hidden = layer.output_norm(hidden.add_(fed))
    by_run = _split(hidden, runs)
    first = torch.cat([run[:, 0] for run in by_run])
    context = _attend_from_first(last_layer, first, by_run, encoder.n_heads)
    return run_from_first(encoder, context, first)


def _split(values: Tensor, runs: Runs) -> list[Tensor]:
    """A view of shape ``(n_rows, length, ...)`` for each run. The spare tokens are left out."""
    sizes = [n_rows * length for n_rows, length in runs]
    parts = values[: sum(sizes)].split(sizes)
    return [part.unflatten(0, run) for part, run in zip(parts, runs, strict=True)]


def _attend(query_key_value: Tensor, runs: Runs, n_heads: int) -> Tensor:
    by_head = query_key_value.float().unflatten(1, (3, n_heads, -1))
    contexts = [
        functional.scaled_dot_product_attention(*run.permute(2, 0, 3, 1, 4)).transpose(1, 2)
        for run in _split(by_head, runs)
    ]
    spares = by_head[sum(n_rows * length for n_rows, length in runs) :, 0]
    return torch.cat([*(each.flatten(0, 1) for each in contexts), spares.contiguous()]).flatten(1)


def _activate(layer: Layer, wide: Tensor) -> Tensor:
    if layer.has_gelu:  # in place, since this is the largest tensor
        return functional.gelu(wide, out=wide)  # type: ignore[call-arg]
    return layer.activation(wide.float())


def _attend_from_first(layer: Layer, first: Tensor, by_run: list[Tensor], n_heads: int) -> Tensor:
    """As in training. With no dropout the weights sum to 1, so the biases are simpler."""
    keys, values = (part.weight.unflatten(0, (n_heads, -1)) for part in (layer.key, layer.value))
    query = layer.query(first).unflatten(-1, (n_heads, -1))
    probes = torch.einsum("bhd,hde->bhe", query * query.shape[-1] ** -0.5, keys)
    pairs = zip(probes.split([len(run) for run in by_run]), by_run, strict=True)
    pooled = torch.cat([(probe @ run.mT).softmax(dim=-1) @ run for probe, run in pairs])
    return torch.einsum("bhe,hde->bhd", pooled, values).flatten(1) + layer.value.bias
