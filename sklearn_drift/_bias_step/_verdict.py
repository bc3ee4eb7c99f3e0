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


def verdict(rows: Rows, proba: np.ndarray, strength: float, useful: np.ndarray, hint: str) -> str:
    """With several labels a row, a label that the shortcut says nothing of is no fault."""
    parts, dropped = list(rows.parts(proba)), strength > useful
    loss, baseline = np.transpose([log_losses(*part, strength or 1) for part in parts])
    # With no strength yet, an overconfident bias model may still be of use at a lower one.
    others = np.ones(len(parts)) if strength else useful / 2
    least = np.minimum(
        loss, [log_losses(*part, each)[0] for part, each in zip(parts, others, strict=True)]
    )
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
