"""Checks of labels, weights, offsets and settings, made before any training."""

import sys
import warnings
from collections import Counter
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.utils import (
    _safe_indexing,
    assert_all_finite,
    check_array,
    check_random_state,
    check_scalar,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets


def n_rows(X: Any, name: str = "X") -> int:
    """Count the rows of ``X`` without looking inside them."""
    if isinstance(X, str | bytes):
        raise ValueError(
            f'{name} is a single string. Pass a list of rows, such as ["a text", ...] or '
            '[("a premise", "a hypothesis"), ...].'
        )
    if getattr(X, "shape", None):
        return X.shape[0]
    if isinstance(X, dict):
        raise ValueError(
            f"{name} is a dict, which scikit-learn cannot split into rows. Pass "
            f"pandas.DataFrame({name}), or skorch.helper.SliceDict(**{name}) for a skorch net."
        )
    if hasattr(X, "__len__"):
        return len(X)
    if hasattr(X, "__array__"):
        return len(np.asarray(X))
    raise ValueError(f"{name} must be a list, an array or a frame of rows, not {type(X).__name__}.")


def refuse_torch_dataset(X: Any) -> None:
    """Its items may hold labels, or be random, and it cannot be split into folds."""
    if isinstance(X, getattr(sys.modules.get("torch.utils.data"), "Dataset", ())):
        raise ValueError(
            "X is a torch Dataset, which cannot be split into rows. For ImageClassifier, pass the "
            "images or their paths, as in [path for path, _ in folder.samples]. For a skorch net, "
            "pass skorch.helper.SliceDataset(dataset), or the tensor of inputs."
        )


def column_names(X: Any) -> list[Any] | None:
    """The columns of a pandas, polars, Arrow or Hugging Face table; None for anything else."""
    for attribute in ("column_names", "columns"):
        if hasattr(type(X), attribute):
            return list(getattr(X, attribute))
    return None


def in_order(X: Any, columns: list[Any] | None) -> Any:
    """If ``X`` has these columns in another order, put them back: some models go by position."""
    names = column_names(X)
    if names is None or columns is None or names == columns or Counter(names) != Counter(columns):
        return X
    if hasattr(X, "select_columns"):  # a Hugging Face data set
        return X.select_columns(columns)
    return nw.from_native(X, eager_only=True)[:, list(map(names.index, columns))].to_native()


def as_list(values: Any) -> list[Any]:
    """A column's cells as Python objects, whichever library holds them."""
    for method in ("tolist", "to_pylist", "to_list"):
        if hasattr(values, method):
            return getattr(values, method)()
    return list(values)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Select rows by position, keeping the type of ``X`` where it can be indexed."""
    refuse_torch_dataset(X)
    if hasattr(type(X), "features") and hasattr(X, "select"):  # a Hugging Face data set
        return X.select(rows)
    if hasattr(X, "tocsr") and X.format not in ("csr", "csc"):
        X = X.tocsr()
    elif not hasattr(X, "__getitem__"):
        X = np.asarray(X)
    return _safe_indexing(X, rows)


def check_same_length(n_samples: int, values: Any, name: str, of: str = "X") -> None:
    if n_rows(values, name) != n_samples:
        raise ValueError(
            f"{of} and {name} have inconsistent numbers of samples: "
            f"{of} has {n_samples} rows and {name} has {n_rows(values)}."
        )


def check_labels(y: Any, n_samples: int, name: str = "y", of: str = "X") -> np.ndarray:
    """Return ``y`` as a 1-D array with one label, of one type, for each row."""
    labels = as_labels(y, n_samples, name, of)
    check_classification_targets(labels)
    if _marks_missing_labels(labels, y):
        raise ValueError(
            f"{name} holds -1, which Hugging Face gives to rows with no gold label. Drop those "
            "rows; or, if it is a class, give it another label."
        )
    return labels


def _marks_missing_labels(labels: np.ndarray, given: Any) -> bool:
    """Whether -1 stands beside 0, 1, 2, ... Among -1, 0 and 1 it is often a true class."""
    if labels.dtype.kind not in "if" or not (share := (labels == -1).sum() / max(len(labels), 1)):
        return False
    if hasattr(getattr(given, "features", None), "names"):  # a Hugging Face ClassLabel
        return True
    others = np.unique(labels[labels != -1]).tolist()
    return others == list(range(len(others))) and len(others) >= (2 if share < 0.05 else 3)


def check_known_labels(y: np.ndarray, classes: Any) -> None:
    """Refuse gold labels that respell a class or negate one. Others are errors, with a warning."""
    known = np.asarray(classes).tolist()
    if not (unknown := sorted(set(y.tolist()).difference(known))):
        return
    found = f"The gold labels {unknown!r:.200} are not among the predicted, {known!r:.200}"
    spellings = {each for label in map(folded, known) for each in (label, *opposites(label))}
    if spellings.intersection(map(folded, unknown)):
        raise ValueError(
            f"{found}. Map the labels of one side to the other's, as label_map does for a "
            "transformer. For HANS, use hans_report."
        )
    warnings.warn(f"{found}, so all their rows count as errors.", stacklevel=4)


def unmatched(gold: np.ndarray, predicted: np.ndarray, source: str = "y_pred") -> ValueError:
    ours, theirs = (pd.unique(each).tolist() for each in (gold, predicted))
    return ValueError(
        f"{source} has the labels {theirs!r:.200}, which cannot be matched to the gold labels, "
        f"{ours!r:.200}. Name them alike, as label_map does for a transformer."
    )


def opposites(label: Any) -> set[str]:
    """The names, such as "non-entailment", that stand for every class but this one."""
    return {f"{prefix}{mark}{label}" for prefix in ("non", "not") for mark in "-_ "}


def folded(label: Any) -> str:
    return str(label).strip().casefold()


def as_labels(y: Any, n_samples: int, name: str, of: str) -> np.ndarray:
    if y is None:
        raise ValueError(f"fit requires {name} to be passed, but the target {name} is None.")
    # numpy would turn a NaN in a list of names into the label "nan".
    cells = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    cells = column_or_1d(cells, warn=True)
    check_same_length(n_samples, cells, name, of)
    missing = np.flatnonzero(pd.isna(cells))
    if len(missing):
        raise ValueError(
            f"Input {name} contains NaN: the label of row {missing[0]} is missing "
            f"({len(missing)} in all). Drop the rows that have no label."
        )
    if cells.dtype == object:
        named = np.array([isinstance(cell, str) for cell in cells])
        if named.any() and not named.all():
            raise ValueError(
                f"{name} mixes names and numbers: row {named.argmax()} is "
                f"{cells[named.argmax()]!r} and row {named.argmin()} is {cells[named.argmin()]!r}."
            )
        if not named.any():
            cells = np.array(cells.tolist())
    if cells.dtype.kind == "f":
        assert_all_finite(cells, input_name=name)
    return cells


def check_classes(y: np.ndarray) -> np.ndarray:
    """Return the sorted classes of ``y``, of which training needs two."""
    classes = np.unique(y)
    if len(classes) == 0:
        raise ValueError("There is nothing to fit: X has 0 samples.")
    if len(classes) == 1:
        raise ValueError(
            f"Training needs at least two classes, but y has one class: {classes.tolist()[0]!r}."
        )
    return classes


def encode_labels(y: np.ndarray, classes: np.ndarray, name: str = "y") -> np.ndarray:
    """Return the position in ``classes`` of each label."""
    is_coded = y.dtype.kind == classes.dtype.kind == "i" and (classes == range(len(classes))).all()
    if is_coded and len(y) and y.min() >= 0 and y.max() < len(classes):
        return y.astype(np.int64)  # solvers ask in each iteration
    positions = {label: position for position, label in enumerate(classes.tolist())}
    try:
        return np.array([positions[label] for label in y.tolist()], dtype=np.int64)
    except KeyError as unknown:
        raise ValueError(
            f"{name} has the label {unknown}, which is not among the classes {classes.tolist()}."
        ) from None


def check_weights(weights: Any, n_samples: int, name: str = "sample_weight") -> np.ndarray | None:
    if weights is None:
        return None
    if isinstance(weights, Real):
        weights = np.full(n_samples, weights)
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name=name)
    if weights.shape != (n_samples,):
        raise ValueError(f"{name} has shape {weights.shape}, expected ({n_samples},).")
    if (weights < 0).any():
        raise ValueError(f"Negative values in {name}: row {weights.argmin()} is {weights.min()}.")
    if not weights.any():
        raise ValueError(f"{name} is zero in every row; at least one weight must be non-zero.")
    return weights


def check_groups(groups: Any, n_samples: int, name: str = "groups", of: str = "X") -> np.ndarray:
    check_same_length(n_samples, groups, name, of)
    groups = np.asarray(groups, dtype=object)
    if groups.shape[1:] not in [(), (1,)]:
        raise ValueError(f"{name} must hold one value a row, but has shape {groups.shape}.")
    groups = groups.ravel()
    if not all(map(pd.api.types.is_hashable, groups)):
        raise ValueError(f"{name} must hold one value a row, such as a name, and not a list.")
    if (missing := pd.isna(groups)).any():
        raise ValueError(f"Row {missing.argmax()} of {name} is missing. Drop it, or name it.")
    return groups


def group_codes(groups: Any, n_samples: int) -> np.ndarray | None:
    """Return each row's group as 0, 1, 2, ..., in sorted order."""
    return None if groups is None else pd.factorize(check_groups(groups, n_samples), sort=True)[0]


def check_number(
    value: Any,
    name: str,
    low: float | None = None,
    high: float | None = None,
    closed: str = "both",
) -> None:
    """Refuse a setting that is not a finite number within the bounds. ``high`` needs ``low``."""
    if isinstance(value, Real) and not np.isfinite(float(value)):
        raise ValueError(f"{name} must be finite, not {value}.")
    if high is None:  # scikit-learn refuses to include a bound that is absent
        closed = "neither" if low is None or closed == "neither" else "left"
    check_scalar(value, name, Real, min_val=low, max_val=high, include_boundaries=closed)


def check_max_weight(max_weight: float) -> None:
    if max_weight != np.inf:
        check_number(max_weight, "max_weight", 1)


def check_count(value: Any, name: str, low: int = 1) -> None:
    """Refuse a setting that is not an integer of at least ``low``."""
    check_scalar(value, name, Integral, min_val=low, include_boundaries="left")


def draw_seed(random_state: Any) -> int | None:
    """Turn ``random_state`` into an integer, leaving None, and the global generator, alone."""
    if random_state is None:
        return None
    generator = check_random_state(random_state)
    return int(random_state if isinstance(random_state, Integral) else generator.randint(2**31))


def own_generator(seed: int | None) -> np.random.Generator:
    """Not ``default_rng(seed)``, whose very numbers may have made the user's labels."""
    return np.random.default_rng(seed or 0).spawn(1)[0]
