"""Reading rows that each hold their own options."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._validation import as_list, column_names, n_rows

_FORM = '[{"prompt": "a question", "options": ["an answer", "another"]}, ...]'


class Choices(NamedTuple):
    prompts: list[str] | None
    texts: list[str]  # every row's options, one row after another
    counts: np.ndarray


def holds_choices(X: Any) -> bool:
    """Whether ``X`` has a column "options" of lists, for a tool that is given no model."""
    options = _column(X, "options") if n_rows(X) else None
    return options is not None and isinstance(options[0], list | tuple | np.ndarray)


def with_the_options(X: Any, X_bias: Any) -> Any:
    """The rows that hold the options. If ``X`` holds a model's probabilities, it is ``X_bias``."""
    return X_bias if X_bias is not None and holds_choices(X_bias) else X


def read_choices(X: Any, name: str = "X") -> Choices:
    if n_rows(X, name) == 0:
        return Choices(None, [], np.zeros(0, int))
    options, prompts = _column(X, "options"), _column(X, "prompt")
    if options is None:
        raise ValueError(
            f'{name} must be a frame, a Dataset or a list of dicts with "options", as in {_FORM}. '
            "datasets.as_choices makes one from prompt, chosen and rejected."
        )
    for row, texts in enumerate(options):
        if not isinstance(texts, list | tuple | np.ndarray) or not len(texts):
            raise ValueError(f"Row {row} of {name} needs a list of options, not {texts!r:.60}.")
        for text in (*texts, *(prompts[row : row + 1] if prompts else ())):
            if not isinstance(text, str):
                raise ValueError(
                    f"Row {row} of {name} has the option or prompt {text!r:.60}, which is not a "
                    "text. Drop the row, or fill it with an empty string."
                )
    flat = [str(text) for texts in options for text in texts]
    return Choices(prompts, flat, np.array(list(map(len, options))))


def _column(X: Any, name: str) -> list[Any] | None:
    if (names := column_names(X)) is not None:
        return as_list(X[name]) if name in names else None
    if not isinstance(X, list | tuple | np.ndarray | pd.Series):
        return None
    cells = [row.get(name) if isinstance(row, Mapping) else None for row in X]
    return None if all(cell is None for cell in cells) else cells
