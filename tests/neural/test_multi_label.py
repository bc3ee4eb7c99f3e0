"""Several labels a row in the neural models, against stock transformers."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn import clone
from sklearn.frozen import FrozenEstimator
from skorch.callbacks import EarlyStopping, EpochScoring
from transformers import AutoModelForSequenceClassification

import sklearn_drift as sd
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.toys import stock_inputs, weights_of, write_toy_bert

MULTI = "multi_label_classification"
RNG = np.random.default_rng(0)
Y = pd.DataFrame(RNG.random((64, 3)) < [0.5, 0.3, 0.1], columns=["hot", "big", "old"]).astype(int)
X = [("the car" + " ." * (n % 4), " ".join(Y.columns[row == 1])) for n, row in enumerate(Y.values)]
OFFSET, WEIGHT = RNG.normal(size=Y.shape), RNG.random(64) + 0.5


def write_head(folder, labels, problem_type=MULTI):
    config = Path(write_toy_bert(folder, dropout=0.0, labels=labels), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"problem_type": problem_type}))
    return str(folder)


def stock_logits(folder):
    model = AutoModelForSequenceClassification.from_pretrained(folder).requires_grad_(False)
    return model(**stock_inputs(folder, X)).logits.double().numpy()


def log_loss(logits):
    return (np.logaddexp(0, logits) - Y.to_numpy() * logits).sum(axis=1)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A stock checkpoint, and its logits in the order of ``Y``."""
    folder = write_head(tmp_path_factory.mktemp("head"), ["OLD", "HOT", "BIG"])
    return folder, stock_logits(folder)[:, [1, 2, 0]]


@pytest.mark.slow
def test_each_model_learns_the_labels(neural):
    neural.set_params(max_epochs=25, lr=0.02, batch_size=32).fit(X, Y)
    assert neural.classes_.tolist() == ["hot", "big", "old"]
    assert np.mean(neural.predict(X) == Y.to_numpy()) > 0.8 > np.mean(Y.to_numpy() == 0)
    assert_array_equal(neural.predict(X), neural.predict_proba(X) > 0.5)
    assert neural.predict([]).shape == neural.predict_proba([]).shape == (0, 3)
    assert_allclose(pickle.loads(pickle.dumps(neural)).predict_proba(X), neural.predict_proba(X))


@pytest.mark.slow
@pytest.mark.parametrize("params", [{}, {"lora": 2}, {"freeze_encoder": True}], ids=str)
def test_a_resumed_fit_is_exact_and_stock_transformers_runs_its_export(bert, params, tmp_path):
    bert.set_params(max_epochs=2, lr=0.01, callbacks=[Steps()], checkpoint_every=1, **params)
    whole = clone(bert).fit(X, Y, offset=OFFSET)
    with crash_at(3), pytest.raises(Crash):
        bert.set_params(checkpoint_dir=tmp_path / "runs").fit(X, Y, offset=OFFSET)
    with crash_at(None) as steps:
        bert.fit(X, Y, offset=OFFSET).save_pretrained(tmp_path / "export")
    assert steps == [3, 4, 5, 6, 7, 8]
    assert_array_equal(weights_of(bert), weights_of(whole))
    assert_allclose(bert.predict_proba(X), expit(stock_logits(tmp_path / "export")), atol=1e-5)
    config = json.loads((tmp_path / "export" / "config.json").read_text())
    assert (config["problem_type"], list(config["id2label"].values())) == (MULTI, list(Y))


def test_the_losses_and_validation_scores_are_those_of_sigmoids(bert, trained):
    folder, logits = trained
    callbacks = [EpochScoring("f1_micro", lower_is_better=False), EarlyStopping()]
    bert.set_params(model=folder, batch_size=64, lr=1e-9, callbacks=callbacks)
    held_out = {"X_val": X, "y_val": Y[["old", "hot", "big"]], "offset_val": -OFFSET}
    record = bert.fit(X, Y, WEIGHT, offset=OFFSET, **held_out).history_[0]
    assert_allclose(record["train_loss"], np.average(log_loss(logits + OFFSET), 0, WEIGHT), 1e-5)
    assert_allclose(record["valid_loss"], log_loss(logits - OFFSET).mean(), 1e-5)
    said, true = logits > 0, Y.to_numpy() == 1
    assert record["valid_acc"] == (said == true).all(axis=1).mean() == bert.score(X, Y) > 0
    assert_allclose(record["f1_micro"], 2 * (said & true).sum() / (said.sum() + true.sum()))


def test_a_scheduled_offset_and_the_plain_loss(bert, trained):
    folder, logits = trained
    bert.set_params(model=folder, batch_size=64, lr=1e-9, max_epochs=2)
    clf = sd.ResidualFitClassifier("precomputed", bert, keep_prior=False, plain_weight=0.3)
    offset = OFFSET + 2 * Y.to_numpy() - 1
    clf.set_params(final_strength=0.25).fit(X, Y, X_bias=expit(offset))
    expected = [(log_loss(logits + s * offset) + 0.3 * log_loss(logits)).mean() for s in (1, 0.25)]
    assert_allclose(clf.main_.history_[:, "train_loss"], expected, 1e-5)


def test_a_loss_of_ones_own_gets_the_matrix(bert, trained):
    folder, logits = trained
    bert.set_params(model=folder, batch_size=64, loss=lambda z, y, _: (z - y).square().sum(1))
    expected = np.square(logits - Y).sum(axis=1).mean()
    assert_allclose(bert.fit(X, Y).history_[0, "train_loss"], expected, 1e-5)
    with pytest.raises(ValueError, match="sum over the labels"):
        bert.set_params(loss=lambda z, y, _: (z - y).square()).fit(X, Y)


def test_a_trained_head_is_matched_by_name_by_map_or_by_position(bert, trained, tmp_path):
    folder, logits = trained
    proba = expit(logits)

    def loaded(y, **params):
        model = clone(bert).set_params(**{"model": folder, "max_epochs": 0} | params)
        return model.fit(X, y).predict_proba(X)

    assert_allclose(loaded(Y), proba, atol=1e-5)
    assert_allclose(loaded(Y[["big", "hot"]]), proba[:, [1, 0]], atol=1e-5)
    assert_allclose(loaded(Y.rename(columns={"hot": "a"}), label_map={"a": "HOT"}), proba, 0, 1e-5)
    assert_allclose(loaded(Y.to_numpy()), proba[:, [2, 0, 1]], atol=1e-5)
    nameless = write_head(tmp_path, ["LABEL_0", "LABEL_1", "LABEL_2"])
    assert_allclose(loaded(Y, model=nameless), proba[:, [2, 0, 1]], atol=1e-5)
    for other in (Y.to_numpy()[:, :2], Y.rename(columns={"hot": "a"})):
        with pytest.raises(ValueError, match="pass label_map"):
            loaded(other)


def test_a_softmax_head_does_not_pass_for_sigmoids(bert, tmp_path):
    bert.set_params(model=write_head(tmp_path, list(Y), "single_label_classification"))
    with pytest.raises(ValueError, match="trained for single_label"):
        bert.set_params(max_epochs=0).fit(X, Y)
    with pytest.warns(UserWarning, match="not marked as multi_label"):
        clone(bert).set_params(model=write_head(tmp_path / "unmarked", list(Y), None)).fit(X, Y)
    with pytest.raises(ValueError, match="no new head is trained"):
        bert.fit(X, Y.to_numpy())


def test_a_new_head_starts_at_the_labels_log_odds(neural):
    labels = Y.assign(never=0)
    prior = logit((64 * np.average(labels, 0, WEIGHT) + 0.5) / 65)

    def bias(**given):
        neural.set_params(lr=1e-9).fit(X, labels, WEIGHT, **given)
        return neural.net_.module_.last_layer().bias.detach().numpy()

    assert_allclose(bias(), prior, atol=1e-5)
    assert_allclose(bias(offset=np.zeros((64, 4))), prior, atol=1e-5)
    assert_allclose(bias(offset=np.tile(prior, (64, 1)))[:2], 0, atol=0.1)  # keep_prior=False


def test_a_fitted_multi_label_model_does_not_pass_for_one_of_classes(bert):
    clf = sd.LastLayerClassifier(bert.fit(X, Y.to_numpy()[:, :2]))
    with pytest.raises(ValueError, match="cannot take several labels"):
        clf.fit(X, Y["hot"], attribute=np.arange(64) % 2)
    with pytest.raises(ValueError, match="predicts several labels a row"):
        sd.SubtractBiasClassifier(sd.TermsOnly(["hot"]), FrozenEstimator(bert)).fit(X, Y["hot"])


def test_the_gradient_is_that_of_stock_binary_cross_entropy(bert, trained):
    folder, found = trained[0], {}

    class Keep(Steps):
        def on_grad_computed(self, net, named_parameters, **kwargs):
            found.update({name: each.grad.clone() for name, each in named_parameters})

    bert.set_params(model=folder, batch_size=64, callbacks=[Keep()]).fit(X, Y)
    stock = AutoModelForSequenceClassification.from_pretrained(folder)
    labels = torch.tensor(Y[["old", "hot", "big"]].to_numpy().copy()).float()
    stock(**stock_inputs(folder, X), labels=labels).loss.backward()
    expected = 3 * stock.bert.embeddings.LayerNorm.weight.grad  # it takes the mean over labels
    assert_allclose(found["model.bert.embeddings.LayerNorm.weight"], expected, atol=1e-5)
