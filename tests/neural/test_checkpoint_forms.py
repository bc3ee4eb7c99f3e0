"""Checkpoints as people really have them give transformers' own results, or an explanation."""

import json
import pickle
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from sklearn.base import clone
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from sklearn_drift.neural.training._random import seeded
from sklearn_drift.neural.transformer._hub_vectors import hub_vectors
from tests.neural.test_bert import SMALL, stock_proba
from tests.toys import (
    toy_tokenizer,
    uneven,
    weights_of,
    write_toy_bert,
    write_toy_gpt2,
    write_toy_model,
)

LABELS = ["contradiction", "entailment", "neutral"]


@pytest.fixture
def trained(tmp_path):
    folder = write_toy_bert(tmp_path / "trained", labels=LABELS)
    return folder, AutoModelForSequenceClassification.from_pretrained(folder)


def change_config(folder, **settings):
    config = Path(folder, "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))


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
    with pytest.raises(ValueError, match=f"lacks .*{lost}.*Raise max_epochs"):
        bert.set_params(model=tmp_path, max_epochs=0).fit(*pairs)
    with pytest.warns(UserWarning, match="does not start from its predictions"):
        bert.set_params(max_epochs=1).fit(*pairs)


def test_for_a_new_head_markers_stay_whole_and_structure_stays_text(bert, trained, pairs, tmp_path):
    tokenizer, model = toy_tokenizer(), trained[1]
    tokenizer.add_special_tokens({"extra_special_tokens": ["<who>"]})
    with seeded(0):
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    for part in (tokenizer, model.bert):
        part.save_pretrained(tmp_path / "marked")
    X = [("<who> the car", "the <who> box"), ("the [SEP] car", "box"), ("the [ sep ] car", "box")]
    bert.set_params(model=tmp_path / "marked").fit(*pairs).save_pretrained(tmp_path / "export")
    exported = AutoTokenizer.from_pretrained(tmp_path / "export")
    assert [exported(*row) for row in X[:2]] == [tokenizer(*X[0]), tokenizer(*X[2])]
    for each in (bert, pickle.loads(pickle.dumps(bert))):
        assert_allclose(each.predict_proba(X), stock_proba(tmp_path / "export", X), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", [None, "distilbert/distilgpt2"])
def test_a_decoder_tells_where_a_pairs_first_text_ends(bert, name, tmp_path):
    X = [("It rains.", "It is wet."), ("It rains.It is", " wet.")]
    folder = write_toy_gpt2(tmp_path / "start")
    if name:  # a real tokenizer, on a small model
        folder = write_toy_model(tmp_path / "real", "gpt2", vocab_size=50257, pad_token_id=None)
        AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    bert.set_params(model=folder).fit(X, ["yes", "no"])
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


@pytest.mark.slow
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
    bert.set_params(model=write_toy_bert(tmp_path / "start"), checkpoint_dir=tmp_path / "runs")
    before = weights_of(bert.fit(*pairs))
    change_config(bert.model, hidden_act="relu")
    with pytest.warns(UserWarning, match="configuration"):
        assert not np.array_equal(weights_of(bert.fit(*pairs)), before)


def test_a_token_with_no_embedding_is_named_when_it_is_met(bert, trained, pairs):
    (folder, _), tokenizer = trained, toy_tokenizer()
    tokenizer.add_tokens(["zorblax"])
    tokenizer.save_pretrained(folder)
    X, message = [("the zorblax", "is hot")], "'zorblax' has no embedding.*resize_token_embeddings"
    with pytest.raises(ValueError, match=message):
        bert.set_params(model=folder).fit(*pairs, X_val=X, y_val=["neutral"])
    bert.fit(*pairs)
    with pytest.raises(ValueError, match=message):
        bert.predict(X)
    assert hub_vectors(folder, {"car", "zorblax"}, 0)[0] == ["car"]


def test_no_way_of_loading_turns_on_kernels_from_the_hub(
    bert, trained, pairs, tmp_path, monkeypatch
):
    (folder, stock), adapter, asked = trained, tmp_path / "adapter", []
    peft.get_peft_model(stock, peft.LoraConfig()).save_pretrained(adapter)
    toy_tokenizer().save_pretrained(adapter)
    # Without its own package, transformers fetches this one from the Hub.
    change_config(folder, attn_implementation="flash_attention_2")

    def record(model, use_kernels, *args, **kwargs):
        asked.append((use_kernels, model.config._attn_implementation))

    monkeypatch.setattr(transformers.PreTrainedModel, "set_use_kernels", record)
    for source in (folder, str(adapter)):
        pickle.loads(pickle.dumps(bert.set_params(model=source, max_epochs=0).fit(*pairs)))
        hub_vectors(source, {"car"}, 0)
    assert asked == [(False, "sdpa")] * 6


@pytest.mark.parametrize(
    "settings", [{"model_type": "yoso"}, {"quantization_config": {"quant_method": "fp8"}}]
)
def test_a_model_that_fetches_its_own_kernels_is_refused_beside_a_gpu(
    settings, bert, pairs, tmp_path, monkeypatch
):
    change_config(write_toy_bert(tmp_path), **settings)
    (tmp_path / "model.safetensors").unlink()  # so that nothing is built, even if this fails
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(ValueError, match="kernels from the Hub"):
        bert.set_params(model=tmp_path, device="cpu").fit(*pairs)
