"""How much time the retrieval memories add to what their models need."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import memories
from adapters import FrameEncoder, PromptEncoder, TextFrameEncoder
from benchmarks.speed.published_method import PublishedSegDino
from benchmarks.speed.timing import Inputs, Ratio, time_interleaved
from memories.history.index import VectorIndex
from stories import load_stories
from testbed import Clip, Memory, Shot
from testbed.video.decode import decode
from testbed.video.encode import write_clip

_SHOTS, _FRAMES, _SIZE = 40, 121, (832, 480)

Played = list[tuple[Shot, Clip]]


def _load_footage(inputs: Inputs) -> Played:
    """The opening of each of the film's first segments, at the paper's clip size."""
    footage = []
    for index, prompt in enumerate(load_stories(inputs.gold)[0].prompts[:_SHOTS]):
        frames = (f for f in decode(inputs.film, prompt.start or 0) if f.end > (prompt.start or 0))
        pixels = np.array([f.image().resize(_SIZE) for f in itertools.islice(frames, _FRAMES)])
        write_clip(inputs.scratch / f"{index}.mp4", pixels, 24)
        footage.append((Shot(index, prompt.text), Clip.open(inputs.scratch / f"{index}.mp4")))
    return footage


def _play(memory: Memory, played: Played) -> tuple[float, list[list[tuple[int, float]]]]:
    start, chosen = time.perf_counter(), []
    for shot, clip in played:
        chosen.append([(reference.shot, reference.seconds) for reference in memory.select(shot, 3)])
        memory.observe(shot, clip)
    return time.perf_counter() - start, chosen


class _ForwardClock:
    """The time spent inside the networks, on inputs that are already tensors."""

    def __init__(self, *networks: Any) -> None:
        self.seconds = 0.0
        for network in networks:
            network.register_forward_pre_hook(lambda *_: self._add(-time.perf_counter()))
            network.register_forward_hook(lambda *_: self._add(time.perf_counter()))

    def _add(self, seconds: float) -> None:
        self.seconds += seconds


def selection(inputs: Inputs) -> Iterator[Ratio]:
    """Play the film without the embedding cache. Hooks on the networks time the forward passes."""
    played = _load_footage(inputs)
    prompts = PromptEncoder("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    frames = FrameEncoder("facebook/dinov2-small")
    text_frames = TextFrameEncoder("google/siglip2-base-patch16-224")
    siglip = text_frames._network()
    clock = _ForwardClock(
        prompts._network(), frames._network(), siglip.vision_model, siglip.text_model
    )
    for warm_up in (memories.SegDino(prompts, frames), memories.FrameText(text_frames)):
        _play(warm_up, played[:2])

    published, published_choices = _play(PublishedSegDino(prompts, frames, inputs.scratch), played)
    policies: dict[str, Memory] = {
        "seg_dino": memories.SegDino(prompts, frames),
        "seg_uniform": memories.SegUniform(prompts),
        "frame_text": memories.FrameText(text_frames),
        "seg_frame": memories.SegFrame(prompts, text_frames),
    }
    for name, memory in policies.items():
        clock.seconds = 0
        total, choices = _play(memory, played)
        if name == "seg_dino":
            same = sum(a == b for a, b in zip(choices, published_choices, strict=True))
            label = f"seg_dino against the published method ({same}/{_SHOTS} selections equal)"
            yield Ratio(label, total, published, 1 / 2.5)
        yield Ratio(f"{name} against its forward passes", total, clock.seconds, 1.25)


def search(_: Inputs) -> Iterator[Ratio]:
    import faiss

    vectors = np.random.default_rng(0).standard_normal((100_000, 768), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    bare, index = faiss.IndexFlatIP(768), VectorIndex()
    bare.add(vectors)
    index.add(vectors)
    times = time_interleaved(
        lambda: index.search(vectors[7], 3), lambda: bare.search(vectors[7:8], 3), 40
    )
    yield Ratio("search of 100,000 frames against bare FAISS", *times, 1.5)
