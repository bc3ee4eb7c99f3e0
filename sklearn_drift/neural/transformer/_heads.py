"""Give a checkpoint's classification head the user's labels, keeping it where it fits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from ._tasks import task_of

SINGLE_LABEL, MULTI_LABEL = "single_label_classification", "multi_label_classification"


def declares_head(config: Any) -> bool:
    return task_of(config).is_declared_by(config)


def head_labels(config: Any) -> list[str]:
    return [config.id2label[output] for output in range(config.num_labels)]


def match_labels(
    config: Any, classes: np.ndarray, label_map: Mapping[Any, Any] | None
) -> list[int] | None:
    """Return the head's output for each class, or None if some class has none."""
    # Letter case is ignored, unless it is all that tells two labels apart.
    sides = head_labels(config), classes.tolist()
    fold = _fold if all(len(set(map(_fold, side))) == len(set(side)) for side in sides) else str
    by_name = {fold(name): output for output, name in enumerate(head_labels(config))}
    by_name_or_number = {str(output): output for output in range(config.num_labels)} | by_name
    mapped = {fold(ours): fold(theirs) for ours, theirs in (label_map or {}).items()}
    found = [
        by_name_or_number.get(mapped[label])
        if label in mapped
        # LABEL_0 is transformers' name for the integer label 0.
        else by_name.get(label, by_name.get(f"label_{label}"))
        for label in map(fold, classes.tolist())
    ]
    outputs = [output for output in found if output is not None]
    if len(set(outputs)) == len(classes):
        _check_unambiguous(config, outputs, label_map)
        return outputs
    if label_map is None or config.num_labels < len(classes):
        return None
    raise ValueError(
        f"label_map is {{your_label: its_label}}, and must give each of {classes.tolist()} a "
        f"different one of {head_labels(config)}, but it is {dict(label_map)}."
    )


def _check_unambiguous(
    config: Any, outputs: list[int], label_map: Mapping[Any, Any] | None
) -> None:
    names, by_number = head_labels(config), set(map(str, (label_map or {}).values()))
    for output in outputs:
        if names.count(names[output]) > 1 and str(output) not in by_number:
            raise ValueError(
                f"Several of the head's outputs {names} are named {names[output]!r}. Give each "
                "output its own label, with label_map={your_label: its_number, ...}."
            )


def match_multi_label(
    config: Any, labels: np.ndarray, label_map: Mapping[Any, Any] | None
) -> list[int] | None:
    """As ``match_labels``, but by position if either side has no names."""
    sides = head_labels(config), labels.tolist()
    if label_map is not None or not any(map(are_positions, sides)):
        return match_labels(config, labels, label_map)
    fits = config.num_labels == len(labels) and config.problem_type != SINGLE_LABEL
    return list(range(len(labels))) if fits else None


def output_layer(model: Any) -> nn.Linear:
    """The linear layer that gives the logits: the last one outside the encoder."""
    encoder = set(model.base_model.modules())
    return [m for m in model.modules() if isinstance(m, nn.Linear) and m not in encoder][-1]


def relabel(
    model: Any, classes: np.ndarray, kept_outputs: list[int] | None, problem_type: str | None
) -> None:
    """Make the model's outputs those of ``classes``: the kept ones reordered, or new ones."""
    layer = output_layer(model)
    if kept_outputs is None:
        spread = getattr(model.config, "initializer_range", 0.02)
        weight = torch.randn(len(classes), layer.in_features) * spread
    else:
        weight = layer.weight.detach()[kept_outputs]
    layer.weight, layer.out_features = nn.Parameter(weight), len(classes)
    if layer.bias is not None:
        new = kept_outputs is None
        bias = torch.zeros(len(classes)) if new else layer.bias.detach()[kept_outputs]
        layer.bias = nn.Parameter(bias)
    names = [str(label) for label in classes.tolist()]
    model.num_labels = model.config.num_labels = len(names)
    model.config.id2label = dict(enumerate(names))
    model.config.label2id = {name: output for output, name in enumerate(names)}
    model.config.problem_type = problem_type


def are_positions(names: list[Any]) -> bool:
    return all(_fold(name) in (str(place), f"label_{place}") for place, name in enumerate(names))


def _fold(label: Any) -> str:
    return str(label).strip().lower()
