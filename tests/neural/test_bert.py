"""BertNLI against stock transformers."""

import pickle
import shutil

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from skorch.callbacks import Callback
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSequenceClassification

from sklearn_drift import BertNLI
from sklearn_drift.exceptions import TruncationWarning
from sklearn_drift.neural.training import dropout
from sklearn_drift.neural.training._random import seeded
from tests.toys import TINY_BERT, stock_inputs, stock_proba, toy_tokenizer, uneven, write_toy_bert

HEAD = ["ENTAILMENT", "NEUTRAL", "CONTRADICTION"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "lr", "frozen"),
    [
        (TINY_BERT, 3e-4, False),
        ("sentence-transformers/all-MiniLM-L6-v2", 6e-5, False),
        # These two are slow to train. test_architectures.py trains small ones of their kinds.
        ("distilbert/distilbert-base-uncased", 3e-5, True),
        ("FacebookAI/roberta-base", 2e-5, True),
    ],
)
def test_stock_transformers_runs_an_export_to_the_same_probabilities(
    name, lr, frozen, pairs, tmp_path
):
    X, y = uneven(pairs[0])[:12], pairs[1][:12]
    clf = BertNLI(name, max_epochs=1, max_length=40, random_state=0, verbose=0)
    clf.set_params(freeze_encoder=frozen).fit(X, y)
    clf.save_pretrained(tmp_path)
    X = [*X[:3], ("a [SEP] b </s> 🐈", ""), ("long " * 99, "text")]
    stock = AutoModelForSequenceClassification.from_pretrained(tmp_path).requires_grad_(False)
    expected = stock(**stock_inputs(tmp_path, X)).logits.softmax(dim=1)
    with pytest.warns(TruncationWarning):
        assert_allclose(clf.predict_proba(X), expected, atol=1e-4)
    assert stock.config.id2label == dict(enumerate(clf.classes_))
    assert clf.set_params(freeze_encoder=False)._automatic_lr(clf.net_.module_) == lr
    shutil.rmtree(tmp_path)


def test_training_is_stock_adamw_with_warm_up_decay_and_clipping(bert, pairs, tmp_path):
    X, y = uneven(pairs[0]), pairs[1]
    folder = write_toy_bert(tmp_path, dropout=0, labels=sorted(set(y)))
    offset = np.random.default_rng(0).normal(size=(len(y), 3)).astype(np.float32)
    settings = {"batch_size": len(y), "max_epochs": 5, "lr": 0.01, "weight_decay": 0.3}
    bert.set_params(model=folder, warmup=0.4, max_grad_norm=0.1, precision="fp32", **settings)

    stock, inputs = (
        AutoModelForSequenceClassification.from_pretrained(folder),
        stock_inputs(folder, X),
    )
    spared = [w for n, w in stock.named_parameters() if "bias" in n or "LayerNorm" in n]
    decayed = [w for w in stock.parameters() if all(w is not other for other in spared)]
    optimizer = torch.optim.AdamW(
        [{"params": decayed, "weight_decay": 0.3}, {"params": spared, "weight_decay": 0}]
    )
    codes = torch.from_numpy(np.unique(y, return_inverse=True)[1])
    for share in (1 / 2, 1, 1, 2 / 3, 1 / 3):
        for group in optimizer.param_groups:
            group["lr"] = 0.01 * share
        optimizer.zero_grad()
        cross_entropy(stock(**inputs).logits + torch.from_numpy(offset), codes).backward()
        torch.nn.utils.clip_grad_norm_(stock.parameters(), 0.1)
        optimizer.step()
    expected = stock(**inputs).logits.softmax(dim=1).detach()
    assert_allclose(bert.fit(X, y, offset=offset).predict_proba(X), expected, atol=1e-4)


def test_dropout_drops_its_share_and_keeps_the_mean():
    with seeded(0):
        first, second = (dropout(torch.ones(301, 333), 0.1, training=True) for _ in range(2))
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.005)
    assert first.max() == pytest.approx(1 / 0.9, abs=1e-4)
    assert (first + second == 0).float().mean() == pytest.approx(0.01, abs=0.002)


def test_dropout_is_on_from_the_first_step(bert, pairs):
    modes = []

    class Watch(Callback):
        def on_batch_end(self, net, training, **kwargs):
            modes.append({layer.training == training for layer in net.module_.modules()})

    bert.set_params(max_epochs=2, callbacks=[Watch()]).fit(*pairs, X_val=pairs[0], y_val=pairs[1])
    assert modes == [{True}] * 24


def test_a_literal_sep_stays_text(bert, pairs):
    bert.set_params(model=TINY_BERT).fit(pairs[0][:6], pairs[1][:6])
    assert_allclose(*bert.predict_proba([("a [SEP] b", "c"), ("a [ sep ] b", "c")]), atol=1e-6)


def test_the_position_table_limits_a_tokenizer_that_claims_no_limit(bert, pairs):
    bert.set_params(max_length=10_000).fit(*pairs)
    with pytest.warns(TruncationWarning, match="longer than 64 tokens"):
        bert.predict([("car " * 99, "car")])


@pytest.mark.parametrize(
    ("labels", "label_map", "outputs"),
    [
        (["contradiction", "entailment", "neutral"], None, [2, 0, 1]),
        (["Contradiction", "Entailment"], None, [2, 0]),
        (
            ["no", "unsure", "yes"],
            {"no": "contradiction", "yes": 0, "unsure": "NEUTRAL"},
            [2, 1, 0],
        ),
        (["contradiction", "neutral", "yes"], {"yes": "entailment"}, [2, 1, 0]),
    ],
)
def test_a_head_with_the_users_labels_is_kept(bert, pairs, tmp_path, labels, label_map, outputs):
    X, folder = uneven(pairs[0])[:6], write_toy_bert(tmp_path, labels=HEAD)
    bert.set_params(model=folder, max_epochs=0, label_map=label_map).fit(X, np.resize(labels, 6))
    expected = stock_proba(folder, X)[:, outputs]
    assert_allclose(bert.predict_proba(X), expected / expected.sum(1, keepdims=True), atol=1e-5)


def test_discarding_a_head_warns_and_with_no_training_is_an_error(bert, pairs, tmp_path):
    X, y = pairs[0], np.resize([0, 1, 2], 90)
    bert.set_params(model=write_toy_bert(tmp_path, labels=HEAD))
    with pytest.warns(UserWarning, match="label_map.*discarded"):
        bert.fit(X, y)
    with pytest.raises(ValueError, match="max_epochs=0"):
        bert.set_params(max_epochs=0).fit(X, y)
    with pytest.raises(ValueError, match="a different one"):
        bert.set_params(label_map={0: "neutral", 1: "neutral", 2: "entailment"}).fit(X, y)


def test_a_model_that_would_predict_at_random_is_refused(bert, pairs, tmp_path):
    with pytest.raises(ValueError, match="no trained head"):
        clone(bert).set_params(max_epochs=0).fit(*pairs)
    model = transformers.AutoModel.from_pretrained(write_toy_bert(tmp_path))
    kept = {name: weight for name, weight in model.state_dict().items() if "query" not in name}
    model.save_pretrained(tmp_path, state_dict=kept)
    with pytest.raises(ValueError, match="lacks 4 of the encoder's weights"):
        bert.set_params(model=tmp_path).fit(*pairs)


def test_a_folder_with_no_tokenizer_is_refused(bert, pairs, tmp_path):
    for name in ("config.json", "model.safetensors"):
        shutil.copy(f"{bert.model}/{name}", tmp_path)
    with pytest.raises(ValueError, match="tokenizer"):
        bert.set_params(model=tmp_path).fit(*pairs)


def test_a_failed_export_leaves_the_last_one_whole(bert, pairs, tmp_path, monkeypatch):
    bert.fit(*pairs).save_pretrained(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def full_disk(*args, **kwargs):
        raise OSError("No space left on device")

    bert.set_params(random_state=1).fit(*pairs)
    with monkeypatch.context() as patch:
        patch.setattr(type(bert.net_.module_.tokenizer), "save_pretrained", full_disk)
        with pytest.raises(OSError, match="No space"):
            bert.save_pretrained(tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
    bert.save_pretrained(tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert (tmp_path / "model.safetensors").read_bytes() != before["model.safetensors"]


SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
ARCHITECTURES = {
    "bert": SMALL | {"intermediate_size": 16},
    "distilbert": SMALL | {"hidden_dim": 16},
    "roberta": SMALL | {"intermediate_size": 16},
    "gpt2": SMALL,
    "xlnet": {"d_model": 16, "n_layer": 1, "n_head": 2, "d_inner": 16},
    # Two layers, since transformers 5.5 needs one of each kind of attention.
    "modernbert": SMALL
    | {"intermediate_size": 16, "classifier_pooling": "mean", "num_hidden_layers": 2},
    "bart": {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "decoder_start_token_id": 3},
}


@pytest.fixture(scope="module", params=ARCHITECTURES)
def any_folder(request, tmp_path_factory):
    tokenizer, folder = toy_tokenizer(), tmp_path_factory.mktemp(request.param)
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    config = transformers.AutoConfig.for_model(request.param, **ids, **ARCHITECTURES[request.param])
    with seeded(0):
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture
def any_architecture(any_folder, bert):
    return bert.set_params(model=any_folder, lr=0.01)


@pytest.mark.slow
def test_any_architecture_trains_exports_and_pickles(any_architecture, pairs, tmp_path):
    X, y = uneven(pairs[0])[:30], pairs[1][:30]
    clf = any_architecture.fit(X, y)
    clf.save_pretrained(tmp_path / "export")
    proba = clf.predict_proba(X[:8])
    assert_allclose(proba, stock_proba(tmp_path / "export", X[:8]), atol=1e-5)
    assert_array_equal(pickle.loads(pickle.dumps(clf)).predict_proba(X[:8]), proba)
    padded, _ = clf.net_.infer(clf.net_.get_dataset(X[:8]))  # as in training
    assert_allclose(padded.softmax(dim=1).detach().cpu(), proba, atol=1e-5)


@pytest.fixture
def n_encoded(any_architecture, monkeypatch):
    """The number of rows in each call of the encoder."""
    encoder = type(transformers.AutoModel.from_pretrained(any_architecture.model))
    counts, forward = [], encoder.forward

    def counting(self, input_ids, *args, **kwargs):
        counts.append(len(input_ids))
        return forward(self, input_ids, *args, **kwargs)

    monkeypatch.setattr(encoder, "forward", counting)
    return counts


@pytest.mark.slow
def test_a_frozen_encoder_is_unchanged_and_reads_each_row_once(any_architecture, pairs, n_encoded):
    X, y = uneven(pairs[0])[:30], pairs[1][:30]
    start = transformers.AutoModel.from_pretrained(any_architecture.model)
    clf = any_architecture.set_params(freeze_encoder=True, max_epochs=3, precision="fp32")
    clf.fit(X, y)
    if start.config.model_type == "modernbert":  # whose head averages over every token
        assert sum(n_encoded[1:]) == 3 * len(y)  # after one batch has shown that
    else:
        assert sum(n_encoded) == len(y)
    for name, weight in clf.net_.module_.model.base_model.state_dict().items():
        assert torch.equal(weight.cpu(), start.state_dict()[name])

    # Validation reads the stored states, and prediction runs the whole model.
    loss = -clf.fit(X, y, X_val=X, y_val=y).predict_log_proba(X)[y[:, None] == clf.classes_].mean()
    assert clf.history_[-1, "valid_loss"] == pytest.approx(loss, abs=1e-5)


@pytest.mark.slow
def test_memory_spares_a_second_fit_the_encoding_and_changes_no_result(
    any_architecture, pairs, n_encoded, tmp_path
):
    X, y = uneven(pairs[0])[:30], pairs[1][:30]
    clf = any_architecture.set_params(freeze_encoder=True, precision="fp32")
    expected = clf.fit(X[:20], y[:20]).predict_proba(X[20:])
    clf.set_params(memory=str(tmp_path / "cache"), lr=0.5).fit(X[:20], y[10:]).predict(X[20:])
    n_encoded.clear()
    found = clf.set_params(lr=0.01).fit(X[:20], y[:20]).predict_proba(X[20:])
    assert_allclose(found, expected, atol=1e-5)
    # ModernBERT's head averages over every token, so its rows cannot be kept.
    averages = clf.net_.module_.model.config.model_type == "modernbert"
    assert sum(n_encoded) == (len(y) if averages else 0)


@pytest.mark.slow
def test_memory_tells_rows_and_encoders_apart_and_a_pickle_needs_none(bert, pairs, tmp_path):
    (X, y), cache = pairs, tmp_path / "cache"
    clone(bert).fit(X, y).save_pretrained(tmp_path / "trained")
    clone(bert).set_params(random_state=1).fit(X, y).save_pretrained(tmp_path / "other")
    for name in ("trained", "other"):
        bert.set_params(model=tmp_path / name, freeze_encoder=True, memory=str(cache), max_epochs=0)
        for rows in (uneven(X)[:8], uneven(X)[7::-1]):
            expected = stock_proba(tmp_path / name, rows)
            assert_allclose(bert.fit(X, y).predict_proba(rows), expected, atol=1e-5)
    shutil.rmtree(cache)
    assert_allclose(pickle.loads(pickle.dumps(bert)).predict_proba(rows), expected, atol=1e-5)
    assert not cache.exists()
