"""Adapters, against peft and stock transformers."""

import pickle
import sys
from dataclasses import replace

import numpy as np
import peft
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import Callback, EarlyStopping
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSequenceClassification

from sklearn_drift import LearnedMixinClassifier
from sklearn_drift._identity import identity
from sklearn_drift.neural.training._random import seeded
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.toys import (
    learns_nothing,
    stock_inputs,
    stock_proba,
    toy_tokenizer,
    uneven,
    weights_of,
    write_toy_bert,
    write_toy_model,
)


def changed_weights(start, export):
    before, after = (
        transformers.AutoModel.from_pretrained(each).state_dict() for each in (start, export)
    )
    return {name for name in before if not torch.equal(before[name], after[name])}


@pytest.mark.slow
@pytest.mark.parametrize("model_type", ["bert", "roberta", "distilbert", "gpt2", "llama", "bart"])
def test_a_rank_trains_every_linear_layer_and_exports_merged(model_type, bert, pairs, tmp_path):
    X, folder = uneven(pairs[0]), write_toy_model(tmp_path / "start", model_type)
    bert.set_params(model=folder, lora=2).fit(X[:32], pairs[1][:32]).save_pretrained(
        tmp_path / "export"
    )
    assert not list(tmp_path.glob("export/adapter*"))
    assert_allclose(bert.predict_proba(X[:6]), stock_proba(tmp_path / "export", X[:6]), atol=1e-5)
    layers = bert.net_.module_.model.base_model.named_modules()
    linear = {f"{n}.weight" for n, m in layers if type(m).__name__ in ("Linear", "Conv1D")}
    changed = changed_weights(folder, tmp_path / "export")
    if model_type == "roberta":  # its classifier has no pooler, so one is drawn on loading
        changed = {name for name in changed if "pooler" not in name}
    assert changed == linear
    assert bert.lr_ == 2e-3


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        # The unpadded path reads the last layer's key and value itself.
        {"target_modules": ["key", "value"], "lora_bias": True},
        {"target_modules": ["query", "word_embeddings", "position_embeddings"]},
        {"target_modules": ["dense"], "use_dora": True, "modules_to_save": ["LayerNorm"]},
    ],
)
def test_training_is_that_of_a_stock_peft_model(settings, bert, pairs, tmp_path):
    X, y = uneven(pairs[0]), pairs[1]
    folder = write_toy_bert(tmp_path, dropout=0, labels=sorted(set(y)))
    config, start = peft.LoraConfig(r=2, task_type="SEQ_CLS", **settings), {}

    class Start(Callback):
        def on_train_begin(self, net, **kwargs):
            start.update({n: w.clone() for n, w in net.module_.model.state_dict().items()})

    steps = {"batch_size": len(y), "max_epochs": 3, "warmup": 0, "max_grad_norm": None}
    bert.set_params(model=folder, lora=config, lr=0.01, weight_decay=0, **steps)
    bert.set_params(callbacks=[Start()], precision="fp32").fit(X, y)
    assert config == peft.LoraConfig(r=2, task_type="SEQ_CLS", **settings)

    stock = peft.get_peft_model(AutoModelForSequenceClassification.from_pretrained(folder), config)
    stock.base_model.model.load_state_dict({n: start[n] for n in start if "lora" in n}, False)
    optimizer = torch.optim.AdamW(stock.parameters(), weight_decay=0)
    codes = torch.from_numpy(np.unique(y, return_inverse=True)[1])
    for share in (1, 2 / 3, 1 / 3):
        optimizer.param_groups[0]["lr"] = 0.01 * share
        optimizer.zero_grad()
        cross_entropy(stock(**stock_inputs(folder, X)).logits, codes).backward()
        optimizer.step()
    expected = stock(**stock_inputs(folder, X)).logits.softmax(dim=1).detach()
    assert np.abs(expected.numpy() - stock_proba(folder, X)).max() > 0.02
    assert_allclose(bert.predict_proba(X), expected, atol=1e-4)


@pytest.mark.slow
def test_a_checkpoint_holds_only_what_trains_and_resumes_exactly(bert, pairs, tmp_path):
    stopping = EarlyStopping("train_loss", load_best=True, sink=len)
    bert.set_params(lora=2, max_epochs=2, callbacks=[Steps(), stopping])
    expected = weights_of(clone(bert).fit(*pairs))
    bert.set_params(checkpoint_dir=tmp_path, checkpoint_every=2)
    with crash_at(9), pytest.raises(Crash):
        bert.fit(*pairs)
    state = torch.load(max(tmp_path.glob("*/step-*.pt")))
    for saved in (state["module"], state["callbacks"]["EarlyStopping"]["best_model_weights_"]):
        assert {n for n in saved if "lora_" not in n} == {
            "model.classifier.weight",
            "model.classifier.bias",
        }
    for expected_steps in ([9, 10, 11, 12], []):
        with crash_at(None) as steps:
            bert.fit(*pairs)
        assert steps == expected_steps
        assert_array_equal(weights_of(bert), expected)
    with crash_at(None) as steps:
        bert.set_params(lora=3).fit(*pairs)
    assert len(steps) == 12


@pytest.mark.slow
@learns_nothing
def test_it_works_in_an_algorithm_and_a_search_and_its_pickle_needs_no_peft(
    bert, pairs, monkeypatch
):
    search = GridSearchCV(LearnedMixinClassifier(main=bert, cv=2), {"main__lora": [1, 2]}, cv=2)
    search.set_params(error_score="raise").fit(*pairs)
    stored = pickle.dumps(search)
    for name in [name for name in sys.modules if name.partition(".")[0] == "peft"]:
        monkeypatch.setitem(sys.modules, name, None)
    assert_array_equal(pickle.loads(stored).predict_proba(pairs[0]), search.predict_proba(pairs[0]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lora": 0}, "lora"),
        ({"lora": True}, "must be a rank"),
        ({"lora": {"r": 2}}, "must be a rank"),
        ({"lora": 2, "freeze_encoder": True}, "freeze_encoder=False"),
        ({"lora": peft.LoraConfig(target_modules=["absent"])}, "target_modules"),
        ({"lora": peft.AdaLoraConfig(total_step=9)}, "cannot be merged"),
        ({"lora": peft.LoraConfig(layer_replication=[(0, 2), (1, 2)])}, "cannot be merged"),
    ],
)
def test_bad_settings_are_refused(settings, message, bert, pairs):
    with crash_at(1), pytest.raises(ValueError, match=message):
        bert.set_params(callbacks=[Steps()], **settings).fit(*pairs)


@pytest.mark.filterwarnings("ignore::Warning:peft")
@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("llama", {"lora_bias": True}),  # its layers have no bias to take the adapter's
        ("llama", {"alora_invocation_tokens": [3]}),
        ("bart", {"target_modules": ["embed_tokens"]}),  # two adapters would go into one table
    ],
)
def test_what_cannot_be_merged_is_neither_trained_nor_loaded(
    model_type, settings, bert, pairs, tmp_path
):
    base = write_toy_model(tmp_path / "base", model_type)
    bert.set_params(model=base, lora=peft.LoraConfig(**settings), callbacks=[Steps()])
    with crash_at(1), pytest.raises(ValueError, match="can be merged"):
        bert.fit(*pairs)
    write_adapter(tmp_path, base, transformers.AutoModel, None, peft.LoraConfig(**settings))
    with crash_at(1), pytest.raises(ValueError, match="cannot be merged"):
        bert.set_params(model=tmp_path, lora=None).fit(*pairs)


def test_without_peft_the_error_names_the_extra(bert, pairs, monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(ImportError, match='extra "lora"'):
        bert.set_params(lora=2).fit(*pairs)


def write_adapter(folder, base, auto_class, task_type, config=None, **options):
    config = replace(config or peft.LoraConfig(r=2), task_type=task_type)
    with seeded(1):
        model = peft.get_peft_model(auto_class.from_pretrained(base, **options), config)
        for weight in model.parameters():  # as training would
            weight.data += 0.2 * torch.randn_like(weight) * weight.requires_grad
    model.save_pretrained(folder)
    return model.eval()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model_type", "config"),
    [
        ("bert", peft.LoraConfig(r=2, bias="all")),
        ("roberta", peft.LoraConfig(r=2, init_lora_weights="pissa")),
        ("llama", peft.IA3Config()),
    ],
)
def test_a_classifiers_adapter_folder_predicts_as_peft_does(
    model_type, config, bert, pairs, tmp_path
):
    X, y = uneven(pairs[0])[:6], np.resize([0, 1, 2], 6)
    base, folder = write_toy_model(tmp_path / "base", model_type), tmp_path / "adapter"
    stock = write_adapter(
        folder, base, AutoModelForSequenceClassification, "SEQ_CLS", config, num_labels=3
    )
    expected = stock(**stock_inputs(base, X)).logits.softmax(dim=1).detach()
    bert.set_params(model=folder, max_epochs=0).fit(X, y).save_pretrained(tmp_path / "export")
    assert_allclose(bert.predict_proba(X), expected, atol=1e-5)
    assert_allclose(stock_proba(tmp_path / "export", X), expected, atol=1e-5)
    assert_allclose(pickle.loads(pickle.dumps(bert)).predict_proba(X), expected, atol=1e-5)
    with pytest.raises(ValueError, match="holds an adapter"):
        bert.save_pretrained(folder)
    bert.set_params(max_epochs=1).fit(X, y).save_pretrained(tmp_path / "more")
    assert any("embed" in name for name in changed_weights(tmp_path / "export", tmp_path / "more"))


@pytest.mark.filterwarnings("ignore::Warning:peft")
@pytest.mark.parametrize("target", ["query", "word_embeddings"])
def test_an_adapter_brings_the_tokens_that_were_added_for_it(target, bert, tmp_path):
    tokenizer, X = toy_tokenizer(), [("the zorblax", "is hot"), ("the car", "zorblax zorblax")]
    tokenizer.add_tokens(["zorblax"])
    with seeded(0):
        model = AutoModelForSequenceClassification.from_pretrained(bert.model)
        model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=16, mean_resizing=False)
        config = peft.LoraConfig("SEQ_CLS", target_modules=[target], init_lora_weights=False)
        stock = peft.get_peft_model(model, config).eval()
    for part in (stock, tokenizer):
        part.save_pretrained(tmp_path)
    expected = stock(**stock_inputs(tmp_path, X)).logits.softmax(dim=1).detach()
    bert.set_params(model=tmp_path, max_epochs=0).fit(X, [0, 1])
    for each in (bert, pickle.loads(pickle.dumps(bert))):
        assert_allclose(each.predict_proba(X), expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Unsupported layer type")
@pytest.mark.parametrize(
    ("task_type", "config", "message"),
    [
        ("SEQ_CLS", peft.LoraConfig(r=2, init_lora_weights="pissa_niter_2"), "as plain LoRA"),
        ("SEQ_CLS", peft.LNTuningConfig(target_modules=["LayerNorm"]), "cannot be merged"),
        (None, peft.LoraConfig(r=2, target_modules=["query", "classifier"]), "SEQ_CLS"),
    ],
)
def test_an_adapter_that_would_load_as_another_model_is_refused(
    task_type, config, message, bert, pairs, tmp_path
):
    auto_class = AutoModelForSequenceClassification
    write_adapter(tmp_path, bert.model, auto_class, task_type, config, num_labels=3)
    with pytest.raises(ValueError, match=f"adapter .*{message}"):
        bert.set_params(model=tmp_path).fit(pairs[0], np.resize([0, 1, 2], 90))


def test_an_adapter_may_have_another_head_than_its_base(bert, pairs, tmp_path):
    X, base = uneven(pairs[0])[:6], write_toy_bert(tmp_path / "base", labels=["a", "b", "c"])
    options = {"num_labels": 2, "ignore_mismatched_sizes": True}
    stock = write_adapter(tmp_path, base, AutoModelForSequenceClassification, "SEQ_CLS", **options)
    bert.set_params(model=tmp_path, max_epochs=0).fit(X, [0, 1] * 3)
    expected = stock(**stock_inputs(base, X)).logits.softmax(dim=1).detach()
    assert_allclose(bert.predict_proba(X), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("model_type", "auto_class", "task_type"),
    [
        ("bert", transformers.AutoModel, "FEATURE_EXTRACTION"),
        ("llama", transformers.AutoModelForCausalLM, "CAUSAL_LM"),
    ],
)
def test_an_adapter_with_no_head_is_merged_into_the_encoder(
    model_type, auto_class, task_type, bert, pairs, tmp_path
):
    base = write_toy_model(tmp_path / "base", model_type)
    merged = write_adapter(tmp_path, base, auto_class, task_type).merge_and_unload().base_model
    bert.set_params(model=tmp_path, freeze_encoder=True).fit(*pairs)
    for name, weight in bert.net_.module_.model.base_model.state_dict().items():
        assert_allclose(weight.cpu(), merged.state_dict()[name], atol=1e-6)


def test_an_adapter_whose_base_has_changed_is_noticed(bert, pairs, tmp_path):
    base, folder = write_toy_model(tmp_path / "base", "bert"), tmp_path / "adapter"
    write_adapter(folder, base, transformers.AutoModel, None)
    before = identity(bert.set_params(model=folder))
    write_toy_model(base, "bert", num_hidden_layers=1)
    assert identity(bert) not in (None, before)
    with pytest.raises(ValueError, match="does not fit"):
        bert.fit(*pairs)


def test_an_adapters_head_takes_its_bases_labels_only_with_a_warning(bert, pairs, tmp_path):
    base = write_toy_bert(tmp_path / "base", labels=sorted(set(pairs[1])))
    stock = write_adapter(tmp_path, base, AutoModelForSequenceClassification, "SEQ_CLS")
    with pytest.warns(UserWarning, match="labels of its base model"):
        before = bert.set_params(model=tmp_path, max_epochs=0).fit(*pairs).predict_proba(pairs[0])
    stock.config.id2label = dict(enumerate(sorted(set(pairs[1]), reverse=True)))
    stock.config.save_pretrained(tmp_path)
    assert_allclose(bert.fit(*pairs).predict_proba(pairs[0]), before[:, ::-1], atol=1e-6)
