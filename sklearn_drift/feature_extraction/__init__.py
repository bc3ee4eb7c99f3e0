"""Transformers that keep only what should not decide the label."""

from ._base import BiasedFeatureExtractor
from ._columns import ColumnsExtractor
from ._hypothesis import HypothesisExtractor
from ._overlap import OverlapExtractor
from ._table import as_table as as_table
from ._table import column_list as column_list
from ._table import n_columns as n_columns
from ._table import name_of as name_of
from ._table import select_columns as select_columns
from ._terms import TermsExtractor
from ._word_vectors import CBOWExtractor, HandcraftedExtractor

__all__ = [
    "BiasedFeatureExtractor",
    "CBOWExtractor",
    "ColumnsExtractor",
    "HandcraftedExtractor",
    "HypothesisExtractor",
    "OverlapExtractor",
    "TermsExtractor",
]
