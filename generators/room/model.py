"""`generator=room`: a world model that forgets whatever it is not shown."""

import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from generators.room import decor
from testbed import Camera, MemreelError, ReferenceImage, Rendering, WorldModel
from testbed.camera import Floats
from testbed.contracts import TRUE_POSES

Pixels = NDArray[np.uint8]
#: Opposite corners. The six closed paths start at the origin, and stay inside.
_LOW, _HIGH = np.array([-3.5, -2.2, -3.5]), np.array([6.0, 1.6, 7.5])
_CLEARANCE = 0.5
_PIXELS_PER_UNIT = 48
#: For the surfaces normal to each axis: the axes along their width and their height.
_SURFACE_AXES = ((2, 1), (0, 2), (0, 1))


class Room(WorldModel):
    """A room of fixed shape, whose surfaces are known only from pictures.

    A point gets its colour from the first frame if that shows it, or else from the first
    reference that does. The rest is invented anew for each shot.
    """

    overlaps = True
    is_simulator = True

    def __init__(self, *, width: int = 320, frozen: bool = False) -> None:
        """Set the frame width. A `frozen` camera ignores the requested motion."""
        if type(width) is not int or not 32 <= width <= 2048 or width % 2:
            raise MemreelError("generator.width must be an even number from 32 to 2048.")
        self._width, self._is_frozen = width, frozen

    def generate(
        self,
        prompt: str,
        references: Sequence[ReferenceImage],
        seed: int,
        first_frame: Image.Image,
        camera: Camera,
    ) -> Rendering:
        poses = [_clamp_pose(camera.poses[0] if self._is_frozen else pose) for pose in camera.poses]
        known_views = [(first_frame, poses[0])]
        known_views += [(r.image, _clamp_pose(r.pose)) for r in references if r.pose is not None]
        height = 2 * max(1, round(self._width * first_frame.height / first_frame.width / 2))
        render_camera, surfaces = (
            camera.resized((self._width, height)),
            random_textures(f"{seed} {prompt}"),
        )
        frames = np.stack(
            [render_view(render_camera, pose, known_views, surfaces) for pose in poses]
        )
        truth = np.array(poses).round(9)
        return Rendering(frames, camera.fps, report={TRUE_POSES: truth.tolist()})


def random_textures(seed: str) -> list[Pixels]:
    """Return a texture for each surface: left, right, ceiling, floor, back and front."""
    rng, sides = random.Random(seed), ((_HIGH - _LOW) * _PIXELS_PER_UNIT).astype(int).tolist()
    makers = (decor.wall, decor.wall, decor.plaster, decor.tiles, decor.wall, decor.wall)
    sizes = [(sides[across], sides[down]) for across, down in _SURFACE_AXES for _ in range(2)]
    return [np.asarray(make(rng, size)) for make, size in zip(makers, sizes, strict=True)]


def render_view(
    camera: Camera,
    pose: Floats,
    known_views: Sequence[tuple[Image.Image, Floats]],
    surfaces: Sequence[Pixels],
) -> Pixels:
    points, surface = _cast_rays(camera, pose)
    colours, unknown = np.zeros((len(points), 3), np.uint8), np.arange(len(points))
    for picture, source_pose in known_views:
        pixels, is_seen = camera.resized(picture.size).pixels_of(points[unknown], source_pose)
        colours[unknown[is_seen]] = _sample_image(np.asarray(picture), pixels[is_seen])
        unknown = unknown[~is_seen]
    for number, texture in enumerate(surfaces):
        on_surface = unknown[surface[unknown] == number]
        coordinates = (points[on_surface] - _LOW)[:, _SURFACE_AXES[number // 2]] * _PIXELS_PER_UNIT
        colours[on_surface] = _sample_image(texture, coordinates)
    return colours.reshape(*camera.size[::-1], 3)


def _clamp_pose(pose: Floats) -> Floats:
    """Clamp a camera's position to the inside of the room."""
    pose = pose.copy()
    pose[:3, 3] = pose[:3, 3].clip(_LOW + _CLEARANCE, _HIGH - _CLEARANCE)
    return pose


def _cast_rays(camera: Camera, pose: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """Return the point that each pixel's ray hits, and the index of its surface."""
    rows, columns = np.indices(camera.size[::-1]).reshape(2, -1) + 0.5
    homogeneous = np.stack([columns, rows, np.ones_like(rows)], axis=1)
    rays = homogeneous @ (pose[:3, :3] @ np.linalg.inv(camera.intrinsics)).T
    with np.errstate(divide="ignore"):
        distances = np.abs((np.where(rays > 0, _HIGH, _LOW) - pose[:3, 3]) / rays)
    ray_index, axis = np.arange(len(rays)), distances.argmin(axis=1)
    return pose[:3, 3] + rays * distances[ray_index, axis, None], 2 * axis + (
        rays[ray_index, axis] > 0
    )


def _sample_image(picture: Pixels, coordinates: Floats) -> Pixels:
    import cv2

    # `cv2.remap` limits each side of its map, so fold the coordinates into rows.
    row_length = 1024
    grid = np.zeros((len(coordinates) // row_length + 1, row_length, 2), np.float32)
    grid.reshape(-1, 2)[: len(coordinates)] = coordinates - 0.5
    sampled = cv2.remap(
        picture, grid[..., 0], grid[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(sampled, np.uint8).reshape(-1, 3)[: len(coordinates)]
