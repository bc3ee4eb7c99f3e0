"""What is assumed of each architecture, against stock transformers."""

import copy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSequenceClassification

from sklearn_drift.neural.training import _hardware
from sklearn_drift.neural.transformer import _text_module
from sklearn_drift.neural.transformer._anatomy import HALF_PRECISIONS, MASK_PADDING
from tests.toys import UNPADDED, stock_inputs, stock_proba, toy_neural, uneven, write_toy_model

# DeBERTa's module is written with torch.jit.script.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is")


@pytest.fixture(scope="module", params=UNPADDED)
def trained(request, pairs, tmp_path_factory):
    """A net whose biases are no longer zero, and its export."""
    folder = tmp_path_factory.mktemp("export")
    clf = toy_neural("BertNLI", write_toy_model(folder / "start", request.param), device="cpu")
    clf.set_params(lr=0.01).fit(pairs[0][:32], pairs[1][:32]).save_pretrained(folder)
    return clf.net_, folder


@pytest.mark.slow
@pytest.mark.parametrize("training", [False, True])
def test_the_unpadded_path_has_the_stock_logits_and_gradients(
    trained, training, pairs, monkeypatch
):
    X, y = uneven(pairs[0])[:20], torch.arange(20) % 3
    monkeypatch.setattr(_text_module, "run_stock", None)
    module, folder = copy.deepcopy(trained[0].module_), trained[1]
    module.double().train(training)
    for layer in module.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 1e-9  # takes the path with dropout, and drops nothing
    examples, inputs = module.encode(np.array(X)), stock_inputs(folder, X)
    # A padding token within a text, which RoBERTa leaves out when it counts positions.
    examples.inputs["input_ids"].ids[2] = inputs["input_ids"][0, 2] = 0
    logits, _ = module(examples.input_batch(torch.device("cpu")))
    cross_entropy(logits, y).backward()

    stock = AutoModelForSequenceClassification.from_pretrained(folder).double()
    expected = stock(**inputs, labels=y)
    expected.loss.backward()
    assert_allclose(logits.detach(), expected.logits.detach(), atol=1e-9)
    for ours, theirs in zip(module.parameters(), stock.parameters(), strict=True):
        assert_allclose(ours.grad.to_dense(), theirs.grad, atol=1e-9)


def test_the_unpadded_path_drops_out_where_the_stock_model_does(trained, pairs):
    """Both have the same logits when any one dropout layer drops everything."""
    X = uneven(pairs[0])[:5]
    module, inputs = copy.deepcopy(trained[0].module_).train(), stock_inputs(trained[1], X)
    layers = [layer for layer in module.modules() if isinstance(layer, torch.nn.Dropout)]
    batch = module.encode(np.array(X)).input_batch(torch.device("cpu"))
    for dropping in layers:
        for layer in layers:
            layer.p = float(layer is dropping)
        with torch.no_grad(), torch.random.fork_rng([]):
            expected = module.model(**inputs).logits
            # Our dropout keeps one value in 65,536 even so.
            tries = (module(batch)[0] for seed in range(9) if torch.manual_seed(seed))
            assert any((logits - expected).abs().max() < 1e-5 for logits in tries)


@pytest.mark.slow
@pytest.mark.parametrize("model_type", [*sorted(MASK_PADDING), "convbert", "fnet"])
def test_auto_precision_trains_and_a_row_does_not_depend_on_its_batch(
    model_type, bert, pairs, tmp_path, monkeypatch
):
    monkeypatch.setattr(_hardware, "has_bf16", lambda device: True)
    monkeypatch.setattr(_hardware, "_NARROWEST_FOR_BF16", 0)
    X, y = [("the", "car"), *uneven(pairs[0])[:5]], np.arange(6) % 3
    bert.set_params(model=write_toy_model(tmp_path / "start", model_type), device="cpu")
    bert.fit(X, y).save_pretrained(tmp_path)
    assert bert.precision_ == ("fp32" if model_type in ("deberta", "convbert", "fnet") else "bf16")
    calls, expected = [], stock_proba(tmp_path, X)
    bert.net_.module_.register_forward_hook(lambda *_: calls.append(1))
    assert_allclose(bert.predict_proba(X), expected, atol=2e-5)
    assert (len(calls) <= 1) == (model_type in MASK_PADDING)
    for precision in HALF_PRECISIONS.get(model_type, ()):
        logits, _ = bert.net_.infer(bert.net_.get_dataset(X), precision)
        assert_allclose(logits.softmax(dim=1).detach(), expected, atol=0.03)
    if model_type not in MASK_PADDING:  # padding does leak into these
        bert.net_.module_.masks_padding = True
        assert np.abs(bert.predict_proba(X) - expected).max() > 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("roberta", {"is_decoder": True}),
        ("bert", {"is_causal": True, "return_dict": False}),
        ("distilbert", {"is_causal": True}),
        ("camembert", {"num_hidden_layers": 0}),
        ("electra", {"hidden_act": "prelu", "chunk_size_feed_forward": 1, "layer_norm_eps": 0.1}),
        ("gpt2", {"summary_type": "last"}),
        ("xlnet", {"summary_type": "mean"}),
        ("xlnet", {"summary_type": "cls_index"}),
    ],
)
def test_a_rare_setting_is_computed_as_transformers_does(
    model_type, settings, bert, pairs, tmp_path
):
    X = uneven(pairs[0])[:6]
    bert.set_params(model=write_toy_model(tmp_path / "start", model_type, **settings))
    bert.fit(X, np.arange(6) % 3).save_pretrained(tmp_path)
    stock = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    assert settings.items() <= stock.config.to_dict().items()
    logits = torch.cat([stock(**stock_inputs(tmp_path, [row]))[0] for row in X])
    assert_allclose(bert.predict_proba(X), logits.softmax(dim=1).detach(), atol=1e-5)
