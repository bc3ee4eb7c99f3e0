"""
A shortcut in images
====================

Handwritten digits are coloured, and in training each digit nearly always has its own colour. A net
that reads the colour fails once the colours are mixed. The colour is not a column of ``X``, so it
goes to the bias model as ``X_bias``. The net is a stock skorch one.
"""

# %%
# The data
# --------
# These are scikit-learn's digits, by Alpaydin and Kaynak. Both test sets have the same held-out
# images. In the second, the colour is random.

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skorch import NeuralNetClassifier
from torch import nn, optim

from sklearn_drift import ColumnsOnly, ResidualFitClassifier
from sklearn_drift.inspection import audit_bias, compare_models

rng = np.random.default_rng(0)
palette = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "yellow": (1, 1, 0),
    "cyan": (0, 1, 1),
}


def colour_in(ink, digits, matching):
    """Return the images, with three channels each, and a table of their colours."""
    chosen = np.where(rng.random(len(ink)) < matching, digits, rng.integers(5, size=len(ink)))
    channels = np.array(list(palette.values()))[chosen]
    images = channels[:, :, None, None] * ink.reshape(-1, 1, 8, 8) / 16
    return images.astype(np.float32), pd.DataFrame({"colour": np.array(list(palette))[chosen]})


ink, ink_test, y, y_test = train_test_split(
    *load_digits(n_class=5, return_X_y=True), test_size=0.3, random_state=0
)
X, colours = colour_in(ink, y, matching=0.9)
X_test, _ = colour_in(ink_test, y_test, matching=0.9)
X_mixed, _ = colour_in(ink_test, y_test, matching=0)

figure, rows = plt.subplots(2, 1, figsize=(7, 2.2), layout="constrained")
shown = np.concatenate([np.flatnonzero(y_test == digit)[:3] for digit in range(5)])
for axes, title, images in zip(rows, ["As trained", "Mixed"], [X_test, X_mixed], strict=True):
    axes.imshow(np.hstack(images[shown].transpose(0, 2, 3, 1)))
    axes.set_title(title)
    axes.set_axis_off()
plt.show()

# %%
# Find the shortcut
# -----------------
# The colour alone gives most of the digits away.

print(audit_bias(X, y, X_bias=colours))

# %%
# Remove it
# ---------
# The net sees the whole image, and needs no change.


class Net(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(3 * 8 * 8, 64), nn.ReLU(), nn.Linear(64, 5))


net = NeuralNetClassifier(
    Net,
    criterion=nn.CrossEntropyLoss,
    optimizer=optim.Adam,
    lr=0.003,
    max_epochs=30,
    train_split=None,
    iterator_train__shuffle=True,
    verbose=0,
)
clf = ResidualFitClassifier(bias=ColumnsOnly(["colour"]), main=net)

# %%
# Check what that gained and cost
# -------------------------------
# The obvious remedy is to turn the images grey.


def to_grey(images):
    return images.max(axis=1, keepdims=True).repeat(3, axis=1)


models = {"plain": net, "grey": make_pipeline(FunctionTransformer(to_grey), net), "DRiFt": clf}
tests = {"as trained": (X_test, y_test), "mixed": (X_mixed, y_test)}
comparison = compare_models(models, X, y, tests, fit_params={"X_bias": colours}, verbose=0)
comparison.plot()
plt.show()
print(comparison)

# %%
# Grey images do best, because here the shortcut can be taken out of the input exactly. DRiFt
# recovers part of the lost accuracy without changing the images. It is for shortcuts that you can
# name but not erase, such as a background.
