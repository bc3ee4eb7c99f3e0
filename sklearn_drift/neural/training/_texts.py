"""What the models of texts add to the training that all neural models share."""

import warnings
from typing import Any

import numpy as np

from ..._targets import Discrete, Options, holds_choices
from ..._text import as_form, as_texts
from ..._validation import check_count
from ...exceptions import TruncationWarning
from ._batching import Examples
from ._estimator import NeuralClassifier
from ._module import NeuralModule


class TextModule(NeuralModule):
    """It tokenizes an ``(n, 1)`` or ``(n, 2)`` array of texts, and cuts long ones."""

    max_length: int

    def read(self, X: Any) -> np.ndarray:
        return as_texts(X)

    def warn_of_cuts(self, data: list[Examples], stacklevel: int = 3) -> None:
        if n_cut := sum(examples.cut.sum() for examples in data):
            warnings.warn(
                f"{n_cut} of {sum(map(len, data))} rows were longer than {self.max_length} tokens, "
                "and were cut. The limit is max_length, or the model's own if that is lower.",
                TruncationWarning,
                stacklevel=stacklevel,
            )


class TextClassifier(NeuralClassifier):
    """It reads single texts or pairs."""

    max_length: int
    _size_setting = "max_length"

    def _read(self, X: Any) -> np.ndarray:
        try:
            return as_texts(X)
        except ValueError:
            if holds_choices(X):
                raise Options.refusal(type(self).__name__) from None
            raise

    def _read_form(self, X: Any, n_columns: int, demand: str) -> np.ndarray:
        return as_form(X, n_columns, demand)

    def _check_settings(self, target: Discrete, has_validation: bool) -> None:
        check_count(self.max_length, "max_length", 8)
        super()._check_settings(target, has_validation)
