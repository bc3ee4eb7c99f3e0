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

from sklearn_drift import BertNLI

from .memory import peak_bytes

BATCH_SIZE, MAX_LENGTH = 32, 128

Pairs = list[tuple[str, str]]
Predict = Callable[[Pairs], np.ndarray]


@dataclass(frozen=True)
class Task:
    model: str
    lr: float
    device: str
    seed: int
    X: Pairs
    y: np.ndarray  # of integers

    @property
    def half_precision(self) -> torch.dtype | None:
        if self.device == "cpu":
            return None
        native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native_bf16 else torch.float16

    def load(self) -> Any:
        transformers.set_seed(self.seed)
        auto = transformers.AutoModelForSequenceClassification
        return auto.from_pretrained(self.model, num_labels=3)


def ours(task: Task) -> Predict:
    settings: dict[str, Any] = {"batch_size": BATCH_SIZE, "max_length": MAX_LENGTH, "verbose": 0}
    model = BertNLI(
        task.model, max_epochs=1, lr=task.lr, device=task.device, random_state=task.seed, **settings
    )
    return model.fit(task.X, task.y).predict


def trainer(task: Task, grouped: bool = False) -> Predict:
    tokenizer = transformers.AutoTokenizer.from_pretrained(task.model)

    def encode(X: Pairs, **columns: list[int]) -> list[dict[str, Any]]:
        texts = map(list, zip(*X, strict=True))
        encoded = dict(tokenizer(*texts, truncation=True, max_length=MAX_LENGTH), **columns)
        return [dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)]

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
            bf16=task.half_precision == torch.bfloat16,
            fp16=task.half_precision == torch.float16,
            use_cpu=task.device == "cpu",
            dataloader_pin_memory=task.device != "cpu",
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            seed=task.seed,
        )
        collator = transformers.DataCollatorWithPadding(tokenizer)
        rows = encode(task.X, labels=task.y.tolist())
        peer = Trainer(task.load(), arguments, collator, rows)
        peer.remove_callback(transformers.PrinterCallback)
        peer.train()

    def predict(X: Pairs) -> np.ndarray:
        rows = encode(X)
        order = np.arange(len(rows))
        if grouped:  # a full sort pads less than the Trainer's own grouping, and can be undone
            order = np.argsort([len(row["input_ids"]) for row in rows])
            peer.args.train_sampling_strategy = "random"
        logits: Any = peer.predict([rows[row] for row in order]).predictions  # type: ignore[arg-type]
        return logits.argmax(axis=1)[np.argsort(order)]

    return predict


class _Logits(torch.nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.model, self.dtype = task.load(), task.half_precision

    def forward(self, **inputs: torch.Tensor) -> torch.Tensor:
        # Without loss scaling, only bf16 is safe.
        with torch.autocast(self.model.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
            return self.model(**inputs).logits.float()


def skorch(task: Task) -> Predict:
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
    return lambda X: net.predict(dict(tokenizer.transform(X)))


CONTENDERS: dict[str, Callable[[Task], Predict]] = {
    "ours": ours,
    "trainer": trainer,
    "trainer-grouped": lambda task: trainer(task, grouped=True),
    "skorch": skorch,
}


def measure(contender: str, task: Task, X_dev: Pairs, y_dev: np.ndarray) -> dict[str, float]:
    """Meant for a fresh process, whose peak memory is then this contender's."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    on_gpu = task.device != "cpu"
    if on_gpu:
        torch.cuda.init()
    start = time.perf_counter()
    predict = CONTENDERS[contender](task)
    if on_gpu:
        torch.cuda.synchronize()
    fitted = time.perf_counter()
    predicted = predict(X_dev)
    end = time.perf_counter()
    return {
        "fit": fitted - start,
        "predict": end - fitted,
        "peak_mb": (torch.cuda.max_memory_allocated() if on_gpu else peak_bytes()) / 1e6,
        "accuracy": float(np.mean(predicted == y_dev)),
    }
