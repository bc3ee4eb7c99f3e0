"""A transformer whose head has one output for each class or label."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._base import stand_in
from ..._targets import Classes, Discrete, Labels
from ..training import predicting_net
from ._estimator import Head, TransformerClassifier
from ._heads import (
    MULTI_LABEL,
    SINGLE_LABEL,
    are_positions,
    head_labels,
    match_labels,
    match_multi_label,
)


class LabelledTransformer(TransformerClassifier):
    def _target_of(self, config: Any) -> Discrete:
        names: list[Any] = list(self.label_map or head_labels(config))
        if config.num_labels == 1 and config.problem_type != MULTI_LABEL:
            raise ValueError(f"{self.model} gives one score. Use BertChoice.from_pretrained.")
        if self.label_map is None and are_positions(names):
            names = list(range(len(names)))
        labels = pd.Index(names).to_numpy()
        return Labels(labels) if config.problem_type == MULTI_LABEL else Classes(np.unique(labels))

    def _head(self, target: Discrete, reads_chats: bool) -> Head:
        return Head(target.classes, MULTI_LABEL if isinstance(target, Labels) else SINGLE_LABEL)

    def _kept_outputs(self, config: Any, target: Discrete) -> list[int] | None:
        match = match_multi_label if isinstance(target, Labels) else match_labels
        return match(config, target.classes, self.label_map)

    def _mismatch(self, config: Any, target: Discrete) -> str:
        classes = target.classes
        if config.num_labels < len(classes):
            return (
                f"The trained head of {self.model} has {config.num_labels} output(s), too few for "
                f"your {len(classes)} {target.name}."
            )
        return (
            f"The trained head of {self.model} has the labels {head_labels(config)!r:.300}, and "
            f"yours are {classes.tolist()}. To keep it, pass "
            "label_map={your_label: its_label, ...}."
        )

    def _check_link(self, config: Any, target: Discrete) -> None:
        ours, theirs = self._head(target, reads_chats=False).problem_type, config.problem_type
        if self.max_epochs == 0 and theirs not in (None, ours):
            raise ValueError(
                f"The head of {self.model} was trained for {theirs}, and here it would be read as "
                f"{ours}. Raise max_epochs above 0 to train it for that."
            )
        if self.max_epochs == 0 and theirs is None and ours == MULTI_LABEL:
            warnings.warn(
                f"The head of {self.model} is not marked as {MULTI_LABEL}. As y has several labels "
                "a row, each output gets its own sigmoid, which is right if it was trained so.",
                stacklevel=2,
            )

    def _last_layer_inputs(self, X: Any) -> tuple[np.ndarray, bool]:
        """Also return whether that layer has an intercept. A decoder's has none."""
        if self._kind != Classes.name:
            raise Labels.refusal("LastLayerClassifier")
        found = []

        def keeping(X: Any, hidden: bool) -> np.ndarray:
            found.append(self._outputs(X, hidden=True))
            return np.zeros((len(found[-1]), len(self.classes_)))

        stand_in(self, _outputs=keeping).predict_proba(X)  # a subclass may change the rows there
        return np.concatenate(found), self.net_.module_.last_layer().bias is not None

    def _with_last_layer(self, coef: np.ndarray, intercept: np.ndarray) -> Self:
        module = self.net_.module_.with_output_layer(coef, intercept)
        history = self.net_.plain_history()
        net = predicting_net(self, module, self.lr_, history, self.net_.device)
        return stand_in(self, net_=net, _own_source=None)
