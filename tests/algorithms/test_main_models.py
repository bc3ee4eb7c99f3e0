"""The main models that are not ours: XGBoost, LightGBM and stock skorch nets."""

import pickle

import numpy as np
import pytest
import torch
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback, Checkpoint, EarlyStopping
from skorch.dataset import ValidSplit
from skorch.helper import SliceDict
from torch import nn
from xgboost import XGBClassifier

from benchmarks.common.site_table import MAINS, make_classifier, make_main, make_site_table
from sklearn_drift import (
    ColumnsOnly,
    OffsetLogisticRegression,
    RemoveBiasedClassifier,
    ResidualFitClassifier,
    ReweightClassifier,
)
from tests.toys import NeverFitted, learns_nothing, shortcut_data, skip_unless_skorch_can_unpickle

pytestmark = learns_nothing
rare_classes = pytest.mark.parametrize("frequencies", [(0.95, 0.05), (0.8, 0.1, 0.1)])


def drift(main, **params):
    return ResidualFitClassifier(LogisticRegression(), main, **params)


def codes(y):
    return np.unique(y, return_inverse=True)[1]


@pytest.mark.slow
@pytest.mark.parametrize("name", MAINS)
def test_it_nears_a_model_that_never_saw_the_site(name):
    (X, y), shifted = make_site_table(5000, 0.9, seed=0), make_site_table(3000, 0, seed=1)

    def accuracy(main, strength):
        clf = ResidualFitClassifier(ColumnsOnly(["site"]), main, strength=strength, random_state=0)
        return clf.fit(X, y).score(*shifted)

    blind = accuracy(make_main(name, sees_site=False), 0)
    assert accuracy(make_main(name), 1) > blind - 0.03
    assert accuracy(make_main(name), 0) < blind - 0.1


@pytest.mark.slow
@rare_classes
@pytest.mark.parametrize("name", MAINS)
def test_strength_zero_is_the_model_alone(name, frequencies):
    X, y, S = shortcut_data(1000, frequencies)
    main = make_classifier(name, X.shape[1], len(frequencies))
    weight = None
    if name == "skorch":
        main.set_params(iterator_train__shuffle=False, max_epochs=3)
    else:
        weight = np.where(y == "bee", 2.0, 1.0)
    given = {} if weight is None else {"sample_weight": weight}
    alone = clone(main).fit(X, codes(y), **given).predict_proba(X)
    clf = drift(main, strength=0).fit(X, y, weight, X_bias=S)
    assert_allclose(clf.predict_proba(X), alone, atol=1e-5)
    if isinstance(clf.main_, NeuralNetClassifier):
        skip_unless_skorch_can_unpickle()
    assert_allclose(pickle.loads(pickle.dumps(clf.main_)).predict_proba(X), alone, atol=1e-5)
    assert_array_equal(clf.predict(X), clf.classes_[alone.argmax(axis=1)])


@pytest.mark.slow
@rare_classes
@pytest.mark.parametrize("name", MAINS)
def test_the_debiased_risk_stays_near_the_base_rate(name, frequencies):
    X, y, S = shortcut_data(4000, frequencies)
    clf = drift(make_classifier(name, X.shape[1], len(frequencies)), random_state=0)
    assert_allclose(clf.fit(X, y, X_bias=S).predict_proba(X).mean(axis=0), frequencies, atol=0.03)


@pytest.mark.slow
@rare_classes
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosters_stop_early_on_the_loss_with_the_offset(library, frequencies, routing):
    X, y, S = shortcut_data(1000, frequencies)
    X_val, y_val, S_val = shortcut_data(500, frequencies, seed=1)
    settings = {"n_estimators": 300, "early_stopping_rounds": 3, "n_jobs": 1}
    booster = (
        XGBClassifier(**settings)
        if library == "xgboost"
        else LGBMClassifier(verbose=-1, **settings)
    )
    clf = drift(make_pipeline(StandardScaler(), booster))
    clf.fit(X, y, X_bias=S, X_val=X_val, y_val=y_val, X_bias_val=S_val)
    fitted = clf.main_[-1]
    results = fitted.evals_result() if library == "xgboost" else fitted.evals_result_
    (losses,) = next(iter(results.values())).values()
    with_offset = clf.set_params(bias_weight=1).predict_proba(X_val, X_bias=S_val)
    assert len(losses) < 300
    assert min(losses) == pytest.approx(log_loss(y_val, with_offset), abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [ReweightClassifier, RemoveBiasedClassifier])
@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "skorch"])
def test_other_algorithms_give_back_the_users_labels(algorithm, name):
    X, y, S = shortcut_data(1500, rate=0.5)
    clf = algorithm(make_classifier(name, 3, 3), make_classifier(name, 3, 3), cv=2, random_state=0)
    assert clf.fit(X[:, :3], y, X_bias=S).score(X[:, :3], y) > 0.7


@pytest.mark.parametrize(
    "main",
    [
        XGBClassifier(objective="binary:hinge"),
        XGBClassifier(booster="gblinear"),
        LGBMClassifier(linear_tree=True),
        LGBMClassifier(objective="multiclassova"),
        NeuralNetClassifier(nn.Linear(6, 3), criterion=nn.MultiMarginLoss),
    ],
    ids=["hinge", "linear booster", "linear tree", "one against rest", "margin loss"],
)
def test_a_model_whose_scores_are_not_logits_is_refused(main):
    with pytest.raises(ValueError, match="offset"):
        ResidualFitClassifier(NeverFitted(), main).fit(*shortcut_data()[:2])


class Linear(nn.Module):
    """Takes an image and a vector, and gives probabilities or logits."""

    def __init__(self, probabilities=False):
        super().__init__()
        self.layer, self.probabilities = nn.Linear(6, 3), probabilities

    def forward(self, image, extra):
        logits = self.layer(torch.cat([image.flatten(1), extra], dim=1))
        return logits.softmax(dim=1) if self.probabilities else logits


def sliced(X):
    return SliceDict(image=X[:, :4].reshape(-1, 1, 2, 2), extra=X[:, 4:])


def linear_net(criterion=nn.CrossEntropyLoss, **params):
    settings = {"max_epochs": 3, "iterator_train__shuffle": True, "verbose": 0} | params
    return NeuralNetClassifier(
        Linear, module__probabilities=criterion is nn.NLLLoss, criterion=criterion, **settings
    )


@pytest.mark.slow
@pytest.mark.parametrize("criterion", [nn.NLLLoss, nn.CrossEntropyLoss])
def test_a_shuffled_skorch_net_converges_to_the_exact_solution(criterion):
    X, y, S = shortcut_data(200)
    weight = np.where(X[:, 0] > 0, 3.0, 1.0)
    net = linear_net(criterion, train_split=None, batch_size=-1, max_epochs=150, lr=0.5)
    net.set_params(optimizer__momentum=0.9)
    found = drift(net, random_state=0).fit(sliced(X), y, weight, X_bias=S)
    exact = drift(OffsetLogisticRegression(C=np.inf), random_state=0).fit(X, y, weight, X_bias=S)
    assert_allclose(found.predict_proba(sliced(X)), exact.predict_proba(X), atol=0.01)
    assert type(found.main_) is NeuralNetClassifier


@pytest.mark.parametrize("own_split", [True, False])
def test_a_skorch_net_validates_with_the_offset_and_scores_without(own_split):
    X, y, S = shortcut_data()
    net = linear_net()
    rows, given = (
        np.arange(100),
        {"X_val": sliced(X[:100]), "y_val": y[:100], "X_bias_val": S[:100]},
    )
    if own_split:
        rows, given = net.get_split_datasets(X, codes(y))[1].indices, {}
    clf = drift(net, cv=None, keep_prior=False).fit(sliced(X), y, X_bias=S, **given)
    z = clf.predict_log_proba(sliced(X[rows]))
    loss = log_loss(y[rows], softmax(z + clf.bias_log_proba_[rows], axis=1))
    assert clf.main_.history[-1, "valid_loss"] == pytest.approx(loss, abs=1e-5)
    assert clf.main_.history[-1, "valid_acc"] == clf.score(sliced(X[rows]), y[rows])


def test_a_skorch_net_keeps_its_callbacks(tmp_path):
    X, y, S = shortcut_data()
    saver = Checkpoint(monitor=None, dirname=tmp_path, f_pickle="net.pkl")
    net = linear_net(max_epochs=9, callbacks=[EarlyStopping(patience=1, threshold=0.9), saver])
    assert len(drift(net).fit(sliced(X), y, X_bias=S).main_.history) == 2
    skip_unless_skorch_can_unpickle()
    assert type(pickle.loads((tmp_path / "net.pkl").read_bytes())) is NeuralNetClassifier


def test_logits_under_nll_loss_are_an_error_and_not_an_untrained_net():
    X, y, S = shortcut_data()
    net = linear_net(nn.NLLLoss).set_params(module__probabilities=False)
    with pytest.raises(ValueError, match="criterion=CrossEntropyLoss"):
        drift(net).fit(sliced(X), y, X_bias=S)


@pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.BiasModelWarning")
def test_both_criteria_learn_from_rows_that_the_bias_is_sure_of_and_wrong():
    X, y, S = shortcut_data()
    found = [
        ResidualFitClassifier("precomputed", linear_net(criterion, max_epochs=1), random_state=0)
        .fit(sliced(X), y, X_bias=S)
        .predict_proba(sliced(X))
        for criterion in (nn.NLLLoss, nn.CrossEntropyLoss)
    ]
    assert_allclose(*found, atol=1e-4)


def test_a_skorch_net_that_names_its_classes_predicts_them():
    X, y, S = shortcut_data()
    net = linear_net(classes=["ant", "bee", "cat"])
    clf = ReweightClassifier(LogisticRegression(), net).fit(sliced(X), y, X_bias=S)
    assert_array_equal(clf.predict(sliced(X)), clf.classes_[clf.predict_proba(sliced(X)).argmax(1)])


def test_weights_pass_through_an_ensemble_but_not_a_search_over_a_net():
    X, y, S = shortcut_data()
    mains = LogisticRegression(), VotingClassifier([("only", LogisticRegression())], voting="soft")
    found = [ReweightClassifier(LogisticRegression(), main).fit(X, y, X_bias=S) for main in mains]
    assert_allclose(*(clf.predict_proba(X) for clf in found), atol=1e-6)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        ReweightClassifier(NeverFitted(), GridSearchCV(linear_net(), {})).fit(X, y)


def test_ctrl_c_stops_a_skorch_net():
    class Interrupt(Callback):
        def on_batch_end(self, net, **kwargs):
            raise KeyboardInterrupt

    X, y, S = shortcut_data()
    with pytest.raises(KeyboardInterrupt):
        drift(linear_net(callbacks=[Interrupt()])).fit(sliced(X), y, X_bias=S)


def test_random_state_seeds_a_skorch_net_and_its_module_is_not_touched():
    X, y, S = shortcut_data()
    net = make_classifier("skorch", 6, 3).set_params(max_epochs=2, train_split=ValidSplit(0.1))
    start = net.module[0].weight.detach().clone()
    first, second = (drift(net, random_state=1).fit(X, y, X_bias=S) for _ in range(2))
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    assert torch.equal(net.module[0].weight, start)
