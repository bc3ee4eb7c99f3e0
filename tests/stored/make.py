"""One small fitted model of each kind, from generated data.

``python -m tests.stored.make`` stores them for a new format version. A stored version is never
rewritten: it stands for what users have on disk.
"""

import json
import pickle
import warnings
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV

import sklearn_drift as sd
from sklearn_drift import feature_extraction
from sklearn_drift.datasets import make_biased_nli
from sklearn_drift.exceptions import BiasModelWarning
from sklearn_drift.metrics import make_debiased_scorer
from sklearn_drift.persistence import FORMAT_VERSION
from tests.images.toys import save_tiny, stripes
from tests.neural.interrupting import Crash, Steps, crash_at
from tests.stored import combinations, findings
from tests.toys import VECTORS, shortcut_data, toy_neural, write_toy_bert

NEURAL = ["BertNLI", "DecomposableAttention", "ESIM"]


def make_data():
    (pairs, labels), (numbers, classes, _) = make_biased_nli(48, random_state=0), shortcut_data(90)
    return {
        "pairs": [pairs.to_numpy().tolist(), labels.tolist()],
        "numbers": [numbers.round(2).tolist(), classes.tolist()],
        "regression": [numbers.round(2).tolist(), numbers.sum(axis=1).round(2).tolist()],
        "labels": [numbers.round(2).tolist(), (numbers[:, :3] > 0.5).astype(int).tolist()],
        "labelled pairs": [pairs.to_numpy().tolist(), [[0, 1], [1, 1], [0, 0]] * 16],
        "images": [stripes(8)[0][:, ::4, ::4].tolist(), [0, 1] * 4],
        "choices": [[{"options": pair} for pair in pairs.to_numpy().tolist()], [0, 0, 1] * 16],
    }


def fit_all(data, bert_folder):
    """Return ``{name: (kind of data, fitted model)}``."""
    bert, da, esim = (toy_neural(name, bert_folder) for name in NEURAL)
    columns, logistic = sd.ColumnsOnly([3, 4, 5]), sd.OffsetLogisticRegression()
    small = LogisticRegression(C=0.01, solver="newton-cg")
    product = sd.BiasProduct([("terms", sd.TermsOnly(["indeed"])), ("overlap", sd.WordOverlap())])
    on_pairs = {
        "drift-bert": sd.ResidualFitClassifier(sd.HypothesisOnly(), bert, bias_weight=0.5),
        "drift-da": sd.ResidualFitClassifier(product, da, bias_weight=0.5),
        "mixin-esim": sd.LearnedMixinClassifier(sd.HypothesisExtractor(), esim),
        "invariant": sd.InvariantClassifier(sd.Probe(["car", "box"], ["the {}"]), da, n_samples=8),
        "lora": clone(bert).set_params(lora=2),
        "cbow": sd.CBOW(small, embeddings=VECTORS),
        "handcrafted": sd.Handcrafted(embeddings=VECTORS, random_state=0),
        "bias-model": sd.BiasModel(feature_extraction.OverlapExtractor()),
    }
    drift = sd.ResidualFitClassifier(columns, logistic, bias_weight=0.5)
    on_numbers = {
        "search": GridSearchCV(
            drift, {"strength": [1]}, scoring=make_debiased_scorer(columns), cv=2
        ),
        "remove": sd.RemoveBiasedClassifier(columns, logistic, threshold=0.8),
        "reweight": sd.ReweightClassifier(columns, logistic),
        "subtract": sd.SubtractBiasClassifier(columns, logistic, strength=0.7),
        "own-lean": sd.SubtractBiasClassifier(columns, logistic, lean_of="model"),
        "drawn": sd.ReweightClassifier(columns, logistic, weighting="inverse", n_samples=40),
        "confidence": sd.ConfidenceRegularizedClassifier(columns, logistic),
        "twice": sd.JustTrainTwiceClassifier(small, logistic, upweight=2),
        "remedy": sd.DebiasSearchCV(columns, logistic, blind=True, cv=2, verbose=0),
        "weak": sd.WeakLearner(small, n_samples=30, random_state=0),
    }
    regression = {"regressor": sd.ReweightRegressor(columns, Ridge(), n_bins=3)}
    on_labels = {"labels": sd.ResidualFitClassifier(columns, logistic, bias_weight=0.5)}
    on_choices = {"choices": sd.SubtractBiasClassifier(sd.OptionStyle(), sd.LinearChoice())}
    bert_choice = sd.BertChoice(**bert.get_params())
    on_choices["bert-choice"] = sd.ResidualFitClassifier(sd.OptionStyle(), bert_choice)
    by_kind = {"pairs": on_pairs, "numbers": on_numbers, "regression": regression}
    by_kind |= {"labels": on_labels, "choices": on_choices}
    with TemporaryDirectory() as folder, chdir(folder):
        images = sd.ImageClassifier(save_tiny("resnet"), max_epochs=2, random_state=0, verbose=0)
        images.fit(*data["images"])
    by_kind["labelled pairs"] = {"bert-labels": clone(bert)}
    with warnings.catch_warnings(action="ignore", category=BiasModelWarning):
        fitted = {
            name: (kind, model.fit(*data[kind]))
            for kind, models in by_kind.items()
            for name, model in models.items()
        }
    by_groups = {
        "group-dro": sd.GroupDROClassifier(bert),
        "last-layer": sd.LastLayerClassifier(fitted["lora"][1], C=0.2),
    }
    for name, model in by_groups.items():
        fitted[name] = "pairs", model.fit(*data["pairs"], attribute=[0, 1] * 24)
    fitted["images"] = "images", images
    embeddings = sd.LastLayerClassifier().fit(*data["numbers"], attribute=[0, 1] * 45)
    fitted["last-layer-embeddings"] = "numbers", embeddings
    module = fitted["lora"][1].net_.module_
    fitted["pretrained"] = "pairs", sd.BertNLI.from_pretrained(module.model, module.tokenizer)
    return fitted


def outputs_of(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def resumable(name):
    """Three steps an epoch. Its paths are relative to a stored version's folder."""
    settings = {"max_epochs": 2, "checkpoint_every": 2, "device": "cpu", "callbacks": [Steps()]}
    return toy_neural(name, "bert", checkpoint_dir="checkpoints", **settings)


def store(folder):
    folder.mkdir()
    with chdir(folder):
        data, expected = make_data(), {"models": {}, "resumed": {}}
        for name, (kind, model) in fit_all(data, write_toy_bert("bert")).items():
            Path(f"{name}.pkl").write_bytes(pickle.dumps(model))
            expected["models"][name] = kind, outputs_of(model, data[kind][0][:3]).tolist()
            if name == "drift-bert":
                model.main_.save_pretrained("export")
                expected["export"] = model.main_.predict_proba(data[kind][0][:3]).tolist()
        for name in NEURAL:
            with crash_at(3), suppress(Crash):
                resumable(name).fit(*data["pairs"])
            whole = clone(resumable(name)).set_params(checkpoint_dir=None).fit(*data["pairs"])
            expected["resumed"][name] = whole.predict_proba(data["pairs"][0][:3]).tolist()
        Path("expected.json").write_text(json.dumps(expected | data))
        combinations.store(data)
        findings.store()


if __name__ == "__main__":
    store(Path(__file__).with_name(f"v{FORMAT_VERSION}"))
