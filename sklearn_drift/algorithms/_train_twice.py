"""Train again, with more weight on the rows that a first model got wrong."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from .._base import all_or_nothing
from .._inner import Adapter, Request
from .._targets import other_labels
from .._validation import check_number, column_names, draw_seed
from ..exceptions import BiasModelWarning
from ._main_model import MainClassifier, check_role


class JustTrainTwiceClassifier(MainClassifier):
    """Upweight the training errors of a first model (Liu et al., 2021). It needs no named shortcut.

    A model that is trained briefly learns the shortcut first, so it errs where the shortcut fails.
    It also errs on wrong labels and hard rows, and those gain weight too.

    Parameters
    ----------
    first : classifier, default=None
        Too brief or too small to memorise the rows. None is a clone of ``main``. A
        :class:`~sklearn.frozen.FrozenEstimator` is used as it is.
    main : classifier, default=None
        Any that takes ``sample_weight``. None is ``BertNLI()``.
    upweight : float, default=5.0
        The weight of an error, against 1 for any other row. The authors' code appends each error
        ``up_weight`` times, so their 4 is 5 here.
    random_state : int, RandomState or None, default=None
        Seeds each model whose own seed is None. Left at None, the first still takes a fixed seed.

    Attributes
    ----------
    first_, main_ : classifier
        The fitted models.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    errors_ : ndarray of shape (n_samples,)
        True for the training rows that the first model got wrong.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_drift import JustTrainTwiceClassifier
    >>> X, y = [[0], [0], [0], [1], [1], [1]], ["a", "a", "b", "b", "b", "a"]
    >>> JustTrainTwiceClassifier(main=LogisticRegression()).fit(X, y).errors_.nonzero()
    (array([2, 5]),)
    """

    __metadata_request__fit: ClassVar = {"sample_weight": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        first: Any = None,
        main: Any = None,
        *,
        upweight: float = 5.0,
        random_state: Any = None,
    ) -> None:
        self.first = first
        self.main = main
        self.upweight = upweight
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the first model, then the main one.

        Parameters
        ----------
        X, y
            The rows and their labels.
        sample_weight : array-like of shape (n_samples,), optional
            Goes to both models.
        X_val, y_val : optional
            Validation rows for the main model, and for the first if it too takes them. They are
            not upweighted.
        **fit_params : dict
            Passed to the main model's ``fit``, and with ``first=None`` to its clone's.
        """
        train, self._columns = self._training_rows(X, y, sample_weight), column_names(X)
        seed = draw_seed(self.random_state)
        main = self._checked_main(seed)
        plain = Request(
            train, self._validation_rows(main, train, X_val, y_val), None, seed, fit_params
        )
        main.check(replace(plain, train=replace(train, weight=train.weight_or_ones())))
        # Always seeded, so that a resumed run, and every process, finds the same errors.
        first, request = main.cloned(seed or 0), replace(plain, seed=seed or 0)
        if self.first is not None:
            first = Adapter.of(self.first).cloned(seed or 0)
            validation = plain.validation if first.takes("X_val") else None
            request = replace(request, validation=validation, params={})
            self._check_first(first, request)

        self.first_ = first.fit(request)
        self.errors_ = first.predict(X, self.classes_) != train.y
        if not self.errors_.any():
            warnings.warn(
                "The first model gets every training row right, so this is plain training. Give "
                "first a smaller model, fewer epochs or a stronger penalty.",
                BiasModelWarning,
                stacklevel=3,
            )
        weight = train.weight_or_ones() * np.where(self.errors_, self.upweight, 1)
        self.main_ = main.fit(replace(plain, train=replace(train, weight=weight)))
        return self

    def _check_settings(self, main: Adapter) -> None:
        check_number(self.upweight, "upweight", 1)

    def _check_first(self, first: Adapter, request: Request) -> None:
        check_role(first.last, "first")
        first.check(request)
        labels = self.classes_ if first.trains else first.labels(self.classes_)
        if set(labels.tolist()) != set(self.classes_.tolist()):
            raise other_labels("first", labels, self.classes_)
