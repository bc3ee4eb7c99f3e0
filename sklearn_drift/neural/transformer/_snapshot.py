"""A checkpoint that is held in memory, so that its source is never read again."""

import copy
from typing import Any, Self

import torch

from ._files import Files, read_side_files, temporary_folder
from ._hub import (
    Loaded,
    load_classifier,
    load_config,
    load_preprocessor,
    settings_of,
    weight_files,
    with_shared_encoder,
)


class Snapshot(str):
    """The source's name, with its stock model and its other files. It serves as a ``Checkpoint``.

    Clones of an estimator share one, and each fit works on a copy of the model.
    """

    model: Any
    side_files: Files
    allows_chats: bool  # False if the model is known not to use its tokenizer's chat template
    lends_encoder = False

    @classmethod
    def of(cls, name: str, model: Any, side_files: Files, allows_chats: bool = True) -> Self:
        snapshot = cls(name)
        snapshot.model, snapshot.side_files, snapshot.allows_chats = model, side_files, allows_chats
        return snapshot

    def lending(self) -> Self:
        """The same, for the one module that shares its encoder and is never trained."""
        lender = self.of(self, self.model, self.side_files, self.allows_chats)
        lender.lends_encoder = True
        return lender

    def config(self) -> Any:
        with temporary_folder({"config.json": self.side_files["config.json"]}) as folder:
            return load_config(folder)

    def written_config(self) -> dict[str, Any]:
        return settings_of(self.side_files["config.json"])

    def preprocessor(self, config: Any) -> Any:
        with temporary_folder(self.side_files) as folder:
            return load_preprocessor(folder, config)

    def files(self, config: Any) -> Files:
        return self.side_files

    def classifier(self, config: Any) -> Loaded:
        if self.lends_encoder:
            return Loaded(with_shared_encoder(self.model), set(), set())
        # The weights may be on a GPU, which need not have room for a second copy yet.
        weights = {
            id(weight): torch.nn.Parameter(weight.detach().to("cpu", copy=True))
            for weight in self.model.parameters()
        }
        return Loaded(copy.deepcopy(self.model, weights).cpu(), set(), set())

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle names no private class, so it holds a dict, which ``restored`` reads."""
        files = self.side_files | weight_files(self.model)
        return dict, ({"name": str(self), "files": files, "allows_chats": self.allows_chats},)

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> Self:
        """Estimators that shared a snapshot share ``stored``, and so get one snapshot again."""
        if "snapshot" not in stored:
            with temporary_folder(stored.pop("files")) as folder:
                model = load_classifier(folder, load_config(folder)).model
                files = read_side_files(folder)
            stored["snapshot"] = cls.of(stored["name"], model, files, stored["allows_chats"])
        return stored["snapshot"]
