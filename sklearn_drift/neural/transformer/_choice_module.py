"""A one-output transformer that reads rows of choices."""

import warnings
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from jinja2 import TemplateError

from ..._targets import Choices, Options, read_choices
from ...exceptions import TruncationWarning
from ..training import Examples, OptionRows
from ._text_module import TextTransformerModule
from ._tokenize import tokenize


def as_choice_rows(X: Any) -> np.ndarray:
    """An object array with a column of prompts, if there are any, and one of lists of options."""
    prompts, texts, counts = read_choices(X)
    rows, remaining = np.empty((len(counts), 1 if prompts is None else 2), object), iter(texts)
    for row, count in enumerate(counts):
        rows[row, -1] = list(islice(remaining, count))
    if prompts is not None:
        rows[:, 0] = prompts
    return rows


@dataclass(frozen=True, kw_only=True)
class _TokenizedChoices(OptionRows):
    n_length_hidden: int  # rows in which truncation leaves several options equally long


class ChoiceModule(TextTransformerModule):
    """Its one logit is the score of a (prompt, option), or of an option alone."""

    def read(self, X: Any) -> np.ndarray:
        return as_choice_rows(X)

    def encode(self, texts: np.ndarray) -> OptionRows:
        every = [(*prompt, option) for *prompt, options in texts for option in options]
        # Sorting makes the batches, and so the rounding and dropout, independent of option order.
        places = {pair: place for place, pair in enumerate(sorted(set(every)))}
        distinct = np.array(list(places), dtype=object)
        if self.reads_chats:
            distinct = self._as_chats(distinct)
        options = super().encode(distinct)
        mask = Options.of(np.array(list(map(len, texts[:, -1])))).mask
        entries = np.full(mask.shape, -1)
        entries[mask] = [places[pair] for pair in every]

        cut = (options.cut[entries] & mask).any(axis=1)
        at_limit = np.where(self._fills_its_room(distinct, options)[entries] & mask, entries, -1)
        return _TokenizedChoices(
            inputs={},
            lengths=(options.lengths[entries] * mask).max(axis=1),
            rows=np.arange(len(texts)),
            cut=cut,
            options=options,
            entries=entries,
            n_length_hidden=sum(len(set(row) - {-1}) > 1 for row in at_limit[cut]),
        )

    def warn_of_cuts(self, data: list[Any], stacklevel: int = 3) -> None:
        super().warn_of_cuts(data, stacklevel + 1)
        if n_hidden := sum(rows.n_length_hidden for rows in data):
            warnings.warn(
                f"In {n_hidden} of {sum(map(len, data))} rows, several options were cut to the "
                "same length. The model cannot see which is longer, so any length bias is hidden "
                "there. Raise max_length, or drop those rows.",
                TruncationWarning,
                stacklevel=stacklevel,
            )

    def check_learnable(self, train: Any) -> None:
        tokens = train.options.inputs["input_ids"]
        by_option = np.split(tokens.ids, tokens.starts[1:])
        rows = train.entries[train.cut]
        n_tied = sum(len({by_option[n].tobytes() for n in row[row >= 0]}) == 1 for row in rows)
        if n_tied > len(train) / 2:
            raise ValueError(
                f"In {n_tied} of {len(train)} rows, the options are the same once they are cut to "
                f"{self.max_length} tokens, so they teach nothing. Raise max_length."
            )

    def _as_chats(self, texts: np.ndarray) -> np.ndarray:
        """One column, of what the chat template makes of each prompt and option."""
        prompts = texts[:, 0].tolist() if texts.shape[1] == 2 else None
        chats = Choices(prompts, texts[:, -1].tolist(), np.ones(len(texts), int)).chats()
        try:
            written = self.tokenizer.apply_chat_template(chats, tokenize=False)
        except TemplateError as error:
            raise ValueError(
                f"The model's chat template refuses a row: {error}. Give each row a prompt whose "
                "roles the template takes."
            ) from error
        return np.array(written, dtype=object)[:, None]

    def _fills_its_room(self, texts: np.ndarray, encoded: Examples) -> np.ndarray:
        """Whether each option has as many tokens as truncation lets it keep, or more.

        Truncation shortens the longer text of a pair, so an option can keep half of the tokens.
        """
        fills = encoded.lengths == self.max_length
        if texts.shape[1] == 2 and fills.any():
            n_added = self.tokenizer.num_special_tokens_to_add
            prompt, option = (
                tokenize(self.tokenizer, column[:, None], self.max_length).lengths - n_added()
                for column in texts[fills].T
            )
            room = self.max_length - n_added(pair=True)
            fills[fills.copy()] = option >= np.maximum(room - prompt, room // 2)
        return fills
