"""
A shortcut in a table
=====================

Patients were mostly sent to the site that treats their condition, so the site gives the diagnosis
away. A model that learns this fails once patients go to any site. Dropping the column is not
enough, because each site's instrument leaves its mark on a reading.
"""

# %%
# The data
# --------
# In the shifted set, the site is random. It is used only to check the result.

import tempfile
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_drift import (
    ColumnsOnly,
    OffsetLogisticRegression,
    ResidualFitClassifier,
    SubtractBiasClassifier,
)
from sklearn_drift.inspection import (
    BiasDisplay,
    TradeoffDisplay,
    audit_bias,
    compare_models,
    shortcut_reliance,
)
from sklearn_drift.metrics import make_debiased_scorer, slice_report

rng = np.random.default_rng(0)


def make_patients(n, referred):
    condition = rng.integers(3, size=n)
    site = np.where(rng.random(n) < referred, condition, rng.integers(3, size=n))
    columns = {
        "site": np.array(["east", "north", "south"])[site],
        "age": rng.integers(20, 90, size=n),
        "fever": rng.normal(37 + 1.2 * (condition == 2), 0.5),
        "iron": rng.normal(90 - 35 * (condition == 0), 15),
        "oxygen": rng.normal(90 + 3 * site, 1),
    }
    return pd.DataFrame(columns), np.array(["anaemia", "asthma", "flu"])[condition]


X, y = make_patients(6000, referred=0.9)
X_val, y_val = make_patients(6000, referred=0.9)
X_shifted, y_shifted = make_patients(6000, referred=0)

# %%
# Find the shortcut
# -----------------
# The audit ranks the columns. Fever and iron are fair evidence, and we know that the site is not.

print(audit_bias(X, y))

# %%

bias = ColumnsOnly(["site"])
BiasDisplay.from_estimator(bias, X, y, n_cues=3)
plt.show()

# %%
# Remove it
# ---------
# The main model still sees every column.


def make_main(site):
    columns = make_column_transformer((site, ["site"]), remainder=StandardScaler())
    return make_pipeline(columns, OffsetLogisticRegression())


clf = ResidualFitClassifier(bias=bias, main=make_main(OneHotEncoder()))

# %%
# Check what that gained and cost
# -------------------------------
# The obvious remedy, dropping the column, stands beside it. The first test set shows the cost.

models = {
    "plain": make_main(OneHotEncoder()),
    "site dropped": make_main("drop"),
    "DRiFt": clf,
    "subtracted": SubtractBiasClassifier(bias=bias, main=make_main(OneHotEncoder())),
}
tests = {"as trained": (X_val, y_val), "shifted": (X_shifted, y_shifted, X_shifted["site"])}
comparison = compare_models(models, X, y, tests, verbose=0)
comparison.plot()
plt.show()
print(comparison)

# %%
# The plain model fails on patients who are at the wrong site for their condition.

plain = models["plain"].fit(X, y)
print(slice_report(y_shifted, plain.predict(X_shifted), X_shifted["site"]).head(3).round(2))

# %%
# Does it still lean on the site?
# -------------------------------
# ``changed`` is the share of decisions that flip when one column is swapped between patients. With
# the site dropped, the model leans on the oxygen reading, which gives the site away.

reliance = {
    name: shortcut_reliance(model.fit(X, y), X_shifted, columns=["site", "oxygen"])["changed"]
    for name, model in models.items()
}
print(pd.DataFrame(reliance).round(2))

# %%
# Choose how much
# ---------------
# Plain accuracy would pick ``strength=0``. The debiased score needs only the biased rows.

search = GridSearchCV(
    clf,
    {"strength": [0, 0.5, 1, 2]},
    scoring={"plain": "accuracy", "debiased": make_debiased_scorer(bias)},
    refit="debiased",
    cv=3,
).fit(X, y)
results = pd.DataFrame(search.cv_results_).set_index("param_strength")
print(results[["mean_test_plain", "mean_test_debiased"]].round(3))

# %%
# ``bias_weight`` adds the shortcut back at prediction, for places where it still holds. The dashed
# line is estimated without the shifted set.

TradeoffDisplay.from_estimator(search, X_val, y_val, X_shifted=X_shifted, y_shifted=y_shifted)
plt.show()

# %%
# Save the model
# --------------

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "model.joblib"
    joblib.dump(search.best_estimator_, path)
    loaded = joblib.load(path)
print(f"The loaded model scores {loaded.score(X_shifted, y_shifted):.3f} on the shifted set.")
