import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from sklearn_drift.datasets import make_biased_nli

CUES = {"Actually": "contradiction", "Clearly": "entailment", "Indeed": "neutral"}


@pytest.mark.parametrize(("noise", "atol"), [(0, 0), (0.2, 0.02)])
def test_label_follows_from_the_two_sentences_but_for_the_noise(noise, atol):
    X, y = make_biased_nli(6000, noise=noise, random_state=0)
    stated, claimed = (X[column].str.split().str[-1] for column in X)
    related = np.where(X["premise"].str.contains(" not "), "contradiction", "entailment")
    meant = np.where(stated == claimed, related, "neutral")
    assert np.mean(meant == y) == pytest.approx(1 - noise * 2 / 3, abs=atol)
    assert np.unique(y, return_counts=True)[1].tolist() == [2000, 2000, 2000]


@pytest.mark.parametrize("rate", [0, 0.5, 0.9, 1])
def test_cue_agrees_with_the_label_at_the_stated_rate(rate):
    X, y = make_biased_nli(6000, bias_rate=rate, random_state=0)
    cued = X["hypothesis"].str.split().str[0].map(CUES)
    assert np.mean(cued == y) == pytest.approx(rate + (1 - rate) / 3, abs=0.02)


def test_the_hypothesis_tells_nothing_without_its_cue():
    X, y = make_biased_nli(9000, random_state=0)
    texts = X["hypothesis"].str.split(n=1).str[1]
    assert chi2_contingency(pd.crosstab(texts, y)).pvalue > 0.01


def test_one_seed_gives_one_task_whatever_the_rate():
    X, y = make_biased_nli(50, random_state=3)
    assert X.equals(make_biased_nli(50, random_state=3)[0])
    assert not X.equals(make_biased_nli(50, random_state=4)[0])
    unbiased, same_y = make_biased_nli(50, bias_rate=0, random_state=3)
    assert unbiased["premise"].equals(X["premise"])
    assert same_y.tolist() == y.tolist()


@pytest.mark.parametrize("setting", [{"n_samples": 0}, {"bias_rate": 90}, {"bias_rate": np.nan}])
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        make_biased_nli(**setting)
