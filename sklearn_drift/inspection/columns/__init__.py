"""The one reader of rows: ``X`` as columns, each of a kind that knows how to search and show it."""

from ._base import Column, Cues, name_ranges
from ._bins import PENALTY, Bins
from ._category import Category
from ._clusters import Clusters
from ._conditions import Condition, Field
from ._number import Number
from ._table import Table, check_width, measured, read_table, skip_notes
from ._vocabulary import NEGATIONS, Vocabulary, is_slight
