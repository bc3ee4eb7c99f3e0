"""Take the shortcut out of a plainly trained model's predictions."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._bias_step import (
    bias_input,
    bias_scores,
    check_bias,
    fit_to_labels,
    fit_to_lean,
    is_precomputed,
    predict_bias,
    size_of_the_lean,
    strength_limit,
)
from .._cache import remembered
from .._inner import Adapter, Fixed, Request
from .._predictions import is_estimator
from .._rows import Rows
from .._targets import Classes, Labels, Options, chooses
from .._validation import (
    check_number,
    column_names,
    in_order,
    n_rows,
    own_generator,
    take_rows,
)
from ..exceptions import BiasModelWarning
from ._base import DebiasingClassifier, Scored
from ._distill import distill
from ._trained import check_no_threshold, main_probabilities, marked_for_export, rows_given

_ROWS_MEASURED = 4000
_OWN_LEAN = ' If the model leans on it all the same, pass lean_of="model".'


def _scores_options(self: Any) -> bool:
    models = getattr(self, "main_", self.main), getattr(self, "bias_", self.bias)
    return chooses(self) and all(hasattr(model, "decision_function") for model in models)


class SubtractBiasClassifier(DebiasingClassifier):
    """Debias a model that is already trained, by predicting with ``log p - strength * log b``.

    A plainly trained model has learned the shortcut on top of everything else, so subtracting the
    bias model leaves what DRiFt would have trained. The price is that prediction needs the
    shortcut, unless you :meth:`distill` the result.

    The parameters and attributes not listed here are those of :class:`ResidualFitClassifier`.

    Parameters
    ----------
    main : classifier with ``predict_proba``, or "precomputed", default=None
        A :class:`~sklearn.frozen.FrozenEstimator`, or what :meth:`BertNLI.from_pretrained` returns,
        is used as it is, and so is a function from rows to probabilities. Any other is fitted
        plainly. With ``"precomputed"``, ``X`` holds the :ref:`probabilities <predictions>`, and
        ``X_bias`` the rows. None is :class:`BertNLI`.
    strength : "auto" or float, default="auto"
        "auto" is the largest strength, up to 1, that does not reverse the model's lean among rows
        of the same label. It runs the main model on at most 4,000 of the rows. A number is applied
        as it is, and can be set with no refit; 0 gives the main model's own probabilities.
    lean_of : {"labels", "model"}, default="labels"
        "labels" subtracts what the shortcut says about ``y``; give ``fit`` rows like those that
        the model was trained on. "model" subtracts the model's own lean among rows of the same
        label, wherever it learned it; give ``fit`` rows that it was not trained on.
    memory : str or joblib.Memory, default=None
        Caches the bias step, the main model's fit and its probabilities, so that a search over
        ``strength`` runs each once a fold. A model loaded from a pickle predicts without it.

    Attributes
    ----------
    strength_ : float or ndarray of shape (n_labels,)
        The multiple of ``log b`` that is subtracted, including the scale that ``lean_of="model"``
        finds. With several labels a row, each has its own.
    scale_ : float or ndarray of shape (n_labels,)
        That scale: the size of the model's own lean, as a multiple of ``log b``. Otherwise 1.

    Examples
    --------
    The shortcut in column 1 is right in 90% of the training rows, and random in the others:

    >>> import numpy as np
    >>> from sklearn.frozen import FrozenEstimator
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_drift import ColumnsOnly, SubtractBiasClassifier
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=5000)
    >>> X = np.c_[2 * y + rng.normal(size=5000), y ^ (rng.random(5000) < 0.1)]
    >>> X_shifted = np.c_[2 * y + rng.normal(size=5000), rng.integers(2, size=5000)]
    >>> trained = LogisticRegression().fit(X, y)
    >>> clf = SubtractBiasClassifier(ColumnsOnly([1]), FrozenEstimator(trained)).fit(X, y)
    >>> round(trained.score(X_shifted, y), 1), round(clf.score(X_shifted, y), 2)
    (0.7, 0.84)
    """

    _takes_frozen = True
    _kinds = (Classes, Labels, Options)
    __metadata_request__decision_function: ClassVar = {"X_bias": True}
    _memory: Any = None
    _safe_strength: Any = None  # what "auto" stands for, if it was measured

    def __init__(
        self,
        bias: Any = None,
        main: Any = None,
        *,
        cv: Any = 5,
        strength: float | str = "auto",
        lean_of: str = "labels",
        keep_prior: bool = True,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            bias,
            main,
            cv=cv,
            keep_prior=keep_prior,
            memory=memory,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.strength = strength
        self.lean_of = lean_of

    @property
    def main_(self) -> Any:
        """The main model, which still leans on the shortcut."""
        if "main_" not in vars(self):
            raise AttributeError(f"This {type(self).__name__} has no main_ until it is fitted.")
        return marked_for_export(vars(self)["main_"], is_ours=True)

    @main_.setter
    def main_(self, main: Any) -> None:
        self.__dict__["main_"] = main
        marked_for_export(main, is_ours=True)  # now, so that no prediction changes it

    @property
    def strength_(self) -> Any:
        """The multiple of ``log b`` that is subtracted."""
        strength = self._nominal_strength()
        is_used = np.minimum(strength, 1) <= strength_limit(self.offsets_)
        return self._target.by_part(np.where(is_used, strength * self.scale_, 0.0))

    def _is_auto(self) -> bool:
        if not isinstance(self.strength, str):
            check_number(self.strength, "strength", 0)
        elif self.strength != "auto":
            raise ValueError(f'strength must be "auto" or a number, not {self.strength!r}.')
        return self.strength == "auto"

    def _nominal_strength(self) -> Any:
        """Before the scale of a model's own lean."""
        if not self._is_auto():
            return self.strength
        if self._safe_strength is None:
            raise NotFittedError('strength="auto" is measured in fit. Fit this estimator with it.')
        return self._safe_strength

    def _overshoots(self) -> bool:
        return not self._is_auto() and float(self.strength) > 1

    def _read(self, X: Any, y: Any, sample_weight: Any, X_bias: Any) -> Rows:
        self._is_auto()
        if self.lean_of not in ("labels", "model"):
            raise ValueError(f"lean_of must be 'labels' or 'model', not {self.lean_of!r}.")
        rows = rows_given(self.main, X, X_bias)
        train = replace(self._training_rows(rows, y, sample_weight), X=X)
        if is_precomputed(self.main):
            main_probabilities(X, X_bias, train.target, refuses_hard=True)
        return train

    def _checked_main(self, seed: int | None) -> Adapter:
        return Fixed(self.main) if is_precomputed(self.main) else super()._checked_main(seed)

    def _check_settings(self, main: Adapter) -> None:
        if not is_estimator(main.model):
            return
        if not hasattr(main.model, "predict_proba"):
            raise ValueError(
                f"{main.name} has no predict_proba, so there is nothing to subtract from. Wrap it "
                "in CalibratedClassifierCV."
            )
        if not main.last.trains:
            check_is_fitted(main.last.model)
            if not self._target.has_options:  # refuse now a model that lacks some of the labels
                labels = main.labels(self.classes_)
                width = max(len(labels), len(self.classes_))
                self._target.select(np.empty((0, width)), labels, "main")

    def _fit_both(
        self, main: Adapter, plain: Request, X_bias: Any, X_bias_val: Any, groups: Any
    ) -> Scored:
        step, train = self._bias_step(plain.seed), plain.train
        self._safe_strength, self.scale_ = None, train.target.by_part(1.0)
        if self.lean_of == "labels":
            # "auto" stays below the strength at which the offsets would be worse than none.
            strength = 0 if self._is_auto() else float(self.strength)
            self.offsets_ = fit_to_labels(step, train, X_bias, groups, strength, _OWN_LEAN)
        elif not is_precomputed(bias := check_bias(self.bias)):  # refuse before the slow step
            seen = bias_input(bias, train.X, X_bias)
            Adapter.of(bias).check(Request(replace(train, X=seen, weight=train.weight_or_ones())))
        self.main_ = self._fit_plainly(main, plain)
        if self.lean_of == "model":
            proba = train.target.floor(self._main_proba(train.X, X_bias))
            self.offsets_ = fit_to_lean(step, train, X_bias, groups, proba)
            is_signed = is_precomputed(step.bias_) or not Adapter.of(step.bias_).trains
            sizes = _sizes_of_the_lean(step, train, proba, slice(None), is_signed)
            self.scale_ = train.target.by_part(sizes)
            self._safe_strength = 1
        elif self._is_auto():
            usable = own_generator(plain.seed).permutation(np.flatnonzero(train.weight_or_ones()))
            sample = train.take(rows := np.sort(usable[:_ROWS_MEASURED]))
            seen = None if X_bias is None else take_rows(X_bias, rows)
            proba = sample.target.floor(self._main_proba(sample.X, seen))
            safe = _sizes_of_the_lean(step, sample, proba, rows, signed=False)
            self._safe_strength = np.minimum(safe, strength_limit(step))
        if self._safe_strength is not None and not np.any(self._safe_strength * self.scale_):
            warnings.warn(
                "Among rows of the same label, the main model does not lean on the shortcut, so "
                "nothing is subtracted. A model's training rows can hide its lean: try others.",
                BiasModelWarning,
                stacklevel=4,
            )
        return self._scored(train, step.bias_proba_)

    def _fit_plainly(self, main: Adapter, plain: Request) -> Any:
        self._memory = self.memory
        memory = None if main.last.is_trained_already() else self.memory
        fitted = remembered(memory, main.model, plain, lambda: main.fit(plain))
        if self._target.one_class_a_row and is_estimator(fitted):
            check_no_threshold(Adapter.of(fitted), plain.train.X, self.classes_)
        return fitted

    def _attach(self, main: Any, fitted: Any, X: Any, X_bias: Any) -> None:
        """After a fit on a model's probabilities for ``X``, predict with the model itself."""
        self.main, self.main_, self._columns = main, fitted, column_names(X)
        self.offsets_._saw_x_bias = X_bias is not None

    def _cures(self, main: Adapter) -> str:
        return (
            "Lower strength, use a narrower bias model, or train with ResidualFitClassifier in "
            "place of subtracting."
        )

    def _debiased_proba(self, X: Any, X_bias: Any) -> np.ndarray:
        return self.predict_proba(X, X_bias=X_bias)

    def predict_proba(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return ``softmax(log p - offset)``, in the order of ``classes_``.

        A model that was fitted with ``X_bias`` needs it here too.
        """
        check_is_fitted(self)
        if n_rows(X) == 0:
            return np.empty((0, len(self.classes_)))
        raw = self._target.link(self._main_proba(in_order(X, self._columns), X_bias))
        return self._widened(self._target.inverse(raw - self._offsets_of(X, X_bias)))

    def predict(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """Return the most probable label of each row."""
        proba = self.predict_proba(X, X_bias=X_bias)
        return self._target.decide(proba, rows_given(self.main_, X, X_bias))

    @available_if(_scores_options)
    def decision_function(self, X: Any, *, X_bias: Any = None) -> np.ndarray:
        """For choices, return each option's score, and ``-inf`` past a row's last option.

        It is the main model's score less ``strength_`` times the bias model's, so it does not
        depend on the other options, and a row may hold just one.
        """
        check_is_fitted(self)
        scores = self.main_.decision_function(in_order(X, self._columns))
        penalty = self.bias_.decision_function(bias_input(self.bias_, X, X_bias))
        return scores - self.strength_ * np.nan_to_num(penalty, neginf=0)

    def distill(self, X: Any, *, X_bias: Any = None, n_samples: int = 2400, **params: Any) -> Any:
        """Train a copy of the main model to give the subtracted logits by itself.

        The loss is the squared error of the logits, with no dropout. Only the head and the upper
        half of the layers train. Neither this estimator nor its main model is changed.

        Parameters
        ----------
        X : list, array or frame
            Rows like those that the model will meet, with no labels. Give many more than
            ``n_samples``: those from which most is subtracted are drawn most often.
        X_bias : list, array or frame, optional
            What the bias model sees, if it was fitted with ``X_bias``.
        n_samples : int, default=2400
            The most rows to train on. Up to 400 others are held out.
        **params : dict
            Settings of the copy, such as ``lr``, ``checkpoint_dir`` and ``verbose``. By default it
            trains for two epochs at batch 8, with ``lr="auto"`` and ``random_state=0``.

        Returns
        -------
        BertNLI or BertChoice
            Fitted, and needing no bias model. Its ``distillation_`` says how it follows this
            estimator on the held-out rows: the ``agreement`` of their decisions, the original's
            ``agreement_before``, and the share of the subtraction's squared size that it has
            ``learned``. ``follows`` is False, with a warning, if that is under half, or under 90%
            while the agreement is under 85%.
        """
        check_is_fitted(self)
        main, X = self._transformer(), in_order(X, self._columns)
        offsets = self._offsets_of(X, X_bias)
        student = distill(main, self._target.on(X), X, offsets, n_samples, params)
        notes = self._notes()
        student._card = notes | {"Method": f"{notes['Method']}.distill(n_samples={n_samples})"}
        return student

    def _transformer(self) -> Any:
        main = Adapter.of(self.main_).thawed
        if not hasattr(main, "_student"):
            raise ValueError(
                "Only a BertNLI or a BertChoice becomes a checkpoint, and the main model is "
                f"{main!r:.60}. Store this estimator whole, with joblib.dump; or train a model "
                "that stands alone, with ResidualFitClassifier or ReweightClassifier."
            )
        return main

    def _exportable(self) -> Any:
        main = self._transformer()
        same_outputs = np.array_equal(main.classes_, self.classes_) or self._target.has_options
        if np.any(self.strength_) or not same_outputs:
            raise ValueError(
                "A checkpoint cannot hold the bias model, so it would be the unrepaired model. "
                "Write distill(X).save_pretrained(folder) instead."
            )
        return main

    def _offsets_of(self, X: Any, X_bias: Any) -> np.ndarray:
        strength = self._nominal_strength()
        proba = predict_bias(self.offsets_, rows_given(self.main_, X, X_bias), X_bias)
        return strength * self.scale_ * bias_scores(self.offsets_, proba, strength).offsets

    def _main_proba(self, X: Any, X_bias: Any) -> np.ndarray:
        target, main = self._target.on(rows_given(self.main_, X, X_bias)), Adapter.of(self.main_)
        if is_precomputed(self.main_):
            names, ours = list(map(str, self._columns or ())), list(map(str, self.classes_))
            if column_names(X) is None and names != ours and set(names) == set(ours):
                raise ValueError(
                    f"X has no column names, and in fit they were {names}, which is not the order "
                    "of classes_. Pass a frame, so that the order is known."
                )
            return main_probabilities(X, X_bias, target)
        if not is_estimator(self.main_):
            return main_probabilities(self.main_, X, target)
        found = remembered(self._memory, main.thawed, X, lambda: main.predict_proba(X))
        return target.select(found, main.labels(self.classes_), "main")

    def _migrate(self, version: int) -> None:
        super()._migrate(version)
        if version == 4 and "offsets_" in vars(self):
            self.scale_ = self._target.by_part(self.offsets_.__dict__.pop("_scale", 1.0))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_memory": None}


def _sizes_of_the_lean(
    step: Any, rows: Rows, proba: np.ndarray, at: Any, signed: bool
) -> np.ndarray:
    """Measure the main model's ``proba`` against the held-out offsets of the rows ``at``."""
    held_out = bias_scores(step, step.bias_proba_[at]).proba[:, : proba.shape[1]]
    parts = zip(rows.parts(proba), rows.parts(held_out), strict=True)
    return np.array(
        [size_of_the_lean(*main, part.target.offsets(bias), signed) for main, (part, bias) in parts]
    )
