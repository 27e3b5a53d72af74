"""ImageReward and VBench's AMT-S. Neither imports beside transformers 5."""

from importlib import import_module
from pathlib import Path


class ImageReward:
    def __init__(self, model: str, device: str) -> None:
        self._network = import_module("ImageReward").load(model, device=device)

    def score(self, prompt: str, image: str) -> float:
        with import_module("torch").no_grad():
            return float(self._network.score(prompt, image))


class MotionSmoothness:
    def __init__(self, weights: str, device: str) -> None:
        module = import_module("vbench.motion_smoothness")
        config = Path(str(module.__file__)).parent / "third_party/amt/cfgs/AMT-S.yaml"
        self._scorer = module.MotionSmoothness(str(config), weights, device)

    def score(self, video: str) -> float:
        return float(self._scorer.motion_score(video))
