"""Other people's memories and generators: in a file, in another interpreter, or on the hooks."""

import shutil
import subprocess
import sys
import textwrap

import pytest

from memreel.config.compose import options_of
from testbed import Run
from tests.support.data import ROOT, prompts_file, skeleton, write_json
from tests.support.readers import LITERAL_READER
from tests.support.runs import NOISE, outcome, records

EXAMPLES = ROOT / "examples"
CHECKS = (
    "empty history",
    "budget",
    "duplicates",
    "future frames",
    "determinism",
    "replay",
    "hash seed",
    "overlap",
)


@pytest.fixture(scope="module")
def other_python(tmp_path_factory):
    """A second environment, in which not even NumPy is installed."""
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    python = folder / "bin" / "python"
    assert subprocess.run([python, "-c", "import numpy"], capture_output=True).returncode
    return python


def write(path, code):
    path.write_text(textwrap.dedent(code))
    return path


def test_an_outside_file_and_an_outside_process_reach_one_table(memreel, other_python, tmp_path):
    job = ["rollout", f"stories={write_json(tmp_path / 't.json', skeleton())}", "video.frames=2"]
    memreel(*job)
    memreel(*job, f"memory={EXAMPLES / 'word_memory.py'}", "memory.shortest=3")
    target = f"memory.target={EXAMPLES / 'other_environment.py'}:FirstAndLast"
    memreel(*job, "memory=process", f"memory.python={other_python}", target)
    memreel("score")
    memreel("analyze", "runs/default")
    table = memreel("tables", "runs/default/analysis.json").out
    assert "word_memory_b3_shortest-3" in table and "first_and_last_b3" in table


def test_an_outside_memory_is_known_by_its_choices_and_not_its_path(memreel, tmp_path):
    job = ["rollout", NOISE, f"stories={prompts_file(tmp_path, 2)}"]
    memreel(*job, f"memory={EXAMPLES / 'word_memory.py'}:WordMemory")
    copy = shutil.copy(EXAMPLES / "word_memory.py", tmp_path / "mine.py")
    assert "2 kept" in memreel(*job, "memory=mine.py:WordMemory").err
    copy.write_text(copy.read_text().replace("/ 2", "/ 3"))
    assert "first for shot 1" in memreel(*job, "memory=mine.py:WordMemory", ok=False).error


def test_a_config_folder_and_an_encoder_by_name(memreel, tiny, tmp_path):
    code = """
        from memories import SegUniform
        class Mine(SegUniform):
            def __init__(self, prompt_encoder):
                super().__init__(prompt_encoder, shortlist=1)
    """
    write(tmp_path / "mine_by_config.py", code)
    (tmp_path / "conf/memory").mkdir(parents=True)
    write(
        tmp_path / "conf/memory/listed.yaml",
        "_target_: mine_by_config.Mine\nprompt_encoder: ${prompt_encoder}",
    )
    job = ["rollout", NOISE, f"stories={prompts_file(tmp_path, 3)}", *tiny.encoders]
    memreel(*job, "--config-dir", "conf", "memory=listed", "name=x", "out=a")
    memreel(*job, "memory=mine_by_config.py", "name=x", "out=b")
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b")


@pytest.mark.parametrize("fault", ["os._exit(9)", "time.sleep(600)", "raise RuntimeError('lost')"])
def test_a_crash_a_hang_or_stray_printing_loses_nothing(memreel, other_python, tmp_path, fault):
    code = f"""
        import os, sys, time
        print("loading...", end="")
        class Flaky:
            def __init__(self, step):
                self.step, self.asked = step, 0
            def select(self, shot, budget):
                print('{{"result": []}}'); os.write(1, b"@memreel noise"); sys.stdin.read()
                self.asked += 1
                if shot.index == 3 and os.path.exists("armed"):
                    os.remove("armed")
                    {fault}
                return [{{"shot": 0, "seconds": self.step * self.asked}}] if shot.index else []
            def observe(self, shot, clip):
                assert os.path.isfile(clip.path)
            def state(self):
                return self.asked
            def restore(self, state):
                self.asked = state
    """
    write(tmp_path / "flaky.py", code)
    memory = ["memory=process", f"memory.python={other_python}", "memory.target=flaky.py:Flaky"]
    job = [
        "rollout",
        NOISE,
        *memory,
        "memory.settings.step=0.25",
        f"stories={prompts_file(tmp_path)}",
    ]
    memreel(*job, "out=calm")
    (tmp_path / "armed").touch()
    memreel(*job, "out=stormy", "memory.timeout=4")
    assert not (tmp_path / "armed").exists()
    assert outcome(tmp_path / "stormy") == outcome(tmp_path / "calm")


def test_a_generator_in_another_interpreter(memreel, other_python, tmp_path):
    target = f"generator.target={EXAMPLES / 'other_environment.py'}:ColourFade"
    generator = ["generator=process", f"generator.python={other_python}", target]
    memreel(
        "rollout", *generator, "memory=recency", f"stories={prompts_file(tmp_path, 2)}", "out=a"
    )
    run = Run(tmp_path / "a/recency_b3/plain/seed_2026")
    assert (run.manifest.generator, run.clip(1).duration, run.clip(1).size) == (
        "colour_fade",
        2,
        (64, 36),
    )


HOOKS = """
    import os
    from types import SimpleNamespace
    class Hooked:
        def __init__(self, ahead=0):
            self.ahead = ahead
        def reset(self, movie):
            assert not os.path.exists(movie.source_video) and not movie.seconds_span_by_chunk
        def compose(self, request):
            start = request.seconds_span[0]
            items = [
                {"source_seconds": 0.25},
                SimpleNamespace(source_chunk_id=0, score=0.1),
                {"source_seconds": start - 0.5 + self.ahead, "score": 0.9},
            ]
            return SimpleNamespace(items=items if start else [])
        def observe_segment(self, chunk_id, segment_video):
            assert open(segment_video, "rb").read(8)
"""


def test_the_benchmarks_hooks(memreel, tmp_path):
    write(tmp_path / "hooked.py", HOOKS)
    job = ["rollout", NOISE, "memory=vmem", "memory.target=hooked.py:Hooked", "budget=2"]
    memreel(*job, f"stories={prompts_file(tmp_path, 3)}", "out=a")
    references = records(tmp_path / "a/hooked_b2/plain/seed_2026")[2]["references"]
    assert [(r["shot"], r["seconds"], r["score"]) for r in references] == [
        (1, 1.5, 0.9),
        (0, 1, 0.1),
    ]
    cheat = memreel(*job, "stories=plain.txt", "memory.settings.ahead=1", ok=False)
    assert "has not been played" in cheat.error


@pytest.mark.parametrize("name", [m for m in options_of("memory") if m not in ("process", "vmem")])
def test_every_bundled_memory_keeps_the_contract(memreel, tiny, name):
    parts = [LITERAL_READER, *tiny.encoders]
    assert memreel("check-memory", f"memory={name}", *parts).out.count("ok ") == len(CHECKS)


@pytest.mark.parametrize(
    ("check", "selection"),
    [
        ("empty history", "[Reference(self.seen[-1], 0)]"),
        ("budget", "[Reference(i, 0) for i in self.seen]"),
        ("duplicates", "[Reference(0, 0) for i in self.seen][:budget]"),
        ("future frames", "[Reference(shot.index, 0)] if self.seen else []"),
        ("future frames", "[Reference(i, 1.5) for i in self.seen[-1:]]"),
        ("determinism", "[Reference(i, random.random() / 9) for i in self.seen[-1:]]"),
        ("hash seed", "[Reference(i, hash('word') % 99 / 999) for i in self.seen[-1:]]"),
        ("replay", "[Reference(i, next(self.calls) / 99) for i in self.seen[-1:]]"),
    ],
)
def test_each_check_rejects_a_broken_policy(memreel, tmp_path, check, selection):
    code = f"""
        import itertools, random
        from testbed import Reference
        class Broken:
            def __init__(self):
                self.seen, self.calls = [], itertools.count()
            def select(self, shot, budget):
                return {selection}
            def observe(self, shot, clip):
                self.seen.append(shot.index)
            def state(self):
                return self.seen
            def restore(self, state):
                self.seen = state
    """
    report = memreel("check-memory", f"memory={write(tmp_path / 'broken.py', code)}", ok=False).out
    first_failure = next(line for line in report.splitlines() if line.startswith("FAIL"))
    assert first_failure.startswith(f"FAIL  {check}")
