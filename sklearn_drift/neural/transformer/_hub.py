"""Reading transformers checkpoints, from the Hub, a folder or a pickle. Remote code never runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils import logging

from ._special_tokens import with_structure_kept_out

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
        problem = problem or (
            f"Cannot load the model {str(name)!r}. Give the name of a model on the Hugging Face "
            "Hub, such as 'google-bert/bert-base-uncased', or a folder that save_pretrained wrote."
        )
        raise ValueError(f"{problem} transformers said: {error}") from error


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
    if type(config) not in transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING:
        raise ValueError(
            f"The model {str(name)!r} is a {config.model_type}, which transformers cannot classify "
            "texts with."
        )
    return config


def load_tokenizer(name: str | Path, config: Any) -> Any:
    tokenizer = load(transformers.AutoTokenizer, name, config=config)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError(f"The model {str(name)!r} has no tokenizer files. Save them beside it.")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    with quiet_transformers():  # one that already splits them was trained so
        return tokenizer if tokenizer.split_special_tokens else with_structure_kept_out(tokenizer)


def load_classifier(name: str | Path, config: Any, **options: Any) -> tuple[Any, set[str]]:
    """Return the model in fp32, and the names of the weights that the checkpoint lacks."""
    options |= {"dtype": torch.float32, "output_loading_info": True, "use_kernels": False}
    auto_class = transformers.AutoModelForSequenceClassification
    model, report = load(auto_class, name, config=config, **options)
    for parameter in model.parameters():
        # A copy lets go of the file, which may be replaced. The fused optimiser ignores strides.
        parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
    return model, {*report["missing_keys"], *(key[0] for key in report["mismatched_keys"])}


class Checkpoint:
    """A Hub name or a folder, as the parts that a classifier is built from."""

    def __init__(self, name: str) -> None:
        self.name = name

    def config(self) -> Any:
        return load_config(self.name)

    def written_config(self) -> dict[str, Any]:
        """The configuration as its file has it, which no release of transformers changes."""
        with quiet_transformers():
            written, _ = transformers.PreTrainedConfig.get_config_dict(self.name)
        ignored = "transformers_version"
        return {key: written[key] for key in sorted(written) if key[0] != "_" and key != ignored}

    def tokenizer(self, config: Any) -> Any:
        return load_tokenizer(self.name, config)

    def classifier(self, config: Any) -> tuple[Any, set[str]]:
        return load_classifier(self.name, config)
