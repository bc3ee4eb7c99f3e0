"""Prediction on the CPU in each precision, against ONNX Runtime, OpenVINO and CrossEncoder."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch

from sklearn_drift import BertNLI
from sklearn_drift.neural.training import has_bf16, has_int8

from ..common.checkpoints import HUB_NAMES
from ..common.data import load, load_pairs
from ..common.models import make_main
from ..common.runs import Cell, Study, grid
from . import prediction_peers as peers
from .prediction_peers import Predict
from .speed_contenders import MAX_LENGTH, Pairs

_CPU = torch.device("cpu")
_N_TRAIN = 16_000
_ROUNDS = {"minilm": 16, "cross-encoder": 7}


def plan(study: Study) -> list[Cell]:
    return grid(model=study.choose("minilm", list(_ROUNDS)))


def run(study: Study, model: str) -> dict[str, Any]:
    """All contenders take turns in one process, and each round has new rows."""
    if study.device != "cpu":
        raise SystemExit("This benchmark is for the CPU. On a GPU, speed times prediction too.")
    n_rounds, n_rows, n_single = study.choose((1, 12, 2), (_ROUNDS[model], 600, 20))
    X, y = load_pairs(study, "mnli_dev_matched", n_rounds * n_rows)
    checkpoint = _checkpoint(study, model)
    precisions = ["fp32", "bf16", "int8"] if has_bf16(_CPU) else ["fp32", "int8"]
    contenders, settings = _contenders(study, checkpoint, precisions)
    rounds: dict[str, list[Any]] = {name: [] for name in contenders}
    for start in range(0, len(X), n_rows):
        rows = X[start : start + n_rows]
        for name, (in_batches, _) in contenders.items():
            (seconds,), predicted = peers.timed(in_batches, [rows])
            rounds[name].append([len(rows) / seconds, predicted])
        for name, (_, alone) in contenders.items():
            rounds[name][-1].append(np.median(peers.timed(alone, _singly(rows[:n_single]))[0]))

    figures: dict[str, Any] = {}
    exact = np.concatenate([predicted for _, predicted, _ in rounds["ours fp32"]])
    for name, found in rounds.items():
        rates, by_round, latencies = zip(*found, strict=True)
        figures[f"{name}: pairs a second"] = list(rates)
        figures[f"{name}: seconds for one"] = list(map(float, latencies))
        figures[f"{name}: accuracy"] = np.mean(np.concatenate(by_round) == y)
        figures[f"{name}: agreement"] = np.mean(np.concatenate(by_round) == exact)
    return figures | {"settings": settings | {"n_predict": len(y), "n_rounds": n_rounds}}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for (model,), figures in runs.iterrows():
        figures = figures.dropna()
        for name in dict.fromkeys(column.partition(":")[0] for column in figures.index):
            contender, precision = name.split()
            rates = np.array(figures[f"{name}: pairs a second"])
            ratios = np.array(figures[f"ours {precision}: pairs a second"]) / rates
            spread = f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
            rows[model, precision, contender] = {
                "pairs a second": round(np.median(rates)),
                "ours / it": "" if contender == "ours" else spread,
                "one pair (ms)": round(1000 * np.median(figures[f"{name}: seconds for one"]), 1),
                "accuracy": round(100 * figures[f"{name}: accuracy"], 1),
                "as in fp32": round(100 * figures[f"{name}: agreement"], 1),
            }
    return pd.DataFrame.from_dict(rows, "index").rename_axis(["model", "precision", "contender"])


def _checkpoint(study: Study, model: str) -> Path:
    """A folder whose outputs are the sorted labels. MiniLM has no head, so it is trained here."""
    folder = study.cache / "prediction" / f"{model}-{study.folder.name}"
    if not folder.exists():
        if model in HUB_NAMES:
            fitted = BertNLI.from_pretrained(HUB_NAMES[model], max_length=MAX_LENGTH)
        else:
            X, y = load(study, "mnli_train")
            n_rows = study.rows or _N_TRAIN
            fitted = make_main(study, model, seed=0).fit(X[:n_rows], y[:n_rows])
        fitted.save_pretrained(folder)
    return folder


def _contenders(
    study: Study, checkpoint: Path, precisions: list[str]
) -> tuple[dict[str, tuple[Predict, Predict]], dict[str, Any]]:
    """Each contender's function for batches and for one pair, and the set-ups that were chosen."""
    trial = load_pairs(study, "mnli_train", study.choose(4, 200))[0]
    graphs = study.choose(peers.GRAPHS[:2], peers.GRAPHS)
    contenders = {}
    settings: dict[str, Any] = {"ours has int8": has_int8(_CPU)}  # else it falls back, and warns
    with TemporaryDirectory() as folder:
        peers.write_graphs(checkpoint, Path(folder), graphs)
        for precision in precisions:
            ours = _ours(checkpoint, precision)
            ours(trial)  # as a peer's session is built before it is timed
            contenders[f"ours {precision}"] = ours, ours
            for name, set_ups in _peers(checkpoint, Path(folder), graphs, precision):
                peer = f"{name} {precision}"
                contenders[peer], settings[peer] = _at_its_best(set_ups, trial, study.choose(1, 3))
    return contenders, settings


def _peers(
    checkpoint: Path, folder: Path, graphs: tuple[str, ...], precision: str
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each peer that has this precision, with the set-ups to choose from."""
    streams = sorted({1, torch.get_num_threads()})
    if precision == "bf16":  # which ONNX Runtime lacks on x86
        yield "CrossEncoder", {"stock": peers.cross_encoder(checkpoint, "bf16")}
    else:
        paths = {graph: folder / f"{graph}-{precision}.onnx" for graph in graphs}
        set_ups = {
            f"{graph}, {n} streams": peers.OnnxRuntime(checkpoint, path, n).predict
            for graph, path in paths.items()
            for n in streams
        }
        yield "onnxruntime", set_ups
    if precision != "int8":  # for which OpenVINO needs calibration data and another tool
        given = checkpoint, folder / "exported-fp32.onnx", precision
        yield "openvino", {f"{n} streams": peers.OpenVino(*given, n).predict for n in streams}


def _ours(checkpoint: Path, precision: str) -> Predict:
    model = BertNLI.from_pretrained(checkpoint, device="cpu", predict_precision=precision)
    return lambda X: model.predict_log_proba(X).argmax(axis=1)


def _at_its_best(
    set_ups: dict[str, Any], trial: Pairs, n_tries: int
) -> tuple[tuple[Predict, Predict], dict[str, Any]]:
    """Choose a peer's graph and then its batch size, and another graph for single pairs."""
    usual = {name: partial(run, batch_size=peers.BATCH_SIZES[0]) for name, run in set_ups.items()}
    graph = peers.fastest(usual, [trial], n_tries)
    sized = {size: partial(set_ups[graph], batch_size=size) for size in peers.BATCH_SIZES}
    size = peers.fastest(sized, [trial], n_tries)
    alone = peers.fastest(set_ups, _singly(trial[:30]), n_tries)
    return (sized[size], set_ups[alone]), {"graph": graph, "batch size": size, "for one": alone}


def _singly(X: Pairs) -> list[Pairs]:
    return [[pair] for pair in X]
