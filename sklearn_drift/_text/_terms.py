"""Finding listed words and phrases in a text."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator

from ._words import tokenize, words_of


class Terms:
    """Terms that match whole words in any letter case. A trailing ``*`` matches any ending.

    ``literally`` is how format 1 matched: with no ``*``, and by the tokens of word vectors.
    """

    def __init__(self, terms: Collection[str], literally: bool = False) -> None:
        self.tokenize = tokenize if literally else _tokenize_in_one_form
        self.phrases = [
            (
                tuple(self.tokenize(term if literally else stem(term))),
                not literally and is_open(term),
            )
            for term in terms
        ]
        # A phrase is looked up by its first word; or, if that may go on, by its start.
        self._by_start = defaultdict(list)
        for number, (words, _) in enumerate(self.phrases):
            self._by_start[words[0]].append(number)
        self._cuts = {None} | {len(words[0]) for words, goes_on in self.phrases if goes_on}

    def found_in(self, text: str) -> set[int]:
        return {number for number, _, _ in self.places(self.tokenize(text))}

    def places(self, tokens: list[str]) -> Iterator[tuple[int, int, int]]:
        """Yield the number of each term that is found, and the tokens where it starts and ends."""
        for start, token in enumerate(tokens):
            for cut in self._cuts:
                for number in self._by_start.get(token[:cut], ()):
                    words, goes_on = self.phrases[number]
                    *first, last = tokens[start : start + len(words)]
                    if (*first, last[: len(words[-1])] if goes_on else last) == words:
                        yield number, start, start + len(words)


def distinct_terms(terms: Collection[str]) -> list[str]:
    """Check the user's terms. Those that differ only in case or spacing count as one."""
    if isinstance(terms, str) or not isinstance(terms, Collection):
        raise ValueError(
            f'terms must be a list of words or phrases, such as ["a term"], not {terms!r}.'
        )
    for term in terms:
        if not isinstance(term, str) or not term.strip():
            raise ValueError(f"terms must be words or phrases, and {term!r} is neither.")
    listed = sorted(terms) if isinstance(terms, set | frozenset) else list(terms)
    distinct: dict[object, str] = {}
    for term, phrase in zip(listed, Terms(listed).phrases, strict=True):
        distinct.setdefault(phrase, str(term))
    if not distinct:
        raise ValueError("terms is empty. Give at least one word or phrase.")
    return list(distinct.values())


def is_open(term: str) -> bool:
    """Whether a term ends in one ``*`` after a letter. "f***" is meant as it is."""
    rest, star, after = term.strip().rpartition("*")
    return bool(star and not after and words_of(rest[-2:]) and rest[-1] not in "* ")


def stem(term: str) -> str:
    return term.strip()[:-1] if is_open(term) else term.strip()


def _tokenize_in_one_form(text: str) -> list[str]:
    return tokenize(unicodedata.normalize("NFKC", text).casefold(), by_letter=True)
