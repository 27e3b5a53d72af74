"""Notes on a study's stories and gold, shown with every table and figure."""

from collections.abc import Iterable

from analysis.measure_files import drafted_cast
from memreel.common.errors import short_list
from stories.gold import Annotation
from testbed import Run


def truncation_notes(runs: Iterable[Run]) -> list[str]:
    planned = {
        r.manifest.shots_planned for r in runs if r.manifest.shots_planned < len(r.story.prompts)
    }
    return [f"Stories were cut short, at {short_list(sorted(planned))} shots."] if planned else []


def cut_notes(runs: Iterable[Run]) -> list[str]:
    if names := sorted({run.manifest.condition for run in runs if run.story.cuts_only}):
        return [f"Shots that continue the one before were played as cuts in {short_list(names)}."]
    return []


def draft_notes(runs: Iterable[Run]) -> list[str]:
    if not (stories := short_list(sorted({r.story.id for r in runs if drafted_cast(r)}), 3)):
        return []
    return [f"The cast of {stories} is machine-drafted from the prompts, and may be wrong."]


def gold_note(film: str, annotation: Annotation) -> str:
    if annotation.signed_by == "model":
        return f"The gold of {film} was signed by a model, so its error is unknown."
    if not (error := annotation.presence_error):
        return f"The gold of {film} is a draft, and its error is not known."
    if not error.hi:
        return f"The gold of {film} was signed by a person, who reviewed every segment."
    return (
        f"The gold of {film} was signed by a person. About {error.share:.0%} of its "
        f"segments have a wrong cast (95% interval: {error.lo:.0%} to {error.hi:.0%})."
    )


def gold_notes(runs: Iterable[Run]) -> list[str]:
    golds = ((run.manifest.story, run.story.gold) for run in runs)
    films = [(film, gold.annotation) for film, gold in golds if gold and gold.annotation]
    notes = sorted({gold_note(film, annotation) for film, annotation in films})
    if plain := sorted({film for film, annotation in films if annotation.has_plain_prompts}):
        notes.append(
            f"The prompts of {short_list(plain)} only list the cast, which favours memories that "
            "match names."
        )
    return notes
