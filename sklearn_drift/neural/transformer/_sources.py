"""Taking a snapshot of whatever ``from_pretrained`` is given. Nothing in the source is changed."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers

from ._download import local_folder
from ._files import TOKENIZER_FILES, Files, matches, temporary_folder
from ._heads import declares_head
from ._hub import Checkpoint, flaw_of, load, save_model, tokenizer_files
from ._lora import as_checkpoint, without_adapters
from ._snapshot import Snapshot

OTHER_MODELS = (
    'For any other model, pass its probabilities to SubtractBiasClassifier(main="precomputed").'
)


class Source(NamedTuple):
    """A snapshot, with the model and the tokenizer that it must agree with."""

    snapshot: Snapshot
    model: Any
    tokenizer: Any


def read_source(source: Any, tokenizer: Any) -> Source:
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = load(transformers.AutoTokenizer, local_folder(os.fspath(tokenizer)))
    if isinstance(source, str | os.PathLike):
        checkpoint = source if isinstance(source, Snapshot) else as_checkpoint(os.fspath(source))
        snapshot = _snapshot(checkpoint, public_name(source), tokenizer)
        own = snapshot.tokenizer(snapshot.config()) if tokenizer is None else tokenizer
        return Source(snapshot, snapshot.model, own)

    if hasattr(source, "processing_class") or isinstance(source, transformers.Pipeline):
        own = getattr(source, "processing_class", None) or getattr(source, "tokenizer", None)
        source, tokenizer = source.model, own if tokenizer is None else tokenizer
    source = getattr(source, "_orig_mod", source)  # under torch.compile
    model = without_adapters(source)
    _check_stock(model)
    with temporary_folder(_checked_tokenizer_files(tokenizer)) as folder:
        save_model(model, folder)
        name = public_name(source.name_or_path or type(model).__name__)
        return Source(_snapshot(Checkpoint(folder), name, None), source, tokenizer)


def public_name(source: str | os.PathLike[str]) -> str:
    """A Hub name, or a folder's own name without the path that leads to it."""
    path = Path(source).expanduser()
    is_folder = not isinstance(source, Snapshot) and (path.is_absolute() or path.exists())
    return path.resolve().name if is_folder else str(source)


def _snapshot(checkpoint: Checkpoint | Snapshot, name: str, tokenizer: Any) -> Snapshot:
    config = checkpoint.config()
    if not declares_head(config):
        raise ValueError(
            f"{name} has no trained head. Fit BertNLI(model) or BertChoice(model) on your data."
        )
    if tokenizer is None:
        checkpoint.tokenizer(config)  # a refusal here names the source's own folder
    loaded = checkpoint.classifier(config)
    if flaw := flaw_of(config, loaded):
        raise ValueError(
            f"{name} {flaw}, so a copy would predict otherwise. Make any pruning or "
            f"parametrization permanent first. {OTHER_MODELS}"
        )
    files = checkpoint.files(config)
    if tokenizer is not None:
        kept = {file: files[file] for file in files if not matches(file, TOKENIZER_FILES)}
        files = dict(sorted((kept | _checked_tokenizer_files(tokenizer)).items()))
    return Snapshot.of(name, loaded.model, files, checkpoint.allows_chats)


def _checked_tokenizer_files(tokenizer: Any) -> Files:
    if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise ValueError("Pass the model's tokenizer too: from_pretrained(model, tokenizer).")
    return tokenizer_files(tokenizer)


def _check_stock(model: Any) -> None:
    stock = transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
    config: Any = type(getattr(model, "config", None))
    if config not in stock or type(model) is not stock[config]:
        raise ValueError(
            "source must be a name, a folder, or a stock model for sequence classification, alone "
            f"or in a pipeline or a Trainer; not a {type(model).__name__}. {OTHER_MODELS}"
        )
    if not all(map(torch.is_tensor, model.state_dict().values())):
        raise ValueError(f"This model is quantized. Pass it as it was before. {OTHER_MODELS}")
