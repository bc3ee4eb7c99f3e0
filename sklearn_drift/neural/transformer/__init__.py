"""Pretrained transformers, as main models and as sources of word vectors."""

from ._bert import BertNLI
from ._choice import BertChoice
from ._heads import head_labels, output_layer
from ._hub import settings_of
from ._hub_vectors import hub_vectors
from ._labelled import LabelledTransformer
from ._meanings import embed_terms
from ._module import TransformerModule
from ._stock import watched
from ._tasks import IMAGES
