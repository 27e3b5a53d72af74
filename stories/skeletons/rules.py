"""What makes a skeleton impossible to compile."""

from collections import Counter
from collections.abc import Iterator, Mapping

from stories.skeletons.beats import Beat, beats
from stories.skeletons.schema import Skeleton


def errors_in(skeleton: Skeleton) -> Iterator[tuple[str, str]]:
    """Yield the place and cause of every error."""
    yield from _declaration_errors(skeleton)
    removed: set[str] = set()
    states = {eid: skeleton.first_state(eid) for eid in skeleton.entities}
    for beat in beats(skeleton):
        causes = [
            *_cast_errors(skeleton, beat, removed),
            *_flashback_errors(skeleton, beat, states),
            *_event_errors(skeleton, beat),
            *_pair_errors(skeleton, beat),
            *_idle_changes(beat, states),
        ]
        yield from ((beat.place, cause) for cause in causes)
        removed |= {event.eid for event in beat.events if event.type == "remove"}


def _unknown(skeleton: Skeleton, eid: str | None, state: str | None = None) -> Iterator[str]:
    if eid is None:
        return
    if eid not in skeleton.entities:
        yield f"unknown entity {eid}; declare it under `entities`"
    elif state is not None and state not in (skeleton.entities[eid].states or {}):
        yield f"{eid} has no state {state!r}; add it to its `states`"


def _declaration_errors(skeleton: Skeleton) -> Iterator[tuple[str, str]]:
    for eid, entity in skeleton.entities.items():
        for cause in _unknown(skeleton, eid, entity.initial_state):
            yield f"entities.{eid}", cause
    for eid, labels in skeleton.state_machines.items():
        causes = (cause for label in labels for cause in _unknown(skeleton, eid, label))
        yield from ((f"state_machines.{eid}", cause) for cause in dict.fromkeys(causes))
    for index, declared in enumerate(skeleton.lookalike_pairs):
        for eid in declared.pair:
            yield from ((f"lookalike_pairs[{index}]", cause) for cause in _unknown(skeleton, eid))
    for index, scene in enumerate(skeleton.scenes):
        place = f"scenes[{index}] (scene {scene.id})"
        if not scene.actions:
            yield place, "the scene is empty; give it an action"
        for event in scene.events:
            if not 0 <= event.at < len(scene.actions):
                yield place, f"`at: {event.at}` is out of range; its actions count from 0"


def _cast_errors(skeleton: Skeleton, beat: Beat, removed: set[str]) -> Iterator[str]:
    for item in beat.present:
        yield from _unknown(skeleton, item.eid, item.state)
        yield from _unknown(skeleton, item.confusable_with)
        yield from _unknown(skeleton, item.anchor.resolves_to if item.anchor else None)
        if item.eid in removed and not item.is_flashback:
            yield (
                f"{item.eid} was removed earlier. If this is a flashback, list it as "
                f"{{eid: {item.eid}, flashback: true}}"
            )
    for eid, uses in Counter(item.eid for item in beat.present).items():
        if uses > 1:
            yield f"{eid} is listed twice in `present`; use `count` for several"


def _flashback_errors(
    skeleton: Skeleton, beat: Beat, states: Mapping[str, str | None]
) -> Iterator[str]:
    for item in beat.present:
        is_open = item.flashback and not item.state and item.eid in states
        if is_open and states[item.eid] != skeleton.first_state(item.eid):
            yield f"{item.eid} has changed its look; give the `state` that the flashback shows"


def _event_errors(skeleton: Skeleton, beat: Beat) -> Iterator[str]:
    present = {item.eid for item in beat.present}
    for event in beat.events:
        yield from _unknown(skeleton, event.eid, event.to)
        if event.type == "state_change" and event.to is None:
            yield f"the state change of {event.eid} needs `to`"
        if event.type == "remove" and event.shown and event.eid not in present:
            yield f"{event.eid} is removed on screen but not present; add it, or `shown: false`"


def _idle_changes(beat: Beat, states: dict[str, str | None]) -> Iterator[str]:
    """Describe the changes to a state that holds already, and bring `states` up to date."""
    on_screen_now = {item.eid for item in beat.present if not item.is_flashback}
    for event in beat.events:
        if event.to and event.eid in on_screen_now:
            if event.type == "state_change" and states.get(event.eid) == event.to:
                yield (
                    f"{event.eid} changes to {event.to!r}, which is its state already. If it "
                    "should start in another, name that as its `initial_state`"
                )
            states[event.eid] = event.to


def _pair_errors(skeleton: Skeleton, beat: Beat) -> Iterator[str]:
    if beat.lookalike is None:
        return
    pair = beat.lookalike.pair
    if pair not in [declared.pair for declared in skeleton.lookalike_pairs]:
        yield f"the pair {'/'.join(pair)} is not in `lookalike_pairs` (order matters)"
    for member in beat.lookalike.members:
        if member not in pair:
            yield f"{member} is not a member of the pair {'/'.join(pair)}"
