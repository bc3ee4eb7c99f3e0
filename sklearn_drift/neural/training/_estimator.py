"""The scikit-learn side of every neural model: checks, fitting, prediction and pickling."""

import copy
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from skorch.history import History

from ..._base import Classifier, all_or_nothing, stand_in
from ..._rows import Rows
from ..._targets import Classes, Discrete, Labels
from ..._validation import check_weights
from ._callbacks import picklable
from ._fitting import fit_net, predicting_net
from ._hardware import check_precisions, choose_device
from ._links import LINKS
from ._objectives import Objective
from ._random import seeded
from ._settings import NeuralSettings


class NeuralClassifier(NeuralSettings, Classifier):
    """Base of the neural models. A subclass builds a ``NeuralModule`` and rebuilds a stored one."""

    _kinds: ClassVar[tuple[type[Discrete], ...]] = (Classes, Labels)
    # An algorithm's objective and rows, for the length of one fit. See handing_over.
    _handed: tuple[Objective | None, list[Rows | None]] = (None, [None, None])

    @abstractmethod
    def _read(self, X: Any) -> np.ndarray:
        """Return what the module encodes."""

    def _read_form(self, X: Any, n_columns: int, demand: str) -> np.ndarray:
        """Read further rows, which must have the training rows' form."""
        return self._read(X)

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        offset_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train on every row, starting afresh unless ``checkpoint_dir`` holds this very run.

        Parameters
        ----------
        X : list, array or frame
            The texts or images; for :class:`BertChoice`, each row's ``options`` and any ``prompt``.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            The classes, or a 0/1 matrix of labels; for :class:`BertChoice`, the index of each
            row's right option.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row in the loss.
        offset : array-like of shape (n_samples, n_classes), optional
            Added to the logits in the loss, in the order of ``classes_``. Prediction never uses it.
        X_val, y_val, offset_val, sample_weight_val : optional
            Rows to score after each epoch. ``valid_loss`` in ``history_`` includes the offset and
            the weights, and ``valid_acc`` does not.
        """
        train, validation = self._training_rows(X, y, sample_weight), None
        train = replace(train, offset=train.target.check_offset(offset, len(train.y)))
        if any(given is not None for given in (X_val, y_val, offset_val, sample_weight_val)):
            validation = train.validation(X_val, y_val)
            weight = check_weights(sample_weight_val, len(validation.y), "sample_weight_val")
            offset = validation.target.check_offset(offset_val, len(validation.y), "offset_val")
            validation = replace(validation, weight=weight, offset=offset)
        self._check_settings(train.target, validation is not None)
        objective, handed = self._handed
        parts = list(map(_with_columns_of, handed, self._read_all(train, validation)))
        trained = copy.deepcopy(objective) or Objective(self.loss)
        self._train(parts, trained)
        if objective is not None:
            objective.on_fit_end(trained)
        return self

    def _train(self, parts: list[Rows], objective: Objective) -> None:
        self._n_text_columns: int | None = parts[0].X.shape[1]
        self.net_, self.precision_ = fit_net(self, parts, objective)
        self.lr_ = self.net_.lr

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the log-probability of each class, in the order of ``classes_``."""
        log_proba = LINKS[self._kind].log_proba(self._outputs(X, hidden=False).astype(float))
        return self._widened(log_proba, -np.inf)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class or option; with several labels, a 0/1 matrix."""
        proba = np.exp(self.predict_log_proba(X))
        return self._target.decide(proba, X)

    @property
    def history_(self) -> History:
        """skorch's record of each epoch and batch."""
        return self.net_.history

    def _outputs(self, X: Any, hidden: bool) -> np.ndarray:
        """Each row's logits, or the layer before them."""
        check_is_fitted(self)
        check_precisions(self.precision, self.predict_precision)
        if self._n_text_columns is None:  # a checkpoint does not say whether it reads pairs
            cells = self._read(X)
        else:
            cells = self._read_form(X, self._n_text_columns, f"{type(self).__name__} was fitted on")
        if len(cells) == 0:
            return np.empty((0, len(self.classes_)))
        examples = self.net_.module_.encode(cells)
        self.net_.module_.warn_of_cuts([examples], stacklevel=4)
        with self._explaining_out_of_memory():
            return self.net_.outputs(examples, self.batch_size, self.predict_precision, hidden)

    def _check_before_fit(self, train: Rows, validation: Rows | None) -> None:
        self._check_settings(train.target, validation is not None)
        if train.X is not None:
            self._read_all(train, validation)
        self._check_source(train.target)

    def _read_all(self, train: Rows, validation: Rows | None) -> list[Rows]:
        cells = self._read(train.X)
        if validation is None:
            return [replace(train, X=cells)]
        if len(validation.y) == 0:
            raise ValueError("X_val has no rows.")
        try:
            held_out = self._read_form(validation.X, cells.shape[1], "The model is being fitted on")
        except ValueError as error:
            raise ValueError(f"In X_val: {error}") from None
        return [replace(train, X=cells), replace(validation, X=held_out)]

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop("_handed", None)
        state["callbacks"] = picklable(self.callbacks)
        if (net := state.pop("net_", None)) is not None:
            state["_stored_net"] = {
                "module": net.module_.plain_state(),
                "history": net.plain_history(),
            }
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        stored = state.pop("_stored_net", None)
        super().__setstate__(state)
        if stored is not None:
            try:
                device = choose_device(self.device)
            except ValueError:  # trained on a GPU that this machine lacks
                device = torch.device("cpu")
            with seeded(0):
                module = self._rebuild_module(stored["module"])
            self.net_ = predicting_net(self, module, self.lr_, stored["history"], device)

    def _migrate(self, version: int) -> None:
        if version == 2 and "lr_" in vars(self):  # what "auto" stood for was not recorded
            self.precision_ = None if self.precision == "auto" else self.precision

    def __sklearn_clone__(self) -> Self:
        # A callback's TensorBoard or W&B writer cannot be copied, so clones share the callbacks.
        clone = super(NeuralClassifier, stand_in(self, callbacks=None)).__sklearn_clone__()
        clone.callbacks = copy.copy(self.callbacks)
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "net_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags


@contextmanager
def handing_over(
    model: Any, objective: Objective | None, rows: list[Rows | None]
) -> Iterator[None]:
    """Let ``model.fit`` find an objective, and the columns of the training and validation rows.

    They are not arguments of ``fit``, since a subclass's ``fit`` would have to know of them.
    """
    model._handed = objective, rows
    try:
        yield
    finally:
        del model._handed


def _with_columns_of(handed: Rows | None, rows: Rows) -> Rows:
    if handed is None or not handed.columns:
        return rows
    if not np.array_equal(handed.y, rows.y):
        raise ValueError(
            "The main model's fit changed the rows, which parts them from their "
            f"{', '.join(handed.columns)}. Drop, add or reorder rows before the algorithm's fit."
        )
    return replace(rows, columns=handed.columns)
