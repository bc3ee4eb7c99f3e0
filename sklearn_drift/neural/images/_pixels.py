"""From pictures to a model's input, a batch at a time."""

import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from ..._images import Picture
from ..training import Examples, Inputs

_SIDES = ("height", "width", "shortest_edge", "longest_edge")


class Pixels(Inputs):
    """Pictures that are decoded for each batch, so that no more than a batch is in memory."""

    def __init__(self, pictures: Sequence[Picture], processor: Any) -> None:
        self.pictures, self.processor = pictures, processor

    def batch(self, rows: np.ndarray, device: torch.device) -> dict[str, torch.Tensor]:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # Pillow releases the GIL
            each = list(pool.map(self._prepared, rows))
        if len({tuple(value.shape for value in one.values()) for one in each}) > 1:
            raise ValueError("its image processor gives several sizes. Save one that crops")
        return {name: torch.cat([one[name] for one in each]).to(device) for name in each[0]}

    def _prepared(self, row: int) -> Any:
        """One at a time, since a photograph is far larger before it is resized."""
        return self.processor(self.pictures[row].rgb(), return_tensors="pt")

    def identity(self) -> list[np.ndarray]:
        return [np.frombuffer(b"".join(picture.digest for picture in self.pictures), np.uint8)]


def as_examples(pictures: Sequence[Picture], processor: Any) -> Examples:
    count = len(pictures)
    inputs: Any = {"pixels": Pixels(pictures, processor)}
    return Examples(inputs, np.ones(count, int), np.arange(count), np.zeros(count, bool))


def probe_pictures() -> list[Picture]:
    """Fixed images of two shapes. They are smooth, so that any resizing gives nearly the same."""
    pictures = []
    for height, width in ((96, 96), (72, 120)):
        down, across = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
        waves = np.sin(np.dstack([7 * down, 9 * across, (height / 8) * down * across]))
        pictures.append(Picture((1 + waves) / 2))
    return pictures


def resized(processor: Any, image_size: int) -> Any:
    """A processor whose output has this side. Any margin that it crops off keeps its share."""
    processor = copy.deepcopy(processor)
    example = processor(probe_pictures()[0].rgb(), return_tensors="pt")
    scale = image_size / example[processor.model_input_names[0]].shape[-1]
    for setting in ("size", "crop_size"):
        if sides := getattr(processor, setting, None):
            for side in filter(sides.get, _SIDES):
                sides[side] = round(scale * sides[side])
    return processor
