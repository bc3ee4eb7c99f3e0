"""Word vectors from a text file, a mapping or a Hub model."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from .._base import stand_in
from .._validation import check_count
from ._vector_files import read_vectors

DEFAULT_MODEL = "google/bert_uncased_L-2_H-128_A-2"

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FILE_SUFFIXES = (".txt", ".vec", ".bin", ".gz", ".zip")

# Fits in several threads share what was parsed, and wait for it in place of parsing it again.
_LOADING = threading.Lock()


class SharesEmbeddingsMixin:
    """Let clones share a mapping given as ``embeddings``, which ``clone`` would copy whole."""

    embeddings: Any

    def _pretrained_source(self) -> Any:
        return DEFAULT_MODEL if self.embeddings is None else self.embeddings

    def __sklearn_clone__(self) -> Self:
        if not isinstance(self.embeddings, Mapping):
            return super().__sklearn_clone__()  # type: ignore[misc]
        without = stand_in(self, embeddings=None)
        twin = super(SharesEmbeddingsMixin, without).__sklearn_clone__()  # type: ignore[misc]
        twin.embeddings = self.embeddings
        return twin


def check_embeddings(embeddings: Any) -> None:
    """Refuse a wrong type, an empty mapping or a missing file, without loading anything."""
    if isinstance(embeddings, Mapping):
        if not embeddings:
            raise ValueError("embeddings is an empty mapping.")
    elif isinstance(embeddings, str | os.PathLike):
        if not _could_be_on_hub(embeddings) and not Path(embeddings).expanduser().exists():
            raise FileNotFoundError(f"embeddings names {str(embeddings)!r}, which does not exist.")
    elif embeddings is not None:
        raise TypeError(
            "embeddings must be the path of a GloVe or word2vec text file, a mapping from words to "
            f"vectors, or the name or folder of a Hub model, not a {type(embeddings).__name__}."
        )


def load_vectors(
    embeddings: Any, words: Iterable[str], max_vocab: int, from_hub: Callable[..., Any]
) -> tuple[dict[str, int], np.ndarray]:
    """Return the row of each word that is kept, and the float32 matrix of those rows.

    Kept are those of the lower-case ``words`` that have a vector, and the source's first
    ``max_vocab`` others. A word that is not listed in lower case takes its first cased form.
    ``from_hub`` reads a Hub model's vectors, which only ``neural`` knows how to do.
    """
    check_embeddings(embeddings)
    check_count(max_vocab, "max_vocab", 0)
    wanted = set(words)
    if isinstance(embeddings, Mapping):
        kept, vectors = _from_mapping(embeddings, wanted, max_vocab)
    else:
        source = DEFAULT_MODEL if embeddings is None else os.path.expanduser(embeddings)
        with _LOADING:
            if os.path.isfile(source):
                kept, vectors = read_vectors(Path(source), wanted, max_vocab)
            else:
                kept, vectors = from_hub(source, wanted, max_vocab)
    return {word: row for row, word in enumerate(kept)}, vectors


def _could_be_on_hub(name: Any) -> bool:
    return (
        isinstance(name, str)
        and _HUB_NAME.fullmatch(name) is not None
        and not name.lower().endswith(_FILE_SUFFIXES)
    )


def _from_mapping(
    mapping: Mapping[Any, Any], wanted: set[str], max_vocab: int
) -> tuple[list[str], np.ndarray]:
    keys: dict[str, str] = {}
    room = max_vocab
    for key in mapping:
        if not isinstance(key, str):
            raise ValueError(f"The keys of embeddings must be words, and {key!r} is not one.")
        word = key.lower()
        if word in keys:
            if word == key:
                keys[word] = key
        elif word in wanted or room > 0:
            keys[word] = key
            room -= word not in wanted

    width = np.size(next(iter(mapping.values())))
    vectors = np.empty((len(keys), width), dtype=np.float32)
    for row, key in enumerate(keys.values()):
        vector = np.asarray(mapping[key])
        is_vector = vector.shape == (width,) and vector.dtype.kind in "fiub"
        if not (is_vector and np.isfinite(vector).all()):
            raise ValueError(
                f"embeddings[{key!r}] must be a vector of {width} finite numbers, as long as the "
                f"first, but is {mapping[key]!r:.60}."
            )
        vectors[row] = vector
    return list(keys), vectors
