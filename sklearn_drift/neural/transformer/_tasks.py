"""The two things that a transformers classifier may read, and what each is loaded with."""

from typing import Any, NamedTuple

import transformers


class Task(NamedTuple):
    reads: str
    head: str  # as in AutoModelFor...
    preprocessor: str  # as a pipeline and from_pretrained name it
    estimators: str  # ours, for errors
    pipeline: str

    @property
    def auto_class(self) -> Any:
        return getattr(transformers, f"AutoModelFor{self.head}Classification")

    def stock_classes(self, config: Any) -> tuple[type, ...]:
        stock = getattr(transformers, f"MODEL_FOR_{self.head.upper()}_CLASSIFICATION_MAPPING")
        found = stock.get(type(config), ())
        return found if isinstance(found, tuple) else (found,)

    def is_declared_by(self, config: Any) -> bool:
        return any(f"For{self.head}Classification" in name for name in config.architectures or [])


TEXTS = Task("texts", "Sequence", "tokenizer", "BertNLI or BertChoice", "text-classification")
IMAGES = Task("images", "Image", "image_processor", "ImageClassifier", "image-classification")


def task_of(config: Any) -> Task:
    """An architecture that can do both is taken for what its checkpoint declares."""
    is_text = TEXTS.stock_classes(config) and not IMAGES.is_declared_by(config)
    return TEXTS if is_text or not IMAGES.stock_classes(config) else IMAGES


def check_task(config: Any, wanted: Task, name: Any) -> None:
    if (task := task_of(config)) is not wanted:
        raise ValueError(f"The model {str(name)!r} reads {task.reads}. Use {task.estimators}.")
