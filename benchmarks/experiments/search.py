"""What DebiasSearchCV picks, and its regret against the best remedy in hindsight."""

import time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import check_scoring
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

import sklearn_drift as sd
from sklearn_drift.inspection import compare_models
from sklearn_drift.metrics import debiasing_weights

from ..common.entailment import is_right
from ..common.runs import Cell, Study, grid
from ..common.site_table import make_main, make_site_table
from .search_tasks import GENERATED, REAL, Case

_TASKS = GENERATED | REAL
_NO_SHORTCUT, _TIME = "no shortcut", "time of "
_TIMED = ["large table with proxies (logistic)", "Stormfront with an offset"]
_ALWAYS = {"always DRiFt": "drift", "always erasing": "erase", "doing nothing": "none"}


def plan(study: Study) -> list[Cell]:
    if study.preset == "smoke":
        tasks = [_TIMED[0], "cortical thickness", _NO_SHORTCUT, _TIME + _TIMED[0]]
        return grid(task=tasks, split=0)
    cells = [cell for name, (_, n) in _TASKS.items() for cell in grid(task=name, split=range(n))]
    return cells + grid(task=[_NO_SHORTCUT, *(_TIME + name for name in _TIMED)], split=0)


def run(study: Study, task: str, split: int) -> dict[str, Any]:
    if task == _NO_SHORTCUT:
        return _without_a_shortcut(study)
    case = _TASKS[task.removeprefix(_TIME)][0](study, split)
    if task.startswith(_TIME):
        return _timed(case, study.choose(1, 3))
    search = _search(case, split).fit(*case.train, groups=case.groups)
    # In hindsight, blind=True still rules out what reads the shortcut.
    tried = search.results_.index[search.results_["lean"].notna()]
    models = {name: _by_hand(case, name, split) for name in tried if name != search.best_remedy_}
    models = {name: model.fit(*case.train) for name, model in models.items()}
    models[search.best_remedy_] = search
    figures: dict[str, Any] = {f"picked|{search.best_remedy_}": 1}
    for role, measure in {"measure": case.measure, "cost": case.cost}.items():
        figures |= {f"{role}|{name}": _score(model, measure) for name, model in models.items()}
    figures |= {f"lean|{name}": search.results_.loc[name, "lean"] for name in tried}
    figures |= _interval(models["none"], search, case.measure)
    if case.blind:
        X = case.cost[1]["X"]
        without = search.predict_proba(X.drop(columns=case.bias.columns))
        figures["predicts without the column"] = np.array_equal(without, search.predict_proba(X))
    settings = {"n_train": len(case.train[1]), "n_test": len(case.measure[1]["y"]), "cv": case.cv}
    names = {"measure": case.measure[0], "cost": case.cost[0], "blind": case.blind}
    return figures | {"settings": settings | names | {"said": search.recommendation_}}


def _search(case: Case, seed: int) -> sd.DebiasSearchCV:
    settings = {"blind": case.blind, "cv": case.cv, "random_state": seed, "verbose": 0}
    return sd.DebiasSearchCV(case.bias, case.main, **settings)


def _by_hand(case: Case, remedy: str, seed: int) -> Any:
    main = clone(case.main)
    if remedy.startswith("erase"):
        main = make_pipeline(sd.ShortcutEraser(case.bias), main)
    if remedy == "drift":
        return sd.ResidualFitClassifier(case.bias, main, random_state=seed)
    if not remedy.endswith("reweight"):
        return main
    if is_regressor(main):
        return sd.ReweightRegressor(case.bias, main, random_state=seed)
    return sd.ReweightClassifier(case.bias, main, weighting="inverse", random_state=seed)


def _score(model: Any, measure: Any) -> float:
    _, test, scoring = measure
    if "non-entailment" in set(np.ravel(test["y"]).tolist()) - set(getattr(model, "classes_", ())):
        return is_right(model, test["X"], test["y"]).mean()
    return check_scoring(scoring=scoring)(model, test["X"], test["y"])


def _interval(plain: Any, search: sd.DebiasSearchCV, measure: Any) -> dict[str, float]:
    """The half width of the 95% interval of the pick's gain over doing nothing."""
    if plain is search:
        return {"half width": 0}
    models = {"none": FrozenEstimator(plain), "picked": FrozenEstimator(search)}
    found = compare_models(models, None, None, {"test": measure[1]}, scoring=measure[2], verbose=0)
    reach = np.ptp(found.summary.iloc[1][["gain_low", "gain_high"]].to_numpy()) / 2
    return {"half width": reach} if np.isfinite(reach) else {}


def _without_a_shortcut(study: Study) -> dict[str, Any]:
    n_runs, n_rows = study.choose((1, 100), (100, 1000))
    search = sd.DebiasSearchCV(sd.ColumnsOnly(["site"]), make_main("logistic"), verbose=0)
    tables = (make_site_table(n_rows, 0, seed, leak=2 * (seed % 2)) for seed in range(n_runs))
    picks = [search.fit(*each).best_remedy_ for each in tables]
    return {"runs": n_runs, "picks none": picks.count("none"), "settings": {"n_train": n_rows}}


def _timed(case: Case, repeats: int) -> dict[str, Any]:
    """CPU time, as the least of some repeats, beside that of the same fits with no search."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        winner = _search(case, 0).fit(*case.train).best_estimator_
        times.append([time.process_time() - start, *_fits_alone(case, winner)])
    search, fits, predictions = np.min(times, axis=0)
    figures = {"search (s)": search, "fits (s)": fits, "predictions (s)": predictions}
    return figures | {"settings": {"n_train": len(case.train[1]), "repeats": repeats}}


def _fits_alone(case: Case, winner: Any) -> tuple[float, float]:
    (X, y), last = case.train, case.main.steps[-1][0]
    start, predicting = time.process_time(), 0.0
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
        step = sd.BiasOffsets(case.bias, cv=3)
        offset = {f"{last}__offset": step.fit_transform(X.iloc[train], y[train])}
        weight = {f"{last}__sample_weight": debiasing_weights(y[train], step.bias_proba_)}
        models = [step.bias_]
        for erases, params in ((0, {}), (0, weight), (0, offset), (1, {}), (1, weight)):
            model = clone(case.main)
            model.steps[:0] = [("eraser", sd.ShortcutEraser(case.bias))] * erases
            models.append(model.fit(X.iloc[train], y[train], **params))
        predicting -= time.process_time()
        for model in models:
            model.predict_proba(X.iloc[test])
        predicting += time.process_time()
    clone(winner).fit(X, y)
    return time.process_time() - start - predicting, predicting


def _by_task(runs: pd.DataFrame) -> Any:
    """Each task's picks, and its figures in percent, with the pick's own as "picked"."""
    for task, splits in runs.groupby("task", sort=False):
        if task in _TASKS:
            splits = splits.dropna(axis=1, how="all")
            picks = splits.filter(like="picked|").idxmax(axis=1).str.removeprefix("picked|")
            found = {}
            for role in ("measure", "cost", "lean"):
                own = splits.filter(like=f"{role}|").rename(columns=lambda n: n.partition("|")[2])
                found[role] = 100 * own.assign(picked=[own.loc[at] for at in picks.items()]).mean()
            yield task, splits, picks, found


def table(runs: pd.DataFrame) -> pd.DataFrame:
    """Regret, in points of each task's measure. The best remedy is that with the best mean."""
    rows = {}
    for task, _, picks, found in _by_task(runs):
        measure = found["measure"].drop("picked")
        regret = measure.max() - found["measure"]
        counts = picks.value_counts().sort_index().items()
        rows[task] = {
            "picked": ", ".join(f"{name} ({n})" if len(picks) > 1 else name for name, n in counts),
            "best": measure.idxmax(),
            "the search": f"{regret['picked']:z.1f}",
        } | {said: f"{regret[n]:z.1f}" if n in regret else "" for said, n in _ALWAYS.items()}
    return pd.DataFrame(rows).T.rename_axis("task")


def table_gains(runs: pd.DataFrame) -> pd.DataFrame:
    """The pick beside doing nothing. A gap is shown as its size, so a gain lowers it."""
    rows = {}
    for task, splits, _, found in _by_task(runs):
        measure, cost = found["measure"], found["cost"]
        widths = 100 * splits.reindex(columns=["half width"])["half width"]
        # Adult's seeds share their test rows. The others' splits each have their own.
        reach = widths.mean() if task == "Adult" else np.sqrt((widths**2).sum()) / len(widths)
        rows[task] = {
            "measure, plain": f"{abs(measure['none']):.1f}",
            "measure, picked": f"{abs(measure['picked']):.1f}",
            "gain": f"{measure['picked'] - measure['none']:+z.1f}"
            + f" ± {reach:.1f}" * bool(reach and widths.notna().all()),
            "ordinary, plain": f"{cost['none']:.1f}",
            "ordinary, picked": f"{cost['picked']:.1f}",
        }
    return pd.DataFrame(rows).T.rename_axis("task")


def table_in_full(runs: pd.DataFrame) -> pd.DataFrame:
    parts = {task: pd.DataFrame(found).drop("picked") for task, _, _, found in _by_task(runs)}
    return pd.concat(parts, names=["task", "remedy"]).round(1) if parts else pd.DataFrame()


def table_time(runs: pd.DataFrame) -> pd.DataFrame:
    times = runs.reindex(columns=["search (s)", "fits (s)", "predictions (s)"]).dropna()
    search, fits, predictions = (times[name] for name in times)
    ratios = {"search / fits": search / fits, "search / both": search / (fits + predictions)}
    return (
        times.assign(**ratios).droplevel("split").rename(lambda n: n.removeprefix(_TIME)).round(2)
    )
