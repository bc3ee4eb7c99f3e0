"""
A shortcut in text
==================

In these generated pairs, the first word of the hypothesis usually gives the label away. BERT
leans on that word. DRiFt leaves it to a bias model, so that BERT gains only by comparing the
two sentences.

The first run downloads a two-layer BERT from the Hugging Face Hub.
"""

# %%
# The data
# --------
# In the shifted set, the first word is random. It is used only to check the result.

import tempfile
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from sklearn_drift import BertNLI, HypothesisOnly, ResidualFitClassifier
from sklearn_drift.datasets import make_biased_nli
from sklearn_drift.inspection import (
    BiasDisplay,
    TradeoffDisplay,
    audit_bias,
    compare_models,
    find_shortcuts,
    shortcut_reliance,
)

X, y = make_biased_nli(5000, bias_rate=0.9, random_state=0)
train, val = np.arange(3000), np.arange(3000, 5000)
X_train, y_train = X.iloc[train], y[train]
X_shifted, y_shifted = make_biased_nli(1000, bias_rate=0, random_state=2)
print(X.assign(label=y).head())

# %%
# Find the shortcut
# -----------------
# The search is given a plain model and rows that it was not trained on, and no hint.
# ``encoder=None`` leaves out the download of the model that groups words by meaning.

plain = BertNLI("google/bert_uncased_L-2_H-128_A-2", random_state=0, verbose=0)
found = find_shortcuts(plain.fit(X_train, y_train), X.iloc[val], y[val], encoder=None, verbose=0)
found.plot()
plt.show()

# %%
# The audit asks the data instead. The hypothesis alone should say nothing about the label, yet it
# explains most of it.

print(audit_bias(X_train, y_train))

# %%

BiasDisplay.from_estimator(HypothesisOnly(), X_train, y_train)
plt.show()

# %%
# Remove it
# ---------
# ``found.bias(0, 1, 2)`` would see just those three words. ``HypothesisOnly`` sees any others too.

bert = BertNLI("google/bert_uncased_L-2_H-128_A-2", verbose=0)
clf = ResidualFitClassifier(bias=HypothesisOnly(), main=bert, random_state=0)
clf.fit(X_train, y_train)

# %%
# ``bias_weight`` adds the shortcut back at prediction, with no refit. The dashed line is estimated
# without the shifted set.

TradeoffDisplay.from_estimator(clf, X.iloc[val], y[val], X_shifted=X_shifted, y_shifted=y_shifted)
plt.show()

# %%
# Check what that gained and cost
# -------------------------------
# The row "debiased" estimates the shifted set's figure from the held-out rows alone, so it needs no
# shifted data. The models are frozen to keep this example short. Unfrozen ones are fitted
# with three seeds each.

tests = {"held out": (X.iloc[val], y[val])}
comparison = compare_models(
    {"plain": FrozenEstimator(plain), "DRiFt": FrozenEstimator(clf)},
    X_train,
    y_train,
    tests,
    seeds=[0],
    bias=HypothesisOnly(),
    verbose=0,
)
comparison.plot()
plt.show()
print(comparison)

# %%
# Does it still lean on the word?
# -------------------------------
# Each cue that the audit found is swapped for another. ``changed`` is the share of decisions that
# flip.

cues = ["actually", "clearly", "indeed"]
models = {"plain": plain, "DRiFt": clf}
reliance = {name: shortcut_reliance(each, X_shifted, terms=cues) for name, each in models.items()}
print(pd.concat(reliance).round(2))

# %%
# Save the model
# --------------
# A pickle holds the whole estimator. To share the debiased BERT alone, ``save_pretrained`` writes
# an ordinary transformers checkpoint.

with tempfile.TemporaryDirectory() as folder:
    joblib.dump(clf, Path(folder) / "model.joblib")
    loaded = joblib.load(Path(folder) / "model.joblib")
    clf.save_pretrained(Path(folder) / "bert")
    print(sorted(path.name for path in (Path(folder) / "bert").iterdir()))
print(f"The loaded model scores {loaded.score(X_shifted, y_shifted):.3f} on the shifted set.")
