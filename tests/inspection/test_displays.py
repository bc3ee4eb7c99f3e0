import copy
import io
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from sklearn_drift import ColumnsOnly, OffsetLogisticRegression, ResidualFitClassifier
from sklearn_drift.inspection import BiasDisplay, HansDisplay, TradeoffDisplay
from tests.toys import learns_nothing

pytestmark = learns_nothing
E, NE, N, C = "entailment", "non-entailment", "neutral", "contradiction"
AWKWARD = ["$5 or $6", "<b>", r"$\nope$", "_first"]


def debiased(bias=None, **settings):
    encode = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    main = make_pipeline(encode, OffsetLogisticRegression())
    return ResidualFitClassifier(bias or ColumnsOnly(["site"]), main, **settings)


def drawn_texts(display):
    svg = io.StringIO()
    with pyplot.rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(svg, format="svg")
    return {node.text for node in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")}


@pytest.fixture(scope="module")
def fitted(make_table):
    return debiased().fit(*make_table(3000, seed=1))


def test_the_histogram_stacks_each_labels_share_of_rows():
    proba = [[0.99, 0.01], [0.97, 0.03], [0.88, 0.12], [0, 1]]
    display = BiasDisplay.from_predictions(["b", "b", "a", "a"], proba, labels=["b", "a"])
    a, b = display.ax_.containers
    assert {at: share for at, share in enumerate(a.datavalues) if share} == {2: 0.25, 19: 0.25}
    assert (b[19].get_y(), b[19].get_height()) == (0.25, 0.5)
    assert display.cues_ax_ is None


def test_an_unfitted_bias_model_is_cross_fitted(make_table):
    X, y = make_table(300)
    bias = ColumnsOnly(["site"])
    display = BiasDisplay.from_estimator(bias, X, y, cv=KFold(3), n_cues=1)
    proba = cross_val_predict(bias, X, y, cv=KFold(3), method="predict_proba")
    np.testing.assert_allclose(display.gold_proba, np.where(y == "ill", *proba.T))
    assert not hasattr(bias, "classes_")
    rates = [np.mean(y[X.site == "south"] == "ill"), np.mean(y[X.site == "north"] == "well")]
    np.testing.assert_allclose(display.cues_ax_.containers[0].datavalues, rates)


def test_a_fitted_bias_model_or_algorithm_is_used_as_it_is(make_table, fitted):
    X, y = make_table(300)
    expected = np.where(y == "ill", *fitted.bias_.predict_proba(X).T)
    for estimator in (fitted, fitted.bias_):
        np.testing.assert_allclose(BiasDisplay.from_estimator(estimator, X, y).gold_proba, expected)


def test_the_bias_display_draws_on_the_axes_given(make_table, fitted):
    figure, (left, middle, right) = pyplot.subplots(1, 3)
    display = BiasDisplay.from_estimator(fitted, *make_table(300), ax=left, cues_ax=middle)
    assert (display.figure_, display.ax_, display.cues_ax_) == (figure, left, middle)
    place = right.get_position().frozen()
    display.plot(right)
    assert display.ax_ is right
    assert right.get_position().x1 < display.cues_ax_.get_position().x0 < place.x1


def test_cues_and_labels_are_drawn_as_text():
    X = pd.DataFrame({"price": AWKWARD * 30})
    y = [f"{cue}!" for cue in X.price]
    display = BiasDisplay.from_estimator(ColumnsOnly(["price"]), X, y, cv=2)
    assert {*AWKWARD, *y} <= drawn_texts(display)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{}, {"strength": 2, "bias_weight": 0.3}, {"keep_prior": False}]
)
def test_the_tradeoff_is_the_score_at_each_weight(make_table, settings):
    model = debiased(**settings).fit(*make_table(500, seed=1))
    (X, y), (X_shifted, y_shifted) = make_table(500), make_table(400, rate=0, seed=2)
    before = pickle.dumps(model)
    display = TradeoffDisplay.from_estimator(
        model, X, y, X_shifted=X_shifted, y_shifted=y_shifted, bias_weights=[1, 0, 0.5]
    )
    assert pickle.dumps(model) == before
    moved = [copy.deepcopy(model).set_params(bias_weight=weight) for weight in (0, 0.5, 1)]
    plain, _, shifted = display.lines_
    assert plain.get_xdata().tolist() == [0, 0.5, 1]
    assert plain.get_ydata().tolist() == [each.score(X, y) for each in moved]
    assert shifted.get_ydata().tolist() == [each.score(X_shifted, y_shifted) for each in moved]


def test_biased_rows_alone_estimate_the_shifted_accuracy(make_table, fitted):
    display = TradeoffDisplay.from_estimator(fitted, *make_table(20000), bias_weights=[0])
    truth = fitted.score(*make_table(20000, rate=0, seed=2))
    assert display.debiased_accuracy == pytest.approx([truth], abs=0.03)
    assert display.shifted_accuracy is None
    assert len(display.lines_) == 2


def test_the_tradeoff_predicts_once_and_never_fits(make_table, fitted, monkeypatch):
    calls, logits = [], OffsetLogisticRegression._logits
    monkeypatch.setattr(OffsetLogisticRegression, "fit", None)
    monkeypatch.setattr(
        OffsetLogisticRegression, "_logits", lambda *args: calls.append(1) or logits(*args)
    )
    assert len(TradeoffDisplay.from_estimator(fitted, *make_table(100)).accuracy) == 21
    assert len(calls) == 1


def test_the_tradeoff_looks_inside_a_search_and_a_pipeline(make_table):
    X, y = make_table(300)
    rename = FunctionTransformer(lambda frame: frame.rename(columns=str.lower))
    X = X.rename(columns=str.upper)
    search = GridSearchCV(make_pipeline(rename, debiased()), {}, cv=2).fit(X, y)
    assert TradeoffDisplay.from_estimator(search, X, y).accuracy[0] == search.score(X, y)


def test_the_tradeoff_passes_on_x_bias(make_table):
    X, y = make_table(300)
    south = X[["site"]] == "south"
    model = debiased(LogisticRegression(), bias_weight=1).fit(X, y, X_bias=south)
    display = TradeoffDisplay.from_estimator(
        model, X, y, X_bias=south, X_shifted=X, y_shifted=y, X_bias_shifted=~south
    )
    assert display.accuracy[-1] == model.score(X, y, X_bias=south)
    assert display.shifted_accuracy[-1] == model.score(X, y, X_bias=~south)


def test_the_tradeoff_from_predictions_weights_the_rows():
    _, ax = pyplot.subplots()
    display = TradeoffDisplay.from_predictions(
        [0, 1], [[1, 1], [0, 0]], [0, 1], debiasing_weights=[1, 3], ax=ax
    )
    assert [line.get_ydata().tolist() for line in ax.lines] == [[0.5, 0.5], [0.75, 0.25]]
    assert (display.ax_, display.figure_) == (ax, ax.figure)


def test_the_tradeoff_names_the_fault_in_its_input(make_table, fitted):
    X, y = make_table(50)
    with pytest.raises(NotFittedError):
        TradeoffDisplay.from_estimator(debiased(), X, y)
    with pytest.raises(ValueError, match="no bias_weight"):
        TradeoffDisplay.from_estimator(DummyClassifier().fit(X, y), X, y)
    with pytest.raises(ValueError, match="both X_shifted and y_shifted"):
        TradeoffDisplay.from_estimator(fitted, X, y, X_shifted=X)
    with pytest.raises(ValueError, match="y_shifted has the label"):
        TradeoffDisplay.from_estimator(fitted, X, y, X_shifted=X, y_shifted=y == "ill")
    with pytest.raises(ValueError, match="a list of numbers"):
        TradeoffDisplay.from_estimator(fitted, X, y, bias_weights=5)
    with pytest.raises(ValueError, match="y_pred has 1"):
        TradeoffDisplay.from_predictions(y, [y], [0, 1])


def test_hans_bars_are_the_entailed_cases_and_then_the_others():
    _, ax = pyplot.subplots()
    gold, heuristic = [E, E, E, NE, NE], list("aabab")
    display = HansDisplay.from_predictions(gold, [E, N, E, E, C], heuristic, ax=ax)
    assert display.bars_[0].datavalues.tolist() == [0.5, 1, 0, 1]
    assert [label.get_text() for label in ax.get_yticklabels()] == list("abab")


def test_a_subcase_is_drawn_under_its_own_class_only():
    display = HansDisplay.from_predictions([NE, E], [E, E], ["ln", "le"])
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == ["le", "ln"]


@pytest.mark.parametrize(("method", "expected"), [("argmax", [1, 0]), ("sum", [0, 1])])
@pytest.mark.parametrize(("entailed", "other", "third"), [(E, N, C), (1, 0, 2)])
def test_hans_from_an_estimator_collapses_either_way(method, expected, entailed, other, third):
    prior = DummyClassifier().fit([0] * 10, [entailed] * 4 + [other, third] * 3)
    display = HansDisplay.from_estimator(
        prior, [0, 0], [entailed, other], ["h", "h"], method=method, entailment=entailed
    )
    assert display.bars_[0].datavalues.tolist() == expected


def test_heuristics_and_models_are_drawn_as_text():
    predicted = {f"{name}!": [E] * 4 for name in AWKWARD}
    display = HansDisplay.from_predictions([E] * 4, predicted, AWKWARD)
    assert {*AWKWARD, *predicted} <= drawn_texts(display)


@pytest.mark.slow
def test_only_plotting_needs_matplotlib():
    script = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "from sklearn_drift.inspection import BiasDisplay\n"
        "BiasDisplay.from_predictions([0, 1], [[1, 0], [0, 1]])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'the "plot" extra' in result.stderr.splitlines()[-1]
