"""The decomposable attention and ESIM architectures. Padding is masked throughout."""

import zlib
from abc import abstractmethod
from typing import Any, Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ..._text import tokenize
from ..training import Examples, Sequences, TextModule, Tokens, dropout

# Row 0 is a null word that opens every text: something to align with, even in an empty one.
# A word with no vector gets one of the next rows, by its hash, so that it still matches itself.
_N_UNKNOWN = 100
_FIRST_WORD = 1 + _N_UNKNOWN


class WordModule(TextModule):
    """A vocabulary and its vectors, under an architecture that compares two texts."""

    def __init__(
        self,
        words: list[str],
        n_dimensions: int,
        hidden_size: int,
        n_classes: int,
        dropout: float,
        max_length: int,
    ) -> None:
        super().__init__()
        self.rows = {word: _FIRST_WORD + number for number, word in enumerate(words)}
        self.hidden_size, self.dropout, self.max_length = hidden_size, dropout, max_length
        self.vectors = nn.Parameter(torch.zeros(_FIRST_WORD + len(words), n_dimensions))
        self.output = nn.Linear(hidden_size, n_classes)
        self._add_layers(n_dimensions, hidden_size)

    @abstractmethod
    def _add_layers(self, n_dimensions: int, size: int) -> None: ...

    @abstractmethod
    def _compare(self, premise: Tokens, hypothesis: Tokens) -> torch.Tensor:
        """Return the last hidden layer, one row for each pair."""

    def set_vectors(self, vectors: np.ndarray, frozen: bool) -> None:
        """Take the vectors at one length, so that one learning rate suits every source."""
        unknown = np.random.RandomState(0).standard_normal((_FIRST_WORD, vectors.shape[1]))
        table = np.vstack([unknown.astype(np.float32), vectors])
        # Summed in fp64, so that every machine gets the same table and knows its checkpoints.
        mean_squares = np.einsum("ij,ij->i", table, table, dtype=np.float64) / table.shape[1]
        table /= (np.sqrt(mean_squares) + 1e-12).astype(np.float32)[:, None]
        self.vectors = nn.Parameter(torch.from_numpy(table), requires_grad=not frozen)

    def encode(self, texts: np.ndarray) -> Examples:
        cut = np.zeros(len(texts), dtype=bool)
        columns = []
        for column in texts.T:
            lists = []
            for row, text in enumerate(column):
                words = tokenize(text)
                cut[row] |= len(words) > self.max_length
                lists.append([0, *map(self._row_of, words[: self.max_length])])
            columns.append(Sequences.of(lists))
        premise, hypothesis = columns
        # The two are padded apart, so sort by one length and then by the other.
        lengths = premise.lengths * (self.max_length + 2) + hypothesis.lengths
        inputs: dict[str, Any] = {"premise": premise, "hypothesis": hypothesis}
        return Examples(inputs, lengths, np.arange(len(texts)), cut)

    def forward(self, batch: dict[str, Tokens]) -> tuple[torch.Tensor, torch.Tensor]:
        hidden = self._drop(self._compare(batch["premise"], batch["hypothesis"]))
        return self.output(hidden), hidden

    def last_layer(self) -> nn.Linear:
        return self.output

    def pretrained_weights(self) -> list[torch.Tensor]:
        return [self.vectors]

    def plain_state(self) -> dict[str, Any]:
        settings = {
            "words": list(self.rows),
            "n_dimensions": self.vectors.shape[1],
            "hidden_size": self.hidden_size,
            "n_classes": self.output.out_features,
            "dropout": self.dropout,
            "max_length": self.max_length,
        }
        weights = {name: weight.cpu().numpy() for name, weight in self.state_dict().items()}
        return {"settings": settings, "weights": weights}

    @classmethod
    def from_plain_state(cls, state: dict[str, Any]) -> Self:
        module = cls(**state["settings"])
        module.load_state_dict({name: torch.tensor(w) for name, w in state["weights"].items()})
        return module

    def _row_of(self, word: str) -> int:
        return self.rows.get(word) or 1 + zlib.crc32(word.encode(errors="replace")) % _N_UNKNOWN

    def _embed(self, tokens: Tokens) -> torch.Tensor:
        sparse = self.vectors.grad is not None and self.vectors.device.type == "cpu"
        return functional.embedding(tokens.ids, self.vectors, sparse=sparse)

    def _drop(self, values: torch.Tensor) -> torch.Tensor:
        return dropout(values, self.dropout, self.training)


def _align(
    texts: tuple[Tokens, Tokens], keys: list[torch.Tensor], values: list[torch.Tensor]
) -> list[torch.Tensor]:
    """For each word of each text, the other text's values, averaged by attention to its keys."""
    premise, hypothesis = texts
    scores = premise.pad(keys[0]) @ hypothesis.pad(keys[1]).mT
    aligned = []
    for own, other, own_scores, other_values in (
        (premise, hypothesis, scores, values[1]),
        (hypothesis, premise, scores.mT, values[0]),
    ):
        weights = own_scores.masked_fill(~other.mask[:, None], -torch.inf).softmax(dim=-1)
        aligned.append(own.unpad(weights @ other.pad(other_values)))
    return aligned


class DecomposableAttentionModule(WordModule):
    def _add_layers(self, n_dimensions: int, size: int) -> None:
        self.project = nn.Linear(n_dimensions, size, bias=False)
        self.attend = nn.ModuleList([nn.Linear(size, size), nn.Linear(size, size)])
        self.compare = nn.ModuleList([nn.Linear(2 * size, size), nn.Linear(size, size)])
        self.aggregate = nn.ModuleList([nn.Linear(2 * size, size), nn.Linear(size, size)])
        # With torch's smaller default, attention starts flat and the premise is long ignored.
        nn.init.normal_(self.project.weight, std=n_dimensions**-0.5)
        for weight in self.attend.parameters():
            if weight.ndim == 2:
                nn.init.xavier_normal_(weight)

    def _compare(self, premise: Tokens, hypothesis: Tokens) -> torch.Tensor:
        texts = premise, hypothesis
        words = [self.project(self._embed(text)) for text in texts]
        aligned = _align(texts, [self._feed(self.attend, each) for each in words], words)
        sums = [
            text.pad(self._feed(self.compare, torch.cat([own, other], dim=-1))).sum(dim=1)
            for text, own, other in zip(texts, words, aligned, strict=True)
        ]
        return self._feed(self.aggregate, torch.cat(sums, dim=-1))

    def _feed(self, layers: nn.ModuleList, values: torch.Tensor) -> torch.Tensor:
        for layer in layers:
            values = layer(self._drop(values)).relu()
        return values


class _BiLSTM(nn.Module):
    """Two LSTMs that each meet the padding last. Packed sequences would lose the fused kernel."""

    def __init__(self, n_inputs: int, size: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(n_inputs, size, batch_first=True)
        self.back = nn.LSTM(n_inputs, size, batch_first=True)

    def forward(self, values: torch.Tensor, text: Tokens) -> torch.Tensor:
        longest = text.mask.shape[1]
        lengths = text.mask.sum(dim=1)[text.places // longest]
        steps = text.places % longest
        mirrored = torch.arange(len(values), device=values.device) + lengths - 1 - 2 * steps
        # Under autocast, cuDNN may run an LSTM in fp16 even for bf16, where no loss is scaled.
        with torch.autocast(values.device.type, enabled=False):
            values = values.float()
            ahead = text.unpad(self.ahead(text.pad(values))[0])
            back = text.unpad(self.back(text.pad(values.index_select(0, mirrored)))[0])
        return torch.cat([ahead, back.index_select(0, mirrored)], dim=-1)


class ESIMModule(WordModule):
    def _add_layers(self, n_dimensions: int, size: int) -> None:
        self.encoder = _BiLSTM(n_dimensions, size)
        self.project = nn.Linear(8 * size, size)
        self.composer = _BiLSTM(size, size)
        self.classify = nn.Linear(8 * size, size)

    def _compare(self, premise: Tokens, hypothesis: Tokens) -> torch.Tensor:
        texts = premise, hypothesis
        words = [self.encoder(self._drop(self._embed(text)), text) for text in texts]
        pooled = []
        for text, own, other in zip(texts, words, _align(texts, words, words), strict=True):
            enhanced = torch.cat([own, other, own - other, own * other], dim=-1)
            composed = self.composer(self._drop(self.project(enhanced).relu()), text)
            pooled.append(text.pad(composed).sum(dim=1) / text.mask.sum(dim=1, keepdim=True))
            pooled.append(text.pad(composed, -torch.inf).max(dim=1).values)
        return self.classify(self._drop(torch.cat(pooled, dim=-1))).tanh()
