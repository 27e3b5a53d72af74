"""Write prompts from gold: the action, with each new look in brackets after its name."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from memreel.common.errors import MemreelError
from stories.gold import Gold, Segment
from stories.names import Span, is_free, mentions, name_key, normalized
from stories.story import Prompt, Story

Stripping = Literal["returns", "changes", "all"]


def inserted_looks(gold: Gold, segment: Segment) -> dict[str, str]:
    """Return the looks that are written into this segment's prompt, by entity id."""
    if gold.write_looks is False:
        return {}
    forbidden = {ban.eid for ban in segment.forbidden}
    return {
        entry.eid: entry.state.appearance if entry.state else gold.entities[entry.eid].first_look
        for entry in segment.cast
        if entry.op in ("introduce", "transform") and entry.eid not in forbidden
    }


def name_spans(text: str, names: Mapping[str, str]) -> dict[str, Span]:
    """Find each name's first span in the text. Longer names take precedence."""
    spans: dict[str, Span] = {}
    for eid in sorted(names, key=lambda eid: -len(normalized(names[eid]))):
        free = (span for span in mentions(names[eid], text) if is_free(span, [*spans.values()]))
        if span := next(free, None):
            spans[eid] = span
    return spans


def _bracket(look: str) -> str:
    return f"（{look.strip().rstrip('.。')}）"


def write_prompt(gold: Gold, segment: Segment) -> tuple[str, list[str]]:
    """Return the prompt, and the ids whose look had no name to attach to."""
    looks = inserted_looks(gold, segment)
    spans = name_spans(segment.action, {eid: gold.entities[eid].name for eid in looks})
    text = segment.action
    for eid, (_, end) in sorted(spans.items(), key=lambda item: item[1], reverse=True):
        text = text[:end] + _bracket(looks[eid]) + text[end:]
    return text, [eid for eid in looks if eid not in spans]


def story_from_gold(gold: Gold) -> Story:
    prompts = (
        Prompt(
            s.segment_id,
            write_prompt(gold, s)[0],
            s.duration_sec,
            s.start_sec,
            cut=s.cut is not False,
        )
        for s in gold.segments
    )
    return Story(gold.story_id, tuple(prompts), gold, gold.title)


def prompt_stream(gold: Gold) -> dict[str, Any]:
    """Return the benchmark's `sut_prompts` document."""
    written = [(segment, write_prompt(gold, segment)[0]) for segment in gold.segments]
    return {
        "story_id": gold.story_id,
        "title": gold.title,
        "register": "name_anchored",
        "generated_from": f"gt/{gold.story_id}.json",
        "note": "Prompts only, in order. The gold stays hidden from the system under test.",
        "n_segments": len(written),
        "segments": [
            {
                "segment_id": segment.segment_id,
                "duration_sec": segment.duration_sec,
                "transition": segment.transition,
                "prompt": text,
            }
            | ({} if segment.start_sec is None else {"start_sec": segment.start_sec})
            | ({} if segment.cut is None else {"cut": segment.cut})
            for segment, text in written
        ],
        "warnings": looks_left_out(gold),
    }


def looks_left_out(gold: Gold) -> list[str]:
    return [
        f"{segment.segment_id}: {eid} is not named in the action, so its look is left out"
        for segment in gold.segments
        for eid in write_prompt(gold, segment)[1]
    ]


def strip_looks(story: Story, which: Stripping) -> Story:
    """Delete looks from prompts: of long-gap character returns, of every change, or all."""
    gold = story.gold
    if gold is None:
        raise MemreelError(f"strip_looks needs gold, and story {story.id} has none.")
    if gold.write_looks is False:
        raise MemreelError(
            f"The looks in {story.id} are part of its prose, and cannot be stripped."
        )
    prompts = []
    for prompt, segment in zip(story.prompts, gold.segments, strict=True):
        looks, text = inserted_looks(gold, segment), prompt.text
        for entry in segment.cast:
            entity = gold.entities[entry.eid]
            long_gap = (entry.gap or 0) >= gold.params.gap_long_threshold
            should_strip = {
                "returns": long_gap and entity.kind == "character",
                "changes": entry.op == "transform",
                "all": True,
            }[which]
            if should_strip and entry.eid in looks:
                text = _remove_look(_bracket(looks[entry.eid]), entity.name, text)
        prompts.append(replace(prompt, text=text))
    return replace(story, prompts=tuple(prompts))


def _remove_look(look: str, name: str, text: str) -> str:
    # Published and stored prompts may have a look inside a word, where `mentions` finds no name.
    for match in re.finditer(re.escape(look), text):
        if name_key(text[: match.start()]).endswith(name_key(name)):
            return text[: match.start()] + text[match.end() :]
    return text
