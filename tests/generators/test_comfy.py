"""Workflows on a stand-in for ComfyUI."""

import json
from contextlib import ExitStack

import pytest

from benchmarks.comfy_server import ComfyEngine, node, workflow
from benchmarks.cutout_server import serving
from generators.servers.workflow import Workflow
from testbed import find_runs
from tests.support.data import skeleton, write_json
from tests.support.runs import PARTS, committed


@pytest.fixture
def comfy(tmp_path):
    """Start a server, and return it with the settings of a stage that runs `graph` on it."""
    with ExitStack() as stack:

        def start(role, graph=None, probe=False, **quirks):
            engine = stack.enter_context(serving(ComfyEngine(**quirks)))
            path = write_json(tmp_path / f"{role}.json", graph or workflow(role))
            settings = {"url": engine.url, "workflow": path, "probe": probe, "backoff": 0.001}
            return engine, [f"{role}=comfy", *(f"{role}.{k}={v}" for k, v in settings.items())]

        yield start


@pytest.fixture
def job(tmp_path):
    return ["rollout", f"stories={write_json(tmp_path / 'tale.json', skeleton())}", "shots=3"]


def graphs(engine):
    return [fields["prompt"] for route, fields in engine.requests if route == "POST prompt"]


def clips(out):
    return [record.sha256[record.clip] for run in find_runs(out) for record in run.records]


@pytest.mark.parametrize("roles", [["keyframe", "video"], ["generator"]])
def test_a_workflow_gives_the_clips_of_the_same_models_in_the_process(memreel, comfy, job, roles):
    words = [word for role in roles for word in comfy(role, probe=True)[1]]
    said = memreel(*job, "memory=recency", *words, "out=served")
    assert "not shown to repeat" not in said.err
    memreel(*job, "memory=recency", "video.frames=2", "video.fps=1", "out=local")
    assert clips("served") == clips("local")


def test_a_shot_gets_one_slot_for_each_reference_at_its_own_size(memreel, comfy, job):
    engine, words = comfy("keyframe")
    pointers = "memory.references=[[0,0],[1,0,[0,0,0.05,0.5]]]"
    memreel(*job, f"memory={PARTS}:Pointer", pointers, *words, "video.frames=2", "out=o")
    assert [sorted(n for n in g if n[:-1] in ("load", "encode")) for g in graphs(engine)] == [
        [],
        [],
        ["encode1", "encode2", "load1", "load2"],
    ]
    (run,) = find_runs("o")
    sent = [engine.files[graphs(engine)[2][f"load{n}"]["inputs"]["image"]] for n in (1, 2)]
    assert sent == [(run.folder / r.image).read_bytes() for r in run.records[2].references]


def edited(role, **nodes):
    return {key: value for key, value in (workflow(role) | nodes).items() if value}


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"nodes": [], "links": []}, "in the editor's format. In ComfyUI, choose File, Export"),
        (edited("keyframe", text=node("Text", text="")), "no node has the title prompt"),
        (edited("keyframe", text=node("Texts", "prompt", text="")), "has no node Texts"),
        (
            edited(
                "keyframe", ref1=node("Reference", conditioning=["text", 0], latnet=["encode1", 0])
            ),
            "no input 'latnet'",
        ),
        (
            edited("keyframe", ref2=node("Reference", conditioning=["ref1", 0])),
            "'reference_2' does not lead to `output`",
        ),
        (
            edited(
                "keyframe",
                save=node("SaveImage", "output", images=["still", 0], filename_prefix=["load3", 0]),
            ),
            "cannot run without reference_1",
        ),
        (edited("keyframe", encode1=None), "links to node encode1"),
        (workflow("keyframe", slots=2), "budget=3 is above its 2 reference slots"),
        (workflow("video"), "nothing would fill its node first_frame"),
    ],
)
def test_a_mistake_is_named_before_any_render(memreel, comfy, job, graph, message):
    engine, words = comfy("keyframe", graph, probe=True)
    assert message in memreel(*job, "memory=recency", *words, ok=False).error
    assert not graphs(engine)


def test_the_content_is_the_identity_and_the_path_and_address_are_not(
    memreel, comfy, job, tmp_path
):
    memreel(*job, *comfy("video")[1], "shots=1")
    saved_again = edited("video", text=node("Text", "prompt", text="What was last typed"))
    words = comfy("video", saved_again)[1]
    moved = (tmp_path / "video.json").rename(tmp_path / "moved.json")
    assert "1 kept" in memreel(*job, *words, f"video.workflow={moved}", "shots=2").err
    saved_again["clip"]["inputs"]["length"] = 3
    assert "video.workflow was" in memreel(*job, *comfy("video", saved_again)[1], ok=False).error


def test_the_servers_cache_does_not_pass_for_determinism(memreel, comfy, job):
    words = comfy("keyframe", probe=True, default_seed=None)[1]
    assert "not shown to repeat" in memreel(*job, *words, "shots=1", "video.frames=2").err


def test_a_submission_without_a_reply_is_found_again_and_a_lost_job_is_sent_again(
    memreel, comfy, job
):
    engine, words = comfy("video")

    def intercept(route, fields):
        if route == "POST prompt" and len(graphs(engine)) == 1:
            engine._reply(route, fields)
        return None if route == "POST prompt" and len(graphs(engine)) <= 2 else False

    engine.intercept = intercept
    memreel(*job, *words, "shots=2", "retries=0")
    assert len(graphs(engine)) == 3 and len(engine.history) == 2


@pytest.mark.parametrize("is_ours_running", [True, False])
def test_only_our_own_stuck_job_is_interrupted(memreel, comfy, job, is_ours_running):
    engine, words = comfy("video")

    def stick(route, fields):
        if route != "POST prompt":
            return False
        (engine.running if is_ours_running else engine.pending).add(fields["prompt_id"])
        engine.running |= set() if is_ours_running else {"someone else's"}
        return 200, {"prompt_id": fields["prompt_id"]}, {}

    engine.intercept = stick
    said = memreel(*job, *words, "video.timeout=0.5", "retries=0", ok=False)
    assert "not finished within" in said.error
    (ours,) = (engine.running | engine.pending) - {"someone else's"}
    sent = dict(engine.requests)
    assert sent["POST queue"]["delete"] == [ours]
    assert sent.get("POST interrupt", {}).get("prompt_id") == (ours if is_ours_running else None)


def test_the_servers_own_errors_are_passed_on(memreel, comfy, job, tmp_path):
    engine, words = comfy("video")
    cause = {"message": "Value not in list", "details": "unet_name: 'wan.safetensors' not in []"}
    invalid = {"error": {"message": "x" * 300}, "node_errors": {"1": {"errors": [cause]}}}
    engine.intercept = lambda route, _: route == "POST prompt" and (400, invalid, {})
    assert "'wan.safetensors' not in" in memreel(*job, *words, ok=False).error
    crash = ["execution_error", {"node_type": "KSampler", "exception_message": "out of memory"}]
    history = {"id": {"status": {"status_str": "error", "messages": [crash]}}}
    engine.intercept = lambda route, _: route.startswith("GET history") and (200, history, {})
    assert "KSampler: out of memory" in memreel(*job, *words, "retries=0", ok=False).error
    assert not committed(tmp_path / "runs/default")


def test_the_bundled_workflows_take_a_shots_values():
    values = {"prompt": "A boat.", "seed": 7, "width": 640, "reference_4": "d.png", "frames": 49}
    flux, wan = Workflow("flux2_klein_4b", False), Workflow("wan22_5b", True)
    assert flux.slots == 4 and '"d.png"' in json.dumps(flux.bound(values))
    for graph in (flux.bound(values), wan.bound(values)):
        given = [value for each in graph.values() for value in each["inputs"].values()]
        assert all(given.count(value) == 1 for value in ("A boat.", 7, 640))
