"""Preference data, as choices among options."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._validation import as_list, column_names, draw_seed, own_generator


def as_choices(data: Any, *, random_state: Any = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """Turn ``prompt``, ``chosen`` and ``rejected`` into rows of two options, in shuffled order.

    Parameters
    ----------
    data : frame, Dataset, list of dicts or dict of lists
        ``chosen`` and ``rejected``, and ``prompt`` if there is one, each hold a text or a list of
        chat messages with ``role`` and ``content``. Messages that open both answers belong to the
        prompt. One message becomes its content, and several become paragraphs such as
        "user: Hello".
    random_state : int, RandomState or None, default=0
        Decides in which rows the chosen answer comes first. None is a fixed seed too.

    Returns
    -------
    X : pandas.DataFrame
        ``options`` and, if any row has one, ``prompt``. The rows keep their order.
    y : ndarray of shape (n_samples,)
        The index of the chosen answer.

    Examples
    --------
    >>> from sklearn_drift.datasets import as_choices
    >>> X, y = as_choices([{"prompt": "2 + 2?", "chosen": "4", "rejected": "5"}])
    >>> X["options"][0][y[0]]
    '4'
    """
    names = column_names(data)
    frame = pd.DataFrame(data if names is None else {name: as_list(data[name]) for name in names})
    if not {"chosen", "rejected"} <= set(frame):
        raise ValueError(f"data needs 'chosen' and 'rejected', and has {list(frame)!r:.200}.")
    y = own_generator(draw_seed(random_state)).integers(2, size=len(frame))
    prompts, options = [], []
    for row, record in enumerate(frame.to_dict("records")):
        asked, chosen, rejected = (
            _messages(record.get(name, []), name, row) for name in ("prompt", "chosen", "rejected")
        )
        shared = []
        while min(len(chosen), len(rejected)) > 1 and chosen[0] == rejected[0]:
            shared.append(chosen.pop(0))
            rejected.pop(0)
        if chosen == rejected:
            raise ValueError(f"Row {row} is a tie: chosen and rejected are the same. Drop it.")
        repeated = [content for _, content in shared]  # some sets give the prompt in both places
        prompts.append(_as_text([each for each in asked if each[1] not in repeated] + shared))
        options.append([_as_text(chosen), _as_text(rejected)][:: -1 if y[row] else 1])
    X = pd.DataFrame({"prompt": prompts, "options": options})
    return X if any(prompts) else X[["options"]], y


def _messages(value: Any, name: str, row: int) -> list[tuple[str, str]]:
    if isinstance(value, str):
        return [("user" if name == "prompt" else "assistant", value)]
    is_chat = isinstance(value, list | tuple | np.ndarray) and (len(value) or name == "prompt")
    if is_chat and all(isinstance(m, Mapping) and isinstance(m.get("content"), str) for m in value):
        return [(message.get("role", ""), message["content"]) for message in value]
    raise ValueError(
        f"In row {row}, {name} must be a text or a list of messages with role and content, not "
        f"{value!r:.80}."
    )


def _as_text(messages: list[tuple[str, str]]) -> str:
    if len(messages) == 1:
        return messages[0][1]
    return "\n\n".join(f"{role}: {content}" for role, content in messages)
