"""A table whose site column gives the label in 90% of the training rows, and is random at test."""

from typing import Any

from sklearn.model_selection import GridSearchCV

from sklearn_drift import ColumnsOnly, ResidualFitClassifier, SubtractBiasClassifier
from sklearn_drift.metrics import make_debiased_scorer

from ..common.runs import Cell, Study, grid
from ..common.site_table import MAINS, make_main, make_site_table


def plan(study: Study) -> list[Cell]:
    return grid(
        leak=study.choose(2.0, [0.0, 2.0]), main=list(MAINS), seed=range(study.choose(1, 3))
    )


def run(study: Study, leak: float, main: str, seed: int) -> dict[str, Any]:
    n_rows = study.choose(300, 10_000)
    train = make_site_table(n_rows, 0.9, seed, leak)
    shifted = make_site_table(n_rows, 0.0, seed + 100, leak)
    shared: Any = {"cv": study.choose(2, 5), "random_state": seed}

    def model(strength: float, sees_site: bool = True) -> Any:
        return ResidualFitClassifier(
            ColumnsOnly(["site"]), make_main(main, sees_site), strength=strength, **shared
        )

    subtract = SubtractBiasClassifier(ColumnsOnly(["site"]), make_main(main), **shared)
    figures: dict[str, Any] = {
        "plain": model(0).fit(*train).score(*shifted),
        "site dropped": model(0, sees_site=False).fit(*train).score(*shifted),
        "DRiFt": model(1).fit(*train).score(*shifted),
        "subtracted": subtract.fit(*train).score(*shifted),
    }
    if main == "logistic":
        scorer = make_debiased_scorer(ColumnsOnly(["site"]))
        strengths, cv = study.choose(([0, 1], 2), ([0, 0.5, 1, 2], 5))
        search = GridSearchCV(model(1), {"strength": strengths}, scoring=scorer, cv=cv).fit(*train)
        figures["search picks 1"] = float(search.best_params_["strength"] == 1)
        figures["its estimate"] = search.best_score_
    return figures | {"settings": {"n_train": n_rows, "n_test": n_rows}}
