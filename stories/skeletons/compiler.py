"""Derive gold from a skeleton, as VMem-Bench does."""

from collections.abc import Mapping

from memreel.common.errors import MemreelError
from stories.gold import (
    LOOKALIKE_ABSENT,
    ActivePair,
    CastEntry,
    Entity,
    Forbidden,
    Gold,
    Op,
    Params,
    Segment,
    State,
)
from stories.names import is_named
from stories.skeletons.schema import Beat, Presence, Skeleton, beats, errors_in
from stories.skeletons.stresses import coverage_warnings, probe_tags, summary
from stories.story import segment_id


def compile_skeleton(skeleton: Skeleton, source: object = "skeleton") -> Gold:
    if error := next(errors_in(skeleton), None):
        place, cause = error
        raise MemreelError(f"{source}: {place}: {cause}.")
    timeline = _Timeline(skeleton)
    gold = Gold(
        story_id=skeleton.story_id,
        title=skeleton.title,
        premise=skeleton.premise,
        built_from=f"gt_source/{skeleton.story_id}.json",
        machine_drafted=skeleton.machine_drafted or None,
        write_looks=None if skeleton.write_looks else False,
        params=timeline.params,
        entities=timeline.entities,
        state_machines=skeleton.state_machines,
        lookalike_pairs=[pair.model_dump(exclude_unset=True) for pair in skeleton.lookalike_pairs],
        segments=[timeline.advance(beat) for beat in beats(skeleton)],
    )
    totals = summary(gold, len(skeleton.scenes), len(timeline.removed), skeleton)
    warnings = [*coverage_warnings(totals), *timeline.warnings]
    return gold.model_copy(update={"summary": totals, "warnings": warnings})


def _compile_entity(skeleton: Skeleton, eid: str) -> Entity:
    declared = skeleton.entities[eid]
    if not declared.states:
        return Entity(name=declared.name, kind=declared.kind, appearance=declared.appearance)
    return Entity(
        name=declared.name,
        kind=declared.kind,
        states=declared.states,
        initial_state=skeleton.first_state(eid),
    )


class _Timeline:
    """Tracks each entity's state, last appearance and removal from beat to beat."""

    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton = skeleton
        self.params = Params(
            segment_sec=skeleton.segment_sec,
            gap_long_threshold=skeleton.gap_long_threshold,
            avoidance_probe_window=skeleton.avoidance_probe_window,
        )
        self.entities = {eid: _compile_entity(skeleton, eid) for eid in skeleton.entities}
        self.state = {eid: entity.initial_state for eid, entity in self.entities.items()}
        self.last_seen: dict[str, int] = {}
        self.removed: dict[str, tuple[int, str]] = {}
        self.warnings: list[str] = []

    def advance(self, beat: Beat) -> Segment:
        cast = [self._cast_entry(beat, item) for item in beat.present]
        pair = self._active_pair(beat)
        # A removed entity can be present only in a flashback, where it is not forbidden.
        present = {item.eid for item in beat.present}
        absent = {eid: removal for eid, removal in self.removed.items() if eid not in present}
        forbidden = self._forbidden(beat, absent, pair)
        window = self.params.avoidance_probe_window
        after_removal = any(beat.index - removed_at <= window for removed_at, _ in absent.values())
        tags = probe_tags(cast, forbidden, pair is not None, after_removal, self.params)

        self.last_seen |= {item.eid: beat.index for item in beat.present}
        for event in beat.events:
            if event.type == "remove":
                self.removed.setdefault(event.eid, (beat.index, event.reason))
        return Segment(
            segment_id=segment_id(beat.index),
            scene_id=beat.scene_id,
            duration_sec=beat.duration,
            start_sec=beat.start,
            transition="cut" if beat.opens_scene else "continue",
            cut=None if beat.cut else False,
            action=beat.action,
            memory_probes=sorted(tags),
            cast=cast,
            forbidden=forbidden,
            lookalike_active=[pair] if pair else None,
        )

    def _cast_entry(self, beat: Beat, item: Presence) -> CastEntry:
        entity = self.entities[item.eid]
        seen = self.last_seen.get(item.eid)
        gap = None if seen is None else beat.index - seen - 1
        op, label = self._operation(beat, item, gap)
        state = None
        if label is not None:
            flashback = True if item.state else None
            state = State(label=label, appearance=entity.looks[label], flashback=flashback)
        if op == "transform":
            self.state[item.eid] = label
        if item.anchor and item.anchor.type == "temporal" and is_named(entity.name, beat.action):
            self.warnings.append(
                f"{segment_id(beat.index)}: {item.eid} has a temporal anchor but is named"
            )
        return CastEntry(
            eid=item.eid,
            op=op,
            state=state,
            gap=gap,
            last_seen=None if seen is None else segment_id(seen),
            confusable_with=item.confusable_with,
            count=item.count,
            anchor=item.anchor,
            flashback=True if item.flashback and state is None else None,
        )

    def _operation(self, beat: Beat, item: Presence, gap: int | None) -> tuple[Op, str | None]:
        """Return the entry's op, and the state that it shows, by the first rule that fits."""
        changes = [
            event.to
            for event in beat.events
            if event.eid == item.eid and event.to and (event.type == "state_change" or event.shown)
        ]
        if changes and not item.is_flashback:
            return "transform", changes[-1]
        if gap is None:
            # The benchmark ignores `state` here, unless it is a flashback or a removed entity.
            return "introduce", item.state if item.flashback or item.eid in self.removed else None
        recall: Op = "recall_after_gap" if gap >= self.params.gap_long_threshold else "recall"
        if item.is_flashback:
            return recall, item.state
        if self.state[item.eid] != self.entities[item.eid].initial_state:
            return "persist", self.state[item.eid]
        return recall, None

    def _active_pair(self, beat: Beat) -> ActivePair | None:
        if beat.lookalike is None:
            return None
        pair = beat.lookalike.pair
        features = next(p.features for p in self.skeleton.lookalike_pairs if p.pair == pair)
        return ActivePair(pair=pair, features=features, present_members=beat.lookalike.members)

    def _forbidden(
        self, beat: Beat, absent: Mapping[str, tuple[int, str]], active: ActivePair | None
    ) -> list[Forbidden]:
        forbidden = [
            Forbidden(
                eid=eid,
                reason=reason,
                grounded_by=segment_id(removed_at),
                reference_indirect=True if is_named(self.entities[eid].name, beat.action) else None,
            )
            for eid, (removed_at, reason) in absent.items()
        ]
        if active:
            grounded_by = f"lookalike:{'/'.join(active.pair)}"
            forbidden += [
                Forbidden(eid=eid, reason=LOOKALIKE_ABSENT, grounded_by=grounded_by)
                for eid in active.pair
                if eid not in active.present_members
            ]
        return forbidden
