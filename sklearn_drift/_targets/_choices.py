"""Reading rows that each hold their own options.

A chat is kept as text, with a paragraph such as "user: Hello" for each message. So every tool can
read it and rewrite it, and ``Choices.chats`` still finds the messages.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._validation import as_list, column_names, n_rows

_FORM = '[{"prompt": "a question", "options": ["an answer", "another"]}, ...]'
_LABEL = "(?:system|developer|user|assistant|tool|function|ipython|fields): "
_KEYS = {"role", "content"}  # any others, such as tool_calls, follow as JSON under "fields"
Message = dict[str, Any]


class Choices(NamedTuple):
    prompts: list[str] | None
    texts: list[str]  # every row's options, one row after another
    counts: np.ndarray

    def chats(self) -> list[list[Message]]:
        """For each option, the messages of its prompt and then its own."""
        prompts = self.prompts or [""] * len(self.counts)
        asked = [_as_messages(prompt, "user") if prompt else [] for prompt in prompts]
        rows = np.repeat(np.arange(len(asked)), self.counts)
        return [
            asked[n] + _as_messages(t, "assistant") for n, t in zip(rows, self.texts, strict=True)
        ]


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
    flat = []
    for row, texts in enumerate(options):
        if not isinstance(texts, list | tuple | np.ndarray) or not len(texts):
            raise ValueError(f"Row {row} of {name} needs a list of options, not {texts!r:.60}.")
        flat += [_as_text(text, "assistant", row, name) for text in texts]
    prompts = prompts and [_as_text(text, "user", row, name) for row, text in enumerate(prompts)]
    return Choices(prompts, flat, np.array(list(map(len, options))))


def _as_text(cell: Any, usual_role: str, row: int, name: str) -> str:
    """A text as it is, and messages as ``_as_messages`` reads them."""
    if isinstance(cell, str):
        return str(cell)
    where = f"Row {row} of {name}"
    is_chat = isinstance(cell, list | tuple | np.ndarray)
    if not is_chat or not all(isinstance(m, Mapping) and m.keys() & _KEYS for m in cell):
        raise ValueError(
            f"{where} has the option or prompt {cell!r:.60}, which is not a text or a list of "
            "messages. Drop the row, or fill it with an empty string."
        )
    turns = []
    for message in cell:
        turns.append((message.get("role") or usual_role, _content(message.get("content"), where)))
        others = _plain({key: message[key] for key in message if key not in _KEYS})
        if fields := {key: value for key, value in others.items() if value not in ("", [])}:
            turns.append(("fields", json.dumps(fields, ensure_ascii=False, default=str)))
    if len(turns) == 1:
        role, content = turns[0]
        needs_label = role != usual_role and re.match(_LABEL, f"{role}: ")
        if not (needs_label or re.match(_LABEL, content)):
            return content
    # A paragraph of a message that looks like the start of another is indented.
    indented = ((role, re.sub(f"\n\n(?= *{_LABEL})", "\n\n ", text)) for role, text in turns)
    return "\n\n".join(f"{role}: {text}" for role, text in indented)


def _as_messages(text: str, usual_role: str) -> list[Message]:
    if not re.match(_LABEL, text):
        return [{"role": usual_role, "content": text}]
    messages: list[Message] = []
    for paragraph in re.split(f"\n\n(?={_LABEL})", text):
        role, _, content = re.sub(f"\n\n (?= *{_LABEL})", "\n\n", paragraph).partition(": ")
        if role != "fields":
            messages.append({"role": role, "content": content})
            continue
        with suppress(IndexError, TypeError, ValueError):  # a rewritten text may have broken it
            messages[-1] |= json.loads(content)
            continue
        messages.append({"role": usual_role, "content": paragraph})
    return messages


def _content(content: Any, where: str) -> str:
    """A message that only calls a tool may have None."""
    if content is None or isinstance(content, str):
        return content or ""
    parts = content if isinstance(content, list | tuple | np.ndarray) else [content]
    for part in parts:
        if not (isinstance(part, Mapping) and isinstance(part.get("text"), str)):
            raise ValueError(f"{where} has a message with {part!r:.60}. Only text can be read.")
    return "".join(part["text"] for part in parts)


def _plain(value: Any) -> Any:
    """Without the arrays, and the keys with no value, that Arrow gives to nested data."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def _column(X: Any, name: str) -> list[Any] | None:
    if (names := column_names(X)) is not None:
        return as_list(X[name]) if name in names else None
    if not isinstance(X, list | tuple | np.ndarray | pd.Series):
        return None
    cells = [row.get(name) if isinstance(row, Mapping) else None for row in X]
    return None if all(cell is None for cell in cells) else cells
