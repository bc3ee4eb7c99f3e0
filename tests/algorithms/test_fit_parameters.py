"""The user's own fit parameters, and the fit of their own subclasses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from xgboost import XGBClassifier

from sklearn_drift import ColumnsOnly, ResidualFitClassifier, ReweightClassifier
from tests.toys import NeverFitted, Recorder, learns_nothing, shortcut_data

pytestmark = learns_nothing
X, y, _ = shortcut_data(300)
BIAS = ColumnsOnly([3, 4, 5])


class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None, note=None):
        self.note_ = note
        return self

    def transform(self, X):
        return X


@pytest.mark.parametrize("name", ["seed", "objective", "validation", "soft_targets", "request"])
def test_no_name_is_kept_for_the_library(name):
    class Main(Recorder):
        def fit(self, X, y, offset=None, **own):
            return super().fit(X, y, offset=offset, note=own)

    assert ResidualFitClassifier(BIAS, Main()).fit(X, y, **{name: 3}).main_.note_ == {name: 3}


def test_an_offset_of_the_users_is_refused_and_not_overwritten():
    with pytest.raises(ValueError, match="offset cannot be passed"):
        ResidualFitClassifier(NeverFitted(), Recorder()).fit(X, y, offset=np.zeros((300, 3)))


def test_one_alias_reaches_every_step_that_asks_for_it():
    with config_context(enable_metadata_routing=True):
        steps = [each.set_fit_request(note="shared") for each in (Step(), Step(), Recorder())]
        fitted = ResidualFitClassifier(BIAS, make_pipeline(*steps)).fit(X, y, shared=3).main_
    assert [step.note_ for step in fitted] == [3, 3, 3]


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [lambda main: main, make_pipeline], ids=["alone", "pipeline"])
def test_a_search_passes_them_on_row_by_row(wrap, routing):
    main = wrap(Recorder().set_fit_request(note=True) if routing else Recorder())
    search = GridSearchCV(
        ResidualFitClassifier(BIAS, main), {"strength": [1]}, cv=2, error_score="raise"
    )
    name = "recorder__note" if wrap is make_pipeline and not routing else "note"
    fitted = search.fit(X, y, **{name: X[:, 0]}).best_estimator_.main_
    assert_array_equal((fitted[-1] if wrap is make_pipeline else fitted).note_, X[:, 0])


def test_the_fit_of_a_pipelines_and_of_a_boosters_subclass_runs():
    class OwnBooster(XGBClassifier):
        def fit(self, *args, **kwargs):
            self.ran_ = True
            return super().fit(*args, **kwargs)

    class OwnPipeline(Pipeline):
        def fit(self, X, y):
            self.ran_ = True
            return super().fit(X, y)

    own, stock = (
        ResidualFitClassifier(BIAS, pipeline([("a", Step()), ("b", booster(n_estimators=3))]))
        for pipeline, booster in ((OwnPipeline, OwnBooster), (Pipeline, XGBClassifier))
    )
    assert_array_equal(own.fit(X, y).predict_proba(X), stock.fit(X, y).predict_proba(X))
    assert own.main_.ran_
    assert own.main_[-1].ran_


def test_a_search_over_xgboost_is_a_main_model_for_named_labels():
    booster = XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1)
    searched, alone = (
        ReweightClassifier(BIAS, main).fit(X, y)
        for main in (GridSearchCV(booster, {"max_depth": [2]}, cv=2), booster)
    )
    assert_array_equal(searched.predict(X), alone.predict(X))
    assert_allclose(searched.predict_proba(X).sum(axis=1), 1, atol=1e-12)
