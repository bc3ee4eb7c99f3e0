"""What a sentence-transformers CrossEncoder saves beside its model, and how that reads text."""

import json
from typing import Any

from ._files import Files

CROSS_ENCODER_FILES = (
    "modules.json",
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
)


def saved_prompt(files: Files) -> str:
    """The text that goes before a row's first text."""
    settings = _read(files, "config_sentence_transformers.json")
    return (settings.get("prompts") or {}).get(settings.get("default_prompt_name")) or ""


def prompt_files(files: Files) -> Files:
    """What keeps a saved prompt in a checkpoint whose tokenizer sets the length limit."""
    if not saved_prompt(files):
        return {}
    settings = _read(files, "sentence_bert_config.json") | {"max_seq_length": None}
    kept = {name: files[name] for name in CROSS_ENCODER_FILES if name in files}
    return kept | {"sentence_bert_config.json": json.dumps(settings, indent=2).encode()}


def follow_cross_encoder(files: Files, tokenizer: Any, name: str) -> None:
    """Give the tokenizer a saved length limit, and refuse the settings that are not applied."""
    modules, settings = _read(files, "modules.json"), _read(files, "sentence_bert_config.json")
    unsupported = {
        "modules after the transformer": len(modules) > 1,
        "a chat template": modules and tokenizer.chat_template,
        "do_lower_case": settings.get("do_lower_case"),
        "processing_kwargs": settings.get("processing_kwargs"),
    }
    if found := [what for what, is_used in unsupported.items() if is_used]:
        raise ValueError(
            f"{name} is a sentence-transformers model with {found[0]}, so its scores cannot be "
            'reproduced here. Pass its probabilities to SubtractBiasClassifier(main="precomputed").'
        )
    tokenizer.model_max_length = settings.get("max_seq_length") or tokenizer.model_max_length


def _read(files: Files, name: str) -> Any:
    return json.loads(files.get(name, b"{}"))
