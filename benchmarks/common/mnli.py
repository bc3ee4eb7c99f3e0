"""The models trained on MultiNLI, which ``hans`` and ``stress`` share through their checkpoints."""

from functools import cache
from typing import Any

from sklearn.frozen import FrozenEstimator

from sklearn_drift import BiasOffsets

from .data import load
from .models import fit, make_bias, make_model
from .runs import Study


def fit_on_mnli(
    study: Study, main: str, method: str, bias: str, seed: int, **params: Any
) -> tuple[Any, dict[str, Any]]:
    """Return the fitted model, and the settings to be saved."""
    model = make_model(study, main, method, bias, seed).set_params(**params)
    net = getattr(model, "main", model).set_params(checkpoint_dir=study.cache / "checkpoints")
    X, y = load(study, "mnli_train")
    if study.preset == "cpu":
        net.set_params(max_epochs=1)
    return model, fit(model, (X, y), load(study, "mnli_dev_matched"))


@cache
def frozen_bias(study: Study, name: str) -> FrozenEstimator:
    """A bias model fitted on the training set, with seed 0."""
    step = BiasOffsets(make_bias(study, name, seed=0), cv=None, memory=str(study.cache))
    return FrozenEstimator(step.fit(*load(study, "mnli_train")).bias_)
