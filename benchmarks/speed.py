"""Whole fits and prediction, against the transformers Trainer and plain skorch."""

import time
from typing import Any

import numpy as np
import pandas as pd
import torch
from huggingface_hub import snapshot_download
from transformers import AutoConfig, AutoTokenizer

from .data import load
from .memory import in_fresh_process
from .models import BERT_BASE, MINILM, TINY_BERT
from .runs import Cell, Study, grid, over_seeds
from .speed_contenders import CONTENDERS, MAX_LENGTH, Pairs, Task, measure

# The model, its learning rate, and the rows to train on and to predict.
_MODELS = {
    "two-layer": (TINY_BERT, 3e-4, 8000, 9815),
    "minilm": (MINILM, 6e-5, 1600, 800),
    "bert-base": (BERT_BASE, 2e-5, 8000, 9815),
}


def plan(study: Study) -> list[Cell]:
    models = study.choose(["two-layer"], ["two-layer", "minilm"], list(_MODELS))
    # Contenders vary fastest, so that a slow spell of the machine falls on all of them.
    cells = grid(model=models, seed=range(study.choose(1, 3)), contender=list(CONTENDERS))
    return [cell for cell in cells if cell["contender"] != "skorch" or cell["seed"] == 0]


def run(study: Study, model: str, seed: int, contender: str) -> dict[str, Any]:
    name, lr, n_train, n_dev = _MODELS[model]
    # From a folder, so that no contender's time includes the network.
    folder = snapshot_download(name, allow_patterns=["*.json", "vocab.txt", "model.safetensors"])
    X, y = _pairs(study, "mnli_train", study.rows or n_train)
    X_dev, y_dev = _pairs(study, "mnli_dev_matched", n_dev)
    task = Task(folder, lr, study.device, seed, X, y)
    if study.preset == "smoke":
        figures = measure(contender, task, X_dev, y_dev)
    else:
        figures = in_fresh_process(measure, contender, task, X_dev, y_dev)
    rate = _matmul_rate(task)
    return figures | {
        "machine_gflops": rate / 1e9,
        "fit_share": 3 * _needed_flops(folder, X) / figures["fit"] / rate,
        "predict_share": _needed_flops(folder, X_dev) / figures["predict"] / rate,
        "settings": {"model": name, "lr": lr, "n_train": len(y), "n_predict": len(y_dev)},
    }


def table(runs: pd.DataFrame) -> pd.DataFrame:
    # One run's measure of the machine is noisy, so every share is of the median over all runs.
    shares, rates = ["fit_share", "predict_share"], runs["machine_gflops"]
    runs = runs.assign(**runs[shares].mul(rates / rates.median(), axis=0))
    medians = over_seeds(runs).median()
    ours = medians.xs("ours", level="contender")
    ratios = medians.div(ours, level="model")
    return pd.DataFrame(
        {
            "fit (s)": medians["fit"].round(1),
            "fit / ours": ratios["fit"].round(2),
            "predict (s)": medians["predict"].round(1),
            "predict / ours": ratios["predict"].round(2),
            "peak (MB)": medians["peak_mb"].round().astype(int),
            "fit share": medians["fit_share"].map("{:.0%}".format),
            "predict share": medians["predict_share"].map("{:.0%}".format),
            "mean accuracy": (100 * over_seeds(runs)["accuracy"].mean()).round(1),
            "runs": over_seeds(runs).size(),
        }
    )


def _pairs(study: Study, name: str, n_rows: int) -> tuple[Pairs, np.ndarray]:
    X, y = load(study, name)
    pairs = list(zip(X["premise"][:n_rows], X["hypothesis"][:n_rows], strict=True))
    return pairs, np.unique(y, return_inverse=True)[1][:n_rows]


def _matmul_rate(task: Task) -> float:
    """The best of twenty large matrix products, in operations a second."""
    size = 1024 if task.device == "cpu" else 8192
    square = torch.ones(size, size, device=task.device, dtype=task.half_precision)
    times = []
    for _ in range(20):
        start = time.perf_counter()
        (square @ square)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times)


def _needed_flops(folder: str, X: Pairs) -> float:
    """The forward products that reach the logits: no padding, one token in the last layer."""
    config, tokenizer = AutoConfig.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    texts = map(list, zip(*X, strict=True))
    encoded = tokenizer(*texts, truncation=True, max_length=MAX_LENGTH)
    lengths = np.array([len(ids) for ids in encoded["input_ids"]], dtype=float)
    width = config.hidden_size
    per_token = 8 * width**2 + 4 * width * config.intermediate_size + 4 * width * lengths
    return float(np.sum(per_token * ((config.num_hidden_layers - 1) * lengths + 1)))
