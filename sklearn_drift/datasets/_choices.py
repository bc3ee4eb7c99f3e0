"""Preference data, as choices among options."""

import re
import warnings
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from .._targets import read_choices
from .._validation import as_list, column_names, draw_seed, own_generator

_LISTS = list | tuple | np.ndarray
# A prompt ends where the last answer of a dialogue begins, or else with a whole word.
_DIALOGUE = re.compile(r".*\nassistant:", re.DOTALL | re.IGNORECASE)
_WHOLE_WORDS = re.compile(r".*(\S(?=\s)|[\u3002\uff01\uff1a\uff1f])", re.DOTALL)
# The keys of a message that chat templates read.
_MESSAGE_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id"}
_MESSAGE_KEYS |= {"reasoning_content", "thinking"}

Chat = list[dict[str, Any]]


def as_choices(
    data: Any, *, prompt: str | None = "prompt", random_state: Any = 0
) -> tuple[pd.DataFrame, np.ndarray]:
    """Turn a prompt, ``chosen`` and ``rejected`` into rows of options, in shuffled order.

    Parameters
    ----------
    data : frame, Dataset, list of dicts or dict of lists
        ``chosen``, ``rejected`` and the prompt each hold a text, or a list of chat messages with
        ``role`` and ``content``. ``rejected`` may also hold a list of those. Messages that open
        all answers belong to the prompt, and so does a column ``system``. One message becomes its
        content, and several become paragraphs such as "user: Hello"; see :ref:`chats`. A warning
        names any other text that is left out.
    prompt : str or None, default="prompt"
        The prompt's column. If there is no column "prompt", any other column of text is an error,
        since it may be the prompt. Otherwise, if in every row the texts open with the same words,
        those are the prompt. None reads no such column, and splits no text.
    random_state : int, RandomState or None, default=0
        Decides where in each row the chosen answer comes. None is a fixed seed too.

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
    if prompt not in (None, "prompt", *frame):
        raise ValueError(f"data has no column {prompt!r}, only {list(frame)!r:.200}.")

    left_out: set[str] = set()
    records = frame.to_dict("records")
    rows = [_read_row(record, prompt, row, left_out) for row, record in enumerate(records)]
    prompts, texts, counts = read_choices(rows, "data")
    answers = [texts[end - n : end] for n, end in zip(counts, counts.cumsum(), strict=True)]
    prompts = prompts or []
    for row, (chosen, *rejected) in enumerate(answers):
        if chosen in rejected:
            raise ValueError(f"Row {row} is a tie: chosen and rejected are the same. Drop it.")

    read = ("chosen", "rejected", "system", prompt)
    unread = [name for name in frame if name not in read and any(map(_is_text, frame[name]))]
    if prompt is not None:
        if unread and not any(row["has_question"] for row in rows):
            raise ValueError(
                f"data has no prompt, but has the text columns {unread}. Name the prompt's, as in "
                f"prompt={unread[0]!r}. If it is none of them, drop them."
            )
        left_out |= {f"the column {name!r}" for name in unread}
        are_texts = all(isinstance(each, str) for row in rows for each in row["options"])
        if are_texts and prompt not in frame and not any(prompts):
            prompts, answers = _split_openings(answers)
    if left_out:
        warnings.warn(
            f"as_choices leaves out {', '.join(sorted(left_out))}. Put what the model should read "
            "into the prompt or the answers, and drop the rest to silence this.",
            stacklevel=2,
        )

    y = own_generator(draw_seed(random_state)).integers(counts)
    options = [[*rest[:n], best, *rest[n:]] for (best, *rest), n in zip(answers, y, strict=True)]
    X = pd.DataFrame({"prompt": prompts, "options": options})
    return X if any(prompts) else X[["options"]], y


def _read_row(
    record: dict[Any, Any], prompt: str | None, row: int, left_out: set[str]
) -> dict[str, Any]:
    """Return a row of choices, with the chosen option first. What it omits joins ``left_out``."""

    def chat(value: Any, name: Any, role: str) -> Chat:
        if isinstance(value, str):
            return [{"role": role, "content": value}] if value or role == "assistant" else []
        if not _is_chat(value) or (role == "assistant" and not len(value)):
            raise ValueError(
                f"In row {row}, {name} must be a text or a list of messages with role and content, "
                f"not {value!r:.80}."
            )
        keys = {key for message in value for key in message if _is_text(message[key])}
        left_out.update(f"the messages' {key!r}" for key in keys - _MESSAGE_KEYS)
        # Arrow fills the keys that only other messages have with None.
        return [{k: v for k, v in m.items() if k in _MESSAGE_KEYS and v is not None} for m in value]

    rejected = record["rejected"]
    are_several = isinstance(rejected, _LISTS) and not _is_chat(rejected)
    given = [record["chosen"], *(rejected if are_several else [rejected])]
    chats = [chat(each, "rejected" if n else "chosen", "assistant") for n, each in enumerate(given)]
    asked: Any = chat(record.get(prompt, []), prompt, "user")
    shared = []
    while min(map(len, chats)) > 1 and len({repr(sorted(c[0].items())) for c in chats}) == 1:
        shared.append(chats[0][0])
        chats = [each[1:] for each in chats]
    repeated = [repr(each.get("content")) for each in shared]  # some sets give the prompt twice
    asked = [each for each in asked if repr(each.get("content")) not in repeated] + shared
    has_question = any(each.get("role") != "system" for each in asked)
    if prompt != "system" and _is_text(record.get("system")):
        system = chat(record["system"], "system", "system")
        asked = asked if asked[: len(system)] == system else system + asked
    # A text that was given alone stays as it is.
    if isinstance(text := record.get(prompt), str) and asked == chat(text, prompt, "user"):
        asked = text
    options = [a if isinstance(a, str) else b for a, b in zip(given, chats, strict=True)]
    return {"prompt": asked, "options": options, "has_question": has_question}


def _is_chat(value: Any) -> bool:
    return isinstance(value, _LISTS) and all(
        isinstance(each, Mapping) and ("content" in each or "role" in each) for each in value
    )


def _is_text(value: Any) -> bool:
    """Whether a cell is a text that is not empty, or holds one."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, _LISTS):
        return any(map(_is_text, value))
    return isinstance(value, str) and value != ""


def _split_openings(answers: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    """Answers may open alike by chance, so their opening is a prompt only if every row has one."""
    openings = map(_common_start, answers)
    found = [_DIALOGUE.match(opening) or _WHOLE_WORDS.match(opening) for opening in openings]
    prompts = [each[0] for each in found if each]
    if len(prompts) < len(answers):
        return [""] * len(answers), answers
    pairs = zip(prompts, answers, strict=True)
    return prompts, [[text[len(prompt) :] for text in texts] for prompt, texts in pairs]


def _common_start(texts: list[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in shared)
