"""Stand-ins that behave as VMem-Bench's retrieval adapter and its template for newcomers do."""

import textwrap

import pytest

from testbed import find_runs
from tests.support.data import prompts_file
from tests.support.runs import NOISE

RETRIEVAL = """
    import os
    from types import SimpleNamespace as Thing
    import numpy as np
    from memreel import Clip

    class Retrieval:
        budget = 16
        def set_budget(self, budget):
            self.budget = budget
        def reset(self, movie):
            self.movie, self.ends = movie, []
            assert movie.fps > 0
        def observe_segment(self, seen):
            film, (start, end) = Clip.open(self.movie.source_video), seen.seconds_span
            assert film.duration == end
            ours, theirs = film.frames([start + 0.6]), Clip.open(seen.segment_video).frames([0.6])
            assert np.array_equal(ours, theirs)
            self.ends.append(end)
        def compose(self, request):
            assert self.budget == 2
            stills = [Thing(evidence_kind="frame", source_seconds=end - 1) for end in self.ends]
            return Thing(items=[], extras={"rrf_rankings": [stills, stills[-1:]], "rrf_k": 60})

    def build_adapter():
        return Retrieval()

    class Impatient(Retrieval):
        def reset(self, movie):
            self.length = max(end for _, end in movie.seconds_span_by_chunk.values())

    class Choosy(Retrieval):
        def preflight(self, movie):
            return "too little memory"
"""
TEMPLATE = """
    from pathlib import Path
    from types import SimpleNamespace as Thing
    from memreel import Clip

    class Recent:
        def __init__(self, mem_dir, old=None):
            self.folder, self.saved = Path(mem_dir), [Path(old)] if old else []
            self.folder.mkdir(exist_ok=True)
        def compose(self, segment):
            assert segment.prompt and segment.video_path is None
            return [Thing(crop_abspath=str(p.resolve())) for p in self.saved[-2:]]
        def observe(self, segment):
            self.saved.append(self.folder / f"{segment.chunk_id}.png")
            Clip.open(segment.video_path).frames([0])[0].resize((9, 7)).save(self.saved[-1])
"""


@pytest.fixture
def job(tmp_path):
    (tmp_path / "theirs.py").write_text(textwrap.dedent(RETRIEVAL + TEMPLATE))
    return ["rollout", NOISE, f"stories={prompts_file(tmp_path, 4)}", "memory=vmem", "budget=2"]


def test_rankings_are_fused_and_the_film_grows(memreel, job):
    memreel(*job, "memory.target=theirs.py:build_adapter", "shots=2")
    memreel(*job, "memory.target=theirs.py:build_adapter")
    last = find_runs("runs/default")[0].records[3].references
    assert [(r.shot, r.seconds) for r in last] == [(2, 1), (0, 1)]
    assert [r.score for r in last] == pytest.approx([1 / 63 + 1 / 61, 1 / 61])


def test_a_templates_picture_points_to_the_shot_that_it_was_made_from(memreel, job):
    job += ["memory.target=theirs.py:Recent", "memory.settings.mem_dir=bank"]
    memreel(*job)
    (run,) = find_runs("runs/default")
    assert [r.shot for r in run.records[3].references] == [1, 2]
    assert [image.size for image in run.reference_images(3)] == [(9, 7)] * 2
    said = memreel(*job, "memory.settings.old=bank/0.png", ok=False).error
    assert "bank/0.png was not made in this run" in said


@pytest.mark.parametrize(
    ("name", "message"), [("Impatient", "seconds_span_by_chunk in reset"), ("Choosy", "too little")]
)
def test_what_cannot_be_served_is_named(memreel, job, name, message):
    assert message in memreel(*job, f"memory.target=theirs.py:{name}", ok=False).error
