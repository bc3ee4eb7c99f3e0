from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import CategoricalNB
from sklearn.tree import DecisionTreeClassifier

from sklearn_drift import BiasProduct, ColumnsOnly
from sklearn_drift._inner import Adapter
from sklearn_drift.feature_extraction import ColumnsExtractor

generator = np.random.default_rng(0)
y = generator.choice(3, 400, p=[0.7, 0.2, 0.1])
X = np.where(generator.random((400, 2)) < 0.6, y[:, None], generator.integers(3, size=(400, 2)))


def test_the_product_of_each_columns_frequencies_is_naive_bayes():
    weights = np.resize([1.0, 2.0], len(y))
    biases = [(f"c{column}", ColumnsOnly(column, DecisionTreeClassifier())) for column in (0, 1)]
    cells = np.array(list(product(range(3), repeat=2)))
    expected = CategoricalNB(alpha=1e-10).fit(X, y, weights).predict_proba(cells)
    assert_allclose(
        BiasProduct(biases).fit(X, y, weights).predict_proba(cells), expected, atol=1e-9
    )


def test_a_frozen_bias_is_unchanged_by_one_that_knows_only_the_prior():
    trained = LogisticRegression().fit(X[:100], y[:100])
    model = BiasProduct([("frozen", FrozenEstimator(trained)), ("prior", DummyClassifier())])
    assert_allclose(model.fit(X, y, np.ones(len(y))).predict_proba(X), trained.predict_proba(X))


def test_a_class_of_no_weight_is_never_predicted():
    model = BiasProduct([("a", ColumnsExtractor(0)), ("b", ColumnsExtractor(1))]).fit(X, y, y != 2)
    assert model.predict_proba(X)[:, 2].max() < 1e-9


def test_a_search_reaches_and_replaces_biases_by_name():
    model = BiasProduct([("a", ColumnsOnly(0, LogisticRegression())), ("b", DummyClassifier())])
    grid = {"a__estimator__C": [1e-6, 1], "b": [DummyClassifier(), ColumnsOnly(1)]}
    best = GridSearchCV(model, grid, scoring="neg_log_loss", cv=2).fit(X, y).best_estimator_
    assert best.named_biases_.a.estimator_.C == 1
    assert best.named_biases_.b.columns == 1
    assert isinstance(model.biases[1][1], DummyClassifier)


def test_a_bias_can_be_replaced_and_changed_at_once():
    model = BiasProduct([("a", DummyClassifier())]).set_params(a=ColumnsOnly(0), a__columns=1)
    assert clone(model).biases[0][1].columns == 1


def test_a_seed_reaches_nested_estimators():
    model = (
        Adapter.of(BiasProduct([("a", ColumnsOnly(0, DecisionTreeClassifier()))])).cloned(7).model
    )
    assert model.fit(X, y).named_biases_.a.estimator_.random_state == 7


@pytest.mark.parametrize(
    "biases",
    [[], None, [ColumnsOnly(0)], [("a", ColumnsOnly(0))] * 2, [("a__b", ColumnsOnly(0))]],
)
def test_a_malformed_list_is_refused(biases):
    with pytest.raises(ValueError, match="biases must"):
        BiasProduct(biases).fit(X, y)
