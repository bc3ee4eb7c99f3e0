"""Inner models see the true rows and labels, and one in the wrong role is named."""

import numpy as np
import pytest
import torch
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from skorch import NeuralNetClassifier
from skorch.callbacks import TensorBoard
from torch.utils.tensorboard import SummaryWriter
from xgboost import XGBClassifier

import sklearn_drift as sd
from tests.toys import NeverFitted, Recorder, shortcut_data

X, y, S = shortcut_data(1500, frequencies=(0.9, 0.1), rate=0.3)
BIAS = sd.ColumnsOnly([2, 3])


def test_with_soft_targets_a_pipelines_steps_see_the_true_labels():
    main = make_pipeline(SelectKBest(k=2), LogisticRegression())
    fitted = sd.ConfidenceRegularizedClassifier(BIAS, main).fit(X, y).main_
    assert_allclose(fitted[0].scores_, f_classif(X, y)[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "main",
    [
        LogisticRegression(class_weight="balanced"),
        LGBMClassifier(is_unbalance=True, n_estimators=30, num_leaves=4, n_jobs=1, verbose=-1),
        XGBClassifier(scale_pos_weight=9, n_estimators=20, max_depth=2, n_jobs=1),
    ],
    ids=lambda main: type(main).__name__,
)
def test_with_soft_targets_class_weights_still_lift_the_rare_class(main):
    codes = (y == "bee").astype(int)
    clf = sd.ConfidenceRegularizedClassifier(BIAS, main).fit(X, codes)
    recalls = [model.predict(X)[codes == 1].mean() for model in (clf, main.fit(X, codes))]
    assert recalls[0] == pytest.approx(recalls[1], abs=0.06)
    assert repr(clf.main_) == repr(main)


def test_with_soft_targets_class_weights_out_of_reach_are_refused_with_a_remedy():
    main = VotingClassifier([("a", LogisticRegression(class_weight="balanced"))], voting="soft")
    with pytest.raises(ValueError, match="a__class_weight would weigh the wrong rows"):
        sd.ConfidenceRegularizedClassifier(NeverFitted(), main).fit(X, y)
    clf = sd.ConfidenceRegularizedClassifier(BIAS, main.set_params(a__class_weight=None))
    assert (
        clf.fit(X, y, compute_sample_weight("balanced", y)).score(X[y == "bee"], y[y == "bee"])
        > 0.7
    )


@pytest.mark.slow
def test_soft_targets_of_many_classes_take_a_few_rows_each_and_keep_their_mean():
    labels = np.arange(4000) % 200
    b = np.where(labels[:, None] == np.arange(200), 0.204, 0.004)
    clf = sd.ConfidenceRegularizedClassifier("precomputed", Recorder())
    with pytest.warns(sd.exceptions.BiasModelWarning, match="next to nothing"):
        main = clf.fit(labels[:, None], labels, X_bias=b).main_
    assert len(main.y_) == 11 * len(labels)
    assert_allclose(main.weight_.reshape(-1, 11).sum(axis=1), 1)
    assert_allclose(np.bincount(main.y_, main.weight_), 20, rtol=0.3)  # the teacher is uniform


def test_an_outer_pipeline_hands_over_x_val_only_on_request():
    booster = XGBClassifier(n_estimators=9, n_jobs=1, early_stopping_rounds=2)
    clf, raw = sd.ResidualFitClassifier(BIAS, booster), 100 * X + 1000
    with config_context(enable_metadata_routing=True):
        with pytest.raises(ValueError, match=r"X_val.*not explicitly set as requested"):
            make_pipeline(StandardScaler(), clf).fit(raw, y, X_val=raw, y_val=y)
        clf.set_fit_request(X_val=True, y_val=True)
        pipeline = make_pipeline(StandardScaler(), clf, transform_input=["X_val"])
        pipeline.fit(raw, y, X_val=raw, y_val=y)
    piped, scaled = clf.main_.best_score, pipeline[0].transform(raw)
    assert piped == pytest.approx(clf.fit(scaled, y, X_val=scaled, y_val=y).main_.best_score)


@pytest.mark.parametrize("main", [Ridge(), make_pipeline(StandardScaler(), Ridge())], ids=repr)
def test_a_regressor_is_refused(main):
    with pytest.raises(ValueError, match="Ridge is a regressor"):
        sd.ReweightClassifier(NeverFitted(), main).fit(X, y)


@pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.BiasModelWarning")
def test_a_bias_model_as_the_main_one_is_named():
    with pytest.warns(UserWarning, match="wrong way round"):
        sd.ReweightClassifier(LogisticRegression(), BIAS).fit(X, y)


def test_a_frozen_bias_under_a_wrapper_that_encodes_y_gets_a_remedy_that_works():
    def predict(labels):
        bias = FrozenEstimator(sd.ColumnsOnly([2, 3]).fit(X, labels))
        clf = sd.ResidualFitClassifier(bias, sd.OffsetLogisticRegression())
        return cross_val_predict(clf, X, labels, method="predict_proba")

    with pytest.raises(ValueError, match="encode y yourself, with LabelEncoder"):
        predict(y)
    assert np.mean(predict(LabelEncoder().fit_transform(y)).argmax(axis=1) == (y == "bee")) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [lambda net: net, make_pipeline], ids=["alone", "pipeline"])
def test_a_skorch_net_logs_to_its_own_writer(wrap, tmp_path, monkeypatch):
    with SummaryWriter(tmp_path) as writer:
        logged = []
        monkeypatch.setattr(writer, "add_scalar", lambda tag, **_: logged.append(tag))
        net = NeuralNetClassifier(
            torch.nn.Linear(4, 2),
            criterion=torch.nn.CrossEntropyLoss,
            callbacks=[TensorBoard(writer)],
            lr=0.5,
            verbose=0,
        )
        sd.ResidualFitClassifier(BIAS, wrap(net)).fit(X, y)
    assert logged.count("Loss/train_loss") == 10
    assert not net.initialized_


@pytest.mark.slow
def test_calibration_is_refused_unless_the_weights_reach_its_model():
    def fit(inner, bias=BIAS):
        return sd.ReweightClassifier(bias, CalibratedClassifierCV(inner)).fit(X, y).predict_proba(X)

    for inner in (make_pipeline(LogisticRegression()), GridSearchCV(LogisticRegression(), {})):
        with pytest.raises(ValueError, match="weights would be lost"):
            fit(inner, NeverFitted())
    expected = fit(LogisticRegression())
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(LogisticRegression().set_fit_request(sample_weight=True))
        assert_allclose(fit(routed), expected)
