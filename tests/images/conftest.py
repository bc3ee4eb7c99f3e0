import pytest

from sklearn_drift import ImageClassifier
from sklearn_drift.neural.images._features import RECENT
from sklearn_drift.neural.images._pixels import Pixels

from .toys import save_tiny


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def model(encoder):
    return ImageClassifier(encoder, random_state=0, verbose=0)


@pytest.fixture
def batches(monkeypatch):
    """The digests of the images in each batch that goes to an encoder, from an empty cache on."""
    seen, batch = [], Pixels.batch

    def recording(self, rows, device):
        seen.append([self.pictures[row].digest for row in rows])
        return batch(self, rows, device)

    RECENT.clear()
    monkeypatch.setattr(Pixels, "batch", recording)
    return seen
