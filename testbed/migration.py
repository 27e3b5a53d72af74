"""Manifests of earlier releases, brought to today's form as they are read or resumed."""

import re
from collections.abc import Collection
from typing import Any

from testbed.disk.files import hash_json
from testbed.identity import BUILT_IN, CONTENT, RETIRED, Identity, flatten

_WAN = ("generators.WanImageToVideo", "generators.WanVace")


def upgraded_manifest(stored: Any) -> Any:
    if not isinstance(stored, dict) or not isinstance(stored.get("identity"), dict):
        return stored
    if "declared" not in stored:
        # 53e0df6 stored no declarations, and only these two classes made any.
        classes = list(stored["identity"].values())
        declared = {
            "is_simulator": "generators.CutoutPainter" in classes,
            "keeps_keyframe": "generators.Pan" in classes,
        }
        stored = stored | {"declared": declared}
    stored = stored if "code" in stored else _with_code_apart(stored)
    return _with_todays_pipelines(_without_the_rule_reader(stored))


def upgraded_identity(
    stored: dict[str, Any], wanted: Identity, digested_parts: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Fill in what only a resuming command knows. Also return today's values for stored aliases."""
    identity = dict(stored)
    for part in [key for key, value in stored.items() if value == RETIRED]:
        del identity[part]
        identity |= {key: value for key, value in wanted.values.items() if key.startswith(part)}
    if "generator" not in digested_parts:
        # Up to 86d06c9, the files that settings name had no digest. Today's stand from now on.
        identity |= {key: value for key, value in wanted.values.items() if key.endswith(CONTENT)}
    restated = {k: wanted.values[k] for k, v in wanted.aliases.items() if identity.get(k) == v}
    return identity, restated


def _without_the_rule_reader(stored: dict[str, Any]) -> dict[str, Any]:
    """Hand the rule reader's runs to its successor, which goes on if it picks the same."""
    rules = "memories.ledger.rule_reader.RuleReader"
    config = dict(stored.get("config", {}))
    if config.get("reader") == {"_target_": rules}:
        del config["reader"]
    if stored["identity"].get("memory.reader._target_") != rules:
        return stored | {"config": config}
    identity = {k: v for k, v in stored["identity"].items() if v != rules}
    successor = {
        "_target_": "memories.ledger.entailment_reader.EntailmentReader",
        "entailer": {"_target_": "adapters.Entailer"},
    }
    config["memory"] = config.get("memory", {}) | {"reader": successor}
    return stored | {"identity": identity | {"memory.reader": RETIRED}, "config": config}


def _with_todays_pipelines(stored: dict[str, Any]) -> dict[str, Any]:
    """Give Wan the version that it had up to 92fdbb7, and drop the pipelines' cache settings."""
    identity = stored["identity"]
    parts = [key.removesuffix("._target_") for key, value in identity.items() if value in _WAN]
    versions = {f"{part}.version": 1 for part in parts if f"{part}.version" not in identity}

    def upgraded(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if node.get("_target_") not in (*_WAN, "generators.FluxKlein"):
            return {key: upgraded(value) for key, value in node.items()}
        version = {"version": 1} if versions and node["_target_"] in _WAN else {}
        return {k: v for k, v in node.items() if k not in ("cache", "cache_gib")} | version

    return stored | {"identity": identity | versions, "config": upgraded(stored["config"])}


def _with_code_apart(stored: dict[str, Any]) -> dict[str, Any]:
    """Move the digests of a memory's code out of the identity, where 86d06c9 kept them."""
    identity, models = dict(stored["identity"]), flatten(stored.get("models", {}))
    current, config = identity | stored.get("restated", {}), flatten(stored.get("config", {}))
    if identity.get("memory._target_") in ("adapters.ProcessMemory", "adapters.VmemMemory"):
        # The first release gave that digest as their fingerprint.
        models.pop("memory.source", None)
    sources = [k for k in identity if re.fullmatch(r"memory.*\.source", k) and k not in models]
    edits = {key: identity.pop(key) for key in [*identity] if key.endswith(".edited")}
    for key in sources:
        del identity[key]
        identity |= {key: config[key]} if key in config else {}
    restated = {k: value for k, value in stored.get("restated", {}).items() if k not in sources}
    own = "+".join(str(current[key]) for key in sorted(sources))
    code = {"memory": [own or BUILT_IN + hash_json(stored.get("behaviours") or {})[:16]]}
    if any(key.startswith("generator") for key in edits):
        code["generator"] = [hash_json(edits)[:16]]
    upgraded = {"identity": identity, "restated": restated, "code": code}
    return stored | upgraded | {"config": _without_default_key(stored.get("config", {}))}


def _without_default_key(node: Any) -> Any:
    """Remove OpenAI's key, which up to 86d06c9 every server got without being named for it."""
    if not isinstance(node, dict):
        return node
    return {
        key: None if (key, value) == ("key_env", "OPENAI_API_KEY") else _without_default_key(value)
        for key, value in node.items()
    }
