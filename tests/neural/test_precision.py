"""Half precision, and the parts of the GPU's path that a CPU can check."""

import pickle
import threading
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone

from sklearn_drift.neural.training import add_dropped, dropout
from sklearn_drift.neural.training._hardware import automatic_precision, chosen_kernels
from sklearn_drift.neural.training._random import seeded
from sklearn_drift.neural.training._ranks import Ranks
from sklearn_drift.neural.transformer._anatomy import HALF_PRECISIONS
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


@pytest.mark.slow
@pytest.mark.parametrize("has_it", [False, True])
def test_auto_is_bf16_where_the_cpu_has_it_and_the_model_is_wide(
    has_it, cpu_has_bf16, wide, toy_bert, pairs
):
    cpu_has_bf16(has_it)
    pairs = pairs[0][:16], pairs[1][:16]
    used = wide.fit(*pairs).precision_
    assert used == ("bf16" if has_it else "fp32")
    for precision in ("fp32", "bf16"):
        forced = clone(wide).set_params(precision=precision).fit(*pairs)
        assert np.array_equal(weights_of(forced), weights_of(wide)) == (precision == used)
    assert pickle.loads(pickle.dumps(wide)).precision_ == used
    assert clone(wide).set_params(freeze_encoder=True).fit(*pairs).precision_ == "fp32"
    assert clone(wide).set_params(model=toy_bert).fit(*pairs).precision_ == "fp32"


@pytest.mark.parametrize(
    ("model_type", "on_new_card", "on_old_card"),
    [("bert", "bf16", "fp16"), ("t5", "bf16", "fp32"), ("deberta", "fp32", "fp32")],
)
def test_auto_on_cuda_is_a_half_precision_only_where_that_is_safe(
    model_type, on_new_card, on_old_card
):
    safe = HALF_PRECISIONS.get(model_type, ())
    supported = mock.Mock(side_effect=[True, False])
    with mock.patch.multiple(torch.cuda, device=nullcontext, is_bf16_supported=supported):
        chosen = [automatic_precision(torch.device("cuda"), 16, safe) for _ in range(2)]
    assert chosen == [on_new_card, on_old_card]


@pytest.mark.slow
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


def test_a_bf16_fit_resumes_exactly(bert, pairs, tmp_path):
    X, y = uneven(pairs[0]), pairs[1]
    folder = write_toy_model(tmp_path / "start", "roberta", vocab_size=200)
    bert.set_params(model=folder, precision="bf16", device="cpu", lr=0.01)
    expected = weights_of(clone(bert).fit(X, y))
    bert.set_params(checkpoint_dir=tmp_path / "runs", checkpoint_every=2, callbacks=[Steps()])
    with crash_at(5), pytest.raises(Crash):
        bert.fit(X, y)
    with crash_at(None) as steps:
        bert.fit(X, y)
    assert steps == [5, 6]
    assert_array_equal(weights_of(bert), expected)


@pytest.mark.slow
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
        with torch.backends.cudnn.flags(enabled=False):  # as a callback may, for one call
            pass
        return torch.backends.cuda.cudnn_sdp_enabled(), torch.backends.cudnn.allow_tf32

    gpu = torch.device("cuda")
    assert switches() == (True, True)
    others = chosen_kernels(gpu)
    other = threading.Thread(target=others.__enter__)
    with chosen_kernels(gpu):
        assert switches() == (False, False)
        other.start()
        other.join()
    assert switches() == (False, False)
    others.__exit__(None, None, None)
    assert switches() == (True, True)


@pytest.mark.skipif(not hasattr(torch.backends.cudnn, "fp32_precision"), reason="needs torch 2.9")
def test_a_programs_own_choice_for_cudnn_is_left_alone():
    cudnn = torch.backends.cudnn
    cudnn.conv.fp32_precision = "ieee"
    try:
        with chosen_kernels(torch.device("cuda")):
            assert (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision) == ("ieee", "tf32")
    finally:
        cudnn.allow_tf32 = True


@pytest.mark.parametrize("has_group", [False, True])
def test_the_gpu_is_selected_before_the_first_collective(has_group, monkeypatch):
    gpu, calls = torch.device("cuda", 1), mock.Mock()
    calls.all_gather_object.side_effect = lambda into, _: into.__setitem__(0, "another GPU")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr("multiprocessing.parent_process", lambda: None)
    monkeypatch.setattr(torch.cuda, "set_device", calls.set_device)
    monkeypatch.setattr(torch.cuda, "get_device_properties", mock.Mock())
    group = {
        "is_initialized": lambda: has_group,
        "get_rank": lambda: 1,
        "get_world_size": lambda: 2,
    }
    group |= {name: getattr(calls, name) for name in ("init_process_group", "all_gather_object")}
    with mock.patch.multiple(torch.distributed, **group):
        assert Ranks.join(gpu) == Ranks(1, 2)
    assert calls.mock_calls[0] == mock.call.set_device(gpu)
    assert calls.init_process_group.called != has_group
