"""The bias of some columns of a table."""

from typing import Any

from sklearn.pipeline import Pipeline

from ..feature_extraction import ColumnsExtractor
from ._base import ExtractorClassifier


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
        return ColumnsExtractor(self.columns, encode=not isinstance(self.estimator, Pipeline))
