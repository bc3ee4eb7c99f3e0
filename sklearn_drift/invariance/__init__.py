"""Training a model to give the same answer for terms that should be interchangeable."""

from ..inspection.probing import Probe
from ._classifier import InvariantClassifier

__all__ = ["InvariantClassifier", "Probe"]
