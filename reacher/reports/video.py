"""Frames as the bytes of a video or a still."""

import io
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

FRAME_SECONDS = 0.04
GIF_COLOURS = 255  # One is left to mark unchanged pixels.
PALETTE_BYTES = 2**26
"""Of opening frames that the colours come from, since things may come into view later."""


def captioned(frame: np.ndarray, text: str) -> np.ndarray:
    if not text:
        return frame
    from PIL import Image, ImageDraw

    image, size = Image.fromarray(frame), max(10, len(frame) // 20)
    outline: dict[str, Any] = {"stroke_width": 2, "stroke_fill": "white"}
    ImageDraw.Draw(image).text((size, size / 2), text, "black", font_size=size, **outline)
    return np.asarray(image)


def as_png(frame: np.ndarray) -> bytes:
    from PIL import Image

    content = io.BytesIO()
    Image.fromarray(frame).save(content, "PNG")
    return content.getvalue()


def as_gif(frames: Iterator[np.ndarray]) -> bytes:
    from PIL import Image

    # With one palette and no dithering, each frame stores only the pixels that moved.
    opening = [next(frames)]
    opening += itertools.islice(frames, PALETTE_BYTES // opening[0].nbytes)
    sample = np.concatenate([frame[::2, ::2] for frame in opening[::10]])
    palette = Image.fromarray(sample).quantize(GIF_COLOURS, Image.Quantize.MAXCOVERAGE)
    indexed = (
        Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in itertools.chain(opening, frames)
    )
    content = io.BytesIO()
    next(indexed).save(
        content, "GIF", save_all=True, append_images=indexed, duration=1000 * FRAME_SECONDS, loop=0
    )
    return content.getvalue()


def as_mp4(frames: Iterator[np.ndarray]) -> bytes:
    import imageio.v2 as imageio

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "video.mp4"
        with imageio.get_writer(path, fps=1 / FRAME_SECONDS, macro_block_size=2) as video:
            for frame in frames:
                video.append_data(frame)
        return path.read_bytes()
