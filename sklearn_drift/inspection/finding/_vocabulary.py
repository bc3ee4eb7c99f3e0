"""Which words and two-word phrases each text holds."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ..._text import Terms
from ._fields import Field

NEGATIONS = frozenset("no not n't never none nor neither nobody nothing nowhere without".split())  # noqa: SIM905
_STOP_WORDS = (ENGLISH_STOP_WORDS | {*"'s 're 've 'll 'd 'm ca wo did does".split()}) - NEGATIONS  # noqa: SIM905
_MOST_WORDS, _MOST_PHRASES, _LEAST_TEXTS = 20_000, 10_000, 4


@dataclass(frozen=True, eq=False)
class Vocabulary:
    field: Field
    terms: list[str]
    holds: csc_array  # 0 or 1, for each text and term
    n_tokens: np.ndarray

    @classmethod
    def of(cls, field: Field, texts: list[str]) -> "Vocabulary":
        # Numbered tokens take a small part of the memory that phrases would as strings.
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        tokenize, stream, ends = Terms([]).tokenize, array("i"), [0]
        for text in texts:
            stream.extend(map(numbers.__getitem__, tokenize(text)))
            ends.append(len(stream))
        words, tokens, n_tokens = list(numbers), np.asarray(stream), np.diff(ends)
        rows = np.repeat(np.arange(len(texts), dtype=np.int32), n_tokens)
        kept, singles = _commonest(rows, tokens, (len(texts), len(words)), _MOST_WORDS)

        usable, telling = np.zeros((2, len(words)), bool)
        usable[kept] = [len(words[each]) > 1 or words[each].isalnum() for each in kept]
        telling[kept] = [not is_slight(words[each]) for each in kept]
        first, second = tokens[:-1], tokens[1:]
        starts = (rows[:-1] == rows[1:]) & usable[first] & usable[second]
        starts &= telling[first] | telling[second]
        keys = first[starts].astype(np.int64) * len(words) + second[starts]
        keys, found = np.unique(keys, return_inverse=True)
        paired, pairs = _commonest(rows[:-1][starts], found, (len(texts), len(keys)), _MOST_PHRASES)
        phrases = [f"{words[k // len(words)]} {words[k % len(words)]}" for k in keys[paired]]
        terms = [words[each] for each in kept] + phrases
        return cls(field, terms, hstack([singles, pairs], format="csc"), n_tokens)


def is_slight(term: str) -> bool:
    """Whether a term is a stop word or a punctuation mark."""
    return term in _STOP_WORDS or (len(term) == 1 and term.isascii() and not term.isalnum())


def _commonest(
    rows: np.ndarray, terms: np.ndarray, shape: tuple[int, int], most: int
) -> tuple[np.ndarray, csr_array]:
    holds = csr_array((np.ones(len(rows), bool), (rows, terms)), shape)
    counts = np.bincount(holds.indices, minlength=shape[1])
    kept = np.argsort(-counts, kind="stable")[: min(most, (counts >= _LEAST_TEXTS).sum())]
    return kept, holds[:, kept]
