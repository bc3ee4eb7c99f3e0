"""Probing a model with rows that differ only in a term."""

from ._measure import probe_model
from ._probe import Probe, named_probes
from ._results import ProbeResults
from ._variants import Draft, RowTexts, Texts, draft_of, no_terms
from ._verdict import LEAST_SPREAD, responses
