"""Record a release, from a checkout of it: python -m tests.releases.record FOLDER

FOLDER starts with the inputs that `cases.py` names. This needs the `vision_language` extra.
"""

import importlib
import json
import os
import re
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from memreel.cli import main
from testbed import find_runs
from tests.releases import cases
from tests.support.chat_server import everyone_present, serving
from tests.support.data import ROOT


def surface():
    names = [f"{p}.{n}" for p in cases.PACKAGES for n in importlib.import_module(p).__all__]
    configs = sorted((ROOT / "conf").rglob("*.yaml"))
    targets = {t for path in configs for t in re.findall(r"_target_: ([\w.]+)", path.read_text())}
    options = [f"{p.parent.name}={p.stem}" for p in configs if p.parent.parent.name == "conf"]
    defaults = cases.settings_of()
    chosen = [o for o in options if not re.search("^sweep=|=outside|=replay", o)]
    commands = re.findall(r"^  ([a-z-]+)  ", cases.printed("--help"), re.MULTILINE)
    commands += ["story compile", "story check", "revisit memobench", "revisit leaderboard"]
    return {
        "parameters": {n: cases.parameters_of(cases.named(n)) for n in sorted({*names, *targets})},
        "members": {name: cases.members_of(cases.named(name)) for name in names},
        "flags": {command: cases.flags_of(command) for command in commands},
        "settings": defaults,
        "options": {
            option: {k: v for k, v in cases.settings_of(option).items() if defaults.get(k, ()) != v}
            for option in chosen
        },
        "presets": [path.relative_to(ROOT / "conf").as_posix() for path in configs],
    }


def roll(*words):
    return main(["rollout", "stories=tale.yaml", "cache=null", *words])


def stopped_half_way(words, out):
    make_folder = Path.mkdir

    def stop_at_the_third(folder, *arguments, **options):
        if folder.name == "0002":
            raise KeyboardInterrupt
        make_folder(folder, *arguments, **options)

    with patch.object(Path, "mkdir", stop_at_the_third):
        assert roll(*words, f"out={out}") == 130


def record_a_finished_study():
    study = "studies/scored"
    assert roll(*cases.SCORED) == 0
    for command in (
        ["score", study, cases.BRIGHT, "measures=[quality]", *cases.ENCODERS, "cache=null"],
        ["analyze", study],
        ["attribute", study, cases.BRIGHT],
        ["branch", f"{study}/recency_b3/one", "--shots", "2", "--references", "none", cases.BRIGHT],
        ["sheet", study, "--sample", "8", "--out", "large/sheet"],
        ["share", study, "--out", "studies/shared"],
    ):
        assert main(command) == 0, command
    shutil.rmtree("studies/shared/report")
    assert main(["tables", f"{study}/analysis.json", "--out", "large/tables.md"]) == 0
    Path("large/tables.md").rename("tables.md")


def record(scratch):
    pins = {"surface": surface(), "manifests": {}, "labels": {}, "finished": {}}
    assert roll("generator=plugin/generator.py:Grey", "out=studies/source") == 0
    for name, (memory, words) in (cases.STUDIES | cases.STUDIES_OF_EXTRAS).items():
        stopped_half_way([f"memory={memory}", *words], f"studies/{name}")
        assert roll(f"memory={memory}", *words, f"out={scratch / name}") == 0
        (run,) = find_runs(scratch / name)
        pins["finished"][name] = cases.shots_of(run)
    with patch("sys.argv", ["notebook.py", "2"]):
        runpy.run_path("plugin/notebook.py", run_name="__main__")
    assert main([*cases.SYSTEM, "tales/one.yaml"]) == 0
    # Its config and log name the folder that it was recorded in.
    shutil.rmtree("studies/system/memflow/one/seed_2026/system")
    record_a_finished_study()
    for name, words in cases.IDENTITIES.items():
        assert roll(*words, "shots=1", "out=scratch") == 0
        pins["manifests"][name] = json.loads(next(Path("scratch").rglob("manif*")).read_text())
        shutil.rmtree("scratch")
    with serving(everyone_present) as server:
        for name, words in cases.JUDGES.items():
            study = shutil.copytree("studies/simulator", scratch / f"judged by {name}")
            assert main(["score", f"out={study}", *(w.format(url=server.url) for w in words)]) == 0
            (pins["labels"][name],) = (path.stem for path in study.rglob("verdicts/*.jsonl"))
    for name, content in pins.items():
        lines = ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in content.items())
        Path(f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    own_models = set(Path("models").iterdir())
    cases.add_shared_inputs(Path.cwd())
    with tempfile.TemporaryDirectory() as folder, patch("socket.gethostname", lambda: "host"):
        record(Path(folder))
    for added in ("large", *(set(Path("models").iterdir()) - own_models)):
        shutil.rmtree(added)
