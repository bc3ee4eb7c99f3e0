"""The two data sets of images, and the remedies that work on an encoder's features alone."""

import io
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import orth

import sklearn_drift as sd

from .data import find
from .runs import Study

ENCODERS = {"resnet": "microsoft/resnet-18", "dinov2": "facebook/dinov2-small"}
ARTEFACTS = ["dark_corner", "hair", "gel_border", "gel_bubble", "ruler", "ink", "patches"]


@cache
def load_images(study: Study, name: str) -> pd.DataFrame:
    if study.data is None and study.preset == "smoke":
        return _generated(name)
    table = pd.read_parquet(find(study, f"{name}.parquet")).query("split != 'spare'")
    return table.sample(200, random_state=0) if study.preset == "smoke" else table


def encoder_name(study: Study, encoder: str) -> str:
    """For smoke, a tiny ResNet with random weights."""
    if study.preset != "smoke":
        return ENCODERS[encoder]
    transformers: Any = import_module("transformers")

    if not (folder := study.cache / "tiny-resnet").exists():
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
        transformers.ResNetModel(config).save_pretrained(folder)
        transformers.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(folder)
    return str(folder)


def classifier(study: Study, encoder: str, seed: int, **settings: Any) -> sd.ImageClassifier:
    shared: dict[str, Any] = {"device": study.device, "memory": str(study.cache / "images")}
    shared |= {"max_epochs": 1} if study.preset == "smoke" else {}
    name = encoder_name(study, encoder)
    return sd.ImageClassifier(name, random_state=seed, verbose=0, **shared | settings)


def leace(features: np.ndarray, concept: np.ndarray) -> np.ndarray:
    """The matrix of the least change after which no linear model can read the concept.

    This is Belrose et al.'s closed form (2023): whiten, project out the cross-covariance, and undo
    the whitening.
    """
    centred, concept = (each - each.mean(axis=0) for each in (features.astype(float), concept))
    variances, axes = np.linalg.eigh(centred.T @ centred)
    kept = variances > 1e-10 * variances.max()
    axes, scales = axes[:, kept], np.sqrt(variances[kept])
    erased = orth((centred @ axes / scales).T @ concept)
    return np.eye(len(axes)) - (axes / scales) @ erased @ erased.T @ (axes * scales).T


def _generated(name: str) -> pd.DataFrame:
    """Noise whose brightness gives the attribute away, with the columns of a real data set."""
    from PIL import Image

    rng, n_rows = np.random.default_rng(0), 240
    split = rng.choice(["train", "val", "test"], n_rows, p=[0.5, 0.3, 0.2])
    ill = rng.random(n_rows) < 0.5
    marked = ill ^ (rng.random(n_rows) < np.where(split == "train", 0.25, 0.5))
    files = [io.BytesIO() for _ in range(n_rows)]
    for file, shade in zip(files, 100 * marked, strict=True):
        Image.fromarray(np.uint8(shade + rng.integers(99, size=(16, 16)))).save(file, "PNG")
    table = pd.DataFrame({"image": [file.getvalue() for file in files], "split": split})
    if name == "chest_xrays":
        label, site = np.where(ill, "pneumonia", "normal"), np.where(marked, "guangzhou", "nih")
        return table.assign(label=label, site=site, patient=np.arange(n_rows))
    table = table.assign(split=np.where(split == "val", "train", split), official_split=split)
    artefacts = {each: rng.integers(2, size=n_rows) for each in ARTEFACTS} | {"ruler": 1 * marked}
    return table.assign(label=np.where(ill, "melanoma", "benign"), **artefacts)
