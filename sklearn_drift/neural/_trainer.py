"""DRiFt in a user's own transformers Trainer script."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial, wraps
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from transformers import Trainer

from ._offset_column import KeepingOffsets, check_column

_NO_OFFSETS = (
    'The training rows have no "offset". Add it with dataset.add_column("offset", offsets), from '
    "BiasOffsets, and keep it in any remove_columns, set_format or set_transform."
)
_OTHER_LOSS = (
    "The model's own loss is not the cross-entropy of its logits and labels, nor their binary "
    "cross-entropy. Give a classifier that has one of these, or move the loss into "
    "compute_loss_func, which gets the offsets."
)
_LOSSES: dict[str, Any] = {
    "single_label_classification": cross_entropy,
    "multi_label_classification": binary_cross_entropy_with_logits,
}
_BYPASSED = (
    "This step would train without the offsets. In training_step, take every loss from "
    "self.compute_loss(model, inputs). In compute_loss, use the logits of model(**inputs)."
)


class DriftTrainer(Trainer):
    """A :class:`transformers.Trainer` that adds each row's ``"offset"`` to its logits in the loss.

    It takes the Trainer's arguments, and needs the extra ``trainer``. The training set needs the
    column ``"offset"`` from :class:`BiasOffsets`: a number for each of the model's label ids.
    The model may have one class a row, or several labels. An evaluation set may have offsets too,
    and its loss then includes them. Predictions and metrics are always of the model alone. A
    subclass trains with the offsets or is refused.

    Examples
    --------
    >>> from sklearn_drift import BiasOffsets, DriftTrainer, HypothesisOnly
    >>> offsets = BiasOffsets(HypothesisOnly()).fit_transform(rows, rows["label"])  # doctest: +SKIP
    >>> rows = rows.add_column("offset", offsets.tolist())  # doctest: +SKIP
    >>> DriftTrainer(model, arguments, train_dataset=rows).train()  # doctest: +SKIP
    """

    def __getattribute__(self, name: str) -> Any:
        # An override need not call super(), so these two are wrapped as they are looked up.
        found = super().__getattribute__(name)
        if name == "training_step":
            return partial(self._guarded_step, found)
        return partial(self._loss_with_offsets, found) if name == "compute_loss" else found

    def __setattr__(self, name: str, value: Any) -> None:
        wrap = name == "data_collator" and not isinstance(value, KeepingOffsets)
        super().__setattr__(name, KeepingOffsets(value) if wrap else value)

    def get_train_dataloader(self) -> Any:
        """Check all the offsets that are in memory, then do as the Trainer does."""
        check_column(self.train_dataset)
        return super().get_train_dataloader()

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Return the Trainer's loss, with the offsets if ``inputs`` still has them."""
        return self._loss_with_offsets(super().compute_loss, model, inputs, *args, **kwargs)

    def prediction_step(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Return the loss with the offsets, the logits without them, and the labels."""
        if not self.label_names or any(inputs.get(name) is None for name in self.label_names):
            inputs = {k: v for k, v in inputs.items() if k != "offset"}  # there is no loss
        return super().prediction_step(model, inputs, *args, **kwargs)

    def _guarded_step(self, step: Any, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Refuse a step that runs the model outside the loss, or whose gradient has no offsets."""
        if "offset" not in inputs:
            raise ValueError(_NO_OFFSETS)
        offset, inputs = inputs["offset"].detach().float().requires_grad_(), copy.copy(inputs)
        inputs["offset"] = offset.clone()  # a subclass may scale it in place
        with self._adding(None, model):
            loss = step(model, inputs, *args, **kwargs)
        if offset.grad is None:
            raise ValueError(_BYPASSED)
        return loss

    def _loss_with_offsets(self, of: Any, model: Any, inputs: Any, *args: Any, **kw: Any) -> Any:
        """Change only the model's outputs, so that the Trainer still scales the loss itself."""
        if "offset" not in inputs:
            return of(model, inputs, *args, **kw)
        inputs = copy.copy(inputs)
        with self._adding(offset := inputs.pop("offset"), model):
            found = of(model, copy.copy(inputs), *args, **kw)
        # Offsets have a gradient only in a training step. Elsewhere, outputs are predictions.
        predicts = isinstance(found, tuple) and not offset.requires_grad
        return (found[0], *of(model, inputs, *args, **kw)[1:]) if predicts else found

    def _adding(self, offset: Tensor | None, model: Any) -> AbstractContextManager[None]:
        """Add ``offset`` once to each forward pass. A hook would miss ``model.forward(...)``."""
        own: Any = {m: vars(m).get("forward") for m in (model, self.model, self.model_wrapped)}
        plain = {m: getattr(f, "keywords", {}).get("_plain", f) for m, f in own.items()}  # nested
        is_mixed = self.accelerator.mixed_precision != "no"

        def run(module: Any, /, *args: Any, _plain: Any, **kwargs: Any) -> Any:
            # DDP and torch.compile find the plain model inside. A deep copy stays plain too.
            with _forwards_set(plain | {module: _plain}):
                outputs = module.forward(*args, **kwargs)
            if module not in own or (offset is None and not torch.is_grad_enabled()):
                return outputs
            if offset is None:
                raise ValueError(_BYPASSED)
            # A stock model sets problem_type in its first forward pass, so it is read after that.
            problem_type = getattr(getattr(self.model, "config", None), "problem_type", None)
            return _shifted(outputs, offset, kwargs, is_mixed, problem_type)

        return _forwards_set({m: wraps(m.forward)(partial(run, m, _plain=plain[m])) for m in own})

    def _set_signature_columns_if_needed(self) -> None:
        # The Trainer drops every column that is not listed here, and has no public way to keep one.
        super()._set_signature_columns_if_needed()
        self._signature_columns: Any = list(dict.fromkeys([*self._signature_columns, "offset"]))


@contextmanager
def _forwards_set(forwards: dict[Any, Any]) -> Iterator[None]:
    before = {module: vars(module).pop("forward", None) for module in forwards}
    for module, forward in forwards.items():
        vars(module).update({"forward": forward} if forward else {})  # None: the class's own
    try:
        yield
    finally:
        for module, forward in before.items():
            vars(module).pop("forward", None)
            vars(module).update({"forward": forward} if forward else {})


def _shifted(
    outputs: Any, offset: Tensor, kwargs: dict[str, Any], is_mixed: bool, problem_type: Any
) -> Any:
    """The outputs with the offsets in their logits, and in their loss if they have one."""
    if not isinstance(outputs, Mapping) or "logits" not in outputs:
        raise ValueError('The model must return a ModelOutput or a dict, with "logits".')
    shifted: Any = copy.copy(outputs)
    logits, loss = outputs["logits"], outputs.get("loss")
    if offset.shape != logits.shape:
        shapes = f"The offsets have shape {(*offset.shape,)}, and the logits {(*logits.shape,)}."
        raise ValueError(f"{shapes} Each row needs one offset for each of the model's labels.")
    shifted["logits"] = logits + offset.to(logits.device)
    if loss is None:
        return shifted
    labels = kwargs.get("labels", torch.empty(0)).to(logits.device)
    labels = labels if labels.is_floating_point() else labels.flatten()
    if labels.shape != (logits.shape if labels.is_floating_point() else logits.shape[:1]):
        raise ValueError(_OTHER_LOSS)

    def loss_of(logits: Tensor, function: Any, n_items: Any) -> Tensor:
        parts = (each.chunk(loss.numel()) for each in (logits, labels))  # DataParallel: one a GPU
        reduced = partial(function, reduction="mean" if n_items is None else "sum")
        losses = torch.stack(list(map(reduced, *parts))).view_as(loss)
        return losses if n_items is None else losses / torch.as_tensor(n_items).max()

    # Reproduce the model's loss before replacing it, so that no weight or other term is lost.
    counts = None, kwargs.get("num_items_in_batch")
    functions = [_LOSSES[problem_type]] if problem_type in _LOSSES else _LOSSES.values()
    forms = product(functions if labels.is_floating_point() else [cross_entropy], counts)
    gaps = {form: (loss_of(logits.detach().float(), *form) - loss).abs().max() for form in forms}
    # CUDA's autocast rounds the log-probabilities, though the loss comes back in fp32.
    slack = max(1e-4, 2 * torch.finfo(torch.bfloat16 if is_mixed else loss.dtype).eps)
    if min(gaps.values()) > slack * (1 + loss.max()):  # a NaN is another kind of fault
        raise ValueError(_OTHER_LOSS)
    shifted["loss"] = loss_of(shifted["logits"], *min(gaps, key=gaps.__getitem__))
    return shifted
