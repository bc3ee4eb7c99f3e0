"""What an export writes, what it removes, and what it leaves alone."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from scipy.special import softmax

import sklearn_drift as sd
from sklearn_drift.algorithms._main_model import describe
from tests.neural.test_shipping import LABELS, TEXTS, stock_logits, stock_model
from tests.toys import toy_tokenizer

BESIDE = ["README.md", "LICENSE", "code/serve.py", "calibration.pt"]
STALE = ["pytorch_model.bin", "model-00001-of-00002.safetensors", "tf_model.h5", "onnx/model.onnx"]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def add(folder, names, text="theirs"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def source(tmp_path):
    folder, tokenizer = tmp_path / "source", toy_tokenizer()
    tokenizer(["car", "the car"], truncation=True, max_length=40, padding=True)  # it saves these
    for part in (stock_model(), tokenizer):
        part.save_pretrained(folder)
    add(folder, BESIDE + STALE)
    return folder


@pytest.fixture
def trained(source):
    model = sd.BertNLI.from_pretrained(source, max_epochs=1, lr=0.05, verbose=0)
    return model.fit(TEXTS[:20], LABELS[:20])


@pytest.mark.parametrize("over_the_source", [False, True])
def test_a_drop_in_export_is_the_sources_files_with_new_weights(over_the_source, source, trained):
    before, folder = contents(source), source if over_the_source else source.with_name("new")
    pickle.loads(pickle.dumps(trained)).save_pretrained(folder, drop_in=True)
    after = contents(folder)
    assert after.pop("model.safetensors") != before.pop("model.safetensors")
    assert b"fine-tuned" in after.pop("DEBIASING.md")
    assert after == {name: before[name] for name in before if name not in STALE}
    served = softmax(stock_logits(folder, TEXTS[:9]), axis=1)
    assert_allclose(served[:, ::-1], trained.predict_proba(TEXTS[:9]), atol=1e-5)
    assert (
        len({(folder / name).stat().st_mode for name in ("config.json", "model.safetensors")}) == 1
    )


def test_the_users_files_stay_and_an_older_checkpoints_settings_go(trained, tmp_path):
    mine = ["LICENSE", "README.md", "DEBIASING.md", "model_backup.safetensors", "onnx/notes.txt"]
    add(tmp_path / "out", [*mine, "chat_template.jinja", "modules.json"], "mine")
    trained.save_pretrained(tmp_path / "out", drop_in=True)
    found = contents(tmp_path / "out")
    assert {name for name in found if found[name] == b"mine"} == set(mine)
    assert b"fine-tuned" in found["DEBIASING-2.md"]


def test_a_card_replaces_the_last_one_unless_that_was_edited(source, trained, tmp_path):
    readme = tmp_path / "out" / "README.md"
    sd.BertNLI.from_pretrained(source).save_pretrained(readme.parent)
    readme.write_text(readme.read_text() + "My licence")
    trained.save_pretrained(readme.parent)
    assert readme.read_text().endswith("My licence")
    assert ("as it is" in readme.read_text(), "fine-tuned" in readme.read_text()) == (False, True)
    readme.write_text(edited := readme.read_text().replace("fine-tuned", "tuned by me"))
    trained.save_pretrained(readme.parent)
    assert readme.read_text() == edited
    assert "fine-tuned" in readme.with_name("DEBIASING.md").read_text()


def test_the_card_hides_folders_and_keeps_terms_that_look_like_them(tmp_path):
    terms = sd.TermsOnly(["/r/politics", "./run/me"])
    assert describe(terms) == repr(terms)
    for path in (tmp_path / "vectors.txt", str(tmp_path / "vectors.txt")):
        described = describe(sd.BiasProduct([("terms", terms), ("cbow", sd.CBOW(embeddings=path))]))
        assert "'vectors.txt'" in described
        assert tmp_path.name not in described


def test_an_interrupt_at_any_step_leaves_the_old_folder(source, trained, monkeypatch):
    before, replace, seen = contents(source), os.replace, []

    def interrupted(old, new):
        replace(old, new)
        seen.append((source / "config.json").exists())
        if len(seen) == last:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    for last in (1, 5, 9, 12):  # noqa: B007
        seen.clear()
        with pytest.raises(KeyboardInterrupt):
            trained.save_pretrained(source)
        assert contents(source) == before
    last = 0
    seen.clear()
    trained.save_pretrained(source)
    assert seen == [False] * (len(seen) - 1) + [True]  # a kill leaves no mixture that loads


def test_an_export_that_transformers_would_run_otherwise_replaces_nothing(source, trained):
    before = contents(source)
    trained.net_.module_.model.classifier.register_forward_hook(lambda *args: args[2] + 1)
    with pytest.raises(ValueError, match=r"Nothing was written.*logits differ"):
        trained.save_pretrained(source)
    assert contents(source) == before


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_model_stored_in_format_4_is_still_a_drop_in(tmp_path):
    stored = Path(__file__).parents[1] / "stored/v4/pretrained.pkl"
    model = pickle.loads(stored.read_bytes())
    pickle.loads(pickle.dumps(model)).save_pretrained(tmp_path, drop_in=True)
    labels = transformers.AutoConfig.from_pretrained(tmp_path).id2label
    served = torch.from_numpy(stock_logits(tmp_path, TEXTS[:5])).softmax(dim=1)
    order = np.argsort(list(labels.values()))
    assert_allclose(served[:, order], model.predict_proba(TEXTS[:5]), atol=1e-5)
