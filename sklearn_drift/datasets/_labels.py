"""Labels as files hold them, turned into names or integers."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ._source import Source

Label = str | int
LabelNames = Sequence[str] | Mapping[Any, str]

# pandas writes 1.0 in an integer column that has gaps, and numpy 1.0e+00. 007 is a name.
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]*|(?=[.,][0-9]))(?:[.,][0-9]+)?(?:e[-+][0-9]+)?")
_SEVERAL = re.compile(r"\d+(?:\s*[,;| ]\s*\d+)+|\[.*\]")
_BINARIZE = "For several a row, read the file with pandas, and make y with MultiLabelBinarizer."
_LARGEST = 2**53  # past this, a float no longer holds every integer


def clean_label(cell: Any) -> Label | None:
    """Return a trimmed, lower-case name, an integer, or None for an empty cell."""
    if cell is None or cell != cell:
        return None
    text = _clean_name(str(cell))
    if isinstance(cell, list | tuple) or _SEVERAL.fullmatch(text):
        raise ValueError(
            f"the label {cell!r:.40} lists several labels, or has a decimal comma. {_BINARIZE}"
        )
    if not isinstance(cell, str | Real):
        raise ValueError(f"the label {cell!r:.40} is neither a name nor an integer.")
    if not (isinstance(cell, float) or _NUMBER.fullmatch(text)):
        return text or None
    number = float(text.replace(",", "."))
    if not number.is_integer() or abs(number) >= _LARGEST:
        raise ValueError(f"the label {cell!r:.40} is a score or an id, not a class.")
    return int(number)


def _clean_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().lower()


def marks_of_no_label(labels: set[Label], renaming: Any, source: Source) -> set[Label | None]:
    """The labels that stand for no gold label: ``-`` and ``-1``, unless they are classes."""
    marks: set[Label | None] = {None, "-", -1}
    if renaming is not None:
        return marks - renaming.keys()
    if labels - {"-"} == {-1, 1}:
        return marks - {-1}
    if labels - {"-"} == {-1, 0, 1}:
        raise source.error(
            None,
            "the label -1 may be a class, or may mark rows with no gold label. Pass label_names, "
            "with a name for -1 if it is a class, and without one if it is not.",
        )
    return marks


def as_renaming(label_names: LabelNames) -> dict[Label | None, str]:
    """Read ``label_names`` as a mapping from cleaned labels to cleaned names."""
    if isinstance(label_names, Mapping):
        named = list(label_names.items())
    elif isinstance(label_names, Sequence | np.ndarray) and not isinstance(label_names, str):
        named = list(enumerate(label_names))
    else:
        named = []
    if not named or not all(isinstance(name, str) for _, name in named):
        raise ValueError(
            "label_names must list the names of 0, 1, 2, ... in order, or map labels to names, "
            f"not {label_names!r:.80}."
        )
    return {clean_label(label): _clean_name(name) for label, name in named}


def make_target(
    labels: list[Label],
    first_lines: dict[Label, int],
    renaming: dict[Label | None, str] | None,
    source: Source,
) -> np.ndarray:
    """Name the labels, and return them as an array of one type."""
    integers = [label for label in first_lines if isinstance(label, int)]
    names = [label for label in first_lines if isinstance(label, str)]
    _check_spellings([name for name in names if name not in (renaming or {})], first_lines, source)
    for name in set(names) - set(renaming or ()):
        if len(pieces := re.split(r"\s*[,;|]\s*", name)) > 1 and set(pieces) & set(names):
            cause = f"the label {name!r:.40} lists several labels. {_BINARIZE} If it is one class, "
            raise source.error(first_lines[name], f"{cause}list it in label_names.")
    if renaming:
        for label in integers:
            if label not in renaming:
                cause = f"the label {label} has no name among {renaming}. Check label_names."
                raise source.error(first_lines[label], cause)
        return np.array([renaming.get(label, label) for label in labels], dtype=object)
    if not names:
        return np.array(labels, dtype=np.int64)
    words = [name for name in names if not name.isdigit()]
    if integers and words:
        earlier, later = [label for label in first_lines if label in (integers[0], words[0])]
        raise source.error(
            first_lines[later],
            f"the labels mix names and numbers: this one is {later!r:.40}, and {source.unit} "
            f"{first_lines[earlier]} has {earlier!r:.40}. Correct it, or pass label_names.",
        )
    return np.array([str(label) for label in labels], dtype=object)


def _check_spellings(names: list[str], first_lines: dict[Label, int], source: Source) -> None:
    """Refuse a slip such as "neutral." beside "neutral", which would become a class of its own."""
    spellings: dict[str, str] = {}
    for name in names:
        bare = re.sub(r"[\s_-]+", " ", name.strip(".,;:\"' "))
        if (first := spellings.setdefault(bare, name)) != name:
            raise source.error(
                first_lines[name],
                f"the label {name!r:.40} is another spelling of {first!r:.40} ({source.unit} "
                f"{first_lines[first]}). Correct it, or map it to a name with label_names.",
            )
