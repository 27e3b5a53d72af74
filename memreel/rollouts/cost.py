"""The hours and the disk that a sweep will take: measured on its study's shots, or predicted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from statistics import mean, median

from memreel.common.errors import MemreelError
from memreel.config.schema import ComponentConfig
from memreel.rollouts.factories import SharedGenerator
from memreel.rollouts.plan import Job
from memreel.rollouts.prediction import GIB, Prediction, has_models, predict, predict_judge
from memreel.rollouts.scheduler import may_overlap
from testbed import Run
from testbed.identity import flatten
from testbed.store.find import survey
from testbed.store.records import REUSE, ShotRecord

_SHOTS_SAMPLED = 20
# Estimated bytes per pixel. Upscaled to 832x480, Big Buck Bunny takes 0.02 and up to 1.2.
_CLIP_BYTES, _PNG_BYTES = 0.05, 1.4
# For each shot: the embeddings in the cache, and the seconds of saving and observing.
_CACHED_BYTES, _HOST_SECONDS = 2**16, 1.5
#: PyTorch's cache of compiled kernels, which took 161 MiB for the paper's models.
_KERNEL_BYTES = GIB // 4


@dataclass(frozen=True)
class _ShotCost:
    render_seconds: float
    other_seconds: float
    clip_bytes: float
    keyframe_bytes: float
    reference_bytes: float | None


class _JobGroup:
    """The jobs of one study that share a generator, with the shots that each has left."""

    def __init__(self, jobs: Sequence[tuple[Job, int]]) -> None:
        self.jobs, self.first = jobs, jobs[0][0]
        self.measured = _measure_saved_shots(self.first)

    @cached_property
    def prediction(self) -> Prediction:
        if has_models(self.first.config.generator):
            # Models of unknown shape need their config files, and there may be no network.
            with suppress(MemreelError):
                return predict([job for job, _ in self.jobs])
        return Prediction([])

    @property
    def is_known(self) -> bool:
        return bool(self.measured) or (self.prediction.is_timed and not self.first.is_remote)

    @property
    def seconds(self) -> float:
        total = 0 if self.measured else self.prediction.start_up_seconds
        for job, left in self.jobs:
            shots = self.measured.get(job.memory, self._shots)
            times = mean(s.render_seconds for s in shots), mean(s.other_seconds for s in shots)
            total += left * (max(times) if self.jobs[1:] and may_overlap(job) else sum(times))
        return total

    @property
    def bytes(self) -> float:
        clip = median(shot.clip_bytes for shot in self._shots)
        keyframe = median(shot.keyframe_bytes for shot in self._shots)
        reference = median([s.reference_bytes for s in self._shots if s.reference_bytes] or [0])
        return sum(
            left * ((2 if job.config.film else 1) * clip + keyframe + job.budget * reference)
            for job, left in self.jobs
        )

    @cached_property
    def _shots(self) -> list[_ShotCost]:
        if self.measured:
            return [shot for shots in self.measured.values() for shot in shots]
        settings = flatten(self.first.config.generator)
        # A clip has the size of the first stage, and the length of the last.
        width, height, frames = (
            [value for key, value in settings.items() if key.rpartition(".")[2] == name]
            for name in ("width", "height", "frames")
        )
        pixels = width[0] * height[0]
        clip, picture = pixels * frames[-1] * _CLIP_BYTES, pixels * _PNG_BYTES
        seconds = self.prediction.seconds_on(self.prediction.likely_gpu())
        return [_ShotCost(seconds, _HOST_SECONDS, clip, picture, picture)]


def describe_cost(jobs: Sequence[tuple[Job, int]], judge: ComponentConfig) -> Iterator[str]:
    """Yield time and disk estimates for these jobs, given the shots that each has left."""
    jobs_by_generator = defaultdict(list)
    for job, left in jobs:
        if left:
            jobs_by_generator[job.out, SharedGenerator.key_of(job)].append((job, left))
    groups = [_JobGroup(members) for members in jobs_by_generator.values()]
    shots = sum(left for _, left in jobs)
    judging = Prediction([])
    with suppress(MemreelError):
        judging = predict_judge(judge)
    if unknown := sorted({group.first.generator for group in groups if not group.is_known}):
        yield (
            f"Hours and disk space are unknown: no shot of {', '.join(unknown)} was measured "
            "under out=. Run the same command with shots=3 first; those shots are kept."
        )
    elif groups:
        yield from _describe_time(groups, judging, shots)
    yield from _describe_disk(groups, judging, shots)


def _describe_time(groups: Sequence[_JobGroup], judging: Prediction, shots: int) -> Iterator[str]:
    seconds = sum(group.seconds for group in groups)
    if predicted := next((group.prediction for group in groups if not group.measured), None):
        gpu = predicted.likely_gpu()
        yield f"Rendering  {_format_gpu_hours(seconds)} (predicted for {gpu.name})"
    else:
        yield f"Rendering  {seconds / 3600:,.2f} hours in one process (from measured shots)"
    if judging.is_timed:
        gpu = judging.likely_gpu()
        seconds = judging.start_up_seconds + shots * judging.seconds_on(gpu)
        yield f"Judging    {_format_gpu_hours(seconds)} (predicted for {gpu.name})"
    if unmeasured := {
        job.memory
        for g in groups
        for job, _ in g.jobs
        if g.measured and job.memory not in g.measured
    }:
        yield f"Timed by other memories' shots, so likely too low: {', '.join(sorted(unmeasured))}"


def _describe_disk(groups: Sequence[_JobGroup], judging: Prediction, shots: int) -> Iterator[str]:
    footprints = {n.footprint.name: n.footprint for g in groups for n in g.prediction.networks}
    sizes: dict[str, float] = {}
    if not any(group.first.config.random_weights for group in groups):
        for footprint in (*footprints.values(), *(n.footprint for n in judging.networks)):
            if footprint.download:
                yield f"Download   {footprint.download / GIB:5.1f} GiB  {footprint.name}"
        sizes["weights"] = sum(footprint.download for footprint in footprints.values())
        sizes["judge"] = judging.download
    if groups and all(group.is_known for group in groups):
        is_compiled = any(footprint.is_compiled for footprint in footprints.values())
        kernels = _KERNEL_BYTES if is_compiled else 0
        sizes |= {"caches": kernels + shots * _CACHED_BYTES, "study": sum(g.bytes for g in groups)}
        parts = ", ".join(f"{name} {size / GIB:.2f}" for name, size in sizes.items())
        basis = "from measured shots" if all(group.measured for group in groups) else "predicted"
        yield f"Disk       {sum(sizes.values()) / GIB:.2f} GiB more: {parts} ({basis})"


def _format_gpu_hours(seconds: float) -> str:
    minutes = f", or {seconds / 60:.0f} minutes" if seconds < 3600 else ""
    return f"{seconds / 3600:,.2f} GPU-hours{minutes}"


def _measure_saved_shots(job: Job) -> Mapping[str, list[_ShotCost]]:
    """Collect recent shots of the job's generator under its `out`, by memory."""
    runs: list[Run] = []
    with suppress(MemreelError):
        runs = [run for run in survey(job.out).runs if run.manifest.generator == job.generator]
    if runs and has_models(job.config.generator):
        identity = job.identity_of("generator")
        runs = [r for r in runs if not identity.differences(r.manifest.full_identity, "generator.")]
    shots = defaultdict(list)
    for run in runs:
        for record in [r for r in run.records if REUSE not in r.timings][-_SHOTS_SAMPLED:]:
            shots[run.manifest.memory].append(_shot_cost(run, record))
    return dict(shots)


def _shot_cost(run: Run, record: ShotRecord) -> _ShotCost:
    def size(name: str | None) -> int:
        # Footage is not copied into the run.
        is_in_run = name and not name.startswith("..") and (run.folder / name).exists()
        return (run.folder / str(name)).stat().st_size if is_in_run else 0

    rendering = record.timings.get("generate", 0)
    references = [size(reference.image) for reference in record.references]
    return _ShotCost(
        rendering,
        sum(record.timings.values()) - rendering,
        size(record.clip),
        size(record.keyframe),
        median(references) if references else None,
    )
