"""Time and memory with images: a whole search, prediction, many files, and many embeddings."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from transformers.models.auto.image_processing_auto import AutoImageProcessor

import sklearn_drift as sd
from sklearn_drift._images import Picture
from sklearn_drift.inspection import find_shortcuts
from sklearn_drift.neural.images._features import RECENT
from sklearn_drift.neural.training import has_bf16

from ..common.embeddings import embedded, trained_at
from ..common.images import classifier, load_images
from ..common.memory import in_fresh_process, peak_bytes
from ..common.runs import Cell, Study, grid

_BATCH_SIZES = (4, 8, 16, 64)


def plan(study: Study) -> list[Cell]:
    encoders = study.choose(["resnet"], ["resnet", "dinov2"])
    cells = grid(job=["search", "prediction"], encoder=encoders)
    return cells + grid(job="files", encoder="resnet") + grid(job="embeddings", encoder="none")


def run(study: Study, job: str, encoder: str) -> dict[str, Any]:
    if job == "embeddings":
        return _embeddings(study)
    model = classifier(study, encoder, seed=0, memory=None)
    return {"search": _search, "prediction": _prediction, "files": _files}[job](study, model)


def table(runs: pd.DataFrame) -> pd.DataFrame:
    return (
        runs.stack().dropna().rename_axis(["job", "encoder", "figure"]).round(2).to_frame("value")
    )


def _seconds(job: Callable[[], Any]) -> float:
    """With no features kept from before."""
    RECENT.clear()
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def _search(study: Study, model: sd.ImageClassifier) -> dict[str, Any]:
    rows = load_images(study, "chest_xrays").query("split != 'test'")
    train, held_out = (rows[rows["split"] == each] for each in ("train", "val"))
    warm = sd.ImageClassifier(**model.get_params()).fit(
        held_out[["image"]][::8], held_out["label"][::8]
    )

    def everything() -> None:
        model.fit(train[["image"]], train["label"])
        given = model, held_out[["image"]], held_out["label"]
        found = find_shortcuts(*given, encoder=str(model.model), verbose=0)
        bias, columns = (
            (found.bias(0), ["image"])
            if len(found.summary)
            else (sd.ColumnsOnly("site"), ["image", "site"])
        )
        sd.DebiasSearchCV(bias, model, verbose=0).fit(train[columns], train["label"])

    one_pass, whole = _seconds(lambda: warm.predict(rows[["image"]])), _seconds(everything)
    figures = {"one pass, s": one_pass, "fit, find and search, s": whole, "ratio": whole / one_pass}
    return figures | {"settings": {"n_images": len(rows)}}


def _prediction(study: Study, model: sd.ImageClassifier) -> dict[str, Any]:
    """From JPEG bytes to probabilities, with each side at its best, in alternating rounds."""
    rows = load_images(study, "chest_xrays").query("split == 'val'")
    rows = rows.sample(study.choose(8, 64), random_state=0)
    files = rows["image"].tolist()
    with TemporaryDirectory() as folder:
        model.fit(files, rows["label"]).save_pretrained(folder)
        stock = transformers.AutoModelForImageClassification.from_pretrained(folder).to(
            study.device
        )
        processor = AutoImageProcessor.from_pretrained(folder)

    @torch.inference_mode()
    def theirs(size: int, precision: str) -> np.ndarray:
        found = []
        with torch.autocast(stock.device.type, torch.bfloat16, precision == "bf16"):
            for start in range(0, len(files), size):
                images = [Picture(each).rgb() for each in files[start : start + size]]
                found.append(
                    stock(**processor(images, return_tensors="pt").to(stock.device)).logits
                )
        return torch.cat(found).float().softmax(dim=1).cpu().numpy()

    def ours(precision: str) -> np.ndarray:
        return model.set_params(predict_precision=precision).predict_proba(files)

    precisions = ["fp32", "bf16"][: 1 + has_bf16(stock.device)]
    sides: dict[str, dict[Any, Any]] = {
        "ours": {each: partial(ours, each) for each in precisions},
        "stock": {(n, p): partial(theirs, n, p) for n in _BATCH_SIZES for p in precisions},
    }
    difference = abs(theirs(8, "fp32") - ours("fp32")).max()
    best = {side: min(jobs, key=lambda key: _seconds(jobs[key])) for side, jobs in sides.items()}
    rounds = [
        [_seconds(sides[side][best[side]]) for side in sides] for _ in range(study.choose(1, 5))
    ]
    rates = len(files) / np.median(rounds, axis=0)
    return {
        "ours, images/s": rates[0],
        "stock, images/s": rates[1],
        "ratio": rates[0] / rates[1],
        "settings": best | {"n_images": len(files), "largest difference": float(difference)},
    }


def _files(study: Study, model: sd.ImageClassifier) -> dict[str, Any]:
    """Each file is an X-ray at 512 by 512 pixels, with a comment that makes it unique."""
    rows = load_images(study, "chest_xrays").sample(
        study.choose(40, 20_000), replace=True, random_state=0
    )
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.jpg") for number in range(len(rows))]
        for number, (path, cell) in enumerate(zip(paths, rows["image"], strict=True)):
            Picture(cell).rgb().resize((512, 512)).save(path, comment=str(number))
        given = model.set_params(image_size=study.choose(16, 96)), paths, rows["label"].to_numpy()
        peak = (
            _peak_of_all(*given)
            if study.preset == "smoke"
            else in_fresh_process(_peak_of_all, *given)
        )
    return {"peak MB": peak / 1e6, "settings": {"n_images": len(rows)}}


def _peak_of_all(model: sd.ImageClassifier, paths: list[Path], y: np.ndarray) -> int:
    find_shortcuts(model.fit(paths, y), paths, y, encoder=model, verbose=0)
    return peak_bytes()


def _embeddings(study: Study) -> dict[str, Any]:
    seconds, sizes = [], study.choose([200, 2000], [20_000, 200_000])
    for n_rows in sizes:
        X, y, _ = embedded(n_rows, 0.5, seed=0)
        proba, wide = trained_at(0.9, seed=0).predict_proba(X), np.tile(X, 12)
        job = partial(find_shortcuts, proba, wide, y, kinds="embedding", verbose=0)
        seconds.append(min(_seconds(job) for _ in range(study.choose(1, 3))))
    figures = {f"{n_rows:,} rows, s": each for n_rows, each in zip(sizes, seconds, strict=True)}
    return figures | {"ratio": seconds[1] / seconds[0], "settings": {"width": wide.shape[1]}}
