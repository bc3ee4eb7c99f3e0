"""A pretrained transformers model of images, with an offset."""

from collections import Counter
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from ..._base import stand_in
from ..._rows import Rows
from ..._targets import Classes, Discrete
from ..._validation import check_count
from ..training import seeded
from ..transformer import LabelledTransformer, TransformerModule, head_labels, settings_of
from ._module import ImageModule, as_picture_rows
from ._pixels import as_examples, probe_pictures, resized

DEFAULT_MODEL = "facebook/dinov2-small"
_PROBE_LR, _PROBE_WIDTH = 2e-3, 512
_IMAGENET_CLASSES = 1000
_SMALLEST_SIZE = 16
_UNSUPPORTED = {
    "timm_wrapper": "is a timm model, whose head transformers does not keep apart from its encoder",
    "swiftformer": "averages two heads, and so has no one last layer",
}


class ImageClassifier(LabelledTransformer):
    """A pretrained transformers model of images: a new last layer on it, or all of it fine-tuned.

    ``X`` holds PIL images, paths, bytes or arrays of pixels. It may be a frame or a Hugging Face
    data set with one column of them, beside others that a bias model reads. ``y`` holds one class
    a row, or several labels a row. It needs the extra ``images``. See :doc:`/images`.

    The parameters that are not listed here, and the attributes, are those of :class:`BertNLI`.

    Parameters
    ----------
    model : str or path, default="facebook/dinov2-small"
        A Hub name or a folder, of an architecture that transformers can classify images with. A
        head that already has your labels is kept.
    freeze_encoder : bool, default=True
        Train the last layer alone, on standardised features. False fine-tunes the whole model,
        with the statistics of batch norm kept as they are.
    image_size : int, default=None
        The side, in pixels, of what the model sees. None is the checkpoint's own. A model with
        fixed position embeddings, such as ViT, takes no other.
    max_epochs : int, default=10
        Passes over the data. Two or three suit fine-tuning.
    lr : float or "auto", default="auto"
        The peak learning rate. With a frozen encoder, "auto" is 2e-3 for 512 features, and goes
        with the inverse square root of their number.
    memory : str or joblib.Memory, default=None
        With ``freeze_encoder``, a folder that keeps each image's features for other processes and
        later runs. Without it, each process keeps the latest 256 MB of them.
    predict_precision : {"fp32", "bf16"}, default="fp32"
        "bf16" is faster on hardware that has it, and slower on any other.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_drift import ImageClassifier
    >>> X, y = [np.full((40, 40), shade, np.uint8) for shade in (0, 255)], ["night", "day"]
    >>> clf = ImageClassifier("microsoft/resnet-18", image_size=64, verbose=0).fit(X, y)
    >>> clf.predict(X).tolist()
    ['night', 'day']
    """

    _module_class = ImageModule
    _size_setting = "image_size"
    _reads_only_images = True
    _distillation: ClassVar = LabelledTransformer._distillation | {
        "freeze_encoder": True,
        "max_epochs": 30,
        "batch_size": 32,
    }

    def __init__(
        self,
        model: str | PathLike[str] = DEFAULT_MODEL,
        *,
        freeze_encoder: bool = True,
        image_size: int | None = None,
        max_epochs: int = 10,
        lr: float | str = "auto",
        batch_size: int = 32,
        lora: Any = None,
        memory: Any = None,
        label_map: Mapping[Any, Any] | None = None,
        weight_decay: float = 0.01,
        warmup: float = 0.1,
        max_grad_norm: float | None = 1.0,
        gradient_accumulation_steps: int = 1,
        loss: Callable[..., Any] | None = None,
        device: Any = "auto",
        precision: str = "auto",
        predict_precision: str = "fp32",
        checkpoint_dir: str | PathLike[str] | None = None,
        checkpoint_every: int = 500,
        callbacks: list[Any] | None = None,
        random_state: Any = None,
        verbose: int = 1,
    ) -> None:
        self.model = model
        self.freeze_encoder = freeze_encoder
        self.image_size = image_size
        self.max_epochs = max_epochs
        self.lr = lr
        self.batch_size = batch_size
        self.lora = lora
        self.memory = memory
        self.label_map = label_map
        self.weight_decay = weight_decay
        self.warmup = warmup
        self.max_grad_norm = max_grad_norm
        self.gradient_accumulation_steps = gradient_accumulation_steps
        self.loss = loss
        self.device = device
        self.precision = precision
        self.predict_precision = predict_precision
        self.checkpoint_dir = checkpoint_dir
        self.checkpoint_every = checkpoint_every
        self.callbacks = callbacks
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_pretrained(cls, source: Any, image_processor: Any = None, **params: Any) -> Self:
        """Return a fitted model that predicts as ``source`` does, with no data.

        It is as :meth:`BertNLI.from_pretrained`, with an image processor in the tokenizer's place.
        Outputs that share a name, as ImageNet's two cranes do, get their numbers: "crane (134)".
        """
        if params.get("image_size") is not None:
            raise ValueError("A copy keeps its source's size. Use ImageClassifier(source, ...).")
        return cls._copy_of(source, image_processor, {"max_epochs": 0} | params)

    def _read(self, X: Any) -> np.ndarray:
        return as_picture_rows(X)

    def _read_all(self, train: Rows, validation: Rows | None) -> list[Rows]:
        parts = super()._read_all(train, validation)
        for rows, prefix in zip(parts, ("", "In X_val: "), strict=False):
            try:
                for picture in rows.X[:, 0]:
                    picture.properties()  # which finds a broken file now, and not in training
            except ValueError as error:
                raise ValueError(f"{prefix}{error}") from None
        return parts

    def _check_settings(self, target: Discrete, has_validation: bool) -> None:
        super()._check_settings(target, has_validation)
        if self.image_size is not None:
            check_count(self.image_size, "image_size", _SMALLEST_SIZE)
        self._refuse_int8()

    def _outputs(self, X: Any, hidden: bool) -> np.ndarray:
        self._refuse_int8()
        return super()._outputs(X, hidden)

    def _refuse_int8(self) -> None:
        if self.predict_precision == "int8":
            raise ValueError('predict_precision="int8" is for texts. Use "fp32" or "bf16".')

    def _target_of(self, config: Any) -> Discrete:
        return LabelledTransformer._target_of(self._with_distinct_labels(config), config)

    def _kept_outputs(self, config: Any, target: Discrete) -> list[int] | None:
        named = self._with_distinct_labels(config)
        is_used = set(target.classes.tolist()) <= set(named.label_map or ())
        return LabelledTransformer._kept_outputs(named if is_used else self, config, target)

    def _with_distinct_labels(self, config: Any) -> Self:
        names = head_labels(config)
        uses = Counter(names)
        if self.label_map is not None or len(uses) == len(names):
            return self
        outputs = {f"{name} ({n})" if uses[name] > 1 else name: n for n, name in enumerate(names)}
        return stand_in(self, label_map=outputs)

    def _is_loss_to_discard(self, config: Any) -> bool:
        return config.num_labels < _IMAGENET_CLASSES  # which is there only from pretraining

    def _load_description(self, target: Discrete) -> tuple[Any, Any, list[int] | None]:
        is_named = isinstance(self.model, str | PathLike)
        if is_named and (flaw := _UNSUPPORTED.get(self._source().config().model_type)):
            raise ValueError(f"{self.model} {flaw}. Use another, such as microsoft/resnet-50.")
        config, processor, kept = super()._load_description(target)
        if kept is None and config.architectures:  # a new head replaces both of a distilled DeiT's
            config.architectures = [n.removesuffix("WithTeacher") for n in config.architectures]
        if self.image_size is not None:
            processor = resized(processor, int(self.image_size))
        return config, processor, kept

    def _module(self, model: Any, preprocessor: Any) -> ImageModule:
        module = ImageModule(model, preprocessor)
        module.shows_progress = bool(self.verbose)
        return module

    def _build_module(self, cells: np.ndarray) -> TransformerModule:
        module: Any = super()._build_module(cells)
        if module.source_files and self.image_size is not None:
            module.source_outputs = None  # the source's files would resize images otherwise
        self._check_runs(module)
        return module

    def _check_runs(self, module: ImageModule) -> None:
        probes = as_examples(probe_pictures(), module.preprocessor)
        try:
            module.eval().features(probes, len(probes), module.model.device)
        except (RuntimeError, ValueError) as error:
            size = "" if self.image_size is None else f" with image_size={self.image_size}"
            raise ValueError(f"{self.model} cannot be used{size}: {error}") from error

    def _can_be_loaded_again(self) -> bool:
        """Whether its encoder is the one that ``model`` names. A snapshot is a subclass of str."""
        return self.freeze_encoder and (type(self.model) is str or isinstance(self.model, PathLike))

    def _encoder(self) -> Any:
        """A frozen module with a head that means nothing."""
        twin = stand_in(self, _kind=Classes.name, classes_=np.array(["", " "]))
        twin._is_loss_to_discard = lambda config: False
        with seeded(0):
            return twin._build_module(np.empty((0, 1))).eval()

    def _automatic_lr(self, module: TransformerModule) -> float:
        if self.freeze_encoder:
            return float(f"{_PROBE_LR * (_PROBE_WIDTH / module.hidden_size) ** 0.5:.1e}")
        return super()._automatic_lr(module)

    def _architecture(self, module: TransformerModule) -> dict[str, Any]:
        processor = settings_of(module.preprocessor.to_json_string().encode())
        return super()._architecture(module) | {"processor": processor}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
