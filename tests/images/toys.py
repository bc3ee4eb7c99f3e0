"""Small images whose class is the direction of their stripes, and tiny stock models."""

import io

import numpy as np
import torch
import transformers
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor

SIDE = 32
CONFIGS = {
    "resnet": {"embedding_size": 16, "hidden_sizes": [16, 48], "depths": [1, 1]},
    "vit": {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    | {"intermediate_size": 32, "image_size": SIDE, "patch_size": 8},
}


def stripes(n_rows, agreement=0.5, seed=0):
    """Return the images, their labels, and whether each is tinted, which goes with the label."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    tinted = (y == 1) ^ (rng.random(n_rows) > agreement)
    wave = np.sin(np.arange(SIDE) + rng.uniform(0, 6, (n_rows, 1)))
    grey = 0.5 + 0.06 * np.where(y[:, None, None], wave[:, :, None], wave[:, None, :])
    pixels = grey[..., None] + rng.normal(0, 0.12, (n_rows, SIDE, SIDE, 1)) + np.zeros(3)
    pixels[tinted] += [0.15, -0.08, 0]
    return np.uint8(255 * pixels.clip(0, 1)), y, tinted


def encoded(pixels, kind="PNG", **options):
    file = io.BytesIO()
    image = Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels
    image.save(file, kind, **options)
    return file.getvalue()


def written(images, folder):
    paths = [folder / f"{number}.png" for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        path.write_bytes(encoded(image))
    return paths


def save_tiny(folder, kind="resnet", labels=None, seed=0, **settings):
    """A checkpoint with random weights; with ``labels``, it has a head."""
    named = {"id2label": dict(enumerate(labels))} if labels else {}
    config = transformers.AutoConfig.for_model(kind, **CONFIGS.get(kind, {}) | settings | named)
    auto = transformers.AutoModelForImageClassification if labels else transformers.AutoModel
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        auto.from_config(config).save_pretrained(folder)
    transformers.ViTImageProcessorPil(size={"height": SIDE, "width": SIDE}).save_pretrained(folder)
    return str(folder)


@torch.no_grad()
def stock_proba(folder, images):
    model = transformers.AutoModelForImageClassification.from_pretrained(folder).eval()
    processor = AutoImageProcessor.from_pretrained(folder, backend="pil")
    inputs = processor([Image.fromarray(each) for each in images], return_tensors="pt")
    return model(**inputs).logits.softmax(dim=1).numpy()
