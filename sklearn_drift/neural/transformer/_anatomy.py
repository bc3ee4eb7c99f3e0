"""What is known of each architecture: where its layers are, and whether it masks padding."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers
from torch import nn

# Padding changes nothing in these; each is tested. It does leak into others, such as FNet's
# Fourier transform and ConvBERT's convolutions, so an unknown architecture is never padded.
MASK_PADDING = frozenset(
    {
        *("albert", "bert", "camembert", "deberta", "deberta-v2", "distilbert", "electra"),
        *("ernie", "modernbert", "mpnet", "roberta", "xlm-roberta", "xlnet"),
        *("bart", "mbart", "t5"),
        *("bloom", "gemma", "gemma2", "gpt2", "gpt_neox", "llama", "mistral", "opt", "phi", "phi3"),
        *("qwen2", "qwen3"),
    }
)


class Layer(NamedTuple):
    """The modules of one encoder layer, in the order in which they run."""

    query: Any
    key: Any
    value: Any
    weights_dropout: nn.Dropout
    attention_output: Any
    attention_dropout: nn.Dropout | None
    attention_norm: nn.Module
    widen: Any
    activation: Callable[[torch.Tensor], torch.Tensor]
    narrow: Any
    output_dropout: nn.Dropout
    output_norm: nn.Module


class Encoder(NamedTuple):
    """A classifier that is built like BERT. ``head`` leads from the first token to ``output``."""

    embeddings: Any
    projection: Any
    layers: list[Layer]
    n_heads: int
    head: list[Any]
    output: Any


def as_encoder(model: Any) -> Encoder | None:
    """The parts of a stock model that is built like BERT; None for any other."""
    name, base = type(model).__name__, model.base_model
    find_head = _HEADS.get(name.removesuffix("ForSequenceClassification"))
    if find_head is None or type(model) is not getattr(transformers, name):
        return None
    if getattr(model.config, "is_decoder", False):
        return None
    if hasattr(base, "transformer"):
        layers = list(map(_distilbert_layer, base.transformer.layer))
    else:
        layers = list(map(_bert_layer, base.encoder.layer))
    *head, output = find_head(model)
    projection = getattr(base, "embeddings_project", None)
    n_heads = model.config.num_attention_heads
    return Encoder(base.embeddings, projection, layers, n_heads, head, output)


def _bert_layer(layer: Any) -> Layer:
    attention, attended, output = layer.attention.self, layer.attention.output, layer.output
    return Layer(
        *(attention.query, attention.key, attention.value, attention.dropout),
        *(attended.dense, attended.dropout, attended.LayerNorm),
        *(layer.intermediate.dense, layer.intermediate.intermediate_act_fn),
        *(output.dense, output.dropout, output.LayerNorm),
    )


def _distilbert_layer(layer: Any) -> Layer:
    attention, ffn = layer.attention, layer.ffn
    return Layer(
        *(attention.q_lin, attention.k_lin, attention.v_lin, attention.dropout),
        *(attention.out_lin, None, layer.sa_layer_norm),
        *(ffn.lin1, ffn.activation, ffn.lin2, ffn.dropout, layer.output_layer_norm),
    )


def _bert_head(model: Any) -> list[Any]:
    return [model.bert.pooler.dense, torch.tanh, model.dropout, model.classifier]


def _distilbert_head(model: Any) -> list[Any]:
    return [model.pre_classifier, torch.relu, model.dropout, model.classifier]


def _roberta_head(model: Any) -> list[Any]:
    head = model.classifier
    activation = getattr(head, "activation", torch.tanh)  # ELECTRA has its own
    return [head.dropout, head.dense, activation, head.dropout, head.out_proj]


_HEADS = {
    "Bert": _bert_head,
    "Camembert": _roberta_head,
    "DistilBert": _distilbert_head,
    "Electra": _roberta_head,
    "Roberta": _roberta_head,
    "XLMRoberta": _roberta_head,
}
