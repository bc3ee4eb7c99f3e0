"""Neural main models, which each hold a skorch net, and a transformers Trainer for DRiFt."""

from typing import TYPE_CHECKING, Any

from .images import ImageClassifier
from .transformer import BertChoice, BertNLI
from .words import ESIM, DecomposableAttention

if TYPE_CHECKING:
    from ._trainer import DriftTrainer

__all__ = [
    "ESIM",
    "BertChoice",
    "BertNLI",
    "DecomposableAttention",
    "DriftTrainer",
    "ImageClassifier",
]


def __getattr__(name: str) -> Any:
    if name == "DriftTrainer":  # importing the Trainer takes seconds, which no one else should pay
        from ._trainer import DriftTrainer

        return DriftTrainer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
