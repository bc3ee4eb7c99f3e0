"""What the offset, more rows and the import cost, and how much of a step is matrix products."""

import subprocess
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from skorch.callbacks import Callback
from torch import profiler

from .data import load
from .models import make_main
from .runs import Cell, Study, grid

_IMPORT = """
import time, sklearn
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
_IMPORTS = {
    "import": "import sklearn_drift",
    "import-algorithm": "from sklearn_drift import ResidualFitClassifier, HypothesisOnly",
}
_PRODUCTS = ("mm", "addmm", "bmm", "mkldnn_rnn_layer", "_scaled_dot_product", "_cudnn_rnn")


def plan(study: Study) -> list[Cell]:
    repeated = grid(seed=range(study.choose(1, 5)), case=["plain", "offset", *_IMPORTS])
    profiled = [f"products-{main}" for main in ("bert", "minilm", "da", "esim")]
    return repeated + grid(seed=0, case=["ten-times-the-rows", *profiled])


def run(study: Study, seed: int, case: str) -> dict[str, Any]:
    if case in _IMPORTS:
        program = _IMPORT.format(_IMPORTS[case])
        return {"value": float(subprocess.check_output([sys.executable, "-c", program]))}
    X, y = load(study, "mnli_train")
    if case.startswith("products-"):
        return {
            "value": _share_of_products(study, case.removeprefix("products-"), X[:640], y[:640])
        }
    n_rows = study.choose(12, 4000) * (10 if case == "ten-times-the-rows" else 1)
    offset = np.random.default_rng(seed).normal(size=(n_rows, 3)) if case == "offset" else None
    model = make_main(study, "bert", seed).set_params(max_epochs=1)
    model.fit(X[:12], y[:12])  # so that no case pays for the imports
    start = time.perf_counter()
    model.fit(X[:n_rows], y[:n_rows], offset=offset)
    return {"value": time.perf_counter() - start, "settings": {"n_train": n_rows}}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    medians = runs.groupby("case", sort=False)["value"].median()
    shown = {}
    for case, value in medians.items():
        if str(case).startswith("products-"):
            shown[case] = f"{value:.0%} of a step"
        elif case in ("offset", "ten-times-the-rows") and "plain" in medians:
            shown[case] = f"{value:.2f} s, {value / medians['plain']:.2f} times plain"
        else:
            shown[case] = f"{value:.3f} s"
    return pd.Series(shown, name="median").rename_axis("case").to_frame()


def _share_of_products(study: Study, main: str, X: Any, y: Any) -> float:
    profile = profiler.profile(activities=[profiler.ProfilerActivity.CPU], acc_events=True)
    times = []

    class Profile(Callback):
        def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
            profile.start()
            times.append(time.perf_counter())

        def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
            times.append(time.perf_counter())
            profile.stop()

    make_main(study, main, 0).set_params(max_epochs=1, callbacks=[Profile()]).fit(X, y)
    events = [
        e for e in profile.key_averages() if e.key.removeprefix("aten::").startswith(_PRODUCTS)
    ]
    return sum(event.self_cpu_time_total for event in events) / 1e6 / (times[1] - times[0])
