"""What the algorithms hand a neural model to minimise."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback
from xgboost import XGBClassifier

from sklearn_drift import (
    BertNLI,
    ConfidenceRegularizedClassifier,
    LearnedMixinClassifier,
    OffsetLogisticRegression,
    ResidualFitClassifier,
)
from sklearn_drift.neural.training._objectives import Objective
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.toys import NeverFitted, shortcut_data, weights_of


@pytest.mark.parametrize(
    ("params", "strengths"),
    [
        ({"plain_weight": 0.3, "strength": 0.8}, [0.8] * 5),
        ({"strength": 2, "final_strength": 0}, [2, 1.5, 1, 0.5, 0]),
        ({"strength": 0, "final_strength": 1, "plain_weight": 2}, [0, 0.25, 0.5, 0.75, 1]),
    ],
)
def test_each_steps_gradient_is_the_closed_form(bert, pairs, params, strengths):
    X, y = pairs
    b = softmax(np.random.default_rng(0).normal(y[:, None] == np.unique(y)), axis=1)
    gradients, steps = [], []

    class Watch(Callback):
        def on_grad_computed(self, net, **kwargs):
            gradients.append(net.module_.model.classifier.bias.grad.cpu().numpy().copy())

        def on_batch_end(self, net, batch, y_pred, loss, **kwargs):
            steps.append((batch[0].rows, y_pred.cpu().numpy(), float(loss)))

    bert.set_params(batch_size=len(y), max_epochs=5, precision="fp32", callbacks=[Watch()])
    clf = ResidualFitClassifier("precomputed", bert, keep_prior=False, **params).fit(X, y, X_bias=b)
    for strength, gradient, (rows, z, loss) in zip(strengths, gradients, steps, strict=True):
        gold, shifted = y[rows, None] == clf.classes_, z + strength * np.log(b[rows])
        by_logit = softmax(shifted, axis=1) - gold + clf.plain_weight * (softmax(z, axis=1) - gold)
        assert_allclose(gradient, by_logit.mean(axis=0), atol=1e-6)
        log_proba = log_softmax(shifted, axis=1) + clf.plain_weight * log_softmax(z, axis=1)
        assert loss == pytest.approx(-log_proba[gold].mean(), abs=1e-5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Training starts afresh")
def test_an_annealed_fit_resumes_exactly_and_is_no_other_schedules(bert, pairs, tmp_path):
    bert.set_params(max_epochs=3, checkpoint_dir=tmp_path, checkpoint_every=2, callbacks=[Steps()])
    clf = ResidualFitClassifier(main=bert, final_strength=0.2, plain_weight=0.1)
    with crash_at(9), pytest.raises(Crash):
        clf.fit(*pairs)
    for changed, first_step in (({"final_strength": 0}, 1), ({"plain_weight": 0}, 1), ({}, 9)):
        with crash_at(None) as steps:
            resumed = clone(clf).set_params(**changed).fit(*pairs).main_
        assert steps[0] == first_step
    whole = clf.set_params(main__checkpoint_dir=None).fit(*pairs).main_
    assert_array_equal(weights_of(resumed), weights_of(whole))


@pytest.mark.parametrize("params", [{"plain_weight": 0.3}, {"final_strength": 0}])
@pytest.mark.parametrize(
    "main",
    [
        OffsetLogisticRegression(),
        make_pipeline(XGBClassifier()),
        NeuralNetClassifier(torch.nn.Linear),
        BertNLI(loss=torch.nn.CrossEntropyLoss()),
    ],
    ids=["logistic", "pipeline", "skorch", "own loss"],
)
def test_a_main_model_that_cannot_take_them_is_refused_before_any_training(main, params):
    with pytest.raises(ValueError, match=r"plain_weight or final_strength needs|leave loss=None"):
        ResidualFitClassifier(NeverFitted(), main, **params).fit(*shortcut_data()[:2])


class Shouting(BertNLI):
    """Its fit knows nothing of objectives, and must still be the one that runs."""

    def fit(self, X, y, **params):
        self.shouted_ = True
        return super().fit(X, y, **params)


@pytest.mark.slow
@pytest.mark.parametrize(
    "clf",
    [
        ResidualFitClassifier(plain_weight=0.5),
        LearnedMixinClassifier(),
        ConfidenceRegularizedClassifier(),
    ],
    ids=lambda clf: type(clf).__name__,
)
def test_a_subclasss_fit_runs_with_every_objective(clf, bert, pairs):
    own = clone(clf).set_params(main=Shouting(**bert.get_params())).fit(*pairs).main_
    assert own.shouted_
    assert_array_equal(weights_of(own), weights_of(clf.set_params(main=bert).fit(*pairs).main_))


class HardClassesFirst(Objective):
    """An objective with state, which also decides how a step's rows make one loss."""

    def on_model_built(self, hidden_size):
        self.register_buffer("totals", torch.ones(3))

    def shares(self, columns):
        return self.totals[columns["y"]] / self.totals[columns["y"]].sum()

    def on_step_end(self, losses, columns):
        self.totals.index_add_(0, columns["y"], losses**4)


class WithState(ResidualFitClassifier):
    def _objective(self):
        return HardClassesFirst()


@pytest.mark.slow
def test_an_objectives_state_is_checkpointed(bert, pairs, tmp_path):
    bert.set_params(max_epochs=2, checkpoint_every=2, callbacks=[Steps()], device="cpu")
    stateless, whole = (a(main=bert).fit(*pairs).main_ for a in (ResidualFitClassifier, WithState))
    clf = WithState(main=bert.set_params(checkpoint_dir=tmp_path))
    with crash_at(9), pytest.raises(Crash):
        clf.fit(*pairs)
    assert_array_equal(weights_of(clf.fit(*pairs).main_), weights_of(whole))
    assert not np.allclose(weights_of(whole), weights_of(stateless))
