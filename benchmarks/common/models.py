"""The main models, bias models and methods that the experiments combine, for each preset."""

from pathlib import Path
from typing import Any

import sklearn_drift as sd

from .data import find
from .runs import Study

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT_BASE = "google-bert/bert-base-uncased"

_METHODS: dict[str, tuple[Any, dict[str, Any]]] = {
    "drift": (sd.ResidualFitClassifier, {}),
    "rm": (sd.RemoveBiasedClassifier, {}),
    "reweight": (sd.ReweightClassifier, {}),
    "focal": (sd.ReweightClassifier, {"gamma": 2}),
    "mixin": (sd.LearnedMixinClassifier, {}),
    "confidence": (sd.ConfidenceRegularizedClassifier, {}),
}
LATER_METHODS = ["reweight", "focal", "mixin", "confidence"]


def make_main(study: Study, name: str, seed: int, debiased: bool = False) -> Any:
    shared: dict[str, Any] = {"random_state": seed, "device": study.device, "verbose": 0}
    if name == "bert":
        epochs = study.choose(1, 2, 8 if debiased else 4)
        return sd.BertNLI(
            study.choose(TINY_BERT, TINY_BERT, BERT_BASE), max_epochs=epochs, **shared
        )
    if name == "minilm":
        return sd.BertNLI(
            study.choose(TINY_BERT, MINILM), max_epochs=study.choose(1, 1, 4), **shared
        )

    model: Any = {"da": sd.DecomposableAttention, "esim": sd.ESIM}[name]
    if study.preset == "paper":
        from skorch.callbacks import EarlyStopping

        own = {"dropout": 0.5, "max_length": 64} if name == "esim" else {}
        stopping = [EarlyStopping(load_best=True)]
        epochs = 40 if debiased else 30
        return model(_glove(study), lr=1e-4, max_epochs=epochs, callbacks=stopping, **own, **shared)
    cpu = {
        "da": {"hidden_size": 100, "max_epochs": 4},
        "esim": {"hidden_size": 64, "max_epochs": 3},
    }
    return model(**study.choose({"hidden_size": 8, "max_epochs": 1}, cpu[name]), **shared)


def make_bias(study: Study, name: str, seed: int) -> Any:
    if "+" in name:
        return sd.BiasProduct([(each, make_bias(study, each, seed)) for each in name.split("+")])
    if name == "hypothesis":
        return sd.HypothesisOnly(
            make_main(study, "bert", seed) if study.preset == "paper" else None
        )
    if name == "overlap":
        return sd.WordOverlap()
    if name == "weak":
        learner = make_main(study, "bert", seed).set_params(max_epochs=study.choose(1, 5))
        return sd.WeakLearner(learner, n_samples=study.choose(30, 2000), random_state=seed)
    model = {"cbow": sd.CBOW, "handcrafted": sd.Handcrafted}[name]
    if study.preset != "paper":
        return model(random_state=seed)
    from .paper_mlp import make_paper_mlp

    return model(make_paper_mlp(study.device), embeddings=_glove(study), random_state=seed)


def make_model(study: Study, main: str, method: str, bias: Any, seed: int) -> Any:
    """``bias`` is a name or a bias model; the method "plain" ignores it."""
    if method == "plain":
        return make_main(study, main, seed)
    algorithm, params = _METHODS[method]
    # The paper scores in sample, and a weak learner sees too few rows to need folds.
    cv = None if bias == "weak" or study.preset == "paper" else study.choose(2, 5)
    return algorithm(
        make_bias(study, bias, seed) if isinstance(bias, str) else bias,
        make_main(study, main, seed, debiased=True),
        cv=cv,
        keep_prior=study.preset != "paper",
        memory=str(study.cache),
        random_state=seed,
        **params,
    )


def fit(model: Any, train: Any, dev: Any) -> dict[str, Any]:
    """Fit, with ``dev`` for a model that stops early, and return the settings to be saved."""
    stops_early = getattr(model, "main", model).callbacks
    model.fit(*train, **({"X_val": dev[0], "y_val": dev[1]} if stops_early else {}))
    return describe(model) | {"n_train": len(train[1])}


def describe(model: Any) -> dict[str, Any]:
    """A model's settings, without folders or the rows of each fold."""
    main = getattr(model, "main_", model)
    used = {"precision_": main.precision_} if hasattr(main, "precision_") else {}
    return {"class": type(model).__name__, **used} | {
        name: _in_short(value)
        for name, value in model.get_params().items()
        if not name.endswith(("checkpoint_dir", "memory", "steps", "transformers"))
        and not (name == "cv" and isinstance(value, list))
    }


def _in_short(value: Any) -> Any:
    if isinstance(value, Path):
        return value.name
    return (
        type(value).__name__ if hasattr(value, "get_params") else getattr(value, "__name__", value)
    )


def _glove(study: Study) -> Path:
    return find(study, "glove.840B.300d.txt", "glove.840B.300d.zip")
