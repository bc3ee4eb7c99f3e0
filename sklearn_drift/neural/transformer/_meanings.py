"""Embeddings of words and short phrases from a sentence encoder, for grouping them by meaning."""

import functools
from typing import Any

import numpy as np
import torch
from transformers import AutoModel

from ._download import local_folder
from ._hub import load, load_any_config, load_tokenizer, quiet_transformers
from ._special_tokens import for_plain_text

_BATCH_SIZE, _MAX_LENGTH = 64, 12


def embed_terms(name: str, terms: list[str]) -> np.ndarray:
    """Return each term's mean-pooled embedding; zeros for one that the tokenizer does not know."""
    tokenizer, model = _load(name)
    vectors = []
    for start in range(0, len(terms), _BATCH_SIZE):
        # A fast tokenizer refuses a lone surrogate.
        texts = [term.encode(errors="replace").decode() for term in terms[start:][:_BATCH_SIZE]]
        with quiet_transformers():  # its lock keeps two threads from setting the padding at once
            batch = tokenizer(
                texts, padding=True, truncation=True, max_length=_MAX_LENGTH, return_tensors="pt"
            )
        with torch.inference_mode():
            states = model(**batch).last_hidden_state.float().numpy()
        mask = batch["attention_mask"].numpy()[:, :, None]
        known = (batch["input_ids"].numpy() != tokenizer.unk_token_id).all(axis=1, keepdims=True)
        vectors.append(known * (states * mask).sum(axis=1) / mask.sum(axis=1))
    return np.concatenate(vectors)


@functools.lru_cache(maxsize=1)
def _load(name: str) -> tuple[Any, Any]:
    problem = f"Cannot load the encoder {name!r}."
    folder = local_folder(name, problem)
    config = load_any_config(folder, problem)
    # A pooler that the checkpoint lacks is drawn from the global generator.
    with quiet_transformers(), torch.random.fork_rng(devices=[]):
        model = load(AutoModel, folder, problem, config=config, use_kernels=False)
    return for_plain_text(load_tokenizer(folder, config)), model.eval()
