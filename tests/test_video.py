"""Frames as the bytes of a video."""

import io

import numpy as np
from PIL import Image

from reacher.reports.video import as_gif


def test_a_gif_keeps_a_colour_that_comes_into_view_later():
    frames = np.full((30, 16, 16, 3), 90, np.uint8)
    frames[15:, :8] = (240, 200, 20)
    frames[:, -1, -1, 0] = np.arange(30)
    with Image.open(io.BytesIO(as_gif(iter(frames)))) as gif:
        gif.seek(gif.n_frames - 1)
        assert gif.convert("RGB").getpixel((0, 0)) == (240, 200, 20)
