"""A small model beside a bias model nearly as strong: the collapse, its warning and its cures."""

import warnings
from typing import Any

import pandas as pd
from sklearn.frozen import FrozenEstimator

import sklearn_drift as sd
from sklearn_drift.exceptions import BiasModelWarning

from ..common.data import load
from ..common.models import describe, make_bias, make_main
from ..common.runs import Cell, Study, grid

_DRIFT: dict[str, dict[str, Any]] = {
    "drift": {},
    "drift, plain_weight=0.3": {"plain_weight": 0.3},
    "drift, strength=0.5": {"strength": 0.5},
    "drift, from the plain model": {},
}
_SUBTRACT = {"subtract": 1.0, "subtract, strength=0.5": 0.5}


def plan(study: Study) -> list[Cell]:
    methods = study.choose(["subtract"], [*_DRIFT, *_SUBTRACT])
    plain = grid(method="plain", bias="none", seed=0)
    return plain + grid(method=methods, bias=study.choose("overlap", "handcrafted"), seed=0)


def run(study: Study, method: str, bias: str, seed: int) -> dict[str, Any]:
    X, y = (part[: study.rows or 24_000] for part in load(study, "mnli_train"))
    main = make_main(study, "bert", seed)
    main.set_params(max_epochs=1, checkpoint_dir=study.cache / "checkpoints")
    shared: Any = {"memory": str(study.cache), "random_state": seed}
    if method == "plain":
        model = main
    elif method in _SUBTRACT:
        parts = make_bias(study, bias, seed), FrozenEstimator(main.fit(X, y))
        model = sd.SubtractBiasClassifier(*parts, strength=_SUBTRACT[method], **shared)
    else:
        if method.endswith("the plain model"):
            main.fit(X, y).save_pretrained(study.cache / "plain")
            main.set_params(model=study.cache / "plain")
        model = sd.ResidualFitClassifier(make_bias(study, bias, seed), main, **shared)
        model.set_params(**_DRIFT[method])
    with warnings.catch_warnings(record=True, action="always", category=BiasModelWarning) as said:
        model.fit(X, y)
    return {
        "MultiNLI dev": model.score(*load(study, "mnli_dev_matched")),
        "warned": float(any("next to nothing" in str(each.message) for each in said)),
        "settings": describe(model) | {"n_train": len(y), "said": [e.message for e in said]},
    }


def table(runs: pd.DataFrame) -> pd.DataFrame:
    shown = runs.droplevel("seed")
    accuracy = (100 * shown["MultiNLI dev"]).round(1)
    return accuracy.to_frame().assign(warned=shown["warned"].map({0: "no", 1: "yes"}))
