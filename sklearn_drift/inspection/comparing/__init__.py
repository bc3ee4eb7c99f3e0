"""Checking what removing a shortcut gained and cost."""

from ._compare import compare_models
from ._comparison import ModelComparison
