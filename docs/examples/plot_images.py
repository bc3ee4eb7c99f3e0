"""
An unnamed shortcut in images
=============================

Generated photographs show a spot whose edge is smooth or ragged. In training, most ragged spots
have a ruler beside them, as many melanomas do. Nobody tells the search about the ruler.
"""

# %%
# The data
# --------
# The ruler goes with the label in 95% of the training images. In the others it is random.

import matplotlib.pyplot as plt
import numpy as np
from sklearn.frozen import FrozenEstimator

from sklearn_drift import DebiasSearchCV, ImageClassifier
from sklearn_drift.inspection import compare_models, find_shortcuts

rng = np.random.default_rng(1)
down, across = np.mgrid[:96, :96]


def photograph(is_ragged, has_ruler):
    offset = across - rng.uniform(42, 54) + 1j * (down - rng.uniform(36, 46))
    roughness = rng.normal(0.09 if is_ragged else 0.02, 0.03)
    waves = np.sin(rng.integers(6, 10) * np.angle(offset) + rng.uniform(0, 6))
    spot = (rng.uniform(15, 22) * (1 + roughness * waves) - abs(offset)).clip(0, 1)
    skin = rng.uniform(0.75, 1) * np.array([0.95, 0.78, 0.66])
    image = skin * (1 - rng.uniform(0.4, 0.7) * spot[:, :, None])
    if has_ruler:
        row = rng.integers(72, 78)
        image[row : row + 8, 10:86:5] = image[row + 8, 10:86] = 0.3
    return (image + rng.normal(0, 0.02, image.shape)).clip(0, 1)


def make_images(n_images, agreement):
    ragged = rng.random(n_images) < 0.5
    ruler = ragged ^ (rng.random(n_images) > agreement)
    return list(map(photograph, ragged, ruler)), np.where(ragged, "ragged", "smooth")


X, y = make_images(500, agreement=0.95)
X_dev, y_dev = make_images(200, agreement=0.5)
tests = {"as trained": make_images(200, 0.95), "random ruler": make_images(200, 0.5)}
model = ImageClassifier("microsoft/resnet-18", image_size=96, random_state=0, verbose=0).fit(X, y)

# %%
# Find the shortcut
# -----------------
# With ``encoder=model``, the search reuses the model's features. ``found.to_html`` would write a
# page with thumbnails like these.

found = find_shortcuts(model, X_dev, y_dev, encoder=model, verbose=0)
print(found)

suspect, inside = found.summary.loc[0], found.slices(X_dev, 0).iloc[:, 0].to_numpy()
strips = {
    f"Suspect 0: {suspect['cues'][0]}, which pulls toward {suspect['toward']}": inside.nonzero()[0],
    "Outside it": (~inside).nonzero()[0],
    "Its errors": found.examples(0).index,
}
figure = plt.figure(figsize=(7.5, 4.4), layout="constrained")
for panel, (title, rows) in zip(figure.subfigures(3), strips.items(), strict=True):
    panel.suptitle(title, x=0.01, ha="left")
    for axes, row in zip(panel.subplots(1, 8), rows, strict=False):
        axes.imshow(X_dev[row])
        axes.set(xlabel=y_dev[row], xticks=[], yticks=[])
plt.show()

# %%
# Remove it, and check the result
# -------------------------------
# The encoder has already seen every training image, so the search only fits last layers.

fixed = DebiasSearchCV(found.bias(0), model, random_state=0, verbose=0).fit(X, y)
print(fixed.recommendation_)

models = {"plain": FrozenEstimator(model), "repaired": FrozenEstimator(fixed)}
print(compare_models(models, X, y, tests, verbose=0))

# %%
# ``fixed.save_pretrained("repaired")`` writes a checkpoint that stock transformers can serve.
