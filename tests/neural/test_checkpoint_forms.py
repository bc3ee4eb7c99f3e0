"""Checkpoints as people really have them give transformers' own results, or an explanation."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from sklearn.base import clone
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from sklearn_drift.neural.training._random import seeded
from tests.neural.test_bert import SMALL, stock_proba
from tests.toys import toy_tokenizer, uneven, weights_of, write_toy_bert, write_toy_gpt2

LABELS = ["contradiction", "entailment", "neutral"]


@pytest.fixture
def trained(tmp_path):
    folder = write_toy_bert(tmp_path / "trained", labels=LABELS)
    return folder, AutoModelForSequenceClassification.from_pretrained(folder)


def test_transposed_strides_train_to_the_same_model(bert, trained, pairs, tmp_path):
    folder, model = trained
    expected = weights_of(clone(bert).set_params(model=folder, lr=0.01).fit(*pairs))
    model.config.save_pretrained(tmp_path)
    toy_tokenizer().save_pretrained(tmp_path)
    strided = {name: value.t().contiguous().t() for name, value in model.state_dict().items()}
    torch.save(strided, tmp_path / "pytorch_model.bin")
    assert_allclose(weights_of(bert.set_params(model=tmp_path, lr=0.01).fit(*pairs)), expected)


@pytest.mark.parametrize("lost", ["classifier", "pooler"])
def test_a_head_without_its_weights_is_named(bert, trained, pairs, tmp_path, lost):
    kept = {name: value for name, value in trained[1].state_dict().items() if lost not in name}
    trained[1].save_pretrained(tmp_path, state_dict=kept)
    toy_tokenizer().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=f"head .* lacks .*{lost}.*Raise max_epochs"):
        bert.set_params(model=tmp_path, max_epochs=0).fit(*pairs)
    with pytest.warns(UserWarning, match="start at random"):
        bert.set_params(max_epochs=1).fit(*pairs)


def test_markers_stay_whole_and_structure_stays_text(bert, trained, pairs, tmp_path):
    tokenizer, model = toy_tokenizer(), trained[1]
    tokenizer.add_special_tokens({"extra_special_tokens": ["<who>"]})
    with seeded(0):
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    for part in (tokenizer, model):
        part.save_pretrained(tmp_path / "marked")
    X = [("<who> the car", "the <who> box"), ("the [SEP] car", "box"), ("the [ sep ] car", "box")]
    expected = stock_proba(tmp_path / "marked", [X[0], X[2], X[2]])
    bert.set_params(model=tmp_path / "marked", max_epochs=0).fit(*pairs)
    bert.save_pretrained(tmp_path / "export")
    assert_allclose(stock_proba(tmp_path / "export", X), expected, atol=1e-5)
    for each in (bert, pickle.loads(pickle.dumps(bert))):
        assert_allclose(each.predict_proba(X), expected, atol=1e-5)


@pytest.mark.parametrize("name", [None, "distilbert/distilgpt2"])
def test_a_decoder_tells_where_a_pairs_first_text_ends(bert, name, tmp_path):
    X = [("It rains.", "It is wet."), ("It rains.It is", " wet.")]
    bert.set_params(model=name or write_toy_gpt2(tmp_path / "start")).fit(X, ["yes", "no"])
    bert.save_pretrained(tmp_path / "export")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "export")
    assert tokenizer.decode(tokenizer(*X[0])["input_ids"]) == "It rains.<|endoftext|>It is wet."
    expected = stock_proba(tmp_path / "export", X)
    for each in (bert, pickle.loads(pickle.dumps(bert))):
        assert_allclose(each.predict_proba(X), expected, atol=1e-5)


def test_a_decoders_trained_head_gets_pairs_as_it_learned_them(bert, pairs, tmp_path):
    bert.set_params(model=write_toy_gpt2(tmp_path, LABELS), max_epochs=0).fit(*pairs)
    model = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    glued = AutoTokenizer.from_pretrained(tmp_path)("ab", "cd", return_tensors="pt")
    expected = model(**glued).logits.softmax(dim=1).detach()
    assert_allclose(bert.predict_proba([("ab", "cd")]), expected, atol=1e-5)


@pytest.mark.skipif(
    transformers.__version__.startswith("5.5."),
    reason="its own Gemma 3 cannot train on text alone, and its Qwen 3.5 does not load this",
)
@pytest.mark.parametrize("kind", ["gemma3", "qwen3_5"])
def test_a_decoder_with_a_nested_configuration_trains(bert, pairs, kind, tmp_path):
    tokenizer = toy_tokenizer()
    text = SMALL | {"vocab_size": len(tokenizer), "intermediate_size": 16, "pad_token_id": None}
    text |= {"num_key_value_heads": 1, "head_dim": 8, "layer_types": ["full_attention"]}
    vision = SMALL | {"intermediate_size": 16, "depth": 1, "num_heads": 2}
    config = transformers.AutoConfig.for_model(kind, text_config=text, vision_config=vision)
    with seeded(0):
        transformers.AutoModel.from_config(config).save_pretrained(tmp_path / "start")
    tokenizer.save_pretrained(tmp_path / "start")
    X = uneven(pairs[0])[:20]
    bert.set_params(model=tmp_path / "start").fit(X, pairs[1][:20]).save_pretrained(
        tmp_path / "out"
    )
    padded, _ = bert.net_.infer(bert.net_.get_dataset(X[:6]))
    expected = stock_proba(tmp_path / "out", X[:6])
    assert_allclose(bert.predict_proba(X[:6]), expected, atol=1e-5)
    assert_allclose(padded.softmax(dim=1).detach().cpu(), expected, atol=1e-5)


def test_a_head_of_one_output_gets_a_remedy_that_works(bert, pairs, tmp_path):
    bert.set_params(model=write_toy_bert(tmp_path, labels=["score"]), max_epochs=0)
    with pytest.raises(ValueError, match=r"1 output.*raise it") as error:
        bert.fit(*pairs)
    assert "label_map" not in str(error.value)
    with pytest.warns(UserWarning, match="discarded"):
        assert bert.set_params(max_epochs=1).fit(*pairs).predict_proba(pairs[0]).shape == (90, 3)


def test_labels_that_differ_only_in_case_keep_their_outputs(bert, tmp_path):
    X, folder = (
        [("the car", "the box"), ("old", "hot")],
        write_toy_bert(tmp_path, labels=["a", "A"]),
    )
    bert.set_params(model=folder, max_epochs=0).fit(X, ["A", "a"])
    assert_allclose(bert.predict_proba(X), stock_proba(folder, X)[:, ::-1], atol=1e-5)


def test_a_changed_configuration_is_another_run(bert, pairs, tmp_path):
    config = Path(write_toy_bert(tmp_path / "start"), "config.json")
    bert.set_params(model=config.parent, checkpoint_dir=tmp_path / "runs")
    before = weights_of(bert.fit(*pairs))
    config.write_text(json.dumps(json.loads(config.read_text()) | {"hidden_act": "relu"}))
    assert not np.array_equal(weights_of(bert.fit(*pairs)), before)
