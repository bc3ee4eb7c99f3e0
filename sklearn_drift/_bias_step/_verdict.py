"""The one warning that a fit gives about its bias model, if it deserves any."""

import numpy as np

from .._rows import Rows
from ._priors import NOTHING_EXPLAINED, log_losses

_NEARLY_ALL_EXPLAINED = 0.05  # a log loss under this share of the baseline's
_NEARLY_ALL = (
    "The bias model explains nearly everything{of} {figures}, so little is left for the main model "
    "to learn. Check that it sees only the shortcut, and that it has not memorised the rows, as it "
    "can with cv=None."
)
_NOTHING = (
    "The bias model does no better than the class frequencies{of} {figures}, so {effect}. There "
    "may be no shortcut. Or the bias model is overconfident: regularise it, calibrate it, or lower "
    "strength. Or each fold of cv holds its own values of the shortcut: pass "
    "cv=StratifiedKFold(5, shuffle=True).{hint}"
)
NO_LEAN = (
    "Among rows of the same label, the main model does not lean on the shortcut by more than "
    "chance explains, so nothing is subtracted."
)
_GROUPS_SEEN = (
    "The bias model does clearly better on groups that it has seen. Folds that keep each group "
    "whole were used{effect}. If it only memorises the groups, as it may a patient's visits, "
    "confirm them with cv=StratifiedGroupKFold({cv}). If the groups are the shortcut, as sites can "
    "be, these folds do not remove it: pass cv=StratifiedKFold({cv}, shuffle=True)."
)


def on_seen_groups(cv: int, dropped: np.ndarray) -> str:
    effect = ", and their offsets were dropped as worse than none" if dropped.any() else ""
    return _GROUPS_SEEN.format(effect=effect, cv=cv)


def on_fit(rows: Rows, proba: np.ndarray, strength: float, dropped: np.ndarray, hint: str) -> str:
    """With several labels a row, a label that the shortcut says nothing of is no fault."""
    parts = list(rows.parts(proba))
    loss, baseline = np.transpose([log_losses(*part, strength or 1) for part in parts])
    least = np.minimum(loss, [log_losses(*part)[0] for part in parts])
    varies = baseline > 1e-9
    if (named := varies & (loss < _NEARLY_ALL_EXPLAINED * baseline)).any():
        message = _NEARLY_ALL
    elif (named := dropped).any() or (least >= NOTHING_EXPLAINED * baseline)[varies].all():
        message, named = _NOTHING, named if named.any() else np.ones_like(varies)
    else:
        return ""
    return message.format(
        of="" if named.all() else f" for the labels {rows.target.classes[named].tolist()}",
        figures=f"(log loss {loss[named].mean():.3f}, against {baseline[named].mean():.3f} for "
        "the class frequencies)",
        hint=hint,
        effect="it is not used" if dropped.any() else "it may remove nothing",
    )
