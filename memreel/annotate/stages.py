"""The stages of annotation: detect cuts, draft, check, review and freeze."""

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

_DEFAULT_SAMPLE_SIZE = 20
#: Placeholder for an unusable reply. The check flags it for review.
_EMPTY_REPLY = {"present": [], "action": ""}


@dataclass(frozen=True)
class AnnotateRequest:
    film: Path
    out: Path
    pictures: Path | None = None
    draft: Path | None = None
    decisions: Sequence[Path] = ()
    #: None means the largest size requested so far.
    sample: int | None = None
    signed_by: Literal["person", "model"] | None = None
    axes: Sequence[Axis] = ()


@dataclass(frozen=True)
class Annotated:
    workspace: Workspace
    review: Review
    annotation: Annotation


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
        workspace = Workspace(request.film, request.out)
        history = DraftStore(workspace)
        draft = _load_or_create_draft(workspace, history, request, config, callbacks)
        if mistakes := list(mistakes_in(draft, workspace.extent)):
            message = f"In {workspace.draft_file}, {short_list(mistakes, 3)}. Correct it there."
            if request.signed_by or not all(
                is_in(s.span, workspace.extent) for s in draft.segments
            ):
                raise MemreelError(message)
            warn(message)
        history.update(draft, request.decisions)
        versions, draft = history.versions, history.versions[-1]
        opinions = _query_reviewer(workspace, draft, config["reviewer"], callbacks)
        # A draft from pictures is wrong in most segments, so review all of them.
        default_size = len(draft.segments) if request.pictures else _DEFAULT_SAMPLE_SIZE
        size = _sample_size(workspace, request.sample, default_size)
        seed = _sample_seed(workspace, versions[0])
        review = Review(versions, workspace.extent, seed, size, opinions, history.decisions)
        write_text(workspace.page, review_page(review, workspace.film_hash, workspace.clip_name))
        annotation = workspace.write_gold(draft, _build_annotation(workspace, review, request))
    if request.signed_by and review.unresolved:
        index, (reason, *_) = next(iter(review.unresolved.items()))
        raise MemreelError(
            f"Not frozen: {len(review.unresolved)} unresolved in {workspace.page}. The first is "
            f"the segment at {draft.segments[index].span[0]:g} s. {reason}"
        )
    return Annotated(workspace, review, annotation)


def _sample_seed(workspace: Workspace, first: Draft) -> str:
    """Seed the review sample from the casts, so a corrected draft in a new folder resamples."""
    casts = [(segment.span, sorted(segment.present)) for segment in first.segments]
    return workspace.film_hash if workspace.is_format_1 else hash_json([workspace.film_hash, casts])


def _sample_size(workspace: Workspace, requested: int | None, default: int) -> int:
    """Return the largest size ever requested, so a sample cannot shrink to hide a mistake."""
    previous_sizes: list[int] = workspace.results("sample")
    size = max([*previous_sizes, requested or (0 if previous_sizes else default)])
    workspace.cached("sample", size, lambda: size)
    return size


def _build_annotation(workspace: Workspace, review: Review, request: AnnotateRequest) -> Annotation:
    draft, signed_by = review.draft, None if review.unresolved else request.signed_by
    plain = sum(map(draft.is_plain, draft.segments))
    # A model can agree with a wrong draft, so its review measures nothing.
    is_measured = signed_by == "person" or (signed_by and workspace.is_format_1)
    return Annotation(
        film_sha256=workspace.film_hash,
        signed_by=signed_by,
        presence_error=review.presence_error() if is_measured else None,
        has_plain_prompts=2 * plain > len(draft.segments),
    )


def _load_or_create_draft(
    workspace: Workspace,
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
    source_hash = hash_json([draft.document(), builder.identity.essentials()])
    if workspace.draft_file.exists():
        if (drafter or request.draft) and source_hash not in workspace.results("source"):
            raise MemreelError(
                f"{workspace.draft_file} came from other pictures, settings or text. Go on without "
                "naming a source, or choose another --out."
            )
        return read_draft(workspace.draft_file)
    if source_hash not in workspace.results("source")[-1:]:
        history.clear_history()
    if drafter:
        _check_components(builder)
        with callbacks.progress(len(workspace.spans), "draft", "segment") as step:
            for span in workspace.spans:
                reply = workspace.cached(
                    "drafted",
                    [source_hash, span, len(draft.entities)],
                    partial(_draft_segment, workspace, drafter, span, draft),
                )
                _add_segment(draft, span, Drafted.model_validate(reply))
                step()
    workspace.journal("source").append({}, {"result": source_hash})
    write_json(workspace.draft_file, draft.document())
    return read_draft(workspace.draft_file)


def _check_components(builder: Builder) -> None:
    for part, _ in builder.parts:
        part.check()


def _draft_segment(workspace: Workspace, drafter: Any, span: Span, draft: Draft) -> Any:
    reply = drafter.draft(workspace.frames(span, drafter.frames), draft)
    return reply.model_dump() if reply else _EMPTY_REPLY


def _add_segment(draft: Draft, span: Span, reply: Drafted) -> None:
    for new in reply.new_entities:
        draft.add(new.name, new.kind, new.description)
    for change in reply.changes:
        if entity := draft.named(change.name):
            middle, description = round(sum(span) / 2, 3), change.description
            entity.state_changes.append(
                StateChange(seconds=middle, state_change_kind=change.kind, description=description)
            )
    # Keep names that are not in the roster, so that the check flags them.
    present = (e.id if (e := draft.named(name)) else name for name in reply.present if name.strip())
    draft.segments.append(DraftSegment(span, reply.action, tuple(dict.fromkeys(present))))


def _query_reviewer(
    workspace: Workspace, draft: Draft, config: dict[str, Any], callbacks: Callbacks
) -> dict[Span, list[str] | None]:
    """Query the reviewer model. Cached answers still count when it is no longer configured."""
    if config["url"]:
        reviewer = (builder := Builder()).build("reviewer", config)
        roster = [(e.id, e.name, e.description) for e in draft.entities.values()]
        _check_components(builder)

        def query(span: Span) -> tuple[Span, list[str] | None]:
            return span, reviewer.cast(workspace.frames(span, reviewer.frames), draft)

        with callbacks.progress(len(draft.segments), "second model", "segment") as step:
            for span in (segment.span for segment in draft.segments):
                workspace.cached(
                    "second", [builder.identity.essentials(), roster, span], partial(query, span)
                )
                step()
    return {(start, end): cast for (start, end), cast in workspace.results("second")}
