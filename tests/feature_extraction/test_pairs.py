import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, config_context
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_drift.feature_extraction import (
    BiasedFeatureExtractor,
    CBOWExtractor,
    HandcraftedExtractor,
    HypothesisExtractor,
    OverlapExtractor,
)

VECTORS = {"dog": [1, 0], "cat": [0, 1], "runs": [2, 3], "n't": [-1, -1], ".": [9, 9]}
PAIRS = [("The dog runs.", "The cat doesn't run."), ("Dog runs, dog!", "dog dog"), ("", "")]
NUMERIC = [
    OverlapExtractor(),
    CBOWExtractor(embeddings=VECTORS),
    HandcraftedExtractor(embeddings=VECTORS),
]


def test_cbow_features_are_those_worked_out_beforehand():
    extractor = CBOWExtractor(embeddings=VECTORS)
    expected = [[3, 3, -1, 0, 4, 3, -3, 0], [4, 3, 2, 0, 2, 3, 8, 0], [0] * 8]
    assert_array_equal(extractor.fit_transform(PAIRS), expected)
    names = ["premise_0", "hypothesis_0", "difference_0", "product_0"]
    assert extractor.get_feature_names_out()[::2].tolist() == names


def test_handcrafted_features_are_those_worked_out_beforehand():
    extractor = HandcraftedExtractor(embeddings=VECTORS).set_output(transform="pandas")
    scalars = ["length_difference", "negation", "jaccard"]
    expected = pd.DataFrame(
        [[2 / 8, 1, 1 / 7, 0, 0, -1, 0], [1 / 5, 0, 1 / 2, 2, 0, 0, 0], [0] * 7],
        columns=[*scalars, "shared_0", "shared_1", "new_0", "new_1"],
    )
    pd.testing.assert_frame_equal(extractor.fit_transform(PAIRS), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("hypothesis", "negated"),
    [("NOT so", 1), ("isn\u2019t", 1), ("I cannot", 1), ("a knot, nothing", 0)],
)
def test_negation_is_a_whole_word_of_the_hypothesis(hypothesis, negated):
    features = HandcraftedExtractor(embeddings=VECTORS).fit_transform([("not", hypothesis)])
    assert features[0, 1] == negated


@pytest.mark.parametrize(
    ("premise", "hypothesis", "features"),
    [
        ("The judge heard the actor left .", "The judge heard the actor .", [1, 1, 1, 1 / 11]),
        ("The judge saw the actor.", "The actor saw the judge.", [1, 1, 0, 0]),
        ("A cat sat", "a dog dog sat", [0.5, 0, 0, -1 / 7]),
        ("at the cat sat", "at sat", [1, 1, 0, 1 / 3]),
        ("A cat", "...", [0, 0, 0, 1]),
        ("", "", [0, 0, 0, 0]),
    ],
)
def test_overlap_features_are_those_worked_out_beforehand(premise, hypothesis, features):
    assert_allclose(OverlapExtractor().transform([(premise, hypothesis)]), [features])


def test_a_word_first_seen_at_prediction_has_a_vector_within_max_vocab():
    extractor = CBOWExtractor(embeddings=VECTORS, max_vocab=1).fit([("runs", "")])
    features = extractor.transform([("dog", ""), ("cat", ""), ("runs", "")])
    assert_array_equal(features[:, :2], [[1, 0], [0, 0], [2, 3]])


def test_a_long_text_is_summed_whole():
    features = CBOWExtractor(embeddings=VECTORS).fit_transform([("runs " * 10_000, "")])
    assert features[0, :2].tolist() == [20_000, 30_000]


def test_a_fitted_extractor_needs_no_file(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("dog 2\n")
    stored = pickle.dumps(CBOWExtractor(embeddings=path).fit(PAIRS))
    path.unlink()
    assert pickle.loads(stored).transform([("dog", "dog")]).tolist() == [[2, 2, 0, 4]]


def test_vectors_must_be_fitted():
    with pytest.raises(NotFittedError):
        CBOWExtractor(embeddings=VECTORS).transform(PAIRS)


@pytest.mark.parametrize("extractor", NUMERIC)
def test_an_extractor_works_alone_in_a_pipeline(extractor):
    pipeline = make_pipeline(clone(extractor), LogisticRegression(C=100)).fit(PAIRS, [0, 1, 2])
    assert pipeline.predict(PAIRS).tolist() == [0, 1, 2]
    assert pipeline[:-1].transform([]).shape == (0, len(pipeline[:-1].get_feature_names_out()))


@pytest.mark.parametrize("extractor", NUMERIC)
@given(pairs=st.lists(st.tuples(*[st.text("dog cat.", max_size=12)] * 2), min_size=1, max_size=5))
def test_a_rows_features_do_not_depend_on_the_other_rows(extractor, pairs):
    fitted = clone(extractor).fit(PAIRS)
    assert_array_equal(fitted.transform(pairs), [fitted.transform([pair])[0] for pair in pairs])


@pytest.mark.parametrize("extractor", [*NUMERIC, HypothesisExtractor()])
def test_single_texts_are_refused(extractor):
    with pytest.raises(ValueError, match=f"{type(extractor).__name__} needs .* pairs"):
        clone(extractor).fit_transform(["a", "b"])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_hypothesis_is_found_by_name(frame):
    texts = HypothesisExtractor().transform(frame({"claim": ["h"], "evidence": ["p"]}))
    assert texts.dtype == object
    assert texts.tolist() == ["h"]


def test_a_vectorizer_gets_the_hypotheses_even_when_frames_are_asked_for():
    with config_context(transform_output="pandas"):
        pipeline = make_pipeline(HypothesisExtractor(), CountVectorizer()).fit(PAIRS)
    assert pipeline.get_feature_names_out().tolist() == ["cat", "doesn", "dog", "run", "the"]


def test_a_subclass_needs_only_extract():
    class Lengths(BiasedFeatureExtractor):
        def extract(self, premise, hypothesis):
            return len(premise), len(hypothesis)

    assert_array_equal(Lengths().fit_transform(PAIRS), np.array([[13, 20], [14, 7], [0, 0]]))
    with pytest.raises(NotImplementedError, match="override extract"):
        BiasedFeatureExtractor().fit_transform(PAIRS)


def test_overlap_is_seen_in_a_script_without_spaces():
    features = OverlapExtractor().fit_transform([("เขากลับบ้านแล้ว", "เขากลับบ้าน")])
    assert features[0, :3].tolist() == [1, 1, 1]
