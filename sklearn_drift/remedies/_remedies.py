"""The remedies that a search can try, and why one may not apply."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._bias_step import Shortcut, is_precomputed
from .._inner import Adapter, unwrapped
from .._predictions import is_estimator
from .._tables import as_table, select_columns
from .._validation import column_names
from ..algorithms import (
    ResidualFitClassifier,
    ReweightClassifier,
    ReweightRegressor,
    SubtractBiasClassifier,
)
from ..inspection.comparing import request_for
from ._data import Data
from ._eraser import ShortcutEraser

# From the simplest to the least simple.
NAMES = ("none", "erase", "reweight", "drift", "erase+reweight", "subtract")
ALONE, _ERASER, _BIAS = (
    "the model alone",
    "the eraser and the model",
    "the model and the bias model",
)
_READS = "It reads the shortcut, and blind=True."


@dataclass(frozen=True)
class Remedy:
    """One that has an ``estimator`` is tried. One that is ``skipped`` cannot be picked."""

    name: Any
    estimator: Any = None
    serving: str = ""
    skipped: str = ""
    is_ours: bool = True  # so that it can take the bias step of its fold

    @property
    def has_bias_step(self) -> bool:
        return self.is_ours and self.name not in ("none", "erase")


def is_fixed(main: Any) -> bool:
    """Whether the model is frozen, pretrained, a function or precomputed."""
    return is_precomputed(main) or Adapter.of(main).last.is_trained_already()


@dataclass
class Menu:
    """``settings`` are those that every algorithm gets."""

    bias: Any
    main: Any
    blind: bool
    data: Data
    settings: dict[str, Any]

    def remedies(self, asked: Any) -> list[Remedy]:
        """The first is "none", which is tried even if it cannot be picked."""
        if self.blind:
            self._check_can_be_blind()
        if isinstance(asked, Mapping):
            if "none" in asked or not all(map(is_estimator, asked.values())):
                raise ValueError('A dict of remedies must hold estimators, and none named "none".')
            found = [self._built_in("none", True), *(self._own(*each) for each in asked.items())]
        else:
            names = self._names(asked)
            found = [self._built_in(name, name in names) for name in NAMES]
        if all(each.skipped for each in found):
            reasons = " ".join(f"{each.name}: {each.skipped}" for each in found)
            raise ValueError(f"No remedy is left to pick. {reasons}")
        return found

    def _names(self, asked: Any) -> list[str]:
        if asked is None:
            return [name for name in NAMES if name != "subtract" or is_fixed(self.main)]
        names = [asked] if isinstance(asked, str) or not np.iterable(asked) else list(asked)
        if not all(isinstance(name, str) and name in NAMES for name in names):
            raise ValueError(f"remedies must list some of {NAMES}, or be a dict, not {asked!r}.")
        return names

    @cached_property
    def _shortcut(self) -> Shortcut:
        return Shortcut.of(self.bias)

    @cached_property
    def _is_unread(self) -> bool:
        """Whether the shortcut is some columns, and the model reads only the images beside them."""
        model, shortcut = Adapter.of(self.main).thawed, self._shortcut
        is_columns = shortcut.columns and not (shortcut.terms or shortcut.others)
        return bool(is_columns and getattr(model, "_reads_only_images", False))

    def _built_in(self, name: str, is_asked: bool) -> Remedy:
        erases, subtracts = name.startswith("erase"), name == "subtract"
        serving = _ERASER if erases else _BIAS if subtracts else ALONE
        is_outside = (self.data.X_bias is not None or self._is_unread) and not subtracts
        skipped = _READS * (self.blind and not erases and not is_outside)
        if not is_asked and not skipped:
            skipped = (
                "It needs the bias model on the server. " * subtracts + "It was not asked for."
            )
        if name == "none":
            return Remedy(name, self.main, serving, skipped)
        if skipped := skipped or (erases and self._cannot_erase()) or self._cannot_fit(name):
            return Remedy(name, None, serving, skipped)
        return self._checked(Remedy(name, self._estimator(name), serving))

    def _estimator(self, name: str) -> Any:
        main = self.main
        if name.startswith("erase"):
            main = Pipeline([("eraser", ShortcutEraser(self.bias)), ("main", main)])
        if name == "erase":
            return main
        if name == "drift":
            return ResidualFitClassifier(self.bias, main, **self.settings)
        if name == "subtract":
            return SubtractBiasClassifier(self.bias, main, **self.settings)
        if self.data.rows.target.is_continuous:
            return ReweightRegressor(self.bias, main, **self.settings)
        return ReweightClassifier(self.bias, main, weighting="inverse", **self.settings)

    def _cannot_erase(self) -> str:
        if is_precomputed(self.main):
            return "It needs the model, and only its predictions were given."
        if self.data.X_bias is not None:
            return "The shortcut was given as X_bias, apart from the rows."
        if self._is_unread:
            return "The model reads only the images, so erasing a column changes nothing."
        return "" if self._shortcut.is_erasable else "The bias model names no terms or columns."

    def _cannot_fit(self, name: str) -> str:
        target = self.data.rows.target
        if name == "erase":
            return ""
        if target.is_continuous and name in ("drift", "subtract"):
            return "It cannot take a continuous target."
        if name == "subtract":
            if target.has_options and is_precomputed(self.bias) and is_fixed(self.main):
                return "For choices, it needs the bias model itself."
            has_proba = not is_estimator(self.main) or hasattr(self.main, "predict_proba")
            return "" if has_proba else "The model gives no probabilities."
        if is_fixed(self.main):
            return "It needs training, and the model is used as it is."
        main = Adapter.of(self.main)
        if name == "drift":
            return "" if main.takes("offset") else f"{main.last.name} takes no offset."
        if target.is_multi_label:
            return "A row has one weight, and each of its labels would need its own."
        return "" if main.takes("sample_weight") else f"{main.last.name} takes no sample_weight."

    def _own(self, name: Any, estimator: Any) -> Remedy:
        first, last = unwrapped(estimator, first=True), unwrapped(estimator)
        if isinstance(first, ReweightClassifier | ReweightRegressor | ResidualFitClassifier):
            first = unwrapped(first.main, first=True)
        reads_bias = isinstance(last, SubtractBiasClassifier) or getattr(last, "bias_weight", None)
        erases = isinstance(first, ShortcutEraser)
        serving = _BIAS if reads_bias else _ERASER if erases else ALONE
        is_erased = erases and Shortcut.of(first.bias) == self._shortcut
        if self.blind and (reads_bias or not (is_erased or self.data.X_bias is not None)):
            why = "It may read the shortcut, and blind=True. Start it with ShortcutEraser(bias)."
            return Remedy(name, None, serving, why, is_ours=False)
        return self._checked(Remedy(name, estimator, serving, is_ours=False))

    def _checked(self, remedy: Remedy) -> Remedy:
        """Skip what ``fit`` would refuse, so that the fits can be counted first."""
        if remedy.is_ours and is_fixed(self.main):
            return remedy
        try:
            Adapter.of(remedy.estimator).check(request(remedy.estimator, self.data))
        except ValueError as error:
            return replace(remedy, estimator=None, skipped=str(error))
        return remedy

    def _check_can_be_blind(self) -> None:
        X, X_bias = self.data.rows.X, self.data.X_bias
        if is_precomputed(self.main):
            raise ValueError("blind=True needs the model: its predictions have read the shortcut.")
        if self._shortcut.others and (X_bias is None or is_precomputed(self.bias)):
            raise ValueError(
                f"blind=True must erase the whole shortcut, and cannot erase "
                f"{self._shortcut.others[0]}. Give a bias model of terms or columns."
            )
        if X_bias is not None and (copies := _shared_columns(X, X_bias)):
            raise ValueError(
                f"With blind=True, X must not hold what X_bias does, and it has the column "
                f"{copies[0]!r}. Drop that; or name it in ColumnsOnly, and pass no X_bias."
            )


def request(estimator: Any, data: Data) -> Any:
    """``X_bias`` and the groups go only to an estimator that takes them."""
    given = {"sample_weight": data.rows.weight, "X_bias": data.X_bias, "groups": data.groups}
    params = {name: value for name, value in given.items() if value is not None}
    return request_for(None, {None: estimator}, data.rows, params)


def _shared_columns(X: Any, X_bias: Any) -> list[Any]:
    """The columns of ``X`` that have the name, or all the values, of one of ``X_bias``."""
    ours, theirs = dict(_columns(X)), dict(_columns(X_bias))
    return [
        key
        for key, cells in ours.items()
        if (isinstance(key, str) and key in theirs)
        or any(np.array_equal(cells, other) for other in theirs.values())
    ]


def _columns(X: Any) -> Any:
    """Each column's values as codes in sorted order, so that a recoded copy is found too."""
    if getattr(X, "ndim", 2) > 2 or hasattr(X, "tocsr"):
        return
    table = as_table(X)
    keys = column_names(table) or list(range(table.shape[1]))
    for key, cells in select_columns(table, keys).items():
        if np.ndim(cells.iloc[0]) < 2:  # not images
            yield key, cells.astype(str).factorize()[0] if _repeats(cells) else cells.to_numpy()


def _repeats(cells: Any) -> bool:
    return 1 < cells.astype(str).nunique() <= len(cells) / 10
