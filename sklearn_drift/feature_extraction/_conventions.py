"""How extractors read text today, and how those that were stored in format 1 go on doing so.

A stored classifier has learned its extractor's features, so they cannot change until a new fit.
"""

from collections.abc import Callable
from functools import partial
from operator import pos
from typing import Any, NamedTuple

from .._text import Terms, tokenize, words_of


class Conventions(NamedTuple):
    terms: type[Terms]
    words: Callable[[str], list[str]]
    length_difference: Callable[[Any], Any]


class _LiteralTerms(Terms):
    """No ``*``, and the tokens of word vectors."""

    tokenize = staticmethod(tokenize)

    @staticmethod
    def readings(text: str) -> set[str]:
        return {text}

    def phrase(self, term: str) -> tuple[tuple[str, ...], bool]:
        return tuple(tokenize(term)), False


CURRENT = 2
CONVENTIONS = {
    1: Conventions(_LiteralTerms, words_of, pos),
    CURRENT: Conventions(Terms, partial(words_of, by_letter=True), abs),
}


def migrate(state: dict[str, Any], version: int) -> None:
    """Formats 2 to 4 marked an extractor that they had loaded from format 1."""
    if version == 1 or state.pop("_as_in_format_1", False):
        state["_edition"] = 1
