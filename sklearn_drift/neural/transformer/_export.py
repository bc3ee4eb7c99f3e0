"""Writing a checkpoint in the form of its source, and the model card."""

import copy
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..._version import __version__
from ._heads import MULTI_LABEL, head_labels, relabel
from ._hub import quiet_transformers

_CARD_MARK = "<!-- Written by sklearn_drift, which replaces this file at the next export. -->"
_CARD = """---
library_name: transformers
pipeline_tag: text-classification
---
{mark}

# A model fitted with sklearn_drift {version}

It is an ordinary transformers checkpoint, and needs nothing of sklearn_drift to run.

{facts}
{caution}"""
_CAUTION = """
Debiasing costs accuracy wherever the shortcut still holds, and removes only what the bias model
sees. Check this model on your own data.
"""


def interface_of(config: Any, tokenizer: Any, kept: list[int] | None, problem_type: str) -> Any:
    """What a server of the source relies on; None if the new model cannot offer the same."""
    same_link = (config.problem_type == MULTI_LABEL) == (problem_type == MULTI_LABEL)
    if kept is None or len(kept) < config.num_labels or not same_link:
        return None
    return {
        "labels": head_labels(config),
        "outputs": np.argsort(kept).tolist(),  # ours, for each of the source's
        "problem_type": config.problem_type,
        "max_length": tokenizer.model_max_length,
        "truncation": tokenizer.backend_tokenizer.truncation if tokenizer.is_fast else None,
    }


def write_drop_in(model: Any, tokenizer: Any, interface: dict[str, Any], folder: Path) -> None:
    """Only the head and the configuration are copied, so other threads can go on predicting."""
    twin = copy.deepcopy(model, {id(model.base_model): model.base_model})
    relabel(twin, np.array(interface["labels"]), interface["outputs"], interface["problem_type"])
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.model_max_length = interface["max_length"]
    if interface["truncation"]:
        tokenizer.backend_tokenizer.enable_truncation(**interface["truncation"])
    elif tokenizer.is_fast:
        tokenizer.backend_tokenizer.no_truncation()
    with quiet_transformers():
        twin.save_pretrained(folder)
        tokenizer.save_pretrained(folder)


def public_name(source: Any) -> str:
    """A Hub name, or a folder's own name without the path that leads to it."""
    name = str(getattr(source, "origin", source))
    path = Path(name).expanduser()
    return path.resolve().name if path.is_absolute() or path.exists() else name


def write_card(facts: dict[str, str], staging: Path, folder: Path) -> None:
    """A README that someone else wrote is left alone, and the card goes beside it."""
    readme = folder / "README.md"
    taken = readme.exists() and _CARD_MARK.encode() not in readme.read_bytes()
    lines = "\n".join(f"- **{name}:** {_as_code(value)}" for name, value in facts.items())
    caution = _CAUTION if "Shortcut" in facts else ""
    card = _CARD.format(mark=_CARD_MARK, version=__version__, facts=lines, caution=caution)
    (staging / ("DEBIASING.md" if taken else readme.name)).write_text(card, "utf-8", "replace")


def _as_code(text: str) -> str:
    """A Markdown code span, in which the user's terms and labels stay text."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(text.split())} {fence}"
