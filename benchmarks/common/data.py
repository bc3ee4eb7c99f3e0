"""Finding each data set in the folder that ``--data`` names."""

from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sklearn_drift.datasets import load_nli, load_texts, make_biased_nli

from .runs import Study

# A data set is NAME.jsonl.gz, or its official file, anywhere under the folder.
_OFFICIAL_FILES = {
    "snli_train": "snli_1.0_train.jsonl",
    "snli_dev": "snli_1.0_dev.jsonl",
    "snli_test": "snli_1.0_test.jsonl",
    "snli_test_hard": "snli_1.0_test_hard.jsonl",
    "mnli_train": "multinli_1.0_train.jsonl",
    "mnli_dev_matched": "multinli_1.0_dev_matched.jsonl",
    "hans_eval": "heuristics_evaluation_set.txt",
    "stress_antonym_matched": "multinli_0.9_antonym_matched.jsonl",
    "stress_numerical": "multinli_0.9_quant_hard.jsonl",
}
_SMOKE_ROWS = 120

Data = tuple[pd.DataFrame, np.ndarray]


def load(study: Study, name: str) -> Data:
    """Return a frame, which has premise and hypothesis among its columns, and the labels."""
    if study.data is None and study.preset == "smoke":
        return _generated(name)
    official = [_OFFICIAL_FILES[name]] if name in _OFFICIAL_FILES else []
    X, y = _read(find(study, f"{name}.jsonl.gz", *official))
    if study.preset == "smoke":
        rows = np.linspace(0, len(y) - 1, min(_SMOKE_ROWS, len(y))).astype(int)
        return X.iloc[rows].reset_index(drop=True), y[rows]
    n_rows = study.rows if name.endswith("_train") else None
    return X[:n_rows], y[:n_rows]


def load_mnli_train(study: Study) -> Data:
    """MultiNLI's training pairs. The ``cpu`` preset has two samples of them, and joins both."""
    names = study.choose(["mnli_train"], ["mnli_train", "mnli_train_more"], ["mnli_train"])
    frames, labels = zip(*(load(study, name) for name in names), strict=True)
    return pd.concat(frames, ignore_index=True), np.concatenate(labels)


def load_pairs(study: Study, name: str, n_rows: int) -> tuple[list[tuple[str, str]], np.ndarray]:
    """The first rows as tuples, and their labels as integers, which any peer can take."""
    X, y = load(study, name)
    pairs = list(zip(X["premise"][:n_rows], X["hypothesis"][:n_rows], strict=True))
    return pairs, np.unique(y, return_inverse=True)[1][:n_rows]


def load_table(study: Study, name: str) -> pd.DataFrame:
    """Return every column of a data set of single texts, or of a table."""
    if study.data is None and study.preset == "smoke":
        return _generated_table(name)
    path = find(study, f"{name}.jsonl.gz", f"{name}.csv.gz")
    table = pd.read_csv(path) if ".csv" in path.suffixes else load_texts(path).frame
    return (
        table.sample(10 * _SMOKE_ROWS, replace=True, random_state=0)
        if study.preset == "smoke"
        else table
    )


def load_records(study: Study, name: str) -> pd.DataFrame:
    """Return every column of a data set of choices, or of several labels a row."""
    if study.data is None and study.preset == "smoke":
        return _generated_records(name)
    table = pd.read_json(find(study, f"{name}.jsonl.gz"), lines=True)
    if study.preset == "smoke" and len(table) > 5 * _SMOKE_ROWS:
        return table.sample(5 * _SMOKE_ROWS, random_state=0, ignore_index=True)
    return table


def find(study: Study, *names: str) -> Path:
    if study.data is None:
        raise SystemExit(f"Pass --data FOLDER, a folder that holds {' or '.join(names)}.")
    for name in names:
        for path in sorted(study.data.rglob(name)):
            return path
    raise SystemExit(f"Found no {' or '.join(names)} under {study.data}.")


@cache
def _read(path: Path) -> Data:
    loaded = load_nli(path)
    return loaded.frame, loaded.target


def _generated(name: str) -> Data:
    rate = 0.5 if name.endswith("_train") else 0
    X, y = make_biased_nli(_SMOKE_ROWS, bias_rate=rate, random_state=len(name))
    if name.startswith("fever"):
        return X[y != "neutral"], y[y != "neutral"]
    if name != "hans_eval":
        return X, y
    heuristic = np.resize(["lexical_overlap", "subsequence", "constituent"], len(y))
    two_way = np.where(y == "entailment", y, "non-entailment")
    return X.assign(heuristic=heuristic, subcase=heuristic), two_way


def _generated_table(name: str) -> pd.DataFrame:
    """Random rows with the columns of a real data set."""
    rng, n_rows = np.random.default_rng(0), 2 * _SMOKE_ROWS
    texts = {
        "text": ["women like war films", "a dull film"],
        "label": ["hateful", "non-hateful"],
        "version": ["original", "revised"],
        "split": ["train", "test"],
        "functionality": ["one", "other"],
        "post_id": range(50),
    }
    tables: dict[str, Any] = {
        "adult": {"age": range(20, 60), "sex": ["Male", "Female"], "income": [">50K", "<=50K"]}
        | {"fnlwgt": [1], "split": texts["split"]},
        "heart_four_sites": {
            "age": range(20, 60),
            "site": list("abcd"),
            "num": [0],
            "disease": [0, 1],
        },
        "openneuro_thickness": {"sub_id": [0], "age": np.arange(6.5, 60), "site": list("abcd")}
        | {"thickness": [2.4, 2.6]},
    }
    columns = tables.get(name, texts).items()
    return pd.DataFrame({column: rng.choice(values, n_rows) for column, values in columns})


def _generated_records(name: str) -> pd.DataFrame:
    """Random rows with the columns of a real data set that has lists in its cells."""
    if name == "identity_terms":
        return pd.DataFrame({"term": ["young", "old"]})
    texts = ["an old film", "a young cast", "not a dull film", "fine", "a very long war"]
    pairs = [list(each) for each in permutations(texts, 2)]
    columns: dict[str, Any] = {
        **dict.fromkeys(["text", "prompt", "claim", "reason"], texts),
        **dict.fromkeys(["chosen", "rejected"], (texts[:3], texts[2:])),
        **dict.fromkeys(["topic", "question_id", "debate"], range(9)),
        "labels": [[], ["toxic"], ["toxic", "identity_hate"]],
        "options": pairs,
        "label": ["toxic", "not_toxic"] if name == "identity_templates" else [0, 1],
        "split": ["train", "dev", "test"],
        "group": ["natural", "adversarial"],
        "domain": ["chat"],
    }
    rng, n_rows = np.random.default_rng(0), _SMOKE_ROWS // (10 if name == "rmbench" else 1)
    return pd.DataFrame(
        {
            column: [values[each] for each in rng.integers(len(values), size=n_rows)]
            for column, values in columns.items()
        }
    )


def sample(data: Data, n_rows: int | None) -> Data:
    """Some rows, or with None all. A smaller sample is part of every larger one."""
    X, y = data
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    return X.iloc[rows], y[rows]
