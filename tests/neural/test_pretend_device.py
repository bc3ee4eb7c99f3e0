"""Fits on a pretend accelerator, which raises if a tensor is left on the CPU.

The device cannot be unregistered, so this file runs itself as one child process. It enters no
branch that asks for CUDA by name, and is no evidence that CUDA works.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import clone
from torch.utils import backend_registration

from sklearn_drift import GroupDROClassifier, ImageClassifier
from sklearn_drift.datasets import make_biased_nli
from sklearn_drift.neural.images._features import RECENT
from tests.images.toys import save_tiny, stripes
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.toys import toy_neural, uneven, write_toy_bert, write_toy_model

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
DEVICE_FOLDER = ROOT.parent / "shared" / "pretend_device"


@pytest.mark.skipif(not DEVICE_FOLDER.is_dir(), reason="../shared/pretend_device is missing")
@pytest.mark.skipif(
    not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"),
    reason="this torch cannot register a device from Python",
)
def test_another_device_trains_what_the_cpu_does(tmp_path):
    program = f"import pretend, {__name__} as fits; fits.fit_all({str(tmp_path)!r})"
    run = subprocess.run(
        [sys.executable, "-c", program],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(DEVICE_FOLDER), "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr


def fit_all(folder):
    X, y = make_biased_nli(16, random_state=0)
    X, offset = uneven(X), np.random.default_rng(0).normal(size=(16, 3))
    # The CPU draws its dropout in another way, so these have none.
    bert = write_toy_bert(f"{folder}/bert", dropout=0)
    llama = write_toy_model(f"{folder}/llama", "llama")

    def toy(name="BertNLI", model=bert, **params):
        return toy_neural(name, model, **{"batch_size": 8, "lr": 0.003, "device": "cpu"} | params)

    def check(found, expected, atol=1e-4):
        assert {weight.device.type for weight in found.net_.module_.parameters()} == {"pretend"}
        assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=atol)

    for on_cpu, precisions in [
        (toy(), ["fp32", "bf16"]),
        (toy(model=llama, gradient_accumulation_steps=2, batch_size=4), ["fp32"]),
        (toy(freeze_encoder=True), ["fp32"]),
        (toy("ESIM", dropout=0), ["fp32", "bf16"]),
        (toy("DecomposableAttention", dropout=0), ["fp32"]),
    ]:
        on_cpu.fit(X, y, offset=offset)
        for precision in precisions:
            print(on_cpu, precision)
            moved = clone(on_cpu).set_params(device="pretend", precision=precision)
            moved.fit(X, y, offset=offset, X_val=X[:4], y_val=y[:4])
            check(moved, on_cpu, 1e-4 if precision == "fp32" else 0.03)

    on_cpu, moved = (
        GroupDROClassifier(toy(lora=2, device=device), step_size=0.5).fit(
            X, y, attribute=np.arange(16) % 2
        )
        for device in ("cpu", "pretend")
    )
    check(moved.main_, on_cpu.main_)
    assert_allclose(moved.group_weights_, on_cpu.group_weights_, atol=1e-4)
    check(pickle.loads(pickle.dumps(moved)).main_, on_cpu.main_)
    with pytest.warns(UserWarning, match="needs a CPU"):
        check(moved.main_.set_params(predict_precision="int8"), on_cpu.main_)

    images, labels, _ = stripes(8)
    for frozen in (True, False):
        model = ImageClassifier(save_tiny(f"{folder}/vit", "vit"), freeze_encoder=frozen, verbose=0)
        found = []
        for device in ("pretend", "cpu"):
            RECENT.clear()  # or the second device would be given the first one's features
            model.set_params(device=device, max_epochs=2, random_state=0).fit(images, labels)
            found.append(model.predict_proba(images))
        assert_allclose(*found, atol=1e-3)

    half = toy(model=write_toy_bert(f"{folder}/dropout"), device="pretend", precision="fp16")
    unbroken = clone(half).fit(X, y)
    half.set_params(checkpoint_dir=f"{folder}/runs", checkpoint_every=1, callbacks=[Steps()])
    with crash_at(2), pytest.raises(Crash):
        half.fit(X, y)
    with crash_at(None) as steps:
        half.fit(X, y)
    assert steps == [2]
    check(half, unbroken, atol=1e-6)
