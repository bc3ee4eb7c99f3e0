"""Updating only the embedding rows in use, against updating them all."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn import clone
from skorch.callbacks import Callback, EarlyStopping, Freezer

from sklearn_drift.neural.training._weights import norm
from tests.toys import uneven, weights_of, write_toy_model


class WholeGradient(Callback):
    """Any callback with this hook gets, and so causes, the update of the whole table."""

    def on_grad_computed(self, net, named_parameters, **kwargs):
        for _, weight in named_parameters:
            assert weight.grad is None or not weight.grad.is_sparse
            assert (weight.grad is None) != weight.requires_grad


class Moments(Callback):
    def on_train_end(self, net, **kwargs):
        Moments.rows = len(net.optimizer_.param_groups[0]["params"][0])
        gradient = net.module_.model.get_input_embeddings().weight.grad
        Moments.gradient = torch.zeros(1) if gradient is None else gradient.to_dense()
        Moments.saved = net.optimizer_.state_dict()["state"][0]["exp_avg"]


class Shrink(Callback):
    def on_epoch_end(self, net, **kwargs):
        net.module_.model.get_input_embeddings().weight.data.mul_(0.5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "callbacks"),
    [
        ({}, []),
        ({"gradient_accumulation_steps": 3, "max_grad_norm": 0.01}, []),
        ({}, [Shrink()]),
        ({}, [Freezer("*word_embeddings*", at=2)]),
        ({}, [EarlyStopping("train_loss", patience=1, threshold=0.9, load_best=True, sink=len)]),
    ],
)
def test_the_used_rows_train_as_in_the_whole_table(settings, callbacks, bert, pairs, tmp_path):
    X, y = uneven(pairs[0]), pairs[1]
    folder = write_toy_model(tmp_path, "bert", vocab_size=100)
    bert.set_params(model=folder, device="cpu", max_epochs=3, lr=0.003, weight_decay=1, **settings)
    whole = clone(bert).set_params(callbacks=[*callbacks, Moments(), WholeGradient()]).fit(X, y)
    whole_rows, whole_moments, whole_gradient = Moments.rows, Moments.saved, Moments.gradient
    bert.set_params(callbacks=[*callbacks, Moments()]).fit(X, y)
    assert Moments.rows < 25 < whole_rows
    assert_allclose(Moments.saved, whole_moments, atol=1e-5)
    assert_allclose(Moments.gradient, whole_gradient, atol=1e-5)
    tables = [each.net_.module_.model.get_input_embeddings().weight for each in (bert, whole)]
    assert_allclose(tables[0].detach(), tables[1].detach(), atol=1e-5)
    # Adam blows up the rounding noise in the keys' biases, whose true gradient is 0.
    assert np.quantile(np.abs(weights_of(bert) - weights_of(whole)), 0.99) < 1e-5


@pytest.mark.slow
def test_the_norm_of_very_many_values_is_right():
    values = torch.full((110_000_001,), 0.1)
    assert norm(values).item() == pytest.approx(0.1 * len(values) ** 0.5, rel=1e-4)
