import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_drift._text import tokenize, words_of


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("A Dog runs.", "a dog runs ."),
        ("He DOESN'T, can't, cannot", "he does n't , ca n't , can not"),
        ("It isn\u2019t Bob\u2019s", "it is n't bob 's"),
        ("do n't dog 's", "do n't dog 's"),
        ("'stop' they've said", "' stop ' they 've said"),
        ("$1,000.50 or 3.", "$ 1,000.50 or 3 ."),
        ("well-known snake_case", "well - known snake _ case"),
        ("Привет, МИР", "привет , мир"),
        ("हिन्दी भाषा।", "हिन्दी भाषा ।"),
        ("cafe\u0301 Café", "cafe\u0301 café"),
        ("猫在睡觉ok", "猫 在 睡 觉 ok"),
        ("good🙂🙂", "good 🙂 🙂"),
        (" \t\n", ""),
    ],
)
def test_tokens_are_those_worked_out_beforehand(text, tokens):
    assert tokenize(text) == tokens.split()


def test_words_leave_out_punctuation_only():
    assert words_of("I don't... pay $3.50!") == ["i", "do", "n't", "pay", "3.50"]


@given(st.text())
def test_nothing_but_spaces_is_lost(text):
    assert "".join(tokenize(text)) == "".join(text.lower().replace("\u2019", "'").split())


@pytest.mark.parametrize(
    ("unit", "n_tokens"), [("a", 1), ("1", 1), ("猫", 300_000), ("a\u0301", 1), ("a1", 1)]
)
def test_a_long_unbroken_text_is_tokenized(unit, n_tokens):
    assert len(tokenize(unit * 300_000)) == n_tokens
