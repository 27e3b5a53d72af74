"""A video model that takes no poses, in a story that follows a camera."""

from collections.abc import Sequence

from PIL.Image import Image

from generators.keyframe_first import VideoModel
from testbed import Camera, ReferenceImage, Rendering, WorldModel
from testbed.contracts import GeneratorHooks, hooks_of
from testbed.loop.render_queue import run_stage


class TextOnlyI2V(WorldModel):
    """Animates the first frame from the prompt alone, as MemoBench does for such models."""

    overlaps = True
    takes_words_alone = True

    def __init__(self, video: VideoModel) -> None:
        self._video = video
        self.is_remote = hooks_of(video, GeneratorHooks).is_remote

    def generate(
        self,
        prompt: str,
        references: Sequence[ReferenceImage],
        seed: int,
        first_frame: Image,
        camera: Camera,
    ) -> Rendering:
        return run_stage(self._video, lambda: self._video.animate(first_frame, prompt, seed))
