"""One timed fit and prediction, by this library or by a peer, each set up as well as we know how.

All get the same model, rows, batch size, length limit, optimiser and schedule. None saves or logs.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers
from skorch import NeuralNetClassifier
from skorch.callbacks import GradientNormClipping, LRScheduler
from skorch.hf import HuggingfacePretrainedTokenizer
from transformers import Trainer, TrainingArguments

from sklearn_drift import BertChoice, BertNLI

from ..common.memory import peak_bytes

BATCH_SIZE, MAX_LENGTH = 32, 128
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

Pairs = list[tuple[str, str]]
Fitted = tuple[Callable[[Pairs], np.ndarray], str]  # predict, and the precision of training


@dataclass(frozen=True)
class Task:
    model: str
    lr: float
    device: str
    precision: str  # or "auto", for this library's defaults in training and bf16 in prediction
    seed: int
    X: list[Any]  # pairs, or dicts of a prompt and two options
    y: np.ndarray  # of integers

    @property
    def has_choices(self) -> bool:
        return isinstance(self.X[0], dict)

    def load(self) -> Any:
        transformers.set_seed(self.seed)
        auto = transformers.AutoModelForSequenceClassification
        return auto.from_pretrained(self.model, num_labels=1 if self.has_choices else 3)


def encode(tokenizer: Any, X: list[Any]) -> list[dict[str, Any]]:
    """The tokens of each pair, or of each option with its prompt, from one call."""
    if isinstance(X[0], dict):
        X = [(row["prompt"], option) for row in X for option in row["options"]]
    encoded = tokenizer(*map(list, zip(*X, strict=True)), truncation=True, max_length=MAX_LENGTH)
    return [dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)]


def ours(task: Task) -> Fitted:
    settings: dict[str, Any] = {"batch_size": BATCH_SIZE, "max_length": MAX_LENGTH, "verbose": 0}
    model = (BertChoice if task.has_choices else BertNLI)(
        task.model, max_epochs=1, lr=task.lr, device=task.device, random_state=task.seed, **settings
    )
    model.set_params(precision=task.precision).fit(task.X, task.y)
    if task.precision != "fp32" and (task.device == "cpu" or model.precision_ == "bf16"):
        model.set_params(predict_precision="bf16")
    return model.predict, str(model.precision_)


def trainer(task: Task, grouped: bool = False) -> Fitted:
    tokenizer = transformers.AutoTokenizer.from_pretrained(task.model)
    pad = transformers.DataCollatorWithPadding(tokenizer)
    with TemporaryDirectory() as unused:
        arguments = TrainingArguments(
            unused,
            num_train_epochs=1,
            per_device_train_batch_size=BATCH_SIZE,
            per_device_eval_batch_size=BATCH_SIZE,
            learning_rate=task.lr,
            weight_decay=0.01,
            warmup_steps=math.ceil(0.1 * math.ceil(len(task.y) / BATCH_SIZE)),
            train_sampling_strategy="group_by_length" if grouped else "random",
            bf16=task.precision == "bf16",
            fp16=task.precision == "fp16",
            use_cpu=task.device == "cpu",
            dataloader_pin_memory=task.device != "cpu",
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            seed=task.seed,
            remove_unused_columns=False,
        )
        rows, labels = encode(tokenizer, task.X), task.y.tolist()
        if task.has_choices:
            peer = _reward_trainer(task.load(), arguments, pad, rows, labels)
        else:
            rows = [row | {"labels": label} for row, label in zip(rows, labels, strict=True)]
            peer = Trainer(task.load(), arguments, pad, rows)
        peer.remove_callback(transformers.PrinterCallback)
        peer.train()
    peer.data_collator = pad

    def predict(X: Pairs) -> np.ndarray:
        rows = encode(tokenizer, X)
        order = np.arange(len(rows))
        if grouped:  # a full sort pads less than the Trainer's own grouping, and can be undone
            order = np.argsort([len(row["input_ids"]) for row in rows])
            peer.args.train_sampling_strategy = "random"
        logits: Any = peer.predict([rows[row] for row in order]).predictions  # type: ignore[arg-type]
        return logits[np.argsort(order)].reshape(len(X), -1).argmax(axis=1)

    return predict, task.precision


def _reward_trainer(
    model: Any, arguments: TrainingArguments, pad: Any, options: list[Any], labels: list[int]
) -> Trainer:
    """The Bradley-Terry loss, with both options of each row in one forward pass."""

    def collate(rows: list[dict[str, Any]]) -> dict[str, Any]:
        batch = pad([option for row in rows for option in row["options"]])
        return {**batch, "labels": torch.tensor([row["label"] for row in rows])}

    def loss(outputs: Any, labels: torch.Tensor, num_items_in_batch: Any = None) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(outputs.logits.view(-1, 2), labels)

    # The Trainer groups by the length of "input_ids", and the longer option sets the padding.
    rows = [
        {"input_ids": max((o["input_ids"] for o in both), key=len), "options": both, "label": label}
        for *both, label in zip(options[::2], options[1::2], labels, strict=True)
    ]
    return Trainer(model, arguments, collate, rows, compute_loss_func=loss)


class _Logits(torch.nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.model = task.load()

    def forward(self, **inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**inputs).logits


def skorch(task: Task) -> Fitted:
    tokenizer = HuggingfacePretrainedTokenizer(
        task.model, max_length=MAX_LENGTH, return_token_type_ids=True
    )
    n_steps = math.ceil(len(task.y) / BATCH_SIZE)
    n_warm = math.ceil(0.1 * n_steps)
    schedule = LRScheduler(
        torch.optim.lr_scheduler.LambdaLR,
        lr_lambda=lambda step: min(step / n_warm, (n_steps - step) / max(n_steps - n_warm, 1)),
        step_every="batch",
    )
    net = NeuralNetClassifier(
        _Logits(task),
        criterion=torch.nn.CrossEntropyLoss,
        optimizer=torch.optim.AdamW,
        optimizer__fused=True,
        lr=task.lr,
        max_epochs=1,
        batch_size=BATCH_SIZE,
        train_split=None,
        iterator_train__shuffle=True,
        callbacks=[schedule, GradientNormClipping(1.0)],
        device=task.device,
        verbose=0,
    )
    net.fit(dict(tokenizer.fit_transform(task.X)), task.y)
    return lambda X: net.predict(dict(tokenizer.transform(X))), "fp32"


CONTENDERS: dict[str, Callable[[Task], Fitted]] = {
    "ours": ours,
    "trainer": trainer,
    "trainer-grouped": lambda task: trainer(task, grouped=True),
    "skorch": skorch,
}


def measure(contender: str, task: Task, X_dev: Pairs, y_dev: np.ndarray) -> dict[str, Any]:
    """Meant for a fresh process, whose peak memory is then this contender's."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    on_gpu = task.device != "cpu"
    if on_gpu:
        torch.cuda.init()
        if contender != "ours":  # the peers too are spared a cuDNN plan for each shape of batch
            torch.backends.cuda.enable_cudnn_sdp(False)
    start = time.perf_counter()
    predict, precision = CONTENDERS[contender](task)
    if on_gpu:
        torch.cuda.synchronize()
    fitted = time.perf_counter()
    predicted = predict(X_dev)
    end = time.perf_counter()
    return {
        "precision": precision,
        "predict": end - fitted,
        "fit": fitted - start,
        "peak_mb": (torch.cuda.max_memory_allocated() if on_gpu else peak_bytes()) / 1e6,
        "accuracy": float(np.mean(predicted == y_dev)),
    }
