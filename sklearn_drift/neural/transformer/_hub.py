"""Loading and saving the parts of a checkpoint with transformers. Remote code never runs."""

import copy
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from transformers.utils import logging

from ..._images import import_pillow
from ._download import cannot_load
from ._files import Files, read_files, read_side_files, temporary_folder
from ._tasks import TEXTS, task_of

# What older releases and pretraining leave in a checkpoint, and no stock classifier reads.
_LEFTOVERS = re.compile(
    r"^(cls|lm_head)\.|\.pooler\.|\.(position_ids|inv_freq|masked_bias)$|\.(attn|attention)\.bias$"
)
_LOADING = threading.RLock()


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide transformers' reports and bars, and load one model at a time.

    Loading patches torch for the whole process, so two threads must not do it at once.
    """
    with _LOADING:
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()
        hook = logging.set_tqdm_hook(
            lambda make_bar, args, kwargs: make_bar(*args, **kwargs | {"disable": True})
        )
        try:
            yield
        finally:
            logging.set_tqdm_hook(hook)
            logging.set_verbosity(verbosity)


def load(auto_class: Any, name: str | Path, problem: str | None = None, **options: Any) -> Any:
    """``problem`` opens the error if loading fails."""
    try:
        with quiet_transformers():
            return auto_class.from_pretrained(str(name), trust_remote_code=False, **options)
    except (OSError, RuntimeError, ValueError) as error:
        raise ValueError(f"{problem or cannot_load(name)} transformers said: {error}") from error


def load_any_config(name: str | Path, problem: str | None = None) -> Any:
    """A configuration that asks for no kernels from the Hub, which are remote code."""
    config = load(transformers.AutoConfig, name, problem)
    fetches = config.model_type in ("mra", "rwkv", "yoso") or hasattr(config, "quantization_config")
    if fetches and torch.cuda.is_available():
        raise ValueError(
            f"With a GPU, transformers may run kernels from the Hub for {name}, as for any "
            'quantized, MRA, RWKV or YOSO model. Use another, or set CUDA_VISIBLE_DEVICES="".'
        )
    for setting in ("_attn_implementation", "_experts_implementation"):
        setattr(config, setting, "eager" if getattr(config, setting) == "eager" else None)
    return config


def load_config(name: str | Path) -> Any:
    config = load_any_config(name)
    if not task_of(config).stock_classes(config):
        raise ValueError(
            f"The model {str(name)!r} is a {config.model_type}, which transformers cannot classify "
            "texts or images with."
        )
    return config


def load_tokenizer(name: str | Path, config: Any) -> Any:
    tokenizer = load(transformers.AutoTokenizer, name, config=config)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError(f"The model {str(name)!r} has no tokenizer files. Save them beside it.")
    return tokenizer


def load_preprocessor(name: str | Path, config: Any) -> Any:
    """The tokenizer, or the image processor."""
    if task_of(config) is TEXTS:
        return load_tokenizer(name, config)
    return load_image_processor(name)


def load_image_processor(name: str | Path) -> Any:
    """Always Pillow's, so that results do not depend on whether torchvision is installed."""
    import_pillow()
    # Under its top-level name, transformers 5.5 refuses to import this without torchvision.
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    problem = f"The model {str(name)!r} has no usable image processor. Save one beside it."
    return load(AutoImageProcessor, name, problem, backend="pil")


class Loaded(NamedTuple):
    model: Any
    missing: set[str]  # the model's weights that the checkpoint lacks
    unused: set[str]  # the checkpoint's weights that the model has no place for


def load_classifier(name: str | Path, config: Any, **options: Any) -> Loaded:
    """The model is in fp32."""
    options |= {"dtype": torch.float32, "output_loading_info": True, "use_kernels": False}
    model, report = load(task_of(config).auto_class, name, config=config, **options)
    if model.base_model is model and hasattr(model, "vision_model"):  # as in CLIP and SigLIP
        model.base_model_prefix = "vision_model"
    for parameter in model.parameters():
        # A copy lets go of the file, which may be replaced. The fused optimiser ignores strides.
        parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
    missing = {*report["missing_keys"], *(key[0] for key in report["mismatched_keys"])}
    unused = {key for key in report["unexpected_keys"] if not _LEFTOVERS.search(key)}
    return Loaded(model, missing, unused)


def flaw_of(config: Any, loaded: Loaded) -> str | None:
    """Say why a loaded classifier is not the one that was saved, if it is not."""
    if loaded.missing:
        return f"lacks {len(loaded.missing)} weight(s), such as {min(loaded.missing)}"
    stock = type(loaded.model).__name__
    if loaded.unused:
        return f"has weights that a {stock} does not use, such as {min(loaded.unused)}"
    if custom := [name for name in config.architectures if not hasattr(transformers, name)]:
        return f"was saved by the class {custom[0]}, which may compute otherwise than a {stock}"
    return None


def with_shared_encoder(model: Any) -> Any:
    """A copy of the head and the configuration alone."""
    return copy.deepcopy(model, {id(model.base_model): model.base_model})


def save_model(model: Any, folder: Path, weights_only: bool = False) -> None:
    """Save in any process, where transformers would only in the first, and change nothing."""
    twin = copy.copy(model)
    twin.config = copy.deepcopy(model.config)
    twin.should_save_on_this_rank = lambda is_main_process: True
    with quiet_transformers():
        twin.save_pretrained(folder)
    for name in ("config.json", "generation_config.json") if weights_only else ():
        (folder / name).unlink(missing_ok=True)


def weight_files(model: Any) -> Files:
    with temporary_folder() as folder:
        save_model(model, folder, weights_only=True)
        return read_files(folder)


def config_file(config: Any, architecture: str) -> Files:
    config = copy.deepcopy(config)
    config.architectures = [architecture]
    with temporary_folder() as folder, quiet_transformers():
        config.save_pretrained(folder)
        return read_files(folder)


def preprocessor_files(preprocessor: Any) -> Files:
    preprocessor = copy.deepcopy(preprocessor)
    # transformers saves these only if a tokenizer was created with them.
    for name, default in {"truncation_side": "right", "split_special_tokens": False}.items():
        if getattr(preprocessor, name, default) != default:
            preprocessor.init_kwargs[name] = getattr(preprocessor, name)
    with temporary_folder() as folder, quiet_transformers():
        preprocessor.save_pretrained(folder)
        return read_files(folder)


def settings_of(config_json: bytes) -> dict[str, Any]:
    """The configuration as its file has it, which no release of transformers changes."""
    written, ignored = json.loads(config_json), "transformers_version"
    return {key: written[key] for key in sorted(written) if key[0] != "_" and key != ignored}


class Checkpoint:
    """A folder, as the parts that a classifier is built from."""

    allows_chats = True

    def __init__(self, folder: Path) -> None:
        self.folder = self.base = folder  # they differ for an adapter

    def config(self) -> Any:
        return load_config(self.folder)

    def written_config(self) -> dict[str, Any]:
        return settings_of((self.base / "config.json").read_bytes())

    def preprocessor(self, config: Any) -> Any:
        return load_preprocessor(self.folder, config)

    def files(self, config: Any) -> Files:
        """All but the weights."""
        return read_side_files(self.folder)

    def classifier(self, config: Any) -> Loaded:
        return load_classifier(self.folder, config)
