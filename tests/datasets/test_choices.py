"""as_choices, on preference data as it is published."""

import datasets
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_drift._targets import read_choices
from sklearn_drift.datasets import as_choices

ANSWERS = {"chosen": "White.", "rejected": "Green."}


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def chosen_chat(data, **options):
    X, y = as_choices(data, **options)
    return read_choices(X).chats()[y[0]]


def test_the_prompts_column_is_named_and_never_dropped_in_silence():
    data = [ANSWERS | {"system": "Be brief.", "question": "Snow?", "score": 3}]
    with pytest.raises(ValueError, match="prompt='question'"):
        as_choices(data)
    expected = [say("system", "Be brief."), say("user", "Snow?"), say("assistant", "White.")]
    assert chosen_chat(data, prompt="question") == expected
    assert list(as_choices([ANSWERS | {"id": "a1"}], prompt=None)[0]) == ["options"]
    with pytest.raises(ValueError, match="no column 'query'"):
        as_choices(data, prompt="query")


def test_other_text_that_is_left_out_is_named():
    row = ANSWERS | {"prompt": [say("user", "Snow?", language="en")], "context": "It is winter."}
    with pytest.warns(UserWarning, match="the column 'context', the messages' 'language'"):
        assert as_choices([row])[0]["prompt"][0] == "Snow?"


@pytest.mark.parametrize(
    ("prompt", "chosen", "rejected"),
    [
        (
            "\n\nHuman: Hi\n\nAssistant: Yes?\n\nHuman: Snow?\n\nAssistant:",
            " It is white",
            " It is not",
        ),
        ("The sky is", " grey.", " green."),
        ("雪は何色\uff1f", "白です", "白くない"),
    ],
)
def test_an_opening_that_both_texts_have_is_the_prompt(prompt, chosen, rejected):
    row = {"chosen": prompt + chosen, "rejected": prompt + rejected}
    X, y = as_choices([row])
    assert (X["prompt"][0], X["options"][0][y[0]]) == (prompt, chosen)
    assert X["options"][0][1 - y[0]] == rejected
    with pytest.raises(ValueError, match="prompt='question'"):
        as_choices([row | {"question": "Well?"}])
    for X, y in (as_choices([row], prompt=None), as_choices([row, ANSWERS])):
        assert (list(X), X["options"][0][y[0]]) == (["options"], row["chosen"])


def test_several_rejected_answers():
    X, y = as_choices(
        [{"chosen": "a", "rejected": ["b", "c", "d"][: 1 + n % 3]} for n in range(60)]
    )
    assert [sorted(row) for row in X["options"][:3]] == [list("ab"), list("abc"), list("abcd")]
    assert {row[best] for row, best in zip(X["options"], y, strict=True)} == {"a"}
    assert set(y) == {0, 1, 2, 3}
    chats = [[say("user", "Hi"), say("assistant", text)] for text in "abc"]
    X, _ = as_choices([{"chosen": chats[0], "rejected": chats[1:]}])
    assert (X["prompt"][0], sorted(X["options"][0])) == ("Hi", list("abc"))
    with pytest.raises(ValueError, match="Row 0 is a tie"):
        as_choices([{"chosen": "a", "rejected": ["b", "a"]}])


def test_content_in_parts():
    parts = [{"type": "text", "text": "Is snow "}, {"type": "text", "text": "white?"}]
    assert (
        as_choices([ANSWERS | {"prompt": [say("user", parts)]}])[0]["prompt"][0] == "Is snow white?"
    )
    with pytest.raises(ValueError, match=r"image.*Only text"):
        as_choices([ANSWERS | {"prompt": [say("user", [*parts, {"type": "image"}])]}])


@pytest.mark.parametrize("form", ["dicts", "dataset", "frame"])
def test_tool_calls_are_kept(form):
    call = {"type": "function", "function": {"name": "tide", "arguments": {"port": "Northby"}}}
    chosen = [say("user", "High tide?"), say("assistant", "", tool_calls=[call])]
    data = [{"chosen": chosen, "rejected": [chosen[0], say("assistant", "Noon.")]}]
    if form != "dicts":
        data = datasets.Dataset.from_list(data)
    data = data.to_pandas() if form == "frame" else data
    assert as_choices(data)[0]["prompt"][0] == "High tide?"
    assert chosen_chat(data) == chosen


_CONTENTS = st.lists(st.sampled_from(["user: ", "fields: ", "\n\n", "\n", " ", "a"])).map("".join)
_CHATS = st.lists(
    st.builds(say, st.sampled_from(["system", "user", "assistant"]), _CONTENTS), min_size=1
)


@given(_CHATS.filter(lambda chat: chat != [say("user", "")]), _CHATS)
def test_a_chat_survives_being_kept_as_text(prompt, option):
    assert read_choices([{"prompt": prompt, "options": [option]}]).chats() == [prompt + option]
