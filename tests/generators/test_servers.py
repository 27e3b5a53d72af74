"""Keyframe and video models behind a real HTTP server, with the quirks of the real engines."""

import json
import random
import re
import threading
import time
from contextlib import ExitStack
from pathlib import Path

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
    limits, engine = [3, 9], serve(generation_route="images")

    def shots_sent():
        return sum("from the picture" not in f["prompt"] for f in sent(engine, "POST videos"))

    def hold(route, _):
        is_held = limits and shots_sent() >= limits[0]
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
        wait_until(lambda: shots_sent() >= limits[0], 60)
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
    clips = sent(engine, "POST videos")
    for requests in (painted, clips):
        assert sum("from the picture" not in fields["prompt"] for fields in requests) == rendered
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

    assert not any(probe_painter(painter, ["one"], 1).repeats for _ in range(100))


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


def small(*engines, probe=True):
    words = [*stage("keyframe", *engines, probe=probe), "keyframe.width=160", "keyframe.height=90"]
    return [word for word in words if word not in ("keyframe.width=640", "keyframe.height=360")]


def clips(folder):
    return [[r.sha256[r.clip] for r in run.records] for run in find_runs(folder)]


@pytest.mark.parametrize("shown_as", ["id", "root", "sglang", "nothing"])
def test_other_weights_at_one_address_are_another_model(memreel, tale, serve, shown_as):
    engine = serve(model="final")

    def load(path, weights):
        engine.weights = weights
        engine.model = path if shown_as == "id" else "final"
        engine.card = {"root": {"root": path}, "sglang": {"owned_by": "sglang"}}.get(shown_as, {})
        engine.intercept = lambda route, _: (
            route == "GET /model_info" and (200, {"model_path": path}, {})
        )

    job = ["rollout", tale, *LENGTH, *small(engine, probe=shown_as == "nothing"), "out=a"]
    load("/old/last", 0)
    memreel(*job, "shots=2", "name=old")
    load("/new/last", 1)
    cause = "renders differently" if shown_as == "nothing" else "was /old/last and is now /new/last"
    assert cause in memreel(*job, "shots=3", "name=old", ok=False).error
    assert "reused from" not in memreel(*job, "shots=2", "name=new").err
    assert not {*clips("a/old")[0]} & {*clips("a/new")[0]}
    memreel("score", "a", f"judge={PARTS}:FirstFrame")
    assert "another generator" in memreel("analyze", "a", "--baseline", "old", ok=False).error
    if shown_as == "nothing":
        branch = ["branch", "a/old", "--shots", "1", "--references", "same", "keyframe=server"]
        branch += [f"keyframe.url=[{engine.url}]", f"judge={PARTS}:FirstFrame"]
        assert cause in memreel(*branch, ok=False).error
    load("/old/last", 0)
    assert "1 shot made, 2 kept" in memreel(*job, "shots=3", "name=old").err
    load("/new/last", 1)
    assert "1 shot made, 3 kept" in memreel(*job, "shots=4", "name=old", "adopt=true").err
    load("/old/last", 0)
    memreel(*job, "shots=2", "name=new", "overwrite=true")
    assert clips("a/new")[0] == clips("a/old")[0][:2]


def test_servers_of_one_name_are_two_conditions_and_no_replicas(memreel, tale, serve):
    first, second = serve(), serve(weights=1)
    job = ["rollout", tale, *LENGTH, "shots=1"]
    words = [word for word in small(first) if ".url" not in word]
    memreel(*job, "-m", *words, f"keyframe.url={first.url},{second.url}", "out=a")
    one, other = clips("a")
    assert one != other
    assert "replicas render differently" in memreel(*job, *small(first, second), ok=False).error


def test_a_run_goes_on_with_other_rounding_but_shares_no_shots_with_it(memreel, tale, serve):
    engine, roll = serve(), random.Random(0)
    job = ["rollout", tale, *LENGTH, *small(engine), "out=a"]
    memreel(*job, "shots=1")
    assert "1 reused" in memreel(*job, "shots=1", "name=same").err
    engine.drift = lambda: 3
    assert "reused" not in memreel(*job, "shots=1", "name=elsewhere").err
    assert "1 shot made, 1 kept" in memreel(*job, "shots=2").err
    engine.drift = lambda: roll.random() * 3
    assert "1 shot made, 2 kept" in memreel(*job, "shots=3").err
    engine.weights = 1
    assert "renders differently" in memreel(*job, "shots=4", ok=False).error


def test_a_run_that_knows_only_the_short_name_goes_on_with_its_model(memreel, tale, serve):
    engine = serve(model="/old/last")
    job = ["rollout", tale, *LENGTH, *small(engine), "out=a"]
    memreel(*job, "shots=1")
    for path in Path("a").rglob("manifest*.json"):
        stored = json.loads(path.read_text())
        identity = {key: v for key, v in stored["identity"].items() if ".served_" not in key}
        code = stored["code"] | {"generator": ["a release's"]}
        write_json(path, stored | {"identity": identity, "code": code})
    engine.model, engine.weights = "/new/last", 1
    memreel(*job, "shots=1")
    assert "renders differently" in memreel(*job, "shots=2", ok=False).error
    engine.model, engine.weights = "/old/last", 0
    assert "1 shot made, 1 kept" in memreel(*job, "shots=2").err
    engine.model = "/new/last"
    assert "was /old/last" in memreel(*job, "shots=3", ok=False).error


def test_other_weights_do_not_collect_a_stopped_runs_picture(memreel, tale, serve):
    engine = serve()
    job = ["rollout", tale, *LENGTH, *small(engine), *stage("video", engine, probe=True), "shots=1"]
    engine.intercept = lambda route, fields: (
        route == "POST videos" and "from the picture" not in fields["prompt"] and (400, {}, {})
    )
    memreel(*job, "name=stopped", "out=a", ok=False)
    engine.intercept, engine.weights = lambda *_: False, 1
    memreel(*job, "name=new", "out=a")
    memreel(*job, "name=new", "out=b")
    assert clips("a/new") == clips("b/new")


@pytest.mark.parametrize("is_named", [True, False])
def test_a_server_whose_jobs_share_a_pipe_gets_one_at_a_time(memreel, tale, serve, is_named):
    engine = serve(
        shares_a_pipe=True, seconds=0.15, card={"owned_by": "fastvideo"} if is_named else {}
    )
    words = ["rollout", "-m", "seed=range(4)", "shots=1", tale, *LENGTH]
    memreel(*words, *stage("video", engine, probe=not is_named), "concurrency=4", "out=served")
    memreel(*words, "out=local")
    assert pixels("served") == pixels("local")


def test_a_serial_server_first_finishes_a_job_that_was_left_on_it(memreel, tale, serve):
    engine, states = serve(card={"owned_by": "fastvideo"}), ["queued", "completed"]
    engine.intercept = lambda route, _: (
        route == "GET videos" and (200, {"data": [{"status": states.pop(0)}]}, {})
    )
    memreel("rollout", "shots=1", tale, *LENGTH, *stage("video", engine))
    assert not states


@pytest.mark.parametrize(
    ("edits", "card", "setting"),
    [
        ({"num_inference_steps": 4}, {}, "steps"),
        ({"num_inference_steps": 9}, {}, "steps"),
        ({"guidance_scale": 2}, {}, "guidance"),
        ({"num_inference_steps": 9}, {"owned_by": "vllm"}, "steps"),
    ],
)
def test_shots_with_and_without_references_are_sampled_alike(
    memreel, tale, serve, edits, card, setting
):
    usual = {"num_inference_steps": 50, "guidance_scale": 4}
    engine = serve(defaults={"images/generations": usual, "images/edits": usual | edits}, card=card)
    job = ["rollout", tale, *LENGTH, "shots=1", *small(engine, probe=not card)]
    assert f"Set keyframe.{setting}" in memreel(*job, ok=False).error
    memreel(*job, f"keyframe.{setting}=3")


def test_equal_defaults_need_no_setting_until_the_server_changes_one(memreel, tale, serve):
    defaults = {
        f"images/{route}": {"num_inference_steps": 50} for route in ("generations", "edits")
    }
    engine = serve(defaults=defaults, card={"owned_by": "vllm"})
    job = ["rollout", tale, *LENGTH, *small(engine)]
    memreel(*job, "shots=1")
    defaults["images/edits"]["num_inference_steps"] = 48
    assert "Set keyframe.steps" in memreel(*job, "shots=2", ok=False).error


def test_a_black_picture_is_asked_for_again_and_not_taken_from_its_receipt(memreel, tale, serve):
    shifts = [-255]
    engine = serve(drift=lambda: shifts.pop() if shifts else 0)
    job = [
        "rollout",
        tale,
        *LENGTH,
        *small(engine, probe=False),
        *stage("video", engine),
        "shots=1",
    ]
    memreel(*job, "out=a")
    assert len(sent(engine, "POST videos")) == 2 and not list(Path("a").glob("**/.pending/*"))
    memreel(*job, "out=b")
    assert clips("a") == clips("b")
