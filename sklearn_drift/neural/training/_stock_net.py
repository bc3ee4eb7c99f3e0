"""Offsets and weights for a user's own skorch ``NeuralNetClassifier``.

For the length of one fit the net gains a few hooks. Each row's offset and weight travel with it
through the net's own split and data loader, and are taken off the batch before the module or any
callback sees it. Afterwards the net is a stock one again.
"""

from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from skorch.dataset import ValidSplit
from torch import nn
from torch.utils.data import DataLoader, Dataset, Subset

from ..._rows import Rows
from ._hardware import choose_device
from ._net import stopped_early
from ._random import seeded


def check_stock_net(net: Any, train: Rows) -> None:
    if train.offset is None and train.weight is None:
        return
    criterion = net.criterion if isinstance(net.criterion, type) else type(net.criterion)
    if not issubclass(criterion, nn.NLLLoss | nn.CrossEntropyLoss):
        raise ValueError(
            "A skorch net takes offsets and weights only with criterion=NLLLoss, for a module that "
            f"gives probabilities, or CrossEntropyLoss, for logits; not {criterion.__name__}."
        )
    if not (isinstance(net.iterator_train, type) and issubclass(net.iterator_train, DataLoader)):
        raise ValueError("A skorch net takes offsets and weights only through a torch DataLoader.")


def fit_stock_net(
    net: Any, train: Rows, validation: Rows | None, seed: int | None, fit_params: Any
) -> None:
    split = net.train_split
    drawn_at_random = isinstance(split, ValidSplit) and isinstance(split.cv, float)
    if seed is not None and drawn_at_random and split.random_state is None:
        net.train_split = ValidSplit(split.cv, split.stratified, random_state=seed)
    stock_class = type(net)
    net.__class__ = type(stock_class.__name__, (_Hooks, stock_class), {})
    net._fitting = _Fitting(train, validation)
    try:
        device = choose_device(net.device or "cpu")
        with nullcontext() if seed is None else seeded(seed, device=device):
            net.fit(train.X, train.y, **fit_params)
        if net._fitting.interrupt is not None:
            raise net._fitting.interrupt
    finally:
        net.__class__ = stock_class
        del net._fitting


class _Fitting:
    def __init__(self, train: Rows, validation: Rows | None) -> None:
        self.train, self.validation = train, validation
        self.extras: list[tuple[Dataset[Any], np.ndarray]] = []
        self.batch_extras: torch.Tensor | None = None
        self.interrupt: KeyboardInterrupt | None = None

    def register(self, dataset: Any, rows: Rows) -> Any:
        """Note a data set's extras: for each row, its weight and then its offset."""
        weight = rows.weight_or_ones()
        columns = [weight / weight.mean()] + ([] if rows.offset is None else [rows.offset])
        self.extras.append((dataset, np.column_stack(columns).astype(np.float32)))
        return dataset

    def extras_of(self, dataset: Any) -> np.ndarray | None:
        for known, extras in self.extras:
            if dataset is known:
                return extras
        if isinstance(dataset, Subset) and (whole := self.extras_of(dataset.dataset)) is not None:
            return whole[np.asarray(dataset.indices)]
        return None


class _Hooks:
    _fitting: _Fitting

    def get_dataset(self: Any, X: Any, y: Any = None) -> Any:
        dataset = super().get_dataset(X, y)  # type: ignore[misc]
        train = self._fitting.train
        if y is train.y and (train.offset is not None or train.weight is not None):
            self._fitting.register(dataset, train)
        return dataset

    def get_split_datasets(self: Any, X: Any, y: Any = None, **fit_params: Any) -> Any:
        validation = self._fitting.validation
        if validation is None:
            return super().get_split_datasets(X, y, **fit_params)  # type: ignore[misc]
        held_out = self.get_dataset(validation.X, validation.y)
        return self.get_dataset(X, y), self._fitting.register(held_out, validation)

    def get_iterator(self: Any, dataset: Any, training: bool = False) -> Any:
        fitting = self._fitting
        extras = fitting.extras_of(dataset)
        if extras is None:
            if training and (fitting.train.offset is not None or fitting.train.weight is not None):
                raise ValueError(
                    "The net's train_split must return torch Subsets of the data, as skorch's "
                    "ValidSplit does, so that each row's offset and weight can be found."
                )
            return super().get_iterator(dataset, training)  # type: ignore[misc]
        loader = super().get_iterator(_WithExtras(dataset, extras), training)  # type: ignore[misc]
        loader.collate_fn = partial(_collate, loader.collate_fn)
        return _Unloader(loader, fitting)

    def get_loss(self: Any, y_pred: Any, y_true: Any, *args: Any, **kwargs: Any) -> Any:
        stock_loss = super().get_loss  # type: ignore[misc]
        extras = self._fitting.batch_extras
        if extras is None:
            return stock_loss(y_pred, y_true, *args, **kwargs)
        weight, offset = extras.tensor_split([1], dim=1)
        criterion = self.criterion_
        with ExitStack() as hooks:
            if offset.numel():
                hooks.enter_context(criterion.register_forward_pre_hook(partial(_shifted, offset)))
            if self._fitting.train.weight is not None:
                weigh = partial(_weighted_mean, weight[:, 0])
                hooks.enter_context(criterion.register_forward_hook(weigh))
            loss = stock_loss(y_pred, y_true, *args, **kwargs)
        if not loss.isfinite().all():
            raise ValueError(
                "The net's loss became NaN or infinite. With NLLLoss its module must give "
                "probabilities; for logits or log-probabilities, set criterion=CrossEntropyLoss. "
                "Otherwise lower lr, or look for NaN in X."
            )
        return loss

    def fit_loop(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().fit_loop(*args, **kwargs)  # type: ignore[misc]
        except KeyboardInterrupt as interrupt:  # which skorch is about to swallow
            if not stopped_early(self):
                self._fitting.interrupt = interrupt
            raise

    def __reduce_ex__(self: Any, protocol: Any) -> Any:
        """A callback that pickles the net in mid-fit gets the stock one."""
        state = self.__getstate__()
        del state["_fitting"]
        return object.__new__, (type(self).__bases__[1],), state


def _shifted(offset: torch.Tensor, criterion: Any, inputs: Any) -> tuple[torch.Tensor, ...]:
    """Add the offset to the criterion's input, which is logits or log-probabilities."""
    scores, *labels = inputs
    if offset.shape != scores.shape:
        raise ValueError(
            f"The module's output has shape {tuple(scores.shape)}, but there are "
            f"{offset.shape[1]} classes: it needs one column for each."
        )
    return (scores + offset.to(scores.device)).log_softmax(dim=1), *labels


def _weighted_mean(weight: torch.Tensor, criterion: Any, inputs: Any, _: Any) -> torch.Tensor:
    """The criterion's own result, with each row counted by its weight."""
    reduction, criterion.reduction = criterion.reduction, "none"
    try:
        losses = criterion.forward(*inputs) * weight.to(inputs[0].device)
    finally:
        criterion.reduction = reduction
    if reduction != "mean":
        return losses.sum() if reduction == "sum" else losses
    n_counted = len(losses) if criterion.weight is None else criterion.weight[inputs[1]].sum()
    return losses.sum() / n_counted


class _WithExtras(Dataset[Any]):
    def __init__(self, dataset: Any, extras: np.ndarray) -> None:
        self.dataset, self.extras = dataset, extras

    def __len__(self) -> int:
        return len(self.extras)

    def __getitem__(self, row: int) -> tuple[Any, np.ndarray]:
        return self.dataset[row], self.extras[row]


def _collate(own_collate: Any, items: list[tuple[Any, np.ndarray]]) -> tuple[Any, torch.Tensor]:
    rows, extras = zip(*items, strict=True)
    return own_collate(list(rows)), torch.from_numpy(np.stack(extras))


class _Unloader:
    """Yields the loader's own batches, and sets each one's extras aside for ``get_loss``."""

    def __init__(self, loader: Any, fitting: _Fitting) -> None:
        self.loader, self.fitting = loader, fitting

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        for batch, extras in self.loader:
            self.fitting.batch_extras = extras
            yield batch
        self.fitting.batch_extras = None
