"""Plans how to resume the run in a folder, or refuses it. Planning changes no file."""

import json
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from memreel.common.errors import MemreelError, pluralise
from memreel.common.secrets import is_masked
from stories.story import Story
from testbed.disk import files
from testbed.disk.lock import LOCK
from testbed.disk.set_aside import SET_ASIDE
from testbed.identity import ABSENT, CONTENT, SAMPLE, Identity, IdentityDiff, flatten
from testbed.migration import UNKNOWN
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

_CODE_REMEDY = (
    "Restore the code (a run keeps a copy in source/), keep both with name=NEW, set the run aside "
    "with overwrite=true, or mix the two on record with adopt=true."
)
_DEFAULT_REMEDY = "Keep both with name=NEW, or set it aside with overwrite=true."


class RunMismatchError(MemreelError):
    def __init__(self, folder: Path, cause: str, remedy: str = _DEFAULT_REMEDY) -> None:
        self.cause = cause
        super().__init__(f"{folder} exists with a different config: {cause}. {remedy}")


@dataclass(frozen=True)
class ResumePolicy:
    #: Set aside whatever does not belong to the wanted run.
    overwrite: bool = False
    #: Go on with the saved shots, though the code was edited or nothing says what made them.
    adopt: bool = False


@dataclass(frozen=True)
class Mismatch:
    """The current code was not shown to give a run's saved results."""

    component: Literal["memory", "generator"]
    cause: str
    remedy: str = _CODE_REMEDY
    #: False if the run goes on without `adopt`, and only records it.
    is_blocking: bool = True


@dataclass
class ResumePlan:
    manifest: Manifest
    saved: SavedShots
    #: Why everything in the folder is to be set aside, if it is.
    replacing: str | None = None
    #: Shots whose prompt has changed.
    stale: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: Memreel's generator code has changed since the saved shots were rendered.
    is_generator_upgraded: bool = False

    def shots_to_make(self) -> list[int]:
        """List the shots without a clip. Whether a clip is damaged is not checked here."""
        folder, records = self.saved.folder, self.saved.records
        kept = {r.shot for r in records if r.clip not in missing_files(folder, r)}
        return [shot for shot in range(self.manifest.shots_planned) if shot not in kept]


def contents(folder: Path) -> list[Path]:
    """List a run's files, without its lock, scratch files and what was set aside."""
    ignored = (LOCK, files.PARTIAL, SET_ASIDE)
    return [path for path in folder.glob("*") if not path.name.startswith(ignored)]


def stored_manifest(folder: Path) -> Manifest | None:
    """Read a run's manifest, or its copy if that is damaged."""
    for name in (MANIFEST, MANIFEST_COPY):
        try:
            return read_manifest(folder, name)
        except files.NewerFormatError:
            raise
        except MemreelError:
            continue
    return None


def plan_resume(
    folder: Path,
    wanted: Manifest,
    story: Story,
    policy: ResumePolicy,
    mismatches: Sequence[Mismatch] = (),
) -> ResumePlan:
    """Compare the wanted run with the one in its folder, and refuse what `policy` forbids."""
    check_links(folder)
    new_run, stored = ResumePlan(wanted, SavedShots(folder, story)), stored_manifest(folder)
    if stored and stored.is_copy:
        Run(folder).require_pixels()
    if stored is None and not contents(folder):
        _record_mismatches(new_run, mismatches)
        return new_run
    plan = ResumePlan(stored or wanted, SavedShots.read(folder, story))
    try:
        if stored is None:
            _adopt_without_manifest(plan, policy)
        else:
            _reconcile(plan, wanted, policy, mismatches)
    except RunMismatchError as error:
        if not policy.overwrite and (stored is None or plan.saved.count):
            raise
        new_run.replacing = error.cause
        return new_run
    _record_mismatches(plan, mismatches)
    _record_code(plan, wanted)
    return plan


def _adopt_without_manifest(plan: ResumePlan, policy: ResumePolicy) -> None:
    saved, seed = plan.saved, plan.manifest.seed
    if not saved.count:
        raise RunMismatchError(saved.folder, "it holds files but no manifest")
    prompts = saved.story.prompts
    fits = all((r.prompt, r.seed) == (prompts[r.shot].text, seed + r.shot) for r in saved.records)
    if not (fits and policy.adopt):
        remedy = "If this very command made them, keep them with adopt=true. " if fits else ""
        remedy += "overwrite=true sets them aside."
        cause = f"it holds {pluralise(saved.count, 'shot')} but no readable manifest"
        raise RunMismatchError(saved.folder, cause, remedy)
    _update(plan, shots_planned=max(plan.manifest.shots_planned, saved.count))
    _record_change(plan, "the earlier shots were adopted without a manifest")


def _reconcile(
    plan: ResumePlan, wanted: Manifest, policy: ResumePolicy, mismatches: Sequence[Mismatch]
) -> None:
    """Refuse a run that differs, or else bring its manifest up to date."""
    stored = plan.manifest
    differences = wanted.full_identity.differences(stored.full_identity)
    accepted = [d for d in differences if _is_accepted(d, wanted, policy)]
    if refused := [d for d in differences if d.key != "story" and d not in accepted]:
        raise _refusal(plan, refused)
    # Before an edited story, whose remedy promises to set aside less.
    if not policy.adopt and (mismatch := next((m for m in mismatches if m.is_blocking), None)):
        raise RunMismatchError(plan.saved.folder, mismatch.cause, mismatch.remedy)
    stored_code, current_code = (m.code.get("generator", [""])[-1] for m in (stored, wanted))
    plan.is_generator_upgraded = bool(stored_code and current_code) and stored_code != current_code
    if story_edit := next((d for d in differences if d.key == "story"), None):
        _follow_story_edit(plan, story_edit, policy)
    _update(plan, shots_planned=max(wanted.shots_planned, plan.saved.count))
    for difference in accepted:
        _record_change(plan, str(difference), of_the_memory=False)
    if differences or plan.shots_to_make():
        _merge_identity(plan, wanted, changed={difference.key for difference in differences})


def _is_accepted(difference: IdentityDiff, wanted: Manifest, policy: ResumePolicy) -> bool:
    is_of_the_model = difference.is_of_code or difference.is_of_weights
    if difference.before == ABSENT:
        # Code of which the run has no hash cannot be shown to have changed.
        return is_of_the_model or (policy.adopt and difference.key in flatten(wanted.models))
    return policy.adopt and (is_of_the_model or difference.is_of_a_secret)


def _merge_identity(plan: ResumePlan, wanted: Manifest, changed: set[str]) -> None:
    """Store the current values. What the run did not know counts from its next shot on."""
    stored = plan.manifest
    kept = {k: v for k, v in stored.identity.items() if k not in changed and v != UNKNOWN}
    # A sample matches within a tolerance, so the first one stays the reference.
    samples = {key: value for key, value in kept.items() if key.endswith(SAMPLE)}
    aliases = {key: hashes for key, hashes in stored.aliases.items() if key not in changed}
    current = Identity(wanted.identity, aliases=aliases | wanted.aliases)
    _update(
        plan,
        story_hash=wanted.story_hash,
        identity=kept | wanted.identity | samples,
        at_default=sorted({*wanted.at_default, *({*stored.at_default} - wanted.identity.keys())}),
        aliases=current.with_aliases([stored.full_identity]).aliases,
        models=stored.models | wanted.models,
    )


def _refusal(plan: ResumePlan, differences: Sequence[IdentityDiff]) -> RunMismatchError:
    more = f" (and {len(differences) - 1} more)" if len(differences) > 1 else ""
    cause, remedy = f"{differences[0]}{more}", _DEFAULT_REMEDY
    keys = {difference.key for difference in differences}
    if all(key.endswith(CONTENT) for key in keys):
        remedy = f"{_CODE_REMEDY} A file that it only writes belongs in its runtime_settings."
    elif all(difference.is_of_code for difference in differences):
        remedy = _CODE_REMEDY
    elif all(difference.is_of_weights for difference in differences):
        remedy = (
            "Serve its model, keep both with name=NEW, or set it aside with overwrite=true. If "
            "the weights are the same, go on with adopt=true."
        )
    elif all(difference.is_of_a_secret for difference in differences):
        remedy += " If only a credential changed, go on with adopt=true."
    elif "pictures" in keys:
        cause = "it was given other pictures"
    elif "continued" in keys:
        cause = "other shots of it continue the one before them"
    elif "route" in keys:
        cause = "it has another first frame or camera path"
    elif settings := _settings_that_restore(plan.manifest, differences):
        remedy = f"Go on with it by adding {settings}, keep both with name=NEW, or set it aside "
        remedy += "with overwrite=true."
    return RunMismatchError(plan.saved.folder, cause, remedy)


def _settings_that_restore(stored: Manifest, differences: Sequence[IdentityDiff]) -> str:
    """Return the overrides that would give the stored run, or "" unless plain ones would."""
    config, words = flatten(stored.config), []
    for key, before, _ in differences:
        value = config.get(key)
        is_plain = "." in key and not key.endswith("_target_") and not is_masked(value)
        if before not in (ABSENT, None, value) or not is_plain:
            return ""
        # `generator.video.steps` only repeats `video.steps`.
        inner = key.partition(".")[2]
        name = inner if "." in inner and inner.partition(".")[0] in stored.config else key
        text = value if isinstance(value, str) else json.dumps(value)
        words.append(shlex.quote(f"{name}={text}"))
    return " ".join(words)


def _follow_story_edit(plan: ResumePlan, edit: IdentityDiff, policy: ResumePolicy) -> None:
    """Drop only the shots whose prompts were edited, since no other shot saw those prompts."""
    folder, story, before = plan.saved.folder, plan.saved.story, None
    with suppress(MemreelError):
        before = read_story(folder, with_gold=False)
    if before is None or before.text_hash != edit.before:
        raise _refusal(plan, [edit])
    count = SavedShots.read(folder, before).count
    plan.stale = [i for i in range(count) if before.prompts[i : i + 1] != story.prompts[i : i + 1]]
    if plan.stale and not policy.overwrite:
        remedy = (
            f"overwrite=true sets aside {pluralise(len(plan.stale), 'shot')} from shot "
            f"{plan.stale[0]} on, and any later shot whose references then change"
        )
        if plan.is_generator_upgraded:
            remedy += ", or every shot if the upgraded generator renders a saved one differently"
        raise RunMismatchError(folder, str(edit), f"{remedy}. name=NEW keeps both.")
    plan.saved = SavedShots.read(folder, story, plan.stale)
    plan.notes.append(f"the story changed, in {pluralise(len(plan.stale), 'saved shot')}")


def _record_mismatches(plan: ResumePlan, mismatches: Sequence[Mismatch]) -> None:
    for mismatch in mismatches:
        _record_change(plan, mismatch.cause, of_the_memory=mismatch.component == "memory")


def _record_code(plan: ResumePlan, wanted: Manifest) -> None:
    """Record the code that has been checked: the memory's, and a generator's with work to do."""
    stored, code, has_work = plan.manifest, dict(plan.manifest.code), bool(plan.shots_to_make())
    for component, hashes in wanted.code.items():
        if component == "memory" or has_work:
            code[component] = [h for h in code.get(component, []) if h not in hashes] + hashes
    if wanted.declared.is_unrepeatable:
        _update(plan, declared=wanted.declared)
    is_one_generator = stored.cache_key == wanted.cache_key or not has_work
    _update(plan, code=code, cache_key=stored.cache_key if is_one_generator else None)


def _record_change(plan: ResumePlan, what: str, of_the_memory: bool = True) -> None:
    shot = min([*plan.shots_to_make(), plan.saved.count])
    change = Change(shot=shot, what=what, of_the_memory=of_the_memory)
    _update(plan, changes=[*plan.manifest.changes, change])
    plan.notes.append(f"from shot {shot} on, {what}")


def _update(plan: ResumePlan, **fields: object) -> None:
    plan.manifest = plan.manifest.model_copy(update=fields)
