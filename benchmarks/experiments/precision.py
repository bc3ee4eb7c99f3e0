"""Whether bf16 costs accuracy. A CPU that emulates bf16 rounds in the same places, only slowly."""

from typing import Any

import numpy as np

from ..common.data import load
from ..common.models import fit, make_main
from ..common.runs import Cell, Study, grid

_ROWS_PREDICTED_TWICE = 1000


def plan(study: Study) -> list[Cell]:
    return grid(seed=range(study.choose(1, 2)), precision=["fp32", "bf16"])


def run(study: Study, seed: int, precision: str) -> dict[str, Any]:
    (X, y), (X_dev, y_dev) = load(study, "snli_train"), load(study, "snli_dev")
    n_rows = study.rows or 10_000
    model = make_main(study, "minilm", seed).set_params(precision=precision)
    settings = fit(model, (X[:n_rows], y[:n_rows]), None)
    exact = model.predict(X_dev)
    rounded = model.set_params(predict_precision="bf16").predict(X_dev[:_ROWS_PREDICTED_TWICE])
    return {
        "dev accuracy": np.mean(exact == y_dev),
        "changed by predicting in bf16": np.mean(rounded != exact[: len(rounded)]),
        "settings": settings,
    }
