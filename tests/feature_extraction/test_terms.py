import pytest

from sklearn_drift.feature_extraction import TermsExtractor


def found(terms, X):
    extractor = TermsExtractor(terms).fit(X)
    names = extractor.get_feature_names_out()
    return [names[row == 1].tolist() for row in extractor.transform(X).toarray()]


def test_terms_match_whole_words_in_any_case():
    texts = ["A WOMAN's hat", "man, man", "new\n York", "new car in York", "C++ 🙂", "c", "我的猫"]
    assert found(["man", "woman", "New York", "york", "c++", "🙂", "猫"], texts) == [
        ["woman"],
        ["man"],
        ["New York", "york"],
        ["york"],
        ["c++", "🙂"],
        [],
        ["猫"],
    ]


def test_a_term_is_found_in_either_sentence_but_not_across_them():
    pairs = [("new york", "x"), ("x", "new york"), ("new", "york")]
    assert found(["new york"], pairs) == [["new york"], ["new york"], []]


def test_repeated_terms_count_once_and_a_set_is_sorted():
    assert TermsExtractor(["b", "a", "B "]).fit(["x"]).terms_ == ["b", "a"]
    assert TermsExtractor(set("edcba")).fit(["x"]).terms_ == list("abcde")


def test_the_other_form_is_refused_after_fitting():
    with pytest.raises(ValueError, match="fitted on single texts"):
        TermsExtractor(["a"]).fit(["a"]).transform([("a", "b")])


@pytest.mark.parametrize("terms", ["man", [], ["a", " "], ["a", None], None, iter(["a"])])
def test_bad_terms_are_refused(terms):
    with pytest.raises(ValueError, match="terms"):
        TermsExtractor(terms).fit(["a"])


@pytest.mark.parametrize(
    ("term", "holding", "lacking"),
    [
        ("muslim*", "Two Muslims came.", "A nonmuslim came."),
        ("new york*", "A New Yorker.", "A newer York."),
        ("f***", "Oh f*** it.", "Oh fine."),
        ("ไม่", "เขาไม่ได้กลับบ้าน", "เขาซื้อไม้"),
        ("ບໍ່", "ຂ້ອຍບໍ່ໄປ", "ຂ້ອຍໄປ"),
        ("不是", "他不是学生", "他是学生"),
        ("caf\N{LATIN SMALL LETTER E WITH ACUTE}", "Cafe\N{COMBINING ACUTE ACCENT}", "cafe"),
        ("straße", "STRASSE", "Strand"),
    ],
)
def test_a_term_is_found_in_any_script_and_form(term, holding, lacking):
    found = TermsExtractor([term, "other*"]).fit_transform([holding, lacking])
    assert found.toarray().tolist() == [[1, 0], [0, 0]]
