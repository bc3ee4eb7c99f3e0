"""The features of images, for the search's clusters."""

import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._identity import identity
from ..._images import Picture
from ..training import choose_device
from ._classifier import DEFAULT_MODEL, ImageClassifier
from ._pixels import as_examples, probe_pictures

_BATCH_SIZE = 32


def embed_pictures(
    encoder: Any, pictures: Sequence[Picture], verbose: bool
) -> tuple[np.ndarray, dict[str, Any], np.ndarray]:
    """``encoder`` is "auto", a name, a frozen ``ImageClassifier``, or settings that this returned.

    Also return those settings, and the features of a fixed image, which identify the encoder.
    """
    settings = _settings(encoder)
    name, version = os.fspath(settings["model"]), None
    if os.path.isdir(folder := os.path.abspath(os.path.expanduser(name))):
        name, version = folder, identity(ImageClassifier(folder))
    try:
        module = _load(version, **settings | {"model": name})
    except ValueError as error:
        raise ValueError(
            f"The encoder of images cannot be loaded. {error} With encoder=None, only brightness, "
            "colour, size and shape are searched."
        ) from error
    examples = as_examples([*probe_pictures()[:1], *pictures], module.preprocessor)
    found = module.features(examples, _BATCH_SIZE, module.model.device, verbose=verbose)
    return found[1:], {"model": name, "image_size": settings["image_size"]}, found[0].copy()


def _settings(encoder: Any) -> dict[str, Any]:
    if isinstance(encoder, dict):
        return encoder
    if isinstance(encoder, str | os.PathLike):
        return {"model": DEFAULT_MODEL if encoder == "auto" else encoder, "image_size": None}
    if not (isinstance(encoder, ImageClassifier) and encoder._can_be_loaded_again()):
        raise ValueError(
            "encoder must be a Hub name, a folder, or an ImageClassifier with a frozen encoder "
            "from either. For one that was fine-tuned or copied, pass what save_pretrained wrote."
        )
    return {name: getattr(encoder, name) for name in ("model", "image_size", "device", "memory")}


@functools.lru_cache(maxsize=1)
def _load(version: str | None, **settings: Any) -> Any:
    model = ImageClassifier(**settings)
    return model._encoder().to(choose_device(model.device))
