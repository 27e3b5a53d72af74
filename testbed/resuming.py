"""What a command would do with the run that is in a folder. Deciding this changes nothing."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from stories.errors import MemreelError, counted
from stories.story import Story
from testbed import files
from testbed.containment import check_links
from testbed.identity import ABSENT, SOURCE, Difference
from testbed.lock import LOCK
from testbed.records import Change, Manifest
from testbed.run import MANIFEST, MANIFEST_COPY, Run, missing_files, read_manifest, read_story
from testbed.saved_shots import SavedShots
from testbed.set_aside import SET_ASIDE


class AnotherRunError(MemreelError):
    def __init__(self, folder: Path, cause: str, remedy: str = "") -> None:
        self.cause = cause
        remedy = remedy or "Keep both with name=NEW, or set it aside with overwrite=true."
        super().__init__(f"{folder} is another run: {cause}. {remedy}")


@dataclass(frozen=True)
class Consent:
    #: Set aside whatever does not belong to the wanted run.
    overwrite: bool = False
    #: Go on with the saved shots, though the code was edited or nothing says what made them.
    adopt: bool = False


@dataclass
class Resumption:
    manifest: Manifest
    saved: SavedShots
    #: Why everything in the folder is to be set aside, if it is.
    replacing: str | None = None
    #: Shots whose prompt has changed.
    stale: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def shots_to_make(self) -> list[int]:
        """At most these, unless a file is damaged: only its presence is looked at."""
        folder, records = self.saved.folder, self.saved.records
        kept = {r.shot for r in records if r.clip not in missing_files(folder, r)}
        return [shot for shot in range(self.manifest.shots_planned) if shot not in kept]


def contents(folder: Path) -> list[Path]:
    ours = (LOCK, files.PARTIAL, SET_ASIDE)
    return [path for path in folder.glob("*") if not path.name.startswith(ours)]


def resumption(folder: Path, wanted: Manifest, story: Story, consent: Consent) -> Resumption:
    check_links(folder)
    afresh = Resumption(wanted, SavedShots(folder, story))
    stored = _stored(folder)
    if stored and stored.is_copy:
        Run(folder).require_pixels()
    if stored is None and not contents(folder):
        return afresh
    plan = Resumption(stored or wanted, SavedShots.read(folder, story))
    try:
        if stored is None:
            _adopt_unknown(plan, consent)
        else:
            _reconcile(plan, wanted, consent)
    except AnotherRunError as error:
        if not consent.overwrite and (stored is None or plan.saved.count):
            raise
        afresh.replacing = error.cause
        return afresh
    _update(plan, shots_planned=max(wanted.shots_planned, plan.saved.count))
    _note_upgrade(plan, wanted)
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


def _adopt_unknown(plan: Resumption, consent: Consent) -> None:
    saved, seed = plan.saved, plan.manifest.seed
    if not saved.count:
        raise AnotherRunError(saved.folder, "it holds files but no manifest")
    prompts = saved.story.prompts
    fits = all((r.prompt, r.seed) == (prompts[r.shot].text, seed + r.shot) for r in saved.records)
    if not (fits and consent.adopt):
        remedy = "If this very command made them, keep them with adopt=true. " * fits
        remedy += "overwrite=true sets them aside."
        cause = f"it holds {counted(saved.count, 'shot')} but no readable manifest"
        raise AnotherRunError(saved.folder, cause, remedy)
    _record_change(plan, "the earlier shots were adopted without a manifest")


def _reconcile(plan: Resumption, wanted: Manifest, consent: Consent) -> None:
    stored, folder = plan.manifest, plan.saved.folder
    differences = wanted.full_identity.differences(stored.full_identity)
    code = [difference for difference in differences if difference.is_of_code]
    # The first release kept no digest of a file that a user added to its packages.
    unrecorded = stored.behaviours is None and all(
        d.key.endswith(SOURCE) and d.before == ABSENT for d in code
    )
    accepted = code if consent.adopt or unrecorded else []
    if rest := [d for d in differences if d.key != "story" and d not in accepted]:
        raise _refusal(folder, rest)
    if story := [difference for difference in differences if difference.key == "story"]:
        _follow_story(plan, story[0], consent)
    for difference in accepted:
        _record_change(plan, str(difference))
    changed = {difference.key for difference in differences}
    identity = {key: value for key, value in stored.identity.items() if key not in changed}
    identity |= {key: wanted.identity[key] for key in changed & wanted.identity.keys()}
    restated = {k: wanted.identity[k] for k, v in wanted.aliases.items() if identity.get(k) == v}
    aliases = {**stored.aliases, **{k: v for k, v in wanted.aliases.items() if k in changed}}
    facts = {"identity": identity, "restated": restated, "aliases": aliases}
    _update(plan, story_hash=wanted.story_hash, **facts)


def _refusal(folder: Path, differences: Sequence[Difference]) -> AnotherRunError:
    more = f" (and {len(differences) - 1} more)" if len(differences) > 1 else ""
    remedy = ""
    if all(difference.is_of_code for difference in differences):
        remedy = (
            "Restore the code (a run keeps a copy in source/), keep both with name=NEW, set the "
            "run aside with overwrite=true, or mix the two on record with adopt=true."
        )
    return AnotherRunError(folder, f"{differences[0]}{more}", remedy)


def _follow_story(plan: Resumption, difference: Difference, consent: Consent) -> None:
    """Nothing saw a prompt before its shot, so only the shots of changed prompts must go."""
    folder, story, before = plan.saved.folder, plan.saved.story, None
    with suppress(MemreelError):
        before = read_story(folder, with_gold=False)
    if before is None or before.text_hash != difference.before:
        raise _refusal(folder, [difference])
    count = SavedShots.read(folder, before).count
    plan.stale = [i for i in range(count) if before.prompts[i : i + 1] != story.prompts[i : i + 1]]
    if plan.stale and not consent.overwrite:
        remedy = (
            f"overwrite=true sets aside {counted(len(plan.stale), 'shot')} from shot "
            f"{plan.stale[0]} on, and keeps those that the edit misses; name=NEW keeps both."
        )
        raise AnotherRunError(folder, str(difference), remedy)
    plan.saved = SavedShots.read(folder, story, plan.stale)
    plan.notes.append(f"the story changed, in {counted(len(plan.stale), 'saved shot')}")


def _note_upgrade(plan: Resumption, wanted: Manifest) -> None:
    before, now = plan.manifest.behaviours or {}, wanted.behaviours or {}
    if not plan.shots_to_make():
        return
    for part in sorted(before.keys() | now.keys()) if plan.saved.count else ():
        if before.get(part, []) != now.get(part, []):
            news = "; ".join(now.get(part, [])[len(before.get(part, [])) :]) or "an older Memreel"
            _record_change(plan, f"another Memreel changed the {part}: {news}")
    _update(plan, behaviours=now)


def _record_change(plan: Resumption, what: str) -> None:
    shot = min([*plan.shots_to_make(), plan.saved.count])
    _update(plan, changes=[*plan.manifest.changes, Change(shot=shot, what=what)])
    plan.notes.append(f"from shot {shot} on, {what}")


def _update(plan: Resumption, **fields: object) -> None:
    plan.manifest = plan.manifest.model_copy(update=fields)
