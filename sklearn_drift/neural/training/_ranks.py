"""The processes that ``torchrun`` or ``accelerate launch`` started, and talk among them."""

import atexit
import multiprocessing
import os
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import distributed

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> "Ranks":
        """Meet the other processes, if a launcher started any."""
        if not distributed.is_available():
            return cls()
        # A joblib worker inherits the launcher's variables, but is no rank.
        alone = int(os.environ.get("WORLD_SIZE", 1)) == 1 or multiprocessing.parent_process()
        if alone and not distributed.is_initialized():
            return cls()
        if device.type == "cuda":  # NCCL sends objects through the current device
            torch.cuda.set_device(device)
        if not distributed.is_initialized():
            distributed.init_process_group(
                "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
            )
            atexit.register(_leave)
        ranks = cls(distributed.get_rank(), distributed.get_world_size())
        if device.type == "cuda":
            gpus = ranks.gather(str(torch.cuda.get_device_properties(device).uuid))
            if len(set(gpus)) < ranks.size:
                raise ValueError(
                    "Several processes would share a GPU. Start one for each GPU, and leave "
                    'device="auto".'
                )
        return ranks

    def add_up(self, values: torch.Tensor) -> None:
        if self.size > 1:
            distributed.all_reduce(values)

    def from_first(self, value: _Value) -> _Value:
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box, src=0)
        return box[0]

    def copy_from_first(self, module: torch.nn.Module) -> None:
        for tensor in module.state_dict().values() if self.size > 1 else ():
            distributed.broadcast(tensor, src=0)

    def gather(self, value: Any) -> list[Any]:
        gathered = [None] * self.size
        distributed.all_gather_object(gathered, value)
        return gathered

    def check_same(self, fingerprint: str) -> None:
        if len(set(self.gather(fingerprint))) > 1:
            raise ValueError(
                "The processes were given different data or settings. Each must call fit with all "
                "of the rows, in the same order: seed any split or shuffle that comes before it."
            )


def is_first_rank() -> bool:
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank() == 0
    return int(os.environ.get("RANK", 0)) == 0


def _leave() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()
