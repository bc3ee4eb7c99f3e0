"""From a Hub name to a folder. Everything else reads folders, and never the network."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, hf_hub_download, model_info, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from ._files import ADAPTER_FILES, matches, side_files

# The first of these that a repository has, with its other files, is what transformers would load.
_FORMATS = {
    "adapter_config.json": ADAPTER_FILES,
    "model.safetensors": ("model.safetensors",),
    "model.safetensors.index.json": ("model.safetensors.index.json", "model*.safetensors"),
    "pytorch_model.bin": ("pytorch_model.bin",),
    "pytorch_model.bin.index.json": ("pytorch_model.bin.index.json", "pytorch_model*.bin"),
}
_RESOLVED: dict[tuple[str, str], Path] = {}


def cannot_load(name: str | Path) -> str:
    return (
        f"Cannot load the model {str(name)!r}. Give the name of a model on the Hugging Face Hub, "
        "such as 'google-bert/bert-base-uncased', or a folder that save_pretrained wrote."
    )


def local_folder(name: str, problem: str | None = None) -> Path:
    """A folder as it is, or a Hub model's in the cache. A process asks the Hub once for a name.

    ``problem`` opens the error if there is neither.
    """
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    key = name, str(constants.HF_HUB_CACHE)
    if key not in _RESOLVED or not _RESOLVED[key].is_dir():
        try:
            _RESOLVED[key] = _download(name)
        except Exception as error:  # each release of huggingface_hub has other network errors
            if (cached := _cached_folder(name)) is None:
                raise ValueError(
                    f"{problem or cannot_load(name)} huggingface_hub said: {error}"
                ) from error
            _RESOLVED[key] = cached
    return _RESOLVED[key]


def _download(name: str) -> Path:
    info = model_info(name, files_metadata=True, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    sizes = {f.rfilename: f.size or 0 for f in info.siblings or [] if f.rfilename[0] != "."}
    patterns = next((_FORMATS[first] for first in _FORMATS if first in sizes), None)
    if patterns is None:
        raise ValueError("It has no weights for PyTorch.")
    weights = [file for file in sizes if "/" not in file and matches(file, patterns)]
    for file in side_files(sizes) + weights:
        path = try_to_load_from_cache(name, file)
        if not (isinstance(path, str) and info.sha in Path(path).parts):
            path = hf_hub_download(name, file)
    return Path(str(path)).parent


def _cached_folder(name: str) -> Path | None:
    """None unless the cache holds weights too."""
    for file in _FORMATS:
        with suppress(HFValidationError):  # a path, which is no repository's name
            if isinstance(path := try_to_load_from_cache(name, file), str):
                return Path(path).parent
    return None
