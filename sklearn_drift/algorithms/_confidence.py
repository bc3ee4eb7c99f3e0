"""Distil a plain teacher, made less sure wherever the shortcut explains the label."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._inner import Adapter, Request, predict_aligned
from .._rows import Rows
from .._targets import floor
from ._base import DebiasingClassifier, Scored


class ConfidenceRegularizedClassifier(DebiasingClassifier):
    """Confidence regularisation (Utama, Moosavi and Gurevych, 2020).

    A clone of the main model is trained plainly, as a teacher. The main model then learns the
    soft targets ``teacher ** (1 - b[y])``, normalised. With ``keep_prior`` the targets are
    softened toward the class frequencies and not toward equal odds, which is the same on balanced
    data.

    The main model is one of this library's neural models, or takes ``sample_weight`` and has
    ``predict_proba``. The latter is given each row once for each class; past 30 classes, for its
    gold label and ten others, drawn by their targets. The earlier steps of a Pipeline, and class
    weights, see the true rows and labels.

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

    _adds = ("weight", "soft_targets")

    def _check_settings(self, main: Adapter) -> None:
        if not hasattr(main.model, "predict_proba"):
            raise ValueError("The main model is also the teacher, so it needs predict_proba.")

    def _fit_main(
        self, main: Adapter, plain: Request, train: Scored, validation: Scored | None
    ) -> Any:
        teacher = main.cloned(None).fit(plain)
        weight = train.rows.weight_or_ones() * main.last.class_weights(train.rows)
        frequencies = replace(train.rows, weight=weight).frequencies()
        taught = self._taught(train, teacher, frequencies)
        held_out = None if validation is None else self._taught(validation, teacher, frequencies)
        del teacher
        return main.fit(replace(plain, train=taught, validation=held_out))

    def _taught(self, scored: Scored, teacher: Any, frequencies: np.ndarray) -> Rows:
        proba = predict_aligned(teacher, scored.rows.X, self._target, frequencies)
        prior = floor(frequencies[None]) if self.keep_prior else 1
        targets = prior * (proba / prior) ** (1 - scored.gold_proba[:, None])
        targets /= targets.sum(axis=1, keepdims=True)
        return replace(scored.rows, columns={"soft_targets": targets})
