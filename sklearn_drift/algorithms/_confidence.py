"""Distil a plain teacher, made less sure wherever the shortcut explains the label."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import clone

from .._bias_scores import floor, predict_aligned
from .._offset import final_step, fit_inner, is_own_neural, require_weights
from .._rows import Rows
from ._base import DebiasingClassifier, Scored


class ConfidenceRegularizedClassifier(DebiasingClassifier):
    """Confidence regularisation (Utama, Moosavi and Gurevych, 2020).

    A clone of the main model is trained plainly, as a teacher. The main model then learns the
    soft targets ``teacher ** (1 - b[y])``, normalised. With ``keep_prior`` the targets are
    softened toward the class frequencies and not toward equal odds, which is the same on balanced
    data.

    The main model is one of this library's neural models, or takes ``sample_weight`` and has
    ``predict_proba``. The latter is given each row once for each class.

    The parameters and attributes are those of :class:`ResidualFitClassifier`, without
    ``strength`` and ``bias_weight``.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_drift import ConfidenceRegularizedClassifier
    >>> b = [[0.9, 0.1], [0.6, 0.4], [0.4, 0.6], [0.1, 0.9]]
    >>> clf = ConfidenceRegularizedClassifier(bias="precomputed", main=LogisticRegression())
    >>> clf.fit([[0], [1], [2], [3]], ["a", "a", "b", "b"], X_bias=b).predict([[3]]).tolist()
    ['b']
    """

    def _check_settings(self, main: Any) -> None:
        require_weights(main)
        if not hasattr(main, "predict_proba"):
            raise ValueError("The main model is also the teacher, so it needs predict_proba.")
        if is_own_neural(final_step(main)) and final_step(main).loss is not None:
            raise ValueError(f"{type(self).__name__} has its own loss: leave loss=None in main.")

    def _fit_main(
        self, main: Any, train: Scored, validation: Scored | None, **fit_params: Any
    ) -> Any:
        plain_validation = None if validation is None else validation.rows
        teacher = fit_inner(clone(main), train.rows, plain_validation, **fit_params)
        scored = [train] if validation is None else [train, validation]
        rows = [self._with_soft_targets(each, teacher) for each in scored]
        del teacher
        if not is_own_neural(final_step(main)):
            rows = [self._once_for_each_class(each) for each in rows]
        return fit_inner(main, *rows, **fit_params)

    def _with_soft_targets(self, scored: Scored, teacher: Any) -> Rows:
        taught = predict_aligned(teacher, scored.rows.X, self.classes_, self._frequencies)
        prior = floor(self._frequencies[None]) if self.keep_prior else 1
        targets = prior * (taught / prior) ** (1 - scored.gold_proba[:, None])
        return replace(scored.rows, soft_targets=targets / targets.sum(axis=1, keepdims=True))

    def _once_for_each_class(self, rows: Rows) -> Rows:
        """Soft cross-entropy, as ordinary weighted rows."""
        assert rows.soft_targets is not None
        n_samples, n_classes = rows.soft_targets.shape
        X = rows.take(np.repeat(np.arange(n_samples), n_classes)).X
        weight = rows.soft_targets * rows.weight_or_ones()[:, None]
        return Rows(X, np.tile(self.classes_, n_samples), weight.ravel())
