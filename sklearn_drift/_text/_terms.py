"""Finding listed words and phrases in a text."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator

from ._words import token_pattern, tokenize, words_of

# Turkish pairs I with this letter, and i with a dotted capital, which lowers to i and a dot.
_DOTLESS_I, _DOTTED_I = "\N{LATIN SMALL LETTER DOTLESS I}", "i\N{COMBINING DOT ABOVE}"


class Terms:
    """Terms that match whole words in any letter case. A trailing ``*`` matches any ending."""

    def __init__(self, terms: Collection[str]) -> None:
        self.phrases = list(map(self.phrase, terms))
        # A phrase is looked up by its first word; or, if that may go on, by its start.
        self._by_start = defaultdict(list)
        for number, term in enumerate(terms):
            for words, goes_on in set(map(self.phrase, self.readings(term))):
                self._by_start[words[0]].append((number, words, goes_on))
        self._cuts = {None} | {len(words[0]) for words, goes_on in self.phrases if goes_on}
        self._is_turkish = any(_DOTLESS_I in term for term in terms)

    @staticmethod
    def tokenize(text: str) -> list[str]:
        folded = unicodedata.normalize("NFKC", text).casefold().replace(_DOTTED_I, "i")
        return tokenize(folded, by_letter=True)

    @staticmethod
    def readings(text: str) -> set[str]:
        return {text, text.replace("I", _DOTLESS_I)}

    def phrase(self, term: str) -> tuple[tuple[str, ...], bool]:
        return tuple(self.tokenize(stem(term))), is_open(term)

    def found_in(self, text: str) -> set[int]:
        readings = self.readings(text) if self._is_turkish else [text]
        return {number for each in readings for number, _, _ in self._places(self.tokenize(each))}

    def spans(self, text: str) -> list[tuple[int, int, int]]:
        """The number, start and end of each term in a text. Of two that overlap, the longer."""
        found = set()
        for reading in self.readings(text) if self._is_turkish else [text]:
            # Letter by letter, so that positions stay those of the text.
            lowered = "".join(letter.lower()[0] for letter in reading.replace("\u2019", "'"))
            words = list(token_pattern(by_letter=True).finditer(lowered))
            places = self._places(["".join(self.tokenize(word[0])) for word in words])
            found |= {(n, words[first].start(), words[end - 1].end()) for n, first, end in places}
        spans: list[tuple[int, int, int]] = []
        for span in sorted(found, key=lambda at: (at[1], -at[2], at[0])):
            if not spans or span[1] >= spans[-1][2]:
                spans.append(span)
        return spans

    def _places(self, tokens: list[str]) -> Iterator[tuple[int, int, int]]:
        """Yield the number of each term that is found, and the tokens where it starts and ends."""
        for start, token in enumerate(tokens):
            for cut in self._cuts:
                for number, words, goes_on in self._by_start.get(token[:cut], ()):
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
