"""Just Train Twice, GroupDRO and the refitted last layer."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from skorch.callbacks import Callback, EarlyStopping, EpochScoring
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSequenceClassification
from xgboost import XGBClassifier

from sklearn_drift import GroupDROClassifier, JustTrainTwiceClassifier, LastLayerClassifier
from sklearn_drift.exceptions import BiasModelWarning
from sklearn_drift.inspection import compare_models
from sklearn_drift.metrics import worst_group_accuracy
from sklearn_drift.neural.training import WorstGroup
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.toys import (
    NeverFitted,
    Recorder,
    shortcut_data,
    stock_inputs,
    stock_proba,
    uneven,
    weights_of,
    write_toy_bert,
    write_toy_model,
)

ATTRIBUTE = np.where(np.arange(90) % 4 == 0, "rare", "common")


def test_training_twice_is_appending_the_first_models_errors():
    X, y, _ = shortcut_data()
    model = LogisticRegression(tol=1e-10, max_iter=1000)
    wrong = np.flatnonzero(clone(model).fit(X, y).predict(X) != y)
    rows = np.r_[np.arange(len(y)), np.tile(wrong, 4)]
    clf = JustTrainTwiceClassifier(main=model).fit(X.astype(float), y)
    assert_array_equal(np.flatnonzero(clf.errors_), wrong)
    expected = clone(model).fit(X[rows].astype(float), y[rows])
    assert_allclose(clf.predict_proba(X), expected.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("frozen", [False, True])
def test_the_first_model_may_be_any_classifier_and_weights_multiply(frozen):
    X, y, _ = shortcut_data()
    weight = 1 + np.arange(len(y)) % 3
    stump = DecisionTreeClassifier(max_depth=1, random_state=0).fit(X, y, weight)
    first = FrozenEstimator(stump) if frozen else stump
    clf = JustTrainTwiceClassifier(first, Recorder(), upweight=3).fit(X, y, weight, note="kept")
    assert_array_equal(clf.main_.weight_, weight * np.where(stump.predict(X) == y, 1, 3))
    assert clf.main_.note_ == "kept"


@pytest.mark.slow
def test_training_twice_takes_pipelines_boosters_nets_and_searches(routing, bert, pairs):
    X, y, _ = shortcut_data()
    main = make_pipeline(StandardScaler(), XGBClassifier(n_estimators=3, max_depth=2))
    search = GridSearchCV(JustTrainTwiceClassifier(main=main), {"upweight": [1, 9]}, cv=2)
    assert search.fit(X, y).best_score_ > 0.75
    assert set(search.predict(X)) == set(y)
    clf = JustTrainTwiceClassifier(main=bert).fit(*pairs, X_val=pairs[0], y_val=pairs[1])
    assert clf.first_.history_[-1, "valid_loss"] != clf.main_.history_[-1, "valid_loss"]


def test_a_first_model_with_no_errors_warns():
    X, y, _ = shortcut_data()
    with pytest.warns(BiasModelWarning, match="plain training"):
        JustTrainTwiceClassifier(main=DecisionTreeClassifier()).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"main": KNeighborsClassifier()}, "takes no sample_weight"),
        ({"upweight": 0.5}, "upweight"),
        ({"first": Ridge()}, "first model must be a classifier"),
        ({"first": FrozenEstimator(LogisticRegression().fit([[0], [1]], [0, 1]))}, "the label 0"),
    ],
)
def test_training_twice_refuses_before_any_fit(settings, message):
    clf = JustTrainTwiceClassifier(NeverFitted(), NeverFitted()).set_params(**settings)
    with pytest.raises(ValueError, match=message):
        clf.fit(*shortcut_data()[:2])


def test_group_weights_follow_steps_worked_out_beforehand():
    objective = WorstGroup([0, 0, 0], step_size=np.log(2))
    # Mean losses of 1, 2 and none: the weights go from (1, 1, 1) to (2, 4, 1).
    first = {"group": torch.tensor([0, 0, 1])}
    objective.on_step_losses(torch.tensor([0.5, 1.5, 2]), first)
    assert_allclose(objective.weights(), [2 / 7, 4 / 7, 1 / 7], rtol=1e-6)
    assert_allclose(objective.shares(first), [1 / 7, 1 / 7, 4 / 7], rtol=1e-6)
    # Then 1, none and 3: to (4, 4, 8).
    objective.on_step_losses(torch.tensor([3.0, 1]), {"group": torch.tensor([2, 0])})
    assert_allclose(objective.weights(), [1 / 4, 1 / 4, 1 / 2], rtol=1e-6)


class Batches(Callback):
    def on_train_begin(self, net, **kwargs):
        Batches.seen = []

    def on_batch_end(self, net, batch, training, **kwargs):
        Batches.seen += [batch[0].rows] * training


@pytest.mark.slow
@pytest.mark.parametrize(("accumulation", "C"), [(1, 0), (3, 2)])
def test_group_dro_is_the_papers_loop_on_a_stock_model(accumulation, C, bert, pairs, tmp_path):
    X, y = uneven(pairs[0]), pairs[1]
    folder = write_toy_bert(tmp_path, dropout=0, labels=sorted(set(y)))
    bert.set_params(model=folder, lr=0.01, warmup=0, weight_decay=0, max_grad_norm=None)
    bert.set_params(batch_size=18 // accumulation, gradient_accumulation_steps=accumulation)
    clf = GroupDROClassifier(bert.set_params(callbacks=[Batches()], precision="fp32"), step_size=1)
    clf.set_params(size_adjustment=C).fit(X, y, attribute=ATTRIBUTE, X_val=X[:9], y_val=y[:9])

    stock, q = AutoModelForSequenceClassification.from_pretrained(folder), torch.ones(6) / 6
    optimizer = torch.optim.AdamW(stock.parameters(), weight_decay=0)
    codes = torch.from_numpy(np.unique(y, return_inverse=True)[1])
    groups = 3 * torch.from_numpy(ATTRIBUTE == "rare") + codes
    for step, rows in enumerate(Batches.seen):
        logits = stock(**stock_inputs(folder, [X[row] for row in rows])).logits
        losses = cross_entropy(logits, codes[rows], reduction="none")
        by_group = [losses[groups[rows] == group] for group in range(6)]
        means = torch.stack([each.sum() / max(len(each), 1) for each in by_group])
        q = q * (means.detach() + C / groups.bincount().sqrt()).exp()
        q /= q.sum()
        optimizer.param_groups[0]["lr"] = 0.01 * (1 - step / 5)
        optimizer.zero_grad()
        (q @ means).backward()
        optimizer.step()
    assert_allclose(clf.group_weights_, q, atol=1e-4)
    assert clf.group_weights_.index[3] == ("rare", "contradiction")
    expected = stock(**stock_inputs(folder, X)).logits.softmax(dim=1).detach()
    assert_allclose(clf.predict_proba(X), expected, atol=1e-4)
    loss = -clf.predict_log_proba(X[:9])[range(9), codes[:9]].mean()
    assert clf.main_.history_[-1, "valid_loss"] == pytest.approx(loss, abs=1e-5)


@pytest.mark.slow
def test_group_dro_draws_the_groups_equally_and_their_rows_by_weight(neural, pairs):
    weight = np.resize([1, 1, 3, 3, 3, 3, 0, 0, 1], 90)
    neural.set_params(max_epochs=20, batch_size=90, callbacks=[Batches()])
    GroupDROClassifier(neural).fit(*pairs, weight, attribute=ATTRIBUTE)
    drawn = pd.Series(np.bincount(np.concatenate(Batches.seen), minlength=90))
    assert_allclose(drawn.groupby([ATTRIBUTE, pairs[1]]).sum(), 300, rtol=0.15)
    by_weight = drawn.groupby([ATTRIBUTE, weight]).mean()["common"]
    assert (by_weight[0], by_weight[3] / by_weight[1]) == (0, pytest.approx(3, rel=0.25))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Training starts afresh")
def test_group_dro_resumes_exactly_with_its_weights(bert, pairs, tmp_path):
    clf = GroupDROClassifier(bert.set_params(max_epochs=2, callbacks=[Steps()]), step_size=0.5)
    expected = clone(clf).fit(*pairs, attribute=ATTRIBUTE)
    clf.set_params(main__checkpoint_dir=tmp_path, main__checkpoint_every=2)
    with crash_at(9), pytest.raises(Crash):
        clf.fit(*pairs, attribute=ATTRIBUTE)
    for expected_steps in ([9, 10, 11, 12], []):
        with crash_at(None) as steps:
            clf.fit(*pairs, attribute=ATTRIBUTE)
        assert steps == expected_steps
        assert_array_equal(weights_of(clf.main_), weights_of(expected.main_))
        assert_array_equal(clf.group_weights_, expected.group_weights_)
    for step_size, attribute in [(0.1, ATTRIBUTE), (0.5, ATTRIBUTE[::-1])]:
        with crash_at(None) as steps:
            clf.set_params(step_size=step_size).fit(*pairs, attribute=attribute)
        assert len(steps) == 12


def test_a_group_of_short_texts_keeps_its_weight(bert):
    short, y = np.arange(640) % 4 == 0, np.arange(640) // 4 % 2
    X = np.where(short, "car", "the old car is in the big box")
    clf = GroupDROClassifier(bert.set_params(lr=1e-9, batch_size=64, max_epochs=3), step_size=0.1)
    assert clf.fit(X, y, attribute=short).group_weights_[True].sum() == pytest.approx(0.5, abs=0.05)


@pytest.mark.slow
def test_the_epoch_with_the_best_worst_group_is_kept(bert, pairs, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    cue, signal = y ^ (rng.random(300) < 0.3), y ^ (rng.random(300) < 0.2)
    X = [["hot", "old"][s] + " car" * (1 + n % 5) for n, s in enumerate(signal)]
    # The validation labels go against the signal, so that a later epoch is a worse one.
    given = {"attribute": cue, "X_val": X[:99], "y_val": 1 - y[:99], "attribute_val": cue[:99]}

    def by_position(net, rows, labels):
        return worst_group_accuracy(labels, net.predict(rows), cue[:99])

    bert.set_params(max_epochs=4, lr=0.002, callbacks=[EpochScoring(by_position), Steps()])
    clf = GroupDROClassifier(make_pipeline(FunctionTransformer(), bert)).fit(X, y, **given)
    history = clf.main_[-1].history_
    scores = history[:, "valid_worst_group_acc"]
    assert scores == pytest.approx(history[:, "by_position"])
    best = history[int(np.argmax(scores)), "valid_loss"]
    assert best != pytest.approx(history[-1, "valid_loss"], abs=1e-3)
    assert log_loss(given["y_val"], clf.predict_proba(X[:99])) == pytest.approx(best, abs=1e-5)

    resuming = GroupDROClassifier(clone(bert).set_params(checkpoint_dir=tmp_path))
    with crash_at(70), pytest.raises(Crash):
        resuming.set_params(main__callbacks=[Steps()]).fit(X, y, **given)
    assert_allclose(resuming.fit(X, y, **given).predict_proba(X), clf.predict_proba(X))

    stopper = EarlyStopping("valid_worst_group_acc", patience=1, lower_is_better=False, sink=len)
    clf = GroupDROClassifier(bert.set_params(callbacks=[stopper]))
    assert len(clf.fit(X, y, **given).main_.history_) < 4
    with pytest.raises(ValueError, match="pass attribute_val"):
        clf.fit(X, y, **given | {"attribute_val": None})
    with pytest.raises(ValueError, match="needs X_val"):
        clf.fit(X, y, attribute=cue, attribute_val=cue)


@pytest.mark.filterwarnings("ignore:The attribute .rare.")
def test_several_attributes_are_crossed_and_a_constant_one_is_named(bert, pairs):
    both = pd.DataFrame({"kind": ATTRIBUTE, "late": np.arange(90) >= 45})
    joined = both["kind"] + both["late"].astype(str)
    for clf in (LastLayerClassifier(clone(bert).fit(*pairs), C=0.1), GroupDROClassifier(bert)):
        with pytest.warns(UserWarning, match="attribute has the same value"):
            clf.fit(*pairs, attribute=np.zeros((90, 2)))
        expected = clf.fit(*pairs, attribute=joined).predict_proba(pairs[0])
        assert_array_equal(clf.fit(*pairs, attribute=both).predict_proba(pairs[0]), expected)
    assert clf.group_weights_.index.names == ["kind", "late", "label"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The attribute .rare.")
def test_the_attribute_reaches_them_in_a_search_and_a_comparison(routing, bert, pairs):
    piped = make_pipeline(FunctionTransformer(), bert)
    fitted = clone(bert).fit(*pairs)
    models = {"plain": bert, "dro": GroupDROClassifier(piped), "dfr": LastLayerClassifier(fitted)}
    for name, grid in {"dro": {"step_size": [0, 1]}, "dfr": {"C": [0.1, 0.2]}}.items():
        search = GridSearchCV(models[name], grid, cv=2, error_score="raise")
        assert search.fit(*pairs, attribute=ATTRIBUTE).predict(pairs[0]).shape == (90,)
    given = {"seeds": [0], "fit_params": {"attribute": ATTRIBUTE}, "verbose": 0}
    with pytest.warns(UserWarning, match="needs rows that its main model has not seen"):
        assert len(compare_models(models, *pairs, {"same": pairs}, **given).summary) == 3
    GridSearchCV(models["dfr"], {"main__batch_size": [5]}, cv=2).fit(*pairs, attribute=ATTRIBUTE)
    assert fitted.batch_size == 16


@pytest.mark.parametrize(
    ("attribute", "message"),
    [
        (None, "needs attribute"),
        (ATTRIBUTE[1:], "inconsistent numbers"),
        ([None, *ATTRIBUTE[1:]], "Row 0 of attribute is missing"),
        (np.linspace(0, 1, 90), "qcut"),
        ({"kind": ATTRIBUTE}, "attribute is a dict"),
        ([["a"], []] * 45, "attribute must hold one value"),
    ],
)
def test_a_bad_attribute_is_refused(attribute, message, bert, pairs):
    for clf in (GroupDROClassifier(bert), LastLayerClassifier(bert.model)):
        with pytest.raises(ValueError, match=message):
            clf.fit(*pairs, attribute=attribute)


def test_main_models_that_cannot_serve_are_refused(bert, pairs):
    two_way = clone(bert).fit(pairs[0], pairs[1] == "neutral")
    for clf, message in [
        (GroupDROClassifier(LogisticRegression()), "GroupDROClassifier needs BertNLI"),
        (GroupDROClassifier(bert, step_size=-1), "step_size"),
        (LastLayerClassifier(LogisticRegression()), "must be a fitted BertNLI"),
        (LastLayerClassifier(bert), "not fitted"),
        (LastLayerClassifier(two_way), "the label False"),
        (LastLayerClassifier(two_way, n_repeats=0), "n_repeats"),
    ]:
        with pytest.raises(ValueError, match=message):
            clf.fit(*pairs, attribute=ATTRIBUTE)


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model_type", ["bert", "roberta", "gpt2"])
def test_the_last_layer_is_an_l1_regression_and_exports(
    model_type, n_classes, bert, pairs, tmp_path
):
    """With groups of one size, every sample is all of the rows."""
    X, y, attribute = uneven(pairs[0])[:84], np.arange(84) % n_classes, np.arange(84) < 42
    bert.set_params(model=write_toy_model(tmp_path / "start", model_type)).fit(X, y)
    bert.save_pretrained(tmp_path / "trained")
    before = bert.predict_proba(X)
    clf = LastLayerClassifier(bert, C=0.5, n_repeats=2).fit(X, y, attribute=attribute)
    assert_array_equal(bert.predict_proba(X), before)

    stock = AutoModelForSequenceClassification.from_pretrained(tmp_path / "trained")
    *_, last = (layer for layer in stock.modules() if isinstance(layer, torch.nn.Linear))
    features, centre = [], last.bias is not None
    last.register_forward_pre_hook(lambda _, args: features.append(args[0].view(-1, 16)[-1]))
    with torch.no_grad():
        for row in X:
            stock(**stock_inputs(tmp_path / "trained", [row]))
    scaler = StandardScaler(with_mean=centre).fit(torch.stack(features).numpy())
    scaled = scaler.transform(torch.stack(features).numpy())
    # At the optimum, no weight's gradient exceeds the penalty, and a used weight's meets it.
    gradient = 0.5 * (clf.predict_proba(X) - np.eye(n_classes)[y]).T @ scaled
    *_, new = (m for m in clf.main_.net_.module_.modules() if isinstance(m, torch.nn.Linear))
    coef = new.weight.detach().cpu().numpy() * scaler.scale_
    assert np.abs(gradient).max() < 1.1
    used = np.abs(coef) > 0.01
    assert used.any()
    assert_allclose(gradient[used], -np.sign(coef[used]), atol=0.1)

    clf.save_pretrained(tmp_path / "export")
    assert_allclose(stock_proba(tmp_path / "export", X[:6]), clf.predict_proba(X[:6]), atol=1e-4)
    assert_allclose(pickle.loads(pickle.dumps(clf)).predict_proba(X), clf.predict_proba(X))
    for main in (FrozenEstimator(bert), tmp_path / "trained"):
        same = clone(clf).set_params(main=main).fit(X, y, attribute=attribute)
        assert_allclose(same.predict_proba(X), clf.predict_proba(X), atol=1e-3)


def test_the_new_last_layer_drops_a_cue_that_the_groups_balance(bert):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1200)
    signal, cue = y ^ (rng.random(1200) < 0.25), y ^ (rng.random(1200) < 0.1)
    X = [f"{['hot', 'old'][s]} {['car', 'box'][c]}" for s, c in zip(signal, cue, strict=True)]
    bert.set_params(lr=0.003, max_epochs=2).fit(X[:600], y[:600])
    clf = LastLayerClassifier(bert).fit(X[600:], y[600:], attribute=cue[600:])
    against_the_cue = ["hot box", "old car"]
    assert bert.predict(against_the_cue).tolist() == [1, 0]
    assert clf.predict(against_the_cue).tolist() == [0, 1]


def test_an_empty_group_is_refused_and_a_tiny_one_named(bert, pairs):
    attribute = np.arange(90) % 2 * (pairs[1] != "neutral")
    clf = LastLayerClassifier(bert.fit(*pairs), C=0.1)
    with pytest.raises(ValueError, match="'neutral'"):
        clf.fit(*pairs, attribute=attribute)
    attribute[np.flatnonzero(pairs[1] == "neutral")[:2]] = 1
    with pytest.warns(UserWarning, match="'neutral' in 2 rows.*tiny"):
        clf.fit(*pairs, attribute=attribute)


def test_the_last_layer_is_fitted_on_the_texts_that_a_subclass_predicts_on(bert, pairs):
    class Swapping(type(bert)):
        def predict_log_proba(self, X):
            return super().predict_log_proba([pair[::-1] for pair in X])

    X, y, attribute = uneven(pairs[0]), pairs[1], np.arange(90) % 2
    swapped = [pair[::-1] for pair in X]
    found, expected = (
        LastLayerClassifier(main.fit(X, y)).fit(rows, y, attribute=attribute).predict_proba(rows)
        for main, rows in [(Swapping(**bert.get_params()), X), (bert, swapped)]
    )
    assert_array_equal(found, expected)


def test_with_no_seed_the_first_model_still_finds_the_same_errors(bert, pairs):
    clf = JustTrainTwiceClassifier(main=bert.set_params(random_state=None))
    first, second = (clone(clf).fit(*pairs) for _ in range(2))
    assert_array_equal(weights_of(first.first_), weights_of(second.first_))
