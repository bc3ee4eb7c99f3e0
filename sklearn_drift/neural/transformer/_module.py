"""A transformers classifier and its preprocessor, as one module."""

import copy
from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import torch

from ..training import Examples, NeuralModule
from ._cross_encoder import prompt_files
from ._files import Files, temporary_folder
from ._heads import head_labels, output_layer, relabel
from ._hub import (
    config_file,
    load_classifier,
    load_config,
    load_preprocessor,
    preprocessor_files,
    weight_files,
    with_shared_encoder,
)
from ._lora import add_adapters
from ._tasks import Task

_OF_THE_SOURCE = ("origin", "source_files", "source_outputs", "reads_chats")


class TransformerModule(NeuralModule):
    """``model`` is the stock transformers model, and ``preprocessor`` prepares its input."""

    task: ClassVar[Task]
    origin = "not recorded"  # the name of the checkpoint that it started from
    # That checkpoint's output for each of ours; None if this model cannot stand in for it.
    source_outputs: list[int] | None = None
    reads_chats = False  # whether the tokenizer's chat template is applied

    def __init__(self, model: Any, preprocessor: Any) -> None:
        super().__init__()
        self.model, self.preprocessor = model, preprocessor
        self.hidden_size = output_layer(model).in_features
        self.untrained_weights: set[str] = set()
        self.source_files: Files = {}  # all but the weights, if the source's head was kept
        self._frozen = False
        self._merge_adapters: Any = None
        self._unchanging: set[str] = set()

    @abstractmethod
    def reads_otherwise(self, preprocessor: Any) -> str | None:
        """Say how another preprocessor differs from this module's, if it does."""

    @abstractmethod
    def probes(self, preprocessor: Any) -> tuple[Examples, list[Any]]:
        """A few fixed rows: encoded for this module, and one by one for a stock model."""

    def last_layer(self) -> torch.nn.Linear:
        return output_layer(self.model)

    def freeze_encoder(self, memory: Any) -> None:
        self._frozen, self.product_width = True, 0
        self.model.base_model.requires_grad_(False)

    def add_adapters(self, lora: Any) -> None:
        pretrained = set(self.pretrained_weights())
        adapted = add_adapters(self.model, lora, self.untrained_weights)
        self._merge_adapters = adapted.merge_and_unload
        weights = dict(self.model.named_parameters(remove_duplicate=False))
        self.untrained_weights = {name for name in weights if weights[name] not in pretrained}
        self._unchanging = {f"model.{name}" for name in weights if not weights[name].requires_grad}

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """Only the weights that can change, so that checkpoints and best weights stay small."""
        state = super().state_dict(*args, **kwargs)
        for name in self._unchanging:
            state.pop(name, None)
        return state

    def load_state_dict(self, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        kept = {name: self.get_parameter(name) for name in self._unchanging}
        return super().load_state_dict(kept | state_dict, *args, **kwargs)

    def on_trained(self) -> None:
        if self._merge_adapters is not None:
            self._merge_adapters()
            self._merge_adapters, self._unchanging = None, set()
            self.model.requires_grad_()

    def with_output_layer(self, weight: np.ndarray, bias: np.ndarray) -> Self:
        """A copy with another last layer. It shares the encoder and the preprocessor."""
        shared = self.model.base_model, self.model.config, self.preprocessor
        twin = copy.deepcopy(self, {id(each): each for each in shared})
        layer = output_layer(twin.model)
        layer.weight.detach().copy_(torch.from_numpy(weight))
        if layer.bias is not None:
            layer.bias.detach().copy_(torch.from_numpy(bias))
        return twin

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self._frozen:
            self.model.base_model.eval()
        return self

    def pretrained_weights(self) -> list[torch.Tensor]:
        weights = self.model.named_parameters()
        return [weight for name, weight in weights if name not in self.untrained_weights]

    def as_own(self) -> tuple[Any, Files]:
        """The model, and the other files of a checkpoint with its own labels and preprocessing."""
        files = config_file(self.model.config, type(self.model).__name__)
        files |= preprocessor_files(self.preprocessor) | prompt_files(self.source_files)
        return with_shared_encoder(self.model), files

    def as_source(self) -> tuple[Any, Files]:
        """The model with its outputs in the source's order, and the source's other files."""
        assert self.source_outputs is not None
        twin, order = with_shared_encoder(self.model), np.argsort(self.source_outputs)
        relabel(twin, np.array(head_labels(twin.config))[order], order.tolist(), None)
        return twin, self.source_files

    def plain_state(self) -> dict[str, Any]:
        # transformers' own files: the one format that its later releases promise to read.
        model, files = self.as_own()
        source = {name: getattr(self, name) for name in _OF_THE_SOURCE}
        return {"files": files | weight_files(model), "source": source}

    @classmethod
    def from_plain_state(cls, state: dict[str, Any], **settings: Any) -> Self:
        with temporary_folder(state["files"]) as folder:
            config = load_config(folder)
            model = load_classifier(folder, config).model
            module = cls(model, load_preprocessor(folder, config), **settings)
        source = state.get("source", {})
        vars(module).update({name: source[name] for name in _OF_THE_SOURCE if name in source})
        model.name_or_path = module.origin
        return module
