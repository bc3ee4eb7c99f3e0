"""Writing a checkpoint into a folder that may hold an older one, and files of the user's."""

import shutil
from pathlib import Path

import torch

from ..._staging import staged_together
from ._agreement import disagreement
from ._card import place_card
from ._cross_encoder import CROSS_ENCODER_FILES
from ._files import PREPROCESSOR_FILES, is_weights, listing, matches, write_files
from ._hub import load, load_config, load_preprocessor, save_model
from ._module import TransformerModule

# Libraries read these, so one that an older checkpoint left would change what the new one does.
_SETTINGS = ("config.json", "generation_config.json", *PREPROCESSOR_FILES, *CROSS_ENCODER_FILES)
_PAGES = ("README.md", "DEBIASING*.md")


def export(module: TransformerModule, folder: Path, drop_in: bool, facts: dict[str, str]) -> None:
    model, files = module.as_source() if drop_in else module.as_own()
    old = list(listing(folder)) if folder.is_dir() else []
    stale = [name for name in old if is_weights(name) or matches(name, _SETTINGS)]
    users = set(old).difference(
        stale, getattr(module.preprocessor, "vocab_files_names", {}).values()
    )
    files = {name: files[name] for name in files if name not in users}
    pages = {name: files[name] for name in files if matches(name, _PAGES)}
    pages |= {name: (folder / name).read_bytes() for name in old if matches(name, _PAGES)}

    with staged_together(folder, stale, last="config.json") as staging:
        save_model(model, staging, weights_only=True)
        write_files(files | place_card(facts, pages, module.task.pipeline), staging)
        for weights in staging.glob("*.safetensors"):  # safetensors lets only their owner read them
            shutil.copymode(staging / "config.json", weights)
        _check(module, staging, module.source_outputs if drop_in else None)


def _check(module: TransformerModule, staging: Path, outputs: list[int] | None) -> None:
    problem = "Nothing was written, since transformers would not load the export as this model:"
    config = load_config(staging)
    preprocessor = load_preprocessor(staging, config)
    options = {"dtype": torch.float32, "output_loading_info": True, "use_kernels": False}
    model, report = load(module.task.auto_class, staging, problem, config=config, **options)
    if strays := sorted({*report["missing_keys"], *report["unexpected_keys"]}):
        raise ValueError(f"{problem} the weight {strays[0]} is in one and not in the other.")
    if found := disagreement(
        module, model, preprocessor, outputs or list(range(config.num_labels))
    ):
        raise ValueError(f"{problem} {found}.")
