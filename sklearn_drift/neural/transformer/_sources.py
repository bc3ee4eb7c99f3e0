"""Taking a snapshot of whatever ``from_pretrained`` is given. Nothing in the source is changed."""

import os
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers

from ._download import local_folder
from ._files import PREPROCESSOR_FILES, Files, matches, temporary_folder
from ._heads import declares_head
from ._hub import Checkpoint, flaw_of, load, load_image_processor, preprocessor_files, save_model
from ._lora import as_checkpoint, without_adapters
from ._snapshot import Snapshot
from ._tasks import TEXTS, Task, check_task

OTHER_MODELS = (
    'For any other model, pass its probabilities to SubtractBiasClassifier(main="precomputed").'
)


class Source(NamedTuple):
    """A snapshot, with the model and the tokenizer or image processor that it must agree with."""

    snapshot: Snapshot
    model: Any
    preprocessor: Any


def read_source(source: Any, preprocessor: Any, task: Task) -> Source:
    if isinstance(preprocessor, str | os.PathLike):
        load_from = partial(load, transformers.AutoTokenizer)
        folder = local_folder(os.fspath(preprocessor))
        preprocessor = (load_from if task is TEXTS else load_image_processor)(folder)
    if isinstance(source, str | os.PathLike):
        checkpoint = source if isinstance(source, Snapshot) else as_checkpoint(os.fspath(source))
        snapshot = _snapshot(checkpoint, public_name(source), preprocessor, task)
        own = snapshot.preprocessor(snapshot.config()) if preprocessor is None else preprocessor
        return Source(snapshot, snapshot.model, own)

    if hasattr(source, "processing_class") or isinstance(source, transformers.Pipeline):
        own = getattr(source, "processing_class", None) or getattr(source, task.preprocessor, None)
        source, preprocessor = source.model, own if preprocessor is None else preprocessor
    source = getattr(source, "_orig_mod", source)  # under torch.compile
    model = without_adapters(source)
    _check_stock(model, task)
    with temporary_folder(_checked_files(preprocessor, task)) as folder:
        save_model(model, folder)
        name = public_name(source.name_or_path or type(model).__name__)
        return Source(_snapshot(Checkpoint(folder), name, None, task), source, preprocessor)


def public_name(source: str | os.PathLike[str]) -> str:
    """A Hub name, or a folder's own name without the path that leads to it."""
    path = Path(source).expanduser()
    is_folder = not isinstance(source, Snapshot) and (path.is_absolute() or path.exists())
    return path.resolve().name if is_folder else str(source)


def _snapshot(
    checkpoint: Checkpoint | Snapshot, name: str, preprocessor: Any, task: Task
) -> Snapshot:
    config = checkpoint.config()
    check_task(config, task, name)
    if not declares_head(config):
        raise ValueError(
            f"{name} has no trained head. Fit it on your data, as the model of {task.estimators}."
        )
    if preprocessor is None:
        checkpoint.preprocessor(config)  # a refusal here names the source's own folder
    loaded = checkpoint.classifier(config)
    if flaw := flaw_of(config, loaded):
        raise ValueError(
            f"{name} {flaw}, so a copy would predict otherwise. Make any pruning or "
            f"parametrization permanent first. {OTHER_MODELS}"
        )
    files = checkpoint.files(config)
    if preprocessor is not None:
        kept = {file: files[file] for file in files if not matches(file, PREPROCESSOR_FILES)}
        files = dict(sorted((kept | _checked_files(preprocessor, task)).items()))
    return Snapshot.of(name, loaded.model, files, checkpoint.allows_chats)


def _checked_files(preprocessor: Any, task: Task) -> Files:
    kind = "PreTrainedTokenizerBase" if task is TEXTS else "BaseImageProcessor"
    if not isinstance(preprocessor, getattr(transformers, kind)):
        name = task.preprocessor
        raise ValueError(f"Pass the model's {name} too: from_pretrained(model, {name}).")
    return preprocessor_files(preprocessor)


def _check_stock(model: Any, task: Task) -> None:
    if type(model) not in task.stock_classes(getattr(model, "config", None)):
        raise ValueError(
            f"source must be a name, a folder, or a stock model for {task.head.lower()} "
            "classification, alone or in a pipeline or a Trainer; not a "
            f"{type(model).__name__}. {OTHER_MODELS}"
        )
    if not all(map(torch.is_tensor, model.state_dict().values())):
        raise ValueError(f"This model is quantized. Pass it as it was before. {OTHER_MODELS}")
