"""A plug-in runs as it would in a plain script, unless it says that it overlaps."""

import contextlib
import decimal
import textwrap

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memreel.cli import main
from tests.support.data import prompts_file
from tests.support.runs import outcome

SHARED = """
    import contextlib, decimal, json, os, pathlib, random, time
    import numpy as np
    from scipy.cluster.vq import kmeans2

    decimal.getcontext().prec = 3
    LIST, HERE = [], pathlib.Path(__file__).parent

    class Model:
        value = 0

    def reset(way, seed):
        LIST.clear(), random.seed(seed), np.random.seed(seed)
        Model.value, os.environ["SHARED_COUNT"] = seed, str(seed)
        (HERE / "bank").write_text(str(seed))

    def draw(way):
        time.sleep(0.002)
        if way == "list":
            return LIST.append(0) or len(LIST)
        if way == "file":
            return (HERE / "bank").write_text((HERE / "bank").read_text() + "x")
        if way == "object":
            Model.value += 1
            return Model.value
        if way == "environment":
            os.environ["SHARED_COUNT"] += "1"
            return len(os.environ["SHARED_COUNT"])
        if way == "directory":
            with contextlib.chdir(HERE.parent):
                return time.sleep(0.004) or 1
        if way == "thread":
            return len(str(decimal.Decimal(1) / 3))
        if way == "library":
            return int(kmeans2(np.arange(99.0), 2, 1, minit="points")[0][0])
        return random.randrange(99) if way == "random" else np.random.randint(99)
"""
PARTS = """
    import numpy as np
    from common import draw, reset
    from memreel import Reference, Rendering

    class Mem:
        overlaps = %s
        def __init__(self, way):
            self.way = way
            reset(way, 1)
        def select(self, shot, budget):
            source, tenths = draw(self.way), draw(self.way)
            return [Reference(source %% shot.index, tenths %% 9 / 10)] if shot.index else []
        def observe(self, shot, clip):
            draw(self.way)

    class Gen:
        overlaps = %s
        def __init__(self, way):
            self.way = way
        def generate(self, prompt, references, seed):
            reset(self.way, seed)
            levels = [20 + draw(self.way) * 7 %% 200 + step for step in range(2)]
            return Rendering(np.tile(np.uint8(levels).reshape(2, 1, 1, 1), (1, 2, 64, 3)), 2)
"""
WAYS = [
    "list",
    "file",
    "object",
    "environment",
    "directory",
    "thread",
    "library",
    "random",
    "numpy",
]


@pytest.fixture(autouse=True)
def _leave_no_trace(monkeypatch):
    monkeypatch.setenv("SHARED_COUNT", "")
    with decimal.localcontext():
        yield


def write(folder, says):
    (folder / "common.py").write_text(textwrap.dedent(SHARED))
    (folder / "parts.py").write_text(textwrap.dedent(PARTS % (says, says)))


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(WAYS), st.sampled_from([*WAYS, None]), st.integers(2, 4))
def test_default_runs_equal_serial_ones(tmp_path_factory, memorys, generators, seeds):
    write(folder := tmp_path_factory.mktemp("shared"), says=False)
    job = ["rollout", "-m", "memory=none,parts.py:Mem", f"memory.way={memorys}"]
    job += [f"stories={prompts_file(folder, 4)}", f"seed=range(0,{seeds})", "film=false"]
    job += ["generator=parts.py:Gen", f"generator.way={generators or memorys}"]
    with contextlib.chdir(folder):
        assert main([*job, "out=default"]) == main([*job, "out=serial", "overlap=false"]) == 0
    assert outcome(folder / "default") == outcome(folder / "serial")


@pytest.mark.parametrize("way", WAYS)
def test_a_memorys_false_claim_is_found(memreel, tmp_path, way):
    write(tmp_path, says=True)
    said = memreel("check-memory", "memory=parts.py:Mem", f"memory.way={way}", ok=False).out
    assert [line[:13] for line in said.splitlines() if "FAIL" in line] == ["FAIL  overlap"]


def test_a_generators_false_claim_is_found(memreel, tmp_path):
    write(tmp_path, says=True)
    said = memreel("check-generator", "generator=parts.py:Gen", "generator.way=numpy", ok=False)
    assert "FAIL  overlap: it uses" in said.out
    assert "ok    overlap" in memreel("check-generator", "video.frames=2").out


def test_a_subclass_of_ours_does_not_inherit_the_claim(memreel, tmp_path):
    code = """
        import threading
        from memories import Recency
        class Mine(Recency):
            def observe(self, shot, clip):
                assert threading.current_thread() is threading.main_thread()
    """
    (tmp_path / "mine.py").write_text(textwrap.dedent(code))
    job = ["-m", "memory=mine.py", "seed=1,2", "stories=last_ferry", "shots=1", "video.frames=2"]
    assert "give memory mine `overlaps = True`" in memreel("rollout", *job).err
