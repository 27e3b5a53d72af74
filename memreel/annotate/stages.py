"""Cut, draft, check, review and freeze."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from adapters.machine.devices import use_device
from analysis.annotation.by_server import Drafted
from analysis.annotation.checks import is_in, mistakes_in
from analysis.annotation.draft import Draft, DraftSegment, StateChange, read_draft
from analysis.annotation.page import review_page
from analysis.annotation.review import Review
from memreel.annotate.draft_store import DraftStore
from memreel.annotate.workspace import Workspace
from memreel.common.errors import MemreelError, short_list
from memreel.common.log import warn
from memreel.config.build import Builder
from memreel.config.compose import compose_file
from memreel.config.overrides import Axis
from memreel.rollouts.callbacks import Callbacks
from stories.gold import Annotation
from testbed.disk.files import hash_json, write_json, write_text
from testbed.disk.lock import FolderLock
from testbed.video.cuts import Span

_USUAL_SAMPLE = 20
#: Stands for a reply that could not be used. The check sends it to the reviewer.
_NOTHING = {"present": [], "action": ""}


@dataclass(frozen=True)
class AnnotateRequest:
    film: Path
    out: Path
    pictures: Path | None = None
    draft: Path | None = None
    decisions: Sequence[Path] = ()
    #: None is the largest that was asked for so far.
    sample: int | None = None
    signed_by: Literal["person", "model"] | None = None
    axes: Sequence[Axis] = ()


@dataclass(frozen=True)
class Annotated:
    workspace: Workspace
    review: Review
    made: Annotation


def annotate(request: AnnotateRequest, callbacks: Callbacks) -> Annotated:
    config = compose_file("annotate", request.axes)
    if not request.film.is_file():
        raise MemreelError(f"{request.film} is not a file. Give the film.")
    sources = [request.draft, request.pictures, config["drafter"]["url"]]
    if sum(map(bool, sources)) > 1 or not (any(sources) or (request.out / "draft.json").exists()):
        raise MemreelError("Give one source of the draft: --pictures, --draft or drafter.url=URL.")
    if request.sample is not None and request.sample < 1:
        raise MemreelError("--sample must be 1 or more, since it measures the error.")
    use_device(str(config["device"]))
    with FolderLock(request.out):
        space = Workspace(request.film, request.out)
        history = DraftStore(space)
        draft = _draft(space, history, request, config, callbacks)
        if mistakes := list(mistakes_in(draft, space.extent)):
            message = f"In {space.draft_file}, {short_list(mistakes, 3)}. Correct it there."
            if request.signed_by or not all(is_in(s.span, space.extent) for s in draft.segments):
                raise MemreelError(message)
            warn(message)
        history.update(draft, request.decisions)
        versions, draft = history.versions, history.versions[-1]
        second = _second_opinions(space, draft, config["reviewer"], callbacks)
        # A draft from pictures is wrong in most segments, so a sample would mend too few.
        usual = len(draft.segments) if request.pictures else _USUAL_SAMPLE
        size = _sample_size(space, request.sample, usual)
        seed = _seed(space, versions[0])
        review = Review(versions, space.extent, seed, size, second, history.decisions)
        write_text(space.page, review_page(review, space.digest, space.clip_name))
        made = space.write_gold(draft, _annotation(space, review, request))
    if request.signed_by and review.unresolved:
        at, (why, *_) = next(iter(review.unresolved.items()))
        raise MemreelError(
            f"Not frozen: {len(review.unresolved)} unresolved in {space.page}. The first is the "
            f"segment at {draft.segments[at].span[0]:g} s. {why}"
        )
    return Annotated(space, review, made)


def _seed(space: Workspace, first: Draft) -> str:
    """Tie the sample to the casts, so that a corrected draft gets a new one in a new folder."""
    casts = [(segment.span, sorted(segment.present)) for segment in first.segments]
    return space.digest if space.predates_versions else hash_json([space.digest, casts])


def _sample_size(space: Workspace, asked: int | None, usual: int) -> int:
    """Return the largest size asked for, so that no sample is cut short before a mistake."""
    before: list[int] = space.results("sample")
    size = max([*before, asked or (0 if before else usual)])
    space.once("sample", size, lambda: size)
    return size


def _annotation(space: Workspace, review: Review, request: AnnotateRequest) -> Annotation:
    draft, signed_by = review.draft, None if review.unresolved else request.signed_by
    plain = sum(map(draft.is_plain, draft.segments))
    # A model can agree with a wrong draft, so its review measures nothing.
    is_measured = signed_by == "person" or (signed_by and space.predates_versions)
    return Annotation(
        film_sha256=space.digest,
        signed_by=signed_by,
        presence_error=review.presence_error() if is_measured else None,
        has_plain_prompts=2 * plain > len(draft.segments),
    )


def _draft(
    space: Workspace,
    history: DraftStore,
    request: AnnotateRequest,
    config: dict[str, Any],
    callbacks: Callbacks,
) -> Draft:
    """Draft the film, or read `draft.json` with whatever a user has corrected in it."""
    builder, drafter, draft = Builder(), None, Draft()
    if request.draft:
        draft = read_draft(request.draft)
    elif request.pictures:
        drafter = builder.build("pictures", config["pictures"], folder=str(request.pictures))
    elif config["drafter"]["url"]:
        drafter = builder.build("drafter", config["drafter"])
    source = hash_json([draft.document(), builder.identity.essentials()])
    if space.draft_file.exists():
        if (drafter or request.draft) and source not in space.results("source"):
            raise MemreelError(
                f"{space.draft_file} came from other pictures, settings or text. Go on without "
                "naming a source, or choose another --out."
            )
        return read_draft(space.draft_file)
    if source not in space.results("source")[-1:]:
        history.forget_draft()
    if drafter:
        _ready(builder)
        with callbacks.progress(len(space.spans), "draft", "segment") as step:
            for span in space.spans:
                said = space.once(
                    "drafted",
                    [source, span, len(draft.entities)],
                    partial(_drafted, space, drafter, span, draft),
                )
                _add(draft, span, Drafted.model_validate(said))
                step()
    space.journal("source").append({}, {"result": source})
    write_json(space.draft_file, draft.document())
    return read_draft(space.draft_file)


def _ready(builder: Builder) -> None:
    for part, _ in builder.parts:
        part.check()


def _drafted(space: Workspace, drafter: Any, span: Span, so_far: Draft) -> Any:
    said = drafter.draft(space.frames(span, drafter.frames), so_far)
    return said.model_dump() if said else _NOTHING


def _add(draft: Draft, span: Span, said: Drafted) -> None:
    for new in said.new_entities:
        draft.add(new.name, new.kind, new.description)
    for change in said.changes:
        if entity := draft.named(change.name):
            middle, what = round(sum(span) / 2, 3), change.description
            entity.state_changes.append(
                StateChange(seconds=middle, state_change_kind=change.kind, description=what)
            )
    # A name that is not in the roster stays, for the check to find.
    present = (e.id if (e := draft.named(name)) else name for name in said.present if name.strip())
    draft.segments.append(DraftSegment(span, said.action, tuple(dict.fromkeys(present))))


def _second_opinions(
    space: Workspace, draft: Draft, node: dict[str, Any], callbacks: Callbacks
) -> dict[Span, list[str] | None]:
    """Ask the second model. Earlier answers hold too, so that leaving it out drops no doubt."""
    if node["url"]:
        reviewer = (builder := Builder()).build("reviewer", node)
        roster = [(e.id, e.name, e.description) for e in draft.entities.values()]
        _ready(builder)

        def opinion(span: Span) -> tuple[Span, list[str] | None]:
            return span, reviewer.cast(space.frames(span, reviewer.frames), draft)

        with callbacks.progress(len(draft.segments), "second model", "segment") as step:
            for span in (segment.span for segment in draft.segments):
                space.once(
                    "second", [builder.identity.essentials(), roster, span], partial(opinion, span)
                )
                step()
    return {(start, end): cast for (start, end), cast in space.results("second")}
