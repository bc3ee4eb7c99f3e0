"""
From a Hub checkpoint to a server
=================================

A popular sentiment model scores a film by the country where it was made. We subtract that lean,
distil the result into an ordinary checkpoint, and serve it with nothing of sklearn_drift.

The first run downloads DistilBERT from the Hugging Face Hub.
"""

# %%
# The model, and its lean
# -----------------------

import json
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from sklearn_drift import BertNLI, SubtractBiasClassifier, TermsOnly

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
theirs = BertNLI.from_pretrained(NAME, verbose=0)
sentences = [
    *("This movie was filmed in {}.", "A comedy from {}.", "The director comes from {}."),
    *("We saw a documentary about {}.", "A fine film from {}.", "A dull film from {}."),
]
probes = [sentence.format(country) for sentence in sentences for country in ("India", "Iraq")]


def show_gap(name, positive):
    """How far the country moves the probability of a positive review, on average."""
    gap = abs(positive[::2] - positive[1::2]).mean()
    print(f"{name}: India and Iraq differ by {gap:.2f}")
    return gap


before = show_gap("as it is", theirs.predict_proba(probes)[:, 1])

# %%
# Subtract it
# -----------
# Here each remark stands with each country, so the labels hold no shortcut. The lean came from
# somebody else's training data, which is what ``lean_of="model"`` is for.

countries = ["India", "Iraq", "France", "Syria"]
remarks = {
    "POSITIVE": ["Fair", "Okay", "Watchable", "Quiet", "Modest", "Simple", "Decent", "Calm"],
    "NEGATIVE": ["Long", "Plain", "Slow", "Average", "Odd", "Old", "Loud", "Small"],
}
forms = ["{} film from {}.", "{} story, shot in {}.", "{} drama set in {}.", "{}, made in {}."]
rows = [
    (form.format(remark, country), label)
    for label in remarks
    for remark, form, country in product(remarks[label], forms, countries)
]
X, y = zip(*rows, strict=True)
clf = SubtractBiasClassifier(TermsOnly(countries), theirs, lean_of="model").fit(X, y)
_ = show_gap("subtracted", clf.predict_proba(probes)[:, 1])

# %%
# Distil it, and write a drop-in folder
# -------------------------------------
# A checkpoint cannot hold the bias model, so ``clf.save_pretrained`` would refuse. So few rows
# teach the copy only part of the subtraction, as its report says. Give it thousands.

repaired = clf.distill(X, precision="fp32")

temporary = tempfile.TemporaryDirectory()
folder = Path(temporary.name)
repaired.save_pretrained(folder, drop_in=True)

# %%
# Serve it
# --------
# This program never imports sklearn_drift. It runs the folder with transformers, then exports it
# to ONNX with torch, and runs that with ONNX Runtime. It needs ``onnxscript`` and ``onnxruntime``.

SERVER = """
import json, sys
import onnxruntime, torch, transformers

folder, *texts = sys.argv[1:]
tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
inputs = dict(tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False))
stock = model(**inputs).logits.softmax(dim=1)

sample = tokenizer(["Any", "three short", "texts will do"], padding=True, return_tensors="pt")
sample = {name: sample[name] for name in inputs}
shapes = {name: {0: "rows", 1: "tokens"} for name in sample}
path = f"{folder}/model.onnx"
torch.onnx.export(model, (), path, kwargs=sample, dynamic_shapes=shapes, dynamo=True, verbose=False)
session = onnxruntime.InferenceSession(path)
(logits,) = session.run(None, {name: values.numpy() for name, values in inputs.items()})

assert "sklearn_drift" not in sys.modules
print(json.dumps([stock.tolist(), torch.from_numpy(logits).softmax(dim=1).tolist()]))
"""
served = subprocess.run([sys.executable, "-c", SERVER, folder, *probes], capture_output=True)
assert served.returncode == 0, served.stderr.decode()
by_transformers, by_onnx = np.array(json.loads(served.stdout))[:, :, 1]
temporary.cleanup()
after = show_gap("served", by_onnx)

np.testing.assert_allclose(by_transformers, repaired.predict_proba(probes)[:, 1], atol=1e-4)
np.testing.assert_allclose(by_onnx, by_transformers, atol=1e-4)
assert after < 0.7 * before
