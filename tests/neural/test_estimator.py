"""What every neural model promises."""

import gc
import os
import pickle
import random
import signal
import weakref

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import Callback, EarlyStopping, EpochScoring, Freezer, TensorBoard
from torch.nn.functional import cross_entropy
from torch.utils.tensorboard import SummaryWriter

from sklearn_drift import ESIM, BertNLI
from sklearn_drift.exceptions import TruncationWarning
from tests.toys import VECTORS, WORDS, uneven, weights_of


def random_offset(y):
    return np.random.default_rng(0).normal(size=(len(y), 3))


def test_a_uniform_bias_gives_plain_training(neural, pairs):
    X, y = pairs
    uniform = clone(neural).fit(X, y, offset=np.full((len(y), 3), np.log(1 / 3)))
    assert_allclose(uniform.predict_proba(X), neural.fit(X, y).predict_proba(X), atol=1e-4)


def test_a_row_that_the_bias_is_sure_of_gives_no_gradient(neural, pairs):
    X, y = pairs
    sure = np.arange(len(y)) < 45
    offset = np.where(sure[:, None] & (y[:, None] != np.unique(y)), np.log(1e-12), 0)
    other_y = np.where(sure, np.roll(y, 1), y)
    other_offset = np.where(sure[:, None] & (other_y[:, None] != np.unique(y)), np.log(1e-12), 0)
    first = clone(neural).fit(X, y, offset=offset).predict_proba(X)
    assert_allclose(
        clone(neural).fit(X, other_y, offset=other_offset).predict_proba(X), first, atol=1e-5
    )
    assert np.abs(neural.fit(X, y).predict_proba(X) - first).max() > 1e-4


def test_rows_of_weight_zero_teach_nothing(neural, pairs):
    X, y = pairs
    weight = np.arange(len(y)) >= 45
    relabelled = clone(neural).fit(X, np.where(weight, y, "neutral"), weight)
    assert_array_equal(weights_of(relabelled), weights_of(neural.fit(X, y, weight)))


def test_every_row_is_seen_once_an_epoch_shuffled_and_with_its_own_offset(bert, pairs):
    X, y = uneven(pairs[0]), pairs[1]
    seen = []

    def loss(logits, labels, offset):
        if logits.requires_grad:
            seen.extend(zip(offset[:, 0].int().tolist(), labels.tolist(), strict=True))
        return cross_entropy(logits, labels, reduction="none")

    bert.set_params(loss=loss, max_epochs=2, gradient_accumulation_steps=2)
    bert.fit(X, y, offset=np.tile(np.arange(len(y))[:, None], 3))
    expected = list(enumerate(np.unique(y, return_inverse=True)[1].tolist()))
    first, second = seen[: len(y)], seen[len(y) :]
    assert sorted(first) == sorted(second) == expected
    assert expected != first != second


def test_a_seed_repeats_exactly_and_a_refit_starts_afresh(neural, pairs):
    first = weights_of(neural.fit(*pairs))
    assert_array_equal(weights_of(neural.fit(*pairs)), first)
    assert not np.array_equal(weights_of(neural.set_params(random_state=1).fit(*pairs)), first)


def test_global_state_is_left_alone(neural, pairs):
    def state():
        return (
            random.getstate(),
            np.random.get_state()[1].tolist(),
            np.random.get_state()[2],
            torch.get_rng_state().tolist(),
            torch.get_num_threads(),
            torch.is_grad_enabled(),
        )

    before = state()
    fitted = neural.set_params(random_state=None).fit(*pairs)
    pickle.loads(pickle.dumps(fitted)).predict(pairs[0])
    assert state() == before


texts = st.lists(st.sampled_from([*WORDS, "🐈", "猫", "[SEP]", "\ud83d"]), max_size=12).map(
    " ".join
)


@pytest.mark.slow
def test_a_prediction_depends_on_neither_order_nor_batch(neural, pairs):
    neural.fit(*pairs)

    @settings(suppress_health_check=list(HealthCheck))
    @given(st.lists(st.tuples(texts, texts), min_size=1, max_size=6), st.integers(1, 6))
    def check(rows, batch_size):
        alone = np.vstack([neural.predict_proba([row]) for row in rows])
        together = neural.set_params(batch_size=batch_size).predict_proba(rows[::-1])
        assert_allclose(together[::-1], alone, atol=1e-5)

    check()


@pytest.mark.slow
@settings(max_examples=5, suppress_health_check=list(HealthCheck))
@given(names=st.sets(st.integers(-99, 99), min_size=3, max_size=3).map(sorted))
def test_renaming_the_labels_in_order_changes_nothing(bert, pairs, names):
    X, y = pairs
    renamed = clone(bert).fit(X, np.array(names)[np.unique(y, return_inverse=True)[1]])
    assert renamed.classes_.tolist() == names
    assert_array_equal(renamed.predict_proba(X), clone(bert).fit(X, y).predict_proba(X))


def test_the_net_gives_probabilities_and_no_rows_give_none(neural, pairs):
    X = uneven(pairs[0])
    neural.fit(X, pairs[1])
    assert_allclose(neural.net_.predict_proba(X), neural.predict_proba(X), atol=1e-5)
    assert_allclose(neural.predict_proba(X).sum(axis=1), 1)
    assert neural.predict_proba([]).shape == (0, 3)
    assert neural.predict([]).shape == (0,)


def test_validation_loss_has_the_offset_and_accuracy_does_not(neural, pairs):
    X, y = uneven(pairs[0]), pairs[1]
    offset, weight = random_offset(y), np.arange(len(y))
    neural.set_params(callbacks=[EpochScoring("f1_macro", lower_is_better=False)])
    neural.fit(X, y, X_val=X, y_val=y, offset_val=offset, sample_weight_val=weight)
    proba = softmax(neural.predict_log_proba(X) + offset, axis=1)
    last = neural.history_[-1]
    assert last["valid_loss"] == pytest.approx(log_loss(y, proba, sample_weight=weight), abs=1e-5)
    assert last["valid_acc"] == neural.score(X, y)
    assert last["f1_macro"] == f1_score(y, neural.predict(X), average="macro")


def test_accumulating_gradients_is_a_larger_batch(toy_bert_without_dropout, bert, pairs):
    X, y = uneven(pairs[0]), pairs[1]
    bert.set_params(model=toy_bert_without_dropout)
    small = clone(bert).set_params(batch_size=4, gradient_accumulation_steps=4).fit(X, y)
    assert_allclose(small.predict_proba(X), bert.fit(X, y).predict_proba(X), atol=1e-4)


@pytest.mark.slow
def test_long_texts_are_cut_with_one_warning_that_counts_them(neural, pairs):
    neural.set_params(max_length=16).fit(*pairs)
    huge = "the car " * 125_000
    with pytest.warns(TruncationWarning, match="2 of 3 rows") as caught:
        proba = neural.predict_proba([(huge, huge), ("the car " * 20,) * 2, ("car", "car")])
    assert len(caught) == 1
    assert_allclose(proba[0], proba[1], atol=1e-6)


def test_a_model_refuses_the_form_that_it_was_not_fitted_on(bert, pairs):
    X, y = pairs
    with pytest.raises(ValueError, match="fitted on single texts"):
        bert.fit(X["premise"], y).predict(X)
    with pytest.raises(ValueError, match=r"fitted on \(premise, hypothesis\) pairs"):
        bert.fit(X, y).predict(("a premise", "a hypothesis"))
    with pytest.raises(ValueError, match="ESIM needs"):
        ESIM(VECTORS).fit(X["premise"], y)


@pytest.mark.parametrize(
    ("params", "given", "message"),
    [
        ({}, {"offset": np.zeros((90, 2))}, "offset has shape"),
        ({}, {"offset": np.full((90, 3), np.nan)}, "must be finite"),
        ({}, {"y": ["a"] * 90}, "one class"),
        ({"batch_size": 0}, {}, "batch_size"),
        ({"device": "gpu"}, {}, "device must be"),
        ({"callbacks": [EarlyStopping()]}, {}, "pass X_val"),
        ({"callbacks": EarlyStopping()}, {}, "must be a list"),
    ],
)
def test_bad_input_is_refused(neural, pairs, params, given, message):
    with pytest.raises(ValueError, match=message):
        neural.set_params(**params).fit(**{"X": pairs[0], "y": pairs[1]} | given)


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_cuda_without_a_gpu_is_refused(bert, pairs):
    with pytest.raises(ValueError, match="needs a GPU"):
        bert.set_params(device="cuda").fit(*pairs)


def test_early_stopping_restores_the_best_epoch(bert, pairs):
    X, y = pairs
    stopper = EarlyStopping(patience=2, threshold=0.9, load_best=True)
    bert.set_params(max_epochs=9, callbacks=[stopper]).fit(X, y, X_val=X, y_val=y)
    assert len(bert.history_) == 3
    assert_allclose(log_loss(y, bert.predict_proba(X)), bert.history_[0, "valid_loss"], atol=3e-6)
    assert stopper.dynamic_threshold_ is None


def test_a_callback_can_freeze_weights(bert, pairs):
    tables = [
        clone(bert)
        .set_params(callbacks=[Freezer("*word_embeddings*")], max_epochs=n_epochs)
        .fit(*pairs)
        .net_.module_.model.get_input_embeddings()
        for n_epochs in (1, 2)
    ]
    assert torch.equal(tables[0].weight, tables[1].weight)


def test_a_writer_survives_clone_and_is_dropped_from_a_pickle(neural, pairs, tmp_path):
    with SummaryWriter(tmp_path) as writer:
        stopper = EarlyStopping("train_loss")
        neural.set_params(callbacks=[TensorBoard(writer, close_after_train=False), stopper])
        fitted = clone(neural).fit(*pairs)
        with pytest.warns(UserWarning, match="TensorBoard cannot be pickled"):
            loaded = pickle.loads(pickle.dumps(fitted))
    assert b"train_loss" in next(tmp_path.iterdir()).read_bytes()
    assert [type(callback) for callback in loaded.callbacks] == [EarlyStopping]
    assert len(fitted.callbacks) == 2


def test_progress_is_shown_unless_verbose_is_zero(bert, pairs, capsys):
    bert.fit(*pairs)
    assert capsys.readouterr() == ("", "")
    bert.set_params(verbose=1).fit(*pairs)
    out, err = capsys.readouterr()
    assert "epoch 1/1" in err
    assert "train_loss" in out


class CtrlC(Callback):
    def on_epoch_end(self, net, **kwargs):
        os.kill(os.getpid(), signal.SIGINT)


def test_ctrl_c_stops_a_fit_and_a_search(bert, pairs):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        bert.set_params(callbacks=[EarlyStopping("train_loss"), CtrlC()])
        for model in (bert, GridSearchCV(bert, {"lr": [1e-3, 1e-4]}, cv=2)):
            with pytest.raises(KeyboardInterrupt):
                model.fit(*pairs)
        with pytest.raises(NotFittedError):
            bert.predict(pairs[0])
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_nan_loss_stops_the_fit_and_leaves_the_old_model(bert, pairs):
    X, y = pairs
    before = bert.fit(X, y).predict(X)
    with pytest.raises(ValueError, match=r"NaN.*lower lr"):
        bert.set_params(lr=1e30).fit(X, y == "neutral")
    assert_array_equal(bert.predict(X), before)


def test_running_out_of_memory_names_the_settings(bert, pairs):
    class Exhausted(Callback):
        def on_batch_begin(self, net, **kwargs):
            raise torch.OutOfMemoryError("CUDA out of memory")

    with pytest.raises(torch.OutOfMemoryError, match=r"batch_size \(now 16\).*max_length"):
        bert.set_params(callbacks=[Exhausted()]).fit(*pairs)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_the_loss_stays_in_fp32_under_mixed_precision(bert, pairs, precision):
    X, y = uneven(pairs[0]), pairs[1]
    dtypes = set()

    def loss(logits, labels, offset):
        dtypes.update([logits.dtype, offset.dtype])
        return cross_entropy(logits + offset, labels, reduction="none")

    mixed = clone(bert).set_params(precision=precision, loss=loss).fit(X, y).predict_proba(X)
    assert dtypes == {torch.float32}
    assert 0 < np.abs(mixed - bert.fit(X, y).predict_proba(X)).max() < 0.02


def test_a_fit_is_freed_at_once_and_keeps_no_optimiser(neural, pairs):
    held = []

    class Watch(Callback):
        def on_train_end(self, net, **kwargs):
            held.extend(map(weakref.ref, [net.optimizer_, net.module_]))

    neural.set_params(callbacks=[Watch()]).fit(*pairs)  # the first fit also imports things
    held.clear()
    gc.disable()
    try:
        fitted = clone(neural).fit(*pairs)
        assert held[0]() is None
        del fitted
        assert held[1]() is None
    finally:
        gc.enable()


def test_making_or_cloning_a_model_loads_nothing():
    assert clone(BertNLI("no/such-model")).model == "no/such-model"
    assert clone(ESIM(VECTORS)).embeddings is VECTORS
