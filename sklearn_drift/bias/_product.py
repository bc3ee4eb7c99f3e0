"""Several biases as one."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Bunch, Tags

from .._inner import predict_aligned
from .._rows import Rows
from .._targets import Classes, Labels, Options
from .._validation import n_rows
from ._base import BiasClassifier, check_inner, fit_clone, input_tags
from ._model import as_bias_model


class BiasProduct(MetaEstimatorMixin, BiasClassifier):
    """Multiply the probabilities of several bias models, counting the class frequencies once.

    With frequencies ``prior``, the result is proportional to ``prior * prod(b / prior)``. That is
    exact for shortcuts that are independent given the label, and overconfident for ones that
    say the same thing twice.

    Parameters
    ----------
    biases : list of (str, bias model)
        Each is a classifier with ``predict_proba``, a frozen one, or a
        :class:`BiasedFeatureExtractor`, and gets all of ``X``. Its parameters are reached as
        ``name__parameter``.

    Attributes
    ----------
    named_biases_ : Bunch
        The fitted bias models, by name.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    Examples
    --------
    >>> from sklearn_drift import BiasProduct, HypothesisOnly, WordOverlap
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> X, y = make_biased_nli(200, random_state=0)
    >>> bias = BiasProduct([("words", HypothesisOnly()), ("overlap", WordOverlap())]).fit(X, y)
    >>> bias.predict([("The car is hot.", "Clearly the car is hot.")])
    array(['entailment'], dtype=object)
    """

    _kinds = (Classes, Labels, Options)

    def __init__(self, biases: Sequence[tuple[str, Any]]) -> None:
        self.biases = biases

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters; with ``deep``, also each bias model and its own, by name."""
        params = super().get_params(deep=False)
        for name, bias in self._named().items() if deep else ():
            params[name] = bias
            if hasattr(bias, "get_params") and not isinstance(bias, type):
                params |= {f"{name}__{key}": value for key, value in bias.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A bias model's name replaces it, and ``name__parameter`` changes it."""
        self.biases = params.pop("biases", self.biases)
        replaced = {name: params.pop(name) for name in self._named() if name in params}
        if replaced:
            self.biases = [(name, replaced.get(name, bias)) for name, bias in self.biases]
        return super().set_params(**params)

    def _named(self) -> dict[str, Any]:
        """The bias models by name, or nothing if ``biases`` is malformed, which fit reports."""
        well_formed = isinstance(self.biases, list | tuple) and all(
            isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[0], str)
            for entry in self.biases
        )
        return dict(self.biases) if well_formed else {}

    def _check_before_fit(self, train: Rows, validation: Rows | None = None) -> None:
        named = self._named()
        if not named:
            raise ValueError(
                'biases must list (name, bias model) pairs, such as [("words", HypothesisOnly())], '
                f"not {self.biases!r}."
            )
        if len(named) < len(self.biases) or any("__" in n or n == "biases" for n in named):
            raise ValueError(
                "The names in biases must differ, hold no '__' and not be 'biases', but are "
                f"{[name for name, _ in self.biases]}."
            )
        for bias in named.values():
            check_inner(as_bias_model(bias), train)

    def _fit(self, train: Rows, seed: int | None) -> None:
        self.named_biases_ = Bunch()
        for name, bias in self.biases:
            self.named_biases_[name] = fit_clone(as_bias_model(bias), train, seed)

    def _predict_proba(self, X: Any) -> np.ndarray:
        target = self._target.on(X)
        baseline = target.baseline(self._frequencies, n_rows(X))
        raw = target.link(baseline)
        for bias in self.named_biases_.values():
            proba = predict_aligned(bias, X, target, self._frequencies)
            raw = raw + target.offsets(proba) - target.offsets(baseline)
        if self._target.one_class_a_row:
            raw[:, self._frequencies == 0] = -np.inf
        return target.floor(target.inverse(raw))

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the first bias model was fitted on."""
        return next(iter(self.named_biases_.values())).n_features_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = [input_tags(bias) for bias in self._named().values()]
        for tag in ("two_d_array", "sparse", "allow_nan", "string", "categorical"):
            setattr(tags.input_tags, tag, all(getattr(each, tag) for each in inner))
        return tags
