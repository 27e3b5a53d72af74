"""Builds the memories and generators of a sweep, each as few times as possible."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from adapters.machine.devices import other_ranks
from adapters.plugins.loader import locate
from memreel.common.errors import MemreelError
from memreel.common.log import inform, warn
from memreel.config.build import Builder, PlugIns, nodes_in, plugin_of
from memreel.rollouts.plan import Job
from testbed.components import Probe
from testbed.contracts import Footage, Generator, Hooks, Memory, hooks_of
from testbed.disk.files import FORMAT, hash_json, write_json
from testbed.identity import SAMPLE, Identity
from testbed.loop.memory import check_can_be_bounded, closing_memory
from testbed.loop.render_cache import RenderCache
from testbed.store.records import Manifest

_PROBES = ".probes"


class MemoryFactory:
    """Describes a memory once, for all jobs with the same `key`, and builds one for each run."""

    def __init__(self, job: Job, inspecting: bool = False) -> None:
        self._node, self.gold_plan = job.config.memory, job.arguments_of("memory")
        self.builder = Builder(inspecting, plug_ins="none")
        memory = self.builder.build("memory", self._node, **self.gold_plan)
        if not isinstance(memory, Memory):
            raise MemreelError(f"{job.memory} is not a memory: it needs select() and observe().")
        if job.capacity:
            check_can_be_bounded(memory, job.memory)
        #: An instance that has seen no shot.
        self._spare = None if self.builder.unbuilt else memory
        self._needs_fingerprint = any(
            hooks_of(locate(node["_target_"]), Hooks).fingerprint for node in nodes_in(self._node)
        ) and bool(self.builder.unbuilt)
        self.is_in_notebook = any(plugin_of(n).is_in_notebook for n in nodes_in(self._node))

    @staticmethod
    def key_of(job: Job) -> str:
        return hash_json([job.config.memory, job.arguments_of("memory"), bool(job.capacity)])

    @property
    def code_hash(self) -> str:
        self.identity()
        return self.builder.code_hash()

    def identity(self) -> Identity:
        """Return its settings and fingerprints. Its code is checked by replay instead."""
        if self._needs_fingerprint:
            self.build_spare()
        return self.builder.identity

    def build_spare(self) -> None:
        """Construct the next run's instance now, since a user's constructor may refuse."""
        if self._spare is None:
            builder = Builder(self.builder.inspecting)
            self._spare = builder.build("memory", self._node, **self.gold_plan)
            if self._needs_fingerprint:
                self.builder, self._needs_fingerprint = builder, False

    def new_instance(self) -> Any:
        self.build_spare()
        memory, self._spare = self._spare, None
        return memory

    def close_spare(self) -> None:
        """Close an instance of a user's that no run took, since it may hold a model."""
        if self._spare is not None and self.builder.code.values:
            with closing_memory(self.new_instance()):
                pass

    def source_files(self) -> dict[str, bytes]:
        """Return a user's code, or else the bundled memory's file, which may have been edited."""
        return self.builder.source_files() or self._bundled_file

    @cached_property
    def _bundled_file(self) -> dict[str, bytes]:
        file = Path(inspect.getfile(locate(self._node["_target_"])))
        return {f"memory/{file.name}": file.read_bytes()}


class SharedGenerator:
    """A generator that all jobs with the same `key` share, so that its weights load once."""

    def __init__(self, job: Job, inspecting: bool = False) -> None:
        self.key, self._job = self.key_of(job), job
        self._instance: Any = None
        self._failure: MemreelError | None = None
        self.builder = self._build(inspecting, "fingerprinted")
        #: To check and fetch before any is loaded. `release` leaves them.
        self.unloaded = [component for component, _ in self.builder.parts]
        #: Of its servers, by component.
        self.probes: dict[str, Probe] = {}
        self._render_caches: dict[Path, RenderCache] = {}

    @staticmethod
    def key_of(job: Job) -> str:
        footage = [job.story.id, job.story.text_hash, str(job.out)] if job.plays_footage else []
        return hash_json([job.config.generator, footage, job.replays and job.config.seed])

    def instance(self) -> Any:
        """Return the generator itself. A user's is constructed only now, and only tried once."""
        if self._instance is None and not self._failure:
            try:
                self.builder = self._build(self.builder.inspecting, "all")
            except MemreelError as error:
                self._failure = error
        if self._failure:
            raise self._failure
        return self._instance

    def release(self) -> None:
        """Drop its weights, since two generators may not fit at once."""
        self._instance = None
        self.builder.components.clear()
        self._render_caches.clear()

    def load(self, prompts: Sequence[str]) -> None:
        self.instance()
        self.unloaded = []
        self.builder.encode_ahead(prompts)
        self.builder.load()

    def probe(self, study: Path, budget: int) -> None:
        """Try its servers, unless this command has done so with this budget."""
        is_probed = self.probes and budget <= min(probe.budget for probe in self.probes.values())
        if is_probed or not self._job.is_remote:
            return
        self.instance()
        self.probes.update(probe_servers(self.builder, study, budget))
        if not self.repeats:
            warn("The server is not shown to repeat a render, so no shot is reused or branched.")
        is_serial = any(probe.is_serial for probe in self.probes.values())
        if is_serial and self._job.config.concurrency > 1:
            inform("The server mixes up jobs that overlap, so each replica gets one at a time.")
        if is_serial and other_ranks():
            raise MemreelError(
                "The server mixes up jobs that overlap, so ranks cannot share it. Run one "
                "process, and give it several servers as replicas."
            )

    @property
    def repeats(self) -> bool:
        return all(probe.repeats for probe in self.probes.values())

    def identity(self, stored: Mapping[str, Any] | None = None) -> Identity:
        return self.builder.full_identity(stored) | samples_of(self.probes)

    @property
    def cache_key(self) -> str | None:
        """Equal only for generators that would render equal clips from equal inputs."""
        if self.builder.unfingerprinted or not self.repeats:
            return None
        builder, renders = self.builder, [probe.digest for probe in self.probes.values()]
        facts = builder.identity.essentials(), builder.code.values, builder.builtin_hash()
        return hash_json([*facts, *renders])[:16]

    def render_cache(self, study: Path) -> RenderCache:
        accepts = self._rendered_by_it if self.cache_key else None
        return self._render_caches.setdefault(study, RenderCache(study, accepts))

    def _rendered_by_it(self, run: Manifest) -> bool:
        if run.cache_key != self.cache_key:
            return False
        helpers = self.identity(run.identity).late_imports()
        return all(helpers.get(k) == v for k, v in run.full_identity.late_imports().items())

    def _build(self, inspecting: bool, plug_ins: PlugIns) -> Builder:
        job, builder = self._job, Builder(inspecting, plug_ins)
        generator = builder.build(
            "generator", job.config.generator, **job.arguments_of("generator")
        )
        if not isinstance(generator, Generator | Footage):
            raise MemreelError(f"{job.generator} is not a generator: it needs generate().")
        self._instance = None if builder.unbuilt else generator
        return builder


def probe_servers(builder: Builder, study: Path, budget: int) -> dict[str, Probe]:
    """Probe each served component, by its name. The study's saved probes spare most renders."""
    probes = {}
    for name, (component, node) in builder.components.items():
        path = study / _PROBES / f"{hash_json([node, builder.models.get(name)])[:16]}.json"
        saved = None
        with suppress(OSError, ValueError):
            saved = TypeAdapter(Probe).validate_json(path.read_bytes())
        if probe := component.probe(budget, saved):
            probes[name] = probe
            if probe != saved:
                write_json(path, {"format": FORMAT, **asdict(probe)})
    return probes


def samples_of(probes: Mapping[str, Probe]) -> Identity:
    return Identity({name + SAMPLE: probe.sample for name, probe in probes.items() if probe.sample})
