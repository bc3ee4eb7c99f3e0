"""The rows that let a person see a suspect that has no name, with their thumbnails."""

from typing import Any

import numpy as np
import pandas as pd

from ..columns import Clusters, Table
from ._proposals import Suspect
from ._search import Search

_IN_A_STRIP = 6

Gallery = dict[str, list[dict[str, Any]]]  # "typical", "outside" and "errors"


def gallery_of(suspect: Suspect, table: Table, search: Search, errors: Any) -> Gallery:
    """Empty, unless there are images, or the suspect is a cluster. ``errors`` are rows."""
    column, part = table.pictured(suspect.conditions[0].where), suspect.parts[0]
    if column is None and not isinstance(part, Clusters):
        return {}
    answers = search.found.decided if search.y is None else search.y
    strata = search.target.against(answers, suspect.carries, None)[2]
    order = np.random.default_rng(0).permutation(len(strata))
    members = order[suspect.carries[order]]
    if isinstance(part, Clusters):
        members = members[np.argsort(part.distances(suspect.conditions[0].values[0])[members])]
    # The two commonest labels take turns, so that what the members share is not their class.
    own = pd.Series(strata[members])
    own = own[own.isin(own.value_counts().index[:2])]
    typical = members[own.groupby(own).cumcount().sort_values(kind="stable").index[:_IN_A_STRIP]]
    others = order[~suspect.carries[order]]
    pools = {each: iter(others[strata[others] == each]) for each in set(strata[typical])}
    outside = [row for each in strata[typical] if (row := next(pools[each], None)) is not None]

    def shown(row: int) -> dict[str, Any]:
        (predicted,) = search.target.readable(search.found.decided[[row]])
        (gold,) = [None] if search.y is None else search.target.readable(search.y[[row]])
        picture = None if column is None else column.thumbnail(row)
        return {"row": int(row), "gold": gold, "predicted": predicted, "jpeg": picture}

    strips = {"typical": typical, "outside": outside, "errors": errors[:_IN_A_STRIP]}
    return {name: list(map(shown, rows)) for name, rows in strips.items()}
