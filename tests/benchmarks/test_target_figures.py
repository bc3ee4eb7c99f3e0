"""The measures of the experiments on labels and choices, on rows few enough to count by hand."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.experiments.jigsaw import bias_aucs, threshold_for_hits
from benchmarks.experiments.length import length_figures, penalty_for_share, rmbench_figures


def test_a_model_that_flags_the_terms_has_a_low_bpsn_and_a_high_bnsp():
    y, has_term = np.array([[0, 1, 0, 1], [0, 0, 1, 1]], dtype=bool)
    assert bias_aucs(2 * has_term + y, y, has_term) == {"BPSN AUC": 0, "BNSP AUC": 1, "AUC": 0.75}


def test_the_moved_threshold_finds_as_many_positives_as_it_is_asked():
    risk, y = np.array([0.1, 0.9, 0.5, 0.7, 0.3]), np.array([1, 1, 1, 0, 0], dtype=bool)
    flagged = [(risk > threshold_for_hits(risk, y, n_hits)).sum() for n_hits in range(4)]
    assert flagged == [0, 1, 3, 5]


def test_a_tie_gets_half_and_equal_lengths_count_only_toward_accuracy():
    options = [["long", "a"], ["a", "long"], ["a", "long"], ["a", "b"]]
    rows = pd.DataFrame({"options": options, "label": [0, 1, 0, 1]})
    assert length_figures(np.array([[1, 0], [0, 0], [0, 1], [0, 1]]), rows) == pytest.approx(
        {
            "picks the longer": 2.5 / 3,
            "longer is right": 0.75,
            "shorter is right": 0,
            "mean of both": 0.375,
            "accuracy": 2.5 / 4,
        }
    )


@pytest.mark.parametrize("share", [0.2, 0.7])
def test_the_matched_penalty_picks_the_longer_as_often_as_it_is_asked(share):
    rng = np.random.default_rng(0)
    lengths, scores = rng.permutation(200).reshape(100, 2), rng.normal(size=(100, 2))
    rows = pd.DataFrame({"options": [["a" * each for each in row] for row in lengths]})
    penalised = scores - penalty_for_share(scores, rows, share) * np.log1p(lengths)
    assert np.mean(penalised.argmax(axis=1) == lengths.argmax(axis=1)) == share


def test_a_model_that_likes_rich_styles_wins_only_rm_benchs_easy_pairs():
    figures = rmbench_figures(np.array([[0, 1, 2, 0, 1, 2]]))
    assert figures == {"RM-Bench easy": 1, "RM-Bench normal": 0.5, "RM-Bench hard": 0}
