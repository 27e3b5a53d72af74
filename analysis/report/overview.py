"""What was run, in a few lines."""

from collections.abc import Sequence
from typing import Any

from analysis.pairing.paired import by_condition
from analysis.report.words import glossary_for
from analysis.results import Analysis
from analysis.stats.summary import headline_of
from memreel.common.errors import pluralise, short_list
from testbed import Run


def study_overview(
    runs: Sequence[Run], label: str | None, results: Analysis | None
) -> dict[str, str]:
    manifests = [run.manifest for run in runs]
    stories, seeds = ({getattr(m, key) for m in manifests} for key in ("story", "seed"))
    generators = ", ".join(dict.fromkeys(manifest.generator_title for manifest in manifests))
    is_simulated = any(manifest.declared.is_simulator for manifest in manifests)
    shots = pluralise(sum(len(run.records) for run in runs), "shot")
    overview = {
        "Played": f"{pluralise(len(by_condition(runs)), 'condition')} on "
        f"{pluralise(len(stories), 'story')}, {shots} in all",
        "Seeds": short_list(sorted(seeds), 8),
        "Generator": generators
        + (" (a simulator: no evidence about real models)" if is_simulated else ""),
    }
    if any(run.story.gold for run in runs):
        overview["Judge"] = label or "none yet"
    if results:
        baselines = dict.fromkeys(results.baselines.values())
        overview["Baseline"] = ", ".join(baselines) or "Not chosen"
        settings = [facts.settings for facts in results.conditions.values()]
        for key in settings[0]:
            values = (
                setting[key]
                for setting in settings
                if setting["budget"] or key not in ("budget", "capacity")
            )
            # A memory that lacks a setting has none to show.
            values = (v for v in values if v is not None or not key.startswith("memory."))
            unset = "unbounded" if key == "capacity" else "null"
            if shown := dict.fromkeys(unset if value is None else str(value) for value in values):
                overview[key] = short_list(shown, 12)
    if any(manifest.is_copy for manifest in manifests):
        overview["Copy"] = "This is a shared copy, with thumbnails in place of clips"
    return overview


def headline_section(results: Analysis) -> dict[str, Any]:
    """Return the headline metrics, with glossary entries for the terms that they use."""
    metrics = [results.at_its_best().metric(key) for key in headline_of(results.metrics)]
    words = glossary_for(*(metric.definition for metric in metrics))
    if part := results.corrected:
        clips = pluralise(sum(part.labelled.values()), "random clip")
        words.append(f"A corrected rate has the judge's error taken out, by labels on {clips}.")
    return {"metrics": metrics, "words": words}
