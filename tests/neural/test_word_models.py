import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence

from sklearn_drift import ESIM, DecomposableAttention
from sklearn_drift.datasets import make_biased_nli
from sklearn_drift.neural.training import Sequences
from sklearn_drift.neural.words._modules import _BiLSTM
from tests.toys import VECTORS, toy_neural

both = pytest.mark.parametrize("model", [DecomposableAttention, ESIM])


@pytest.mark.slow
@both
def test_it_learns_a_rule_that_needs_both_texts(model):
    X, y = make_biased_nli(2400, bias_rate=0, noise=0, random_state=0)
    clf = model(
        VECTORS, hidden_size=32, dropout=0, lr=0.003, max_epochs=6, random_state=0, verbose=0
    )
    assert clf.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.9


def test_only_esim_sees_word_order(pairs):
    rows = [("the car is hot", "the box"), ("hot is car the", "the box")]
    da, esim = (toy_neural(name, None).fit(*pairs) for name in ("DecomposableAttention", "ESIM"))
    assert_allclose(*da.predict_proba(rows), atol=1e-6)
    assert np.abs(np.subtract(*esim.predict_proba(rows))).max() > 1e-5


def test_the_bilstm_is_torchs_own_on_packed_sequences():
    ours, stock = _BiLSTM(3, 4), torch.nn.LSTM(3, 4, bidirectional=True)
    backward = {f"{name}_reverse": weight for name, weight in ours.back.state_dict().items()}
    stock.load_state_dict(ours.ahead.state_dict() | backward)
    lengths, values = [2, 5, 1], torch.arange(24.0).sin().view(8, 3)
    tokens = Sequences.of([[0] * n for n in lengths]).batch(np.arange(3), torch.device("cpu"))
    packed = stock(pack_sequence(values.split(lengths), enforce_sorted=False))[0]
    expected = pad_packed_sequence(packed, batch_first=True)[0]
    assert_allclose(tokens.pad(ours(values, tokens)).detach(), expected.detach(), atol=1e-5)


@pytest.mark.parametrize("max_vocab", [0, 1])
def test_a_new_word_has_its_vector_only_within_max_vocab(pairs, max_vocab):
    clf = toy_neural("ESIM", None, max_vocab=max_vocab)
    clf.set_params(embeddings=VECTORS | {"automobile": VECTORS["car"]}).fit(*pairs)
    known, new = clf.predict_proba([("car", "hot"), ("automobile", "hot")])
    assert np.allclose(known, new, atol=1e-6) == bool(max_vocab)


def test_vectors_move_only_if_asked(pairs):
    def vectors(**params):
        return toy_neural("ESIM", None, **params).fit(*pairs).net_.module_.vectors

    assert torch.equal(vectors(), vectors(max_epochs=2))
    assert not torch.equal(vectors(), vectors(freeze_embeddings=False))


@pytest.mark.slow
@both
def test_the_default_vectors_need_no_file(model, pairs):
    clf = model(hidden_size=8, max_epochs=1, verbose=0).fit(*pairs)
    assert "elephant" in clf.net_.module_.rows
