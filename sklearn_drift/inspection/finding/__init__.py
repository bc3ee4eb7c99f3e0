"""Finding a shortcut: in the data, and in what a model does."""

from ._audit import BiasAudit, audit_bias
from ._cues import find_cues, seen_by, strongest
from ._extractor import SuspectExtractor
from ._find import find_shortcuts
from ._reliance import shortcut_reliance
from ._shortcuts import Shortcuts
