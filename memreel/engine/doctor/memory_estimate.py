"""What a job will need, worked out from the shapes of its models before any is downloaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from memreel.engine.rollout.jobs import BuiltGenerator, PreparedJob
from memreel.engine.rollout.planning import Job, with_random_weights
from testbed.parts import Footprint

GIB = 2**30
# Allowances for what no shape tells: Python with its libraries, which grow on a GPU; and there,
# CUDA's context, cuDNN's workspace and the encoders' activations.
_PROCESS, _PROCESS_WITH_CUDA, _CUDA = 1 * GIB, 2.5 * GIB, 2 * GIB


@dataclass(frozen=True)
class Placed:
    footprint: Footprint
    device: str
    offload: str

    @property
    def is_offloaded(self) -> bool:
        return self.offload != "none"

    @property
    def while_working(self) -> int:
        """What its turn adds to its device."""
        borrowed = {"model": self.footprint.weights, "sequential": self.footprint.weights_by_block}
        return self.footprint.working + (borrowed.get(self.offload) or 0)


@dataclass(frozen=True)
class Prediction:
    """The peaks of memory that a run is expected to reach, in bytes."""

    networks: Sequence[Placed]

    @property
    def gpu(self) -> float:
        """On the fullest GPU."""
        devices = {network.device for network in self.networks} - {"cpu"}
        return max((self._peak_on(device) + _CUDA for device in devices), default=0)

    @property
    def host(self) -> float:
        on_a_gpu = [n for n in self.networks if n.device != "cpu"]
        # A network that stays on the GPU passes through the host while it loads.
        passing = max((n.footprint.weights for n in on_a_gpu if not n.is_offloaded), default=0)
        outputs = sum(network.footprint.output for network in self.networks)
        process = _PROCESS_WITH_CUDA if on_a_gpu else _PROCESS
        return self._peak_on("cpu") + max(passing, outputs) + process

    @property
    def download(self) -> int:
        return sum(network.footprint.download for network in self.networks)

    @property
    def cached_per_prompt(self) -> int:
        return sum(network.footprint.cached_per_prompt for network in self.networks)

    def _peak_on(self, device: str) -> int:
        """Return a device's peak. Each text encoder runs alone, and then the pipelines."""
        ahead = [n for n in self.networks if n.footprint.before_shots]
        lasting = [n for n in self.networks if n.footprint.weights_by_block is None]
        rendering = [n for n in self.networks if n not in ahead]
        return max(
            sum(n.footprint.weights for n in stage if _home(n) == device)
            + max((n.while_working for n in stage if n.device == device), default=0)
            for stage in (rendering, *([encoder, *lasting] for encoder in ahead))
        )


def predict(job: Job) -> Prediction:
    job = with_random_weights(job, ("memory", "generator"))
    prepared = PreparedJob(job, BuiltGenerator(job, inspecting=True), plug_ins="none")
    placed = [
        Placed(footprint, _device(node), node.get("offload", "none"))
        for part, node in (*prepared.generator.assembly.parts, *prepared.memory.parts)
        for footprint in part.footprints(job.budget)
    ]
    # A network that two parts name is loaded once.
    return Prediction(list(dict.fromkeys(placed)))


def _device(node: Mapping[str, Any]) -> str:
    return str(node.get("device", "cpu")).removesuffix(":0")


def _home(network: Placed) -> str:
    return "cpu" if network.is_offloaded else network.device
