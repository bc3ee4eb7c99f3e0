"""BertChoice, against stock transformers."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax
from sklearn import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold
from skorch.callbacks import Callback

import sklearn_drift as sd
from sklearn_drift.exceptions import TruncationWarning
from sklearn_drift.metrics import make_debiased_scorer
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.toys import weights_of, write_toy_bert, write_toy_gpt2


def choices(n_rows, seed=0, most=4):
    """The right option says "hot", and is often the longest."""
    rng, X, y = np.random.default_rng(seed), [], []
    for row in range(n_rows):
        count = 2 + row % (most - 1)
        y.append(rng.integers(count))
        said = [
            ("hot" if n == y[-1] else "old", rng.poisson(1 + 2 * (n == y[-1])))
            for n in range(count)
        ]
        options = [f"{word} {rng.choice(['car', 'box', 'room'])}" + " ." * n for word, n in said]
        X.append({"prompt": "the house" + " is" * (row % 5), "options": options})
    return X, np.array(y)


X, y = choices(48)
OFFSET = np.random.default_rng(0).normal(size=(48, 4))


def stock_scores(folder, X):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    scores = np.full((len(X), max(len(row["options"]) for row in X)), -np.inf)
    for number, row in enumerate(X):
        options = row["options"]
        texts = [[row["prompt"]] * len(options), options] if "prompt" in row else [options]
        inputs = tokenizer(*texts, padding=True, truncation=True, return_tensors="pt")
        with torch.no_grad():
            scores[number, : len(options)] = model(**inputs).logits[:, 0].numpy()
    return scores


def losses(scores, y):
    return -log_softmax(scores, axis=1)[np.arange(len(y)), y]


@pytest.fixture(scope="module")
def reward(tmp_path_factory):
    folder = write_toy_bert(tmp_path_factory.mktemp("reward"), dropout=0.0, labels=["LABEL_0"])
    return folder, stock_scores(folder, X)


@pytest.fixture
def model(bert):
    return sd.BertChoice(**bert.get_params())


def test_a_stock_one_output_model_is_used_as_it_is(model, reward):
    folder, scores = reward
    model.set_params(model=folder, max_epochs=0).fit(pd.DataFrame(X[:1]), y[:1])
    assert_allclose(model.decision_function(X), scores, atol=1e-5)
    assert_allclose(model.predict_proba(X), softmax(scores, axis=1), atol=1e-5)
    assert_array_equal(model.predict_proba(X) == 0, np.isinf(scores))
    assert_allclose(scores[np.arange(len(X)), model.predict(X)], scores.max(axis=1), atol=1e-6)
    assert model.predict_proba(X[:2]).shape == (2, 3)
    assert model.predict_proba([{"prompt": "", "options": ["hot"]}]).tolist() == [[1, 0]]
    assert (model.predict([]).shape, model.decision_function([]).shape) == ((0,), (0, 2))
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(model.decision_function, [X] * 4):
            assert_allclose(found, scores, atol=1e-5)


def test_it_learns_and_nothing_depends_on_the_order_of_the_options(model):
    model.set_params(max_epochs=10, lr=0.01)
    backwards = [row | {"options": row["options"][::-1]} for row in X]
    counts = np.array([len(row["options"]) for row in X])
    scores = model.fit(X, y).decision_function(X)
    assert model.score(*choices(30, seed=1, most=6)) > 0.9
    for ours, theirs, n in zip(scores, model.decision_function(backwards), counts, strict=True):
        assert_array_equal(ours[:n], theirs[:n][::-1])
    first = model.set_params(max_epochs=1).fit(X, y).predict_proba(X)
    assert_allclose(model.fit(backwards, counts - 1 - y).predict_proba(X), first, atol=1e-3)


def test_the_loss_has_the_offsets_and_weights_and_validation_rows_may_be_wider(model, reward):
    folder, scores = reward
    (X_val, y_val), weight, seen = choices(10, seed=1, most=6), np.arange(48) % 3, []

    class Predicting(Callback):
        def on_train_begin(self, net, **kwargs):
            seen.append(net.predict_proba(X))

    model.set_params(model=folder, lr=1e-9, gradient_accumulation_steps=3, callbacks=[Predicting()])
    record = model.fit(X, y, weight, offset=OFFSET, X_val=X_val, y_val=y_val).history_[0]
    assert_allclose(record["train_loss"], np.average(losses(scores + OFFSET, y), 0, weight), 1e-5)
    held_out = stock_scores(folder, X_val)
    assert_allclose(record["valid_loss"], losses(held_out, y_val).mean(), 1e-5)
    assert record["valid_acc"] == np.mean(held_out.argmax(axis=1) == y_val)
    assert_allclose(seen[0], softmax(scores, axis=1), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("params", [{}, {"lora": 2}, {"freeze_encoder": True}], ids=str)
def test_a_resumed_fit_is_exact_and_stock_transformers_runs_its_export(model, params, tmp_path):
    model.set_params(max_epochs=2, lr=0.01, callbacks=[Steps()], checkpoint_every=1, **params)
    whole = clone(model).fit(X, y, offset=OFFSET)
    with crash_at(3), pytest.raises(Crash):
        model.set_params(checkpoint_dir=tmp_path / "runs").fit(X, y, offset=OFFSET)
    with crash_at(None) as steps:
        model.fit(X, y, offset=OFFSET).save_pretrained(tmp_path / "export")
    assert steps == [3, 4, 5, 6]
    assert_array_equal(weights_of(model), weights_of(whole))
    scores = stock_scores(tmp_path / "export", X[:6])
    again = sd.BertChoice(tmp_path / "export", max_epochs=0).fit(X, y)
    for each in (model, again, pickle.loads(pickle.dumps(model))):
        assert_allclose(each.decision_function(X[:6]), scores, atol=1e-5)


def test_the_same_texts_in_other_rows_are_another_run(model, tmp_path):
    rows = [{"options": ["hot", "old"]}, {"options": ["big", "car"]}]
    model.set_params(checkpoint_dir=tmp_path).fit(rows, [0, 0])
    model.fit([{"options": ["old", "hot"]}, rows[1]], [0, 0])
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("prompts", [True, False])
def test_a_decoder_is_trained_and_exported(model, prompts, tmp_path):
    rows = [row if prompts else {"options": row["options"]} for row in X[:8]]
    model.set_params(model=write_toy_gpt2(tmp_path / "start")).fit(rows, y[:8])
    model.save_pretrained(tmp_path / "export")
    assert_allclose(model.decision_function(rows), stock_scores(tmp_path / "export", rows), 0, 1e-5)
    with pytest.raises(ValueError, match="Add it" if prompts else "Drop it"):
        model.predict([{"options": ["a", "b"]}] if prompts else X)


def test_a_frozen_encoder_is_cached(model, reward, tmp_path):
    model.set_params(model=reward[0], freeze_encoder=True, lr=0.01)
    plain = clone(model).fit(X, y).decision_function(X)
    for _ in range(2):
        cached = model.set_params(memory=str(tmp_path)).fit(X, y).decision_function(X)
        assert_allclose(cached, plain, atol=1e-5)
    assert list(tmp_path.rglob("output.pkl"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prompt", "lengths", "hidden"),
    [
        (99, (2, 5), False),  # only the prompt is cut
        (99, (5, 30), False),
        (99, (9, 30), True),
        (2, (9, 30), False),
        (2, (14, 30), True),
        (None, (13, 30), False),
        (None, (15, 30), True),
    ],
)
def test_truncation_keeps_the_option_and_warns_if_it_hides_the_length(
    model, reward, prompt, lengths, hidden, tmp_path
):
    row = {"options": ["hot " * n for n in lengths]} | (
        {"prompt": "car " * prompt} if prompt else {}
    )
    model.set_params(model=reward[0], max_epochs=0, max_length=17).fit([row], [0])
    with pytest.warns(TruncationWarning) as caught:
        scores = model.decision_function([row])
    assert "1 of 1 rows were longer" in str(caught[0].message)
    assert ["same length" in str(each.message) for each in caught[1:]] == [True] * hidden
    assert (abs(scores[0, 0] - scores[0, 1]) < 1e-6) == hidden
    model.save_pretrained(tmp_path)
    assert_allclose(scores, stock_scores(tmp_path, [row]), atol=1e-5)


def test_a_head_with_several_outputs_needs_a_map(model, tmp_path):
    folder = write_toy_bert(tmp_path, labels=["good", "bad"])
    with pytest.warns(UserWarning, match="needs one score.*discarded"):
        model.set_params(model=folder).fit(X, y)
    model.set_params(max_epochs=0, label_map={"score": "good"}).fit(X, y)
    assert_allclose(model.decision_function(X[:4]), stock_scores(folder, X[:4]), atol=1e-5)


def test_rows_whose_options_are_cut_away_are_not_trained_on(model):
    rows = [{"options": ["the car " * 20 + word for word in ("hot", "old")]}] * 4
    with pytest.raises(ValueError, match="In 4 of 4 rows, the options are the same"):
        model.set_params(max_length=16).fit(rows, [0, 1] * 2)


def test_bert_nli_points_to_bert_choice(bert):
    with pytest.raises(ValueError, match=r"cannot take a choice.*BertChoice"):
        bert.fit(X, y)


def test_the_algorithms(model, reward):
    folder, scores = reward
    model.set_params(model=folder, lr=1e-9, batch_size=48)
    style = sd.OptionStyle()
    offset = sd.BiasOffsets(style, cv=None).fit_transform(X, y)
    assert np.ptp(offset) > 1

    clf = sd.ResidualFitClassifier(style, model, cv=None, plain_weight=0.5)
    record = clf.fit(X, y, X_val=X[:2], y_val=y[:2]).main_.history_[0]
    both = losses(scores + offset, y) + 0.5 * losses(scores, y)
    assert_allclose(
        [record["train_loss"], record["valid_loss"]], [both.mean(), both[:2].mean()], 1e-4
    )

    record = sd.ReweightClassifier(style, model, cv=None).fit(X, y).main_.history_[0]
    weight = 1 - np.exp(offset[np.arange(48), y])
    assert_allclose(record["train_loss"], np.average(losses(scores, y), 0, weight), 1e-4)

    model.set_params(max_epochs=0)
    for main in (model, FrozenEstimator(clone(model).fit(X[:1], y[:1]))):
        clf = sd.SubtractBiasClassifier(style, main, strength=1).fit(X, y)
        assert_allclose(clf.predict_proba(X), softmax(scores - offset, axis=1), atol=1e-5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.BiasModelWarning")
def test_a_grouped_search(model):
    clf = sd.ResidualFitClassifier(sd.OptionStyle(), model.set_params(max_epochs=10), cv=2)
    scoring = make_debiased_scorer(sd.OptionStyle())
    search = GridSearchCV(clf, {"main__lr": [1e-9, 0.01]}, scoring=scoring, cv=GroupKFold(2))
    search.fit(pd.DataFrame(X), y, groups=np.arange(48) % 3)  # the folds differ in width
    assert search.best_params_ == {"main__lr": 0.01}
