"""JSON Lines."""

import json
import re
from collections import Counter
from contextlib import closing
from typing import Any

from ._columns import Columns
from ._source import has_surrogate
from ._table import Table

MAX_DEPTH = 100

# The closing quote is optional so that an unclosed string is scanned once.
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])')
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_FORM = "Each line must be one whole JSON object, as to_json(orient='records', lines=True) writes."


def read_json_lines(table: Table) -> None:
    source = table.source
    source.check_text()
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    understood: dict[tuple[str, ...], Columns] = {}
    with closing(source.lines()) as lines:
        for line, text in enumerate(lines, 1):
            if text.isspace():
                table.n_skipped += 1
                continue
            try:
                row = _parse(text, decoder)
            except ValueError as error:
                raise source.error(line, str(error)) from None
            keys = tuple(row)
            if keys not in understood:
                understood[keys] = table.finder.find(keys, source, line)
            table.add(line, understood[keys], list(row.values()))


def _parse(text: str, decoder: json.JSONDecoder) -> dict[str, Any]:
    _check_depth(text)
    try:
        row = decoder.decode(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error.msg} (column {error.pos + 1}). {_FORM}") from None
    if not isinstance(row, dict):
        raise ValueError(f"this is a JSON {type(row).__name__}. {_FORM}")
    if _ESCAPED_SURROGATE.search(text) and has_surrogate(json.dumps(row, ensure_ascii=False)):
        raise ValueError("a text holds half of a character (a lone surrogate escape).")
    return row


def _check_depth(text: str) -> None:
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        depth += bool(token[1]) - bool(token[2])
        if depth > MAX_DEPTH:
            raise ValueError(f"the JSON nesting is deeper than the limit of {MAX_DEPTH} levels.")


def _without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(items)
    if len(row) < len(items):
        [(key, _)] = Counter(key for key, _ in items).most_common(1)
        raise ValueError(f"the key {key!r:.40} occurs more than once.")
    return row
