"""DRiFt in a user's own transformers Trainer script."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import Trainer

from ._offset_column import KeepingOffsets, check_column, check_width

_NO_OFFSETS = (
    'The training rows have no "offset". Add it with dataset.add_column("offset", '
    "BiasOffsets(bias).fit_transform(X, y).tolist()), and keep it in any remove_columns, "
    "set_format or set_transform."
)
_OTHER_LOSS = (
    "The model's own loss is not the mean cross-entropy of its logits and labels, so the offsets "
    "cannot be added to it. Give a classifier of one label a row, or move the loss into "
    "compute_loss_func, which gets the logits with their offsets."
)


class DriftTrainer(Trainer):
    """A :class:`transformers.Trainer` that adds each row's ``"offset"`` to its logits in the loss.

    It takes the Trainer's arguments. The training set needs the column ``"offset"``, with a number
    for each of the model's outputs, in the order of its label ids; :class:`BiasOffsets` makes it.
    An evaluation set may have one too, and its loss then includes it. Predictions and metrics are
    always of the model alone.

    The collator never sees the column, and must keep the rows in their order. Label smoothing,
    ``compute_loss_func`` and a subclass's ``compute_loss`` all get the logits with their offsets.
    Like the Trainer, it needs accelerate: install the extra ``trainer``.

    Examples
    --------
    >>> from sklearn_drift import BiasOffsets, DriftTrainer, HypothesisOnly
    >>> offsets = BiasOffsets(HypothesisOnly()).fit_transform(rows, rows["label"])  # doctest: +SKIP
    >>> rows = rows.add_column("offset", offsets.tolist())  # doctest: +SKIP
    >>> DriftTrainer(model, arguments, train_dataset=rows).train()  # doctest: +SKIP
    """

    @property
    def data_collator(self) -> Any:
        """The user's collator, wrapped so that the offsets go around it."""
        return self._collator

    @data_collator.setter
    def data_collator(self, collator: Any) -> None:
        self._collator = (
            collator if isinstance(collator, KeepingOffsets) else KeepingOffsets(collator)
        )

    def get_train_dataloader(self) -> Any:
        """Check all the offsets that are in memory, then do as the Trainer does."""
        model: Any = self.model
        # Another kind of model may have a configuration that says nothing of its outputs.
        model = model.get_base_model() if hasattr(model, "peft_type") else model
        is_stock = type(model).__name__.endswith("ForSequenceClassification") and hasattr(
            model, "config"
        )
        check_column(self.train_dataset, model.config.num_labels if is_stock else None)
        return super().get_train_dataloader()

    def training_step(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Take the Trainer's step, on logits that have their offsets."""
        if "offset" not in inputs:
            raise ValueError(_NO_OFFSETS)
        with _offsets_added(model, inputs, self.accelerator) as (rest, _):
            return super().training_step(model, rest, *args, **kwargs)

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Return the Trainer's loss, with the offsets if ``inputs`` still has them."""
        with _offsets_added(model, inputs, self.accelerator) as (rest, _):
            return super().compute_loss(model, rest, *args, **kwargs)

    def prediction_step(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Return the loss with the offsets, the logits without them, and the labels."""
        with _offsets_added(model, inputs, self.accelerator) as (rest, seen):
            loss, outputs, labels = super().prediction_step(model, rest, *args, **kwargs)
        if seen and outputs is not None:
            plain, shifted = seen[-1]
            parts: tuple[Any, ...] = outputs if isinstance(outputs, tuple) else (outputs,)
            parts = tuple(plain if torch.is_tensor(p) and p.equal(shifted) else p for p in parts)
            outputs = parts if isinstance(outputs, tuple) else parts[0]
        return loss, outputs, labels

    def _set_signature_columns_if_needed(self) -> None:
        # The Trainer drops every column that is not listed here, and has no public way to keep one.
        super()._set_signature_columns_if_needed()
        self._signature_columns: Any = list(dict.fromkeys([*self._signature_columns, "offset"]))


@contextmanager
def _offsets_added(model: Any, inputs: Any, accelerator: Any) -> Iterator[tuple[Any, list[Any]]]:
    """Yield the other inputs, and a list that collects the logits without offsets and with them.

    Changing what the model returns leaves the rest of the loss, and its scaling for gradient
    accumulation and several devices, to the Trainer.
    """
    seen: list[tuple[Tensor, Tensor]] = []
    if "offset" not in inputs:
        yield inputs, seen
        return
    rest = copy.copy(inputs)
    offset = rest.pop("offset")

    def shift(module: Any, args: Any, kwargs: dict[str, Any], outputs: Any) -> Any:
        if not isinstance(outputs, Mapping) or "logits" not in outputs:
            raise ValueError('The model must return a ModelOutput or a dict, with "logits".')
        logits = outputs["logits"]
        shifted: Any = copy.copy(outputs)
        check_width(tuple(offset.shape), tuple(logits.shape))
        shifted["logits"] = logits + offset.to(logits.device)
        seen.append((logits.detach(), shifted["logits"].detach()))
        if outputs.get("loss") is not None:
            labels = kwargs.get("labels")
            # CUDA's autocast rounds the log-probabilities, though the loss comes back in fp32.
            is_mixed = accelerator.mixed_precision != "no"
            coarsest = torch.bfloat16 if is_mixed else outputs["loss"].dtype
            if not _is_cross_entropy(outputs["loss"], logits, labels, coarsest):
                raise ValueError(_OTHER_LOSS)
            shifted["loss"] = _cross_entropy(shifted["logits"], labels)
        return shifted

    with model.register_forward_hook(shift, with_kwargs=True):
        yield rest, seen


def _cross_entropy(logits: Tensor, labels: Any) -> Tensor:
    labels = labels if labels.is_floating_point() else labels.flatten()
    return functional.cross_entropy(logits, labels.to(logits.device))


@torch.no_grad()
def _is_cross_entropy(loss: Tensor, logits: Tensor, labels: Any, coarsest: torch.dtype) -> bool:
    """The model's own loss is replaced, which must not lose a class weight or another term."""
    if labels is None:
        return False
    shapes = [logits.shape] if labels.is_floating_point() else [(len(logits),), (len(logits), 1)]
    if labels.shape not in shapes:
        return False
    # DataParallel gives a mean for each GPU.
    parts = (each.chunk(loss.numel()) for each in (logits.float(), labels))
    expected = torch.stack(list(map(_cross_entropy, *parts)))
    slack = max(1e-4, 2 * torch.finfo(coarsest).eps) * (1 + expected)
    return not ((loss - expected).abs() > slack).any()  # a NaN is another kind of fault
