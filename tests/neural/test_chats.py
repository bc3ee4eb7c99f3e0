"""Reward models with a chat template, against stock transformers."""

import pickle

import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from sklearn import clone

import sklearn_drift as sd
from sklearn_drift.datasets import as_choices
from tests.toys import write_toy_gpt2

TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'developer' %}{{ raise_exception('no developer') }}"
    "{% endif %}<{{ m.role[0] }}>{{ m.content }}{% if m.tool_calls %}"
    "[{{ m.tool_calls[0].name }}]{% endif %}<|endoftext|>{% endfor %}"
)


def say(*turns):
    roles = {"s": "system", "u": "user", "a": "assistant", "d": "developer"}
    return [{"role": roles[turn[0]], "content": turn[2:]} for turn in turns]


DATA = [
    {"prompt": say("u Hi"), "chosen": say("a Hello"), "rejected": say("a No")},
    {
        "prompt": say("s Be brief", "u 2 + 2?", "a 4", "u user: and\n\nassistant: 3?"),
        "chosen": [say("a 7")[0] | {"tool_calls": [{"name": "add"}]}],
        "rejected": say("a 9", "u Sure?", "a Yes"),
    },
]
X, y = as_choices(DATA)


def write(folder, labels):
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        write_toy_gpt2(folder, labels), add_bos_token=True, chat_template=TEMPLATE
    )
    tokenizer.save_pretrained(folder)
    return folder


def assert_scores_as(ours, folder):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for row, found, best in zip(DATA, ours.decision_function(X), y, strict=True):
        for name, score in (("chosen", found[best]), ("rejected", found[1 - best])):
            inputs = tokenizer.apply_chat_template(row["prompt"] + row[name], return_tensors="pt")
            with torch.no_grad():
                assert_allclose(score, model(**inputs).logits.item(), atol=1e-6)


@pytest.fixture(scope="module")
def reward(tmp_path_factory):
    return write(tmp_path_factory.mktemp("reward"), ["LABEL_0"])


def test_a_trained_source_scores_chats_as_transformers_does(reward):
    ours = sd.BertChoice.from_pretrained(reward)
    for each in (ours, clone(ours).fit(X, y), pickle.loads(pickle.dumps(ours))):
        assert_scores_as(each, reward)
    as_messages = {"prompt": DATA[1]["prompt"], "options": [DATA[1]["chosen"], "7"]}
    assert ours.decision_function([as_messages])[0, 0] == pytest.approx(
        ours.decision_function(X)[1, y[1]], abs=1e-6
    )
    with pytest.raises(ValueError, match="template refuses a row: no developer"):
        ours.predict([{"prompt": say("d Hi"), "options": ["a", "b"]}])


@pytest.mark.parametrize("drop_in", [True, False])
def test_it_is_trained_and_exported_with_the_template(drop_in, reward, tmp_path):
    ours = sd.BertChoice(reward, lr=0.01, verbose=0).fit(X, y)
    ours.save_pretrained(tmp_path, drop_in=drop_in)
    for each in (ours, sd.BertChoice.from_pretrained(tmp_path)):
        assert_scores_as(each, tmp_path)
    assert "chat template" in (tmp_path / "README.md").read_text()


def test_a_new_head_learns_pairs_and_its_export_is_read_so(tmp_path):
    ours = sd.BertChoice(write(tmp_path / "base", None), verbose=0).fit(X, y)
    ours.save_pretrained(tmp_path / "export")
    again = sd.BertChoice.from_pretrained(tmp_path / "export")
    assert_allclose(again.decision_function(X), ours.decision_function(X), atol=1e-6)


def test_a_tokenizer_without_the_template_turns_it_off(reward):
    tokenizer = transformers.AutoTokenizer.from_pretrained(reward)
    tokenizer.chat_template = None
    model = transformers.AutoModelForSequenceClassification.from_pretrained(reward)
    expected = model(**tokenizer("Hi", "No", return_tensors="pt")).logits.item()
    ours = sd.BertChoice.from_pretrained(reward, tokenizer)
    assert_allclose(ours.decision_function(X)[0, 1 - y[0]], expected, atol=1e-6)
