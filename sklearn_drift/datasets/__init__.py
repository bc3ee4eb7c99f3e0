"""Read, fetch, generate and perturb data sets of texts."""

from ._fetch import fetch_hans, fetch_mnli, fetch_snli
from ._generate import make_biased_nli
from ._load import load_nli, load_texts
from ._perturb import inject_cheat, make_stress_test

__all__ = [
    "fetch_hans",
    "fetch_mnli",
    "fetch_snli",
    "inject_cheat",
    "load_nli",
    "load_texts",
    "make_biased_nli",
    "make_stress_test",
]
