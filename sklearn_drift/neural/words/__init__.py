"""The main models that read word vectors."""

from ._models import ESIM, DecomposableAttention
