"""The warnings that this library gives, for use in warning filters."""

__all__ = ["BiasModelWarning", "NotDebiasedWarning", "TruncationWarning"]


class BiasModelWarning(UserWarning):
    """The bias model explains nearly all of the labels or none, or leaves nothing to learn."""


class TruncationWarning(UserWarning):
    """Some texts were cut to a neural model's ``max_length``."""


class NotDebiasedWarning(BiasModelWarning):
    """A debiased score is the plain one, since the bias model explains nothing of its rows."""
