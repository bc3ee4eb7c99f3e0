import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import peft
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skorch.callbacks import Callback, EarlyStopping
from transformers.models.auto.image_processing_auto import AutoImageProcessor

import sklearn_drift as sd
from sklearn_drift.exceptions import BiasModelWarning
from sklearn_drift.inspection import compare_models, find_shortcuts, probe_model
from sklearn_drift.neural.images._features import RECENT

from .toys import encoded, save_tiny, stock_proba, stripes, written

X, y, tinted = stripes(400, agreement=0.9)
X_fair, y_fair, tinted_fair = stripes(300, seed=1)
FRAME, FAIR = (
    pd.DataFrame({"image": list(map(encoded, images)), "tint": tint})
    for images, tint in ((X, tinted), (X_fair, tinted_fair))
)
TINT = sd.ColumnsOnly("tint")


def lean(model, **params):
    """How much more often it says 1 of tinted images, where the tint says nothing."""
    said = model.predict(FAIR, **params)
    return said[tinted_fair].mean() - said[~tinted_fair].mean()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["resnet", "vit"])
@pytest.mark.parametrize(
    "settings",
    [{}, {"freeze_encoder": False}, {"freeze_encoder": False, "lora": 2}],
    ids=["frozen", "whole", "lora"],
)
def test_the_export_and_the_pickle_predict_as_the_model_does(kind, settings, tmp_path):
    source = save_tiny(tmp_path / "source", kind)
    model = sd.ImageClassifier(source, max_epochs=1, lr=3e-3, verbose=0, **settings)
    if kind == "resnet" and model.lora:
        with pytest.raises(ValueError, match="Name its convolutions"):
            model.fit(X, y)
        model.set_params(lora=peft.LoraConfig(r=2, target_modules=["convolution"]))
    proba = model.fit(X[:64], y[:64]).predict_proba(X[:8])
    model.save_pretrained(tmp_path / "out")
    assert np.ptp(proba[:, 0]) > 1e-3
    assert_allclose(stock_proba(tmp_path / "out", X[:8]), proba, atol=1e-4)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(X[:8]), proba, atol=1e-5)
    assert "image-classification" in (tmp_path / "out" / "README.md").read_text()
    before = transformers.AutoModel.from_pretrained(source).state_dict()
    after = model.net_.module_.model.base_model.state_dict()
    changed = [name for name in after if not torch.equal(after[name], before[name])]
    assert bool(changed) == bool(settings)
    assert not [name for name in changed if "running" in name]  # batch norm's statistics


@pytest.mark.slow
def test_a_real_checkpoint_is_copied_with_its_two_cranes_and_drops_in(tmp_path):
    model = sd.ImageClassifier.from_pretrained("microsoft/resnet-18")
    expected = stock_proba("microsoft/resnet-18", X[:2])
    crane = model.classes_.tolist().index("crane (517)")
    assert_allclose(model.predict_proba(X[:2])[:, crane], expected[:, 517], rtol=1e-3)
    model.save_pretrained(tmp_path, drop_in=True)
    assert_allclose(stock_proba(tmp_path, X[:2]), expected, atol=1e-6)


def test_a_model_in_memory_a_pipeline_and_a_folder_are_one_source(tmp_path):
    folder = save_tiny(tmp_path, labels=["well", "ill"])
    classify = transformers.pipeline("image-classification", folder)
    for source in ([folder], [classify], [classify.model, classify.image_processor]):
        model = sd.ImageClassifier.from_pretrained(*source)
        assert model.classes_.tolist() == ["ill", "well"]
        assert_allclose(model.predict_proba(X[:4])[:, ::-1], stock_proba(folder, X[:4]), atol=1e-5)
    with pytest.raises(ValueError, match="image_processor too"):
        sd.ImageClassifier.from_pretrained(classify.model)
    with pytest.raises(ValueError, match=r"reads images\. Use ImageClassifier"):
        sd.BertNLI.from_pretrained(folder)
    with pytest.raises(ValueError, match=r"reads texts\. Use BertNLI"):
        sd.ImageClassifier("google/bert_uncased_L-2_H-128_A-2").fit(X, y)


def test_training_starts_from_a_kept_head(tmp_path):
    folder = save_tiny(tmp_path, labels=["a", "b"])
    model = sd.ImageClassifier(folder, lr=1e-12, max_epochs=1, verbose=0)
    proba = model.fit(X, np.array(["a", "b"])[y]).predict_proba(X[:4])
    assert_allclose(proba, stock_proba(folder, X[:4]), atol=1e-5)


def test_image_size_reaches_the_export_or_is_refused(model, tmp_path):
    mixed = [Image.fromarray(each).resize((20 + n, 60 - n)) for n, each in enumerate(X[:20])]
    model.set_params(image_size=48).fit(mixed, y[:20]).save_pretrained(tmp_path / "out")
    processor = AutoImageProcessor.from_pretrained(tmp_path / "out")
    assert processor(mixed[0], return_tensors="pt")["pixel_values"].shape == (1, 3, 48, 48)
    with pytest.raises(ValueError, match="cannot be used with image_size=48"):
        model.set_params(model=save_tiny(tmp_path / "vit", "vit")).fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("kind", ["convnext", "dinov2", "resnet", "swin", "vit"])
def test_half_precision_trains_as_single_does(kind, precision, tmp_path):
    settings = {
        "convnext": {"hidden_sizes": [8, 16], "depths": [1, 1], "num_stages": 2},
        "dinov2": {"hidden_size": 24, "num_hidden_layers": 1, "image_size": 32, "patch_size": 8},
        "swin": {"embed_dim": 12, "depths": [1], "num_heads": [2], "window_size": 4},
    }
    source = save_tiny(tmp_path, kind, **settings.get(kind, {}))
    model = sd.ImageClassifier(source, freeze_encoder=False, max_epochs=1, lr=1e-4, verbose=0)
    single, half = (
        clone(model).set_params(precision=each, random_state=0).fit(X[:8], y[:8])
        for each in ("fp32", precision)
    )
    half.set_params(predict_precision="bf16")
    assert_allclose(half.predict_proba(X[:4]), single.predict_proba(X[:4]), atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    "algorithm",
    [
        lambda main: sd.ResidualFitClassifier(TINT, main),
        lambda main: sd.ResidualFitClassifier(TINT, main, plain_weight=0.05),
        lambda main: sd.ReweightClassifier(TINT, main, weighting="inverse"),
        lambda main: sd.LearnedMixinClassifier(TINT, main),
        lambda main: sd.ConfidenceRegularizedClassifier(TINT, main),
        lambda main: sd.SubtractBiasClassifier(TINT, main),
        lambda main: sd.JustTrainTwiceClassifier(main=main),
        lambda main: sd.DebiasSearchCV(TINT, main, verbose=0),
    ],
)
def test_each_algorithm_lessens_the_lean(algorithm, model):
    plain = lean(clone(model).fit(FRAME, y))
    assert plain > 0.3
    assert lean(algorithm(model).fit(FRAME, y)) < plain - 0.05


@pytest.mark.slow
def test_so_do_those_that_take_an_attribute(model, tmp_path):
    plain = clone(model).fit(FRAME, y)
    plain.save_pretrained(tmp_path)
    images, labels, tint = stripes(200, seed=2)
    fitted = [sd.GroupDROClassifier(model).fit(FRAME, y, attribute=tinted)]
    fitted += [
        sd.LastLayerClassifier(e).fit(images, labels, attribute=tint) for e in (plain, tmp_path)
    ]
    assert max(abs(lean(each)) for each in fitted) < lean(plain) - 0.1


def test_removing_rows_is_training_on_the_others(model):
    removed = sd.RemoveBiasedClassifier(TINT, model, threshold=0.5)
    with pytest.warns(BiasModelWarning):
        removed.fit(FRAME, y)
    alone = model.fit(X[tinted != y], y[tinted != y])
    assert_allclose(removed.predict_proba(FAIR), alone.predict_proba(FAIR), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"freeze_encoder": False, "lr": 3e-3, "max_epochs": 6}])
def test_a_distilled_subtraction_needs_no_bias_model(settings, model, tmp_path):
    teacher = sd.SubtractBiasClassifier(TINT, FrozenEstimator(model.fit(FRAME, y)), strength=1)
    student = teacher.fit(FRAME, y).distill(FRAME, **settings)
    assert student.distillation_["learned"] > 0.8
    student.save_pretrained(tmp_path)
    agreement = stock_proba(tmp_path, X_fair).argmax(axis=1) == teacher.predict(FAIR)
    assert agreement.mean() > 0.8


@pytest.mark.slow
def test_the_last_layer_of_bare_embeddings_is_the_one_that_the_model_gets(model):
    model.fit(X, y)
    vectors = model._outputs(X_fair, hidden=True)
    bare = sd.LastLayerClassifier().fit(vectors, y_fair, attribute=tinted_fair)
    whole = sd.LastLayerClassifier(model).fit(X_fair, y_fair, attribute=tinted_fair)
    assert_allclose(bare.predict_proba(vectors), whole.predict_proba(X_fair), atol=1e-3)
    assert_array_equal(pickle.loads(pickle.dumps(bare)).predict(vectors), bare.predict(vectors))


@pytest.mark.slow
def test_a_frozen_encoder_runs_once_for_each_image_and_a_batch_at_a_time(model, batches, tmp_path):
    paths = written(X[:300], tmp_path)
    model.set_params(image_size=40).fit(paths[:200], y[:200])
    found = find_shortcuts(model, paths[200:], y[200:300], encoder=model, verbose=0)
    search = sd.DebiasSearchCV(found.bias(0), model, verbose=0).fit(paths, y[:300])
    compare_models(
        {"plain": model, "fixed": search.best_estimator_},
        paths,
        y[:300],
        cv=2,
        seeds=[0],
        verbose=0,
    )
    digests = [digest for batch in batches for digest in batch]
    assert len(digests) == len(set(digests)) == 300 + 2  # and two probes
    assert max(map(len, batches)) <= model.batch_size


@pytest.mark.slow
def test_memory_serves_another_process_and_never_a_file_that_has_changed(model, batches, tmp_path):
    paths = written(X[:60], tmp_path)
    model.set_params(memory=str(tmp_path / "features"))
    cached = sd.SubtractBiasClassifier(sd.ColumnsOnly([0]), model, strength=0, memory=str(tmp_path))
    first = cached.fit(paths, y[:60], X_bias=tinted[:60]).main_.predict_proba(paths)
    RECENT.clear(), batches.clear()
    assert_array_equal(clone(model).fit(paths, y[:60]).predict_proba(paths), first)
    assert not batches
    written(X[60:120], tmp_path)
    cached.fit(paths, y[:60], X_bias=tinted[:60])
    expected = clone(model).set_params(memory=None).fit(X[60:120], y[:60]).predict_proba(X[60:120])
    assert_allclose(cached.predict_proba(paths, X_bias=tinted[:60]), expected, atol=1e-4)


def test_features_are_not_shared_with_other_weights_or_sizes(model, tmp_path):
    features = [
        clone(model).set_params(**settings).fit(X[:8], y[:8])._outputs(X[:2], hidden=True)
        for settings in ({}, {"image_size": 40}, {"model": save_tiny(tmp_path, seed=1)})
    ]
    next(model.fit(X[:8], y[:8]).net_.module_.model.parameters()).mul_(2)
    features.append(model._outputs(X[:2], hidden=True))
    assert len({each.tobytes() for each in features}) == 4


class Interrupt(Callback):
    at = None

    def on_batch_end(self, net, **kwargs):
        if net.step_ == Interrupt.at:
            raise KeyboardInterrupt


@pytest.mark.slow
@pytest.mark.parametrize("frozen", [True, False])
def test_a_stopped_fit_resumes_to_the_same_model(frozen, model, tmp_path, monkeypatch, capsys):
    model.set_params(freeze_encoder=frozen, max_epochs=2, callbacks=[Interrupt()], batch_size=16)
    expected = clone(model).fit(X[:64], y[:64]).predict_proba(X[:8])
    model.set_params(checkpoint_dir=tmp_path, checkpoint_every=1, verbose=1)
    monkeypatch.setattr(Interrupt, "at", 6)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:64], y[:64])
    monkeypatch.undo()
    for step in (5, 8):
        assert_allclose(model.fit(X[:64], y[:64]).predict_proba(X[:8]), expected, atol=1e-5)
        assert f"Resuming from step {step}" in capsys.readouterr().out


def test_accumulation_changes_nothing_even_with_batch_norm(model):
    model.set_params(freeze_encoder=False, max_epochs=1, lr=1e-3)
    whole = clone(model).fit(X[:64], y[:64]).predict_proba(X[:8])
    model.set_params(batch_size=8, gradient_accumulation_steps=4).fit(X[:64], y[:64])
    assert_allclose(model.predict_proba(X[:8]), whole, atol=1e-3)


@pytest.mark.slow
def test_long_training_reaches_scikit_learns_weighted_regression(model):
    weight = np.where(tinted == y, 1, 5.0)
    model.set_params(max_epochs=400, batch_size=400, lr=0.1, weight_decay=0).fit(X, y, weight)
    features = model._outputs(X, hidden=True)
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    exact = LogisticRegression(C=100, max_iter=5000).fit(features, y, weight)
    assert np.mean(exact.predict(features) == model.predict(X)) > 0.97


@pytest.mark.slow
def test_it_works_with_labels_validation_a_pipeline_a_search_and_threads(model):
    labels = pd.DataFrame({"rows": y, "tint": 1 * tinted})
    assert np.mean(clone(model).fit(X, labels).predict(X)[:, 1] == tinted) > 0.95
    stopping = clone(model).set_params(callbacks=[EarlyStopping(load_best=True)])
    stopping.fit(X, y, X_val=FAIR, y_val=y_fair)
    best = min(stopping.history_, key=lambda epoch: epoch["valid_loss"])
    assert stopping.score(FAIR, y_fair) == pytest.approx(best["valid_acc"], abs=0.01)

    flipped = make_pipeline(FunctionTransformer(np.flip, kw_args={"axis": 2}), model)
    search = GridSearchCV(
        flipped, {"imageclassifier__lr": [1e-9, 1e-2]}, cv=2, scoring="neg_log_loss"
    )
    assert search.fit(X, y).best_index_ == 1
    RECENT.clear()
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(search.predict_proba, np.split(X_fair, 6)))
    RECENT.clear()
    assert_allclose(np.concatenate(parts), search.predict_proba(X_fair), atol=1e-4)
    assert search.predict_proba(X[:0]).shape == (0, 2)


@pytest.mark.slow
def test_a_blind_search_needs_no_eraser_for_a_column_that_the_model_never_reads(model, tmp_path):
    search = sd.DebiasSearchCV(TINT, model, blind=True, verbose=0).fit(FRAME, y)
    assert "reads only the images" in search.results_.loc["erase", "skipped"]
    search.save_pretrained(tmp_path)
    assert_allclose(stock_proba(tmp_path, X[:4]), search.predict_proba(X[:4]), atol=1e-4)
    apart = search.set_params(bias=sd.ColumnsOnly([0])).fit(list(X), y, X_bias=tinted)
    assert lean(apart) < lean(model.fit(X, y)) - 0.1


def test_what_would_be_misread_is_refused(model, tmp_path):
    with pytest.raises(ValueError, match="of one image"):
        model.fit(X, y).predict(X[0])
    with pytest.raises(ValueError, match="no column of texts"):
        probe_model(model, list(map(str, written(X[:9], tmp_path))))
    with pytest.raises(ValueError, match="is for texts"):
        model.set_params(predict_precision="int8").fit(X, y)
