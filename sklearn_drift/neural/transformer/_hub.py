"""Reading transformers checkpoints, from the Hub, a folder or a pickle. Remote code never runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils import logging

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
    except (OSError, ValueError) as error:
        problem = problem or (
            f"Cannot load the model {str(name)!r}. Give the name of a model on the Hugging Face "
            "Hub, such as 'google-bert/bert-base-uncased', or a folder that save_pretrained wrote."
        )
        raise ValueError(f"{problem} transformers said: {error}") from error


def load_config(name: str | Path) -> Any:
    config = load(transformers.AutoConfig, name)
    if type(config) not in transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING:
        raise ValueError(
            f"The model {str(name)!r} is a {config.model_type}, which transformers cannot classify "
            "texts with."
        )
    return config


def load_tokenizer(name: str | Path, config: Any) -> Any:
    # A literal "[SEP]" in a user's text stays text.
    tokenizer = load(transformers.AutoTokenizer, name, config=config, split_special_tokens=True)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError(f"The model {str(name)!r} has no tokenizer files. Save them beside it.")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def load_classifier(name: str | Path, config: Any) -> tuple[Any, set[str]]:
    """Return the model in fp32, and the names of the weights that the checkpoint lacks."""
    model, report = load(
        transformers.AutoModelForSequenceClassification,
        name,
        config=config,
        dtype=torch.float32,
        output_loading_info=True,
    )
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()  # let go of the file, which may be replaced
    return model, set(report["missing_keys"])
