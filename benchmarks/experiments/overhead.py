"""What the offset, more rows and the import cost, and how much of a step is matrix products."""

import subprocess
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from skorch.callbacks import Callback
from torch import profiler

from ..common.data import load
from ..common.models import make_main
from ..common.runs import Cell, Study, grid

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
    profiled = [f"products-{main}" for main in ("bert", "minilm", "da", "esim")]
    imports = grid(seed=range(study.choose(1, 5)), case=list(_IMPORTS))
    return (
        grid(seed=0, case=["offset", "ten-times-the-rows"]) + imports + grid(seed=0, case=profiled)
    )


def run(study: Study, seed: int, case: str) -> dict[str, Any]:
    if case in _IMPORTS:
        program = _IMPORT.format(_IMPORTS[case])
        return {"value": float(subprocess.check_output([sys.executable, "-c", program]))}
    X, y = load(study, "mnli_train")
    if case.startswith("products-"):
        main, n_rows = case.removeprefix("products-"), study.choose(12, 640)
        return {"value": _share_of_products(study, main, X[:n_rows], y[:n_rows])}

    model = make_main(study, "bert", seed).set_params(max_epochs=1)
    offsets = np.random.default_rng(seed).normal(size=(len(y), 3))

    def seconds(n_rows: int, offset: bool = False) -> float:
        start = time.perf_counter()
        model.fit(X[:n_rows], y[:n_rows], offset=offsets[:n_rows] if offset else None)
        return time.perf_counter() - start

    seconds(12)  # so that no timing pays for the imports
    if case == "offset":
        # The machine's speed drifts by more than the effect, so compare many neighbouring fits.
        n_rows, n_pairs = study.choose((12, 2), (800, 20))
        orders = [(True, False), (False, True)] * (n_pairs // 2)
        pairs = [{offset: seconds(n_rows, offset) for offset in order} for order in orders]
        ratio = np.median([pair[True] / pair[False] for pair in pairs])
    else:
        n_rows = study.choose(12, 3000)
        before, long, after = (seconds(times * n_rows) for times in (1, 10, 1))
        ratio = 2 * long / (before + after)
    return {"value": ratio, "settings": {"n_train": n_rows}}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    forms = {"import": "{:.3f} s", "products": "{:.0%} of a step"}
    shown = {
        case: forms.get(str(case).partition("-")[0], "{:.2f} times as long").format(value)
        for case, value in runs.groupby("case", sort=False)["value"].median().items()
    }
    return pd.Series(shown, name="measured").rename_axis("case").to_frame()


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
