"""What is assumed of each architecture, against stock transformers."""

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSequenceClassification

from sklearn_drift.neural.transformer import _module
from sklearn_drift.neural.transformer._anatomy import MASK_PADDING
from tests.toys import stock_inputs, stock_proba, uneven, write_toy_model

UNPADDED = ["bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta"]
# DeBERTa's module is written with torch.jit.script.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is")


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("model_type", UNPADDED)
def test_the_unpadded_path_has_the_stock_logits_and_gradients(
    model_type, training, bert, pairs, tmp_path, monkeypatch
):
    X, y = uneven(pairs[0])[:20], torch.arange(20) % 3
    folder = write_toy_model(tmp_path / "start", model_type)
    monkeypatch.setattr(_module, "run_stock", None)
    module = bert.set_params(model=folder, device="cpu", lr=0.01).fit(*pairs).net_.module_
    bert.save_pretrained(tmp_path)
    module.double().train(training)
    for layer in module.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 1e-9  # takes the path with dropout, and drops nothing
    examples, inputs = bert.net_.get_dataset(X), stock_inputs(tmp_path, X)
    # A padding token within a text, which RoBERTa leaves out when it counts positions.
    examples.inputs["input_ids"].ids[2] = inputs["input_ids"][0, 2] = 0
    logits, _ = module(examples.input_batch(torch.device("cpu")))
    cross_entropy(logits, y).backward()

    stock = AutoModelForSequenceClassification.from_pretrained(tmp_path).double()
    expected = stock(**inputs, labels=y)
    expected.loss.backward()
    assert_allclose(logits.detach(), expected.logits.detach(), atol=1e-9)
    for ours, theirs in zip(module.parameters(), stock.parameters(), strict=True):
        assert_allclose(ours.grad.to_dense(), theirs.grad, atol=1e-9)


@pytest.mark.parametrize("model_type", UNPADDED)
def test_the_unpadded_path_drops_out_where_the_stock_model_does(model_type, bert, pairs, tmp_path):
    """Both have the same logits when any one dropout layer drops everything."""
    X = uneven(pairs[0])[:5]
    folder = write_toy_model(tmp_path, model_type)
    module = bert.set_params(model=folder, device="cpu", lr=0.01).fit(*pairs).net_.module_.train()
    layers = [layer for layer in module.modules() if isinstance(layer, torch.nn.Dropout)]
    batch = bert.net_.get_dataset(X).input_batch(torch.device("cpu"))
    for dropping in layers:
        for layer in layers:
            layer.p = float(layer is dropping)
        with torch.no_grad(), torch.random.fork_rng([]):
            expected = module.model(**stock_inputs(folder, X)).logits
            # Our dropout keeps one value in 65,536 even so.
            tries = [module(batch)[0] for _ in range(9) if torch.manual_seed(_)]
        assert min((logits - expected).abs().max() for logits in tries) < 1e-5


@pytest.mark.parametrize("model_type", [*sorted(MASK_PADDING), "convbert", "fnet"])
def test_a_rows_probabilities_do_not_depend_on_its_batch(model_type, bert, pairs, tmp_path):
    X, y = uneven(pairs[0])[:9], pairs[1][:9]
    bert.set_params(model=write_toy_model(tmp_path / "start", model_type)).fit(X, y)
    bert.save_pretrained(tmp_path)
    calls = []
    bert.net_.module_.register_forward_hook(lambda *_: calls.append(1))
    assert_allclose(bert.predict_proba(X), stock_proba(tmp_path, X), atol=2e-5)
    assert (len(calls) == 1) == (model_type in MASK_PADDING)


@pytest.mark.parametrize("model_type", ["convbert", "fnet"])
def test_padding_does_leak_into_some_architectures(model_type, bert, pairs, tmp_path):
    """So the test above can fail."""
    X = [("the", "car"), *uneven(pairs[0])[:8]]
    bert.set_params(model=write_toy_model(tmp_path, model_type)).fit(*pairs)
    alone = bert.predict_proba(X)
    bert.net_.module_.masks_padding = True
    assert np.abs(bert.predict_proba(X) - alone).max() > 1e-4


def test_a_decoder_built_like_bert_runs_as_transformers_wrote_it(bert, pairs, tmp_path):
    X = uneven(pairs[0])[:6]
    bert.set_params(model=write_toy_model(tmp_path / "start", "roberta", is_decoder=True))
    bert.fit(*pairs).save_pretrained(tmp_path)
    assert transformers.AutoConfig.from_pretrained(tmp_path).is_decoder
    assert_allclose(bert.predict_proba(X), stock_proba(tmp_path, X), atol=1e-5)
