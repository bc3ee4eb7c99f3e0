"""Choosing among the remedies for a shortcut, the obvious one included."""

from ._eraser import ShortcutEraser
from ._search import DebiasSearchCV

__all__ = ["DebiasSearchCV", "ShortcutEraser"]
