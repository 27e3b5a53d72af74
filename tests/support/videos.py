"""Videos whose frames say which frame they are."""

from fractions import Fraction

import av
import numpy as np


def numbered(index, size=(64, 48)):
    """Eight stripes that spell the index in binary, above a red band."""
    frame = np.zeros((size[1], size[0], 3), np.uint8)
    bits = np.array([index >> bit & 1 for bit in range(8)], np.uint8)
    frame[:] = 255 * bits.repeat(size[0] // 8)[None, :, None]
    frame[-size[1] // 4 :] = (255, 0, 0)
    return frame


def number_of(image):
    pixels = np.asarray(image.convert("L"))
    stripe = pixels.shape[1] // 8
    row = pixels[pixels.shape[0] // 4]
    return sum(int(row[bit * stripe + stripe // 2] > 127) << bit for bit in range(8))


def write_numbered(path, times, codec="libx264", rotation=0, last=0.1, options=None):
    """Frame i appears at `times[i]` seconds."""
    ticks = [round(1000 * time) for time in times]
    lasts = dict(
        zip(ticks, np.diff([*ticks, ticks[-1] + round(1000 * last)]).tolist(), strict=True)
    )
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, 10, {"g": "12"})
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuv420p"
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        packets = []
        for index, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(numbered(index), format="rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 1000)
            packets += stream.encode(frame)
        for packet in [*packets, *stream.encode(None)]:
            packet.duration = lasts[packet.pts]
            container.mux(packet)
    return path


def steady(path, frames, **options):
    """Ten frames a second."""
    return write_numbered(path, [index / 10 for index in range(frames)], **options)
