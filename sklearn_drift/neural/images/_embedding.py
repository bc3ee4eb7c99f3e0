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
) -> tuple[np.ndarray, str, np.ndarray]:
    """Also return the encoder's full name, and its features of a fixed image, which identify it."""
    name, version = DEFAULT_MODEL if encoder == "auto" else os.fspath(encoder), None
    if os.path.isdir(folder := os.path.abspath(os.path.expanduser(name))):
        name, version = folder, identity(ImageClassifier(folder))
    try:
        module = _load(name, version)
    except ValueError as error:
        raise ValueError(
            f"The encoder of images cannot be loaded. {error} With encoder=None, only brightness, "
            "colour, size and shape are searched."
        ) from error
    examples = as_examples([*probe_pictures()[:1], *pictures], module.preprocessor)
    found = module.features(examples, _BATCH_SIZE, module.model.device, verbose=verbose)
    return found[1:], name, found[0].copy()


@functools.lru_cache(maxsize=1)
def _load(encoder: str, version: str | None) -> Any:
    return ImageClassifier(encoder)._encoder().to(choose_device("auto"))
