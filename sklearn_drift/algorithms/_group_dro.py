"""Minimise the loss of the worst group."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from .._base import all_or_nothing
from .._inner import Adapter, Request
from .._validation import check_number, column_names, draw_seed
from ._groups import group_rows, number_groups
from ._main_model import MainClassifier


class GroupDROClassifier(MainClassifier):
    """Train with more and more weight on the groups that do worst (Sagawa et al., 2020).

    A group is a value of ``attribute`` with a label. Each epoch draws its rows with replacement,
    as often from one group as from another. In each step, a group's weight ``q`` is multiplied by
    ``exp(step_size * L)``, where ``L`` is its mean loss in that step, and the weights are scaled to
    sum to 1. The loss is then the sum of ``q * L``. Prediction needs no attribute.

    Parameters
    ----------
    main : classifier, default=None
        One of this library's neural models, or a Pipeline that ends in one. None is ``BertNLI()``.
    step_size : float, default=0.01
        How fast the weights move. 0 is plain training on balanced groups.
    size_adjustment : float, default=0.0
        The paper's ``C``. As the weights are updated, ``C / sqrt(n)`` is added to the loss of a
        group of ``n`` rows, since a small group is overfitted sooner.
    random_state : int, RandomState or None, default=None
        Seeds the main model, if its own seed is None.

    Attributes
    ----------
    main_ : classifier
        The fitted main model.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    group_weights_ : pandas.Series
        The last ``q``, indexed by attribute and label.

    Examples
    --------
    >>> from sklearn_drift import BertNLI, GroupDROClassifier
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> X, y = make_biased_nli(64, bias_rate=0.5, random_state=0)
    >>> main = BertNLI("google/bert_uncased_L-2_H-128_A-2", max_epochs=1, verbose=0)
    >>> clf = GroupDROClassifier(main).fit(X, y, attribute=X["hypothesis"].str.contains("Indeed"))
    >>> clf.group_weights_.index.names
    FrozenList(['attribute', 'label'])
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["sample_weight", "attribute", "attribute_val"], True
    )
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        main: Any = None,
        *,
        step_size: float = 0.01,
        size_adjustment: float = 0.0,
        random_state: Any = None,
    ) -> None:
        self.main = main
        self.step_size = step_size
        self.size_adjustment = size_adjustment
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        attribute: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        attribute_val: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the main model.

        Parameters
        ----------
        X, y
            The rows and their labels.
        sample_weight : array-like of shape (n_samples,), optional
            How often a row is drawn, against the others of its group.
        attribute : array-like of shape (n_samples,) or (n_samples, n_attributes)
            Each row's value of the shortcut, such as whether it holds a negation. Required.
        X_val, y_val : optional
            Validation rows. Their loss is the plain mean.
        attribute_val : array-like, optional
            Their attribute. ``history_`` then has ``valid_worst_group_acc``, and the epoch in which
            it is highest is kept, unless the main model has its own ``EarlyStopping``.
        **fit_params : dict
            Passed to the main model's ``fit``.
        """
        from ..neural.training import WorstGroup

        train, self._columns = self._training_rows(X, y, sample_weight), column_names(X)
        numbers, groups = group_rows(attribute, train.y)
        seed = draw_seed(self.random_state)
        main = self._checked_main(seed)
        validation = self._validation_rows(main, train, X_val, y_val)
        if attribute_val is not None:
            if validation is None:
                raise ValueError("attribute_val needs X_val and y_val, and a neural main model.")
            held_out, _ = number_groups(attribute_val, validation.y, "attribute_val", "X_val")
            validation = replace(validation, columns={"validation_group": held_out})
        sizes = np.bincount(numbers, train.weight_or_ones() > 0)
        adjustments = self.size_adjustment * (sizes > 0) / np.sqrt(np.maximum(sizes, 1))
        objective = WorstGroup(adjustments, self.step_size, attribute_val is not None)
        train = replace(train, columns={"group": numbers})
        request = Request(train, validation, objective, seed, fit_params)
        main.check(request)
        self.main_ = main.fit(request)
        self.group_weights_ = pd.Series(np.array(objective.weights().tolist()), groups)
        return self

    def _check_settings(self, main: Adapter) -> None:
        check_number(self.step_size, "step_size", 0)
        check_number(self.size_adjustment, "size_adjustment", 0)
