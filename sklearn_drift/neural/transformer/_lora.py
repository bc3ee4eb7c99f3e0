"""Low-rank adapters, through peft: training them, and loading a folder that holds one."""

import copy
import re
import warnings
from dataclasses import asdict, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn
from transformers.pytorch_utils import Conv1D

from ..._validation import check_count
from ._heads import declares_head, head_labels, output_layer
from ._hub import Checkpoint, load_classifier, load_config, quiet_transformers

_SAVED_PREFIX = "base_model.model."


def import_peft() -> Any:
    try:
        import peft
    except ImportError as error:
        message = 'Adapters need peft. Install it, or this package with the extra "lora".'
        raise ImportError(message) from error
    return peft


def as_lora_config(lora: Any) -> Any:
    peft = import_peft()
    if isinstance(lora, peft.LoraConfig):
        return lora
    if isinstance(lora, bool) or not isinstance(lora, Integral):
        raise ValueError(f"lora must be a rank, such as 8, or a peft.LoraConfig, not {lora!r}.")
    check_count(lora, "lora")
    return peft.LoraConfig(r=int(lora), lora_alpha=2 * int(lora), target_modules="all-linear")


def describe_lora(lora: Any) -> dict[str, Any]:
    """The settings that are not at peft's defaults, so that a later peft's new ones don't count."""
    defaults = asdict(import_peft().LoraConfig())
    return {
        name: sorted(value) if isinstance(value, set) else value
        for name, value in asdict(as_lora_config(lora)).items()
        if value != defaults[name] and name != "peft_version"
    }


def add_adapters(model: Any, lora: Any, untrained: set[str]) -> Any:
    """Leave only new adapters, the head and the ``untrained`` weights to train, in place.

    Return peft's wrapper, which can merge the adapters again.
    """
    config = copy.deepcopy(as_lora_config(lora))
    encoder, modules = set(model.base_model.modules()), dict(model.named_modules())
    if config.target_modules == "all-linear":
        linear = [name for name, each in modules.items() if isinstance(each, nn.Linear | Conv1D)]
        config.target_modules = {name for name in linear if modules[name] in encoder}
    to_save = tuple(config.modules_to_save or ())
    in_full = tuple(f"{name}." for name in modules if name.endswith(to_save))
    encoder_weights = set(model.base_model.parameters())
    trained = [
        weight
        for name, weight in model.named_parameters()
        if weight not in encoder_weights or name in untrained or name.startswith(in_full)
    ]
    head = [name for name, each in modules.items() if name and each not in encoder]
    config = replace(
        config,
        # peft would train copies of these. Here the model's own train.
        task_type=None,
        modules_to_save=None,
        inference_mode=False,
        exclude_modules=_with_names(config.exclude_modules, head),
        fan_in_fan_out=any(isinstance(each, Conv1D) for each in encoder),
    )
    with quiet_transformers():
        wrapper = import_peft().LoraModel(model, config, "default")
    for weight in trained:
        weight.requires_grad_()
    return wrapper


def _with_names(excluded: Any, names: list[str]) -> Any:
    if isinstance(excluded, str):
        return "|".join([f"(?:{excluded})", *map(re.escape, names)])
    return [*(excluded or ()), *names]


def is_adapter_folder(name: str | Path) -> bool:
    return Path(name, "adapter_config.json").is_file()


class AdapterFolder(Checkpoint):
    """What peft's ``save_pretrained`` wrote, read as its base model with the adapter merged in."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.adapter = import_peft().PeftConfig.from_pretrained(folder)
        if self.adapter.is_prompt_learning or not self.adapter.base_model_name_or_path:
            raise ValueError(
                f"The adapter in {folder} cannot be merged: it names no base model, or learns a "
                "prompt. Use a LoRA adapter whose adapter_config.json has base_model_name_or_path."
            )
        if self.adapter.revision not in (None, "main"):
            raise ValueError(
                f"The adapter in {folder} needs revision {self.adapter.revision} of its base. "
                "Download that to a folder, and name the folder in adapter_config.json instead."
            )
        super().__init__(self.adapter.base_model_name_or_path)

    def config(self) -> Any:
        config = load_config(self.folder if self._has("config.json") else self.name)
        with torch.device("meta"), quiet_transformers():
            blank = transformers.AutoModelForSequenceClassification.from_config(config)
        layer = output_layer(blank)
        last = next(name for name, each in blank.named_modules() if each is layer)
        head = self._saved().get(f"{last}.weight")
        if head is not None:
            if len(head) != config.num_labels:
                config.num_labels = len(head)
            elif declares_head(config) and not self._has("config.json"):
                warnings.warn(
                    f"The adapter in {self.folder} has its own head, which is taken to have the "
                    f"labels of its base model, {head_labels(config)}. To confirm or change that, "
                    "save a config.json beside it.",
                    stacklevel=2,
                )
            config.architectures = [type(blank).__name__]
        return config

    def tokenizer(self, config: Any) -> Any:
        source = self.folder if self._has("tokenizer_config.json") else self.name
        return Checkpoint(source).tokenizer(config)

    def classifier(self, config: Any) -> tuple[Any, set[str]]:
        peft, saved = import_peft(), self._saved()
        model, missing = load_classifier(self.name, config, ignore_mismatched_sizes=True)
        # An adapter of the bare encoder names its layers without the classifier's prefix.
        inside = not any(name.startswith(f"{model.base_model_prefix}.") for name in saved)
        adapted = model.base_model if inside else model
        task = self.adapter.task_type if self.adapter.task_type == "SEQ_CLS" else None
        with quiet_transformers():
            wrapper = peft.get_peft_model(adapted, replace(self.adapter, task_type=task))
            weights = {_SAVED_PREFIX + name: weight for name, weight in saved.items()}
            report = peft.set_peft_model_state_dict(wrapper, weights)
        lacking = [name for name in report.missing_keys if ".default" in name]
        if strays := report.unexpected_keys + lacking:
            raise ValueError(
                f"The adapter in {self.folder} does not fit a classifier on {self.name}: "
                f"{strays[0]} is in one and not in the other."
            )
        wrapper.merge_and_unload()
        return model.requires_grad_(), missing - saved.keys()

    def _has(self, file: str) -> bool:
        return Path(self.folder, file).is_file()

    def _saved(self) -> dict[str, torch.Tensor]:
        weights = import_peft().load_peft_weights(self.folder, device="cpu")
        return {name.removeprefix(_SAVED_PREFIX): weight for name, weight in weights.items()}
