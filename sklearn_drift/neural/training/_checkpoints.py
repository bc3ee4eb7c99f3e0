"""Saving a fit as it goes, and going on from there."""

import shutil
import time
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from skorch.callbacks import Callback
from skorch.history import History

from ..._staging import staged
from ...persistence import FORMAT_VERSION

_N_KEPT = 2
_STALE_SECONDS = 3600


class Checkpoints(Callback):
    """Writes checkpoints, and puts ``resumed`` back into the net as training begins."""

    def __init__(self, folder: Path | None, every: int, resumed: dict[str, Any] | None) -> None:
        self.folder = folder  # None on the ranks that do not write
        self.every = every
        self.resumed = resumed

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        state = self.resumed
        if state is None:
            return
        restore_model(net, state)
        for name, weight in net.module_.named_parameters():
            weight.requires_grad_(name not in state["frozen"])
        net.step_ = state["step"]
        net.optimizer_.load_state_dict(state["optimizer"])
        if state["scaler"]:
            net.scaler_.load_state_dict(state["scaler"])
        for name, callback in net.callbacks_:
            vars(callback).update(state["callbacks"].get(name, {}))

    def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
        state, self.resumed = self.resumed, None
        if state is not None and net.step_ % net.steps_per_epoch_:
            # This epoch had begun before, so undo what callbacks have just done to it again.
            net.module_.load_state_dict(state["module"])

    def on_batch_end(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        if training and net.step_ % self.every == 0 and net.step_ % net.steps_per_epoch_:
            self._save(net, finished=False)

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        if len(net.history) < net.max_epochs:
            self._save(net, finished=False)

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        self._save(net, finished=True)

    def _save(self, net: Any, finished: bool) -> None:
        if self.folder is None:
            return
        net.read_losses()
        state = {
            "format_version": FORMAT_VERSION,
            "finished": finished,
            "seed": net.recipe.seed,
            "precision": net.recipe.precision,
            "step": net.step_,
            "module": net.module_.state_dict(),
            "criterion": net.criterion_.state_dict(),
            "history": net.plain_history(),
        }
        if not finished:
            state |= {
                "frozen": [n for n, w in net.module_.named_parameters() if not w.requires_grad],
                "optimizer": net.optimizer_.state_dict(),
                "scaler": net.scaler_.state_dict(),
                "callbacks": {name: _learned(callback) for name, callback in net.callbacks_},
            }
        name = f"step-{net.step_:09d}.pt"
        with staged(self.folder) as staging, (staging / name).open("wb") as file:
            torch.save(state, file)
        for older in _newest_first(self.folder)[1 if finished else _N_KEPT :]:
            older.unlink(missing_ok=True)


def restore_model(net: Any, state: dict[str, Any]) -> None:
    net.module_.load_state_dict(state["module"])
    if "criterion" in state:  # formats 1 and 2 dropped it from a finished run
        net.criterion_.load_state_dict(state["criterion"])
    net.history = History(state["history"])


def read_newest(folder: Path) -> dict[str, Any] | None:
    """Return the newest sound checkpoint, and clear away what killed saves left."""
    # Two workers of a search can have the very same fit, and remove files under each other.
    for partial in folder.glob(".partial-*"):
        with suppress(FileNotFoundError):
            if time.time() - partial.stat().st_mtime > _STALE_SECONDS:
                shutil.rmtree(partial)
    paths = _newest_first(folder)
    for path in paths:
        try:
            with path.open("rb") as file:
                state = _read_if_sound(file)
        except FileNotFoundError:
            return read_newest(folder)
        if state is not None:
            if state["format_version"] > FORMAT_VERSION:
                raise ValueError(
                    f"The checkpoint {path} is in format {state['format_version']}, and this "
                    f"release reads formats up to {FORMAT_VERSION}. Upgrade sklearn_drift."
                )
            return state
        if path == paths[-1]:
            raise ValueError(f"The checkpoint {path} is corrupt. Delete {folder} to start again.")
        warnings.warn(f"The checkpoint {path} is corrupt; trying the one before it.", stacklevel=2)
    return None


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.pt"), reverse=True)


def _read_if_sound(file: BinaryIO) -> dict[str, Any] | None:
    """torch writes a checksum for each tensor, but does not check it on loading."""
    try:
        with zipfile.ZipFile(file) as archive:
            if archive.testzip() is not None:
                return None
    except (zipfile.BadZipFile, EOFError, NotImplementedError, UnicodeError):
        return None
    file.seek(0)
    return torch.load(file, map_location="cpu", weights_only=True)


def _learned(callback: Any) -> dict[str, Any]:
    """What a callback has learned so far, such as early stopping's best score and weights."""
    learned: dict[str, Any] = {}
    for name, value in vars(callback).items():
        if name.endswith("_") and not name.endswith("time_"):
            if isinstance(value, np.number | np.bool_):
                learned[name] = value.item()
            elif isinstance(value, bool | int | float) or (
                isinstance(value, dict) and all(map(torch.is_tensor, value.values()))
            ):
                learned[name] = value
    return learned
