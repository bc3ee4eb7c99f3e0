"""Read, fetch, generate and perturb data sets of texts."""

from ._choices import as_choices
from ._fetch import fetch_hans, fetch_mnli, fetch_snli
from ._generate import make_biased_nli
from ._load import load_nli, load_texts
from ._perturb import inject_cheat, make_stress_test

__all__ = [
    "as_choices",
    "fetch_hans",
    "fetch_mnli",
    "fetch_snli",
    "inject_cheat",
    "load_nli",
    "load_texts",
    "make_biased_nli",
    "make_stress_test",
]
