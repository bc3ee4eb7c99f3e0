"""The progress bar, and the care of users' skorch callbacks."""

import copy
import pickle
import warnings
from typing import Any

from skorch import callbacks as stock
from tqdm.auto import tqdm

_WRITERS = (
    stock.Checkpoint,
    stock.MlflowLogger,
    stock.PrintLog,
    stock.ProgressBar,
    stock.TensorBoard,
    stock.TrainEndCheckpoint,
    stock.WandbLogger,
)


class Progress(stock.Callback):
    """One bar for each epoch."""

    bar: Any = None

    def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
        epoch, done = divmod(net.step_, net.steps_per_epoch_)
        title = f"epoch {epoch + 1}/{net.max_epochs}"
        self.bar = tqdm(total=net.steps_per_epoch_, initial=done, desc=title, leave=False)

    def on_batch_end(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        if training:
            loss = net.history[-1]["batches"][-1]["train_loss"]
            if isinstance(loss, float):
                self.bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            self.bar.update()

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        self.bar.close()


def unnamed(item: Any) -> Any:
    """skorch takes a callback, its class, or either in a ``(name, callback)`` pair."""
    callback = item[1] if isinstance(item, tuple | list) else item
    return callback() if isinstance(callback, type) else callback


def reads_gradients(item: Any) -> bool:
    return type(unnamed(item)).on_grad_computed is not stock.Callback.on_grad_computed


def check_callbacks(callbacks: Any, has_validation: bool) -> None:
    if callbacks is not None and not isinstance(callbacks, list | tuple):
        raise ValueError("callbacks must be a list, such as [skorch.callbacks.EarlyStopping()].")
    for callback in map(unnamed, callbacks or []):
        name = type(callback).__name__
        if not isinstance(callback, stock.Callback):
            raise ValueError(f"callbacks must hold skorch callbacks, and {name} is not one.")
        if isinstance(callback, stock.LRScheduler):
            raise ValueError(
                "The model sets its own learning rate at each step: use lr and warmup."
            )
        monitor = getattr(callback, "monitor", None)
        if isinstance(monitor, str) and monitor.startswith("valid_") and not has_validation:
            raise ValueError(
                f"{name} watches {monitor}, and no rows are held out unless you ask: pass X_val "
                "and y_val to fit."
            )


def callbacks_for_one_fit(callbacks: Any, may_write: bool) -> list[Any]:
    """Shallow copies: a fit changes none of the user's callbacks, yet shares their writers."""
    copies = []
    for item in callbacks or []:
        callback = copy.copy(unnamed(item))
        if may_write or not isinstance(callback, _WRITERS):
            copies.append((item[0], callback) if isinstance(item, tuple | list) else callback)
    return copies


def picklable(callbacks: Any) -> Any:
    if not isinstance(callbacks, list | tuple):
        return callbacks
    kept = []
    for item in callbacks:
        try:
            pickle.dumps(item)
        except Exception as error:  # a writer's files and locks refuse in many ways
            name = type(unnamed(item)).__name__
            message = f"The callback {name} cannot be pickled ({error}), so it is left out."
            warnings.warn(message, stacklevel=2)
        else:
            kept.append(item)
    return callbacks if len(kept) == len(callbacks) else kept
