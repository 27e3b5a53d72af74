"""Test a component against its contract, as a command names it."""

import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

from adapters.machine.devices import use_device_if_present
from adapters.plugins.loading import locate
from memreel.engine.config.assembly import Assembly, code_of, nodes_in
from memreel.engine.config.composing import compose_one
from memreel.engine.config.overrides import Axis, from_values
from memreel.engine.rollout.cameras import follows_camera, with_fitting_stories
from memreel.engine.rollout.jobs import BuiltGenerator
from memreel.engine.rollout.planning import plan
from stories.errors import MemreelError
from testbed.checks.generator_contract import check_generator
from testbed.checks.memory_contract import PROMPTS, check_memory
from testbed.contracts import Memory, MemoryHooks, hooks_of
from testbed.loop.memory_player import closing_memory


def memory_checks(axes: Sequence[Axis], config_dir: str | None) -> Iterator[tuple[str, str | None]]:
    """Yield each check's name, and why it failed if it did."""
    with tempfile.TemporaryDirectory(prefix="memreel-") as cache:
        axes = [*from_values({"cache": cache}), *axes]
        point = compose_one(axes, config_dir)
        use_device_if_present(str(point.config["device"]))
        node = point.config["memory"]
        privileged = hooks_of(locate(node["_target_"]), MemoryHooks).privileged
        extra = {"plan": [list(range(shot)) for shot in range(len(PROMPTS))]} if privileged else {}

        def new_memory(assembly: Assembly | None = None) -> Any:
            return (assembly or Assembly()).build("memory", node, **extra)

        assembly = Assembly()
        with closing_memory(new_memory(assembly)) as memory:
            if not isinstance(memory, Memory):
                raise MemreelError("This is not a memory: it needs select() and observe().")
            assembly.load()
        yield from check_memory(new_memory, code_of(node).overlaps)


def generator_checks(
    axes: Sequence[Axis], config_dir: str | None
) -> Iterator[tuple[str, str | None]]:
    point = compose_one(axes, config_dir)
    use_device_if_present(str(point.config["device"]))
    job = plan([with_fitting_stories(point)])[0]
    if job.plays_footage:
        raise MemreelError("Footage renders nothing, so there is nothing to check.")

    def new_generator() -> Any:
        return BuiltGenerator(job).source()

    overlaps = all(code_of(node).overlaps for node in nodes_in(job.config.generator))
    yield from check_generator(new_generator, overlaps, follows_camera(job.config.generator))
