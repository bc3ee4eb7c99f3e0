"""Read, fetch, generate and perturb data sets of sentence pairs."""

from ._generate import make_biased_nli
from ._load import load_nli
from ._perturb import inject_cheat, make_stress_test

__all__ = ["inject_cheat", "load_nli", "make_biased_nli", "make_stress_test"]
