"""Stories made of a first frame, a prompt and a camera's path."""

import math
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from memreel.common.command import user_path
from memreel.common.errors import MemreelError
from memreel.common.user_files import validated
from stories.camera.paths import PATHS, closed_path
from stories.camera.poses import MAX_POSES, Floats, check_pose_convention, read_trajectory
from stories.camera.route import Route
from stories.camera.words import in_words
from stories.gold import AnyCase
from stories.readers.given_pictures import hash_picture, picture_files
from stories.story import Prompt, Story, segment_id

_DEFAULT_SECONDS = 60.0
_Positive = Annotated[float, Field(gt=0, le=100_000)]


class _CameraStory(AnyCase):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    #: A picture, or a folder of them.
    first_frame: str = Field(min_length=1)
    prompt: str = Field(min_length=1)
    #: One of `PATHS`, `all`, or a file of poses.
    path: str = Field(min_length=1)
    seconds: _Positive | None = None
    fps: float = Field(default=16, gt=0, le=1000)
    shot_seconds: _Positive = 5
    laps: int = Field(default=1, ge=1, le=1000)
    #: Horizontal, in degrees.
    field_of_view: float = Field(default=70, gt=1, lt=179)


def read_camera_stories(path: Path, document: Any) -> list[Story]:
    """Read a story for each picture and path. Several are named as WorldAtlas names them."""
    spec = validated(_CameraStory, document, path)
    source = user_path(spec.first_frame, path.parent)
    stills = picture_files(source, "*") if source.is_dir() else [source]
    if not stills:
        raise MemreelError(f"{path}: {source} holds no pictures. Correct first_frame.")
    names = list(PATHS) if spec.path.lower() == "all" else [spec.path]
    hashes, stories = {still: hash_picture(still) for still in stills}, []
    for name in names:
        poses, fps = _load_poses(name, spec, path)
        shots = math.ceil(round((len(poses) - 1) / (fps * spec.shot_seconds), 6))
        focal = round(0.5 / math.tan(math.radians(spec.field_of_view) / 2), 9), None
        for still, picture_hash in hashes.items():
            route_fields = {
                "picture": picture_hash,
                "first_frame": still,
                "focal": focal,
                "fps": fps,
            }
            route = Route.through(poses, shots, **route_fields)
            is_single = len(names) == 1 and not source.is_dir()
            story_id = path.stem if is_single else f"memory-{Path(name).stem}-{still.stem}"
            stories.append(Story(story_id, _build_prompts(spec.prompt, route), route=route))
    return stories


def _load_poses(name: str, spec: _CameraStory, path: Path) -> tuple[Floats, float]:
    """Return a path's poses, and their frame rate."""
    if (path_name := name.lower()) in PATHS:
        frames = round((spec.seconds or _DEFAULT_SECONDS) * spec.fps) + 1
        if not (steps := len(PATHS[path_name]) * spec.laps) < frames <= MAX_POSES:
            raise MemreelError(
                f"{path}: {path_name} needs {steps + 1} to {MAX_POSES:,} frames, "
                f"and has {frames:,}. Change seconds or fps."
            )
        return closed_path(path_name, frames, spec.laps), spec.fps
    if not (file := user_path(name, path.parent)).is_file():
        raise MemreelError(
            f"{path}: there is no path {name!r}. Use {', '.join(PATHS)}, all, or a file of poses."
        )
    poses = read_trajectory(file).every_frame()
    check_pose_convention(file)
    if len(poses) < 2 or spec.laps > 1:
        raise MemreelError(f"{path}: a file of poses needs at least two poses, and laps must be 1.")
    return poses, (len(poses) - 1) / spec.seconds if spec.seconds else spec.fps


def _build_prompts(text: str, route: Route) -> tuple[Prompt, ...]:
    return tuple(
        Prompt(segment_id(shot), f"{text} {in_words(route.poses_of(shot))}", route.seconds_of(shot))
        for shot in range(len(route.ends))
    )
