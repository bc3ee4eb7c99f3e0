"""Whole fits, against the transformers Trainer and other peers."""

import time
from typing import Any

import numpy as np
import pandas as pd
import torch
from huggingface_hub import snapshot_download
from transformers import AutoConfig, AutoTokenizer

from sklearn_drift.neural import training

from ..common.checkpoints import HUB_NAMES
from ..common.data import load_pairs, load_records
from ..common.memory import in_fresh_process
from ..common.models import BERT_BASE, MINILM, TINY_BERT
from ..common.runs import Cell, Study, grid, over_seeds
from .speed_contenders import DTYPES, Task, encode, measure
from .speed_generated import generated_pairs, write_bert_base

# The model, its learning rate, and the rows to train on and to predict.
_MODELS = {
    "two-layer": (TINY_BERT, 3e-4, 8000, 9815),
    "minilm": (MINILM, 6e-5, 1600, 800),
    "roberta": (HUB_NAMES["cross-encoder"], 3e-5, 480, 320),
    "distilbert": ("distilbert/distilbert-base-uncased", 3e-5, 480, 320),
    "minilm-choices": (MINILM, 6e-5, 640, 320),
    "bert-base": (BERT_BASE, 2e-5, 8000, 9815),
}
_SMOKE_MODELS = {"two-layer-choices": (TINY_BERT, 3e-4, 40, 8)}
# These show from what size of model bf16 pays.
_OTHER_PRECISIONS = {
    "two-layer": ["trainer-grouped", "ours-bf16"],
    "minilm": ["trainer-grouped", "ours-fp32"],
}
_GENERATED = "generated-bert-base"
_FILES = ["*.json", "vocab.txt", "merges.txt", "model.safetensors"]


def plan(study: Study) -> list[Cell]:
    if study.preset == "gpu":
        peer = "trainer-grouped-bf16" if study.bf16 else "trainer-grouped"
        return grid(model=_GENERATED, seed=range(3), contender=["ours", peer])
    models = study.choose(["two-layer", "two-layer-choices"], list(_MODELS)[:-1], list(_MODELS))
    cells = []
    for model in models:
        contenders = ["ours", "trainer-grouped-bf16" if study.bf16 else "trainer-grouped"]
        if study.bf16:
            contenders += _OTHER_PRECISIONS.get(model, [])
        # Contenders vary fastest, so that a slow spell of the machine falls on all of them.
        cells += grid(model=model, seed=range(study.choose(1, 3)), contender=contenders)
    return cells + grid(model="two-layer", seed=0, contender=["trainer", "skorch"])


def run(study: Study, model: str, seed: int, contender: str) -> dict[str, Any]:
    if model == _GENERATED:
        name, lr, folder = model, 2e-5, write_bert_base(study.cache / model)
        (X, y), (X_dev, y_dev) = (generated_pairs(study.rows or 8000, each) for each in (0, 1))
    else:
        name, lr, n_train, n_dev = (_MODELS | _SMOKE_MODELS)[model]
        # From a folder, so that no contender's time includes the network.
        folder = snapshot_download(name, allow_patterns=_FILES, ignore_patterns=["*/*"])
        if model.endswith("-choices"):
            X, y, X_dev, y_dev = _choices(study, study.rows or n_train, n_dev)
        else:
            X, y = load_pairs(study, "mnli_train", study.rows or n_train)
            X_dev, y_dev = load_pairs(study, "mnli_dev_matched", n_dev)
    # A GPU without bf16 gives everyone fp16.
    half = "bf16" if study.device == "cpu" or has_bf16(study.device) else "fp16"
    kind = contender.removesuffix("-bf16").removesuffix("-fp32")
    precision = half if contender.endswith("-bf16") else "fp32"
    if contender == "ours" and study.bf16:
        precision = "auto"
    task = Task(folder, lr, study.device, precision, seed, X, y)
    if study.preset == "smoke":
        figures = measure(kind, task, X_dev, y_dev)
    else:
        figures = in_fresh_process(measure, kind, task, X_dev, y_dev)
    rate = _matmul_rate(study.device, DTYPES[half if study.bf16 else "fp32"])
    return figures | {
        "fit_share": 3 * _needed_flops(folder, X) / figures["fit"] / rate,
        "machine_gflops": rate / 1e9,
        "predict_share": _needed_flops(folder, X_dev) / figures["predict"] / rate,
        "settings": {"model": name, "lr": lr, "n_train": len(y), "n_predict": len(y_dev)},
    }


def has_bf16(device: str) -> bool:
    return training.has_bf16(torch.device(device))


def table(runs: pd.DataFrame) -> pd.DataFrame:
    """Training alone. ``prediction`` times prediction on the CPU, against faster peers."""
    full = table_in_full(runs).dropna(subset="fit (s)")
    return full.drop(columns=[name for name in full if name.startswith("predict")])


def table_in_full(runs: pd.DataFrame) -> pd.DataFrame:
    # One run's measure of the machine is noisy, so every share is of the median over all runs.
    shares, rates = ["fit_share", "predict_share"], runs["machine_gflops"]
    runs = runs.assign(**runs[shares].mul(rates / rates.median(), axis=0))
    medians = over_seeds(runs).median(numeric_only=True)
    ours = medians.xs("ours", level="contender")
    ratios = medians.div(ours, level="model")
    return pd.DataFrame(
        {
            # Early runs did not record it.
            **({"precision": over_seeds(runs)["precision"].first()} if "precision" in runs else {}),
            "fit (s)": medians["fit"].round(1),
            "fit / ours": ratios["fit"].round(2),
            "predict (s)": medians["predict"].round(1),
            "predict / ours": ratios["predict"].round(2),
            "peak (MB)": medians["peak_mb"].round().astype("Int64"),
            "fit share": medians["fit_share"].map("{:.0%}".format, na_action="ignore"),
            "predict share": medians["predict_share"].map("{:.0%}".format),
            "mean accuracy": (100 * over_seeds(runs)["accuracy"].mean()).round(1),
            "runs": over_seeds(runs).size(),
        }
    ).loc[runs.index.unique("model")]


def _choices(study: Study, n_train: int, n_dev: int) -> tuple[Any, ...]:
    """Pairs of arguments. The topics are shared, so the accuracy only shows that both learn."""
    rows = load_records(study, "convincing_arguments").sample(n_train + n_dev, random_state=0)
    X, y = rows[["prompt", "options"]].to_dict("records"), rows["label"].to_numpy(dtype=int)
    return X[:n_train], y[:n_train], X[n_train:], y[n_train:]


def _matmul_rate(device: str, dtype: torch.dtype) -> float:
    """The best of twenty large matrix products, in operations a second."""
    size = 1024 if device == "cpu" else 8192
    square = torch.ones(size, size, device=device, dtype=dtype)
    times = []
    for _ in range(20):
        start = time.perf_counter()
        (square @ square)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times)


def _needed_flops(folder: str, X: list[Any]) -> float:
    """The forward products that reach the logits: no padding, one token in the last layer."""
    config, tokenizer = AutoConfig.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    lengths = np.array([len(row["input_ids"]) for row in encode(tokenizer, X)], dtype=float)
    width = config.hidden_size
    inner = getattr(config, "intermediate_size", None) or config.hidden_dim  # DistilBERT's name
    per_token = 8 * width**2 + 4 * width * inner + 4 * width * lengths
    return float(np.sum(per_token * ((config.num_hidden_layers - 1) * lengths + 1)))
