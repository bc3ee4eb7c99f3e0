"""Split text into the lower-case tokens that word vectors such as GloVe's are listed under."""

import functools
import itertools
import re
import unicodedata
from operator import methodcaller

# A methodcaller, unlike a function of ours, can be held by a model that is pickled.
straighten_apostrophes = methodcaller("replace", "\N{RIGHT SINGLE QUOTATION MARK}", "'")

# Hiragana and Chinese characters are written without spaces, so each is a token.
_UNSPACED = r"\u3040-\u309f\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Thai, Lao, Myanmar and Khmer have no spaces either, but word vectors list their whole words.
_CLAUSES = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
UNSPACED_LETTER = re.compile(f"[{_UNSPACED}{_CLAUSES}]")


def tokenize(text: str, by_letter: bool = False) -> list[str]:
    """Return the words and the punctuation marks of ``text``, in lower case.

    ``by_letter`` splits a clause of Thai and its kin, so that one text can be found in another.

    >>> tokenize("It's 3.5 miles, isn't it?")
    ['it', "'s", '3.5', 'miles', ',', 'is', "n't", 'it', '?']
    """
    return token_pattern(by_letter).findall(straighten_apostrophes(text.lower()))


def words_of(text: str, by_letter: bool = False) -> list[str]:
    """Return the tokens of ``text`` that are not punctuation or symbols."""
    return [token for token in tokenize(text, by_letter) if len(token) > 1 or token.isalnum()]


@functools.cache
def token_pattern(by_letter: bool = False) -> re.Pattern[str]:
    """Match one token of a lower-case text."""
    unspaced, marks = _UNSPACED + _CLAUSES * by_letter, _combining_marks()
    alternatives = (
        r"[a-z]+(?=n't\b)|n't\b|can(?=not\b)",
        r"'(?:s|re|ve|ll|d|m)\b",
        r"\d+(?:[.,]\d+)+",
        rf"[^\W_{unspaced}](?:[^\W_{unspaced}]+|[{marks}])*+",
        rf"[{_CLAUSES}][{marks}]*+|\S" if by_letter else r"\S",
    )
    return re.compile("|".join(alternatives))


def _combining_marks() -> str:
    r"""The ranges of accents and vowel signs, which belong to a word although ``\w`` omits them."""
    ranges = []
    for is_mark, run in itertools.groupby(
        map(chr, range(0x20000)), key=lambda character: unicodedata.category(character)[0] == "M"
    ):
        if is_mark:
            marks = list(run)
            ranges.append(f"{marks[0]}-{marks[-1]}")
    return "".join(ranges)
