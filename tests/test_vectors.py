import gzip
import shutil
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import clone
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV

from sklearn_drift import CBOW
from sklearn_drift._text import SharesEmbeddingsMixin, _vector_files, check_embeddings, load_vectors
from sklearn_drift.neural.transformer import hub_vectors

VECTORS = {"the": [1, 2], "cat": [3, 4], "dog": [5, 6], "7": [7, 8], "café": [-0.5, 0.25]}
TEXT = "".join(f"{word} {a} {b}\n" for word, (a, b) in VECTORS.items())


def loaded(embeddings, words=(), max_vocab=100):
    rows, matrix = load_vectors(embeddings, words, max_vocab, hub_vectors)
    assert matrix.dtype == np.float32
    assert sorted(rows.values()) == list(range(len(matrix)))
    return {word: matrix[row].tolist() for word, row in rows.items()}


def write(path, text):
    data = text.encode()
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("folder/", "")
            archive.writestr("folder/vectors.txt", data)
            archive.writestr("__MACOSX/._vectors.txt", "junk")
    else:
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


@pytest.fixture(params=["mapping", "file"])
def source(request, tmp_path):
    def make(vectors):
        text = "".join(f"{word} {a} {b}\n" for word, (a, b) in vectors.items())
        return vectors if request.param == "mapping" else write(tmp_path / "v.txt", text)

    return make


@pytest.mark.parametrize("name", ["v.txt", "v.txt.gz", "v.zip"])
@pytest.mark.parametrize(
    "text",
    [TEXT, "5 2\n" + TEXT, "\ufeff" + TEXT.replace("\n", " \r\n\r\n"), TEXT.replace(" ", "\t")],
    ids=["glove", "word2vec", "windows", "tabs"],
)
def test_each_file_format_gives_the_same_vectors(tmp_path, name, text):
    assert loaded(str(write(tmp_path / name, text))) == VECTORS


def test_tokens_may_hold_spaces(source):
    vectors = {". . .": [1, 2], "at a@b.c": [3, 4], "route 66": [5, 6], "a\xa0b\x85": [7, 8]}
    assert loaded(source(vectors)) == vectors


def test_training_words_are_kept_with_max_vocab_others(source):
    embeddings = source(VECTORS)
    assert list(loaded(embeddings, iter(["café", "the", "yak", "\ud800"]), 1)) == [
        "the",
        "cat",
        "café",
    ]
    assert loaded(embeddings, ["dog"], 0) == {"dog": [5, 6]}
    assert load_vectors(embeddings, [], 0, hub_vectors)[1].shape == (0, 2)


def test_a_cased_form_stands_in_only_where_there_is_no_lower_case_one(source):
    cased = {"Cat": [1, 1], "Paris": [2, 2], "PARIS": [3, 3], "dog": [4, 4], "cat": [5, 5]}
    assert loaded(source(cased), max_vocab=2) == {"cat": [5, 5], "paris": [2, 2]}


@pytest.mark.slow
def test_a_search_parses_the_file_once_although_its_folds_have_other_words(tmp_path, monkeypatch):
    path = write(tmp_path / "v.txt", "".join(f"w{n} {n % 2} 1\n" for n in range(24)))
    opened, real_open = [], _vector_files._open
    monkeypatch.setattr(_vector_files, "_open", lambda p: opened.append(p) or real_open(p))
    X, y = [("", f"w{n}") for n in range(24)], [0, 1] * 12
    search = GridSearchCV(CBOW(embeddings=path, random_state=0), {"max_vocab": [0, 1]}, cv=2)
    assert len(search.fit(X, y).best_estimator_.extractor_.vocabulary_) == 24
    assert len(opened) == 1


def test_a_changed_file_is_read_again(tmp_path):
    assert loaded(write(tmp_path / "v.txt", "a 1 2\n")) == {"a": [1, 2]}
    assert loaded(write(tmp_path / "v.txt", "a 10 2\n")) == {"a": [10, 2]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT + "cut 1\n", "Line 6 .* 2 finite numbers"),
        ("cut 1\n" + TEXT, "Line 1 .* 2 finite numbers"),
        (TEXT + "bad 1 x\n", "Line 6"),
        (TEXT + "bad 1 nan\n", "Line 6"),
        ("", "no word vectors"),
        ("1 2\nthe \x01\x02\x03\x04\x05\x06\x07\x08\n", "binary"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        loaded(write(tmp_path / "v.txt", text))


@pytest.mark.parametrize("name", ["v.gz", "v.zip"])
def test_a_cut_archive_is_named(tmp_path, name):
    path = write(tmp_path / name, TEXT)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        loaded(path)


def test_a_zip_of_several_files_lists_them(tmp_path):
    with zipfile.ZipFile(write(tmp_path / "v.zip", TEXT), "a") as archive:
        archive.writestr("other.txt", TEXT)
    with pytest.raises(ValueError, match=r"other\.txt.*Unzip"):
        loaded(tmp_path / "v.zip")


@pytest.mark.parametrize("bad", [[1], [1, np.nan], ["a", "b"], None, [[1, 2]]])
def test_a_bad_vector_in_a_mapping_is_named(bad):
    with pytest.raises(ValueError, match=r"embeddings\['dog'\]"):
        loaded({"cat": [1, 2], "dog": bad})


@pytest.mark.parametrize(
    ("embeddings", "error"),
    [
        ("glove.6B.50d.txt", FileNotFoundError),
        ("data/glove.zip", FileNotFoundError),
        ("./no/such/folder", FileNotFoundError),
        (np.eye(2), TypeError),
        ({}, ValueError),
    ],
)
def test_bad_embeddings_are_refused_without_loading(embeddings, error):
    with pytest.raises(error, match="embeddings"):
        check_embeddings(embeddings)


def test_sharing_a_mapping_cooperates_with_other_clone_overrides():
    class Marking(BaseEstimator):
        def __sklearn_clone__(self):
            twin = super().__sklearn_clone__()
            twin.marked = True
            return twin

    class Model(SharesEmbeddingsMixin, Marking):
        def __init__(self, embeddings=None, other=None):
            self.embeddings = embeddings
            self.other = other

    model = Model(VECTORS, [1])
    twin = clone(model)
    assert twin.embeddings is model.embeddings is VECTORS
    assert twin.marked
    assert twin.other == model.other
    assert twin.other is not model.other
    assert clone(Model("a.txt")).embeddings == "a.txt"


@pytest.mark.parametrize("name", ["glove.6B.50d.10k.txt.gz", "glove.840B.300d.top256.txt.gz"])
def test_real_glove_files_are_read(shared_data, name):
    with gzip.open(shared_data / name, "rt", encoding="utf-8") as file:
        lines = [line.split() for line in file]
    vectors = loaded(shared_data / name, max_vocab=100_000)
    assert set(vectors) == {line[0].lower() for line in lines}
    expected = next(line[1:] for line in lines if line[0] == "the")
    assert_allclose(vectors["the"], np.array(expected, dtype=float), rtol=1e-6)


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("model")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "##s", "cat", "dog", "sleep"]
    BertTokenizer({piece: n for n, piece in enumerate(pieces)}).save_pretrained(folder)
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = BertModel(
        BertConfig(vocab_size=len(pieces), intermediate_size=4, **sizes), add_pooling_layer=False
    )
    model.save_pretrained(folder)
    return folder, dict(zip(pieces, model.get_input_embeddings().weight.tolist(), strict=True))


def test_a_models_word_is_the_mean_of_its_pieces(model_folder):
    import torch

    folder, table = model_folder
    random_state = torch.get_rng_state()
    vectors = loaded(folder, ["cats", "the", "zebra"], max_vocab=2)
    assert set(vectors) == {"cats", "the", "cat", "dog"}
    assert vectors["dog"] == table["dog"]
    assert_allclose(vectors["cats"], np.mean([table["cat"], table["##s"]], axis=0), atol=1e-8)
    assert torch.equal(torch.get_rng_state(), random_state)


def test_a_folder_without_a_model_or_a_tokenizer_is_refused(model_folder, tmp_path):
    with pytest.raises(ValueError, match="could not be loaded"):
        loaded(tmp_path)
    for name in ("config.json", "model.safetensors"):
        shutil.copy(model_folder[0] / name, tmp_path)
    with pytest.raises(ValueError, match="no tokenizer"):
        loaded(tmp_path)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_line_end_gives_the_same_vectors(tmp_path, end):
    path = tmp_path / "vectors.txt"
    path.write_bytes(end.join(["dog 1 2", "", "cat 3 4", ""]).encode())
    rows, vectors = load_vectors(path, [], 9, hub_vectors)
    assert (rows, vectors.tolist()) == ({"dog": 0, "cat": 1}, [[1, 2], [3, 4]])
