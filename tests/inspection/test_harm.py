"""The statistics behind ``find_shortcuts``."""

import numpy as np
import pytest
from scipy.sparse import random_array
from scipy.stats import fisher_exact
from sklearn.linear_model import Ridge

from benchmarks.experiments.planted_rows import noise, table
from sklearn_drift.inspection import find_shortcuts
from sklearn_drift.inspection.finding._harm import Cases, holm, measure, p_value
from sklearn_drift.inspection.finding._surrogate import Surrogate


def cases_of(*tables):
    """Each stratum is ((exposed wrong, exposed right), (other wrong, other right))."""
    cells = np.array(list(np.ndindex(len(tables), 2, 2)))
    strata, other, right = np.repeat(cells, np.ravel(tables), axis=0).T
    return Cases(strata >= 0, other == 0, right == 0, strata)


def test_with_one_stratum_the_test_is_fishers():
    cases = cases_of(counts := [[9, 11], [20, 160]])
    expected = fisher_exact(counts, alternative="greater").pvalue
    assert p_value(cases, cases.compared, None) == pytest.approx(expected)
    assert measure(cases, cases.compared)[:3] == pytest.approx((9 / 20, 1 / 9, 9 - 20 / 9))


def test_a_cue_of_a_harder_label_does_no_harm():
    cases = cases_of([[40, 40], [10, 10]], [[2, 18], [8, 72]])  # Simpson's paradox
    assert measure(cases, cases.compared).extra_errors == pytest.approx(0)
    assert p_value(cases, cases.compared, None) > 0.5


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.9, 0.03])) == pytest.approx([0.09, 0.04, 0.9, 0.09])


def test_the_surrogate_is_a_ridge_regression():
    design = random_array((200, 10), density=0.3, format="csc", rng=0)
    scores = design @ np.random.default_rng(0).normal(size=(10, 3))
    fitted = Surrogate({"x": (design, np.full(10, 2.0))}, scores, np.arange(200) < 150, None)
    expected = Ridge(2).fit(design.toarray()[:150], scores[:150]).coef_.T
    assert fitted.coef["x"] == pytest.approx(expected, abs=1e-3)


def alarms(name, n_runs, n_rows=600, grouped=True):
    count = 0
    for seed in range(n_runs):
        proba, X, y, _, groups = noise(name, seed, n_rows)
        groups = groups if grouped else None
        summary = find_shortcuts(proba, X, y, groups=groups, encoder=None, verbose=0).summary
        count += (summary["harmful"] & ((summary["kind"] != "length") | ("long" not in name))).any()
    return count


@pytest.mark.slow
@pytest.mark.parametrize("name", ["table", "texts", "long texts", "clustered table"])
def test_noise_is_called_harmful_in_one_run_of_twenty_at_most(name):
    assert alarms(name, 20) <= 1


@pytest.mark.slow
def test_clustered_rows_need_their_groups():
    assert alarms("clustered table", 4, 2000, grouped=False) > alarms("clustered table", 4, 2000)


def test_a_right_regression_with_independent_noise_does_no_harm():
    rng = np.random.default_rng(0)
    X, truth = table(rng, 2000)
    summary = find_shortcuts(truth, X, truth + rng.normal(0, 3, 2000), verbose=0).summary
    assert set(summary["where"]) == {"a", "b"}
    assert not summary["harmful"].any()
