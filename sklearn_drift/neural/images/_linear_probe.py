"""Training a last layer on the features of a frozen encoder."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

# Adam moves every parameter at one pace. All the weights together move a logit far faster than the
# intercept alone could, which would leave a model blind to how common each class is.
_INTERCEPT_GAIN = 30


class LinearProbe(nn.Module):
    """A change to the last layer, which starts at zero and reads standardised features.

    Encoders differ widely in the mean and scale of their features, and no one learning rate would
    suit them all. When training ends the change is merged, which leaves a stock model.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, layer: nn.Linear, is_new: bool) -> None:
        super().__init__()
        if is_new:
            layer.weight.detach().zero_()
        self.weight = nn.Parameter(torch.zeros_like(layer.weight))
        self.bias = nn.Parameter(torch.zeros(layer.out_features))
        self.register_buffer("mean", torch.zeros(layer.in_features))
        self.register_buffer("scale", torch.ones(layer.in_features))

    def scale_to(self, features: Any, weight: np.ndarray) -> None:
        mean = weight @ features / weight.sum()
        variance = weight @ (features - mean) ** 2 / weight.sum()
        self.mean.copy_(torch.from_numpy(mean))
        # A feature that is nearly always zero must not be blown up where it is not.
        self.scale.copy_(torch.from_numpy(np.sqrt(variance + 0.01 * variance.mean() + 1e-12)))

    def forward(self, logits: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        standard = (features - self.mean) / self.scale
        intercept = _INTERCEPT_GAIN * self.bias
        return logits + nn.functional.linear(standard, self.weight, intercept), standard

    @torch.no_grad()
    def merge_into(self, layer: nn.Linear) -> None:
        weight = self.weight / self.scale
        layer.weight.add_(weight)
        layer.bias.add_(_INTERCEPT_GAIN * self.bias - weight @ self.mean)
