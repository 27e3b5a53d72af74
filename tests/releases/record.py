"""Record a release, from a checkout of it: python -m tests.releases.record FOLDER

FOLDER starts with the inputs that `cases.py` names, except for the models.
"""

import importlib
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from testbed import find_runs
from testbed.cli import main
from tests.releases import cases
from tests.support.chat_server import everyone_present, serving
from tests.support.data import ROOT
from tests.support.miniatures import Miniatures


def surface():
    names = [f"{p}.{n}" for p in cases.PACKAGES for n in importlib.import_module(p).__all__]
    configs = sorted((ROOT / "conf").rglob("*.yaml"))
    targets = {t for path in configs for t in re.findall(r"_target_: ([\w.]+)", path.read_text())}
    options = [f"{p.parent.name}={p.stem}" for p in configs if p.parent.parent.name == "conf"]
    defaults = cases.settings_of()
    chosen = [o for o in options if not o.startswith("sweep=") and not o.endswith("=outside")]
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
    def stop_at_the_third(run_seed, index):
        if index == 2:
            raise KeyboardInterrupt
        return run_seed + index

    with patch("testbed.takes.shot_seed", stop_at_the_third):
        assert roll(*words, f"out={out}") == 130


def record(scratch):
    tiny = Miniatures(Path("models"))
    for model in ("qwen", "siglip", "dinov3", "flux", "wan", "wan_turbo", "vace"):
        getattr(tiny, model)
    pins = {"surface": surface(), "manifests": {}, "labels": {}, "finished": {}}
    for name, (memory, words) in cases.STUDIES.items():
        stopped_half_way([f"memory={memory}", *words], f"studies/{name}")
        assert roll(f"memory={memory}", *words, f"out={scratch / name}") == 0
        (run,) = find_runs(scratch / name)
        pins["finished"][name] = [
            {
                "references": [[r.shot, r.seconds, r.box, r.caption] for r in shot.references],
                "thumbnail": run.clip(shot.shot).frames([9])[0].resize((6, 4)).tobytes().hex(),
            }
            for shot in run.records
        ]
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
    with tempfile.TemporaryDirectory() as folder, patch("socket.gethostname", lambda: "host"):
        record(Path(folder))
