"""The tasks of ``real`` whose shortcut is a column."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import sklearn_drift as sd
from sklearn_drift.inspection import shortcut_reliance
from sklearn_drift.metrics import make_debiased_scorer

from ..common.data import load_table
from ..common.runs import Study
from .real_tasks import AtFalsePositiveRate, Task, debiased

_ADULT_RATE = 0.06  # about that of a plain model at 0.5


def adult(study: Study, main: str, split: int) -> Task:
    from lightgbm import LGBMClassifier

    people = load_table(study, "adult")
    y = people["income"].str.startswith(">").to_numpy(dtype=int)
    X = people.drop(columns=["income", "split", "fnlwgt", "sex"]).assign(
        male=people["sex"] == "Male"
    )
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    train = (people["split"] == "train").to_numpy()

    trees = LGBMClassifier(subsample=0.8, subsample_freq=1, n_jobs=1, verbose=-1, random_state=0)
    blind = make_pipeline(FunctionTransformer(_without_sex), trees)
    models = {"plain": trees, "sex dropped": blind} | debiased(sd.ColumnsOnly(["male"]), trees)
    models["inverse weights"].set_params(main=blind)
    models |= {
        name: _Fairlearn(name, trees) for name in ("ExponentiatedGradient", "ThresholdOptimizer")
    }
    test = X[~train], y[~train]
    measures = {
        name: (test, AtFalsePositiveRate(_ADULT_RATE, name, "male"))
        for name in ("gap", "accuracy", "rate")
    }
    seeds = list(range(study.choose(1, 3)))
    flipped = {}
    for name in ("plain", "sex dropped", "DRiFt", "inverse weights", "subtraction"):
        fitted = clone(models[name]).fit(X[train], y[train])
        reliance = shortcut_reliance(fitted, test[0], columns="male")
        flipped[name, "flipped by sex"] = reliance["changed"].item()
    return Task(models, (X[train], y[train]), measures, seeds, ("gap", "rate"), others=flipped)


def heart(study: Study, main: str, split: int) -> Task:
    """Each site is left out in turn, and the interval takes the four as its sample."""
    patients = load_table(study, "heart_four_sites")
    X, y = patients.drop(columns=["num", "disease"]), patients["disease"].to_numpy()

    def model(site: Any) -> Any:
        numbers = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        columns = make_column_transformer((site, ["site"]), remainder=numbers)
        return make_pipeline(columns, sd.OffsetLogisticRegression())

    plain = model(OneHotEncoder(handle_unknown="ignore"))
    models = {"plain": plain, "site dropped": model("drop")}
    models |= debiased(sd.ColumnsOnly(["site"]), plain)
    scorers = {"AUC within sites": _auc_within_sites, "AUC": "roc_auc", "accuracy": "accuracy"}
    folds = {"cv": LeaveOneGroupOut(), "groups": X["site"], "slices": X["site"]}
    measures = {name: (None, scorer) for name, scorer in scorers.items()}
    return Task(models, (X, y), measures, list(range(study.choose(1, 3))), folds=folds)


def thickness(study: Study, main: str, split: int) -> Task:
    """Age from the thickness of the cortex. Each fold holds out a third of every site."""
    people = load_table(study, "openneuro_thickness")
    X, y = people.drop(columns=["sub_id", "age"]), people["age"].to_numpy()
    folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, X["site"]))

    def model(site: Any) -> Any:
        columns = make_column_transformer((site, ["site"]), remainder=StandardScaler())
        return make_pipeline(columns, RidgeCV(np.logspace(-1, 4, 11)))

    bias = sd.ColumnsOnly(["site"])
    plain, blind = model(OneHotEncoder(handle_unknown="ignore")), model("drop")
    models = {
        "plain": plain,
        "site dropped": blind,
        "inverse weights": sd.ReweightRegressor(bias, plain),
        "inverse weights, site dropped": sd.ReweightRegressor(bias, blind),
    }
    scorers = {
        "R2": "r2",
        "debiased R2": make_debiased_scorer(bias),
        "R2 within sites": _within_sites,
    }
    measures = {name: (None, scorer) for name, scorer in scorers.items()}
    return Task(models, (X, y), measures, list(range(study.choose(1, 3))), folds={"cv": folds})


def _auc_within_sites(model: Any, X: pd.DataFrame, y: np.ndarray) -> float:
    """The mean of the sites' own AUCs, weighted by their rows."""
    risk, sites = model.predict_proba(X)[:, 1], pd.factorize(X["site"])[0]
    each = []
    for rows in (sites == site for site in range(sites.max() + 1)):
        ranks = rankdata(risk[rows])[y[rows] == 1]  # far faster to resample than roc_auc_score
        each.append((ranks.mean() - (len(ranks) + 1) / 2) / (rows.sum() - len(ranks)))
    return np.average(each, weights=np.bincount(sites))


def _within_sites(model: Any, X: pd.DataFrame, y: np.ndarray) -> float:
    """R2 of each age, and each prediction, less the mean of its site."""
    sites = pd.factorize(X["site"])[0]
    sizes = np.bincount(sites)
    return r2_score(*(v - (np.bincount(sites, v) / sizes)[sites] for v in (y, model.predict(X))))


def _without_sex(X: pd.DataFrame) -> pd.DataFrame:
    return X.drop(columns="male")


class _Fairlearn(ClassifierMixin, BaseEstimator):
    """One of fairlearn's methods, told to make the sexes' false positive rates equal.

    ``ExponentiatedGradient`` never sees sex at prediction. ``ThresholdOptimizer`` must, and its
    thresholds are chosen on cross-fitted scores.
    """

    def __init__(self, method: str, main: Any, random_state: int | None = None) -> None:
        self.method = method
        self.main = main
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        from fairlearn.postprocessing import ThresholdOptimizer
        from fairlearn.reductions import ExponentiatedGradient, FalsePositiveRateParity

        self.classes_, sex = np.unique(y), {"sensitive_features": X["male"]}
        if self.method == "ExponentiatedGradient":
            parity = FalsePositiveRateParity(difference_bound=0.005)
            self.fair_ = ExponentiatedGradient(self.main, parity).fit(_without_sex(X), y, **sex)
            return self
        risk = cross_val_predict(self.main, X, y, method="predict_proba")[:, 1:]
        self.main_ = clone(self.main).fit(X, y)
        self.fair_ = ThresholdOptimizer(
            estimator=_AsGiven(), constraints="false_positive_rate_parity", predict_method="predict"
        ).fit(risk, y, **sex)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        if self.method == "ExponentiatedGradient":
            return self.fair_.predict(_without_sex(X), random_state=self.random_state)
        risk = self.main_.predict_proba(X)[:, 1:]
        return self.fair_.predict(
            risk, sensitive_features=X["male"], random_state=self.random_state
        )


class _AsGiven(BaseEstimator):
    def fit(self, X: Any, y: Any) -> Self:
        self.n_features_in_ = 1
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.ravel(X)
