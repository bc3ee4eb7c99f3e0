"""The features through which a bias model sees some suspects."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._base import all_or_nothing
from ...bias import BiasModel, BiasProduct, LinearChoice, OptionStyle
from ...feature_extraction import BiasedFeatureExtractor, ColumnsExtractor, TermsExtractor
from ..columns import Condition, Number, measured

# A suspect is kept as the fields of its conditions, so that pickles name no private class.
Stored = list[dict[str, Any]]


def conditions_of(suspect: Stored) -> list[Condition]:
    return [Condition(**fields) for fields in suspect]


def carriers(suspect: Stored, X: Any) -> np.ndarray:
    return np.logical_and.reduce([each.holds(measured(each, X)) for each in conditions_of(suspect)])


class _Readable(Stored):
    """A suspect that prints as its cues, for pages and model cards. It pickles as a plain list."""

    def __repr__(self) -> str:
        return f"<{' and '.join(map(_in_words, conditions_of(self)))}>"

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _in_words(condition: Condition) -> str:
    needs_place = condition.kind in ("words", "length") and condition.form != "texts"
    return ", ".join(condition.cues) + f" (in {condition.where})" * needs_place


def bias_model(suspects: list[Stored], are_choices: bool) -> Any:
    if not are_choices:
        return BiasModel(SuspectExtractor(list(map(_Readable, suspects))))
    first = [each for suspect in suspects if (each := conditions_of(suspect)[0]).form == "choices"]
    if not first:
        raise ValueError("All options of a row share these suspects, so no offset can remove them.")
    models: dict[str, Any] = {}
    if terms := [term for each in first for term in each.terms]:
        models["words"] = LinearChoice(TermsExtractor(terms))
    if styles := sorted({each.kind for each in first if not each.terms}):
        models["style"] = OptionStyle(styles)
    return BiasProduct(list(models.items())) if len(models) > 1 else models.popitem()[1]


# The output is sparse, which no frame can wrap.
class SuspectExtractor(BiasedFeatureExtractor, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Keep only some suspects. :meth:`Shortcuts.bias` makes it, inside a bias model.

    Each suspect gives a 0 or a 1. A theme adds one for each of its terms. A value or a range adds
    its whole column, and length, overlap and the properties of images add their amounts, since a
    model's lean on these seldom stops where the suspect does.

    Parameters
    ----------
    suspects : list
        The conditions of each suspect, as :meth:`Shortcuts.bias` passes them.

    Attributes
    ----------
    encoders_ : dict
        The fitted extractor of each suspect that adds features, by its position.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_drift.inspection import find_shortcuts
    >>> X = pd.DataFrame({"site": ["north", "south", "south"] * 40})
    >>> found = find_shortcuts(X["site"] == "north", X, verbose=0)
    >>> found.bias(0).extractor.fit(X).transform(X[:2]).toarray()
    array([[1., 1., 0.],
           [0., 0., 1.]])
    """

    def __init__(self, suspects: list[Stored]) -> None:
        self.suspects = suspects

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the categories and scales of the suspects' columns."""
        self.encoders_: dict[int, Any] = {}
        for number, suspect in enumerate(self.suspects):
            condition, *others = conditions_of(suspect)
            if condition.terms:
                self.encoders_[number] = TermsExtractor(condition.terms).fit([""])
            elif not others and condition.kind not in ("gap", "cluster"):
                encoder = ColumnsExtractor("cells", max_ids=0 if condition.is_range else None)
                self.encoders_[number] = encoder.fit(_cells(condition, X))
        return self

    def transform(self, X: Any) -> csr_array:
        """Return a sparse matrix of the features."""
        check_is_fitted(self)
        blocks = []
        for number, suspect in enumerate(self.suspects):
            condition, more = conditions_of(suspect)[0], []
            if number in self.encoders_:
                more.append(self.encoders_[number].transform(_cells(condition, X)))
            carries = more[0].sum(axis=1) > 0 if condition.terms else carriers(suspect, X)
            blocks += [csr_array(carries[:, None].astype(float)), *more]
        return hstack(blocks, format="csr")

    def _conditions(self) -> list[Condition]:
        """Those of all the suspects, which name their terms and columns."""
        return [each for suspect in self.suspects for each in conditions_of(suspect)]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.suspects = list(map(_Readable, self.suspects))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = True
        tags.input_tags.string = tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags


def _cells(condition: Condition, X: Any) -> pd.DataFrame:
    cells = Number.as_numbers(measured(condition, X))
    return pd.DataFrame(
        {"cells": np.log1p(cells) if condition.kind in ("length", "size") else cells}
    )
