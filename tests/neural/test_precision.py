"""Half precision, and the parts of the GPU's path that a CPU can check."""

import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone

from sklearn_drift.neural.training import add_dropped, dropout
from sklearn_drift.neural.training._hardware import chosen_kernels
from sklearn_drift.neural.training._random import seeded
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.toys import uneven, weights_of, write_toy_model


@pytest.fixture
def cpu_has_bf16(monkeypatch):
    def pretend(has_it):
        features = {"avx512_bf16": has_it}
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features, raising=False)

    return pretend


@pytest.fixture
def wide(bert, tmp_path):
    folder = write_toy_model(tmp_path / "wide", "bert", hidden_size=384, initializer_range=0.02)
    return bert.set_params(model=folder, device="cpu")


@pytest.mark.parametrize("has_it", [False, True])
def test_auto_is_bf16_where_the_cpu_has_it_and_the_model_is_wide(
    has_it, cpu_has_bf16, wide, toy_bert, pairs
):
    cpu_has_bf16(has_it)
    used = wide.fit(*pairs).precision_
    assert used == ("bf16" if has_it else "fp32")
    for precision in ("fp32", "bf16"):
        forced = clone(wide).set_params(precision=precision).fit(*pairs)
        assert np.array_equal(weights_of(forced), weights_of(wide)) == (precision == used)
    assert pickle.loads(pickle.dumps(wide)).precision_ == used
    assert clone(wide).set_params(freeze_encoder=True).fit(*pairs).precision_ == "fp32"
    assert clone(wide).set_params(model=toy_bert).fit(*pairs).precision_ == "fp32"


@pytest.mark.parametrize("recorded", [True, False], ids=["format 3", "earlier"])
def test_a_run_begun_in_fp32_resumes_in_fp32(recorded, cpu_has_bf16, wide, pairs, tmp_path):
    cpu_has_bf16(False)
    expected = weights_of(clone(wide).fit(*pairs))
    wide.set_params(checkpoint_dir=tmp_path / "runs", checkpoint_every=2, callbacks=[Steps()])
    with crash_at(3), pytest.raises(Crash):
        wide.fit(*pairs)
    for path in [] if recorded else tmp_path.glob("runs/*/step-*.pt"):
        state = torch.load(path)
        del state["precision"]
        torch.save(state | {"format_version": 2}, path)
    cpu_has_bf16(True)
    for expected_steps in ([3, 4, 5, 6], []):
        with crash_at(None) as steps:
            wide.fit(*pairs)
        assert (steps, wide.precision_) == (expected_steps, "fp32")
        assert_array_equal(weights_of(wide), expected)


def test_a_killed_bf16_fit_resumes_exactly(bert, pairs, tmp_path):
    X, y = uneven(pairs[0]), pairs[1]
    folder = write_toy_model(tmp_path / "start", "roberta", vocab_size=200)
    bert.set_params(model=folder, precision="bf16", device="cpu", lr=0.01)
    expected = weights_of(clone(bert).fit(X, y))
    bert.set_params(checkpoint_dir=tmp_path / "runs", checkpoint_every=2, callbacks=[Steps()])
    killed = subprocess.run(
        [sys.executable, "-m", "tests.neural.interrupting"],
        input=pickle.dumps((bert, X, y, 5)),
        cwd=Path(__file__).parents[2],
    )
    assert killed.returncode == -9
    with crash_at(None) as steps:
        bert.fit(X, y)
    assert steps == [5, 6]
    assert_array_equal(weights_of(bert), expected)


@pytest.mark.parametrize("model_type", ["bert", "distilbert", "electra", "gpt2"])
def test_predicting_in_bf16_is_close_and_needs_no_refit(model_type, bert, pairs, tmp_path):
    X = uneven(pairs[0])
    bert.set_params(model=write_toy_model(tmp_path, model_type), precision="bf16").fit(*pairs)
    exact = bert.predict_proba(X)
    rounded = bert.set_params(predict_precision="bf16").predict_proba(X)
    assert 0 < np.abs(rounded - exact).max() < 0.03
    assert_array_equal(bert.set_params(predict_precision="fp32").predict_proba(X), exact)


def test_an_unknown_predict_precision_is_refused(bert, pairs):
    with pytest.raises(ValueError, match="predict_precision"):
        clone(bert).set_params(predict_precision="fp16").fit(*pairs)
    with pytest.raises(ValueError, match="predict_precision"):
        bert.fit(*pairs).set_params(predict_precision="auto").predict(pairs[0])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_dropout_scales_what_it_keeps_in_every_type(dtype):
    with seeded(0):
        dropped = dropout(torch.ones(100, 33, dtype=dtype), 0.5, training=True)
    assert (dropped.dtype, dropped.unique().tolist()) == (dtype, [0, 2])


def test_dropout_with_a_residual_is_the_plain_sum_with_its_gradients():
    results = []
    for add in (add_dropped, lambda left, right, rate: left + dropout(right, rate, True)):
        with seeded(0):
            terms = [torch.randn(7, 9, requires_grad=True) for _ in range(2)]
            summed = add(*terms, 0.3)
        results.append(torch.stack([summed, *torch.autograd.grad(summed.square().sum(), terms)]))
    assert_allclose(results[0].detach(), results[1].detach(), atol=1e-5)


def test_cudnns_attention_and_tf32_stay_off_until_the_last_thread_is_done():
    def switches():
        cudnn = torch.backends.cudnn
        precision = getattr(getattr(cudnn, "rnn", None), "fp32_precision", None)
        tf32 = cudnn.allow_tf32 if precision is None else precision == "tf32"
        return torch.backends.cuda.cudnn_sdp_enabled(), tf32

    gpu = torch.device("cuda")
    assert switches() == (True, True)
    other = threading.Thread(target=chosen_kernels(gpu).__enter__)
    with chosen_kernels(gpu):
        assert switches() == (False, False)
        other.start()
        other.join()
    assert switches() == (False, False)
    chosen_kernels(gpu).__exit__(None, None, None)
    assert switches() == (True, True)
