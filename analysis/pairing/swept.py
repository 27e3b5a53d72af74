"""The settings in which a study's runs differ, under the keys that a command gives them."""

from collections.abc import Sequence
from typing import Any

from testbed import Run
from testbed.identity import flatten

_OF_PROMPTS = ("strip_looks", "prompt_mode", "language")


def swept_settings(runs: Sequence[Run]) -> dict[Run, dict[str, Any]]:
    """Return each run's memory, budget and swept settings, with None for those it lacks."""
    settings = {run: _settings(run) for run in runs}
    keys = dict.fromkeys(key for own in settings.values() for key in own)
    swept = [k for k in keys if len({repr(own[k]) for own in settings.values() if k in own}) > 1]
    return {
        run: {k: own.get(k) for k in ("memory", "budget", *swept)} for run, own in settings.items()
    }


def _settings(run: Run) -> dict[str, Any]:
    manifest = run.manifest
    found: dict[str, Any] = {
        "memory": manifest.memory,
        "budget": manifest.budget,
        "generator": manifest.generator,
    }
    if manifest.memory != "none":
        found["capacity"] = manifest.capacity
    if run.story.pictures and manifest.memory != "none":
        found["pictures"] = bool(run.story.given)
    config = flatten(manifest.config)
    for key, value in sorted(config.items(), key=lambda pair: pair[0] in _OF_PROMPTS):
        changes_results = any(
            f"{p}{key}" in manifest.identity for p in ("", "memory.", "generator.")
        )
        # `generator.video.steps` only repeats `video.steps`.
        is_own = ("." in key and key.partition(".")[2] not in config) or key.count(".") == 1
        if key in _OF_PROMPTS or (changes_results and is_own and not key.endswith("_target_")):
            found[key] = value
    return found
