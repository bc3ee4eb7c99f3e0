"""Low-rank adapters, through peft: training them, and merging those of a source."""

import copy
import re
import warnings
from collections import Counter
from dataclasses import asdict, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from ..._validation import check_count
from ._download import local_folder
from ._files import PREPROCESSOR_FILES, Files, matches, read_side_files
from ._heads import declares_head, head_labels, output_layer
from ._hub import (
    Checkpoint,
    Loaded,
    config_file,
    load_classifier,
    load_config,
    load_preprocessor,
    quiet_transformers,
)
from ._tasks import task_of

_SAVED_PREFIX = "base_model.model."
# These starts leave the base weights alone, or change them in the same way on each loading.
_REPEATABLE = "true false gaussian eva loftq mica nora olora orthogonal pissa"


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
        if lora.peft_type != "LORA" or lora.layer_replication:
            raise ValueError("AdaLoRA and layer_replication cannot be merged. Use a plain lora.")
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
        if not config.target_modules:
            raise ValueError(
                "lora adapts linear layers, and this encoder has none. Name its convolutions in a "
                "peft.LoraConfig, or leave lora=None."
            )
    to_save = tuple(config.modules_to_save or ())
    in_full = tuple(f"{name}." for name in modules if name.endswith(to_save))
    encoder_weights = set(model.base_model.parameters())
    trained = [
        weight
        for name, weight in model.named_parameters()
        if weight not in encoder_weights or name in untrained or name.startswith(in_full)
    ]
    head = [name for name, each in modules.items() if name and each not in encoder]
    if isinstance(excluded := config.exclude_modules or [], str):
        excluded = "|".join([f"(?:{excluded})", *map(re.escape, head)])
    config = replace(
        config,
        # peft would train copies of these. Here the model's own train.
        task_type=None,
        modules_to_save=None,
        inference_mode=False,
        exclude_modules=excluded if isinstance(excluded, str) else [*excluded, *head],
        fan_in_fan_out=any(isinstance(each, Conv1D) for each in encoder),
    )
    with quiet_transformers():
        wrapper = import_peft().LoraModel(model, config, "default")
    _check_mergeable(model, "lora must be an adapter that can be merged. Change its settings.")
    for weight in trained:
        weight.requires_grad_()
    return wrapper


def _check_mergeable(model: Any, problem: str) -> None:
    """Try the merge on a copy of each adapted layer, one at a time to spare memory."""
    uses = Counter(weight for _, weight in model.named_parameters(remove_duplicate=False))
    for name, layer in model.named_modules():
        if isinstance(layer, import_peft().tuners.lora.LoraLayer):
            if any(uses[weight] > 1 for weight in layer.get_base_layer().parameters()):
                raise ValueError(f"{problem} It adapts {name}, whose weights another layer shares.")
            try:
                copy.deepcopy(layer).merge()
            except RuntimeError as error:
                raise ValueError(f"{problem} peft said: {error}") from error


def without_adapters(model: Any) -> Any:
    """A copy with the adapters merged, whether peft wraps the model or transformers added them."""
    if hasattr(model, "merge_and_unload"):
        return copy.deepcopy(model).merge_and_unload()
    if not getattr(model, "peft_config", None):
        return model
    peft, model = import_peft(), copy.deepcopy(model)
    for name, layer in reversed(list(model.named_modules())):
        if isinstance(layer, peft.utils.ModulesToSaveWrapper):
            model.set_submodule(name, layer.modules_to_save[layer.active_adapters[0]])
        elif isinstance(layer, peft.tuners.tuners_utils.BaseTunerLayer):
            layer.merge()
            model.set_submodule(name, layer.get_base_layer())
    with torch.device("meta"), quiet_transformers():  # the copy would still save as an adapter
        stock = type(model)(model.config)
    stock.load_state_dict(model.state_dict(), strict=False, assign=True)
    return stock


def is_adapter_folder(folder: Path) -> bool:
    return (folder / "adapter_config.json").is_file()


def as_checkpoint(name: str, problem: str | None = None) -> Checkpoint:
    folder = local_folder(name, problem)
    return AdapterFolder(folder) if is_adapter_folder(folder) else Checkpoint(folder)


class AdapterFolder(Checkpoint):
    """What peft's ``save_pretrained`` wrote, read as its base model with the adapter merged in."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.adapter = adapter = import_peft().PeftConfig.from_pretrained(str(folder))
        start = str(getattr(adapter, "init_lora_weights", True))
        if adapter.is_prompt_learning:
            raise ValueError(f"The adapter in {folder} learns a prompt. Use a LoRA adapter.")
        if not adapter.base_model_name_or_path or adapter.revision not in (None, "main"):
            raise ValueError(
                f"The adapter in {folder} names no base model, or a revision of one. Download the "
                "base, and name only its folder in adapter_config.json (base_model_name_or_path)."
            )
        if start.lower() not in _REPEATABLE.split():
            raise ValueError(
                f"The adapter in {folder} began with {start}, whose change to the base cannot be "
                "repeated. Save it as plain LoRA, with path_initial_model_for_weight_conversion."
            )
        self.base = local_folder(adapter.base_model_name_or_path)

    def config(self) -> Any:
        config = load_config(self.folder if self._has("config.json") else self.base)
        with torch.device("meta"), quiet_transformers():
            blank = task_of(config).auto_class.from_config(config)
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

    def preprocessor(self, config: Any) -> Any:
        folder = self.folder if self._has_preprocessor() else self.base
        return load_preprocessor(folder, config)

    def files(self, config: Any) -> Files:
        files = read_side_files(self.base)
        if self._has_preprocessor():
            files = {name: files[name] for name in files if not matches(name, PREPROCESSOR_FILES)}
        files |= read_side_files(self.folder) | config_file(config, config.architectures[0])
        return dict(sorted(files.items()))

    def classifier(self, config: Any) -> Loaded:
        peft, saved = import_peft(), self._saved()
        model, missing, _ = load_classifier(self.base, config, ignore_mismatched_sizes=True)
        # An adapter of the bare encoder names its layers without the classifier's prefix.
        inside = not any(name.startswith(f"{model.base_model_prefix}.") for name in saved)
        adapted = model.base_model if inside else model
        for name, layer in list(adapted.named_modules()):
            table = saved.get(f"{name}.weight", saved.get(f"{name}.base_layer.weight", ()))
            if isinstance(layer, nn.Embedding) and len(table) not in (0, layer.num_embeddings):
                model.resize_token_embeddings(len(table), mean_resizing=False)  # added tokens
        names = model.state_dict().keys()
        task = self.adapter.task_type if self.adapter.task_type == "SEQ_CLS" else None
        problem = (
            f"The adapter in {self.folder} does not fit a classifier on {self.base}, or cannot be "
            'merged. Use a plain LoRA adapter, with task_type="SEQ_CLS" if it has a head.'
        )
        try:
            with quiet_transformers():
                wrapper = peft.get_peft_model(adapted, replace(self.adapter, task_type=task))
                weights = {_SAVED_PREFIX + name: weight for name, weight in saved.items()}
                report = peft.set_peft_model_state_dict(wrapper, weights)
            _check_mergeable(model, problem)
            wrapper.merge_and_unload()
        except (IndexError, RuntimeError) as error:
            raise ValueError(f"{problem} peft said: {error}") from error
        lacking = [name for name in report.missing_keys if ".default" in name]
        if strays := report.unexpected_keys + lacking + sorted(names ^ model.state_dict().keys()):
            raise ValueError(f"{problem} {strays[0]} is in one and not in the other.")
        config.get_text_config().vocab_size = model.config.get_text_config().vocab_size
        return Loaded(model.requires_grad_(), missing - saved.keys(), set())

    def _has(self, file: str) -> bool:
        return Path(self.folder, file).is_file()

    def _has_preprocessor(self) -> bool:
        return self._has("tokenizer_config.json") or self._has("preprocessor_config.json")

    def _saved(self) -> dict[str, torch.Tensor]:
        weights = import_peft().load_peft_weights(str(self.folder), device="cpu")
        # With bias="all", peft also saves the head's bias under names that it does not load.
        spare = re.compile(r"\.(original_module|modules_to_save)\..*bias$")
        return {n.removeprefix(_SAVED_PREFIX): w for n, w in weights.items() if not spare.search(n)}
