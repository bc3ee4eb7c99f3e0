import io
import struct
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skorch import NeuralNetClassifier
from skorch.helper import SliceDataset

import sklearn_drift as sd
from sklearn_drift._images import Picture, Recent, read_pictures
from sklearn_drift.inspection import audit_bias, find_shortcuts

from .toys import encoded, stripes, written

X, y, tinted = stripes(24)
COLOUR = X[0][:20]  # wider than it is high
GREY = COLOUR[:, :, 1]
AS_RGB = np.dstack([GREY] * 3)


def read(cell):
    return np.asarray(Picture(cell).rgb())


@pytest.mark.parametrize(
    ("orientation", "store"),
    [(3, lambda a: np.rot90(a, 2)), (6, np.rot90), (8, lambda a: np.rot90(a, -1)), (2, np.fliplr)],
)
def test_a_photograph_is_turned_as_its_exif_tag_says(orientation, store):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = encoded(store(COLOUR), exif=exif)
    for cell in (file, Image.open(io.BytesIO(file))):
        assert_array_equal(read(cell), COLOUR)
        assert Picture(cell).properties() == Picture(COLOUR).properties()


@pytest.mark.parametrize(
    "cell",
    [
        encoded(GREY),
        encoded(Image.fromarray(GREY).convert("P")),
        encoded(Image.fromarray(GREY).convert("LA")),
        encoded(Image.fromarray(AS_RGB).convert("RGBA")),
        encoded(Image.fromarray(AS_RGB).convert("CMYK"), "TIFF"),
        encoded(GREY.astype(np.uint16) * 257),
        encoded((GREY.astype(np.uint16) * 257).astype(">u2"), "TIFF"),
        encoded(np.uint16(np.rint(GREY / 255 * 4095))),
        encoded(np.float32(GREY / 255), "TIFF"),
        GREY[:, :, None],
        GREY.astype(int),
        GREY.astype(float),
        AS_RGB / 255,
        AS_RGB.astype(np.uint16) * 257,
        torch.tensor(AS_RGB).permute(2, 0, 1) / 255,
        {"bytes": encoded(GREY), "path": "absent.png"},
    ],
    ids=range(16),
)
def test_every_mode_and_depth_gives_the_same_pixels(cell):
    assert_array_equal(read(cell), AS_RGB)


def test_a_cmyk_jpeg_is_not_inverted():
    flat = np.full((16, 16, 3), [200, 40, 90], np.uint8)
    assert_allclose(read(encoded(Image.fromarray(flat).convert("CMYK"), "JPEG")), flat, atol=3)


def test_what_is_transparent_is_white_whatever_lies_under_it():
    clear = np.dstack([COLOUR, np.zeros_like(GREY)])
    palette = encoded(Image.new("P", (8, 8)), transparency=0)
    assert (read(encoded(clear)) == 255).all()
    assert (read(palette) == 255).all()


def test_the_properties_are_those_of_the_pixels():
    red = np.full((30, 60, 3), [255, 0, 0], np.uint8)
    assert Picture(red).properties() == (0.299, 1, 1, -0.5, 1800, 2)


def test_every_container_gives_the_same_images(tmp_path):
    import datasets

    paths, files = written(X, tmp_path), list(map(encoded, X))
    columns = {"site": list(tinted), "name": [path.name for path in paths], "scan": files}
    as_images = datasets.Dataset.from_dict(columns).cast_column("scan", datasets.Image())
    forms = [
        X,
        torch.tensor(X),
        list(X),
        X.tolist(),
        tuple(map(Image.fromarray, X)),
        paths,
        np.array(list(map(str, paths))),
        pd.Series(files, index=range(100, 124)),
        pd.DataFrame({"site": tinted, "file": paths}),
        pd.DataFrame({"mask": files[::-1], "Image": files}),
        pd.DataFrame(columns).to_dict("records"),
        *(make(columns) for make in (pd.DataFrame, pl.DataFrame, pa.table)),
        pa.table({"pixels": X.tolist()}).to_pandas(),
        as_images,
        as_images.to_pandas(),
    ]
    for form in forms:
        assert_array_equal([each.rgb() for each in read_pictures(form)], X)


def test_which_column_is_meant_is_never_guessed():
    files = list(map(encoded, X))
    with pytest.raises(ValueError, match=r"columns \['left', 'right'\]"):
        read_pictures(pd.DataFrame({"left": files, "right": files}))
    with pytest.raises(ValueError, match="none of its 3072 columns"):
        read_pictures(X.reshape(len(X), -1))


def claiming(width, height):
    """A PNG whose header claims a size, and whose data would take long to decode if it had it."""
    file = bytearray(encoded(GREY))
    file[16:24] = struct.pack(">II", width, height)
    file[29:33] = struct.pack(">I", zlib.crc32(file[12:29]))
    return bytes(file)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (None, "holds None"),
        (np.nan, "holds nan"),
        ("absent.png", "absent.png.*No such file"),
        (b"<html>404</html>", "no format"),
        (b"", "no format"),
        (encoded(X[0], "JPEG")[:-200], "[Tt]runcated"),
        (encoded(X[0])[:-500], "[Tt]runcated"),
        (claiming(9000, 9000), "81,000,000 pixels"),
        (claiming(90_000, 90_000), "over 80,000,000 pixels"),
        (np.zeros((2, 900), np.uint8), "900 by 2 pixels"),
        (X[0] / 64 - 2, "do not normalise"),
        (np.full((8, 8), np.nan), "from nan"),
        (np.zeros((8, 8, 8)), r"shape \(8, 8, 8\)"),
    ],
    ids=range(13),
)
def test_a_bad_image_is_named_by_its_row_before_anything_runs(cell, cause, model, batches):
    cells = np.fromiter([*map(encoded, X[:17]), cell, *map(encoded, X[18:])], object)
    frame = pd.DataFrame({"image": cells, "site": tinted})
    bias = sd.ColumnsOnly("site")
    calls = [
        lambda: model.fit(frame, y),
        lambda: model.fit(X, y, X_val=frame, y_val=y),
        lambda: sd.ResidualFitClassifier(bias, model).fit(frame, y),
        lambda: sd.DebiasSearchCV(bias, model).fit(frame, y),
        lambda: find_shortcuts(pytest.fail, frame, y, encoder=model.model, verbose=0),
        lambda: audit_bias(frame, y, encoder=model.model),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=f"Row 17 of X, column 'image',.*{cause}"):
            call()
    assert not batches


def test_a_torch_dataset_is_refused_with_a_remedy_that_works(model):
    data = torch.utils.data.TensorDataset(torch.randn(24, 4), torch.tensor(y))
    loss = torch.nn.CrossEntropyLoss
    net = NeuralNetClassifier(torch.nn.Linear(4, 2), criterion=loss, train_split=None, verbose=0)
    drift = sd.ResidualFitClassifier(sd.ColumnsOnly([0]), net, cv=2)
    for call in (model.fit, audit_bias, lambda X, y: drift.fit(X, y, X_bias=tinted)):
        with pytest.raises(ValueError, match="torch Dataset"):
            call(data, y)
    with pytest.warns(UserWarning, match="bias"):
        drift.fit(SliceDataset(data), y, X_bias=np.zeros(24))
    assert drift.predict_proba(SliceDataset(data)).shape == (24, 2)


def test_the_cache_forgets_what_was_used_longest_ago():
    recent = Recent(5)
    recent.put("a", 1, 2), recent.put("b", 2, 2), recent.get("a"), recent.put("c", 3, 2)
    assert list(map(recent.get, "abc")) == [1, None, 3]
