"""Which words and two-word phrases each text holds.

In a script with no spaces, such as Chinese, any common run of up to four letters counts as a word.
"""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ..._text import UNSPACED_LETTER, Terms
from ._conditions import Field

NEGATIONS = frozenset("no not n't never none nor neither nobody nothing nowhere without".split())  # noqa: SIM905
_STOP_WORDS = (ENGLISH_STOP_WORDS | {*"'s 're 've 'll 'd 'm ca wo did does".split()}) - NEGATIONS  # noqa: SIM905
_MOST_WORDS, _MOST_PHRASES, _LEAST_TEXTS = 20_000, 10_000, 4
_LONGEST_RUN = 4
# A phrase has the larger penalty, so that it gets only what its words cannot explain.
_WORD_PENALTY, _PHRASE_PENALTY = 15.0, 60.0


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
        tokenize, stream, ends = Terms.tokenize, array("i"), [0]
        for text in texts:
            stream.extend(map(numbers.__getitem__, tokenize(text)))
            ends.append(len(stream))
        words, tokens, n_tokens = list(numbers), np.asarray(stream), np.diff(ends)
        rows = np.repeat(np.arange(len(texts), dtype=np.int32), n_tokens)
        kept, singles = _commonest(rows, tokens, (len(texts), len(words)), _MOST_WORDS)

        usable, telling = np.zeros((2, len(words)), bool)
        usable[kept] = [len(words[each]) > 1 or words[each].isalnum() for each in kept]
        telling[kept] = [not is_slight(words[each]) for each in kept]
        is_letter = usable & np.array([bool(UNSPACED_LETTER.match(w)) for w in words], bool)
        first, second, goes_on = tokens[:-1], tokens[1:], rows[:-1] == rows[1:]
        in_a_run = goes_on & is_letter[first] & is_letter[second]
        starts = goes_on & usable[first] & usable[second] & (telling[first] | telling[second])

        def grams(places: np.ndarray, length: int, glue: str) -> tuple[list[str], csr_array]:
            codes = seen = tokens[places]
            for step in range(1, length):
                keys = codes.astype(np.int64) * len(words) + tokens[places + step]
                seen, codes = np.unique(keys, return_inverse=True)
            common, holds = _commonest(rows[places], codes, (len(texts), len(seen)), _MOST_PHRASES)
            example = np.empty(len(seen), int)
            example[codes] = places
            runs = tokens[example[common][:, None] + np.arange(length)]
            return [glue.join(words[each] for each in run) for run in runs], holds

        found = [([words[each] for each in kept], singles)]
        found.append(grams(np.flatnonzero(starts & ~in_a_run), 2, " "))
        places = np.flatnonzero(in_a_run)
        for length in range(2, _LONGEST_RUN + 1):
            found.append(grams(places, length, ""))
            places = places[np.append(in_a_run, False)[places + length - 1]]
        terms = [term for listed, _ in found for term in listed]
        holds = hstack([matrix for _, matrix in found], format="csc")
        if in_a_run.any():
            whole = _whole_words(terms, holds.sum(axis=0))
            terms, holds = [terms[number] for number in whole], holds[:, whole]
        return cls(field, terms, holds, n_tokens)

    def features(self, without: Any = frozenset()) -> tuple[Any, np.ndarray]:
        """The surrogate's features and their penalties, less some terms and what repeats them."""
        runs = list(filter(UNSPACED_LETTER.match, without))
        kept = [
            number
            for number, term in enumerate(self.terms)
            if without.isdisjoint([term, *term.split()])
            and not any(term in run or run in term for run in runs)
        ]
        penalties = [_PHRASE_PENALTY if " " in self.terms[n] else _WORD_PENALTY for n in kept]
        return self.holds[:, kept], np.array(penalties)

    def words(self) -> tuple[list[str], csc_array]:
        """The terms and their columns, without the phrases."""
        kept = [number for number, term in enumerate(self.terms) if " " not in term]
        return [self.terms[number] for number in kept], self.holds[:, kept]

    def without_repeats(self, ranked: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """Of a phrase and a word within it, keep the word, unless the phrase is twice as strong.

        Of a run of letters and one within it, keep the stronger.
        """
        kept: list[int] = []
        singles: set[str] = set()
        within_phrases: set[str] = set()
        for number in sorted(ranked, key=lambda n: -strength[n] / len(self.terms[n].split())):
            term, tokens = self.terms[number], self.terms[number].split()
            if UNSPACED_LETTER.match(term) and any(term in w or w in term for w in singles):
                continue
            if (singles if len(tokens) > 1 else within_phrases).isdisjoint(tokens):
                kept.append(number)
                (within_phrases if len(tokens) > 1 else singles).update(tokens)
        return ranked[np.isin(ranked, kept)]


def _whole_words(terms: list[str], counts: np.ndarray) -> list[int]:
    """Leave out a run of letters that occurs only within a longer one."""
    pieces = {
        (piece, count)
        for term, count in zip(terms, counts, strict=True)
        if " " not in term and UNSPACED_LETTER.match(term)
        for cut in range(1, len(term))
        for piece in (term[:cut], term[cut:])
    }
    return [n for n, each in enumerate(zip(terms, counts, strict=True)) if each not in pieces]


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
