"""from_pretrained holds a copy that predicts as its source does, or refuses."""

import json
import pickle
import shutil
from types import SimpleNamespace

import joblib
import numpy as np
import peft
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from sentence_transformers import CrossEncoder
from sklearn import clone
from torch.nn.utils import prune

import sklearn_drift as sd
from sklearn_drift._identity import identity
from sklearn_drift.exceptions import TruncationWarning
from sklearn_drift.neural.transformer import _download, embed_terms
from tests.neural.test_shipping import LABELS, NAMES, TEXTS, stock_model
from tests.toys import toy_tokenizer, weights_of, write_toy_gpt2, write_toy_model

Classifier = transformers.AutoModelForSequenceClassification
X, y = TEXTS[:12], np.char.upper(LABELS[:12])


def saved(model, folder, tokenizer=None):
    for part in (model, tokenizer or toy_tokenizer()):
        part.save_pretrained(folder)
    return folder


def assert_predicts_as(ours, model, tokenizer, texts):
    with torch.no_grad():
        rows = [model(**tokenizer(text, truncation=True, return_tensors="pt")) for text in texts]
    expected = torch.cat([row.logits for row in rows]).softmax(dim=1)
    order = np.argsort(list(model.config.id2label.values()))
    assert_allclose(ours.predict_proba(texts), expected[:, order], atol=1e-5)


@pytest.mark.slow
def test_no_clone_or_pickle_reads_the_source_again(tmp_path):
    folder = saved(stock_model(), tmp_path / "theirs")
    ours, again = (sd.BertNLI.from_pretrained(folder, verbose=0) for _ in range(2))
    assert identity(clone(ours)) == identity(clone(again)) is not None
    saved(stock_model(hidden_size=8), folder)
    assert identity(clone(sd.BertNLI.from_pretrained(folder, verbose=0))) != identity(clone(ours))
    shutil.rmtree(folder)

    trained = clone(ours).set_params(max_epochs=1, lr=0.1).fit(X, y)
    for each in (ours, clone(ours), trained):
        stored = pickle.dumps(each)
        assert b"sklearn_drift.neural" not in stored
        assert str(tmp_path).encode() not in stored
        for twin in (each, pickle.loads(stored)):
            refitted = clone(twin).set_params(max_epochs=0).fit(X, y)
            assert_predicts_as(refitted, stock_model(), toy_tokenizer(), X)


def test_a_pickle_holds_a_source_once(tmp_path):
    ours = sd.BertNLI.from_pretrained(stock_model(), toy_tokenizer())
    one = len(pickle.dumps(clone(ours)))
    assert len(pickle.dumps(ours)) < 1.5 * one
    joblib.dump([clone(ours) for _ in range(4)], tmp_path / "clones")
    assert (tmp_path / "clones").stat().st_size < 1.5 * one
    assert len({id(each.model) for each in joblib.load(tmp_path / "clones")}) == 1


def test_a_second_copy_resumes_the_firsts_run_and_finds_its_cache(tmp_path):
    settings = {"max_epochs": 1, "random_state": 0, "verbose": 0, "freeze_encoder": True}
    for name in ("checkpoint_dir", "memory"):
        options = settings | {name: str(tmp_path / name)}
        copies = [
            sd.BertNLI.from_pretrained(stock_model(), toy_tokenizer(), **options) for _ in "ab"
        ]
        assert_allclose(*(weights_of(each.fit(X, y)) for each in copies))
    assert len(list(tmp_path.glob("checkpoint_dir/*"))) == 1
    assert len(list(tmp_path.rglob("output.pkl"))) == 1


def test_every_rank_makes_its_own_copy(monkeypatch):
    model = stock_model()
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_rank", lambda *args: 1)
    ours = pickle.loads(pickle.dumps(sd.BertNLI.from_pretrained(model, toy_tokenizer())))
    assert_predicts_as(ours, model, toy_tokenizer(), X)


@pytest.mark.parametrize("side", ["left", "right"])
def test_text_is_read_as_the_source_reads_it(side):
    model, tokenizer = stock_model(), toy_tokenizer()
    tokenizer.truncation_side, tokenizer.model_max_length = side, 12
    ours = sd.BertNLI.from_pretrained(model, tokenizer)
    texts = ["the car [SEP] is [MASK]", "hot " * 400 + "old box " * 9]
    for each in (ours, pickle.loads(pickle.dumps(ours))):
        with pytest.warns(TruncationWarning):
            assert_predicts_as(each, model, tokenizer, texts)


def test_a_decoder_with_no_padding_token_reads_its_last_token(tmp_path):
    model = Classifier.from_pretrained(write_toy_gpt2(tmp_path, NAMES), initializer_range=1.0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path, add_eos_token=True)
    ours, texts = sd.BertNLI.from_pretrained(model, tokenizer), ["a", "b c d", "e<|endoftext|>"]
    assert_predicts_as(ours, model, tokenizer, texts)
    ours.set_params(max_epochs=1, lr=0.1, verbose=0).fit(texts, NAMES).save_pretrained(tmp_path)
    assert_predicts_as(ours, Classifier.from_pretrained(tmp_path), tokenizer, texts)


def test_bart_takes_a_batch_with_a_literal_end_token(tmp_path):
    model = Classifier.from_pretrained(write_toy_model(tmp_path, "bart"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    ours = sd.BertNLI.from_pretrained(model, tokenizer)
    assert_predicts_as(ours, model, tokenizer, ["the [SEP] car", "old", "the big box"])


def test_a_cross_encoders_saved_prompt_is_applied_and_exported(tmp_path):
    settings = {"activation_fn": torch.nn.Identity(), "local_files_only": True, "device": "cpu"}
    plain = str(saved(stock_model(["LABEL_0"]), tmp_path / "plain"))
    theirs = CrossEncoder(plain, prompts={"q": "hot old "}, default_prompt_name="q", **settings)
    theirs.save_pretrained(str(tmp_path / "source"), create_model_card=False)
    pairs, row = [("the car", text) for text in X], {"prompt": "the car", "options": X}
    expected, ours = theirs.predict(pairs), sd.BertChoice.from_pretrained(tmp_path / "source")
    assert_allclose(pickle.loads(pickle.dumps(ours)).decision_function([row])[0], expected, 0, 1e-5)
    for drop_in in (True, False):
        ours.save_pretrained(folder := tmp_path / str(drop_in), drop_in=drop_in)
        served = CrossEncoder(str(folder), local_files_only=True, device="cpu")
        assert_allclose(served.predict(pairs), expected, atol=1e-5)
    (tmp_path / "source/modules.json").write_text("[{}, {}]")
    with pytest.raises(ValueError, match="modules after the transformer"):
        sd.BertChoice.from_pretrained(tmp_path / "source")


@pytest.mark.parametrize("task_type", [None, "SEQ_CLS"])
def test_an_adapter_that_transformers_added_is_merged(task_type):
    model = stock_model()
    model.add_adapter(peft.LoraConfig(task_type, r=2, init_lora_weights=False))
    for name, weight in model.eval().named_parameters():
        if "classifier" in name and "original" not in name:
            weight.data.neg_()
    assert_predicts_as(
        sd.BertNLI.from_pretrained(model, toy_tokenizer()), model, toy_tokenizer(), X
    )


def test_a_model_in_training_or_in_half_precision_is_copied_and_left_so():
    model = stock_model().bfloat16().train()
    ours = sd.BertNLI.from_pretrained(model, toy_tokenizer())
    assert (model.dropout.training, model.dtype) == (True, torch.bfloat16)
    assert_predicts_as(ours, model.float().eval(), toy_tokenizer(), X)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: prune.l1_unstructured(m.bert.pooler.dense, "weight", 0.5), "lacks 1 weight"),
        (lambda m: m.add_module("extra", torch.nn.Linear(2, 2)), "does not use, such as extra"),
        (lambda m: m.classifier.register_forward_hook(lambda *args: args[2] / 2), "logits differ"),
        (lambda m: setattr(m.bert.pooler, "activation", torch.nn.ReLU()), "logits differ"),
        (lambda m: m.config.id2label.update({0: "NO"}), "are named 'NO'.*label_map"),
    ],
)
def test_a_copy_that_would_predict_otherwise_is_refused(change, message):
    change(model := stock_model())
    with pytest.raises(ValueError, match=message):
        sd.BertNLI.from_pretrained(model, toy_tokenizer())


def test_a_tokenizer_that_saving_changes_is_refused():
    tokenizer = toy_tokenizer()
    tokenizer.backend_tokenizer.normalizer = None  # BertTokenizer builds its own on loading
    with pytest.raises(ValueError, match="different tokens"):
        sd.BertNLI.from_pretrained(stock_model(), tokenizer)


def test_leftover_weights_are_harmless_but_a_custom_class_is_not(tmp_path):
    model = Classifier.from_pretrained(write_toy_model(tmp_path, "roberta"))
    old = {"roberta.pooler.dense.bias": torch.ones(16), "lm_head.bias": torch.ones(9)}
    model.save_pretrained(tmp_path, state_dict=model.state_dict() | old)
    assert_predicts_as(sd.BertNLI.from_pretrained(tmp_path), model, toy_tokenizer(), X)
    model.config.architectures = ["MeanForSequenceClassification"]
    model.config.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="saved by the class Mean"):
        sd.BertNLI.from_pretrained(tmp_path)


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """The folder of "me/tuned", as a download leaves it, with a Hub that cannot be reached."""
    repository, asked = tmp_path / "models--me--tuned", []
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text("a" * 40)

    def unreachable(name, **options):
        asked.append(name)
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(_download, "model_info", unreachable)
    return SimpleNamespace(folder=repository / "snapshots" / ("a" * 40), asked=asked)


def test_an_unreachable_hub_is_asked_once_for_a_cached_model(cached):
    saved(stock_model(), cached.folder)
    assert_predicts_as(sd.BertNLI.from_pretrained("me/tuned"), stock_model(), toy_tokenizer(), X)
    assert identity(sd.BertNLI("me/tuned", max_epochs=1, verbose=0).fit(X, y)) is not None
    assert embed_terms("me/tuned", ["car"]).shape == (1, 16)
    assert cached.asked == ["me/tuned"]
    for name in ("me/absent", "/no/such/folder"):
        with pytest.raises(ValueError, match=r"Cannot load the encoder.*no route"):
            embed_terms(name, ["car"])


def test_an_adapter_on_the_hub_becomes_an_ordinary_checkpoint(cached, tmp_path):
    base = Classifier.from_pretrained(saved(stock_model(), tmp_path / "base"))
    model = peft.get_peft_model(base, peft.LoraConfig("SEQ_CLS", init_lora_weights=False)).eval()
    saved(model, cached.folder)
    base.config.save_pretrained(cached.folder)
    ours = sd.BertNLI.from_pretrained("me/tuned")
    ours.save_pretrained(tmp_path / "export", drop_in=True)
    assert not list(tmp_path.glob("export/adapter*"))
    assert json.loads((tmp_path / "export/config.json").read_text())["id2label"]["0"] == "YES"
    for stock in (model, Classifier.from_pretrained(tmp_path / "export")):
        assert_predicts_as(ours, stock, toy_tokenizer(), X)


def test_only_one_format_of_the_weights_is_downloaded(cached, monkeypatch):
    wanted = ["config.json", "code/serve.py", "model.safetensors"]
    others = ["pytorch_model.bin", "onnx/model.onnx", "onnx/config.json", ".gitattributes"]
    files = [SimpleNamespace(rfilename=name, size=1) for name in wanted + others]
    info, fetched = SimpleNamespace(siblings=files, sha="a" * 40), []
    monkeypatch.setattr(_download, "model_info", lambda name, **options: info)
    monkeypatch.setattr(
        _download, "hf_hub_download", lambda _, file: fetched.append(file) or cached.folder / file
    )
    assert _download.local_folder("me/tuned") == cached.folder
    assert fetched == wanted
