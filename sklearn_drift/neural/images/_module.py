"""A transformers classifier of images. Its features are the inputs of its last layer."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_memory
from torch import Tensor, nn
from tqdm.auto import tqdm

from ..._images import read_pictures
from ..training import HALF_TYPES, Examples, Prediction, chosen_kernels
from ..transformer import IMAGES, TransformerModule, watched
from ._encoder_identity import encoder_identity
from ._features import features_of
from ._linear_probe import LinearProbe
from ._pixels import as_examples, probe_pictures

# These are tested in half precision.
_HALF_PRECISIONS = dict.fromkeys(["convnext", "dinov2", "resnet", "swin", "vit"], ("bf16", "fp16"))
# Their convolutions are faster with the channels last in memory.
_CONVOLUTIONAL = ("convnext", "mobilenet_v2", "regnet", "resnet")
_CPU_BATCH = 8  # the activations of a larger one leave the CPU's cache
_MOST_PIXEL_ERROR = 0.02  # between Pillow and torchvision, as a share of the inputs' range
_SECONDS_UNANNOUNCED = 2


def as_picture_rows(X: Any) -> np.ndarray:
    return np.array(read_pictures(X), dtype=object)[:, None]


class ImageModule(TransformerModule):
    task = IMAGES
    probe: LinearProbe | None  # what trains, and all that trains, on a frozen encoder
    shows_progress = False

    def __init__(self, model: Any, preprocessor: Any) -> None:
        super().__init__(model, preprocessor)
        self.half_precisions = _HALF_PRECISIONS.get(model.config.model_type, ())
        self.product_width = self.hidden_size
        last = self.last_layer()  # finding it takes longer than a frozen model's training step
        self._last_name = next(name for name, each in self.named_modules() if each is last)
        self.probe = None
        self._folder: Path | None = None  # where the features are kept

    def read(self, X: Any) -> np.ndarray:
        return as_picture_rows(X)

    def encode(self, cells: np.ndarray) -> Examples:
        return as_examples(cells[:, 0].tolist(), self.preprocessor)

    def forward(self, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        features = batch["features"] if "features" in batch else self.run(batch["pixels"])[1]
        logits = self.get_submodule(self._last_name)(features)
        return (logits, features) if self.probe is None else self.probe(logits, features)

    def run(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The stock model's logits, and the features."""
        if self.model.config.model_type in _CONVOLUTIONAL:
            inputs = {n: v.contiguous(memory_format=torch.channels_last) for n, v in inputs.items()}
        private, seen = watched(self.model)
        return private(**inputs, return_dict=True).logits, seen[0]

    def features(
        self,
        examples: Examples,
        batch_size: int,
        device: torch.device,
        precision: str = "fp32",
        verbose: bool = False,
    ) -> np.ndarray:
        """The encoder runs only on the images that it has not lately seen."""
        pixels: Any = examples.inputs["pixels"]
        size = min(batch_size, _CPU_BATCH) if device.type == "cpu" else batch_size
        half = torch.autocast(device.type, HALF_TYPES.get(precision), precision in HALF_TYPES)

        def encode(positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            shown = {"disable": not verbose, "delay": _SECONDS_UNANNOUNCED}
            with tqdm(None, "encoding images", len(positions), False, **shown) as bar:
                for part in (positions[n : n + size] for n in range(0, len(positions), size)):
                    with torch.no_grad(), half, chosen_kernels(device):
                        logits, found = self.run(pixels.batch(examples.rows[part], device))
                        own = self.get_submodule(self._last_name)(found)
                    if own.shape != logits.shape or not own.allclose(logits, 1e-2, 1e-4, True):
                        raise ValueError("its logits do not come from one last layer")
                    bar.update(len(part))
                    yield part, found.float().cpu().numpy()

        pictures = [pixels.pictures[row] for row in examples.rows]
        encoder = f"{encoder_identity(self.model, self.preprocessor)} {precision}"
        return features_of(pictures, encoder, encode, self._folder)

    def prediction(
        self, ordered: Examples, batch_size: int, precision: str, device: torch.device
    ) -> Prediction:
        features = torch.from_numpy(self.features(ordered, batch_size, device, precision))
        return Prediction(iter([self({"features": features.to(device)})]), autocast="fp32")

    def precompute(self, examples: Examples, batch_size: int, device: torch.device) -> Examples:
        if not self._frozen:
            return examples
        features = self.features(examples, batch_size, device, verbose=self.shows_progress)
        return replace(examples, inputs={"features": features})

    def on_precomputed(self, train: Examples) -> None:
        if self.probe is not None:
            self.probe.scale_to(train.inputs["features"], train.targets["weight"])

    def freeze_encoder(self, memory: Any) -> None:
        super().freeze_encoder(memory)
        location = check_memory(memory).location
        self._folder = None if location is None else Path(location).expanduser()
        self.model.requires_grad_(False)
        self.probe = LinearProbe(self.last_layer(), is_new=self.has_new_head)
        self._unchanging = {f"model.{name}" for name, _ in self.model.named_parameters()}

    def freeze_lower_half(self) -> None:
        weights = list(self.model.base_model.parameters())
        for weight in weights[: len(weights) // 2]:
            weight.requires_grad_(False)

    def on_trained(self) -> None:
        super().on_trained()
        if self.probe is not None:
            self.probe.merge_into(self.last_layer())
            self.probe, self._unchanging = None, set()
            self.last_layer().requires_grad_()

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps its statistics, so that a row's loss does not depend on its batch."""
        super().train(mode)
        for layer in self.model.modules():
            if self._frozen or isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.training = False
        return self

    def reads_otherwise(self, preprocessor: Any) -> str | None:
        for image in (picture.rgb() for picture in probe_pictures()):
            both = (each(image, return_tensors="pt") for each in (self.preprocessor, preprocessor))
            for ours, theirs in zip(*(each.values() for each in both), strict=True):
                limit = _MOST_PIXEL_ERROR * (ours.max() - ours.min())
                if ours.shape != theirs.shape or (ours - theirs).abs().max() > limit:
                    return "they resize or normalise an image differently"
        return None

    def probes(self, preprocessor: Any) -> tuple[Examples, list[Any]]:
        pictures = probe_pictures()
        inputs = [self.preprocessor(picture.rgb(), return_tensors="pt") for picture in pictures]
        return as_examples(pictures, self.preprocessor), inputs
