import pickle
import signal
import subprocess
import sys
import threading
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from skorch.callbacks import Callback, EarlyStopping, Freezer, Initializer

from sklearn_drift import (
    ConfidenceRegularizedClassifier,
    LearnedMixinClassifier,
    ResidualFitClassifier,
)
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.toys import uneven, weights_of

pytestmark = pytest.mark.slow


@pytest.fixture
def resumable(bert, tmp_path):
    """Six steps an epoch."""
    return bert.set_params(
        max_epochs=3, checkpoint_dir=tmp_path, checkpoint_every=2, callbacks=[Steps()]
    )


def uninterrupted(model):
    return clone(model).set_params(checkpoint_dir=None)


def test_a_killed_process_resumes_to_the_same_weights(resumable, pairs, tmp_path):
    X, y = uneven(pairs[0]), pairs[1]
    clf = ResidualFitClassifier(main=resumable.set_params(random_state=None))
    child = subprocess.run(
        [sys.executable, "-m", "tests.neural.interrupting"],
        input=pickle.dumps((clf, X, y, 9)),
        cwd=Path(__file__).parents[2],
    )
    assert child.returncode == -signal.SIGKILL
    seed = torch.load(max(tmp_path.glob("*/step-*.pt")))["seed"]
    with crash_at(None) as steps:
        resumed = clf.fit(X, y).main_
    whole = clf.set_params(main=uninterrupted(resumable), main__random_state=seed).fit(X, y).main_
    assert steps == list(range(9, 19))
    assert_array_equal(weights_of(resumed), weights_of(whole))
    assert resumed.history_[:, "train_loss"] == whole.history_[:, "train_loss"]


@pytest.mark.parametrize("step", [1, 6, 7, 18])
def test_every_model_resumes_from_any_step(neural, resumable, pairs, step):
    shared = ("max_epochs", "checkpoint_dir", "checkpoint_every", "callbacks")
    neural.set_params(**{name: getattr(resumable, name) for name in shared})
    with crash_at(step), pytest.raises(Crash):
        neural.fit(*pairs)
    assert_array_equal(
        weights_of(neural.fit(*pairs)), weights_of(uninterrupted(neural).fit(*pairs))
    )


def test_early_stopping_and_the_mixin_gate_resume_too(resumable, pairs):
    X, y = pairs
    stopper = EarlyStopping(patience=3, threshold=0.9, load_best=True)
    resumable.set_params(max_epochs=9, callbacks=[stopper, Steps()])
    clf, validation = LearnedMixinClassifier(main=resumable), {"X_val": X, "y_val": y}
    with crash_at(15), pytest.raises(Crash):
        clf.fit(X, y, **validation)
    resumed = clf.fit(X, y, **validation).main_
    whole = clf.set_params(main=uninterrupted(resumable)).fit(X, y, **validation).main_
    assert len(resumed.history_) == 4
    assert resumed.history_[:, "valid_loss"] == whole.history_[:, "valid_loss"]
    assert_array_equal(weights_of(resumed), weights_of(whole))


def test_old_checkpoints_are_pruned_and_a_finished_fit_is_not_repeated(resumable, pairs, tmp_path):
    with crash_at(11), pytest.raises(Crash):
        resumable.fit(*pairs)
    assert len(list(tmp_path.glob("*/step-*.pt"))) == 2
    finished = weights_of(resumable.fit(*pairs))
    assert len(list(tmp_path.glob("*/step-*.pt"))) == 1
    with crash_at(None) as steps:
        assert_array_equal(weights_of(resumable.fit(*pairs)), finished)
    assert steps == []


@pytest.mark.parametrize("step", [3, 7, 9])
def test_what_callbacks_did_to_the_weights_is_kept_and_not_repeated(resumable, pairs, step):
    zeroed = Initializer("*classifier.bias", fn=torch.nn.init.zeros_)
    resumable.set_params(callbacks=[Freezer("*embeddings*"), zeroed, Steps()])
    resumable.set_params(weight_decay=np.float64(0.1), max_epochs=np.int64(2))  # as from a search
    with crash_at(step), pytest.raises(Crash):
        resumable.fit(*pairs)
    with crash_at(None) as steps:
        resumed = weights_of(resumable.fit(*pairs))
    assert steps[0] == step
    assert_array_equal(resumed, weights_of(uninterrupted(resumable).fit(*pairs)))


def scaled(logits, y, offset, extra):
    return torch.nn.functional.cross_entropy(logits, y, reduction="none") * (1 + extra)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("callbacks", [[Freezer(["*.0.*"])], [Freezer(["*.1.*"])]]),
        ("callbacks", [[EarlyStopping("train_loss", patience=n)] for n in np.arange(1, 3)]),
        ("loss", [partial(scaled, extra=1e-8), partial(scaled, extra=2e-8)]),
    ],
)
def test_settings_inside_a_callback_or_a_loss_tell_runs_apart(resumable, pairs, name, values):
    for value in values * 2:
        with warnings.catch_warnings(action="ignore"):
            resumable.set_params(max_epochs=1, **{name: value}).fit(*pairs)
    assert len(list(resumable.checkpoint_dir.iterdir())) == 2


def test_a_teacher_and_its_student_are_two_runs(resumable, pairs):
    ConfidenceRegularizedClassifier(main=resumable).fit(*pairs)
    assert len(list(resumable.checkpoint_dir.iterdir())) == 2


def squared(logits, y, offset):
    return torch.nn.functional.cross_entropy(logits, y, reduction="none") ** 2


@pytest.mark.parametrize(
    ("params", "given", "reason"),
    [
        ({"lr": 0.005}, {}, "lr"),
        ({"random_state": 1}, {}, "seed"),
        ({"loss": squared}, {}, "loss"),
        ({"freeze_encoder": True}, {}, "architecture"),
        ({}, {"offset": np.eye(90, 3) / 100}, "offsets or weights"),
        ({}, {"sample_weight": np.arange(90)}, "offsets or weights"),
        ({}, {"y": np.resize(["contradiction", "entailment", "neutral"], 90)}, "texts or labels"),
        ({}, {"X": [("the car", "the box")] * 90}, "texts or labels"),
    ],
)
def test_another_run_is_named_and_left_alone(resumable, pairs, tmp_path, params, given, reason):
    with crash_at(5), pytest.raises(Crash):
        resumable.fit(*pairs)
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    with crash_at(None) as steps, pytest.warns(UserWarning, match=f"differs in its {reason}"):
        resumable.set_params(**params).fit(**{"X": pairs[0], "y": pairs[1]} | given)
    assert steps[0] == 1
    assert {path: path.read_bytes() for path in before} == before


def test_offsets_that_differ_by_rounding_are_the_same_run(resumable, pairs):
    resumable.fit(*pairs, offset=np.eye(90, 3))
    with crash_at(None) as steps:
        resumable.fit(*pairs, offset=np.eye(90, 3) + 1e-6)
    assert steps == []


def test_the_folds_of_a_search_share_one_folder(resumable, pairs, tmp_path):
    settings = {"cv": 3, "scoring": "neg_log_loss"}
    expected = cross_val_score(uninterrupted(resumable), *pairs, **settings)
    assert_array_equal(cross_val_score(resumable, *pairs, **settings), expected)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("damage", ["cut short", "one byte"])
def test_a_corrupt_checkpoint_is_named_and_never_used(resumable, pairs, tmp_path, damage):
    def corrupt_newest():
        path = max(tmp_path.glob("*/step-*.pt"))
        content = bytearray(path.read_bytes())
        weights = torch.load(path)["module"]["model.classifier.weight"].numpy().tobytes()
        content[content.index(weights)] ^= 1
        path.write_bytes(content[:999] if damage == "cut short" else content)
        return path.name

    with crash_at(5), pytest.raises(Crash):
        resumable.fit(*pairs)
    with pytest.warns(UserWarning, match=f"{corrupt_newest()} is corrupt"):
        resumable.fit(*pairs)
    assert_array_equal(weights_of(resumable), weights_of(uninterrupted(resumable).fit(*pairs)))
    with pytest.raises(ValueError, match=f"{corrupt_newest()} is corrupt"):
        resumable.fit(*pairs)


def test_a_full_disk_leaves_the_last_checkpoint_whole(resumable, pairs, tmp_path, monkeypatch):
    with crash_at(5), pytest.raises(Crash):
        resumable.fit(*pairs)
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}

    def full_disk(state, file):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(torch, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        resumable.fit(*pairs)
    assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == before


def test_a_newer_format_is_refused(resumable, pairs, tmp_path):
    resumable.fit(*pairs)
    (path,) = tmp_path.glob("*/step-*.pt")
    torch.save(torch.load(path) | {"format_version": 99}, path)
    with pytest.raises(ValueError, match="Upgrade sklearn_drift"):
        resumable.fit(*pairs)


def holding(parts):
    return lambda name: any(part in name for part in parts)


class Scale(Callback):
    def __init__(self, factors):
        self.factors = factors

    def on_train_begin(self, net, **kwargs):
        net.module_.model.classifier.weight.data *= self.factors["head"]


@pytest.mark.parametrize(
    "callbacks",
    [
        [
            Freezer(lambda name: "pooler" in name),
            Freezer(lambda name: "query" in name),
        ],
        [Freezer(holding({"pooler"})), Freezer(holding({"query"}))],
        [Scale({"head": 1}), Scale({"head": 2})],
    ],
    ids=["code", "closure", "dict"],
)
@pytest.mark.filterwarnings("ignore:Training starts afresh")
def test_what_a_callback_does_tells_runs_apart(resumable, pairs, callbacks):
    for callback in callbacks * 2:
        found = weights_of(resumable.set_params(max_epochs=1, callbacks=[callback]).fit(*pairs))
        assert_array_equal(found, weights_of(uninterrupted(resumable).fit(*pairs)))
    assert len(list(resumable.checkpoint_dir.iterdir())) == 2


LIMIT = 5


class OutOfTime(Callback):
    def on_batch_end(self, net, **kwargs):
        self.check(net.step_)

    def check(self, step):
        if step == LIMIT:
            raise TimeoutError


def test_a_changed_variable_is_named_and_the_remedy_resumes(resumable, pairs, monkeypatch):
    with pytest.raises(TimeoutError):
        resumable.set_params(callbacks=[Steps(), OutOfTime()]).fit(*pairs)
    (record,) = resumable.checkpoint_dir.glob("*/run.json")
    monkeypatch.setitem(globals(), "LIMIT", 99)
    with pytest.raises(UserWarning, match=r"callbacks' code or variables.*delete its run.json"):
        resumable.fit(*pairs)  # warnings are errors here
    record.unlink()
    with crash_at(None) as steps, pytest.warns(UserWarning, match="does not record"):
        resumable.fit(*pairs)
    assert steps[0] == 5


def test_unidentified_code_resumes_with_a_warning_but_is_never_reused(resumable, pairs):
    resumable.set_params(callbacks=[Scale({"head": 1, "lock": threading.Lock()}), Steps()])
    with crash_at(5), pytest.raises(Crash):
        resumable.fit(*pairs)
    for first_step, message in [(5, "Resuming.*cannot be pickled"), (1, "starts afresh")]:
        with crash_at(None) as steps, pytest.warns(UserWarning, match=message):
            resumable.fit(*pairs)
        assert steps[0] == first_step


def test_of_two_unrecorded_runs_that_look_alike_neither_is_picked(resumable, pairs, tmp_path):
    for factor in (1, 2):
        with crash_at(3), pytest.raises(Crash), warnings.catch_warnings(action="ignore"):
            resumable.set_params(callbacks=[Scale({"head": factor}), Steps()]).fit(*pairs)
    for record in tmp_path.glob("*/run.json"):
        record.unlink()
        record.parent.rename(f"{record.parent}-old")
    with crash_at(None) as steps, pytest.warns(UserWarning, match="2 run.*cannot be checked"):
        resumable.fit(*pairs)
    assert steps[0] == 1
