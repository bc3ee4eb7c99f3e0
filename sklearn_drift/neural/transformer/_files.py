"""The files of a checkpoint: which hold weights, and reading and writing the others as bytes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

Files = dict[str, bytes]  # by their paths within the folder

# An export deletes these, so they are the names that libraries give, and not those of backups.
_WEIGHTS = (
    *("model.safetensors", "model*-of-*.safetensors", "model.[bf][fp]16.safetensors"),
    *("pytorch_model.bin", "pytorch_model-*-of-*.bin", "*model.*.index.json", "rust_model.ot"),
    *("tf_model.h5", "tf_model-*-of-*.h5", "flax_model.msgpack", "flax_model-*-of-*.msgpack"),
    *("model.onnx", "model.onnx[._]data", "model_quantized.onnx", "model_optimized.onnx"),
    *("openvino_model.bin", "openvino_model.xml", "model.gguf", "model.tflite"),
)
_CONVERTED = ("onnx/*.onnx*", "openvino/*.bin", "openvino/*.xml", "coreml/*.mlpackage/*")
_OTHER_WEIGHTS = ("*.safetensors", "*.onnx", "*.gguf", "*.tflite", "*model.ckpt*")
ADAPTER_FILES = ("adapter_config.json", "adapter_model.*")
_TRAINING_STATE = ("optimizer.*", "scheduler.pt", "scaler.pt", "rng_state*.pth", "step-*.pt")
PREPROCESSOR_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("chat_template.jinja", "chat_template.json", "additional_chat_templates/*"),
    *("preprocessor_config.json", "processor_config.json"),
)
_LARGEST_SIDE_FILE = 64 * 2**20  # twice the largest tokenizers


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_weights(name: str) -> bool:
    """Whether a file holds the weights of the folder's own model, in any format."""
    return matches(name, _CONVERTED if "/" in name else _WEIGHTS)


def side_files(sizes: Mapping[str, int]) -> list[str]:
    """The files that go with the weights: the configuration, the tokenizer, a licence and so on.

    A subfolder that holds weights is another model, and is left out whole.
    """
    paths = {name: PurePosixPath(name) for name in sizes}
    patterns = _WEIGHTS + _OTHER_WEIGHTS + ADAPTER_FILES + _TRAINING_STATE
    heavy = {p.parts[0] for n, p in paths.items() if is_weights(n) or matches(p.name, patterns)}
    return [
        name
        for name, path in paths.items()
        if path.parts[0] not in heavy and sizes[name] <= _LARGEST_SIDE_FILE
    ]


def listing(folder: Path) -> dict[str, int]:
    """The size of each file under ``folder`` that is not hidden."""
    tops = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    paths = [path for top in tops for path in (sorted(top.rglob("*")) if top.is_dir() else [top])]
    sizes = {p.relative_to(folder).as_posix(): p.stat().st_size for p in paths if p.is_file()}
    return {name: size for name, size in sizes.items() if "/." not in name}


def read_side_files(folder: Path) -> Files:
    return {name: (folder / name).read_bytes() for name in side_files(listing(folder))}


def read_files(folder: Path) -> Files:
    return {name: (folder / name).read_bytes() for name in listing(folder)}


def write_files(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@contextmanager
def temporary_folder(files: Files | None = None) -> Iterator[Path]:
    with TemporaryDirectory(prefix="sklearn-drift-") as name:
        write_files(files or {}, Path(name))
        yield Path(name)
