"""What is recorded of a release. Paths are relative to that release's folder here."""

import contextlib
import importlib
import inspect
import io
import re

import yaml

from testbed.cli import main

PACKAGES = ("adapters", "generators", "memories", "stories", "testbed", "testbed.cli")

_PAN = ["video.frames=2", "video.fps=1"]
_ENCODERS = [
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

_MEMORIES = ["none", "recency", "random", "anchor_recent", "bm25", "last_seen", "frame_text"]
_MEMORIES += ["seg_uniform", "seg_dino", "seg_frame"]
_ELSEWHERE = "memory.target=plugin/elsewhere.py:First"
#: Commands whose manifest is kept, and must still be taken for the same run.
IDENTITIES = {
    **{name: [f"memory={name}", _GREY, *_ENCODERS] for name in _MEMORIES},
    "ledger": ["memory=ledger", "locator=contrast", "memory.without=crops", _GREY, *_ENCODERS],
    "process": ["memory=process", "memory.python=python3", _ELSEWHERE, _GREY],
    "vmem": ["memory=vmem", _ELSEWHERE, _GREY],
    "stripped": ["strip_looks=all", *_PAN],
    "paper": ["stack=paper", "memory=seg_dino", *_TURBO, *_ENCODERS],
    "wan_base": ["stack=gpu24", "video=wan_base", "video.steps=1", *_FLUX, *_WAN],
    "vace": _VACE,
}

#: Judges whose label is kept. `{url}` is a server that sees everyone.
JUDGES = {
    "exact": ["judge=exact"],
    "strict": ["judge=exact", "questions=strict"],
    "timeline": ["judge=timeline"],
    "siglip": ["judge=siglip", *_ENCODERS],
    "vlm": ["judge=vlm", "judge.url={url}"],
    "internvl": ["judge=internvl", "judge.url={url}", "judge.frames=1"],
    "answers": ["judge=answers", "judge.path=answers.csv"],
}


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
    module, _, name = path.rpartition(".")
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
