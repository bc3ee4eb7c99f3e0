"""A short part of a text for a page, with some terms marked."""

from ..._text import Terms

_BEFORE_CUE, EXCERPT_LENGTH, _LONG_WORD = 100, 260, 20  # characters
_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"

Pieces = list[tuple[str, bool]]  # a text's parts, and whether each is marked


def marked_excerpt(text: str, terms: tuple[str, ...]) -> Pieces:
    """An excerpt around the first term."""
    spans = Terms(terms).spans(text) if terms else []
    start = max(min(spans[0][1] - _BEFORE_CUE, len(text) - EXCERPT_LENGTH), 0) if spans else 0
    stop = start + EXCERPT_LENGTH
    # Cut between words, where there is a space nearby.
    start = max(text.find(" ", start, start + _LONG_WORD) + 1, start) if start else 0
    stop = max(text.find(" ", stop, stop + _LONG_WORD), stop)
    done, pieces = start, [(_ELLIPSIS * (start > 0), False)]
    for _, first, last in spans:
        if last <= stop:
            pieces += [(text[done:first], False), (text[first:last], True)]
            done = last
    return [*pieces, (text[done:stop] + _ELLIPSIS * (stop < len(text)), False)]
