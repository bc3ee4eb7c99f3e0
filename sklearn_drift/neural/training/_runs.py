"""Which of the runs in ``checkpoint_dir`` is this fit's.

Each run has a subfolder, named for its data and settings. Beside the checkpoints it holds
``targets.npy``, the rows' offsets and weights, and ``run.json``, a digest of each part of the fit.
"""

import hashlib
import json
import uuid
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from ..._identity import UNIDENTIFIED
from ..._staging import staged
from ._batching import Examples

# Another machine's bias model gives offsets that differ in the last digits.
_SAME_TARGETS = 1e-5
_MOST_NAMED = 3

Parts = dict[str, str | None]  # None stands for a part that cannot be identified


def find_run(root: Path, key: str, parts: Parts, data: Iterable[Examples], has_code: bool) -> Path:
    """Return the folder of the run to resume, or a new one, with a warning if others were left."""
    targets = np.concatenate(
        [v.ravel() for examples in data for name, v in examples.targets.items() if name != "y"]
    )
    runs = sorted({path.parent for path in root.glob("*/step-*.pt")})
    reasons = {run: _differences(run, key, parts, targets) for run in runs}
    alike = [run for run in runs if not reasons[run]]
    for run in alike if all(parts.values()) else ():
        if _record(run) == parts:
            return run

    unsure = [run for run in alike if not (_record(run) and _is_finished(run))]
    if len(unsure) == 1:
        folder = unsure[0]
        if has_code:
            cause = "It does not record the code of callbacks or the loss."
            cause = cause if all(parts.values()) else f"A callback or the loss: {UNIDENTIFIED}."
            warnings.warn(
                f"Resuming the checkpoints in {folder}, which may be of other code. {cause} If you "
                "have changed that code, delete the folder and fit again.",
                stacklevel=8,
            )
    else:
        _report(root, key, reasons)
        salt = json.dumps(parts) if all(parts.values()) else uuid.uuid4().hex
        folder = root / f"{key}-{hashlib.sha256(targets.tobytes() + salt.encode()).hexdigest()[:8]}"
    if not _record(folder):
        with staged(folder) as staging:
            np.save(staging / "targets.npy", targets)
            (staging / "run.json").write_text(json.dumps(parts, indent=1))
    return folder


def _differences(run: Path, key: str, parts: Parts, targets: np.ndarray) -> list[str]:
    record = _record(run)
    found = [name for name, part in parts.items() if part and record.get(name) not in (part, None)]
    if not run.name.startswith(f"{key}-"):
        return found or ["starting weights, rows or settings"]
    try:
        stored = np.load(run / "targets.npy")
    except (ValueError, EOFError, FileNotFoundError):
        raise ValueError(f"{run}/targets.npy is corrupt. Delete {run} to start again.") from None
    same = stored.shape == targets.shape and np.allclose(stored, targets, 0, _SAME_TARGETS)
    return found if same else [*found, "offsets or weights"]


def _report(root: Path, key: str, reasons: dict[Path, list[str]]) -> None:
    """A finished run of other data or settings, as in a search, has nothing to resume."""
    left = [
        f"{run.name} differs in its {', '.join(found)}."
        if found
        else f"{run.name} may be of other code, which cannot be checked."
        for run, found in reasons.items()
        if (run.name.startswith(key) and "offsets or weights" not in found) or not _is_finished(run)
    ]
    if left:
        warnings.warn(
            f"Training starts afresh, and does not resume the checkpoints of {len(left)} run(s) in "
            f"{root}. {' '.join(left[:_MOST_NAMED])} To resume a run that differs only in code or "
            "variables, delete its run.json and move the other runs away.",
            stacklevel=9,
        )


def _record(run: Path) -> Parts:
    """Empty for a run that was stored without one."""
    with suppress(FileNotFoundError):
        return json.loads((run / "run.json").read_text())
    return {}


def _is_finished(run: Path) -> bool:
    with suppress(Exception):  # it is corrupt, or another process is replacing it
        newest = max(run.glob("step-*.pt"))
        return torch.load(newest, map_location="cpu", weights_only=True, mmap=True)["finished"]
    return False
