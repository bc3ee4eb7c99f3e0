"""Prediction with no padding, in fp32, bf16 and int8."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_drift import BertChoice, BertNLI, HypothesisOnly, SubtractBiasClassifier
from sklearn_drift.datasets import load_nli
from sklearn_drift.neural.training import has_bf16, has_int8
from sklearn_drift.neural.transformer import _precisions, _prediction, _text_module
from sklearn_drift.neural.transformer._products import Int8Product
from tests.toys import UNPADDED, learns_nothing, stock_proba, uneven, weights_of, write_toy_model


@pytest.fixture(autouse=True)
def cpu(monkeypatch):
    """Without VNNI, torch computes the same integers in a plain loop."""
    features = {"avx512_vnni": True}
    monkeypatch.setattr(_prediction, "_BATCH_TOKENS", 700)  # so that there are several batches
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features, raising=False)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    return features


@pytest.fixture
def X(pairs):
    return uneven(pairs[0])


@pytest.fixture
def int8(bert, X, pairs):
    return bert.set_params(device="cpu", lr=0.01, predict_precision="int8").fit(X, pairs[1])


def in_precision(model, precision, X):
    with mock.patch.object(model, "predict_precision", precision):
        return model.predict_proba(X)


def assert_same_rows(found, expected):
    """On some CPUs, fp32's rounding may tip a value to the next integer in a few rows."""
    errors = np.abs(found - expected).max(axis=1)
    assert np.mean(errors < 2e-6) > 0.8
    assert errors.max() < 0.01


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model_type", "activation"), [*((name, "gelu") for name in UNPADDED), ("bert", "relu")]
)
def test_each_precision_is_as_near_to_stock_as_it_should_be(
    model_type, activation, bert, X, pairs, tmp_path, monkeypatch
):
    settings = {"num_hidden_layers": 3, "hidden_act": activation}
    bert.set_params(model=write_toy_model(tmp_path / "start", model_type, **settings), lr=0.01)
    bert.set_params(device="cpu").fit(X[:32], pairs[1][:32]).save_pretrained(tmp_path)
    expected = stock_proba(tmp_path, X[::9])
    monkeypatch.setattr(_text_module.TextTransformerModule, "forward", None)
    for precision, (low, high) in {"fp32": (-1, 1e-5), "bf16": (1e-5, 0.02)}.items():
        assert low < np.abs(in_precision(bert, precision, X)[::9] - expected).max() < high
    assert 1e-5 < np.abs(in_precision(bert, "int8", X)[::9] - expected).max() < 0.03


def test_the_int8_product_is_that_of_the_rounded_matrices():
    def rounded(matrix):
        step = np.abs(matrix).max(axis=1, keepdims=True).clip(1e-30) / 127
        return np.round(matrix / step) * step

    rng = np.random.default_rng(0)
    layers = [torch.nn.Linear(40, n).requires_grad_(False) for n in (7, 9)]
    for layer in layers:
        layer.weight.copy_(torch.from_numpy(rng.normal(size=layer.weight.shape)))
    values = rng.normal(size=(5, 40)) * [[1], [1e-6], [1e4], [0], [1]]
    values[-1] = -np.abs(values[-1])
    expected = np.hstack(
        [rounded(values) @ rounded(each.weight.numpy()).T + each.bias.numpy() for each in layers]
    )
    found = Int8Product(layers)(torch.from_numpy(values).float())
    assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_after_gelu_the_error_is_within_half_a_finer_step():
    layer = torch.nn.Linear(500, 500).requires_grad_(False)
    layer.weight.copy_(torch.eye(500))
    values = torch.nn.functional.gelu(torch.linspace(-1, 1, 500) * torch.tensor([[0], [1], [9]]))
    found = Int8Product([layer], follows_gelu=True)(values.clone()) - layer.bias
    steps = torch.tensor([0.17 / 31, 0.17 / 31, 9 / 223])
    assert ((found - values).abs().amax(dim=1) <= steps / 2 + 1e-5).all()


def test_an_outlying_feature_costs_less_once_it_is_smoothed():
    rng = np.random.default_rng(0)
    layer = torch.nn.Linear(64, 64).requires_grad_(False)
    layer.weight.copy_(torch.from_numpy(rng.normal(size=(64, 64))))
    example, values = torch.from_numpy(rng.normal(size=(2, 50, 64)) + 60 * np.eye(64)[3]).float()
    layer.weight[:, 3] /= 10
    before, exact = values.clone(), layer(values)
    smoothed = Int8Product([layer], example)(values)
    assert torch.equal(values, before)
    assert (smoothed - exact).std() < 0.3 * (Int8Product([layer])(values) - exact).std()


def test_int8_makes_a_real_checkpoints_decisions(shared_data, monkeypatch):
    monkeypatch.undo()
    if not has_int8(torch.device("cpu")):
        pytest.skip("without VNNI, a six-layer model would take minutes")
    X = load_nli(shared_data / "snli_dev.jsonl.gz", return_X_y=True)[0][:40]
    model = BertNLI.from_pretrained("cross-encoder/nli-MiniLM2-L6-H768", device="cpu")
    assert 0 < np.abs(in_precision(model, "int8", X) - model.predict_proba(X)).mean() < 0.01


def test_in_int8_a_row_does_not_depend_on_its_batch(int8, X):
    together = int8.predict_proba(X)
    assert_same_rows(np.vstack([int8.predict_proba([row]) for row in X]), together)
    assert_same_rows(int8.predict_proba(X[::-3]), together[::-3])


def test_options_and_several_labels_predict_in_int8(bert, X, pairs):
    rows = [{"prompt": a, "options": [b, "hot", a][: 2 + n % 2]} for n, (a, b) in enumerate(X)]
    bert.set_params(device="cpu")
    choice = BertChoice(**bert.get_params()).fit(rows, np.arange(90) % 2)
    for model, given in [(choice, rows), (bert.fit(X, np.tri(90, 3, -40)), X)]:
        error = in_precision(model, "int8", given) - model.predict_proba(given)
        assert 1e-5 < np.abs(error).max() < 0.03
    turned = [row | {"options": row["options"][::-1]} for row in rows[::2]]
    expected = in_precision(choice, "int8", rows)[::2, 1::-1]
    assert_same_rows(in_precision(choice, "int8", turned)[:, :2], expected)


def test_weights_pickles_and_exports_stay_in_full_precision(int8, X, tmp_path):
    weights, size = weights_of(int8), len(pickle.dumps(int8))
    rounded = int8.predict_proba(X)
    assert_array_equal(weights_of(int8), weights)
    stored = pickle.dumps(int8)
    assert len(stored) == size
    assert_array_equal(weights_of(pickle.loads(stored)), weights)
    assert_allclose(pickle.loads(stored).predict_proba(X), rounded, atol=2e-6)
    int8.save_pretrained(tmp_path)
    assert_allclose(stock_proba(tmp_path, X[:5]), in_precision(int8, "fp32", X[:5]), atol=1e-5)


def test_threads_round_the_weights_once_and_agree(int8, X, monkeypatch):
    parts, calls, build = [X[n::8] for n in range(8)], [], _precisions._int8
    expected = list(map(copy.deepcopy(int8).predict_proba, parts))
    monkeypatch.setattr(_precisions, "_int8", lambda *given: calls.append(1) or build(*given))
    with ThreadPoolExecutor(4) as pool:
        assert_same_rows(np.vstack([*pool.map(int8.predict_proba, parts)]), np.vstack(expected))
    assert len(calls) == 1


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["bf16", "int8"])
@pytest.mark.parametrize("edit", ["bias", "row", "column", "refit"])
def test_the_rounded_weights_follow_the_model(precision, edit, int8, X, pairs):
    before = int8.set_params(predict_precision=precision).predict_proba(X)
    dense = int8.net_.module_.model.bert.encoder.layer[0].intermediate.dense
    if edit == "refit":
        int8.set_params(random_state=1).fit(X, pairs[1])
    else:
        parts = {"bias": dense.bias.data, "row": dense.weight.data[20]}
        parts.get(edit, dense.weight.data[:, 5]).add_(1)
    assert np.abs(int8.predict_proba(X) - before).max() > 1e-4
    assert_allclose(int8.predict_proba(X), copy.deepcopy(int8).predict_proba(X), atol=2e-6)


def test_the_rounded_weights_go_with_the_model(int8, X):
    twin = copy.deepcopy(int8)
    twin.predict(X[:1])
    kept = _precisions._ROUNDED[twin.net_.module_.model.bert.embeddings]
    rounded = weakref.ref(kept.products[0].widen)
    del twin, kept
    gc.collect()
    assert rounded() is None


@pytest.mark.parametrize("context", [torch.inference_mode, lambda: torch.autocast("cpu")])
def test_a_servers_own_torch_settings_change_nothing(context, int8, X):
    with context():
        loaded = copy.deepcopy(int8)
        found = [in_precision(loaded, precision, X) for precision in ("fp32", "int8")]
    assert_allclose(found, [in_precision(int8, "fp32", X), int8.predict_proba(X)], atol=2e-6)
    assert_allclose(loaded.predict_proba(X), found[1], atol=2e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model_type", "features", "cause", "used"),
    [
        ("bert", [], "AVX-512 VNNI", "fp32"),
        ("bert", ["avx512_bf16"], "AVX-512 VNNI", "bf16"),
        ("gpt2", ["avx512_vnni"], "a stock BERT", "fp32"),
        ("gpt2", ["avx512_vnni", "avx512_bf16"], "a stock BERT", "bf16"),
    ],
)
def test_where_int8_gains_nothing_it_says_so_once_and_uses_the_fastest(
    model_type, features, cause, used, cpu, bert, X, pairs, tmp_path, monkeypatch
):
    monkeypatch.setattr("sklearn_drift.neural.training._hardware._NARROWEST_FOR_BF16", 16)
    cpu.clear()
    cpu.update(dict.fromkeys(features, True))
    bert.set_params(model=write_toy_model(tmp_path, model_type), device="cpu", precision="fp32")
    bert.set_params(predict_precision="int8").fit(X[:16], pairs[1][:16])
    with pytest.warns(UserWarning, match=f"needs .*{cause}.* predicts in {used} instead") as said:
        bert.predict_proba(X)
    assert [each.filename for each in said] == [__file__]
    assert_array_equal(bert.predict_proba(X), in_precision(bert, used, X))


def test_int8_needs_onednn_to_be_on(int8, X, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    with pytest.warns(UserWarning, match="oneDNN"):
        int8.predict(X[:1])


@pytest.mark.parametrize("variable", ["ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"])
def test_a_cap_on_onednn_rules_out_int8_and_bf16(variable, cpu, monkeypatch):
    cpu["avx512_bf16"], device = True, torch.device("cpu")
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    for cap, expected in {"avx2": 0, "AVX512_CORE_VNNI": 1, "AVX512_CORE_AMX": 2}.items():
        monkeypatch.setenv(variable, cap)
        assert (has_int8(device), has_bf16(device)) == (expected > 0, expected > 1)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert not has_bf16(device)


@pytest.mark.parametrize(("onednn", "mkl"), [(True, True), (False, True), (True, False)])
def test_fp32_convolves_only_where_that_is_faster(onednn, mkl, int8, X, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", onednn)
    monkeypatch.setattr(torch.backends.mkl, "is_available", lambda: mkl)
    with mock.patch("torch.nn.functional.conv2d", wraps=torch.nn.functional.conv2d) as convolve:
        in_precision(int8, "fp32", X)
    assert convolve.called == (onednn and mkl)


def test_a_model_that_the_user_has_converted_runs_through_its_own_modules(int8, X):
    expected = in_precision(int8, "fp32", X)
    int8.net_.module_.double()
    with pytest.warns(UserWarning, match="a stock BERT"):
        assert_allclose(int8.predict_proba(X), expected, atol=1e-5)


def test_a_frozen_encoders_cache_holds_exact_states(bert, X, pairs, tmp_path):
    bert.set_params(device="cpu", freeze_encoder=True, memory=str(tmp_path)).fit(X, pairs[1])
    with pytest.warns(UserWarning, match="memory=None.* predicts in fp32"):
        assert_array_equal(in_precision(bert, "int8", X), bert.predict_proba(X))


@learns_nothing
def test_a_subtractions_cache_tells_the_precisions_apart(bert, pairs, tmp_path):
    bert.set_params(device="cpu", predict_precision="int8")
    clf = SubtractBiasClassifier(HypothesisOnly(), bert, strength=0, memory=str(tmp_path))
    rounded = clf.fit(*pairs).predict_proba(pairs[0])
    assert_allclose(rounded, clf.main_.predict_proba(pairs[0]), atol=1e-7)
    exact = clf.main_.set_params(predict_precision="fp32").predict_proba(pairs[0])
    assert_allclose(clf.predict_proba(pairs[0]), exact, atol=1e-7)
    assert np.abs(exact - rounded).max() > 1e-5


@pytest.mark.slow
def test_a_grouped_search_tries_each_precision_in_a_pipeline(int8, X, pairs):
    search = GridSearchCV(
        make_pipeline(FunctionTransformer(), clone(int8).set_params(lora=2)),
        {"bertnli__predict_precision": ["fp32", "int8"]},
        cv=GroupKFold(2),
        scoring="neg_log_loss",
        refit=False,
    )
    search.fit(X, pairs[1], groups=np.arange(90) // 3, bertnli__sample_weight=np.arange(90) % 3)
    assert 0 < np.ptp(search.cv_results_["mean_test_score"]) < 0.01
