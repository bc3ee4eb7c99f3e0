"""Running an experiment's grid, saving each run, and making its table from what is saved.

An experiment is a module with ``plan(study)``, which lists its cells, and ``run(study, **cell)``,
which returns one cell's figures. It may also have ``table(runs)``, ``plot(runs, figure)`` and more
whose names start so, each of which is saved under its name.
"""

import json
import os
import platform
import re
import time
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

FORMAT_VERSION = 1
_PACKAGES = ("sklearn-drift", "scikit-learn", "torch", "transformers", "skorch", "numpy")

Cell = dict[str, Any]


@dataclass(frozen=True)
class Study:
    preset: str
    data: Path | None
    folder: Path
    device: str = "cpu"
    rows: int | None = None
    bf16: bool = False

    @property
    def cache(self) -> Path:
        """Work that runs share, such as bias scores. Deleting it loses only time."""
        return self.folder.parents[1] / ".cache"

    def choose(self, smoke: Any, cpu: Any, paper: Any = None) -> Any:
        return {"smoke": smoke, "cpu": cpu, "paper": cpu if paper is None else paper}[self.preset]


def grid(**choices: Any) -> list[Cell]:
    """Every combination; a value that is not a list or range is the only choice."""
    lists = [each if isinstance(each, list | range) else [each] for each in choices.values()]
    return [dict(zip(choices, values, strict=True)) for values in product(*lists)]


def complete(experiment: ModuleType, study: Study, cells: list[Cell]) -> None:
    """Run the cells that are not saved yet."""
    for cell in cells:
        name = re.sub(r",? ", "-", "_".join(map(str, cell.values())))
        path = study.folder / "runs" / f"{name}.json"
        if path.exists():
            continue
        print(f"running {cell}", flush=True)
        start = time.perf_counter()
        figures = experiment.run(study, **cell)
        record = {
            "format_version": FORMAT_VERSION,
            "cell": cell,
            "settings": figures.pop("settings", {}),
            "figures": figures,
            "seconds": round(time.perf_counter() - start, 1),
            "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
            "hardware": _hardware(study.device),
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(record, indent=1, default=str) + "\n")
        partial.replace(path)


def saved_runs(experiment: ModuleType, study: Study) -> pd.DataFrame:
    """The saved runs in the plan's order, indexed by cell, with a column for each figure."""
    records = [json.loads(path.read_text()) for path in sorted(study.folder.glob("runs/*.json"))]
    if any(record["format_version"] > FORMAT_VERSION for record in records):
        raise SystemExit(f"{study.folder} holds runs in a newer format. Upgrade sklearn_drift.")
    if not records:
        raise SystemExit(f"{study.folder} holds no runs yet.")
    plan = experiment.plan(study)
    records.sort(key=lambda r: plan.index(r["cell"]) if r["cell"] in plan else len(plan))
    cells = pd.MultiIndex.from_frame(pd.DataFrame([record["cell"] for record in records]))
    return pd.DataFrame([record["figures"] for record in records], index=cells)


def over_seeds(runs: pd.DataFrame) -> Any:
    return runs.groupby([name for name in runs.index.names if name != "seed"], sort=False)


def percent_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Each figure in percent: its mean over the seeds, and their standard deviation."""

    def spread(values: pd.Series) -> str:
        values = 100 * values.dropna()
        if len(values) < 2:
            return "".join(f"{value:z.1f}" for value in values)
        return f"{values.mean():z.1f} ± {values.std():.1f}"

    return over_seeds(runs).agg(spread).assign(seeds=over_seeds(runs).size())


def report(experiment: ModuleType, study: Study) -> str:
    runs = saved_runs(experiment, study)
    makers = {"table": percent_table} | vars(experiment)
    for name, make in makers.items():
        if name.startswith("table"):
            make(runs).to_csv(study.folder / f"{name}.csv")
        elif name.startswith("plot"):
            _save_plot(make, runs, study.folder / f"{name}.png")
    table = makers["table"](runs).to_string()
    return f"{table}\n{len(runs)} of {len(experiment.plan(study))} runs are saved."


def _save_plot(plot: Any, runs: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    plot(runs, figure)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def _hardware(device: str) -> dict[str, Any]:
    import torch

    from sklearn_drift.neural.training import cpu_features, has_bf16

    cpu = cpu_features().get("cpu_name", platform.machine())
    found = {"cpu": cpu, "cores": os.cpu_count(), "threads": torch.get_num_threads()}
    found["bf16"] = has_bf16(torch.device(device))  # which decides what precision="auto" is
    return found | ({"gpu": torch.cuda.get_device_name(device)} if device != "cpu" else {})
