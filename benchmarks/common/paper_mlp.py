"""The paper's classifier for CBOW and Handcrafted. The library's own has no dropout."""

import torch
from skorch import NeuralNetClassifier
from torch import nn


class PaperMLP(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(nn.LazyLinear(200), nn.ReLU(), nn.Dropout(0.1), nn.Linear(200, 3))


def make_paper_mlp(device: str) -> NeuralNetClassifier:
    # The optimiser and its rate are our choice: those of DA and ESIM.
    return NeuralNetClassifier(
        PaperMLP,
        criterion=nn.CrossEntropyLoss,
        optimizer=torch.optim.AdamW,
        lr=1e-4,
        max_epochs=40,
        batch_size=32,
        iterator_train__shuffle=True,
        train_split=None,
        device=device,
        verbose=0,
    )
