"""What the experiments on choices share: their main models, and the scores of a fitted one."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union
from sklearn.preprocessing import FunctionTransformer

import sklearn_drift as sd

from .models import TINY_BERT
from .runs import Study


def make_chooser(study: Study, main: str, seed: int, max_epochs: int) -> Any:
    if main == "linear":
        return sd.LinearChoice()
    if main == "linear+length":  # TF-IDF is normalised, which hides most of the length
        words = TfidfVectorizer(ngram_range=(1, 2))
        return sd.LinearChoice(make_union(words, FunctionTransformer(_log_length)))
    # The limit is the model's own, since cutting an answer short hides its length.
    return sd.BertChoice(
        TINY_BERT,
        max_epochs=study.choose(1, max_epochs),
        max_length=512,
        checkpoint_dir=study.cache / "checkpoints",
        device=study.device,
        random_state=seed,
        verbose=0,
    )


def credit(margin: np.ndarray) -> np.ndarray:
    """1 where the margin is positive. A tie gets a half, so that the options' order is no help."""
    return (np.sign(margin) + 1) / 2


def margins(scores: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
    """For rows of two options, the right one's score minus the other's."""
    return (scores[:, 1] - scores[:, 0]) * (2 * rows["label"].to_numpy(dtype=int) - 1)


def _log_length(texts: list[str]) -> np.ndarray:
    return np.log1p([[len(text)] for text in texts])
