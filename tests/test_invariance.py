import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sklearn_drift as sd
from sklearn_drift.inspection import compare_models, probe_model
from sklearn_drift.neural.training import Distillation
from tests.toys import Recorder, stock_proba, weights_of, write_toy_bert

ROOMS = sd.Probe(["house", "room", "kitchen"], ["the {} ."], held_out=["office", "train"])
CITIES = sd.Probe(["Oslo", "Lagos", "Lima"])


def reviews(n_rows=300):
    """ "fine" is evidence, and Oslo goes with the label."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_rows)
    cities = np.where(rng.random(n_rows) < 0.1 + 0.7 * y, "Oslo", rng.choice(["Lima", ""], n_rows))
    words = np.where(rng.random(n_rows) < 0.2 + 0.6 * y, "fine", "dull")
    return [f"{word} day {city}" for word, city in zip(words, cities, strict=True)], y


def bag(last=None):
    return make_pipeline(CountVectorizer(), last or LogisticRegression())


def spread(model, X, probe=CITIES):
    return probe_model(model, X, probe, n_samples=20, verbose=0).summary["spread"].item()


def test_swapped_copies_remove_the_lean_and_keep_the_evidence():
    X, y = reviews()
    clf = sd.InvariantClassifier(CITIES, bag()).fit(X, y)
    assert spread(bag().fit(X, y), X) > 0.3
    assert spread(clf, X) < 1e-6
    assert clf.predict(["fine day Lima", "dull day Oslo"]).tolist() == [1, 0]
    assert_allclose(pickle.loads(pickle.dumps(clf)).decision_function(X), clf.decision_function(X))


def test_copies_share_their_rows_weight_label_and_parameters():
    X, probes = ["Oslo or Lima", "plain", "he is in Lagos"], [CITIES, sd.Probe(["he", "she"])]
    clf = sd.InvariantClassifier(probes, Recorder()).fit(X, [0, 1, 1], [3, 2, 6], note=[7, 8, 9])
    seen = pd.DataFrame({"X": clf.main_.X_, "y": clf.main_.y_, "weight": clf.main_.weight_})
    by_row = seen.groupby(np.array(clf.main_.note_))
    assert by_row["weight"].sum().tolist() == pytest.approx([3, 2, 6])
    assert by_row["y"].mean().tolist() == [0, 1, 1]
    first, plain, both = by_row["X"].agg(set)
    assert (first, plain) == ({"Oslo or Lagos", "Lagos or Lima", "Lima or Oslo"}, {"plain"})
    assert {word for text in both for word in text.split()} >= {"he", "she", *CITIES.terms}


def test_a_template_adds_every_term_alike():
    X, y = ["fine day", "dull day"] * 8, [1, 0] * 8
    seen = " ".join(sd.InvariantClassifier("religions", Recorder()).fit(X, y).main_.X_).lower()
    assert {seen.count(term.lower()) for term in sd.Probe.built_in("religions").terms} == {4}


@pytest.mark.parametrize("by_group", [False, True])
def test_a_search_within_cannot_look_a_row_up_among_its_copies(by_group, routing):
    rng = np.random.default_rng(0)
    ids = rng.permutation(np.arange(120) // (1 + by_group))
    X, y = [f"id{n} id{n} Oslo" for n in ids], rng.integers(2, size=120)[ids]
    search = GridSearchCV(bag(KNeighborsClassifier(1)), {"countvectorizer__min_df": [1]}, cv=7)
    clf = sd.InvariantClassifier(CITIES, search)
    clf.fit(X, y, groups=ids if by_group else None)
    assert clf.main_.best_score_ < 0.7
    assert clf.main_.cv == 7
    assert clf.score(X, y) == 1


def test_each_copy_is_in_its_originals_fold(routing):
    class Noting(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            seen.append(np.asarray(X.sum(axis=0)).ravel()[:60])
            return super().fit(X, y, sample_weight)

    seen, X, y = [], [f"id{n} Oslo" for n in range(60)], np.arange(60) % 2
    sd.InvariantClassifier(CITIES, bag(CalibratedClassifierCV(Noting(), cv=7))).fit(X, y)
    assert len(seen) == 7
    assert set(np.ravel(seen)) == {0, 3}


@pytest.mark.slow
def test_it_works_in_a_search_a_comparison_and_around_an_algorithm(routing, tmp_path):
    X, y = reviews(120)
    drift = sd.ResidualFitClassifier(sd.TermsOnly(["fine"]), bag(sd.OffsetLogisticRegression()))
    assert (
        spread(sd.InvariantClassifier(CITIES, drift.set_params(strength=0.2)).fit(X, y), X) < 1e-4
    )
    clf = sd.InvariantClassifier(CITIES, bag().set_params(memory=str(tmp_path)))
    search = GridSearchCV(clf, {"main__logisticregression__C": [1, 10]}, cv=2)
    assert spread(search.fit(X, y, sample_weight=1 + y), X) < 1e-6
    given = {"seeds": [0], "memory": str(tmp_path), "verbose": 0}
    compared = compare_models({"plain": bag(), "invariant": clf}, X, y, {"same": (X, y)}, **given)
    compared.to_html(tmp_path / "page.html")
    assert "Probe([&#39;Oslo" in (tmp_path / "page.html").read_text("utf-8")


def test_tables_several_labels_and_choices_are_copied_too():
    texts, y = reviews(120)
    X = pl.DataFrame({"text": texts, "stars": np.arange(120) % 5})
    words = make_column_transformer((CountVectorizer(), "text"), remainder="passthrough")
    # The ColumnTransformer of scikit-learn 1.7 cannot read today's polars.
    words = make_pipeline(FunctionTransformer(pl.DataFrame.to_pandas), words)
    Y = pd.DataFrame({"good": y, "odd": np.arange(120) % 2})
    clf = sd.InvariantClassifier(CITIES, make_pipeline(words, LogisticRegression())).fit(X, Y)
    assert (clf.classes_.tolist(), clf.predict(X).shape) == (["good", "odd"], (120, 2))
    assert spread(clf, X) < 1e-6
    X = [{"options": ["so so", text]} for text in texts]
    assert spread(sd.LinearChoice().fit(X, y), X) > 0.2
    assert spread(sd.InvariantClassifier(CITIES, sd.LinearChoice()).fit(X, y), X) < 1e-4


def sentences(n_rows=100):
    rng = np.random.default_rng(0)
    words = ["not", "actually", "clearly", "hot", "big", "old", "car", "box"]
    return [" ".join(rng.choice(words, 3)) for _ in range(n_rows)]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_toy_bert(tmp_path_factory.mktemp("source"), labels=["yes", "no"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:On held-out rows")  # a random model's decisions are near ties
def test_a_repair_needs_no_labels_and_exports_as_a_stock_checkpoint(source, tmp_path):
    main = sd.BertNLI.from_pretrained(source, lr=3e-3, verbose=0)
    X, weights = [(text, "the car") for text in sentences()], weights_of(main)
    clf = sd.InvariantClassifier({"rooms": ROOMS}, main, n_samples=800).fit(X)
    assert (weights_of(main) == weights).all()
    clf.save_pretrained(tmp_path, drop_in=True)
    rows = [(f"the {term} . hot", f"the {term} . the car") for term in ROOMS.terms]
    before, after = stock_proba(source, rows), stock_proba(tmp_path, rows)
    assert np.ptp(after[:, 0]) < np.ptp(before[:, 0]) / 2
    assert_allclose(after[:, ::-1], clf.predict_proba(rows), atol=1e-5)
    assert clf.spreads_["spread_after"].item() < clf.spreads_["spread_before"].item() / 2
    assert clf.spreads_.notna().all(axis=None)
    assert f"{clf.agreement_:.1%} were kept" in (tmp_path / "README.md").read_text("utf-8")
    with ThreadPoolExecutor(2) as pool:
        for each in pool.map(pickle.loads(pickle.dumps(clf)).predict_proba, [rows] * 2):
            assert_allclose(each, clf.predict_proba(rows), atol=1e-6)


@pytest.mark.filterwarnings("ignore:On held-out rows")
def test_a_repair_never_trains_on_held_out_terms_groups_or_weightless_rows(source, monkeypatch):
    trained, distilled = [], sd.BertNLI._distilled

    def noting(self, rows, *others):
        trained.extend(rows.X)
        return distilled(self, rows, *others)

    monkeypatch.setattr(sd.BertNLI, "_distilled", noting)
    ids = np.arange(100) % 10
    X = [f"id{n} {'office' * (row % 3 == 0)} {row}" for row, n in enumerate(ids)]
    main = FrozenEstimator(sd.BertNLI.from_pretrained(source, verbose=0))
    sd.InvariantClassifier(ROOMS, main, n_samples=400).fit(X, None, ids > 0, groups=ids)
    words = set(" ".join(trained).split())
    assert len(trained) == 400
    assert words.isdisjoint({"office", "id0"})
    assert len({word for word in words if word.startswith("id")}) == 8


def test_a_repair_that_does_not_take_says_so(source, monkeypatch):
    monkeypatch.setattr("sklearn_drift.invariance._report.LEAST_SPREAD", 0)  # a toy hardly leans
    main = sd.BertNLI.from_pretrained(source, lr=1e-9, verbose=0)
    with pytest.warns(UserWarning, match="repair is not close"):
        sd.InvariantClassifier(ROOMS, main, n_samples=20).fit(sentences())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:On held-out rows")
@pytest.mark.parametrize("kind", ["labels", "choices"])
def test_several_labels_and_reward_models_are_repaired_too(kind, toy_bert):
    texts, settings = sentences(60), {"max_epochs": 1, "lr": 3e-3, "random_state": 0, "verbose": 0}
    if kind == "labels":
        X = texts
        main = sd.BertNLI(toy_bert, **settings).fit(X, np.eye(3, dtype=int)[np.arange(60) % 3])
    else:
        X = [{"prompt": "is", "options": [t, "car", "old"][: 2 + len(t) % 2]} for t in texts]
        main = sd.BertChoice(toy_bert, **settings).fit(X, np.arange(60) % 2)
    clf = sd.InvariantClassifier(ROOMS, FrozenEstimator(main), n_samples=600).fit(X)
    assert spread(clf, X, ROOMS) < spread(main, X, ROOMS) / 2
    assert_allclose(clf.predict_proba(X), main.predict_proba(X), atol=0.15)


@pytest.mark.filterwarnings("ignore:On held-out rows")
def test_a_clone_repairs_alike_and_takes_the_spelling_of_y(source):
    clf = sd.InvariantClassifier(ROOMS, sd.BertNLI.from_pretrained(source, verbose=0), n_samples=40)
    X, y = sentences(30), ["Yes", "No"] * 15
    labelled = clone(clf).fit(X, y)
    assert labelled.classes_.tolist() == ["No", "Yes"]
    assert_allclose(labelled.predict_proba(X), clf.fit(X).predict_proba(X), atol=1e-6)


def test_the_loss_adds_ten_times_the_variance_within_a_set():
    objective, margins = Distillation(4), torch.tensor([1.0, 2, 3, 6, 5])
    objective.on_kind_known("classes")
    columns = {"wanted": torch.zeros(5, 2), "set": torch.tensor([0, 0, 0, 0, 1])}
    losses = objective(torch.column_stack([margins, -margins]), None, columns, 0)
    assert losses.tolist() == pytest.approx([1 + 40, 4 + 10, 9, 36 + 90, 25])


@pytest.mark.parametrize(
    ("main", "probe", "has_y", "message"),
    [
        (bag(), CITIES, False, "Only a pretrained transformer"),
        (FrozenEstimator(bag().fit(*reviews())), CITIES, True, "unfrozen"),
        (bag(), sd.Probe(["he", "she"]), True, "No row of X holds"),
        (GridSearchCV(bag(CalibratedClassifierCV()), {}), CITIES, True, "folds of its own"),
    ],
)
def test_what_cannot_be_made_invariant_is_refused(main, probe, has_y, message):
    X, y = reviews(30)
    with pytest.raises(ValueError, match=message):
        sd.InvariantClassifier(probe, main).fit(X, y if has_y else None)
