"""Try the remedies for a shortcut, and keep the one that should ship."""

import os
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import MetaEstimatorMixin, is_regressor
from sklearn.metrics import check_scoring, r2_score
from sklearn.utils import RegressorTags, Tags, check_scalar, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, check_memory
from tqdm.auto import tqdm

from .._base import Classifier, all_or_nothing
from .._bias_step import Shortcut, bias_input, check_bias, is_precomputed
from .._inner import Adapter
from .._predictions import is_estimator, is_model
from .._rows import Rows
from .._targets import Classes, Labels, Number, Options, kind_of
from .._validation import column_names, draw_seed, group_codes, in_order, n_rows
from ..algorithms import describe
from ..inspection._shared import as_text, picture, write_page
from ..inspection.comparing import methods_read
from ..metrics import DebiasedScorer, make_debiased_scorer, with_x_bias
from ._data import Data
from ._evidence import check_groups_are_no_shortcut
from ._export import exportable
from ._folds import Folds
from ._judge import Judge, metric_for
from ._outputs import output
from ._plot import PLOT_SIZE, draw
from ._remedies import ALONE, Menu, Remedy, is_fixed, request
from ._trials import Trials

_FIGURES = ["lean", "debiased_score", "gain", "gain_low", "gain_high", "score", "debiased_loss"]


def _has_probabilities(self: Any) -> bool:
    if hasattr(self, "best_estimator_"):
        return self._gives_proba
    return not is_estimator(self.main) or hasattr(self.main, "predict_proba")


class DebiasSearchCV(MetaEstimatorMixin, Classifier):
    """Try the remedies for a shortcut, doing nothing among them, and keep the best.

    It needs no shifted data. Each remedy is cross-validated, and judged on rows that are weighted
    so that the shortcut says nothing about ``y``. :doc:`/search` gives the rule. Its figures chose
    the winner, so for a final one use :func:`~sklearn_drift.inspection.compare_models` on other
    rows. ``y`` may hold classes, several labels a row, choices or numbers.

    Parameters
    ----------
    bias : classifier, extractor or "precomputed"
        Sees only the shortcut, as in :class:`ResidualFitClassifier`.
    main : estimator, function or "precomputed"
        An estimator is cloned and trained. A :class:`~sklearn.frozen.FrozenEstimator`, what
        :meth:`BertNLI.from_pretrained` returns, and a function of the rows are never trained, so
        give ``fit`` rows that they have not seen. With ``"precomputed"``, ``X`` holds the
        predictions, and ``X_bias`` the rows.
    blind : bool, default=False
        Pick only among remedies that never read the shortcut when they predict. Use it for a leak
        or a protected column.
    remedies : list of str or dict, default=None
        Some of "none", "erase", "reweight", "drift", "erase+reweight" and "subtract"; or your own
        estimators by name, which compete with "none". None is all that apply, with "subtract" only
        for a model that is never trained.
    scoring : str or callable, default=None
        A scorer that takes ``sample_weight``, which then ranks the remedies. With None they are
        ranked by log loss or squared error, and the scores shown are accuracy or R².
    cv : int, float, splitter or iterable, default=3
        An int gives stratified, shuffled folds. A float holds out that share of the rows once,
        which suits a transformer. Both keep each of ``groups`` whole.
    memory : str or joblib.Memory, default=None
        Keeps each fold's results and the winner, so that a stopped search goes on.
    n_jobs : int, default=None
        How many fits run at once.
    random_state : int, RandomState or None, default=None
        Seeds the folds, and inner estimators whose own seed is None. With None the folds take a
        fixed seed, and the main model is left unseeded.
    verbose : int, default=1
        0 hides the count of fits, the progress bar and the recommendation.

    Attributes
    ----------
    results_ : pandas.DataFrame
        A row for each remedy: its ``lean``; its ``debiased_score``, with the ``gain`` over "none"
        and a 95% interval from ``gain_low`` to ``gain_high``; its ordinary ``score``; its
        ``debiased_loss``; what ``serving`` needs; and in ``skipped`` why it could not be picked.
    best_remedy_ : str
        The name of the remedy that was picked.
    best_estimator_ : estimator
        That remedy, fitted on all rows. If ``main`` is no estimator, it may be none either.
    recommendation_ : str
        What to ship and why, in a few sentences.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, unless the target is continuous.

    Examples
    --------
    The second column is right in 90% of the rows, and the third is its proxy:

    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_drift import ColumnsOnly, DebiasSearchCV
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=2000)
    >>> site = y ^ (rng.random(2000) < 0.1)
    >>> X = np.c_[2 * y + rng.normal(size=2000), site, 2 * site + rng.normal(size=2000)]
    >>> search = DebiasSearchCV(ColumnsOnly([1]), LogisticRegression(), blind=True, verbose=0)
    >>> search.fit(X, y).best_remedy_
    'erase+reweight'
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(["sample_weight", "X_bias", "groups"], True)
    __metadata_request__predict: ClassVar = {"X_bias": True}
    __metadata_request__predict_proba: ClassVar = {"X_bias": True}
    __metadata_request__score: ClassVar = {"sample_weight": True, "X_bias": True}
    _kinds = (Classes, Labels, Options)

    def __init__(
        self,
        bias: Any,
        main: Any,
        *,
        blind: bool = False,
        remedies: Any = None,
        scoring: Any = None,
        cv: Any = 3,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 1,
    ) -> None:
        self.bias = bias
        self.main = main
        self.blind = blind
        self.remedies = remedies
        self.scoring = scoring
        self.cv = cv
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_bias: Any = None, groups: Any = None
    ) -> Self:
        """Cross-validate the remedies, pick one, and fit it on all rows.

        Parameters
        ----------
        X, y, sample_weight, X_bias
            As in :meth:`ResidualFitClassifier.fit`. The weights also count in every figure.
        groups : array-like of shape (n_samples,), optional
            The patient, post or other cluster of each row. The folds get them. If they keep each
            group whole, the intervals take the groups as the sample.
        """
        bias, seed = check_bias(self.bias), draw_seed(self.random_state)
        data = self._read(X, y, sample_weight, X_bias, groups)
        folds = Folds.of(self.cv, data, seed or 0)
        settings = {"cv": folds.for_bias_step(data), "random_state": seed}
        remedies = Menu(bias, self.main, self.blind, data, settings).remedies(self.remedies)
        if groups is not None and isinstance(self.cv, Real):
            check_groups_are_no_shortcut(bias, folds.n_bias_folds, data, seed, self.memory)

        with self._announce(remedies, len(folds.splits)) as bar:
            trials = Trials(
                bias, self.main, data, folds, seed, self.memory, self.n_jobs, bar.update
            )
            evidence = trials.take_bias_steps(remedies)
            judge = Judge(data.rows.take(folds.tested), folds.units, evidence, self.scoring)
            if judge.is_shortcut_exact and not self.blind:
                raise ValueError(
                    "The shortcut gives the answer in nearly every row, so these rows cannot show "
                    "what a model does without it. If it is a leak, pass blind=True. Otherwise "
                    "give a narrower bias model, or add rows that go against the shortcut."
                )
            reason = self._choose(trials.run(remedies), remedies, judge)
            self._about: dict[str, Any] = self._described(judge, len(folds.splits)) | {
                "reason": reason,
                "is_outside": X_bias is not None and not is_precomputed(self.main),
                "warnings": trials.report(of_bias=reason not in ("no shortcut", "exact")),
            }
            (winner,) = (each for each in remedies if each.name == self.best_remedy_)
            self.best_estimator_ = trials.refit(winner)
        if self.verbose:
            print(self.recommendation_, as_text("serving.html", **self._page()), sep="\n")
        return self

    def predict(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return the winner's prediction for each row."""
        return self._output("predict", X, X_bias)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return the winner's probability of each class, in the order of ``classes_``."""
        return self._widened(self._output("predict_proba", X, X_bias))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, X_bias: Any = None) -> float:
        """Return the ordinary score. On data that holds the shortcut, it rewards leaning on it."""
        if self.scoring is not None:
            weights = {} if sample_weight is None else {"sample_weight": sample_weight}
            return check_scoring(scoring=self.scoring)(with_x_bias(self, X_bias), X, y, **weights)
        if is_regressor(self):
            return r2_score(y, self.predict(X, X_bias=X_bias), sample_weight=sample_weight)
        return self._accuracy(X, self._rows(X, X_bias), y, sample_weight, X_bias=X_bias)

    def save_pretrained(self, folder: str | os.PathLike[str], *, drop_in: bool = False) -> None:
        """Write the winner as a transformers checkpoint, or name the step that is missing.

        The arguments are those of :meth:`BertNLI.save_pretrained`.
        """
        check_is_fitted(self)
        best = exportable(self.best_estimator_, self.best_remedy_, self._about["is_built_in"])
        best.save_pretrained(folder, **{"drop_in": True} if drop_in else {})

    def to_html(self, path: str | os.PathLike[str], *, title: str | None = None) -> None:
        """Write one page that needs no other file: what to ship, its gain and its cost."""
        values = self._page()
        plot = picture(partial(draw, self.results_, self.best_remedy_, values["metric"]), PLOT_SIZE)
        write_page(path, title or "Which model to ship", "search.html", plot=plot, **values)

    @property
    def recommendation_(self) -> str:
        """What to ship and why, in a few sentences."""
        return as_text("recommendation.html", **self._page())

    def _read(self, X: Any, y: Any, sample_weight: Any, X_bias: Any, groups: Any) -> Data:
        """Check the rows and the settings, before any training."""
        if not (is_precomputed(self.main) or is_model(self.main)):
            raise ValueError(
                'main must be an estimator, a function from rows to predictions, or "precomputed", '
                f"not {self.main!r:.60}. For a checkpoint, use BertNLI.from_pretrained."
            )
        check_scalar(self.blind, "blind", (bool, np.bool_))
        check_memory(self.memory)
        bias_input(self.bias, X, X_bias)
        described = self._rows(X, X_bias)
        models = [self.main] if is_estimator(self.main) else []
        kind = kind_of(y, *models, X=described)
        rows = replace(Rows.checked(described, y, sample_weight, kind), X=X)
        self._kind, self._columns = kind.name, column_names(X)
        self.__dict__.pop("classes_", None)
        if not kind.is_continuous:
            self._learn_target(rows)
        data = Data(rows, X_bias, group_codes(groups, len(rows.y)))
        for model in models:
            Adapter.of(model).check(request(model, data))
        self._check_scoring(rows)
        return data

    def _check_scoring(self, rows: Rows) -> None:
        if isinstance(self.scoring, DebiasedScorer):
            raise ValueError("The search debiases the score itself. Give a plain scorer.")
        if self.scoring is not None:
            make_debiased_scorer("precomputed", scoring=self.scoring)  # it must take weights
            offered = ["predict", "predict_proba", "decision_function"]
            if is_estimator(self.main):
                offered = [method for method in offered if hasattr(self.main, method)]
            labels = rows.target.classes if rows.target.one_class_a_row else None
            methods_read(metric_for(self.scoring, rows, np.ones((len(rows.y), 1))), labels, offered)

    def _rows(self, X: Any, X_bias: Any) -> Any:
        if is_precomputed(self.main) and X_bias is None:
            raise ValueError(
                'With main="precomputed", X holds predictions: pass the rows as X_bias.'
            )
        return X_bias if is_precomputed(self.main) else X

    def _announce(self, remedies: list[Remedy], n_splits: int) -> Any:
        """Say how much work there is, and return the progress bar."""
        tried = [each for each in remedies if each.estimator is not None]
        fixed = [each for each in tried if each.is_ours and is_fixed(self.main)]
        n_fits = n_splits * (len(tried) - len(fixed)) + (len(tried) > len(fixed))
        n_passes = sum(not each.has_bias_step for each in fixed)
        if self.verbose:
            names = ", ".join(str(each.name) for each in tried)
            work = [f"{n_fits} fits of the model"] * bool(n_fits)
            work += [f"{n_passes} pass{'es' * (n_passes > 1)} over the rows"] * bool(n_passes)
            folds = "one split" if n_splits == 1 else f"{n_splits} folds"
            print(f"Trying {names} on {folds}: {' and '.join(work)}.", flush=True)
        n_steps = n_splits * (1 + len(tried) - n_passes) + n_passes + 1
        return tqdm(None, "searching", n_steps, False, disable=not self.verbose)

    def _choose(self, found: dict[Any, Any], remedies: list[Remedy], judge: Judge) -> str:
        """Set ``results_`` and ``best_remedy_``, and return the reason for it."""
        runs = {r.name: found[r.name] for r in remedies if isinstance(found.get(r.name), dict)}
        skipped = {r.name: r.skipped or ("" if r.name in runs else found[r.name]) for r in remedies}
        if not (allowed := {name: run for name, run in runs.items() if not skipped[name]}):
            reasons = " ".join(f"{name}: {why}" for name, why in skipped.items())
            raise ValueError(f"No remedy is left to pick. {reasons}")
        leans = {name: judge.lean(run) for name, run in runs.items()}
        losses = {name: judge.losses(run) for name, run in runs.items()}
        figures = {
            name: each | {"lean": leans[name].value, "debiased_loss": losses[name].sum()}
            for name, each in zip(runs, judge.figures(list(runs.values())), strict=True)
        }
        index = pd.Index(list(skipped), name="remedy", tupleize_cols=False)
        self.results_ = pd.DataFrame([figures.get(name, {}) for name in skipped], index, _FIGURES)
        self.results_["serving"] = [each.serving for each in remedies]
        self.results_["skipped"] = list(skipped.values())
        alone = [each.name for each in remedies if each.serving == ALONE]
        self.best_remedy_, reason = judge.pick(allowed, leans, losses, alone)
        self._gives_proba = "predict_proba" in runs[self.best_remedy_]
        return reason

    def _described(self, judge: Judge, n_splits: int) -> dict[str, Any]:
        """What the page says besides the results, as plain values."""
        metric = self.scoring or judge.rows.target.default_scoring
        return {
            "shortcut": Shortcut.of(self.bias).named(),
            "metric": metric if isinstance(metric, str) else getattr(metric, "__name__", "score"),
            "is_by_label": judge.rows.target.is_multi_label,
            "is_ranked_by_score": self.scoring is not None,
            "n_splits": n_splits,
            "n_tested": len(judge.units),
            "is_blind": self.blind,
            "is_fixed": is_fixed(self.main),
            "is_built_in": not hasattr(self.remedies, "items") or self.best_remedy_ == "none",
            "has_own": hasattr(self.remedies, "items"),
            "code": {
                role: getattr(model, "__name__", None) or describe(model)
                for role, model in {"main": self.main, "bias": self.bias}.items()
            },
        }

    def _page(self) -> dict[str, Any]:
        check_is_fitted(self)
        rows = dict(zip(self.results_.index, self.results_.to_dict("records"), strict=True))
        return self._about | {"rows": rows, "best": self.best_remedy_}

    def _output(self, method: str, X: Any, X_bias: Any) -> np.ndarray:
        check_is_fitted(self)
        target: Any = Number() if is_regressor(self) else self._target
        if n_rows(X) == 0:
            shape = (0, len(target.classes)) if method != "predict" or target.is_multi_label else 0
            return np.empty(shape)
        target = target.on(self._rows(X, X_bias))
        return output(self.best_estimator_, method, in_order(X, self._columns), X_bias, target)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the winner was fitted on."""
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns that the winner was fitted on."""
        return self.best_estimator_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = [get_tags(e) for e in (self.main, self.bias) if hasattr(e, "__sklearn_tags__")]
        for name in ("sparse", "allow_nan"):
            setattr(tags.input_tags, name, all(getattr(each.input_tags, name) for each in inner))
        if self._kind == Number.name or any(each.estimator_type == "regressor" for each in inner):
            tags.estimator_type, tags.classifier_tags = "regressor", None
            tags.regressor_tags = RegressorTags()
        return tags
