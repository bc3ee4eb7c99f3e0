"""A model in memory, written to a temporary folder so that it loads as any checkpoint does."""

import copy
import weakref
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import transformers

from ._hub import load, quiet_transformers
from ._lora import as_checkpoint


class Snapshot(str):
    """The path of a folder that lasts as long as some estimator, or a clone of it, names it."""

    origin: str
    _folder: TemporaryDirectory[str]

    @classmethod
    def of(cls, write: Callable[[Path], None], origin: str) -> Self:
        folder = TemporaryDirectory(prefix="sklearn-drift-")
        write(Path(folder.name))
        snapshot = cls(folder.name)
        snapshot._folder, snapshot.origin = folder, origin
        weakref.finalize(snapshot, folder.cleanup)
        return snapshot

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def as_source(source: Any, tokenizer: Any) -> str | PathLike[str]:
    """A name or a folder for any source. Nothing in the source is changed."""
    if isinstance(source, str | PathLike):
        if tokenizer is None:
            return source
        checkpoint = as_checkpoint(str(Path(source).expanduser()))
        source, missing = checkpoint.classifier(checkpoint.config())
        if missing:
            raise ValueError(f"{checkpoint.name} lacks the weights {sorted(missing)!r:.200}.")
    elif hasattr(source, "processing_class") or isinstance(source, transformers.Pipeline):
        own = getattr(source, "processing_class", None) or getattr(source, "tokenizer", None)
        source, tokenizer = source.model, own if tokenizer is None else tokenizer
    model = _stock_copy(source)
    if isinstance(tokenizer, str | PathLike):
        tokenizer = load(transformers.AutoTokenizer, Path(tokenizer).expanduser())
    if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise ValueError("Pass the model's tokenizer too: from_pretrained(model, tokenizer).")

    def write(folder: Path) -> None:
        with quiet_transformers():
            model.save_pretrained(folder)
            copy.deepcopy(tokenizer).save_pretrained(folder)

    return Snapshot.of(write, model.name_or_path or type(model).__name__)


def _stock_copy(model: Any) -> Any:
    """Saving changes a model's configuration, so this has its own. Adapters are merged into it."""
    model = getattr(model, "_orig_mod", model)  # under torch.compile
    if hasattr(model, "merge_and_unload"):
        model = copy.deepcopy(model).merge_and_unload()
    stock = transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
    config: Any = type(getattr(model, "config", None))
    if config not in stock or type(model) is not stock[config]:
        raise ValueError(
            "source must be a name, a folder, or a stock model for sequence classification, alone "
            f"or in a pipeline or a Trainer; not a {type(model).__name__}. For any other model, "
            'pass its probabilities to SubtractBiasClassifier(main="precomputed").'
        )
    twin = copy.copy(model)
    twin.config = copy.deepcopy(model.config)
    return twin
