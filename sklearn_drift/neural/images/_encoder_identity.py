"""A digest of all that an image's features depend on, which is all but the last layer."""

import threading
from typing import Any
from weakref import WeakKeyDictionary

import torch

from ..training import fingerprint
from ..transformer import output_layer

_OF_THE_HEAD = ("id2label", "label2id", "num_labels", "problem_type", "architectures", "dtype")
_SAMPLED = 16  # values of each weight
_KNOWN: WeakKeyDictionary[Any, tuple[torch.Tensor, str]] = WeakKeyDictionary()
_LOCK = threading.Lock()


def encoder_identity(model: Any, processor: Any) -> str:
    """Hashing the weights is slow, so it is done again only if a sample of them has changed."""
    last = output_layer(model)
    tensors = [*model.parameters(), *model.buffers()]
    weights = [w.detach() for w in tensors if w is not last.weight and w is not last.bias]
    sample = torch.cat([w.flatten()[:: 1 + w.numel() // _SAMPLED].float() for w in weights]).cpu()
    with _LOCK:
        if model not in _KNOWN or not torch.equal(_KNOWN[model][0], sample):
            _KNOWN[model] = sample, fingerprint({}, weights, [])
        of_weights = _KNOWN[model][1]
    config = {n: v for n, v in model.config.to_dict().items() if n not in _OF_THE_HEAD}
    config = {name: value for name, value in config.items() if not name.startswith("_")}
    return fingerprint({"": [of_weights, config, processor.to_json_string()]}, [], [])
