"""The forms of ``X`` that hold text, its words, and their vectors."""

from ._pairs import (
    MAX_CHARACTERS,
    PAIR_COLUMNS,
    as_form,
    as_pairs,
    as_texts,
    text_columns,
)
from ._rewrite import rewritten
from ._terms import Terms, distinct_terms, is_open, stem
from ._vectors import SharesEmbeddingsMixin, check_embeddings, load_vectors
from ._words import UNSPACED_LETTER, straighten_apostrophes, token_pattern, tokenize, words_of
