import base64
import hashlib
import io
import re
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.image import imread

from padlib import drawing
from padlib.photo import photograph

PHOTOGRAPH_SHA256 = "9924d9b98b1f31e66f8977dbdf44361cf001e17cb448f79573c0f28ffcc31334"


def shown(image):
    """The bytes of the figure's picture, as matplotlib decodes them."""
    [png] = re.findall(r'href="data:image/png;base64,(.*?)"', drawing.photos({"image": image}))
    return np.round(imread(io.BytesIO(base64.b64decode(png))) * 255)


def test_the_photograph_is_the_array_that_was_released():
    image = photograph()
    assert (image.shape, image.dtype) == ((80, 96, 3), np.float64)
    assert hashlib.sha256(image.astype("<f8").tobytes()).hexdigest() == PHOTOGRAPH_SHA256


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (5, 3), (1, 1, 3), (4, 7, 3), (300, 260, 3)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_figure_holds_the_very_pixels(shape, order):
    pixels = np.random.default_rng(0).integers(0, 256, shape)
    assert np.array_equal(shown(np.asarray(pixels / 255, order=order)), pixels)


def test_values_past_black_and_white_are_clipped_and_nan_is_black():
    assert shown([[-1, 0.5, 2, np.nan, np.inf]]).tolist() == [[0, 128, 255, 0, 255]]


def test_the_photograph_is_drawn_without_pillow():
    code = """
import sys
sys.modules["PIL"] = None  # so that importing it fails
from padlib import drawing, photo
print(repr(drawing.photos({"photograph": photo.photograph()})))
"""
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert said == "<figure: Images: photograph>\n"
