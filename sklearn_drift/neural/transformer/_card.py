"""The model card. It replaces an earlier card, and never a word that someone else wrote."""

import hashlib
import itertools
import re
from typing import Any

from ..._version import __version__
from ._files import Files

_METADATA = "---\nlibrary_name: transformers\npipeline_tag: {}\n---\n"
_START, _END = "<!-- sklearn_drift card {} -->\n", "<!-- end of the sklearn_drift card -->\n"
_BLOCK = re.compile(f"{_START.format('([0-9a-f]+)')}(.*?){_END}".encode(), re.DOTALL)
_TEXT = """
# A model fitted with sklearn_drift {version}

It is an ordinary transformers checkpoint, and needs nothing of sklearn_drift to run.

{facts}
{caution}
"""
_CAUTION = """
Debiasing costs accuracy wherever the shortcut still holds, and removes only what the bias model
sees. Check this model on your own data.
"""
_FIDELITY = (
    "On {n_held_out} held-out rows it learned {learned:.0%} of the subtraction. Its agreement with "
    "the subtracted model is {agreement:.1%}, and the source's {agreement_before:.1%}."
)


def describe_distillation(measured: dict[str, Any]) -> str:
    failure = "FAILED: this model does not follow the subtraction closely. "
    return failure * (not measured.get("follows", True)) + _FIDELITY.format(**measured)


def place_card(facts: dict[str, str], pages: Files, pipeline: str) -> Files:
    """Return the page that holds the card, given the pages that the folder would have without it.

    A card carries a digest of its text, so one that was edited is seen to be the user's.
    """
    lines = "\n".join(f"- **{name}:** {_as_code(value)}" for name, value in facts.items())
    caution = _CAUTION if "Shortcut" in facts else ""
    text = _TEXT.format(version=__version__, facts=lines, caution=caution).encode(errors="replace")
    block = _START.format(_digest(text)).encode() + text + _END.encode()
    for name, page in pages.items():
        if (old := _BLOCK.search(page)) and old[1].decode() == _digest(old[2]):
            return {name: page[: old.start()] + block + page[old.end() :]}
    numbered = (f"DEBIASING-{number}.md" for number in itertools.count(2))
    names = itertools.chain(["README.md", "DEBIASING.md"], numbered)
    return {
        next(name for name in names if name not in pages): _METADATA.format(pipeline).encode()
        + block
    }


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:12]


def _as_code(text: str) -> str:
    """A Markdown code span, in which the user's terms and labels stay text."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(text.split())} {fence}"
