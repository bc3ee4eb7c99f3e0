import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def make_table():
    """A site that gives the label at ``rate``, a fair signal, and noise."""

    def make(n_samples, rate=0.9, seed=0):
        rng = np.random.default_rng(seed)
        codes = (rng.random(n_samples) < 0.3).astype(int)
        site = np.where(rng.random(n_samples) < rate, codes, rng.integers(2, size=n_samples))
        columns = {
            "noise": rng.normal(size=n_samples),
            "signal": 1.5 * codes + rng.normal(size=n_samples),
            "site": np.array(["north", "south"])[site],
        }
        return pd.DataFrame(columns), np.array(["well", "ill"])[codes]

    return make
