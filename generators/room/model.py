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
_PIXELS_A_UNIT = 48
#: For the surfaces across each axis: the axes along their width and their height.
_ALONG = ((2, 1), (0, 2), (0, 1))


class Room(WorldModel):
    """A room of fixed shape, whose surfaces are known only from pictures.

    A point gets its colour from the first frame if that shows it, or else from the first
    reference that does. The rest is invented anew for each shot.
    """

    overlaps = True
    is_simulator = True

    def __init__(self, *, width: int = 320, frozen: bool = False) -> None:
        """Set the frames' width. A `frozen` camera stays where it is, whatever it is asked."""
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
        poses = [_inside(camera.poses[0] if self._is_frozen else pose) for pose in camera.poses]
        shown = [(first_frame, poses[0])]
        shown += [(r.image, _inside(r.pose)) for r in references if r.pose is not None]
        height = 2 * max(1, round(self._width * first_frame.height / first_frame.width / 2))
        lens, surfaces = camera.resized((self._width, height)), invented(f"{seed} {prompt}")
        frames = np.stack([view(lens, pose, shown, surfaces) for pose in poses])
        truth = np.array(poses).round(9)
        return Rendering(frames, camera.fps, report={TRUE_POSES: truth.tolist()})


def invented(seed: str) -> list[Pixels]:
    """Return a picture for each surface: left, right, ceiling, floor, back and front."""
    roll, sides = random.Random(seed), ((_HIGH - _LOW) * _PIXELS_A_UNIT).astype(int).tolist()
    makers = (decor.wall, decor.wall, decor.plaster, decor.tiles, decor.wall, decor.wall)
    sizes = [(sides[across], sides[down]) for across, down in _ALONG for _ in range(2)]
    return [np.asarray(make(roll, size)) for make, size in zip(makers, sizes, strict=True)]


def view(
    camera: Camera,
    pose: Floats,
    shown: Sequence[tuple[Image.Image, Floats]],
    surfaces: Sequence[Pixels],
) -> Pixels:
    points, surface = _hits(camera, pose)
    colours, unknown = np.zeros((len(points), 3), np.uint8), np.arange(len(points))
    for picture, taken_from in shown:
        pixels, is_seen = camera.resized(picture.size).pixels_of(points[unknown], taken_from)
        colours[unknown[is_seen]] = _sampled(np.asarray(picture), pixels[is_seen])
        unknown = unknown[~is_seen]
    for number, paper in enumerate(surfaces):
        own = unknown[surface[unknown] == number]
        places = (points[own] - _LOW)[:, _ALONG[number // 2]] * _PIXELS_A_UNIT
        colours[own] = _sampled(paper, places)
    return colours.reshape(*camera.size[::-1], 3)


def _inside(pose: Floats) -> Floats:
    """Keep a camera within the walls."""
    pose = pose.copy()
    pose[:3, 3] = pose[:3, 3].clip(_LOW + _CLEARANCE, _HIGH - _CLEARANCE)
    return pose


def _hits(camera: Camera, pose: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """Return for each pixel, the point that it looks at, and the surface on which that lies."""
    rows, columns = np.indices(camera.size[::-1]).reshape(2, -1) + 0.5
    ahead = np.stack([columns, rows, np.ones_like(rows)], axis=1)
    rays = ahead @ (pose[:3, :3] @ np.linalg.inv(camera.intrinsics)).T
    with np.errstate(divide="ignore"):
        distances = np.abs((np.where(rays > 0, _HIGH, _LOW) - pose[:3, 3]) / rays)
    each, axis = np.arange(len(rays)), distances.argmin(axis=1)
    return pose[:3, 3] + rays * distances[each, axis, None], 2 * axis + (rays[each, axis] > 0)


def _sampled(picture: Pixels, places: Floats) -> Pixels:
    import cv2

    # OpenCV maps onto pictures, whose sides are limited.
    row = 1024
    grid = np.zeros((len(places) // row + 1, row, 2), np.float32)
    grid.reshape(-1, 2)[: len(places)] = places - 0.5
    found = cv2.remap(
        picture, grid[..., 0], grid[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(found, np.uint8).reshape(-1, 3)[: len(places)]
