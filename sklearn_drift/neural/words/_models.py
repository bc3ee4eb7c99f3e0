"""The paper's two main models that read word vectors."""

from collections.abc import Callable
from os import PathLike
from typing import Any, ClassVar

import numpy as np

from ..._targets import Discrete
from ..._text import SharesEmbeddingsMixin, as_pairs, check_embeddings, load_vectors, tokenize
from ..._validation import check_count, check_number
from ..training import TextClassifier
from ..transformer import hub_vectors
from ._modules import DecomposableAttentionModule, ESIMModule, WordModule


class _WordClassifier(SharesEmbeddingsMixin, TextClassifier):
    _module_class: ClassVar[type[WordModule]]
    _default_dropout: ClassVar[float]

    def __init__(
        self,
        embeddings: Any = None,
        *,
        hidden_size: int = 300,
        max_vocab: int = 100_000,
        dropout: float | None = None,
        freeze_embeddings: bool = True,
        max_epochs: int = 10,
        lr: float | str = "auto",
        batch_size: int = 32,
        max_length: int = 128,
        weight_decay: float = 0.01,
        warmup: float = 0.1,
        max_grad_norm: float | None = 1.0,
        gradient_accumulation_steps: int = 1,
        loss: Callable[..., Any] | None = None,
        device: Any = "auto",
        precision: str = "auto",
        checkpoint_dir: str | PathLike[str] | None = None,
        checkpoint_every: int = 500,
        callbacks: list[Any] | None = None,
        random_state: Any = None,
        verbose: int = 1,
    ) -> None:
        self.embeddings = embeddings
        self.hidden_size = hidden_size
        self.max_vocab = max_vocab
        self.dropout = dropout
        self.freeze_embeddings = freeze_embeddings
        self.max_epochs = max_epochs
        self.lr = lr
        self.batch_size = batch_size
        self.max_length = max_length
        self.weight_decay = weight_decay
        self.warmup = warmup
        self.max_grad_norm = max_grad_norm
        self.gradient_accumulation_steps = gradient_accumulation_steps
        self.loss = loss
        self.device = device
        self.precision = precision
        self.checkpoint_dir = checkpoint_dir
        self.checkpoint_every = checkpoint_every
        self.callbacks = callbacks
        self.random_state = random_state
        self.verbose = verbose

    def _read(self, X: Any) -> np.ndarray:
        return as_pairs(X, type(self).__name__)

    def _check_settings(self, target: Discrete, has_validation: bool) -> None:
        super()._check_settings(target, has_validation)
        check_count(self.max_epochs, "max_epochs")
        check_count(self.hidden_size, "hidden_size")
        check_count(self.max_vocab, "max_vocab", 0)
        if self.dropout is not None:
            check_number(self.dropout, "dropout", 0, 1, closed="left")

    def _check_source(self, target: Discrete) -> None:
        check_embeddings(self.embeddings)

    def _build_module(self, texts: np.ndarray) -> WordModule:
        training_words = sorted({word for text in set(texts.flat) for word in tokenize(text)})
        rows, vectors = load_vectors(self.embeddings, training_words, self.max_vocab, hub_vectors)
        module = self._module_class(
            words=sorted(rows, key=rows.__getitem__),
            n_dimensions=vectors.shape[1],
            hidden_size=self.hidden_size,
            n_classes=len(self.classes_),
            dropout=self._default_dropout if self.dropout is None else self.dropout,
            max_length=self.max_length,
        )
        module.set_vectors(vectors[sorted(rows.values())], frozen=self.freeze_embeddings)
        return module

    def _rebuild_module(self, state: dict[str, Any]) -> WordModule:
        return self._module_class.from_plain_state(state)

    def _automatic_lr(self, module: WordModule) -> float:
        return float(f"{1e-3 * min(1, 128 / self.hidden_size):.0e}")

    def _architecture(self, module: WordModule) -> dict[str, Any]:
        return {
            "type": self._module_class.__name__,
            "hidden_size": self.hidden_size,
            "dropout": module.dropout,
            "frozen": self.freeze_embeddings,
        }


class DecomposableAttention(_WordClassifier):
    """Attend, compare and aggregate (Parikh et al., 2016). It does not see word order.

    The parameters that are not listed here, and the attributes, are those of :class:`BertNLI`.

    Parameters
    ----------
    embeddings : path, mapping, Hub name or None, default=None
        Word vectors: a GloVe or word2vec text file (plain, gz or zip), a mapping from words to
        vectors, or a Hub model whose input embeddings are used. None is a small Hub model.
    hidden_size : int, default=300
        The width of every layer.
    max_vocab : int, default=100_000
        How many words the fitted model keeps besides its training words.
    dropout : float, default=None
        None is 0.1.
    freeze_embeddings : bool, default=True
        Whether the word vectors stay as they are.
    max_epochs : int, default=10
        Passes over the data.
    lr : float or "auto", default="auto"
        The peak learning rate. "auto" is 1e-3 up to a ``hidden_size`` of 128, and falls with its
        inverse from there.
    max_length : int, default=128
        The premise and the hypothesis are each cut to this many words.

    Examples
    --------
    >>> from sklearn_drift import DecomposableAttention
    >>> vectors = {"dog": [1.0, 0.0], "cat": [0.0, 1.0]}
    >>> X, y = [("a dog", "a dog"), ("a dog", "a cat")], ["same", "other"]
    >>> DecomposableAttention(vectors, hidden_size=8, verbose=0).fit(X, y).predict_proba(X).shape
    (2, 2)
    """

    _module_class = DecomposableAttentionModule
    _default_dropout = 0.1


class ESIM(_WordClassifier):
    """Soft alignment between two BiLSTMs, one to encode and one to compose (Chen et al., 2017).

    The parameters and attributes are those of :class:`DecomposableAttention`, but ``dropout=None``
    is 0.2. The DRiFt paper has 0.5, for all of SNLI and 30 epochs.

    Examples
    --------
    >>> from sklearn_drift import ESIM
    >>> vectors = {"dog": [1.0, 0.0], "cat": [0.0, 1.0]}
    >>> X, y = [("a dog", "a dog"), ("a dog", "a cat")], ["same", "other"]
    >>> ESIM(vectors, hidden_size=8, verbose=0).fit(X, y).predict_proba(X).shape
    (2, 2)
    """

    _module_class = ESIMModule
    _default_dropout = 0.2
