"""Render a room with exact poses and depth, as three imaginary video models would.

The camera walks, turns away and turns back. `remembers` finds the room as it was, `changes` finds
another, and `never_returns` keeps turning. With a film, that film's frames hang on the walls.
Both suites' layouts are written: `loop/MODEL`, and `data` with `output/MODEL`.
"""

import shutil

import numpy as np
import openpyxl
from PIL import Image, ImageDraw

from testbed.video.encode import write_clip

WIDTH, HEIGHT, FRAMES, FPS = 320, 180, 49, 4
CAMERA = np.array([[220, 0, WIDTH / 2], [0, 220, HEIGHT / 2], [0, 0, 1.0]])
MODELS = ("remembers", "changes", "never_returns")


def wallpaper(random, film):
    if film:
        return np.asarray(film.frames([random.uniform(0.05, 0.8) * film.duration])[0])
    image = Image.new("RGB", (384, 216), tuple(random.integers(90, 230, 3)))
    for _ in range(70):
        (x, y), (across, down) = random.uniform(0, (370, 200)), random.uniform(8, 45, 2)
        draw = random.choice([ImageDraw.Draw(image).ellipse, ImageDraw.Draw(image).rectangle])
        draw((x, y, x + across, y + down), tuple(random.integers(0, 256, 3)))
    return np.asarray(image)


def box(random, film, low, high):
    """Opposite corners, and a picture for each of six sides."""
    return np.array([low, high], float), [wallpaper(random, film) for _ in range(6)]


def furnished(random, film, far_wall, crate_at):
    walls = box(random, film, (-3, -1.7, -3), (3, 1.3, far_wall))
    return [walls, box(random, film, (crate_at, 0.3, 1.5), (crate_at + 0.9, 1.3, 2))]


def pose_at(progress, drift):
    """A metre to the right and half a turn round at progress 1."""
    yaw, pose = np.radians(170) * progress, np.eye(4)
    pose[::2, ::2] = [[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]]
    pose[:3, 3] = (progress, 0, drift)
    return pose


def photograph(boxes, pose):
    """Cast a ray through each pixel. The first box is seen from inside."""
    rows, columns = np.indices((HEIGHT, WIDTH))
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(CAMERA).T @ pose[:3, :3].T
    colour, depth = np.zeros((HEIGHT, WIDTH, 3), np.uint8), np.full((HEIGHT, WIDTH), np.inf)
    for corners, pictures in boxes:
        for side, picture in enumerate(pictures):
            axis, end = divmod(side, 2)
            distance = (corners[end, axis] - pose[axis, 3]) / (rays[..., axis] + 1e-12)
            where = (pose[:3, 3] + distance[..., None] * rays - corners[0]) / np.ptp(
                corners, axis=0
            )
            u, v = (where[..., other] for other in ((2, 1), (0, 2), (0, 1))[axis])
            hit = (distance > 0) & (distance < depth) & (u >= 0) & (u <= 1) & (v >= 0) & (v <= 1)
            height, width = np.subtract(picture.shape[:2], 1)
            colour[hit] = picture[(v[hit] * height).astype(int), (u[hit] * width).astype(int)]
            depth[hit] = distance[hit]
    return colour, depth.astype(np.float32)


def shoot(model, before, after):
    times = np.linspace(0, 1, FRAMES)
    progress = times if model == "never_returns" else 1 - np.abs(1 - 2 * times)
    # The way back lies a step beside the way out, as a real walk's would.
    poses = np.array([pose_at(p, -0.1 * t) for p, t in zip(progress, times, strict=True)])
    rooms = [after if model == "changes" and time > 0.5 else before for time in times]
    frames, depths = map(np.array, zip(*map(photograph, rooms, poses), strict=True))
    return frames, poses, depths


def out_of_view(poses, point):
    """The frames in which a point leaves the picture, and comes back."""
    x, _, z, _ = (np.linalg.inv(poses) @ point).T
    hidden = np.flatnonzero(CAMERA[0, 0] * np.abs(x) > z * WIDTH / 2)
    return int(hidden[0]), int(hidden[-1]) + 1


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)


def render(out, film=None, rooms=3):
    workbook = openpyxl.Workbook()
    workbook.active.append(["video_folder", "exits", "re-enter"])
    for number in range(1, rooms + 1):
        name, random = f"Room{number}_{number:03d}", np.random.default_rng(number)
        before, after = furnished(random, film, 3.5, -1.5), furnished(random, film, 2.3, 0.4)
        for model in MODELS:
            frames, poses, depths = shoot(model, before, after)
            video = out / "loop" / model / f"{name}.mp4"
            write_clip(video, frames, FPS)
            for part, array in (
                ("poses_c2w", poses),
                ("intrinsics", CAMERA),
                ("depth_metric", depths),
            ):
                save(video.with_name(f"{name}_vipe_ann") / f"{part}.npy", array)
            save(out / "output" / model / "Synthetic" / name / "poses.npy", poses)
            shutil.copyfile(video, out / "output" / model / "Synthetic" / name / "video.mp4")
            if model == "remembers":
                workbook.active.append([name, *out_of_view(poses, (0, 0, 3.5, 1))])
                reference = out / "data" / "Synthetic_processed" / f"Room{number}" / name
                save(reference / str(number) / "poses.npy", poses)
                (reference / f"RGB{number}").mkdir(exist_ok=True)
                for index, frame in enumerate(frames):
                    Image.fromarray(frame).save(reference / f"RGB{number}" / f"{index:04d}.jpg")
    workbook.save(out / "data" / "Synthetic_processed" / "Synthetic_ExitReenter.xlsx")
