"""MemoBench's clips as stories. Its workbooks of phase boundaries are gold, and are not opened."""

import math
import re
from dataclasses import replace
from pathlib import Path

from memreel.common.errors import MemreelError, pluralise, short_list
from memreel.common.log import warn
from memreel.common.sheets import Row, read_sheet
from stories.camera.poses import camera_matrices, read_array, read_trajectory
from stories.camera.route import Route
from stories.readers.given_pictures import hash_picture
from stories.story import Prompt, Story, segment_id

SPLITS = ("synthetic", "real")
FOLDERS = {"synthetic": "Synthetic_processed", "real": "Real_Raw"}
_PICTURE_COLUMNS = {"synthetic": "exr_path", "real": "full_image_path"}
#: The benchmark prescribes no rate. Its VQA plays frames at this one.
_FPS = 16
#: Enough for the object to leave in one shot, and come back in a later one.
_MIN_SHOTS = 4
_MAX_FRAMES_PER_SHOT = 80


def child(folder: Path, *names: str) -> Path:
    """Return the first existing child, ignoring case. If none exists, use the first name."""
    present = {path.name.lower(): path for path in folder.glob("*")}
    options = (present.get(name.lower(), folder / name) for name in names)
    return next((path for path in options if path.exists()), folder / names[0])


def clip_id(text: str) -> str:
    """Restore an id such as `007`, which spreadsheets turn into 7 or 7.0."""
    number = re.fullmatch(r"(\d+)(?:[.,]0*)?", text)
    return f"{int(number[1]):03d}" if number else text


def metadata_file(data: Path, split: str) -> Path:
    return child(child(data, "sam3_metadata"), f"{split}_metadata.csv")


def metadata_files(data: Path) -> list[Path]:
    """Return the metadata files of the splits that the folder holds."""
    files = (metadata_file(data, s) for s in SPLITS if child(data, FOLDERS[s]).is_dir())
    return [path for path in files if path.is_file()]


def camera_files(clip_dir: Path) -> tuple[Path, Path]:
    """Return the files of a clip's poses and of its intrinsics."""
    if clip_dir.name.isdigit():
        return (archive := clip_dir / "raw" / f"{clip_dir.name}_mapanything.npz"), archive
    number = int(clip_dir.name.rpartition("_")[2])
    poses = child(clip_dir, f"{number}/poses.npy", "poses.npy", f"camera_full{number}.csv")
    return poses, clip_dir / str(number) / "intrinsics.npy"


def read_clips(path: Path, split: str) -> list[Story]:
    data, column = path.absolute().parents[1], _PICTURE_COLUMNS[split]
    stories, missing = [], []
    for row in read_sheet(path, ("video_id", column, "prompt")):
        if not (number := clip_id(row.text("video_id"))).isdigit():
            raise row.mistake(f"video_id must be a whole number, not {number!r}")
        scene = row.text("scene") if split == "synthetic" else ""
        name = f"{scene}_{number}" if scene else number
        picture = data / row.text(column).replace("\\", "/").removeprefix("data/")
        if picture.is_file():
            output_path = Path(split.title(), scene, name).as_posix()
            stories.append(
                _read_clip(row, child(data, FOLDERS[split]) / scene / name, picture, output_path)
            )
        else:
            missing.append(name)
    if missing:
        clips = pluralise(len(missing), "clip")
        warn(f"{data} lacks the first frame of {clips}, left out: {short_list(missing, 3)}.")
    return stories


def _read_clip(row: Row, clip_dir: Path, picture: Path, output_path: str) -> Story:
    pose_file, intrinsics_file = camera_files(clip_dir)
    if not pose_file.is_file():
        raise MemreelError(f"{pose_file} is missing. Copy it from MemoBench's data.")
    if len(poses := read_trajectory(pose_file).every_frame()) < 2:
        raise MemreelError(f"{pose_file} holds one pose. Copy it again.")
    shots = max(_MIN_SHOTS, math.ceil((len(poses) - 1) / _MAX_FRAMES_PER_SHOT))
    route_fields = {
        "picture": hash_picture(picture),
        "first_frame": picture,
        "memobench": output_path,
    }
    route = Route.through(
        poses,
        shots,
        focal=_read_focal_lengths(intrinsics_file, pose_file),
        fps=_FPS,
        **route_fields,
    )
    return _story_from_route(route, clip_dir.name, row.text("prompt"))


def _read_focal_lengths(intrinsics_file: Path, pose_file: Path) -> tuple[float, float]:
    """Return focal lengths as fractions of the image size, inferred from the principal point."""
    if pose_file.suffix.lower() == ".csv" and not intrinsics_file.is_file():
        names = ("fx", "fy", "cx", "cy")
        fx, fy, cx, cy = map(read_sheet(pose_file, names)[0].number, names)
    else:
        values = read_array(intrinsics_file, ("intrinsic",))
        (fx, _, cx), (_, fy, cy), _ = camera_matrices(values, intrinsics_file)[0].tolist()
    if min(fx, fy, cx, cy) <= 0:
        raise MemreelError(f"{intrinsics_file} holds no usable intrinsics. Copy it again.")
    return round(fx / (2 * cx), 9), round(fy / (2 * cy), 9)


def _story_from_route(route: Route, name: str, text: str) -> Story:
    shots = range(len(route.ends))
    prompts = tuple(Prompt(segment_id(shot), text, route.seconds_of(shot)) for shot in shots)
    return Story(name, prompts, route=route)


def as_single_shot(story: Story) -> Story:
    """Merge a MemoBench clip into one shot for a text-only model, since it has only one prompt."""
    if not (story.route and story.route.memobench):
        return story
    route = replace(story.route, ends=story.route.ends[-1:])
    return _story_from_route(route, story.id, story.prompts[0].text)
