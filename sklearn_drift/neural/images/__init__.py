"""Pretrained transformers of images, as main models and as encoders for the search."""

from ._classifier import ImageClassifier
from ._embedding import embed_pictures
