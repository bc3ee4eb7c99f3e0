"""Texts to token ids, with a transformers tokenizer."""

from functools import partial
from typing import Any

import numpy as np

from ..training import Examples, Sequences

_CHUNK_ROWS = 1024
# No tokenizer fits more of real text into a token. Cutting first keeps a huge text cheap.
_CHARACTERS_PER_TOKEN = 50


def tokenize(
    tokenizer: Any, texts: np.ndarray, max_length: int, add_special_tokens: bool = True
) -> Examples:
    names = ["input_ids"] + ["token_type_ids"] * ("token_type_ids" in tokenizer.model_input_names)
    parts: dict[str, list[Sequences]] = {name: [] for name in names}
    was_cut = np.zeros(len(texts), dtype=bool)
    limit = max_length * _CHARACTERS_PER_TOKEN
    kept = slice(-limit, None) if tokenizer.truncation_side == "left" else slice(limit)
    encode = partial(tokenizer, add_special_tokens=add_special_tokens, return_attention_mask=False)
    empty = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
    for start in range(0, len(texts), _CHUNK_ROWS):
        chunk = texts[start : start + _CHUNK_ROWS]
        # Half of a surrogate pair, as JSON can hold, would make the tokenizer raise.
        columns = [
            [text[kept].encode(errors="replace").decode() for text in column] for column in chunk.T
        ]
        # A fast tokenizer stores these settings and threads share it, so they must never vary.
        encoded = encode(*columns, truncation=True, max_length=max_length)
        for row, ids in enumerate(encoded["input_ids"]):
            cut = len(ids) == max_length
            if cut and not tokenizer.is_fast:
                cut = len(encode(*(c[row] for c in columns), verbose=False).input_ids) > len(ids)
            elif cut:
                cut = bool(encoded.encodings[row].overflowing)
            was_cut[start + row] = cut or max(map(len, chunk[row])) > limit
        # An empty text has no tokens at all in models such as GPT-2.
        for name, filler in zip(names, (empty or 0, 0), strict=False):
            parts[name].append(Sequences.of([ids or [filler] for ids in encoded[name]]))
    inputs = {name: Sequences.joined(chunks) for name, chunks in parts.items()}
    return Examples(dict(inputs), inputs["input_ids"].lengths, np.arange(len(texts)), was_cut)
