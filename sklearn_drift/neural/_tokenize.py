"""Texts to token ids, with a transformers tokenizer."""

from typing import Any

import numpy as np

from ._batching import Examples, Sequences

_CHUNK_ROWS = 1024
# No tokenizer fits more of real text into a token. Cutting first keeps a huge text cheap.
_CHARACTERS_PER_TOKEN = 50


def tokenize(tokenizer: Any, texts: np.ndarray, max_length: int) -> Examples:
    names = ["input_ids"] + ["token_type_ids"] * ("token_type_ids" in tokenizer.model_input_names)
    parts: dict[str, list[Sequences]] = {name: [] for name in names}
    n_cut = 0
    limit = max_length * _CHARACTERS_PER_TOKEN
    for start in range(0, len(texts), _CHUNK_ROWS):
        chunk = texts[start : start + _CHUNK_ROWS]
        # Half of a surrogate pair, as JSON can hold, would make the tokenizer raise.
        columns = [
            [text[:limit].encode(errors="replace").decode() for text in column]
            for column in chunk.T
        ]
        encoded = tokenizer(*columns, return_attention_mask=False, verbose=False)
        for row, ids in enumerate(encoded["input_ids"]):
            n_cut += len(ids) > max_length or max(map(len, chunk[row])) > limit
            if len(ids) > max_length:
                one_row = [[column[row]] for column in columns]
                cut = tokenizer(*one_row, truncation=True, max_length=max_length)
                for name in names:
                    encoded[name][row] = cut[name][0]
        # An empty text has no tokens at all in models such as GPT-2.
        for name, filler in zip(names, (tokenizer.pad_token_id, 0), strict=False):
            parts[name].append(Sequences.of([ids or [filler] for ids in encoded[name]]))
    inputs = {name: Sequences.joined(chunks) for name, chunks in parts.items()}
    return Examples(dict(inputs), inputs["input_ids"].lengths, np.arange(len(texts)), n_cut)
