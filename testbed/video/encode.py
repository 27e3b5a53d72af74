"""Deterministic video encoding: the same frames give the same bytes."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memreel.common.errors import ContractError, MemreelError
from testbed.disk.files import atomic_write
from testbed.video.decode import open_video

# More threads change the pixels, and so does x264's macroblock tree on AVX-512 processors.
_X264 = {"preset": "superfast", "crf": "18", "x264-params": "threads=1:mbtree=0:cpu-independent=1"}
_TICKS_PER_SECOND = 120_000
_BT601 = 6


def as_uint8(frames: Any) -> NDArray[np.uint8]:
    """Validate a generator's frames and convert them to uint8, before a cast can hide a NaN.

    A torch tensor is converted on its own device, so that it leaves the GPU in one uint8 copy.
    """
    is_tensor = hasattr(frames, "detach")
    frames = frames.detach() if is_tensor else np.asarray(frames)
    shape, dtype = tuple(frames.shape), str(frames.dtype).removeprefix("torch.")
    if len(shape) != 4 or shape[-1] != 3 or 0 in shape:
        raise ContractError(f"Frames must have shape (time, height, width, 3), not {shape}.")
    if dtype != "uint8" and "float" not in dtype:
        raise ContractError(f"Frames must be uint8 or floats in 0..1, not {dtype}.")
    if dtype == "uint8":
        return _on_host(frames) if is_tensor else np.asarray(frames)
    low, high = float(frames.min()), float(frames.max())
    if not np.isfinite([low, high]).all():
        raise MemreelError("The generator returned NaN or infinite pixels. Try dtype=float32.")
    if low < -0.1 or high > 1.1:
        raise ContractError(
            f"Frames must be uint8 or floats in 0..1, not {dtype} in {low:g}..{high:g}."
        )
    pixels = frames[:0].byte().new_empty(shape) if is_tensor else np.empty(shape, np.uint8)
    # Frame by frame, so that no further copy of the clip is held in floats.
    for index, frame in enumerate(frames):
        pixels[index] = ((frame.float() if is_tensor else frame).clip(0, 1) * 255).round()
    return as_uint8(pixels)


def _on_host(pixels: Any) -> NDArray[np.uint8]:
    import torch

    if not pixels.is_cuda:
        return np.asarray(pixels.cpu())
    # Pinned memory transfers at full bus speed, and PyTorch reuses it for the next clip.
    host = torch.empty(pixels.shape, dtype=torch.uint8, pin_memory=True)
    return np.asarray(host.copy_(pixels))


def check_even(width: int, height: int) -> None:
    if width % 2 or height % 2 or min(width, height) < 2:
        raise ContractError(
            f"H.264 needs even sides, so {width}x{height} cannot be saved. "
            f"Use {max(2, width + width % 2)}x{max(2, height + height % 2)}."
        )


def write_clip(path: Path, frames: NDArray[Any], fps: float) -> None:
    if not 0 < fps <= 1000:
        raise MemreelError(f"A clip's frame rate must lie between 0 and 1000, not {fps}.")
    timed = ((pixels, i / fps, (i + 1) / fps) for i, pixels in enumerate(as_uint8(frames)))
    write_timed(path, timed, fps)


def write_timed(
    path: Path,
    frames: Iterable[tuple[NDArray[np.uint8], float, float]],
    fps: float,
    options: Mapping[str, str] | None = None,
) -> None:
    """Encode (pixels, start, end) triples one at a time, keeping their times."""
    import av

    tick = Fraction(1, _TICKS_PER_SECOND)
    durations: dict[int | None, int] = {}
    with atomic_write(path) as scratch, av.open(str(scratch.absolute()), "w", "mp4") as container:
        stream = container.add_stream(
            "libx264", Fraction(fps).limit_denominator(1001), {**_X264, **(options or {})}
        )
        stream.time_base = stream.codec_context.time_base = tick
        stream.codec_context.thread_count = 1
        stream.codec_context.colorspace = _BT601

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = durations.pop(packet.pts)
                container.mux(packet)

        for index, (pixels, start, end) in enumerate(frames):
            if index == 0:
                check_even(pixels.shape[1], pixels.shape[0])
                stream.height, stream.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame = frame.reformat(format="yuv420p", threads=1)
            frame.time_base, frame.pts = tick, round(start / tick)
            durations[frame.pts] = round(end / tick) - frame.pts
            encode(frame)
        encode(None)


def join_clips(path: Path, clips: Sequence[Path], starts: Sequence[float] = ()) -> None:
    """Concatenate clips of equal size without re-encoding.

    Clips follow each other directly, or begin at the times in `starts`, in seconds.
    """
    import av

    with atomic_write(path) as scratch, av.open(str(scratch.absolute()), "w", "mp4") as film:
        offset = 0
        for index, clip in enumerate(clips):
            with open_video(clip) as source:
                stream = source.streams.video[0]
                if not film.streams.video:
                    film.add_stream_from_template(stream)
                if starts:
                    offset = round(starts[index] / (stream.time_base or 1))
                end = offset
                for packet in source.demux(stream):
                    if packet.dts is None or packet.pts is None:
                        continue
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    end = max(end, packet.pts + (packet.duration or 0))
                    packet.stream = film.streams.video[0]
                    film.mux(packet)
                offset = end
