"""Estimate jobs' memory and time from the shapes of their models, before any download."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from adapters.machine.devices import gpus, resolve_device
from adapters.machine.gpu_speed import H100, RTX_4090, GpuSpeed, measure_speed
from generators.prompt_cache import TOKENS
from memreel.config.build import Builder, classes_in
from memreel.config.schema import ComponentConfig, without_weights
from memreel.rollouts.plan import Job
from testbed.components import Footprint, Work
from testbed.contracts import MemoryHooks, hooks_of
from testbed.disk.files import hash_json

GIB = 2**30
# Fixed overheads. On the host: Python and its libraries, which are larger with CUDA. On the GPU:
# the CUDA context, cuDNN's workspace and the encoders' activations.
_PROCESS_BYTES, _CUDA_PROCESS_BYTES, _CUDA_BYTES = 1 * GIB, 2.5 * GIB, 2 * GIB
#: The allocator reserves more than the activations hold.
_ALLOCATOR_OVERHEAD = 1.2
# Fixed overheads: a shot's work on the host, and a process's loading and compiling.
_HOST_SECONDS, _LOAD_SECONDS, _COMPILE_SECONDS = 0.3, 60, 120


@dataclass(frozen=True)
class PlacedNetwork:
    footprint: Footprint
    device: str
    offload: str

    @property
    def is_offloaded(self) -> bool:
        return self.offload == "sequential" or (
            self.offload == "model" and not self.footprint.between_shots
        )

    @property
    def resident_device(self) -> str:
        return "cpu" if self.is_offloaded else self.device

    @property
    def working_bytes(self) -> float:
        """The extra memory that it needs on its device while it runs."""
        footprint = self.footprint
        onloaded = footprint.weights if self.offload == "model" else footprint.weights_by_block
        return _ALLOCATOR_OVERHEAD * footprint.working + (
            (onloaded or 0) if self.is_offloaded else 0
        )

    def seconds_on(self, gpu: GpuSpeed) -> float:
        footprint = self.footprint
        if footprint.work is None:
            return 0
        transfer = footprint.weights / gpu.bus if self.is_offloaded else 0
        return gpu.seconds(footprint.work, footprint.is_compiled) + transfer


@dataclass(frozen=True)
class Prediction:
    """What one process is expected to need. Sizes are in bytes."""

    networks: Sequence[PlacedNetwork]

    @property
    def gpu(self) -> float:
        """The peak on the fullest GPU."""
        devices = {network.device for network in self.networks} - {"cpu"}
        return max((self._peak_on(device) + _CUDA_BYTES for device in devices), default=0)

    @property
    def host(self) -> float:
        outputs = sum(network.footprint.output for network in self.networks)
        return (
            self._peak_on("cpu") + outputs + (_CUDA_PROCESS_BYTES if self.gpu else _PROCESS_BYTES)
        )

    @property
    def download(self) -> int:
        return sum(network.footprint.download for network in self.networks)

    @property
    def work(self) -> Work:
        """For one shot."""
        return sum((n.footprint.work for n in self.networks if n.footprint.work), Work())

    @property
    def is_timed(self) -> bool:
        """Whether every pipeline's work is counted, and is done on a GPU."""
        costs = [n.footprint for n in self.networks if not n.footprint.between_shots]
        is_counted = all(cost.work or cost.weights_by_block is None for cost in costs)
        return is_counted and {n.device[:4] for n in self.networks if n.footprint.work} == {"cuda"}

    @property
    def start_up_seconds(self) -> float:
        is_compiled = any(n.footprint.is_compiled for n in self.networks)
        return _LOAD_SECONDS + (_COMPILE_SECONDS if is_compiled else 0)

    def seconds_on(self, gpu: GpuSpeed) -> float:
        """For one shot."""
        return sum(network.seconds_on(gpu) for network in self.networks) + _HOST_SECONDS

    def likely_gpu(self) -> GpuSpeed:
        """Benchmark this machine's GPU, or if none is free, assume a card that is big enough."""
        # Another program may have filled it.
        with suppress(RuntimeError):
            if gpus():
                return measure_speed(resolve_device("cuda"))
        return RTX_4090 if self.gpu <= 24 * GIB else H100

    def _peak_on(self, device: str) -> float:
        """Return a device's peak memory. A full GPU evicts the pipelines for a text encoder."""
        encoders = [n for n in self.networks if n.footprint.between_shots]
        readers = [n for n in self.networks if n.footprint.before_shots]
        rendering = [n for n in self.networks if n not in (*encoders, *readers)]
        resident = [
            n
            for n in rendering
            if n.footprint.weights_by_block is None or n.resident_device == "cpu"
        ]
        stages = [
            (readers, readers),
            (rendering, rendering),
            *(([e, *resident], [e]) for e in encoders),
        ]
        return max(
            sum(n.footprint.weights for n in loaded if n.resident_device == device)
            + max((n.working_bytes for n in running if n.device == device), default=0)
            for loaded, running in stages
        )


def predict(jobs: Sequence[Job]) -> Prediction:
    """Predict a process that plays these jobs, which share their generator."""
    budget = max(job.budget for job in jobs)
    memories = {hash_json(job.config.memory): job for job in jobs}.values()
    parts = [("generator", jobs[0]), *(("memory", job) for job in memories)]
    hooks = [_memory_hooks(job) for job in memories]
    return _prediction(
        _with_loaded_encoder(network, hooks)
        for name, job in parts
        for network in _networks(name, job.config.part(name), budget, **job.arguments_of(name))
    )


def _memory_hooks(job: Job) -> MemoryHooks:
    builder, config = Builder(inspecting=True, plug_ins="none"), without_weights(job.config.memory)
    return hooks_of(builder.build("memory", config, **job.arguments_of("memory")), MemoryHooks)


def _with_loaded_encoder(network: PlacedNetwork, memories: Sequence[MemoryHooks]) -> PlacedNetwork:
    """A text encoder stays loaded, and runs for each shot, if a memory changes its prompts."""
    footprint = network.footprint
    is_needed = any(m.adds_text or (m.adds_captions and footprint.reads_captions) for m in memories)
    if not (footprint.between_shots and is_needed):
        return network
    # Two operations for each token and weight, and two bytes for each weight.
    work = Work(flops=TOKENS * footprint.weights)
    return replace(network, footprint=replace(footprint, between_shots=False, work=work))


def predict_judge(judge: ComponentConfig) -> Prediction:
    """Predict the process that scores. A judge behind a server needs nothing here."""
    return _prediction(_networks("judge", judge, 0) if has_models(judge) else ())


def has_models(part: ComponentConfig) -> bool:
    """Return whether a built-in component loads weights in this process."""
    return any(getattr(cls, "checkpoint_settings", ()) for cls in classes_in(part))


def _prediction(networks: Iterable[PlacedNetwork]) -> Prediction:
    # A network that two parts name is loaded once.
    return Prediction(list(dict.fromkeys(networks)))


def _networks(
    name: str, config: ComponentConfig, budget: int, **extra: Any
) -> Iterator[PlacedNetwork]:
    builder = Builder(inspecting=True, plug_ins="none")
    builder.build(name, without_weights(config), **extra)
    for part, node in builder.parts:
        for footprint in part.footprints(budget):
            yield PlacedNetwork(footprint, _device(node), node.get("offload", "none"))


def _device(node: Mapping[str, Any]) -> str:
    return str(node.get("device", "cpu")).removesuffix(":0")
