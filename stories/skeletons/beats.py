"""A skeleton's scenes, flattened to one beat per segment."""

from collections.abc import Iterator
from dataclasses import dataclass

from stories.skeletons.schema import Event, PairOnScreen, Presence, Skeleton
from stories.story import segment_id


@dataclass(frozen=True)
class Beat:
    """One action, with what it inherits from its scene."""

    index: int
    place: str
    scene_id: str
    opens_scene: bool
    action: str
    present: list[Presence]
    events: list[Event]
    lookalike: PairOnScreen | None
    start: float | None
    duration: float


def beats(skeleton: Skeleton) -> Iterator[Beat]:
    index = 0
    for scene_index, scene in enumerate(skeleton.scenes):
        for position, action in enumerate(scene.actions):
            own_pair = "lookalike_present" in action.model_fields_set
            yield Beat(
                index=index,
                place=f"scenes[{scene_index}].actions[{position}] "
                f"(scene {scene.id}, {segment_id(index)})",
                scene_id=scene.id,
                opens_scene=position == 0,
                action=action.action,
                present=scene.present if action.present is None else action.present,
                events=[event for event in scene.events if event.at == position] + action.events,
                lookalike=action.lookalike_present if own_pair else scene.lookalike_present,
                start=action.start,
                duration=action.duration or skeleton.segment_sec,
            )
            index += 1
