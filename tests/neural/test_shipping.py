"""From somebody else's model to a checkpoint, against stock transformers."""

import copy
import json
import os
import pickle
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import peft
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sklearn_drift as sd
from sklearn_drift.inspection import compare_models, shortcut_reliance
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.toys import SPECIALS, WORDS, toy_tokenizer, weights_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.BiasModelWarning")
NAMES = ["YES", "NO", "MAYBE"]
_rng = np.random.default_rng(0)
Y = _rng.integers(3, size=600)
_cues = np.where(_rng.random(600) < 0.7, Y, _rng.integers(3, size=600))
TEXTS = [" ".join([WORDS[4 + cue], *_rng.choice(WORDS[7:], 3)]) for cue in _cues]
LABELS = np.array(["yes", "no", "maybe"])[Y]
CUES = sd.TermsOnly(WORDS[4:7])
QUICK = {"lr": 0.01, "max_epochs": 4, "batch_size": 32, "verbose": 0}


def stock_model(names=NAMES, **settings):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = transformers.BertConfig(
        vocab_size=len(SPECIALS + WORDS),
        num_attention_heads=2,
        initializer_range=0.2,
        id2label=dict(enumerate(names)),
        **sizes | settings,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return transformers.BertForSequenceClassification(config).eval()


def stock_logits(model, texts):
    tokenizer = toy_tokenizer()
    if isinstance(model, os.PathLike):
        tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(model)
    return model(**tokenizer(texts, padding=True, return_tensors="pt")).logits.detach().numpy()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder, tokenizer = tmp_path_factory.mktemp("theirs"), toy_tokenizer()
    tokenizer.model_max_length = 300
    stock_model().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def subtracted(source):
    main = sd.BertNLI.from_pretrained(source, max_length=16, verbose=0)
    return sd.SubtractBiasClassifier(CUES, main, strength=1).fit(TEXTS, LABELS)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["folder", "tokenizer", "model", "pipeline", "trainer", "adapter"])
def test_any_source_predicts_as_it_does_and_is_not_changed(form, source, tmp_path):
    model, tokenizer = stock_model(), toy_tokenizer()
    if form == "adapter":
        model = peft.get_peft_model(model, peft.LoraConfig(r=2, init_lora_weights=False)).eval()
    arguments = {"report_to": "none", "use_cpu": True}
    given = {
        "folder": lambda: [source],
        "tokenizer": lambda: [source, tokenizer],
        "pipeline": lambda: [
            transformers.pipeline("text-classification", model, tokenizer=tokenizer)
        ],
        "trainer": lambda: [
            transformers.Trainer(
                model,
                transformers.TrainingArguments(tmp_path, **arguments),
                processing_class=tokenizer,
            )
        ],
    }.get(form, lambda: [model, tokenizer])()
    before = model.config.to_dict(), copy.deepcopy(model.state_dict()), tokenizer.model_max_length
    ours = sd.BertNLI.from_pretrained(*given)
    assert ours.classes_.tolist() == sorted(NAMES)
    expected = softmax(stock_logits(model, TEXTS[:9]), axis=1)[:, ::-1]
    assert_allclose(ours.predict_proba(TEXTS[:9]), expected, atol=1e-5)
    assert ours.predict([("the car", "hot")]).shape == (1,)
    assert ours.max_length == (300 if form == "folder" else 512)
    clone(ours).set_params(max_epochs=1, lr=0.1, verbose=0).fit(TEXTS[:30], LABELS[:30])
    assert (model.config.to_dict(), tokenizer.model_max_length) == before[::2]
    assert all(map(torch.equal, model.state_dict().values(), before[1].values()))


def test_the_head_decides_the_target(source, toy_bert):
    def loaded(kind, model, **params):
        return kind.from_pretrained(model, toy_tokenizer(), **params)

    assert loaded(sd.BertNLI, stock_model(["LABEL_0", "LABEL_1"])).classes_.tolist() == [0, 1]
    mapped = sd.BertNLI.from_pretrained(source, label_map={"y": "YES", "n": "NO"})
    assert mapped.classes_.tolist() == ["n", "y"]
    several = stock_model(problem_type="multi_label_classification")
    expected = torch.from_numpy(stock_logits(several, TEXTS[:5])).sigmoid()
    assert loaded(sd.BertNLI, several).classes_.tolist() == NAMES
    assert_allclose(loaded(sd.BertNLI, several).predict_proba(TEXTS[:5]), expected, atol=1e-5)
    scorer = stock_model(["LABEL_0"])
    found = loaded(sd.BertChoice, scorer).decision_function([{"options": TEXTS[:3]}])
    assert_allclose(found, stock_logits(scorer, TEXTS[:3]).T, atol=1e-5)
    for call, message in [
        (lambda: loaded(sd.BertNLI, scorer), "Use BertChoice"),
        (lambda: sd.BertChoice.from_pretrained(source), "needs one score"),
        (lambda: sd.BertNLI.from_pretrained(toy_bert), "no trained head"),
        (lambda: sd.BertNLI.from_pretrained(scorer), "tokenizer too"),
        (lambda: loaded(sd.BertNLI, scorer.bert), "not a BertModel"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_it_serves_in_the_tools_and_as_the_start_of_a_repair(source):
    ours, y = sd.BertNLI.from_pretrained(source, verbose=0), np.char.upper(LABELS)
    assert shortcut_reliance(ours, TEXTS, terms=WORDS[4:7])["n_rows"].item() == 600
    found = compare_models({"theirs": ours}, TEXTS, y, {"t": (TEXTS, y)}, seeds=[0], verbose=0)
    assert found.summary["score"].item() == ours.score(TEXTS, y)
    with pytest.raises(ValueError, match="max_epochs=0, so nothing would be trained"):
        sd.ResidualFitClassifier(CUES, ours).fit(TEXTS, y)


@pytest.mark.slow
@pytest.mark.parametrize(
    "algorithm",
    [sd.ResidualFitClassifier, sd.ReweightClassifier, sd.ConfidenceRegularizedClassifier],
)
def test_a_drop_in_export_has_the_sources_labels_order_and_limit(algorithm, source, tmp_path):
    main = sd.BertNLI.from_pretrained(source, max_epochs=1, lr=0.01, max_length=16, verbose=0)
    clf = pickle.loads(pickle.dumps(algorithm(CUES, main).fit(TEXTS[:90], LABELS[:90])))
    expected = clf.predict_proba(TEXTS[:9])
    assert abs(expected - main.predict_proba(TEXTS[:9])).max() > 0.01
    clf.save_pretrained(tmp_path / "same", drop_in=True)
    clf.save_pretrained(tmp_path / "ours")
    for name, order, labels, limit in [
        ("same", -1, NAMES, 300),
        ("ours", 1, clf.classes_.tolist(), 16),
    ]:
        found = softmax(stock_logits(tmp_path / name, TEXTS[:9]), axis=1)
        assert_allclose(found[:, ::order], expected, atol=1e-5)
        config = transformers.AutoConfig.from_pretrained(tmp_path / name)
        assert config.id2label == dict(enumerate(labels))
        assert transformers.AutoTokenizer.from_pretrained(tmp_path / name).model_max_length == limit
    assert json.loads((tmp_path / "same/tokenizer.json").read_text())["truncation"] is None
    assert_array_equal(clf.predict_proba(TEXTS[:9]), expected)
    card = (tmp_path / "same/README.md").read_text()
    assert all(
        fact in card for fact in (source.name, "TermsOnly(terms=['actually'", algorithm.__name__)
    )
    assert str(source.parent) not in card


def test_what_a_checkpoint_cannot_predict_is_refused(source, subtracted, tmp_path):
    main, two = sd.BertNLI(source, max_epochs=1, verbose=0), LABELS != "no"
    X, y = TEXTS[:60], LABELS[:60]
    for clf, settings, message in [
        (subtracted, {}, r"distill\(X\)"),
        (sd.ResidualFitClassifier(CUES, main, bias_weight=1).fit(X, y), {}, "bias_weight=0"),
        (
            sd.ReweightClassifier(CUES, make_pipeline(FunctionTransformer(), main)).fit(X, y),
            {},
            "Pipeline",
        ),
        (
            sd.JustTrainTwiceClassifier(main=LogisticRegression()).fit(Y[:, None] % 2, Y),
            {},
            "joblib",
        ),
        (clone(main).fit(np.array(TEXTS)[two], LABELS[two]), {"drop_in": True}, "fewer labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            clf.save_pretrained(tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [None, FrozenEstimator, make_pipeline])
def test_exporting_the_main_model_of_a_subtraction_warns(wrap, source, tmp_path):
    theirs, y = sd.BertNLI.from_pretrained(source), np.char.upper(LABELS[:60])
    clf = sd.SubtractBiasClassifier(CUES, wrap(theirs) if wrap else theirs).fit(TEXTS[:60], y)
    for each in (clf, pickle.loads(pickle.dumps(clf))):
        with pytest.warns(UserWarning, match="main model of a subtraction"):
            (each.main_[-1] if wrap is make_pipeline else each.main_).save_pretrained(tmp_path)
    theirs.save_pretrained(tmp_path)
    if wrap is not make_pipeline:
        clf.set_params(strength=0).save_pretrained(tmp_path, drop_in=True)
        assert_allclose(stock_logits(tmp_path, TEXTS[:3]), stock_logits(source, TEXTS[:3]))


def test_a_distilled_export_gives_the_subtracted_probabilities(
    subtracted, source, tmp_path, capsys
):
    stored = pickle.dumps(subtracted)
    student = subtracted.distill(TEXTS, n_samples=400, **QUICK | {"verbose": 1})
    assert pickle.dumps(subtracted) == stored
    assert "120 held-out rows" in capsys.readouterr().out
    assert student.distillation_["learned"] > 0.9
    assert student.distillation_["agreement"] > student.distillation_["agreement_before"] + 0.2

    pickle.loads(pickle.dumps(student)).save_pretrained(tmp_path, drop_in=True)
    found, wanted = (
        softmax(stock_logits(tmp_path, TEXTS), axis=1)[:, ::-1],
        subtracted.predict_proba(TEXTS),
    )
    assert (
        abs(found - wanted).mean()
        < 0.2 * abs(subtracted.main_.predict_proba(TEXTS) - wanted).mean()
    )
    assert f"` {source.name} `" in (tmp_path / "README.md").read_text()
    card = (tmp_path / "README.md").read_text()
    assert ".distill(n_samples=400)" in card
    assert f"learned {student.distillation_['learned']:.0%}" in card
    assert "FAILED" not in card
    assert (tmp_path / "config.json").read_bytes() == (source / "config.json").read_bytes()
    with ThreadPoolExecutor(2) as pool:  # a clone is the distilled model, and not its source
        for proba in pool.map(clone(student).fit(TEXTS, LABELS).predict_proba, [TEXTS] * 2):
            assert_allclose(proba, found, atol=1e-5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*does not follow closely")
@pytest.mark.parametrize("lora", [None, 2])
@pytest.mark.parametrize("architecture", ["bert", "llama"])
def test_distilling_trains_only_the_upper_half_of_the_layers(architecture, lora):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(SPECIALS + WORDS),
        num_hidden_layers=4,
        id2label=dict(enumerate(NAMES)),
        **sizes,
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    theirs = sd.BertNLI.from_pretrained(model, toy_tokenizer())
    clf = sd.SubtractBiasClassifier(CUES, theirs, strength=1).fit(TEXTS[:60], LABELS[:60])
    student = clf.distill(TEXTS[:20], lora=lora, lr=0.01, verbose=0)

    before, after = model.state_dict(), student.net_.module_.model.state_dict()
    changed = " ".join(name for name in before if not torch.equal(after[name], before[name]))
    assert set(re.findall(r"\.(\d)\.", changed)) == {"2", "3"}
    assert "embed" not in changed


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["labels", "options"])
def test_several_labels_and_options_are_distilled_too(kind):
    if kind == "labels":
        X, y, bias = TEXTS, pd.DataFrame(np.eye(3, dtype=int)[Y], columns=NAMES), CUES
        main = sd.BertNLI.from_pretrained(
            stock_model(problem_type="multi_label_classification"), toy_tokenizer()
        )
    else:
        X = [{"options": TEXTS[n : n + 2 + n % 2]} for n in range(400)]
        y, bias = (
            [Y[n : n + 2 + n % 2].argmax() for n in range(400)],
            sd.LinearChoice(CountVectorizer(vocabulary=WORDS[4:7])),
        )
        main = sd.BertChoice.from_pretrained(stock_model(["LABEL_0"]), toy_tokenizer())
    clf = sd.SubtractBiasClassifier(bias, main, strength=1).fit(X, y)
    student, wanted = clf.distill(X, **QUICK), clf.predict_proba(X)
    assert type(student) is type(main)
    assert (
        abs(student.predict_proba(X) - wanted).mean()
        < 0.35 * abs(main.predict_proba(X) - wanted).mean()
    )


def test_a_shortcut_that_is_not_in_the_texts_cannot_be_distilled(source, tmp_path):
    site = np.where(np.arange(600) % 5, Y, 0)[:, None]
    clf = sd.SubtractBiasClassifier(
        sd.ColumnsOnly([0]), sd.BertNLI.from_pretrained(source), strength=1
    )
    clf.fit(["the car"] * 600, LABELS, X_bias=site)
    with pytest.warns(UserWarning, match="does not follow closely"):
        student = clf.distill(["the car"] * 600, X_bias=site, n_samples=64, verbose=0)
    student.save_pretrained(tmp_path)
    assert "FAILED" in (tmp_path / "README.md").read_text()


def test_distilling_a_reward_model_keeps_the_level_of_its_scores():
    rng, model = np.random.default_rng(0), stock_model(["LABEL_0"])
    model.classifier.bias.data += 5
    X = [{"prompt": rng.choice(WORDS[10:]), "options": TEXTS[n : n + 2]} for n in range(0, 600, 2)]
    y, main = Y.reshape(-1, 2).argmax(axis=1), sd.BertChoice.from_pretrained(model, toy_tokenizer())
    bias = sd.LinearChoice(CountVectorizer(vocabulary=WORDS[4:7]))
    student = sd.SubtractBiasClassifier(bias, main, strength=1).fit(X, y).distill(X, **QUICK)
    moved = student.decision_function(X) - main.decision_function(X)
    assert student.distillation_["learned"] > 0.85
    by_prompt = pd.Series(moved.mean(axis=1)).groupby([row["prompt"] for row in X]).mean()
    assert by_prompt.abs().max() < 0.3 * abs(np.diff(moved)).mean()


def test_distilling_resumes(subtracted, tmp_path):
    settings = {
        "n_samples": 24,
        "lr": 0.01,
        "checkpoint_every": 2,
        "callbacks": [Steps()],
        "verbose": 0,
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*does not follow closely")
        with crash_at(5), pytest.raises(Crash):
            subtracted.distill(TEXTS, checkpoint_dir=tmp_path, **settings)
        with crash_at(None) as steps:
            resumed = subtracted.distill(TEXTS, checkpoint_dir=tmp_path, **settings)
        assert steps == [5, 6]
        assert_array_equal(weights_of(resumed), weights_of(subtracted.distill(TEXTS, **settings)))


def test_what_cannot_be_distilled_is_refused(subtracted):
    table = sd.SubtractBiasClassifier(sd.ColumnsOnly([0]), LogisticRegression()).fit(Y[:, None], Y)
    for call, message in [
        (lambda: table.distill(Y[:, None]), "Only a BertNLI"),
        (lambda: subtracted.distill(TEXTS[:3]), "X has 3 rows"),
        (lambda: subtracted.distill(TEXTS, max_epochs=0), "max_epochs"),
        (lambda: subtracted.distill(TEXTS, loss=len), "loss cannot be set"),
        (
            lambda: copy.copy(subtracted).set_params(strength=0).distill(TEXTS),
            "Nothing is subtracted",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
