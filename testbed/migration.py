"""The migration from format 1, which 53e0df6, 86d06c9 and 92fdbb7 wrote.

A file is migrated in memory as it is read, and a manifest is rewritten when its run goes on.
No other module knows how format 1 named or hashed anything.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain, combinations
from pathlib import Path
from typing import Any

from memreel.common.command import command_cache
from memreel.common.errors import MemreelError
from memreel.common.log import warn
from memreel.common.secrets import matches_masked, redact_settings
from stories.camera.words import OPENING
from stories.names import Span, use_name_finder
from stories.skeletons.prompts import strip_looks
from stories.story import Story
from testbed.disk.files import FORMAT, hash_file, hash_json
from testbed.hashes import ContentHash, cached_file_hash, hash_source

#: In an identity, matches anything under its key: format 1 stored what can no longer be checked.
UNKNOWN = "(unknown)"

Document = dict[str, Any]

_WAN = ("generators.WanImageToVideo", "generators.WanVace")
_GRAMMAR_READERS = ("rule_reader.RuleReader", "entailment_reader.EntailmentReader")
_LOCAL_READER = {
    "_target_": "memories.ledger.reader.LocalLlmReader",
    "model": "HuggingFaceTB/SmolLM3-3B",
    "entailer": {"_target_": "adapters.Entailer"},
}
_WEIGHTS = (".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".gguf", ".onnx")


def is_format_1(document: Any) -> bool:
    return isinstance(document, Mapping) and document.get("format") == 1


def migrate_manifest(stored: Document, run_folder: Path) -> Document:
    if not isinstance(stored.get("identity"), dict):
        return stored
    manifest = {"config": {}, **stored, "format": FORMAT, "migrated_from": 1}
    manifest["identity"] = dict(manifest["identity"])
    _add_declarations(manifest)
    _merge_aliases(manifest)
    if "code" not in manifest:
        _move_memory_code_out_of_identity(manifest)
        manifest["config"] = _without_default_key(manifest["config"])
    _replace_reader(manifest)
    _add_wan_version(manifest)
    _migrate_source_hashes(manifest, run_folder)
    manifest["cache_key"] = manifest.pop("generator_proof", None)
    return manifest


def migrate_journal(header: Document, entries: list[Document]) -> tuple[Document, list[Document]]:
    """Migrate a file of verdicts or measures."""
    if not is_format_1(header):
        return header, entries

    def with_counts(entry: Document) -> Document:
        # 53e0df6 saved no counts with a measure. Each number was one case.
        if "counts" in entry or not {"inputs", "values"} <= entry.keys():
            return entry
        numbers = {k: v for k, v in entry["values"].items() if isinstance(v, int | float)}
        return entry | {"counts": {key: (value + 0, 1) for key, value in numbers.items()}}

    settings = {"settings": redact_settings(header["settings"])} if "settings" in header else {}
    return header | settings | {"format": FORMAT}, [with_counts(entry) for entry in entries]


def migrate_results(stored: Any) -> Any:
    """Migrate an `analysis.json`. Its numbers stay as they are."""
    if not (is_format_1(stored) and "point" in stored):
        return stored
    implied: Document = {}
    if "cutout" in str(stored.get("generator")):
        # 53e0df6 had one simulator, and said so only by its name.
        implied["is_simulated"] = True
    if stored.get("baseline") and isinstance(stored.get("diff"), dict):
        # It also had one baseline for all conditions.
        implied["baselines"] = dict.fromkeys(stored["diff"], stored["baseline"])
    options = dict(stored.get("options") or {})
    for option, section in (("correct_with", "corrected"), ("second_judge", "second_judge")):
        # A judge was saved by the name that was typed, which a later one may share.
        if options.get(option) and stored.get(section):
            options[option] = stored[section]["judge"]
    return implied | stored | {"format": FORMAT} | ({"options": options} if options else {})


def is_same_but_for_format(stored: bytes, current: bytes) -> bool:
    """Compare a run's copy of its prompts or gold, which format 2 did not change."""
    return stored.replace(b'"format": 1', b'"format": %d' % FORMAT, 1) == current


def is_format_1_hash(key: str, current: ContentHash, stored: Mapping[str, Any]) -> bool:
    """Return whether an identity's value is how format 1 hashed the files behind `current`."""
    files = current.files
    with suppress(OSError, KeyError):
        if current.combine is None:
            helpers = [k.partition(":")[2] for k in stored if k.startswith(f"{key}:")]
            return stored[key] in _source_hashes(files, helpers)
        if key.endswith(".content"):
            # Of a folder, only the weights in its top two levels counted.
            counted = [p for (_, n), p in files.items() if not n or _is_shallow_weights(n)]
            return bool(stored[key] == hash_json([*map(cached_file_hash, counted)])[:16])
        return bool(stored[key] == current.combine({k: _sampled_hash(p) for k, p in files.items()}))
    return False


def find_condition_named_with_secrets(
    names: Sequence[str], masked: Mapping[str, str], configs: Mapping[str, Mapping[str, Any]]
) -> str | None:
    """Find the condition that format 1 named with a secret's value, or with no trace of it.

    `names` are patterns for it. `masked` has those settings by key, and `configs` has each stored
    condition's flat config.
    """
    for condition in sorted(configs, key=len):
        stored = {key: configs[condition].get(key) for key in masked}
        is_same = all(
            str(v) == masked[k] or matches_masked(v, masked[k]) for k, v in stored.items()
        )
        if is_same and any(fnmatchcase(condition, name) for name in names):
            return condition
    return None


def reword_as_stored(
    story: Story,
    stored: Sequence[tuple[Story, Any]],
    reload: Callable[[], Sequence[Story]],
    study: Path,
) -> Story:
    """Return a story as format 1 read it, if that is what a study has.

    `stored` has the study's copies of the story, each with its `strip_looks`.
    """

    def count_matches(version: Story) -> tuple[int, int]:
        same_prompts = same_gold = 0
        for copy, stripped in stored:
            with suppress(MemreelError, KeyError):
                if (
                    strip_looks(version, stripped) if stripped else version
                ).text_hash == copy.text_hash:
                    same_prompts += 1
                    same_gold += copy.gold_hash == version.gold_hash
        return same_prompts, same_gold

    versions = [story]
    if story.gold and count_matches(story) != (len(stored), len(stored)):
        for finder in [_find_in_film] if story.is_film else [_find_in_any_case, _find_as_spelt]:
            versions += [_without_casts(s) for s in _reloaded(reload, finder) if s.id == story.id]
    if story.route and not story.route.memobench and not count_matches(story)[0]:
        alike = (c for c, _ in stored if _without_camera_words(c) == _without_camera_words(story))
        versions += [replace(story, prompts=copy.prompts) for copy in alike]
    best = max(versions, key=count_matches)
    if best is not story:
        warn(
            f"{study} has {story.id} as an earlier release read it, and goes on so. "
            "For its corrected prompts, give another out=."
        )
    return best


def _add_declarations(manifest: Document) -> None:
    # 53e0df6 stored no declarations, and only these two classes made any.
    classes = list(manifest["identity"].values())
    is_simulator, keeps_keyframe = (
        "generators.CutoutPainter" in classes,
        "generators.Pan" in classes,
    )
    manifest.setdefault(
        "declared", {"is_simulator": is_simulator, "keeps_keyframe": keeps_keyframe}
    )


def _merge_aliases(manifest: Document) -> None:
    """Make the newest hash the value, and list the older ones."""
    aliases = {key: [value] for key, value in (manifest.get("aliases") or {}).items()}
    for key, newest in (manifest.pop("restated", None) or {}).items():
        if key in manifest["identity"]:
            aliases.setdefault(key, []).append(manifest["identity"][key])
            manifest["identity"][key] = newest
    manifest["aliases"] = aliases


def _move_memory_code_out_of_identity(manifest: Document) -> None:
    """Up to 86d06c9, a memory was known by its code and not by replay."""
    identity, config = manifest["identity"], manifest["config"]
    fingerprinted = {
        f"{name}.{k}" for name, facts in manifest.get("models", {}).items() for k in facts
    }
    if identity.get("memory._target_") in ("adapters.ProcessMemory", "adapters.VmemMemory"):
        fingerprinted.discard("memory.source")
    keys = sorted(
        k for k in identity if re.fullmatch(r"memory.*\.source", k) and k not in fingerprinted
    )
    user_code = "+".join(str(identity.pop(key)) for key in keys)
    if "memory.source" in keys and "source" in config.get("memory", {}):
        identity["memory.source"] = config["memory"]["source"]
    builtin_code = "memreel-" + hash_json(manifest.get("behaviours") or {})[:16]
    manifest["code"] = {"memory": [user_code or builtin_code]}
    edits = {key: identity.pop(key) for key in [*identity] if key.endswith(".edited")}
    if any(key.startswith("generator") for key in edits):
        manifest["code"]["generator"] = [hash_json(edits)[:16]]


def _without_default_key(node: Any) -> Any:
    """Remove OpenAI's key, which up to 86d06c9 every server got without being named for it."""
    if not isinstance(node, dict):
        return node
    return {
        key: None if (key, value) == ("key_env", "OPENAI_API_KEY") else _without_default_key(value)
        for key, value in node.items()
    }


def _replace_reader(manifest: Document) -> None:
    """Hand a ledger's run to today's reader, which goes on if the ledger selects the same."""
    identity = manifest["identity"]
    config = manifest["config"] = dict(manifest["config"])

    def is_gone(node: Any) -> bool:
        return isinstance(node, dict) and str(node.get("_target_")).endswith(_GRAMMAR_READERS)

    if is_gone(config.get("reader")):
        del config["reader"]
    if is_gone(config.get("memory", {}).get("reader")):
        config["memory"] = config["memory"] | {"reader": _LOCAL_READER}
    keys = [key for key in identity if key.startswith("memory.reader")]
    is_users = not str(identity.get("memory.reader._target_", "memories.")).startswith("memories.")
    if keys and not is_users:
        manifest["identity"] = {key: identity[key] for key in identity if key not in keys}
        manifest["identity"]["memory.reader"] = UNKNOWN


def _add_wan_version(manifest: Document) -> None:
    """Give Wan the version that it had, and drop the pipelines' cache settings."""
    identity = manifest["identity"]
    for key in [key for key, value in identity.items() if value in _WAN]:
        identity.setdefault(key.replace("._target_", ".version"), 1)

    def migrate(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if node.get("_target_") not in (*_WAN, "generators.FluxKlein"):
            return {key: migrate(value) for key, value in node.items()}
        version = {"version": 1} if node["_target_"] in _WAN else {}
        return version | {k: v for k, v in node.items() if k not in ("cache", "cache_gib")}

    manifest["config"] = migrate(manifest["config"])


def _migrate_source_hashes(manifest: Document, run_folder: Path) -> None:
    """One hash covered every file that a generator might import. The saved copies tell which."""
    identity = manifest["identity"]
    if manifest.get("imported") and "generator.code" in identity:
        identity["generator.code"] = UNKNOWN
    for key in [key for key in identity if re.fullmatch(r"generator.*\.source", key)]:
        node = manifest["config"]
        for name in (component := key.removesuffix(".source")).split("."):
            node = node.get(name) or {}
        target = str(node.get("target") or node.get("_target_"))
        if target.startswith("defined-here:"):
            # It was a hash of bytecode.
            identity[key] = UNKNOWN
        copies = run_folder / "source" / component
        own_file = Path(target.partition(".py")[0]).name if ".py" in target else None
        own_file = f"{own_file or ['', *target.split('.')][-2]}.py"
        for path in copies.rglob("*.py"):
            name = path.relative_to(copies).as_posix()
            if name != own_file and not path.is_symlink():
                identity[f"{key}:{name}"] = hash_source(path.read_bytes())


def _source_hashes(files: Mapping[str, Path], stored_helpers: Sequence[str]) -> Iterator[str]:
    own = files[""]
    helpers = {name: hash_source(files[name].read_bytes()) for name in stored_helpers}
    yield hash_json([hash_source(own.read_bytes()), helpers])[:16]
    # 53e0df6 hashed bytes: for a class in this process, with those helpers that it had objects of.
    yield hash_file(own)[:16]
    own_hash, others = hash_file(own), [hash_file(path) for name, path in files.items() if name]
    sizes = range(len(others) + 1) if len(others) <= 10 else (0, len(others))
    for subset in chain.from_iterable(combinations(others, size) for size in sizes):
        yield hash_json(sorted([own_hash, *subset]))[:16]


def _is_shallow_weights(name: str) -> bool:
    return name.endswith(_WEIGHTS) and name.count("/") < 2


@command_cache
def _sampled_hash(path: Path) -> str:
    """Hash a large file as 86d06c9 did: by its length and 64 evenly spaced blocks."""
    size, block = path.stat().st_size, 2**16
    if size <= 64 * block:
        return hash_file(path)
    sha256 = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for step in range(64):
            file.seek((size - block) * step // 63)
            sha256.update(file.read(block))
    return sha256.hexdigest()


@command_cache
def _reloaded(
    reload: Callable[[], Sequence[Story]], finder: Callable[[str, str], Iterator[Span]]
) -> Sequence[Story]:
    with use_name_finder(finder):
        return reload()


def _find_as_spelt(name: str, text: str) -> Iterator[Span]:
    """Find a name as 53e0df6 did, even inside a word."""
    return ((m.start(), m.start() + len(name)) for m in re.finditer(f"(?={re.escape(name)})", text))


def _find_in_any_case(name: str, text: str) -> Iterator[Span]:
    """Find a name as 86d06c9 and 92fdbb7 did."""
    yield from _find_as_spelt(name, text)
    word = rf"(?<![A-Za-z]){re.escape(name)}(?![A-Za-z])"
    yield from (match.span() for match in re.finditer(word, text, re.IGNORECASE))


def _find_in_film(name: str, text: str) -> Iterator[Span]:
    word = re.escape(name)
    if not re.search(r"[\u4e00-\u9fff]", name):
        word = rf"(?<![A-Za-z0-9]){word}(?![A-Za-z0-9])"
    return (match.span() for match in re.finditer(word, text, re.IGNORECASE))


def _without_casts(story: Story) -> Story:
    return replace(story, prompts=tuple(replace(prompt, cast=None) for prompt in story.prompts))


def _without_camera_words(story: Story) -> str:
    prompts = (replace(p, text=p.text.rsplit(f" {OPENING}", 1)[0]) for p in story.prompts)
    return replace(story, prompts=tuple(prompts)).text_hash
