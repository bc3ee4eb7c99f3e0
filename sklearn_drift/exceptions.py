"""The warnings that this library gives, for use in warning filters."""

__all__ = ["BiasModelWarning", "TruncationWarning"]


class BiasModelWarning(UserWarning):
    """The bias model explains nearly all of the labels or none, or leaves nothing to learn."""


class TruncationWarning(UserWarning):
    """Some texts were cut to a neural model's ``max_length``."""
