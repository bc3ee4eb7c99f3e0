"""The public data sets, downloaded once and then read from the cache."""

import hashlib
import os
from functools import partial
from pathlib import Path
from typing import Any

from ._download import Cache, extract
from ._load import load_nli

_SNLI_URL = (
    "https://huggingface.co/datasets/stanfordnlp/snli/resolve/"
    "cdb5c3d5eed6ead6e5a341c8e56e669bb666725b/plain_text"
)
_SNLI_LABELS = ("entailment", "neutral", "contradiction")
_MNLI_URL = "https://cims.nyu.edu/~sbowman/multinli/multinli_1.0.zip"
_MNLI_MD5 = "0f70aaf66293b3c088a864891db51353"
_HANS_URL = (
    "https://raw.githubusercontent.com/tommccoy1/hans/"
    "7299f6f657089ce06a0f98e7e81f8d0f5b7741ce/heuristics_evaluation_set.txt"
)
_HANS_SHA256 = "c55b62feef9913070e88f38938dc2492018c945ac81f70139346472494124e79"

# The authors say "dev" and Hugging Face "validation"; each maps to the name in the files.
_SNLI_SPLITS = {"train": "train", "dev": "validation", "validation": "validation", "test": "test"}
_MNLI_SPLITS = {name: name for name in ("train", "dev_matched", "dev_mismatched")}
_MNLI_SPLITS |= {"validation_matched": "dev_matched", "validation_mismatched": "dev_mismatched"}


def fetch_snli(
    split: str = "train",
    *,
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
    return_X_y: bool = False,
    n_retries: int = 3,
    delay: float = 1.0,
) -> Any:
    """Load SNLI (Bowman, Angeli, Potts and Manning, 2015), downloading it if need be.

    Parameters
    ----------
    split : {"train", "dev", "test"}, default="train"
        The part to load. "validation" is the same as "dev".
    data_home : str or path-like, default=None
        The cache, under which ``sklearn_drift/`` is used. None is scikit-learn's:
        ``SCIKIT_LEARN_DATA``, or ``~/scikit_learn_data``.
    download_if_missing : bool, default=True
        If False, raise OSError where the data is not cached.
    return_X_y : bool, default=False
        Return ``(data, target)`` in place of a Bunch.
    n_retries : int, default=3
        How often a failed download is tried again.
    delay : float, default=1.0
        The seconds to wait before each retry.

    Returns
    -------
    Bunch
        As from :func:`load_nli`. The labels are "contradiction", "entailment" and "neutral".

    Examples
    --------
    >>> from sklearn_drift.datasets import fetch_snli
    >>> X, y = fetch_snli("dev", return_X_y=True)  # doctest: +SKIP
    """
    name = f"{_file_split(split, _SNLI_SPLITS)}-00000-of-00001.parquet"
    cache = Cache(data_home, download_if_missing, n_retries, delay)
    path = cache.fetch(f"{_SNLI_URL}/{name}", f"snli/{name}", verify=load_nli)
    return _load_cached(path, label_names=_SNLI_LABELS, return_X_y=return_X_y)


def fetch_mnli(
    split: str = "train",
    *,
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
    return_X_y: bool = False,
    n_retries: int = 3,
    delay: float = 1.0,
) -> Any:
    """Load MultiNLI (Williams, Nangia and Bowman, 2018), downloading it if need be.

    Parameters
    ----------
    split : {"train", "dev_matched", "dev_mismatched"}, default="train"
        The part to load. "validation" may stand for "dev". One download holds all three.
    data_home, download_if_missing, return_X_y, n_retries, delay
        As in :func:`fetch_snli`.

    Returns
    -------
    Bunch
        As from :func:`load_nli`, with ``genre`` in ``frame``. The labels are "contradiction",
        "entailment" and "neutral".

    Examples
    --------
    >>> from sklearn_drift.datasets import fetch_mnli
    >>> genres = fetch_mnli("dev_matched").frame["genre"]  # doctest: +SKIP
    """
    name = f"multinli_1.0_{_file_split(split, _MNLI_SPLITS)}.jsonl"
    cache = Cache(data_home, download_if_missing, n_retries, delay)
    path = cache.path(f"mnli/{name}")
    if not path.exists():
        verify = partial(_check_digest, "MD5", _MNLI_MD5)
        extract(
            cache.fetch(_MNLI_URL, "mnli/multinli_1.0.zip", verify), f"multinli_1.0/{name}", path
        )
    return _load_cached(path, return_X_y=return_X_y)


def fetch_hans(
    *,
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
    return_X_y: bool = False,
    n_retries: int = 3,
    delay: float = 1.0,
) -> Any:
    """Load the HANS evaluation set (McCoy, Pavlick and Linzen, 2019), downloading it if need be.

    Parameters
    ----------
    data_home, download_if_missing, return_X_y, n_retries, delay
        As in :func:`fetch_snli`.

    Returns
    -------
    Bunch
        As from :func:`load_nli`, with ``heuristic`` and ``subcase`` in ``frame``. The labels are
        "entailment" and "non-entailment".

    Examples
    --------
    >>> from sklearn_drift.datasets import fetch_hans
    >>> heuristics = fetch_hans().frame["heuristic"]  # doctest: +SKIP
    """
    cache = Cache(data_home, download_if_missing, n_retries, delay)
    verify = partial(_check_digest, "SHA256", _HANS_SHA256)
    path = cache.fetch(_HANS_URL, "hans/heuristics_evaluation_set.txt", verify)
    return _load_cached(path, return_X_y=return_X_y)


def _file_split(split: str, splits: dict[str, str]) -> str:
    if split not in splits:
        raise ValueError(f"split must be one of {list(splits)}, not {split!r}.")
    return splits[split]


def _check_digest(algorithm: str, expected: str, path: Path) -> None:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, hashlib.new(algorithm, usedforsecurity=False).copy)
    if digest.hexdigest() != expected:
        raise ValueError(f"its {algorithm} checksum is {digest.hexdigest()}, not {expected}.")


def _load_cached(path: Path, **options: Any) -> Any:
    try:
        return load_nli(path, **options)
    except ValueError as error:
        raise OSError(f"The cached file is damaged. Delete it and fetch again. {error}") from error
