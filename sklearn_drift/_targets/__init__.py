"""The kinds of target, one a file: what ``y`` is, and how predictions of it are read and judged."""

from typing import Any

from sklearn.base import is_classifier, is_regressor

from ._base import PROBABILITY_FLOOR, Predictions, Target
from ._choices import Choices, holds_choices, read_choices, with_the_options
from ._classes import Classes, other_labels, sorted_labels
from ._discrete import Discrete
from ._labels import Labels, is_matrix
from ._number import Number, is_continuous
from ._options import Options, chooses
from ._softmax import floor

KINDS: dict[str, Any] = {kind.name: kind for kind in (Classes, Labels, Options, Number)}


def kind_of(y: Any, *models: Any, X: Any = None) -> Any:
    """The kind that the models declare, or else the one that the form of ``X`` and ``y`` shows."""
    tagged = [model for model in models if hasattr(model, "__sklearn_tags__")]
    classifies = any(map(is_classifier, tagged))
    if any(map(is_regressor, tagged)):
        return Number
    if chooses(models) or (X is not None and not classifies and holds_choices(X)):
        return Options
    if is_matrix(y):
        return Labels
    return Number if not classifies and is_continuous(y) else Classes
