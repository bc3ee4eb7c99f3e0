"""A column of images, which is searched by an encoder's clusters and by simple properties."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import hstack

from ..._images import PROPERTIES, Picture, holds_images
from ...bias import ColumnsOnly
from ._base import Cues
from ._bins import Bins
from ._clusters import Clusters, Partition, cluster_numbers
from ._embedding import Embedding
from ._number import Number

_SAME_ENCODER = 0.02  # the relative distance between its features of one image, on any hardware
_ROWS_A_BIN = 20  # fine enough for a range to match a cluster, and so give it a name


class Image(Embedding):
    kind = "image"
    is_shown = has_pictures = True

    @classmethod
    def suits(cls, name: str, present: pd.Series) -> bool:
        return holds_images(present)

    @classmethod
    def measure(cls, cells: pd.Series, measure: str) -> pd.Series:
        return _properties(_pictures(cells))[measure]

    @classmethod
    def clusters_in(cls, cells: pd.Series, partition: Partition) -> pd.Series:
        vectors, source = _embedded(partition["encoder"], _pictures(cells), verbose=False)
        now, then = source["signature"], partition["signature"]
        if now.shape != then.shape or np.linalg.norm(now - then) > _SAME_ENCODER * np.linalg.norm(
            then
        ):
            raise ValueError(
                f"The encoder {partition['encoder']['model']!r} has changed since the clusters "
                "were found. Restore it, or search again."
            )
        return pd.Series(cluster_numbers(vectors, partition) if len(cells) else [])

    def check(self) -> None:
        _ = self._measured

    def clusters(self, gold: Any) -> Clusters | None:
        if self.encoder is None:
            return None
        vectors, source = _embedded(self.encoder, _pictures(self.cells), self.verbose)
        return Clusters.of(self.field, vectors, gold, source)

    def parts(self, least_rows: int) -> list[Any]:
        varied = self._measured.loc[:, self._measured.nunique() > 1]
        return [
            Bins.of_ranges(replace(self.field, measure=m), varied[m], None, _ROWS_A_BIN)
            for m in varied
        ]

    def trials(self) -> list[tuple[str, Any, Any]]:
        trials = super().trials()
        for kind in dict.fromkeys(PROPERTIES.values()):
            seen = [n.trials()[0][2] for n in self._numbers if PROPERTIES[n.name] == kind]
            frame = pd.concat(seen, axis=1, ignore_index=True)
            trials.append((f"{self.name}: {kind}", ColumnsOnly(list(frame)), frame))
        return trials

    def cues(self) -> Cues:
        found = [super().cues()]
        for number in self._numbers:
            names, holders = number.cues()
            found.append(([f"{number.name} {name}" for name in names], holders))
        return [n for names, _ in found for n in names], hstack([h for _, h in found], "csc")

    def thumbnail(self, row: int) -> bytes:
        return Picture(self.cells.iloc[row]).thumbnail()

    @cached_property
    def _measured(self) -> pd.DataFrame:
        return _properties(_pictures(self.cells))

    @property
    def _numbers(self) -> list[Number]:
        return [Number(replace(self.field, where=m), v) for m, v in self._measured.items()]


def _pictures(cells: pd.Series) -> list[Picture]:
    return [Picture(c, f"Row {row} of X, column {cells.name!r},") for row, c in enumerate(cells)]


def _properties(pictures: list[Picture]) -> pd.DataFrame:
    return pd.DataFrame([each.properties() for each in pictures], columns=list(PROPERTIES))


def _embedded(encoder: Any, pictures: list[Picture], verbose: bool) -> tuple[np.ndarray, Partition]:
    from ...neural.images import embed_pictures  # torch is loaded only for this

    vectors, settings, signature = embed_pictures(encoder, pictures, verbose)
    return vectors, {"encoder": settings, "signature": signature}
