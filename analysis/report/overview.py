"""What was run, in a few lines."""

from collections.abc import Sequence

from analysis.pairing.paired import by_condition
from analysis.results import Analysis
from analysis.tables.sweeps import LIMITS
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
        "Runs": f"{pluralise(len(by_condition(runs)), 'condition')} on "
        f"{pluralise(len(stories), 'story')}, {shots} in all",
        "Seeds": short_list(sorted(seeds), 8),
        "Generator": generators
        + (" (a simulator: no evidence about real models)" if is_simulated else ""),
    }
    if any(run.story.gold for run in runs):
        overview["Judge"] = label or "none yet"
    if results:
        if baselines := dict.fromkeys(results.baselines.values()):
            overview["Compared with"] = "; ".join(map(results.label, baselines))
        if part := results.corrected:
            overview["Corrected with"] = pluralise(sum(part.labelled.values()), "labelled clip")
        settings = [facts.settings for facts in results.conditions.values()]
        for key in (key for key in settings[0] if key not in ("memory", "generator")):
            values = (
                setting[key] for setting in settings if setting["budget"] or key not in LIMITS
            )
            # A memory that lacks a setting has none to show.
            values = (v for v in values if v is not None or not key.startswith("memory."))
            unset = "unbounded" if key == "capacity" else "null"
            if shown := dict.fromkeys(unset if value is None else str(value) for value in values):
                overview[key if key not in LIMITS else key.title()] = short_list(shown, 12)
    if any(manifest.is_copy for manifest in manifests):
        overview["Copy"] = "This is a shared copy, with thumbnails in place of clips"
    return overview
