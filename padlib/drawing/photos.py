"""Images side by side, enlarged so that single pixels show."""

import base64
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from padlib.arrays.arguments import as_array
from padlib.drawing.canvas import Canvas
from padlib.drawing.figure import Figure
from padlib.drawing.png import as_png
from padlib.errors import PaddingError
from padlib.language import _

WIDTH = 200


def photos(images: Mapping[str, ArrayLike]) -> Figure:
    """Titled grey or RGB images in a row, all at one scale. 0 is black and 1 is white.

    >>> photos({"dark": [[0.0]], "light": [[1.0]]})
    <figure: Images: dark, light>
    """
    arrays = {title: as_array(title, image) for title, image in images.items()}
    for title, array in arrays.items():
        if array.ndim != 2 and array.shape[2:] != (3,):
            raise PaddingError(
                f"{title} has shape {array.shape}. Give (rows, columns) or (rows, columns, 3)."
            )
    scale = WIDTH / max((max(array.shape[:2]) for array in arrays.values()), default=1)
    canvas, left = Canvas(), 0.0
    for title, array in arrays.items():
        pixels = np.round(np.nan_to_num(array).clip(0, 1) * 255).astype(np.uint8)
        height, width = array.shape[0] * scale, array.shape[1] * scale
        end_of_title = canvas.text(left, 6, title, bold=True)
        canvas.add(  # on a white mount, or a dark rim would be lost in a dark theme
            f'<rect x="{left - 4:g}" y="18" width="{width + 8:g}" height="{height + 8:g}" '
            'fill="white"/>'
            f'<image x="{left:g}" y="22" width="{width:g}" height="{height:g}" '
            'style="image-rendering:pixelated" '
            f'href="data:image/png;base64,{base64.b64encode(as_png(pixels)).decode()}"/>',
            left,
            left + width,
            22 + height,
        )
        canvas.text(left, height + 38, f"{array.shape[0]} × {array.shape[1]}", size=12)
        left = max(end_of_title, left + width) + 20
    return canvas.figure(_("Images: {titles}").format(titles=", ".join(arrays)))
