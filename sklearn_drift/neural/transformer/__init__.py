"""Pretrained transformers, as main models and as sources of word vectors."""

from ._bert import BertNLI
from ._choice import BertChoice
from ._hub_vectors import hub_vectors
from ._meanings import embed_terms
