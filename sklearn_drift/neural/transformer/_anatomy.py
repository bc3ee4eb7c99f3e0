"""What is known of each architecture: its layers, its padding and its half precisions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers
from torch import nn
from transformers.activations import GELUActivation

# Each of these is tested. An unknown architecture is never padded in prediction, since padding
# leaks into some, such as FNet and ConvBERT. Nor is it trained in half precision unasked.
_ENCODERS = {"albert", "bert", "camembert", "deberta-v2", "distilbert", "electra", "ernie"}
_ENCODERS |= {"mpnet", "roberta", "xlm-roberta"}
# The pretrained activations of some of these, such as T5 and Gemma, overflow fp16.
_OTHERS = {"bart", "bloom", "gemma", "gemma2", "gpt2", "gpt_neox", "llama", "mbart", "mistral"}
_OTHERS |= {"modernbert", "opt", "phi", "phi3", "qwen2", "qwen3", "t5", "xlnet"}
HALF_PRECISIONS = dict.fromkeys(_OTHERS, ("bf16",)) | dict.fromkeys(_ENCODERS, ("bf16", "fp16"))
MASK_PADDING = {*HALF_PRECISIONS, "deberta"}  # the first DeBERTa's mask overflows both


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

    @property
    def has_gelu(self) -> bool:
        return type(self.activation) is GELUActivation

    def linear_modules(self) -> tuple[Any, ...]:
        return self.query, self.key, self.value, self.attention_output, self.widen, self.narrow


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
    # All other settings act through the modules, which the unpadded path runs as they are.
    if any(getattr(model.config, each, 0) for each in ("is_decoder", "is_causal")):
        return None
    if hasattr(base, "transformer"):
        layers = list(map(_distilbert_layer, base.transformer.layer))
    else:
        layers = list(map(_bert_layer, base.encoder.layer))
    *head, output = find_head(model)
    projection = getattr(base, "embeddings_project", None)
    n_heads = model.config.num_attention_heads
    return Encoder(base.embeddings, projection, layers, n_heads, head, output) if layers else None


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
