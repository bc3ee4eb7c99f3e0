"""The bias of some columns of a table."""

from typing import Any

from sklearn.pipeline import Pipeline

from ..feature_extraction import ColumnsExtractor
from ._base import ExtractorClassifier

# A dense feature for each value of an income would take memory quadratic in the rows.
_MOST_DENSE_IDS = 500


class ColumnsOnly(ExtractorClassifier):
    """Predict the label from some columns of a table, which may have gaps and unseen values.

    Parameters
    ----------
    columns : str, int or list of them
        Names in a pandas or polars frame, or positions.
    estimator : classifier with ``predict_proba``, optional
        A bare classifier gets the columns one-hot encoded and scaled, by
        :class:`~sklearn_drift.feature_extraction.ColumnsExtractor`. A Pipeline gets them as they
        are, in a pandas frame. None is a logistic regression.

    Attributes
    ----------
    extractor_, estimator_, classes_
        As in :class:`BiasModel`.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_drift import ColumnsOnly
    >>> X = pd.DataFrame({"site": ["a", "a", "b", "b"], "scan": [0.9, 0.2, 0.4, 0.1]})
    >>> bias = ColumnsOnly(["site"]).fit(X, [1, 1, 0, 0])
    >>> bias.predict_proba(pd.DataFrame({"site": ["a", "unseen"]})).round(2)
    array([[0.34, 0.66],
           [0.5 , 0.5 ]])
    """

    def __init__(self, columns: Any, estimator: Any = None) -> None:
        self.columns = columns
        self.estimator = estimator

    def _make_extractor(self) -> ColumnsExtractor:
        encode = not isinstance(self.estimator, Pipeline)
        max_ids = _MOST_DENSE_IDS if self._needs_dense() else None
        return ColumnsExtractor(self.columns, encode=encode, max_ids=max_ids)
