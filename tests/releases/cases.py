"""What is recorded of a release. Paths are relative to that release's folder here."""

import contextlib
import importlib
import inspect
import io
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import yaml

from adapters.plugins.loader import import_path
from benchmarks import cutout_server
from memreel.cli import main
from testbed import find_runs

RELEASES = ["53e0df6", "86d06c9", "92fdbb7"]
PACKAGES = ("adapters", "generators", "memories", "memreel", "stories", "testbed")

#: Besides `memreel`'s own names, those that a release's manual shows.
DOCUMENTED = (
    r"memreel\.\w+|memories\.History\w*|adapters\.\w+Encoder|generators\.(Keyframe|CutoutPainter)"
)
#: No manual showed these.
REMOVED_FLAGS = {"--resolve", "--story", "--eval-dir", "--ors-dir", "--vqa-dir"}
#: Parts that the changelog says are gone, with the options that chose them.
REMOVED_PARTS = {
    "memories.ledger.rule_reader.RuleReader",
    "memories.ledger.entailment_reader.EntailmentReader",
}
REMOVED_OPTIONS = {"reader=rules", "reader=entailment"}
#: Settings that 92fdbb7 changed under every option, as the changelog says.
UPGRADED_EVERYWHERE = r"questions|.*\.key_env"
#: The ledger's default reader is another one, on every stack.
DEFAULT_READER = r"(memory\.)?reader\..*"
#: Options whose settings have changed since, as the changelog says.
UPGRADED = {
    ("generator=film", "generator.source"),  # It had to be given, and now has a default.
    *(("stack=paper", key) for key in ("video.shift", "generator.video.shift")),
    ("stack=gpu24", "vae_tiling"),
    *(("stack=gpu24", f"{part}.vae_tiling") for part in ("video", "generator.video")),
}
#: Likewise for FLUX and Wan, whose caches of prompts also left the disk, and for the stacks' judge.
TUNED = r"(generator|(generator\.)?(keyframe|video))\.(compile|decode_dtype|cache|cache_gib)"
GPU_JUDGE = r"(measure\.same_entity\.)?judge\.(_target_|url|key_env|concurrency|timeout|retries|"
GPU_JUDGE += r"backoff|max_tokens|temperature|schema|model)"
#: No manual showed these parameters of the pipelines.
REMOVED_PARAMETERS = {
    f"generators.{name}": {"cache", "cache_gib"}
    for name in ("FluxKlein", "WanImageToVideo", "WanVace")
}
#: Their default is the current format's number.
FORMAT_PARAMETERS = {"memreel.Analysis": "format"}

_PAN = ["video.frames=2", "video.fps=1"]
ENCODERS = [
    "prompt_encoder.model=models/qwen",
    "text_frame_encoder.model=models/siglip",
    "frame_encoder.model=models/dinov3",
]
_FLUX = ["device=cpu", "offload=none", "keyframe.model=models/flux", "keyframe.steps=1"]
_FLUX += ["keyframe.width=48", "keyframe.height=32", "keyframe.dtype=float32"]
_WAN = ["video.model=models/wan", "video.width=64", "video.height=32", "video.frames=5"]
_WAN += ["video.fps=2", "video.dtype=float32"]
_TURBO = [*_FLUX, *_WAN, "video.turbo=models/turbo"]
_VACE = ["generator=wan_vace", "generator.model=models/vace", "generator.device=cpu"]
_VACE += ["generator.width=32", "generator.height=16", "generator.frames=5", "generator.steps=1"]
_GREY = "generator=plugin/generator.py:Grey"

#: Studies that were stopped after two of their four shots: the memory, and all other settings.
STUDIES = {
    "simulator": ("recency", ["budget=1", *_PAN]),
    "diffusion": ("recency", ["budget=1", "stack=gpu24", *_TURBO]),
    "ledger": ("ledger", _PAN),
    "plugin": ("plugin/memory.py:StepBack", [_GREY]),
}
_HOSTED = ["generator=plugin/added.py:Hosted", "generator.weights=plugin/weights.bin"]
_HOSTED += ["generator.url=https://ada:made-up-password@example.org/v1"]
_HOSTED += ["generator.api_key=made-up-key-0123456789"]
_APART = ["generator.python=python3", "generator.target=plugin/apart.py:Streaming"]
_PIPELINE = ["keyframe=pipeline", "keyframe.model=models/flux", "keyframe.dtype=float32"]
_PIPELINE += [
    "keyframe.width=48",
    "keyframe.height=32",
    "+keyframe.arguments.num_inference_steps=1",
]
_LARGE = [*ENCODERS[:2], "frame_encoder.model=large/dinov3"]
#: From 86d06c9 on.
STUDIES |= {
    "name_lookup": ("name_lookup", [_GREY]),
    "bm25": ("bm25", [_GREY]),
    "streaming": ("recency", ["generator=plugin/added.py:Streaming"]),
    "process_streaming": ("recency", ["generator=process_streaming", *_APART]),
    "pipeline": ("recency", ["budget=1", *_PIPELINE, *_PAN]),
    "hosted": ("recency", _HOSTED),
    "large_model": ("seg_dino", [_GREY, *_LARGE]),
    "replay": ("bm25", ["generator=replay", "generator.source=studies/source/none"]),
    "film": ("recency", ["stories=film.csv", "generator=film", "generator.source=large/film.mp4"]),
}


def _small(group, model):
    return [f"{group}.{s}" for s in (f"model={model}", "width=64", "height=32", "dtype=float32")]


_QWEN = ["keyframe=qwen_image", *_small("keyframe", "models/qwen_image")]
_QWEN += ["keyframe.arguments.num_inference_steps=2", "keyframe.arguments.output_resolution=64"]
_H3 = ["generator=h3", *_small("generator", "models/h3"), "generator.steps=2"]
#: These need the `vision_language` extra.
STUDIES_OF_EXTRAS = {
    "h3": ("recency", ["budget=1", *_H3, "generator.reference_side=32"]),
    "qwen_image": (
        "recency",
        ["budget=1", *_QWEN, "video=h3", *_small("video", "models/h3"), "video.steps=2"],
    ),
}
#: A finished study of four stories, which is scored, analysed, branched and shared.
SCORED = ["-m", "memory=none,recency", *_HOSTED, "stories=tales", "out=studies/scored"]
BRIGHT = "judge=plugin/added.py:Bright"
SYSTEM = ["system", "memflow", "--checkout", "large/memflow", "--python", "python"]
SYSTEM += ["--shots", "2", "--out", "studies/system", "--stories"]

_STRIP = "generator=plugin/strips.py:Strip"
_TURNING = "generator=plugin/strips.py:Turning"
_FINGERPRINTED = [
    "generator=plugin/strips.py:Fingerprinted",
    "generator.weights=plugin/weights.bin",
]
#: `{url}` is the cut-out world behind a server.
_PAINTER = ["keyframe=server", "keyframe.url={url}"]
_ANIMATOR = ["video=server", "video.url={url}", *_PAN]
_LOOP = ["stories=loop.yaml", "budget=2"]
_WORLD = ["generator=process_world", "generator.python=python3"]
_WORLD += ["generator.target=plugin/world_apart.py:Turning"]
#: Wider than one tile of Wan's VAE, so that tiling takes effect.
_WIDE = [*_TURBO, "keyframe.height=16", "video.width=320"]
#: What 92fdbb7 added, or had defaults for that are at risk. Stopped like `STUDIES`.
STUDIES_OF_92FDBB7 = {
    "cast": ("cast", [_STRIP, "pictures=cast"]),
    "given": ("bm25", [_STRIP, "pictures=cast", "capacity=5"]),
    **{
        f"evict_{rule}": ("recency", [_STRIP, "capacity=4", f"memory.evict={rule}"])
        for rule in ("middle", "redundant", "knows_returns")
    },
    "entailment": ("ledger", [*_PAINTER, "keyframe.width=192", "keyframe.height=108", *_PAN]),
    "server": (
        "recency",
        ["budget=1", *_PAINTER, "keyframe.width=128", "keyframe.height=4", *_ANIMATOR],
    ),
    "refused": ("recency", ["generator=plugin/strips.py:Moderated"]),
    "fingerprint": ("recency", _FINGERPRINTED),
    "room": ("field_of_view", ["stack=room", "generator.width=32", *_LOOP]),
    "world_model": ("nearest_pose", [_TURNING, *_LOOP]),
    "process_world": ("field_of_view", [*_WORLD, *_LOOP]),
    "words_alone": ("none", [*_ANIMATOR, "stories=loop.yaml"]),
    "annotated_film": ("none", ["stories=gold/signed", "generator=film"]),
    "gpu24": ("recency", ["budget=1", "stack=gpu24", *_WIDE, "keyframe.width=320"]),
    # A reference of noise would be the largest file here.
    "paper": ("none", ["stack=paper", *_WIDE]),
}
#: A finished study that is scored by three judges, one of them a label sheet, and analysed.
LABELLED = ["-m", "memory=none,recency", "budget=1", *_FINGERPRINTED, "film=false"]
LABELLED += ["stories=[tales/one.yaml,tales/two.yaml]", "out=studies/labelled"]
LABELS = ["judge=answers", "judge.path=labels"]
CORRECTED = ["--judge", "bright", "--correct-with", "answers", "--save"]
#: A finished study with a camera, and the revisit metrics that need no model.
REVISITED = ["-m", "memory=none,nearest_pose", _TURNING, "budget=1"]
REVISITED += ["stories=loop.yaml", "film=false", "out=studies/revisited"]
REVISIT_METRICS = "metrics=[gate,revisit_fidelity]"

_MEMORIES = ["none", "recency", "random", "anchor_recent", "bm25", "last_seen", "frame_text"]
_MEMORIES += ["seg_uniform", "seg_dino", "seg_frame"]
_ELSEWHERE = "memory.target=plugin/elsewhere.py:First"
#: Commands whose manifest is kept, and must still be taken for the same run.
IDENTITIES = {
    **{name: [f"memory={name}", _GREY, *ENCODERS] for name in _MEMORIES},
    "ledger": ["memory=ledger", "locator=contrast", "memory.without=crops", _GREY, *ENCODERS],
    "process": ["memory=process", "memory.python=python3", _ELSEWHERE, _GREY],
    "vmem": ["memory=vmem", _ELSEWHERE, _GREY],
    "stripped": ["strip_looks=all", *_PAN],
    "paper": ["stack=paper", "memory=seg_dino", *_TURBO, *ENCODERS],
    "wan_base": ["stack=gpu24", "video=wan_base", "video.steps=1", *_FLUX, *_WAN],
    "vace": _VACE,
    "random_weights": ["stack=gpu24", "random_weights=generator", *_TURBO],
}

#: Judges whose label is kept. `{url}` is a server that sees everyone.
JUDGES = {
    "exact": ["judge=exact"],
    "strict": ["judge=exact", "questions=strict"],
    "timeline": ["judge=timeline"],
    "siglip": ["judge=siglip", *ENCODERS],
    "vlm": ["judge=vlm", "judge.url={url}"],
    "internvl": ["judge=internvl", "judge.url={url}", "judge.frames=1"],
    "answers": ["judge=answers", "judge.path=answers.csv"],
    "vlm_8b": ["judge=vlm_8b", "judge.url={url}"],
    "outside": [BRIGHT],
}


def add_shared_inputs(release, folder):
    """Earlier releases' inputs, and files that are too large to keep in the repository."""
    here, padding = Path(__file__).parent, bytes(range(256)) * 20_000
    shutil.copytree(here / "53e0df6/models", folder / "models", dirs_exist_ok=True)
    if release == "92fdbb7":
        for name in ("plugin", "tales"):
            shutil.copytree(here / "86d06c9" / name, folder / name, dirs_exist_ok=True)
        shutil.copy(here / "86d06c9/tale.yaml", folder)
        return
    shutil.copytree(folder / "models/dinov3", folder / "large/dinov3")
    (folder / "large/dinov3/padding.bin").write_bytes(padding)
    if (folder / "film.mp4").exists():
        free_box = (len(padding) + 8).to_bytes(4) + b"free" + padding
        (folder / "large/film.mp4").write_bytes((folder / "film.mp4").read_bytes() + free_box)
        shutil.copytree(folder / "plugin/memflow", folder / "large/memflow")
        (folder / "large/memflow/base.pt").write_bytes(padding)


def unpack(release, folder, monkeypatch):
    """Copies a release's files to where commands run. Returns what reads its pins by name."""
    shutil.copytree(Path(__file__).with_name(release), folder, dirs_exist_ok=True)
    add_shared_inputs(release, folder)
    # As in a new process, which has not seen another copy of the plug-in.
    monkeypatch.setattr(sys, "path", [*sys.path])
    return lambda name: json.loads((folder / f"{name}.json").read_text())


def recorded(pins, among=None):
    """Each release, with each case that it has in this file of pins."""
    files = {release: Path(__file__).with_name(release) / f"{pins}.json" for release in RELEASES}
    files = {release: path for release, path in files.items() if path.exists()}
    found = [(r, name) for r, path in files.items() for name in json.loads(path.read_text())]
    return [(release, name) for release, name in found if among is None or name in among]


def cutout_served():
    return cutout_server.serving(cutout_server.Engine())


def at(url, words):
    return [word.format(url=url) for word in words]


def finish(memreel, pinned, folder, name, url=None):
    """Resumes a study, and compares it with what its release would have made."""
    memory, words = (STUDIES | STUDIES_OF_EXTRAS | STUDIES_OF_92FDBB7)[name]
    words, study = at(url, words), folder / "studies" / name
    command = ["rollout", "stories=tale.yaml", f"out={study}", *words]
    # What a server delivered is held apart only until its shot is saved.
    clips = {p: p.read_bytes() for p in study.rglob("*.mp4") if ".pending" not in p.parts}
    result = memreel(*command, f"memory={memory}", ok=None if memory == "ledger" else True)
    # Where today's ledger would have chosen otherwise, only the user may accept that.
    if was_refused := bool(result.status):
        assert "picks other references" in result.error
        result = memreel(*command, "memory=ledger", "adopt=true")
    assert "2 shots made, 2 kept" in result.err
    assert len(clips) >= 2 and all(path.read_bytes() == data for path, data in clips.items())
    (run,) = find_runs(study)
    expected_shots = pinned("finished")[name]
    assert bool(run.manifest.changes) == was_refused
    if was_refused:
        # No unbroken run has this history, so there is nothing to compare the new shots with.
        assert all(record.references for record in run.records[2:])
        expected_shots[2:] = shots_of(run)[2:]
    elif memory == "ledger":
        # No release's ledger chose as today's does, so the new shots are those of an unbroken run.
        memreel(
            "rollout", "stories=tale.yaml", f"out={folder / 'unbroken'}", *words, "memory=ledger"
        )
        (unbroken,) = find_runs(folder / "unbroken")
        expected_shots[2:] = shots_of(unbroken)[2:]
    for shot, expected in zip(shots_of(run), expected_shots, strict=True):
        assert shot["references"] == expected["references"]
        found, wanted = (np.array(list(bytes.fromhex(s["thumbnail"]))) for s in (shot, expected))
        # Another processor may round differently.
        assert np.abs(found - wanted).max() <= 2
    return study, run, command


def shots_of(run):
    """Each shot's references and a thumbnail, as `finished.json` holds them."""
    return [
        {
            "references": [
                [r.shot, r.seconds, r.box and list(r.box), r.caption] for r in record.references
            ],
            "thumbnail": run.clip(record.shot).frames([9])[0].resize((6, 4)).tobytes().hex(),
        }
        for record in run.records
    ]


def printed(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        assert main(list(words)) == 0
    return out.getvalue()


def flags_of(command):
    return sorted(set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", printed(*command.split(), "-h"))))


def settings_of(*words):
    """Every setting's value, by its dotted key."""

    def flat(tree, prefix):
        for key, value in tree.items():
            if isinstance(value, dict):
                yield from flat(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}{key}", value

    return dict(flat(yaml.safe_load(printed("rollout", "--cfg=job", *words)), ""))


def named(path):
    module, _, name = import_path(path).rpartition(".")
    return getattr(importlib.import_module(module), name)


def parameters_of(function):
    """Each parameter's name, kind and default, also those handed on to a base class."""
    found = []
    for owner in getattr(function, "__mro__", [function]):
        try:
            own = list(inspect.signature(owner).parameters.values())
        except (TypeError, ValueError):
            break
        known = {name for name, _, _ in found}
        found += [
            [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
            for p in own
            if p.name not in known and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
            if owner is function or p.kind is not p.POSITIONAL_ONLY
        ]
        if not any(p.kind is p.VAR_KEYWORD for p in own):
            break
    return found


def members_of(thing):
    public = (name for name in dir(thing) if name[0] != "_" and name not in dir(Exception))
    return {
        name: parameters_of(member) if inspect.isfunction(member := getattr(thing, name)) else None
        for name in public
    }
