"""The settings that differ between a study's runs, by their command-line keys."""

from collections.abc import Sequence
from typing import Any

from testbed import Run
from testbed.identity import flatten

_PROMPT_KEYS = ("strip_looks", "prompt_mode", "language")


def swept_settings(runs: Sequence[Run]) -> dict[Run, dict[str, Any]]:
    """Return each run's memory, budget and swept settings, with None for those it lacks."""
    settings = {run: _run_settings(run) for run in runs}
    keys = dict.fromkeys(key for values in settings.values() for key in values)
    swept = [
        k for k in keys if len({repr(values[k]) for values in settings.values() if k in values}) > 1
    ]
    return {
        run: {k: values.get(k) for k in ("memory", "budget", *swept)}
        for run, values in settings.items()
    }


def _run_settings(run: Run) -> dict[str, Any]:
    manifest = run.manifest
    settings: dict[str, Any] = {
        "memory": manifest.memory,
        "budget": manifest.budget,
        "generator": manifest.generator,
    }
    if manifest.memory != "none":
        settings["capacity"] = manifest.capacity
    if run.story.pictures and manifest.memory != "none":
        settings["pictures"] = bool(run.story.given)
    if run.story.continuations:
        settings["cuts"] = "all" if run.story.cuts_only else "story"
    config = flatten(manifest.config)
    for key, value in sorted(config.items(), key=lambda pair: pair[0] in _PROMPT_KEYS):
        changes_results = any(
            f"{p}{key}" in manifest.identity for p in ("", "memory.", "generator.")
        )
        # `generator.video.steps` only repeats `video.steps`.
        is_primary = ("." in key and key.partition(".")[2] not in config) or key.count(".") == 1
        if key in _PROMPT_KEYS or (changes_results and is_primary and not key.endswith("_target_")):
            settings[key] = value
    return settings
