"""The one reader of images: finding them in ``X``, decoding them, and measuring them."""

from ._cells import are_lost_files, holds_images, image_files, is_pixels, read_pictures
from ._decoding import import_pillow
from ._picture import PROPERTIES, Picture
from ._recent import Recent
