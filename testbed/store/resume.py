"""What a command would do with the run that is in a folder. Deciding this changes nothing."""

import json
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from memreel.common.errors import MemreelError, pluralise
from memreel.common.secrets import HIDDEN
from stories.story import Story
from testbed.disk import files
from testbed.disk.lock import LOCK
from testbed.disk.set_aside import SET_ASIDE
from testbed.identity import ABSENT, CHECKPOINT, CONTENT, SAMPLE, IdentityDiff, flatten
from testbed.migration import upgraded_identity
from testbed.store.records import Change, Manifest
from testbed.store.run import (
    MANIFEST,
    MANIFEST_COPY,
    Run,
    check_links,
    missing_files,
    read_manifest,
    read_story,
)
from testbed.store.saved_shots import SavedShots

_FOR_OTHER_CODE = (
    "Restore the code (a run keeps a copy in source/), keep both with name=NEW, set the run aside "
    "with overwrite=true, or mix the two on record with adopt=true."
)


class RunMismatchError(MemreelError):
    def __init__(self, folder: Path, cause: str, remedy: str = "") -> None:
        self.cause = cause
        remedy = remedy or "Keep both with name=NEW, or set it aside with overwrite=true."
        super().__init__(f"{folder} is another run: {cause}. {remedy}")


@dataclass(frozen=True)
class ResumePolicy:
    #: Set aside whatever does not belong to the wanted run.
    overwrite: bool = False
    #: Go on with the saved shots, though the code was edited or nothing says what made them.
    adopt: bool = False


@dataclass(frozen=True)
class Mismatch:
    """The code at hand was tried on saved shots, and gave other results."""

    part: Literal["memory", "generator"]
    cause: str


@dataclass
class ResumePlan:
    manifest: Manifest
    saved: SavedShots
    #: Why everything in the folder is to be set aside, if it is.
    replacing: str | None = None
    #: Shots whose prompt has changed.
    stale: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def shots_to_make(self) -> list[int]:
        """List the shots without a clip. Whether a clip is damaged is not looked at here."""
        folder, records = self.saved.folder, self.saved.records
        kept = {r.shot for r in records if r.clip not in missing_files(folder, r)}
        return [shot for shot in range(self.manifest.shots_planned) if shot not in kept]


def contents(folder: Path) -> list[Path]:
    ours = (LOCK, files.PARTIAL, SET_ASIDE)
    return [path for path in folder.glob("*") if not path.name.startswith(ours)]


def plan_resume(
    folder: Path,
    wanted: Manifest,
    story: Story,
    resume_policy: ResumePolicy,
    objections: Sequence[Mismatch] = (),
) -> ResumePlan:
    check_links(folder)
    afresh = ResumePlan(wanted, SavedShots(folder, story))
    stored = _stored(folder)
    if stored and stored.is_copy:
        Run(folder).require_pixels()
    if stored is None and not contents(folder):
        _answer(afresh, objections, resume_policy)
        return afresh
    plan = ResumePlan(stored or wanted, SavedShots.read(folder, story))
    try:
        if stored is None:
            _adopt_unknown(plan, resume_policy)
        else:
            _reconcile(plan, wanted, resume_policy)
        _answer(plan, objections, resume_policy)
    except RunMismatchError as error:
        if not resume_policy.overwrite and (stored is None or plan.saved.count):
            raise
        afresh.replacing = error.cause
        return afresh
    _update(plan, shots_planned=max(wanted.shots_planned, plan.saved.count))
    _note_code(plan, wanted)
    return plan


def _stored(folder: Path) -> Manifest | None:
    for name in (MANIFEST, MANIFEST_COPY):
        try:
            return read_manifest(folder, name)
        except files.NewerFormatError:
            raise
        except MemreelError:
            continue
    return None


def _adopt_unknown(plan: ResumePlan, resume_policy: ResumePolicy) -> None:
    saved, seed = plan.saved, plan.manifest.seed
    if not saved.count:
        raise RunMismatchError(saved.folder, "it holds files but no manifest")
    prompts = saved.story.prompts
    fits = all((r.prompt, r.seed) == (prompts[r.shot].text, seed + r.shot) for r in saved.records)
    if not (fits and resume_policy.adopt):
        remedy = "If this very command made them, keep them with adopt=true. " if fits else ""
        remedy += "overwrite=true sets them aside."
        cause = f"it holds {pluralise(saved.count, 'shot')} but no readable manifest"
        raise RunMismatchError(saved.folder, cause, remedy)
    _record_change(plan, "the earlier shots were adopted without a manifest")


def _reconcile(plan: ResumePlan, wanted: Manifest, resume_policy: ResumePolicy) -> None:
    stored = plan.manifest
    differences = wanted.full_identity.differences(stored.full_identity)
    code = [
        difference
        for difference in differences
        if difference.is_of_code or difference.is_of_weights
    ]
    # Code of which the run has no digest cannot be shown to have changed.
    accepted = [d for d in code if resume_policy.adopt or d.before == ABSENT]
    if rest := [d for d in differences if d.key != "story" and d not in accepted]:
        raise _refusal(plan, rest)
    if story := [difference for difference in differences if difference.key == "story"]:
        _follow_story(plan, story[0], resume_policy)
    for difference in accepted:
        _record_change(plan, str(difference), of_the_memory=False)
    changed = {difference.key for difference in differences}
    identity = {key: value for key, value in stored.identity.items() if key not in changed}
    identity |= {key: wanted.identity[key] for key in changed & wanted.identity.keys()}
    identity |= {key: value for key, value in wanted.identity.items() if value == HIDDEN}
    identity, restated = upgraded_identity(identity, wanted.full_identity, stored.code)
    aliases = {**stored.aliases, **{k: v for k, v in wanted.aliases.items() if k in changed}}
    facts = {"identity": identity, "restated": restated, "aliases": aliases}
    _update(plan, story_hash=wanted.story_hash, **facts)


def _answer(plan: ResumePlan, objections: Sequence[Mismatch], resume_policy: ResumePolicy) -> None:
    for objection in objections:
        if not resume_policy.adopt:
            raise RunMismatchError(plan.saved.folder, objection.cause, _FOR_OTHER_CODE)
        _record_change(plan, objection.cause, of_the_memory=objection.part == "memory")


def _refusal(plan: ResumePlan, differences: Sequence[IdentityDiff]) -> RunMismatchError:
    more = f" (and {len(differences) - 1} more)" if len(differences) > 1 else ""
    remedy = ""
    if all(difference.key.endswith(CONTENT) for difference in differences):
        remedy = f"{_FOR_OTHER_CODE} A file that it only writes belongs in its runtime_settings."
    elif all(difference.is_of_code for difference in differences):
        remedy = _FOR_OTHER_CODE
    elif all(difference.is_of_weights for difference in differences):
        remedy = (
            "Serve its model, keep both with name=NEW, or set it aside with overwrite=true. If "
            "the weights are the same, go on with adopt=true."
        )
    elif any(difference.key == "pictures" for difference in differences):
        return RunMismatchError(plan.saved.folder, "it was given other pictures")
    elif any(difference.key == "route" for difference in differences):
        return RunMismatchError(plan.saved.folder, "it has another first frame or camera path")
    elif settings := _settings_that_restore(plan.manifest, differences):
        remedy = f"Go on with it by adding {settings}, keep both with name=NEW, or set it aside "
        remedy += "with overwrite=true."
    return RunMismatchError(plan.saved.folder, f"{differences[0]}{more}", remedy)


def _settings_that_restore(stored: Manifest, differences: Sequence[IdentityDiff]) -> str:
    """Spell the settings that would give the stored run, or "" unless plain ones would."""
    config, words = flatten(stored.config), []
    for key, before, _ in differences:
        value = config.get(key)
        if before not in (ABSENT, None, value) or "." not in key or key.endswith("_target_"):
            return ""
        # `generator.video.steps` only repeats `video.steps`.
        inner = key.partition(".")[2]
        name = inner if "." in inner and inner.partition(".")[0] in stored.config else key
        words.append(
            shlex.quote(f"{name}={value if isinstance(value, str) else json.dumps(value)}")
        )
    return " ".join(words)


def _follow_story(plan: ResumePlan, difference: IdentityDiff, resume_policy: ResumePolicy) -> None:
    """Adopt an edited story. Only the shots of changed prompts go, since no other saw them."""
    folder, story, before = plan.saved.folder, plan.saved.story, None
    with suppress(MemreelError):
        before = read_story(folder, with_gold=False)
    if before is None or before.text_hash != difference.before:
        raise _refusal(plan, [difference])
    count = SavedShots.read(folder, before).count
    plan.stale = [i for i in range(count) if before.prompts[i : i + 1] != story.prompts[i : i + 1]]
    if plan.stale and not resume_policy.overwrite:
        remedy = (
            f"overwrite=true sets aside {pluralise(len(plan.stale), 'shot')} from shot "
            f"{plan.stale[0]} on, and keeps those that the edit misses; name=NEW keeps both."
        )
        raise RunMismatchError(folder, str(difference), remedy)
    plan.saved = SavedShots.read(folder, story, plan.stale)
    plan.notes.append(f"the story changed, in {pluralise(len(plan.stale), 'saved shot')}")


def _note_code(plan: ResumePlan, wanted: Manifest) -> None:
    """Record the code that has been checked: the memory's, and a generator's with work to do."""
    stored, code = plan.manifest, dict(plan.manifest.code)
    for part, digests in wanted.code.items():
        if part == "memory" or plan.shots_to_make():
            code[part] = [d for d in code.get(part, []) if d not in digests] + digests
    is_proven = stored.generator_proof == wanted.generator_proof or not plan.shots_to_make()
    if plan.shots_to_make():
        # What the run did not know of its server's weights stands from its next shot on.
        known = {k: v for k, v in wanted.identity.items() if k.endswith((CHECKPOINT, SAMPLE))}
        _update(plan, identity=known | stored.identity)
    if wanted.declared.is_unrepeatable:
        _update(plan, declared=wanted.declared)
    _update(plan, code=code, generator_proof=stored.generator_proof if is_proven else None)


def _record_change(plan: ResumePlan, what: str, of_the_memory: bool = True) -> None:
    shot = min([*plan.shots_to_make(), plan.saved.count])
    change = Change(shot=shot, what=what, of_the_memory=of_the_memory)
    _update(plan, changes=[*plan.manifest.changes, change])
    plan.notes.append(f"from shot {shot} on, {what}")


def _update(plan: ResumePlan, **fields: object) -> None:
    plan.manifest = plan.manifest.model_copy(update=fields)
