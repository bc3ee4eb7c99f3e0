"""Replacing or deleting the terms that were found in a text."""

from collections.abc import Mapping, Sequence

from ._terms import is_open, stem


def rewritten(
    text: str,
    spans: Sequence[tuple[int, int, int]],
    listed: Sequence[str],
    substitutes: Mapping[int, str | None],
) -> str:
    """``spans`` is ``Terms(listed).spans(text)``. A term whose substitute is None is deleted."""
    for number, start, stop in reversed(spans):
        if number not in substitutes:
            continue
        before, old, after = text[:start], text[start:stop], text[stop:]
        if (new := substitutes[number]) is not None:
            text = before + _in_the_form_of(old, listed[number], new) + after
        elif before:  # delete one space too, since some tokenizers notice two
            text = (before if after[:1].isalnum() else before.removesuffix(" ")) + after
        else:
            text = after.removeprefix(" ")
    return text


def _in_the_form_of(old: str, listed: str, new: str) -> str:
    """Give ``new`` the letter case and the plural with which the text spells ``listed``."""
    is_plural = old.lower() == f"{stem(listed).lower()}s"
    new = stem(new) + "s" * (is_plural and is_open(new))
    if old.isupper() and not listed.isupper():  # an acronym is not shouting
        return new.upper()
    return new[0].upper() + new[1:] if old[0].isupper() else new
