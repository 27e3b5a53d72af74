"""Keyframe and video models behind a real HTTP server, with the quirks of the real engines."""

import json
import random
import re
import threading
import time
from contextlib import ExitStack

import pytest

from benchmarks.cutout_server import Engine, serving
from generators import CutoutPainter
from generators.servers.probes import probe_painter
from testbed import ReferenceImage, find_runs
from tests.support.data import skeleton, write_json
from tests.support.runs import PARTS, analysis, committed, outcome, start, wait_until

LENGTH = ["video.frames=2", "video.fps=1"]


@pytest.fixture
def tale(tmp_path):
    return f"stories={write_json(tmp_path / 'tale.json', skeleton())}"


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda **quirks: stack.enter_context(serving(Engine(**quirks)))


def stage(name, *engines, probe=False):
    words = [f"{name}=server", f"{name}.url=[{','.join(e.url for e in engines)}]"]
    words += [f"{name}.backoff=0.001", f"{name}.probe={probe}"]
    return words + (["keyframe.width=640", "keyframe.height=360"] if name == "keyframe" else [])


def sent(engine, route):
    return [fields for asked, fields in engine.requests if asked == route]


def pixels(out):
    return {name: content for name, content in outcome(out).items() if not name.endswith(".jsonl")}


def references(out):
    return {repr(run): [r.references for r in run.records] for run in find_runs(out)}


def test_a_video_server_plays_a_cameras_story_from_each_last_frame(memreel, serve):
    engine, story = serve(), ["stories=loops", "first=1", "out=a"]
    memreel("rollout", *stage("video", engine), *LENGTH, *story, "shots=1")
    memreel("rollout", "like=a", "shots=2")
    (run,) = find_runs("a")
    assert run.manifest.generator == "server (first frame and words alone)"
    assert [fields["prompt"] for fields in sent(engine, "POST videos")] == [
        record.prompt for record in run.records
    ]
    assert "The camera" in run.records[1].prompt


def test_a_sweep_that_is_killed_twice_pays_once_and_equals_a_local_one(
    memreel, tale, serve, tmp_path
):
    sweep = ["-m", "memory=none,bm25", "seed=1,2", "shots=5", tale, *LENGTH]
    memreel("rollout", *sweep, "out=local")
    # Each kill comes while every run waits for its job, and not between a request and its reply.
    limits, engine = [7, 13], serve(generation_route="images")

    def hold(route, _):
        is_held = limits and len(sent(engine, "POST videos")) >= limits[0]
        return bool(is_held and re.fullmatch("GET videos/[^/]*", route)) and (
            200,
            {"status": "queued"},
            {},
        )

    engine.intercept = hold
    served = [*stage("keyframe", engine, probe=True), *stage("video", engine, probe=True)]
    served += [*sweep, "concurrency=4", f"out={tmp_path / 'served'}"]
    while limits:
        process = start(*served)
        wait_until(lambda: len(sent(engine, "POST videos")) >= limits[0], 60)
        wait_until(lambda: all(r.startswith("GET videos/") for r, _ in engine.requests[-40:]), 60)
        process.kill()
        process.communicate()
        limits.pop(0)
    memreel("rollout", *served)
    assert pixels("served") == pixels("local") and references("served") == references("local")
    for out in ("served", "local"):
        memreel("score", out, f"judge={PARTS}:FirstFrame")
        memreel("analyze", out)
    assert analysis("served")["point"] == analysis("local")["point"]

    rendered = sum("reuse" not in r.timings for run in find_runs("served") for r in run.records)
    painted = sent(engine, "POST images") + sent(engine, "POST images/edits")
    assert len(sent(engine, "POST videos")) == len(painted) - 3 == rendered + 4
    assert not engine.jobs and not list(tmp_path.glob("served/**/.pending/*"))
    assert find_runs("served")[0].manifest.generator_title == "server+server (cutout)"


def test_runs_wait_side_by_side_on_every_replica_beside_a_local_stage(memreel, tale, serve):
    replicas, gate = [serve(), serve()], threading.Barrier(6, timeout=60)
    for replica in replicas:
        replica.intercept = lambda route, _: route == "POST videos" and gate.wait() < 0
    words = ["rollout", "-m", "seed=range(6)", "shots=1", tale, *LENGTH]
    memreel(*words, *stage("video", *replicas), "concurrency=6")
    assert [len(sent(replica, "POST videos")) for replica in replicas] == [3, 3]
    memreel(*words, "out=local")
    assert pixels("runs/default") == pixels("local")


def test_the_model_is_the_identity_and_the_address_and_key_are_not(
    memreel, tale, serve, monkeypatch
):
    job = ["rollout", tale, *LENGTH]
    memreel(*job, *stage("keyframe", serve()), "shots=1")
    monkeypatch.setenv("MY_KEY", "a-key-0123456789")
    memreel(*job, *stage("keyframe", moved := serve()), "keyframe.key_env=MY_KEY", "shots=2")
    assert [fields["key"] for fields in sent(moved, "POST images/generations")] == [
        "Bearer a-key-0123456789"
    ]
    other = serve(model="org/other")
    assert "served was cutout" in memreel(*job, *stage("keyframe", other), ok=False).error
    assert "one model" in memreel(*job, *stage("keyframe", moved, other), ok=False).error
    assert (
        "and not mine"
        in memreel(*job, *stage("keyframe", moved), "keyframe.model=mine", ok=False).error
    )


@pytest.mark.parametrize(
    ("name", "quirks", "message"),
    [
        ("keyframe", {"ignored": ("seed",)}, "ignores the seed"),
        ("keyframe", {"references_used": 1}, "ignores the last of 3 references"),
        ("keyframe", {"ignored": ("seed", "image"), "default_seed": None}, "ignores the last of 3"),
        ("keyframe", {"most_references": 2}, "budget=3 is over the server's limit"),
        ("video", {"ignored": ("seed",)}, "ignores the seed"),
        ("video", {"ignored": ("input_reference",)}, "ignores the keyframe"),
        ("video", {"ignored": ("num_frames",)}, "1 frames at 1 a second, and not"),
        ("video", {"ignored": ("size",)}, "sent 640x360"),
    ],
)
def test_a_server_that_would_void_the_study_is_refused_first(
    memreel, tale, serve, tmp_path, monkeypatch, name, quirks, message
):
    seeds = iter(range(100))
    monkeypatch.setattr("random.randrange", lambda _: next(seeds))
    words = ["-m", "memory=recency", "budget=1,3", tale, *LENGTH]
    said = memreel("rollout", *words, *stage(name, serve(**quirks), probe=True), ok=False)
    assert message in said.error and not committed(tmp_path / "runs/default")


def test_a_server_that_only_does_not_repeat_loses_reuse_and_branches(memreel, tale, serve):
    engine = serve(ignored=("seed",), default_seed=None)
    job = [
        "rollout",
        "-m",
        "memory=none,recency",
        tale,
        *LENGTH,
        *stage("keyframe", engine, probe=True),
    ]
    assert "not shown to repeat" in memreel(*job, "shots=1").err
    assert len(sent(engine, "POST images/generations")) == 2 + 2
    probes = len(sent(engine, "POST images/edits"))
    memreel(*job, "shots=2")
    assert len(sent(engine, "POST images/edits")) == probes + 1
    assert "does not repeat" in memreel("branch", "runs/default", "--shots", "1", ok=False).error


def test_chance_does_not_get_a_server_refused_that_follows_its_references():
    draw, made = random.Random(0), {}

    def painter(prompt, references, *_):
        key = id(references[-1]) if references else None, draw.randrange(20), prompt
        if key not in made:
            image = CutoutPainter().paint(prompt, [*map(ReferenceImage, references)], key[1]).image
            made[key] = image.resize((104, 60))
        noisy = made[key].copy()
        noisy.putpixel((0, 0), tuple(draw.randbytes(3)))
        return noisy

    assert not any(probe_painter(painter, ["one"], 1) for _ in range(100))


def test_a_job_is_sent_again_only_when_it_is_surely_not_there(memreel, tale, serve, monkeypatch):
    waits, engine = [], serve()
    monkeypatch.setattr(
        "testbed.loop.render_queue.RenderQueue.sleep",
        lambda _, s: (waits.append(s), time.sleep(0.01)),
    )
    job = ["rollout", tale, *LENGTH, *stage("video", engine)]

    def first(start, *replies):
        left = list(replies)
        engine.requests.clear()
        engine.intercept = lambda route, _: (
            left.pop(0) if left and route.startswith(start) else False
        )

    first("POST videos", (429, {}, {"Retry-After": "17"}), (503, {}, {}))
    memreel(*job, "shots=1")
    assert waits[0] == 17 and len(sent(engine, "POST videos")) == 3
    first("GET videos/", None, (502, b"<html>", {}))
    memreel(*job, "shots=2")
    assert len(sent(engine, "POST videos")) == 1
    for unclear in (None, (504, {}, {})):
        first("POST videos", unclear)
        assert "may have taken the job" in memreel(*job, "shots=3", ok=False).error
        assert len(sent(engine, "POST videos")) == 1
    first("GET videos/", (404, {"detail": "Video not found"}, {}))
    memreel(*job, "shots=3")
    assert len(sent(engine, "POST videos")) == 2


@pytest.mark.parametrize("name", ["keyframe", "video"])
def test_a_refused_prompt_is_recorded_and_counts_in_no_condition(memreel, tale, serve, name):
    engine, error = serve(), {"code": "moderation_blocked", "message": "Not allowed."}

    def refuse(route, fields):
        if " rings " in fields.get("prompt", "") and fields["seed"] in (2027, "2027"):
            failed = 200, {"id": "failed_1", "status": "queued"}, {}
            return failed if name == "video" else "image" in fields and (400, {"error": error}, {})
        return route == "GET videos/failed_1" and (200, {"status": "failed", "error": error}, {})

    engine.intercept = refuse
    words = ["-m", "memory=none,recency", "shots=3", tale, *LENGTH, *stage(name, engine)]
    assert "shot 1 is refused" in memreel("rollout", *words).err
    run = find_runs("runs/default")[1]
    assert "Not allowed" in run.records[1].report["refused"]
    assert {reference.shot for reference in run.records[2].references} == {0}

    memreel("score", f"judge={PARTS}:FirstFrame")
    memreel("analyze", "runs/default")
    result = analysis("runs/default")
    assert {facts["shots"] for facts in result["conditions"].values()} == {2}
    assert "shot 1, was refused" in json.dumps(result["left_out"])
    memreel("report", "runs/default")
