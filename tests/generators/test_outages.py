"""Servers that die, restart, fail or answer in their own dialect, and the cap on requests."""

import base64
import random
import re
from collections import Counter
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import httpx
import pytest
from PIL import Image

from adapters.servers.connection import AttemptError, MalformedReplyError
from benchmarks.cutout_server import Engine, serving
from generators.servers.jobs import Job, JobFailedError, JobLostError, JobRun, Receipt
from generators.servers.replicas import Replicas
from memreel.common.log import capture_warnings
from testbed import MemreelError, find_runs
from testbed.loop.render_queue import RemoteShotContext, RenderQueue
from testbed.video.pictures import encode_png
from tests.support.data import skeleton, write_json
from tests.support.runs import PARTS, committed

PNG = encode_png(Image.new("RGB", (64, 36), "red"))
ENCODED = base64.b64encode(PNG).decode()


class Killed(BaseException):
    pass


class World(Job, RenderQueue):
    """Two servers on a simulated clock, whose every request may meet a fault."""

    suffix = ".out"

    def __init__(self, seed):
        self.rng, self.now, self.is_faulty = random.Random(seed), 0.0, True
        self.is_synchronous, self.chooses_ids = (self.rng.random() < 0.3 for _ in range(2))
        self.back_at, self.jobs, self.submissions = Counter(), {}, 0

    def sleep(self, seconds):
        self.now += seconds

    def happens(self, probability):
        return self.is_faulty and self.rng.random() < probability

    def request(self, replica):
        self.now += 0.1
        if self.happens(0.03):
            raise Killed
        if self.happens(0.05):
            self.back_at[replica.shown] = self.now + self.rng.choice([5, 600, 10**9])
            self.jobs = {i: job for i, job in self.jobs.items() if job.server != replica.shown}
        if self.now < self.back_at[replica.shown]:
            raise AttemptError("refused", sent=False)
        if self.happens(0.1):
            raise AttemptError("busy", httpx.Response(self.rng.choice([429, 503])))

    def new_handle(self):
        return f"{self.rng.random()}" if self.chooses_ids else None

    def prepare(self, replica):
        self.request(replica)

    def submit(self, replica, handle):
        self.request(replica)
        assert not [job for job in self.jobs.values() if job.fate in ("fine", "garbled")], "twice"
        fates = ["fine", "fine", "stuck", "failed", "garbled"] if self.is_faulty else ["fine"]
        job = SimpleNamespace(
            server=replica.shown, fate=self.rng.choice(fates), ready=self.now + 30
        )
        self.jobs[handle := handle or str(self.submissions)] = job
        self.submissions += 1
        if self.chooses_ids and self.happens(0.3):
            raise AttemptError("the reply was lost")
        return handle

    def is_done(self, replica, handle):
        self.request(replica)
        if self.happens(0.02):
            raise MalformedReplyError("<html>")
        if (job := self.jobs.get(handle)) is None or job.server != replica.shown:
            raise JobLostError
        if job.fate == "failed":
            raise JobFailedError("out of memory")
        return job.fate != "stuck" and self.now > job.ready

    def download(self, replica, handle):
        self.request(replica)
        return b"garbage" if self.is_faulty and self.jobs[handle].fate == "garbled" else b"clip"

    def decode(self, content):
        if content != b"clip":
            raise ValueError("no clip")
        return content


@pytest.mark.parametrize("seeds", [range(150), range(150, 300)])
def test_no_render_is_paid_for_twice_and_no_job_is_blocked(tmp_path, monkeypatch, seeds):
    monkeypatch.setattr("adapters.servers.connection._client", lambda *_: None)
    for seed in seeds:
        world = World(seed)
        for module in ("jobs", "replicas"):
            clock = SimpleNamespace(monotonic=lambda world=world: world.now)
            monkeypatch.setattr(f"generators.servers.{module}.time", clock)

        def command(world=world, folder=tmp_path / str(seed)):
            replicas = Replicas(["http://a.test", "http://b.test"], 1, 1200, timeout=100)
            with RemoteShotContext(world, 0, folder).activate(), capture_warnings():
                return JobRun(world, replicas, Receipt("shot")).result()

        for _ in range(4):
            with suppress(MemreelError, Killed):
                command()
        world.is_faulty, world.back_at = False, Counter()
        # A job that was stuck or had failed takes one command to be given up.
        with suppress(MemreelError):
            command()
        assert command() == b"clip", seed
        paid = world.submissions
        assert command() == b"clip" and world.submissions == paid, seed


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda **quirks: stack.enter_context(serving(Engine(**quirks)))


@pytest.fixture
def job(tmp_path):
    story = write_json(tmp_path / "tale.json", skeleton())
    return ["rollout", f"stories={story}", "video.frames=2", "video.fps=1", "shots=2"]


def stage(name, *engines):
    words = [f"{name}=server", f"{name}.url=[{','.join(e.url for e in engines)}]"]
    sizes = ["keyframe.width=64", "keyframe.height=36"] if name == "keyframe" else []
    return [*words, f"{name}.backoff=0.001", f"{name}.probe=false", *sizes]


def paid(engine):
    return sum(route.startswith("POST") for route, _ in engine.requests)


@pytest.mark.parametrize("name", ["keyframe", "video"])
def test_work_goes_to_the_living(memreel, job, serve, name):
    living, dying = serve(), serve()
    dying.intercept = lambda *_: None if paid(dying) else False
    said = memreel(
        *job, "-m", "seed=range(4)", "concurrency=2", "retries=0", *stage(name, living, dying)
    )
    assert "Using the others" in said.err and (paid(dying), paid(living)) == (1, 8)
    assert "is left out" in memreel(*job, "shots=3", *stage(name, living, dying)).err


def test_a_restart_is_waited_out_but_not_for_ever(memreel, job, serve):
    engine, silent = serve(), iter(range(12))

    def restart(route, _):
        if paid(engine) != 1 or route == "POST videos" or next(silent, None) is None:
            return False
        engine.jobs.clear()
        return None

    engine.intercept = restart
    words = [*job, *stage("video", engine), "video.backoff=0.0001", "retries=0"]
    assert re.search(r"Waiting up to 1200 s for it.*answers again", memreel(*words).err, re.S)
    engine.intercept = lambda route, _: route.startswith("GET videos/") and (503, {}, {})
    assert (
        "has not been available" in memreel(*words, "shots=3", "video.patience=0.2", ok=False).error
    )
    engine.intercept, before = lambda *_: False, paid(engine)
    memreel(*words, "shots=3")
    assert paid(engine) == before


def test_a_model_list_may_falter_and_have_pages(memreel, job, serve):
    engine, faults = serve(), iter([True, False, False, True])
    pages = {
        None: {"data": [{"id": "other"}], "has_more": True},
        "other": {"data": [{"id": "ours"}]},
    }
    engine.intercept = lambda route, fields: (
        route == "GET models"
        and ((503, {}, {}) if next(faults, False) else (200, pages[fields.get("after")], {}))
    )
    memreel(*job, *stage("keyframe", engine), "keyframe.model=ours", "retries=0")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, {"status": "in_progress"}), "not finished within timeout=0.5"),
        ((200, {"status": "error", "error": "out of memory"}), "out of memory"),
        ((500, {"id": "a", "pad": "x" * 300, "status": "failed", "error": "no VRAM"}), "no VRAM"),
        ((500, {"detail": "no VRAM"}), "no VRAM"),
    ],
)
def test_a_stuck_or_failed_job_is_submitted_again(memreel, job, serve, reply, message):
    engine = serve()
    engine.intercept = lambda route, _: (
        paid(engine) == 1 and route[:11] == "GET videos/" and (*reply, {})
    )
    words = [*job, *stage("video", engine), "shots=1", "retries=0"]
    assert message in memreel(*words, "video.timeout=0.5", ok=False).error
    memreel(*words)
    assert paid(engine) == 2


@pytest.mark.parametrize("form", ["data_uri", "unpadded", "link", "redirect", "succeeded"])
def test_other_dialects_are_read_and_no_key_follows_a_link(memreel, job, serve, monkeypatch, form):
    engine, store = serve(), serve()
    name = "video" if form in ("redirect", "succeeded") else "keyframe"
    pictures = {
        "data_uri": {"b64_json": f"data:image/png;base64,{ENCODED}"},
        "unpadded": {
            "b64_json": base64.b64encode(PNG + b"\0" * (4 - len(PNG) % 3)).decode().rstrip("=")
        },
        "link": {"url": f"{store.url}/file?Signature=abc"},
    }

    def dialect(route, _):
        if route == "POST images/generations":
            return 200, {"data": [pictures[form]]}, {}
        if route.endswith("/content"):
            return form == "redirect" and (302, b"", {"Location": f"{store.url}/file"})
        is_done = route.startswith("GET videos/") and all(engine.jobs.values())
        return form == "succeeded" and is_done and (200, {"status": "Succeeded"}, {})

    engine.intercept = dialect
    store.intercept = lambda *_: (200, next(iter(engine.jobs.values()), PNG), {})
    monkeypatch.setenv("MY_KEY", "a-key-0123456789")
    memreel(*job, *stage(name, engine), f"{name}.key_env=MY_KEY", "shots=1")
    assert paid(engine) == 1
    assert [f["key"] for _, f in store.requests] == [None] * (form in ("link", "redirect"))


@pytest.mark.parametrize(
    ("name", "route", "reply", "message"),
    [
        ("keyframe", "POST images/generations", {"images": ["?"]}, '{"images": ["?"]}'),
        ("video", "GET videos/[^/]*", {"status": "ripe"}, "unknown status 'ripe'"),
        ("video", "GET videos/.*/content", b"<html>", "<html>"),
    ],
)
def test_what_cannot_be_read_is_paid_for_once(memreel, job, serve, name, route, reply, message):
    engine = serve()
    engine.intercept = lambda asked, _: bool(re.fullmatch(route, asked)) and (200, reply, {})
    for _ in range(2):
        said = memreel(*job, *stage(name, engine), "-m", "seed=1,2", "overlap=false", ok=False).err
        assert message in said and paid(engine) == 1


def test_only_a_definite_answer_is_a_refusal(memreel, job, serve):
    engine, passing = serve(), [(500, {"error": "content_filter is restarting"}, {})]
    moderated = {"status": "failed", "error": {"code": "OutputVideoSensitiveContentDetected"}}

    def moderate(route, _):
        if route == "POST images/generations" and passing:
            return passing.pop()
        return route.startswith("GET videos/") and len(engine.jobs) == 2 and (200, moderated, {})

    engine.intercept = moderate
    memreel(*job, *stage("keyframe", engine), "shots=1", "out=a")
    engine.jobs["earlier"] = b""
    memreel(*job, *stage("video", engine), "shots=1", "out=b")
    assert [find_runs(out)[0].records[0].is_refused for out in "ab"] == [False, True]


def test_a_small_crop_is_enlarged_for_a_server_too(memreel, job, serve, tmp_path):
    engine, crop = serve(), "memory.references=[[0,0,[0.4,0.4,0.6,0.7]]]"
    memreel(*job, *stage("keyframe", engine), f"memory={PARTS}:Pointer", crop, "shots=3")
    (tmp_path / "sent.png").write_bytes(engine.requests[-1][1]["image"][0])
    assert min(Image.open(tmp_path / "sent.png").size) == 64


def test_the_hosted_recipe_sends_what_openai_takes(memreel, job, serve):
    engine = serve(model="gpt-image-2.6-flare")
    memreel(*job, "keyframe=openai", f"keyframe.url={engine.url}", "memory=recency")
    assert paid(engine) == 2
    for fields in (fields for route, fields in engine.requests if route.startswith("POST")):
        assert fields["size"] == "1536x864" and not {"seed", "response_format"} & fields.keys()


@pytest.mark.parametrize("limit", [0, 3, 14])
def test_max_renders_caps_probes_and_retries_and_the_next_command_goes_on(
    memreel, job, serve, tmp_path, limit
):
    engine, faults = serve(), iter([False, True] * 2)
    engine.intercept = lambda route, _: (
        route == "POST videos" and next(faults, False) and (429, {}, {})
    )
    words = [
        *job,
        "-m",
        "seed=range(6)",
        "concurrency=3",
        *stage("video", engine),
        "video.probe=true",
    ]
    assert "up to 19 renders: 12 for shots and 7 for probes" in memreel(*words, "--dry-run").out
    assert f"max_renders={limit}" in memreel(*words, f"max_renders={limit}", ok=False).err
    assert paid(engine) == limit and not list(tmp_path.rglob("failures.jsonl"))
    memreel(*words)
    assert committed(tmp_path / "runs/default") == 12


def test_max_renders_counts_a_local_generators_shots(memreel, job, tmp_path):
    assert "max_renders=1" in memreel(*job, "max_renders=1", ok=False).error
    assert committed(tmp_path / "runs/default") == 1
