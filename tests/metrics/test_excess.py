import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import false_positive_rate

from sklearn_drift.metrics import excess_false_positives

rng = np.random.default_rng(0)
y, site = np.arange(600) % 3 == 0, rng.choice(["a", "b", "c"], 600)
risk = y + (site == "a") + rng.normal(size=600)


def test_it_is_the_gap_in_fairlearns_rates_when_a_tenth_of_the_negatives_are_flagged():
    flagged = risk > np.sort(risk[~y])[-41]
    found = excess_false_positives(y, risk, site)
    for name in "abc":
        inside, outside = (
            false_positive_rate(y[m], flagged[m]) for m in (site == name, site != name)
        )
        assert found[name] == pytest.approx(inside - outside)
    assert excess_false_positives(y, np.exp(risk), site == "a") == pytest.approx(found["a"])
    overlapping = pd.DataFrame({"a": site == "a", "all": True})
    assert excess_false_positives(y, risk, overlapping).isna().tolist() == [False, True]


def test_ties_are_shared_and_weights_count_as_repeats():
    assert excess_false_positives(y, np.ones(600), site == "a") == pytest.approx(0)
    repeats = rng.integers(3, size=600)
    repeated = (each.repeat(repeats) for each in (y, risk.round(), site == "a"))
    weighted = excess_false_positives(y, risk.round(), site == "a", sample_weight=repeats)
    assert weighted == pytest.approx(excess_false_positives(*repeated))


def test_named_labels_need_the_positive_one():
    names = np.where(y, "hateful", "harmless")
    with pytest.raises(ValueError, match="pos_label"):
        excess_false_positives(names, risk, site)
    found = excess_false_positives(names, risk, site, pos_label="hateful")
    assert found.equals(excess_false_positives(y, risk, site))
