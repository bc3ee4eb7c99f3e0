import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from sklearn.base import clone
from skorch.callbacks import Callback

from sklearn_drift import DriftTrainer, GroupDROClassifier, ImageClassifier
from sklearn_drift.neural.images._features import RECENT
from sklearn_drift.neural.training._weights import norm
from tests.images.toys import save_tiny, stripes
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.toys import stock_proba, uneven, write_toy_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize(("precision", "atol"), [("fp32", 1e-3), ("auto", 0.03), ("fp16", 0.03)])
def test_the_gpu_trains_what_the_cpu_does(neural, toy_bert_without_dropout, pairs, precision, atol):
    X, y = uneven(pairs[0]), pairs[1]
    offset = np.random.default_rng(0).normal(size=(len(y), 3))
    no_dropout = {"model": toy_bert_without_dropout} if hasattr(neural, "model") else {"dropout": 0}
    on_cpu = (
        clone(neural.set_params(**no_dropout)).set_params(device="cpu").fit(X, y, offset=offset)
    )
    on_gpu = neural.set_params(precision=precision).fit(X, y, offset=offset)
    assert next(on_gpu.net_.module_.parameters()).is_cuda
    assert_allclose(on_gpu.predict_proba(X), on_cpu.predict_proba(X), atol=atol)


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_a_step_does_not_wait_for_the_gpu(bert, pairs):
    checked = []

    class ForbidWaiting(Callback):
        def on_batch_begin(self, net, **kwargs):
            torch.cuda.set_sync_debug_mode("error" if net.step_ else "default")

        def on_batch_end(self, net, **kwargs):
            checked.append(torch.cuda.get_sync_debug_mode())
            torch.cuda.set_sync_debug_mode("default")

    try:
        bert.set_params(callbacks=[ForbidWaiting()]).fit(uneven(pairs[0]), pairs[1])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert checked == [0, 2, 2, 2, 2, 2]


def test_a_gpu_fit_resumes_and_leaves_the_generator_alone(bert, pairs, tmp_path):
    before = torch.cuda.get_rng_state()
    expected = clone(bert).set_params(precision="fp16").fit(*pairs).predict_proba(pairs[0])
    bert.set_params(precision="fp16", checkpoint_dir=tmp_path, checkpoint_every=2)
    with crash_at(5), pytest.raises(Crash):
        bert.set_params(callbacks=[Steps()]).fit(*pairs)
    assert_allclose(bert.fit(*pairs).predict_proba(pairs[0]), expected, atol=1e-3)
    assert torch.equal(torch.cuda.get_rng_state(), before)


@pytest.mark.parametrize("model_type", ["bert", "roberta", "distilbert", "electra", "gpt2"])
def test_each_path_predicts_what_stock_does_on_the_cpu(model_type, bert, pairs, tmp_path):
    X = uneven(pairs[0])[:12]
    bert.set_params(model=write_toy_model(tmp_path / "start", model_type)).fit(*pairs)
    bert.save_pretrained(tmp_path)
    assert bert.precision_ in ("bf16", "fp16")
    assert_allclose(bert.predict_proba(X), stock_proba(tmp_path, X), atol=1e-4)
    if bert.precision_ == "bf16":
        rounded = bert.set_params(predict_precision="bf16").predict_proba(X)
        assert_allclose(rounded, stock_proba(tmp_path, X), atol=0.03)
    with pytest.warns(UserWarning, match=f"predicts in {bert.precision_} instead"):
        rounded = bert.set_params(predict_precision="int8").predict_proba(X)
    assert_allclose(rounded, stock_proba(tmp_path, X), atol=0.03)


def test_the_norm_takes_more_values_than_cudas_dot_does():
    if torch.cuda.mem_get_info()[0] < 10e9:
        pytest.skip("needs 10 GB of free GPU memory")
    values = torch.ones(2**31 + 2**20, device="cuda")
    assert norm(values).item() == pytest.approx(len(values) ** 0.5, rel=1e-4)


def test_a_gpu_model_loads_where_there_is_none(neural, pairs):
    neural.set_params(device="cuda").fit(*pairs)
    program = (
        "import pickle, sys; m, X = pickle.load(sys.stdin.buffer); print(*m.predict_proba(X)[0])"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program],
        input=pickle.dumps((neural, pairs[0])),
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert_allclose(list(map(float, printed.split())), neural.predict_proba(pairs[0])[0], atol=1e-3)


def test_group_dro_with_adapters_trains_what_the_cpu_does(bert, toy_bert_without_dropout, pairs):
    pytest.importorskip("peft")
    bert.set_params(model=toy_bert_without_dropout, lora=2, precision="fp32")
    on_cpu, on_gpu = (
        GroupDROClassifier(clone(bert).set_params(device=device), step_size=0.5)
        for device in ("cpu", "cuda")
    )
    for clf in (on_cpu, on_gpu):
        clf.fit(*pairs, attribute=np.arange(90) % 2)
    assert_allclose(on_gpu.group_weights_, on_cpu.group_weights_, atol=1e-3)
    assert_allclose(on_gpu.predict_proba(pairs[0]), on_cpu.predict_proba(pairs[0]), atol=1e-3)


@pytest.mark.filterwarnings("ignore:Was asked to gather")  # on a machine with several GPUs
def test_the_trainer_takes_offsets_in_half_precision(toy_bert, tmp_path):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(toy_bert)
    rows = [{"input_ids": [2, 5 + n % 9, 3], "label": 0, "offset": [-9.0, 0]} for n in range(64)]
    half = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    arguments = transformers.TrainingArguments(tmp_path, report_to="none", **{half: True})
    assert DriftTrainer(model, arguments, train_dataset=rows).train().training_loss > 5


@pytest.mark.parametrize("kind", ["resnet", "vit"])
@pytest.mark.parametrize("frozen", [True, False])
def test_the_gpu_trains_images_as_the_cpu_does(kind, frozen, tmp_path):
    (X, y, _), found = stripes(64), []
    model = ImageClassifier(save_tiny(tmp_path, kind), freeze_encoder=frozen, random_state=0)
    for device in ("cpu", "cuda"):
        RECENT.clear()
        found.append(model.set_params(device=device, max_epochs=2).fit(X, y).predict_proba(X))
    assert_allclose(*found, atol=0.03)
    model.save_pretrained(tmp_path / "export")
