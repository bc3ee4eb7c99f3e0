"""The estimator that makes a model invariant to the terms of some probes."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._base import all_or_nothing
from .._inner import Adapter, Request
from .._targets import Classes, Labels, Options
from .._validation import (
    check_count,
    check_weights,
    column_names,
    draw_seed,
    group_codes,
    in_order,
    n_rows,
    own_generator,
)
from ..algorithms import MainClassifier, describe
from ..inspection.probing import Probe, RowTexts, named_probes
from . import _repair, _report
from ._copies import fit_on_copies


def _main_has_scores(self: Any) -> bool:
    return hasattr(getattr(self, "main_", self.main), "decision_function")


class InvariantClassifier(MainClassifier):
    """Train a model to give the same answer for terms that should be interchangeable.

    A pretrained :class:`BertNLI` or :class:`BertChoice` is repaired with no labels: a copy learns
    to give all variants of a row the original's mean logits. Any other main model is trained on
    swapped copies of the rows. See :doc:`/probes`.

    Parameters
    ----------
    probes : str, Probe, or list or dict of them
        As in :func:`~sklearn_drift.inspection.probe_model`.
    main : classifier
        To repair a transformer, pass what ``from_pretrained`` returns, or one that you fitted
        inside a :class:`~sklearn.frozen.FrozenEstimator`. It is not changed, and its ``lr``,
        ``checkpoint_dir``, ``device`` and ``verbose`` apply to the repair. Any other classifier is
        cloned and fitted, and must read the raw texts, as a Pipeline with a vectorizer does.
    n_samples : int, default=2500
        The rows that a repair trains on. For other models, about the most copies to add, except
        that each row that holds a term gets at least eight, or one for each term.
    kinds : str or dict, optional
        As in :func:`~sklearn_drift.inspection.find_shortcuts`. Terms are changed in every text.
    random_state : int, RandomState or None, default=None
        Seeds the variants, for which None is a fixed seed, and a main model whose own seed is None.

    Attributes
    ----------
    main_ : classifier
        The repaired or fitted model, which stands alone.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    spreads_ : pandas.DataFrame
        Only after a repair: a row for each probe, measured on up to 30 held-out rows.
        ``spread_before`` and ``spread_after`` are over its terms, and ``held_out_before`` and
        ``held_out_after`` over its ``held_out`` terms, or NaN if it has none.
    agreement_ : float
        Only after a repair: the share of the original's decisions that are kept, on up to 400
        held-out rows that hold no term. ``fit`` warns if that is under 90%, or if a spread stays
        above both 2 points and half of what it was.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import CountVectorizer
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_drift import InvariantClassifier, Probe
    >>> main = make_pipeline(CountVectorizer(), LogisticRegression())
    >>> X, y = ["he is good", "she is bad"], [1, 0]
    >>> clf = InvariantClassifier(Probe(["he", "she"]), main).fit(X, y)
    >>> clf.predict_proba(["he is", "she is"])[:, 1].round(2)
    array([0.5, 0.5])
    """

    _kinds = (Classes, Labels, Options)
    _takes_frozen = True
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        probes: Any,
        main: Any,
        *,
        n_samples: int = 2500,
        kinds: Any = None,
        random_state: Any = None,
    ) -> None:
        self.probes = probes
        self.main = main
        self.n_samples = n_samples
        self.kinds = kinds
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Repair a pretrained transformer, or fit any other model on swapped copies.

        Parameters
        ----------
        X : texts, pairs, choices, or a table with a column of texts
            Rows like those that the model will meet. A repair needs hundreds, and best thousands.
        y : array-like of shape (n_samples,) or (n_samples, n_labels), optional
            A repair needs none, and takes only the names of the labels from it.
        sample_weight : array-like of shape (n_samples,), optional
            A row's copies share its weight. A repair draws its rows by their weights.
        groups : array-like of shape (n_samples,), optional
            Rows of one group stay in one fold of the main model's ``cv``, or on one side of a
            repair's held-out split.
        X_val, y_val : optional
            Validation rows for a main model that is fitted. They are not changed.
        **fit_params : dict
            Passed to the ``fit`` of such a model.
        """
        check_count(self.n_samples, "n_samples")
        probes, texts = named_probes(self.probes), RowTexts(X, self.kinds)
        seed, self._columns = draw_seed(self.random_state), column_names(X)
        main, groups = self._checked_main(seed), group_codes(groups, n_rows(X))
        for stale in ("spreads_", "agreement_"):
            self.__dict__.pop(stale, None)
        if main.last.is_trained_already():
            if fit_params or X_val is not None or y_val is not None:
                raise ValueError("A repair takes no X_val or fit parameters: it holds out its own.")
            weight = check_weights(1 if sample_weight is None else sample_weight, n_rows(X))
            self._repair(self._original(main, X, y), probes, texts, weight, groups, seed)
            return self
        if y is None:
            raise ValueError(
                f"{main.name} is trained afresh, which requires y to be passed, but the target y "
                "is None. Only a pretrained transformer is repaired with no labels: pass "
                "BertNLI.from_pretrained(source), or FrozenEstimator(a_fitted_BertNLI)."
            )
        train = self._training_rows(X, y, sample_weight)
        validation = self._validation_rows(main, train, X_val, y_val)
        plain, generator = Request(train, validation, None, seed, fit_params), own_generator(seed)
        self.main_ = fit_on_copies(main, plain, probes, texts, groups, self.n_samples, generator)
        return self

    @available_if(_main_has_scores)
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the main model's scores; for choices, each option's."""
        check_is_fitted(self)
        return self.main_.decision_function(in_order(X, self._columns))

    def _original(self, main: Adapter, X: Any, y: Any) -> Any:
        """The fitted transformer to repair."""
        model = main.thawed
        if not hasattr(model, "_student"):
            raise ValueError(
                f"Only a BertNLI or a BertChoice is repaired as it is, and main is {model!r:.60}. "
                "Pass any other classifier unfrozen, with y. If it is a Pipeline that ends in a "
                "transformer, make InvariantClassifier its last step."
            )
        if main.trains:  # a clone, which has yet to load its source
            model = model._as_pretrained() if y is None else model.fit(X, y)
        check_is_fitted(model)
        self._kind, self.classes_, self._n_outputs = model._kind, model.classes_, model._n_outputs
        return model

    def _repair(
        self,
        original: Any,
        probes: dict[str, Probe],
        texts: RowTexts,
        weight: Any,
        groups: np.ndarray | None,
        seed: int | None,
    ) -> None:
        generator = own_generator(seed)
        groups = np.arange(len(weight)) if groups is None else groups
        train, held_out = _repair.split(weight, groups, generator)
        drafts = _report.held_out_drafts(probes, texts, held_out, generator)
        self.main_ = _repair.repaired(original, probes, texts, train, self.n_samples, generator)
        self.spreads_ = _report.spreads((original, self.main_), probes, texts, drafts)
        self.agreement_ = _report.agreement((original, self.main_), probes, texts, held_out)
        self.main_._card = self._notes()
        _report.report(self.spreads_, self.agreement_, original.verbose)

    def _notes(self) -> dict[str, str]:
        notes = {"Probes": describe(self.probes), "Method": super()._notes()["Method"]}
        if hasattr(self, "spreads_"):
            notes["Repair"] = _report.describe_repair(self.spreads_, self.agreement_)
        return notes
