import base64
import io
import pickle
import re
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.special import expit
from sklearn.base import clone

import sklearn_drift as sd
from benchmarks.common.embeddings import embedded, trained_at
from benchmarks.experiments.cluster_alarms import one_run
from sklearn_drift.inspection import audit_bias, find_shortcuts

from .toys import encoded, save_tiny, stripes, written

X, y, site = embedded(1000, 0.5, seed=0)
MODEL = trained_at(0.9, seed=0)
PROBA = MODEL.predict_proba(X)


def find(*arguments, **settings):
    return find_shortcuts(*arguments, **{"verbose": 0} | settings)


def overlap(found, rows, truth):
    return abs(np.corrcoef(found.slices(rows, 0).iloc[:, 0], truth)[0, 1])


def leaning(labels, cue, seed=0):
    logits = 2 * labels + 3 * cue - 2.5 + np.random.default_rng(seed).normal(size=len(labels))
    return expit(np.c_[-logits, logits])


def test_the_site_is_one_suspect_with_the_pull_of_its_rows():
    found = find(MODEL, X, y, kinds="embedding")
    (first,) = found.summary.itertuples()  # its halves and its mirror image are merged into it
    members = found.slices(X, 0).iloc[:, 0]
    scores = PROBA[:, first.toward]
    assert (first.kind, first.where, first.harmful) == ("cluster", "embedding", True)
    assert first.n_rows == members.sum()
    assert first.pull == pytest.approx(scores[members].mean() - scores[~members].mean(), 1e-4)
    assert found.columns.loc["embedding", "pull"] >= 0.8 * first.pull
    new = embedded(500, 0.5, seed=1)
    assert overlap(pickle.loads(pickle.dumps(found)), new.X, new.site) > 0.95


@pytest.mark.slow
def test_its_bias_model_removes_the_site_as_the_site_itself_does():
    bias = find(MODEL, X, y, kinds="embedding").bias(0)
    train, main = embedded(3000, 0.9, seed=2), sd.OffsetLogisticRegression()
    search = sd.DebiasSearchCV(bias, main, verbose=0).fit(train.X, train.y)
    known = sd.ResidualFitClassifier(sd.ColumnsOnly([0]), main)
    known.fit(train.X, train.y, X_bias=train.site)
    assert search.score(X, y) == pytest.approx(known.score(X, y), abs=0.025)
    assert search.score(X, y) > MODEL.score(X, y) + 0.03
    assert "names no terms or columns" in search.results_.loc["erase", "skipped"]
    with pytest.raises(ValueError, match="of 64 numbers, and these have 60"):
        clone(bias).fit(X[:, :60], y)


@pytest.mark.slow
def test_every_form_of_embeddings_gives_the_same_suspects():
    expected = find(PROBA, X, y, kinds="embedding")
    other = np.arange(len(y)) % 2
    forms = [
        (pd.DataFrame(X), "embedding"),
        (X.tolist(), "embedding"),
        (pd.Series(list(X)), None),
        (pd.DataFrame({"vector": list(X), "other": other}), None),
        (pl.DataFrame({"vector": X.tolist(), "other": other}), {"vector": "embedding"}),
    ]
    for rows, kinds in forms:
        found = find(PROBA, rows, y, kinds=kinds)
        assert_allclose(found.summary["pull"], expected.summary["pull"])
        assert_array_equal(found.slices(rows), expected.slices(X))


def test_a_column_that_holds_the_site_names_the_suspect():
    found = find(PROBA, pd.DataFrame({"vector": list(X), "site": site}), y)
    assert found.summary["where"].tolist() == ["site"]
    assert "Nearly the same rows have: cluster" in found._repr_html_()


@pytest.mark.slow
@pytest.mark.parametrize("agreement", [0.5, 0.9])
@pytest.mark.parametrize("class_gap", [2.5, 12])
def test_a_cluster_that_is_a_class_does_not_lead(class_gap, agreement):
    vectors, labels, sites = embedded(1000, agreement, 0, class_gap)
    found = find(leaning(labels, sites), vectors, labels, kinds="embedding")
    assert overlap(found, vectors, sites) > 0.9


def test_a_shortcut_that_always_holds_gets_no_all_clear():
    vectors, labels, sites = embedded(600, 1, seed=0)
    found = find(leaning(labels, sites), vectors, labels, kinds="embedding")
    assert "add rows that go against it" in repr(found)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["errors at random", "a fair model"])
def test_false_alarms_are_rare(case):
    assert sum(one_run(case, 300, seed)[0] for seed in range(20)) <= 1


def test_a_cluster_of_errors_is_found():
    hard = (site == 1) & (np.random.default_rng(0).random(len(y)) < 0.5)
    found = find(y ^ hard, X, y, kinds="embedding")
    assert found.summary.loc[0, "harmful"]
    assert overlap(found, X, site) > 0.9


def test_numbers_several_labels_groups_and_no_labels_are_searched():
    amount = np.random.default_rng(0).normal(size=len(y))
    labels = np.c_[y, amount > 0]
    given = [
        (amount + 2 * site, amount, {}),
        (np.c_[PROBA[:, 1], expit(3 * amount)], labels, {}),
        (PROBA, y, {"groups": np.arange(len(y)) // 4}),
        (leaning(0 * y, site), None, {}),
    ]
    for predictions, gold, settings in given:
        assert overlap(find(predictions, X, gold, kinds="embedding", **settings), X, site) > 0.9


def test_embeddings_with_no_structure_or_few_rows_give_no_suspect():
    assert find(PROBA, np.ones_like(X), y, kinds="embedding").summary.empty
    assert find(PROBA[:3], X[:3], y[:3], kinds="embedding").summary.empty


def test_what_is_no_embedding_is_refused():
    with pytest.raises(ValueError, match=r'384 columns.*kinds="embedding"'):
        find(PROBA, np.tile(X, 6), y)
    for bad in (None, X[7, :5], np.full(64, np.nan), ["a"] * 64):
        with pytest.raises(ValueError, match="Row 7 of X, column 'v'"):
            find(pytest.fail, pd.DataFrame({"v": [*X[:7], bad, *X[8:]]}), y, kinds="embedding")


def test_the_audit_measures_the_clusters_of_embeddings():
    vectors, labels, sites = embedded(1000, 0.9, 0, class_gap=0)
    audit = audit_bias(vectors, labels, kinds="embedding")
    accuracy = audit.summary.loc["embedding: clusters", "accuracy"]
    assert accuracy == pytest.approx(np.mean(sites == labels), abs=0.01)
    assert audit.cues.groupby("label")["rate"].first().between(0.85, 0.95).all()


IMAGES, LABELS, TINTED = stripes(400)
CUE = np.random.default_rng(1).random(400) < 0.4
CHANGES = {
    "brightness": lambda image: image // 2,
    "colour": lambda image: image[:, :, ::-1] * np.uint8([1, 1, 0]) + np.uint8([0, 0, 250]),
    "size": lambda image: image.repeat(2, axis=0).repeat(2, axis=1),
    "shape": lambda image: image.reshape(16, 64, 3),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", CHANGES)
def test_a_simple_property_is_called_by_its_name(kind, encoder):
    images = [CHANGES[kind](each) if cue else each for each, cue in zip(IMAGES, CUE, strict=True)]
    found = find(leaning(LABELS, CUE), images, LABELS, encoder=encoder)
    allowed = {kind, "brightness"} if kind == "colour" else {kind}
    assert found.summary.loc[0, "kind"] in allowed
    assert overlap(found, images, CUE) > 0.85
    assert found.bias(0).fit(images, CUE).score(list(map(encoded, images)), CUE) > 0.93
    audit = audit_bias(images, CUE, encoder=None).summary
    assert audit.loc[f"image: {kind}", "auc"] > 0.99


def marked(images, cue):
    """Coarse bars, which leave brightness and colour as they are."""
    bars = 60 * np.resize([1] * 4 + [-1] * 4, images.shape[2])[:, None]
    grey = images[:, :, :, 1:2].repeat(3, axis=3)
    return np.uint8((grey + bars * cue[:, None, None, None]).clip(0, 255))


@pytest.mark.slow
def test_the_page_shows_a_cluster_in_thumbnails_and_stands_alone(encoder, tmp_path):
    images, names = marked(IMAGES, CUE), np.array(["<b>well</b>", "ill"])
    frame = pd.DataFrame({"file": written(images, tmp_path)})
    proba = pd.DataFrame(leaning(LABELS, CUE), columns=names)
    found = find(proba, frame, names[LABELS], encoder=encoder)
    assert found.summary.loc[0, "kind"] == "cluster"
    assert overlap(found, images, CUE) > 0.95
    members = found.slices(frame, 0).iloc[:, 0]
    stored = pickle.dumps(found)
    for path in frame["file"]:
        path.unlink()
    pickle.loads(stored).to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<b>" not in page
    assert str(tmp_path) not in page
    shown = re.findall(r'src="data:image/jpeg;base64,([^"]+)" alt="Row (\d+)"', page)[:18]
    for data, row in shown:
        thumbnail = np.asarray(Image.open(io.BytesIO(base64.b64decode(data))), float)
        assert np.corrcoef(thumbnail.ravel(), images[int(row)].ravel())[0, 1] > 0.9
    typical, outside, errors = np.reshape([int(row) for _, row in shown], (3, 6))
    assert members[typical].all()
    assert not members[outside].any()
    assert LABELS[typical].tolist() == LABELS[outside].tolist()
    assert LABELS[typical].sum() == 3
    assert_array_equal(errors, found.examples(0).index[:6])


def test_the_largest_page_is_under_5_megabytes():
    from sklearn_drift._images import Picture
    from sklearn_drift.inspection.finding._gallery import _IN_A_STRIP
    from sklearn_drift.inspection.finding._search import _MOST_BY_PULL, _MOST_HARMFUL

    noise = np.random.default_rng(0).integers(256, size=(120, 120, 3))
    n_thumbnails = (_MOST_BY_PULL + _MOST_HARMFUL) * 3 * _IN_A_STRIP
    assert n_thumbnails * len(base64.b64encode(Picture(noise).thumbnail())) < 4.5e6


@pytest.mark.slow
def test_clusters_refuse_an_encoder_that_has_changed(encoder, tmp_path):
    images, folder = marked(IMAGES, CUE), shutil.copytree(encoder, tmp_path / "encoder")
    found = find(leaning(LABELS, CUE), images, LABELS, encoder=folder)
    save_tiny(folder, seed=1)
    with pytest.raises(ValueError, match="has changed since the clusters were found"):
        found.slices(images)


def test_what_was_not_searched_is_said(tmp_path):
    proba = leaning(LABELS, CUE)
    assert "only brightness, colour, size and shape" in repr(find(proba, IMAGES, encoder=None))
    with pytest.raises(ValueError, match="encoder of images cannot be loaded"):
        find(proba, IMAGES, encoder=tmp_path)
    with pytest.raises(ValueError, match="fine-tuned or copied"):
        find(proba, IMAGES, encoder=sd.ImageClassifier(freeze_encoder=False))
    labelled = pd.DataFrame({"image": list(IMAGES), "label": LABELS})
    assert "holds y" in find(proba, labelled, LABELS, encoder=None).columns.loc["label", "skipped"]
    lost = [f"absent/{number}.jpg" for number in range(400)]
    assert "names image files" in repr(find(proba, pd.DataFrame({"file": lost, "cue": CUE})))
    with pytest.raises(ValueError, match="names image files"):
        find(proba, lost)


def test_a_cluster_absorbs_the_part_of_it_where_the_model_leans_most():
    vectors, labels, sites = embedded(2000, 0.5, seed=0)
    part = (sites == 1) & (np.arange(2000) % 3 == 0)
    vectors[part] += 1.5
    found = find(leaning(labels, 0.3 * sites + 0.5 * part), vectors, labels, kinds="embedding")
    assert overlap(found, vectors, sites) > 0.9
    alone = find(leaning(labels, part), vectors, labels, kinds="embedding")
    assert overlap(alone, vectors, part) > 0.9


def test_a_cluster_that_follows_noisy_labels_comes_after_a_milder_shortcut():
    vectors, truth, sites = embedded(4000, 0.5, 0, class_gap=12)
    labels = truth ^ (np.random.default_rng(0).random(4000) < 0.15)
    found = find(leaning(1.5 * truth - 0.2, 0.3 * sites), vectors, labels, kinds="embedding")
    assert found.summary["harmful"][:2].all()
    assert found.summary["extra_errors"].idxmax() > 0
    assert overlap(found, vectors, sites) > 0.9


def test_a_cue_too_faint_for_a_cluster_gets_no_all_clear():
    vectors = np.c_[0.01 * CUE, X[:400]]
    found = find(leaning(0 * LABELS, CUE), pd.DataFrame({"faint": list(vectors)}), LABELS)
    assert "No cluster of faint stands out, which does not rule out" in repr(found)
    assert "does not rule out" not in repr(find(PROBA, X, y, kinds="embedding"))
