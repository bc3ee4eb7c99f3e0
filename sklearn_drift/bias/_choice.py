"""Linear models of a choice among options: conditional logit."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from .._base import Classifier, all_or_nothing
from .._rows import Rows
from .._solver import fit_linear
from .._targets import Choices, Options, read_choices
from .._validation import check_number
from ._defaults import tfidf

_FENCED_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_MARKDOWN = {
    "headers": re.compile(r"^ {0,3}#{1,6}[ \t]", re.MULTILINE),
    "list items": re.compile(r"^[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]", re.MULTILINE),
    "bold": re.compile(r"\*\*[^*\n]+\*\*|__[^_\n]+__"),
}
_STYLES = ("length", "markdown", "position")


class _ConditionalLogit(Classifier):
    """Each option's score is linear in its own features, and a row's options share a softmax."""

    _kinds = (Options,)
    C = 1.0

    @abstractmethod
    def _features(self, choices: Choices, fitting: bool) -> Any:
        """Return a matrix with a row for each option."""

    @abstractmethod
    def _check_before_fit(self, train: Rows, validation: Rows | None = None) -> None:
        """Refuse bad settings."""

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Minimise the cross-entropy of ``scores + offset``.

        Parameters
        ----------
        X : frame, Dataset or list of dicts
            Each row has ``options``, a list of texts. A ``prompt`` is not read.
        y : array-like of shape (n_samples,)
            The index of each row's right option.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row in the loss.
        offset : array-like of shape (n_samples, most options), optional
            Added to the scores in the loss. Prediction never uses it.
        """
        rows = self._training_rows(X, y, sample_weight)
        rows = replace(rows, offset=rows.target.check_offset(offset, len(rows.y)))
        self._check_before_fit(rows)
        features, mask = self._features(read_choices(X), fitting=True), rows.target.mask
        offset = 0 if rows.offset is None else rows.offset
        self.coef_, self.n_iter_ = fit_linear(
            rows,
            forward=lambda coef: rows.target.spread(features @ coef) + offset,
            backward=lambda residual: features.T @ residual[mask],
            penalty=np.full(features.shape[1], 1 / self.C),
        )
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each option's score, and ``-inf`` past a row's last option."""
        check_is_fitted(self)
        choices = read_choices(X)
        if not choices.texts:
            return np.empty((0, len(self.classes_)))
        scores = self._features(choices, fitting=False) @ self.coef_
        return Options.of(choices.counts).spread(scores)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each option's probability, and 0 past a row's last option."""
        scores = self.decision_function(X)
        return self._widened(self._target.inverse(scores))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return each option's log-probability, and ``-inf`` past a row's last option."""
        proba = self.predict_proba(X)
        return self._target.link(proba)

    def predict(self, X: Any) -> np.ndarray:
        """Return the index of each row's best option. Ties are broken by a hash of the texts."""
        scores = self.decision_function(X)
        return self._target.decide(scores, X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


class LinearChoice(_ConditionalLogit):
    """Choose among options by a linear score of each one's text.

    It takes an offset, so it is a quick main model. It never sees the prompt, so as a bias model
    it finds what the options alone give away. With two options it is
    ``LogisticRegression(fit_intercept=False)`` on the difference of their features.

    Parameters
    ----------
    extractor : transformer, default=None
        Turns a list of texts into a matrix. None is the TF-IDF of words and pairs of words.
    C : float, default=1.0
        Inverse of the strength of the L2 penalty. ``numpy.inf`` turns it off.

    Attributes
    ----------
    extractor_ : transformer
        The extractor, fitted on all training options.
    coef_ : ndarray of shape (n_features,)
        The weight of each feature in an option's score.
    classes_ : ndarray
        0, 1, 2, ..., up to the last position that is right in a training row.
    n_iter_ : int
        The L-BFGS iterations taken.

    Examples
    --------
    >>> from sklearn_drift import LinearChoice
    >>> X = [{"options": ["Go away.", "Yes, please."]}, {"options": ["Please do.", "No.", "Go."]}]
    >>> LinearChoice().fit(X, [1, 0]).predict([{"options": ["Go on.", "Sit.", "Sit, please."]}])
    array([2])
    """

    def __init__(self, extractor: Any = None, *, C: float = 1.0) -> None:
        self.extractor = extractor
        self.C = C

    def _check_before_fit(self, train: Rows, validation: Rows | None = None) -> None:
        if self.C != np.inf:
            check_number(self.C, "C", 0, closed="neither")
        given = self.extractor
        if given is not None and (isinstance(given, type) or not hasattr(given, "transform")):
            raise ValueError(
                f"extractor must be a transformer of texts, such as TfidfVectorizer(), and "
                f"{given!r} is not."
            )

    def _features(self, choices: Choices, fitting: bool) -> Any:
        if fitting:
            self.extractor_ = tfidf() if self.extractor is None else clone(self.extractor)
        features = (self.extractor_.fit_transform if fitting else self.extractor_.transform)(
            choices.texts
        )
        return check_array(features, accept_sparse="csr", dtype=np.float64)

    def _default_code(self, name: str) -> str:
        return "TfidfVectorizer()"


class OptionStyle(_ConditionalLogit):
    """Predict the chosen option from how the options look, and not from what they say.

    Parameters
    ----------
    features : sequence of str, default=("length",)
        Any of these:

        - "length": the logarithm of an option's number of characters;
        - "markdown": the logarithms of its numbers of headers, list items and bold spans, outside
          fenced code. 1 is added to each count;
        - "position": its place in the row, as for a judge that favours the first answer.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weight of each feature in an option's score.
    feature_names_ : list of str
        The name of each.
    classes_, n_iter_
        As in :class:`LinearChoice`.

    Examples
    --------
    >>> from sklearn_drift import OptionStyle
    >>> X = [{"options": ["No.", "No, and here is why."]}, {"options": ["It is so.", "Yes."]}]
    >>> OptionStyle().fit(X, [1, 0]).predict([{"options": ["A far longer answer.", "Short."]}])
    array([0])
    """

    def __init__(self, features: Sequence[str] = ("length",)) -> None:
        self.features = features

    def _chosen(self) -> list[Any]:
        return [self.features] if isinstance(self.features, str) else list(self.features or ())

    def _check_before_fit(self, train: Rows, validation: Rows | None = None) -> None:
        if not self._chosen() or any(each not in _STYLES for each in self._chosen()):
            raise ValueError(f"features must list some of {_STYLES}, not {self.features!r}.")

    def _features(self, choices: Choices, fitting: bool) -> np.ndarray:
        if fitting:
            positions = [f"position {place}" for place in range(self._n_outputs)]
            names = {"length": ["length"], "markdown": list(_MARKDOWN), "position": positions}
            self.feature_names_ = [n for s in _STYLES if s in self._chosen() for n in names[s]]
        return np.column_stack([option_style(choices, name) for name in self.feature_names_])


def option_style(choices: Choices, name: str) -> np.ndarray:
    """One feature of each option, by its name in ``OptionStyle.feature_names_``."""
    if name == "length":
        return np.log1p([len(text) for text in choices.texts])
    if name in _MARKDOWN:
        prose = (_FENCED_CODE.sub("", text) for text in choices.texts)
        return np.log1p([len(_MARKDOWN[name].findall(text)) for text in prose])
    places = Options.of(choices.counts).mask.nonzero()[1]
    return (places == int(name.removeprefix("position "))).astype(float)
