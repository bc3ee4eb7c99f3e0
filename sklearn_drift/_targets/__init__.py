"""The kinds of target, one a file: what ``y`` is, and how predictions of it are read."""

from typing import Any

from ._base import PROBABILITY_FLOOR, Discrete, Target
from ._choices import Choices, holds_choices, read_choices, with_the_options
from ._classes import Classes, floor, other_labels
from ._labels import Labels, is_matrix
from ._number import Number, is_continuous
from ._options import Options, chooses

KINDS: dict[str, type[Discrete]] = {kind.name: kind for kind in (Classes, Labels, Options)}


def kind_of(y: Any, *models: Any) -> type[Discrete]:
    """The kind that classifiers are given. Only a model can say that ``y`` indexes options."""
    if chooses(models):
        return Options
    return Labels if is_matrix(y) else Classes
