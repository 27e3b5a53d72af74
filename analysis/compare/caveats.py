"""Warnings about biases and confounds that could mislead a reader of an analysis's tables."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from analysis.judges.bias import Bias
from analysis.judges.siglip_thresholds import misapplied_thresholds
from analysis.measure_files import measure_names, measured
from analysis.pairing.paired import Paired
from analysis.rates.metrics import EVIDENCE, REFERENCES, declared
from analysis.rates.outcomes import UNANSWERED
from analysis.rates.scored import ScoredShot
from memreel.common.errors import pluralise, short_list
from testbed import Run


def caveats(study: Paired) -> list[str]:
    """Return the warnings that go under every table."""
    bias = Bias()
    for shot in (shot for name in study.shots for shot in _shots(study, name)):
        if shot.verdict:
            bias.add(shot.roles, shot.verdict)
    warnings = [bias.warning(study.judge.name), *_mixed_code_warnings(study)]
    runs = [run for cells in study.runs.values() for run in cells.values()]
    if drafts := {r.story.id for r in runs if r.story.gold and r.story.gold.machine_drafted}:
        warnings.append(
            f"The gold of {short_list(sorted(drafts), 3)} is machine-drafted, by the reader "
            "that the ledger uses too, which favours the ledger."
        )
    if misapplied_thresholds(study.judge.settings, runs):
        warnings.append("The siglip judge used the simulator's thresholds on other pictures.")
    warnings += _shared_detector_warnings(runs)
    return list(dict.fromkeys(filter(None, [*warnings, *study.notes])))


def _shots(study: Paired, condition: str) -> list[ScoredShot]:
    return [shot for cell in study.shots[condition].values() for shot in cell.values()]


def _shared_detector_warnings(runs: Sequence[Run]) -> list[str]:
    """Warn of memories that crop with a measure's own detector, which flatters them."""
    key, warnings = "locator._target_", []
    for run in {run.manifest.condition: run for run in runs}.values():
        memory_locator = run.manifest.identity.get(f"memory.{key}")
        if memory_locator:
            for name in measure_names(run):
                if (
                    measured(run, name)[0].get("settings", {}).get(f"{name}.{key}")
                    == memory_locator
                ):
                    warnings.append(
                        f"{run.manifest.condition} crops with the detector of the {name} measure, "
                        "which may flatter it. Score again with another locator=."
                    )
    return warnings


def _mixed_code_warnings(study: Paired) -> Iterator[str]:
    runs = [run for cells in study.runs.values() for run in cells.values()]
    for what in dict.fromkeys(change.what for run in runs for change in run.manifest.changes):
        changed = (
            f"{r} at shot {c.shot}" for r in runs for c in r.manifest.changes if c.what == what
        )
        yield f"Part of the way through {short_list(changed, 3)}, {what}."
    versions = {(r.manifest.condition, repr(r.manifest.code)): r for r in reversed(runs)}
    for first, second in itertools.combinations(reversed(versions.values()), 2):
        yield from _version_warnings(first, second)


def _version_warnings(first: Run, second: Run) -> Iterator[str]:
    first_manifest, second_manifest = first.manifest, second.manifest
    names = (
        f"{first_manifest.condition} and {second_manifest.condition}"
        if first_manifest.condition != second_manifest.condition
        else f"{first} and {second}"
    )

    def is_shared(part: str) -> bool:
        key = f"{part}._target_"
        identity = first_manifest.identity
        return key in identity and identity[key] == second_manifest.identity.get(key)

    if is_shared("memory") and not first_manifest.shares_code(second_manifest, "memory"):
        yield (
            f"{names} ran two versions of the memory's code, which may be why they differ. "
            "Repeating their rollouts checks whether the two choose alike."
        )
    for difference in second_manifest.full_identity.differences(
        first_manifest.full_identity, "generator."
    ):
        if difference.is_of_code and is_shared(difference.key.rpartition(".")[0]):
            yield f"{names} ran two versions of the generator's code, which may be why they differ."
    is_unchecked = is_shared("generator") and not first_manifest.shares_code(
        second_manifest, "generator"
    )
    if is_unchecked and _first_clips_differ(first, second):
        yield f"Memreel's generator code changed between {names}, and their first clips differ."


def _first_clips_differ(first: Run, second: Run) -> bool:
    """Return whether the first clips differ, which have no references and so should be equal."""
    first_manifest, second_manifest = first.manifest, second.manifest
    if second_manifest.full_identity.differences(
        first_manifest.full_identity, "generator.", "story", "seed"
    ):
        return False
    return first.clip(0).sha256 != second.clip(0).sha256


def without_partial_counts(study: Paired) -> Paired:
    """Drop the counts that only a biased part of the shots has, and note that."""
    study, notes = study.copy_counts(), []
    for name, runs in study.runs.items():
        shots = _shots(study, name)
        if unanswered := sum(int(shot.counts.pop(UNANSWERED, (0, 0))[1]) for shot in shots):
            questions = pluralise(unanswered, "follow-up question")
            notes.append(f"{name} has {questions} without an answer, left out.")
        unjudged = sum(shot.evidence is None for shot in shots)
        if (
            unjudged
            and study.judge.label
            and not any(run.manifest.imported for run in runs.values())
        ):
            for shot in shots:
                for key in [k for k in shot.counts if declared(k).group in (REFERENCES, EVIDENCE)]:
                    del shot.counts[key]
            notes.append(
                f"{name} has no reference scores: in {pluralise(unjudged, 'shot')}, a crop or the "
                "source of a reference was not judged."
            )
    return replace(study, notes=notes)
