"""Word vectors from the input embeddings of a transformers model."""

import functools
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModel

from ..._text import tokenize
from ._hub import load, load_any_config, quiet_transformers
from ._lora import as_checkpoint
from ._special_tokens import for_plain_text


def hub_vectors(name: str, wanted: set[str], max_vocab: int) -> tuple[list[str], np.ndarray]:
    """Return the wanted words and the model's first ``max_vocab`` others, with their vectors.

    A word's vector is the mean of its pieces' embeddings. A word with no known piece has none.
    """
    files = sorted(Path(name).resolve().glob("*"))
    version = tuple((file, file.stat().st_mtime_ns) for file in files)
    tokenizer, table, listed = _load(name, version)
    others = islice((word for word in listed if word not in wanted), max_vocab)
    # A fast tokenizer refuses a lone surrogate.
    words = [*sorted(filter(str.isprintable, wanted)), *others]
    pieces = _pieces(tokenizer, words, len(table)) if words else {}
    vectors = np.empty((len(pieces), table.shape[1]), dtype=np.float32)
    for row, ids in enumerate(pieces.values()):
        vectors[row] = table[ids].mean(axis=0)
    return list(pieces), vectors


def _pieces(tokenizer: Any, words: list[str], n_embeddings: int) -> dict[str, list[int]]:
    # Byte-level tokenizers tell the start of a word by the space before it.
    encoded = tokenizer([f" {word}" for word in words], add_special_tokens=False, verbose=False)
    unknown = tokenizer.unk_token_id
    known = ([n for n in ids if n != unknown and n < n_embeddings] for ids in encoded["input_ids"])
    return {word: ids for word, ids in zip(words, known, strict=True) if ids}


@functools.lru_cache(maxsize=2)
def _load(name: str, version: tuple[Any, ...]) -> tuple[Any, np.ndarray, list[str]]:
    """Return the tokenizer, the embedding table, and the whole words of the vocabulary."""
    problem = (
        f"embeddings={name!r} is not a file, and could not be loaded as a Hub model or a "
        "model's folder."
    )
    checkpoint = as_checkpoint(name, problem)
    config = load_any_config(checkpoint.base, problem)
    # A head that the checkpoint lacks is drawn from the global generator.
    with quiet_transformers(), torch.random.fork_rng(devices=[]):
        model = load(AutoModel, checkpoint.folder, problem, config=config, use_kernels=False)
    tokenizer = for_plain_text(checkpoint.preprocessor(model.config))
    table = model.get_input_embeddings().weight.detach().float().numpy().copy()
    ids = sorted(tokenizer.get_vocab().values())
    texts = (text.strip().lower() for text in tokenizer.batch_decode([[each] for each in ids]))
    return tokenizer, table, list(dict.fromkeys(t for t in texts if tokenize(t) == [t]))
