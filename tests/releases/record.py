"""Record what the latest release added, from a checkout of it.

python -m tests.releases.record FOLDER

FOLDER starts with those inputs that `cases.py` names and no earlier release has.
"""

import csv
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
from tests.support.films import accept_all, seeing


def surface():
    names = [f"{p}.{n}" for p in cases.PACKAGES for n in importlib.import_module(p).__all__]
    configs = sorted((ROOT / "conf").rglob("*.yaml"))
    targets = {t for path in configs for t in re.findall(r"_target_: ([\w.]+)", path.read_text())}
    options = [f"{p.parent.name}={p.stem}" for p in configs if p.parent.parent.name == "conf"]
    defaults = cases.settings_of()
    chosen = [o for o in options if not re.search("^sweep=|=outside|=replay", o)]
    commands = re.findall(r"^  ([a-z-]+)  ", cases.printed("--help"), re.MULTILINE)
    commands += ["story compile", "story check", "story draft"]
    commands += ["revisit memobench", "revisit leaderboard", "revisit loop"]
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


def run(*words):
    assert main(list(words)) == 0, words


def record_annotations():
    """One workspace that is signed, and one whose drafter has answered for half of the film."""
    annotate = ["annotate", "home.mp4", "--sample", "2", "--out"]
    with serving(seeing) as server:
        run(*annotate, "gold/signed", f"drafter.url={server.url}")
    accept_all(Path("gold/signed"))
    run(*annotate, "gold/signed", "--sign", "model")
    with serving(lambda request: seeing(request) if len(server.requests) < 3 else None) as server:
        assert main([*annotate, "gold/stopped", f"drafter.url={server.url}", "drafter.retries=0"])


def fill_in(sheet):
    """Gives made-up answers."""
    rows = list(csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines()))
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(row | {"present": "yes" if i % 3 else "no"} for i, row in enumerate(rows))


def record_finished_studies():
    study = "studies/labelled"
    assert roll(*cases.LABELLED) == 0
    run("score", study, cases.BRIGHT)
    with serving(everyone_present) as server:
        run("score", study, *cases.at(server.url, cases.JUDGES["vlm"]))
    run("sheet", study, "--sample", "12", "--out", "labels")
    fill_in(Path("labels/sheet.csv"))
    # Only the person who labels needs these.
    Path("labels/label.html").unlink()
    shutil.rmtree("labels/clips")
    run("score", study, *cases.LABELS)
    run("analyze", study, *cases.CORRECTED)
    assert roll(*cases.REVISITED) == 0
    run("score", "studies/revisited", "judge=exact", cases.REVISIT_METRICS, "cache=null")
    run("analyze", "studies/revisited")
    for name in ("labelled", "revisited"):
        run("tables", f"studies/{name}/analysis.json", "--out", f"{name}.md")


def record(scratch):
    pins = {"surface": surface(), "finished": {}}
    record_annotations()
    with cases.cutout_served() as engine:
        for name, (memory, words) in cases.STUDIES_OF_92FDBB7.items():
            settings = [f"memory={memory}", *cases.at(engine.url, words)]
            stopped_half_way(settings, f"studies/{name}")
            assert roll(*settings, f"out={scratch / name}") == 0
            (unbroken,) = find_runs(scratch / name)
            pins["finished"][name] = cases.shots_of(unbroken)
    with patch("sys.argv", ["notebook.py", "2"]):
        runpy.run_path("plugin/notebook.py", run_name="__main__")
    record_finished_studies()
    for name, content in pins.items():
        lines = ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in content.items())
        Path(f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    own = set(Path().rglob("*"))
    cases.add_shared_inputs(cases.RELEASES[-1], Path.cwd())
    shared = set(Path().rglob("*")) - own
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory() as folder, patch("socket.gethostname", lambda: "host"):
        record(Path(folder))
    for path in sorted(shared, reverse=True):
        path.rmdir() if path.is_dir() else path.unlink()
