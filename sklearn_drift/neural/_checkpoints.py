"""Saving a fit as it goes, and going on from there.

Each fit has a subfolder of ``checkpoint_dir``, named for its data and settings. It holds
``targets.npy``, the rows' offsets and weights, and the two newest ``step-*.pt``.
"""

import hashlib
import json
import shutil
import time
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback
from skorch.history import History

from ..persistence import FORMAT_VERSION
from ._batching import Examples, Sequences
from ._state import plain_history, staged

_N_KEPT = 2
_STALE_SECONDS = 3600
# Another machine's bias model gives offsets that differ in the last digits.
_SAME_TARGETS = 1e-5


def fingerprint(
    settings: dict[str, Any], weights: Iterable[torch.Tensor], data: Iterable[Examples]
) -> str:
    """A digest of all that decides a fit, but for the seed and the real-valued targets."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
    arrays = [weight.detach().cpu().numpy() for weight in weights]
    for examples in data:
        arrays.append(examples.targets["y"])
        for column in examples.inputs.values():
            assert isinstance(column, Sequences)
            arrays += [column.ids, column.lengths]
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def describe_callback(callback: Any) -> list[Any]:
    """A callback's class and simple settings; a writer or a function has no stable name."""
    callback = callback[1] if isinstance(callback, tuple) else callback
    settings = {
        name: value
        for name, value in vars(callback).items()
        if isinstance(value, bool | int | float | str) and not name.endswith("_")
    }
    return [type(callback).__name__, settings]


class Checkpoints(Callback):
    """Writes checkpoints, and puts ``resumed`` back into the net as training begins."""

    def __init__(self, folder: Path | None, every: int, resumed: dict[str, Any] | None) -> None:
        self.folder = folder  # None on the ranks that do not write
        self.every = every
        self.resumed = resumed

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        state, self.resumed = self.resumed, None
        if state is None:
            return
        restore_model(net, state)
        net.step_ = state["step"]
        net.criterion_.load_state_dict(state["criterion"])
        net.optimizer_.load_state_dict(state["optimizer"])
        if state["scaler"]:
            net.scaler_.load_state_dict(state["scaler"])
        for name, callback in net.callbacks_:
            vars(callback).update(state["callbacks"].get(name, {}))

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
            "step": net.step_,
            "module": net.module_.state_dict(),
            "history": plain_history(net.history),
        }
        if not finished:
            state |= {
                "criterion": net.criterion_.state_dict(),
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
    net.history = History(state["history"])


def find_run(root: Path, key: str, data: Iterable[Examples]) -> Path:
    """Return this fit's folder, making it if no earlier run had the same data and settings."""
    targets = np.concatenate(
        [v.ravel() for examples in data for name, v in examples.targets.items() if name != "y"]
    )
    folder = root / f"{key}-{hashlib.sha256(targets.data).hexdigest()[:8]}"
    if not folder.is_dir():
        for path in sorted(root.glob(f"{key}-*/targets.npy")):
            if _holds(path, targets):
                return path.parent
    with staged(folder) as staging:
        np.save(staging / "targets.npy", targets)
    return folder


def read_newest(folder: Path) -> dict[str, Any] | None:
    """Return the newest sound checkpoint, and clear away what killed saves left."""
    for partial in folder.glob(".partial-*"):
        if time.time() - partial.stat().st_mtime > _STALE_SECONDS:
            shutil.rmtree(partial, ignore_errors=True)
    paths = _newest_first(folder)
    for path in paths:
        if _is_sound(path):
            state = torch.load(path, map_location="cpu", weights_only=True)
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


def _holds(path: Path, targets: np.ndarray) -> bool:
    try:
        return np.allclose(np.load(path), targets, rtol=0, atol=_SAME_TARGETS)
    except (ValueError, EOFError):
        warnings.warn(f"{path} is corrupt, so that run cannot be recognised.", stacklevel=2)
        return False


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.pt"), reverse=True)


def _is_sound(path: Path) -> bool:
    """torch writes a checksum for each tensor, but does not check it on loading."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, EOFError, NotImplementedError, UnicodeError):
        return False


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
