"""The default classifier of summed word vectors.

``MLPClassifier`` stops early by accuracy, which lets it grow overconfident, and under a rare class
stops it at once. A bias model is used for its probabilities, so this one stops by log loss.
"""

import copy

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches

from .._rows import Rows
from .._targets import PROBABILITY_FLOOR

MLP_CODE = "make_pipeline(StandardScaler(), MLPClassifier(200, early_stopping=True))"

ROWS_AT_ONCE = 10_000
_COLUMNS_AT_ONCE = 16
_ALPHA = 0.3
_MAX_EPOCHS = 100
_PATIENCE = 4
_TOLERANCE = 1e-4


def fit_mlp(rows: Rows, seed: int | None) -> Pipeline:
    """Return a scaler and an MLP, as it was at the epoch of the lowest held-out log loss.

    The features can fill most of the memory, so they are scaled and shuffled in place.
    """
    generator = np.random.RandomState(seed)
    classes = rows.target.classes if rows.y.ndim == 1 else np.arange(rows.y.shape[1])
    weight = rows.weight_or_ones() / rows.weight_or_ones().mean()
    scaler = StandardScaler().set_output(transform="default")
    X, blocks = np.require(rows.X, requirements="W"), list(gen_batches(len(weight), ROWS_AT_ONCE))
    for block in blocks:
        if weight[block].any():
            scaler.partial_fit(rows.X[block], sample_weight=weight[block])
    for block in blocks:
        X[block] = scaler.transform(rows.X[block])

    # A batch of weightless rows would divide by zero.
    order = generator.permutation(np.flatnonzero(weight))
    for columns in gen_batches(X.shape[1], _COLUMNS_AT_ONCE):
        X[: len(order), columns] = X[order, columns]
    n_held_out = max(len(order) // 10, min(len(order) // 4, 500))
    held_out, train = (
        Rows(X[part], rows.y[order[part]], rows.target, weight[order[part]])
        for part in (slice(n_held_out), slice(n_held_out, len(order)))
    )

    mlp = MLPClassifier((200,), alpha=_ALPHA, random_state=generator)
    _run_epoch(mlp, Rows(train.X[:1], train.y[:1], rows.target), classes)  # only to make the layers
    _start_at(mlp, rows)
    # Small data gets small batches, so that an epoch still takes several steps.
    mlp.set_params(batch_size=min(max(len(train.y) // 20, 16), 200, len(train.y)))

    best = _train(mlp, train, held_out) if n_held_out else mlp
    return Pipeline([("scaler", scaler), ("classifier", best)])


def _train(mlp: MLPClassifier, train: Rows, held_out: Rows) -> MLPClassifier:
    best, best_epoch, best_loss = copy.deepcopy(mlp), 0, _total_loss(mlp, held_out)
    for epoch in range(1, _MAX_EPOCHS + 1):
        _run_epoch(mlp, train, mlp.classes_)
        loss = _total_loss(mlp, held_out)
        if loss < best_loss * (1 - _TOLERANCE):
            best, best_epoch, best_loss = copy.deepcopy(mlp), epoch, loss
        elif epoch - best_epoch == _PATIENCE:
            break
    return best


def _run_epoch(mlp: MLPClassifier, rows: Rows, classes: np.ndarray) -> None:
    rows_seen = getattr(mlp, "t_", 0)
    mlp.partial_fit(rows.X, rows.y, sample_weight=rows.weight, classes=classes)
    if mlp.t_ == rows_seen:  # MLPClassifier swallows Ctrl-C, and leaves the epoch unfinished
        raise KeyboardInterrupt


def _start_at(mlp: MLPClassifier, rows: Rows) -> None:
    """Make the net predict the class frequencies, which training then has to beat."""
    logits = rows.target.link(np.maximum(rows.frequencies(), PROBABILITY_FLOOR))
    mlp.coefs_[-1][:] = 0
    mlp.intercepts_[-1][:] = logits[1] - logits[0] if mlp.n_outputs_ == 1 else logits


def _total_loss(mlp: MLPClassifier, rows: Rows) -> float:
    proba = np.maximum(mlp.predict_proba(rows.X).astype(float), PROBABILITY_FLOOR)
    return rows.target.losses(rows.target.link(proba), rows.y) @ rows.weight_or_ones()
