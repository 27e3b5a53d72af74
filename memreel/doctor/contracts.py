"""Build the component that a command names, and test it against its contract."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from adapters.machine.devices import use_device_if_present
from adapters.plugins.loader import locate
from adapters.process.hash_seed import call_with_hash_seed
from memreel.common.errors import MemreelError
from memreel.config.build import Builder, nodes_in, plugin_of
from memreel.config.compose import compose_one
from memreel.config.overrides import Axis, from_values
from memreel.rollouts.factories import SharedGenerator
from memreel.rollouts.plan import follows_camera, plan, with_fitting_stories
from testbed.checks.generator_contract import check_generator
from testbed.checks.memory_contract import PROMPTS, check_memory, collect_selections
from testbed.contracts import Memory, MemoryHooks, hooks_of
from testbed.loop.memory import closing_memory


def memory_checks(axes: Sequence[Axis], config_dir: str | None) -> Iterator[tuple[str, str | None]]:
    """Yield each check's name, and why it failed if it did."""
    with tempfile.TemporaryDirectory(prefix="memreel-") as cache:
        axes = [*from_values({"cache": cache}), *axes]
        point = compose_one(axes, config_dir)
        use_device_if_present(str(point.config["device"]))
        node = point.config["memory"]
        privileged = hooks_of(locate(node["_target_"]), MemoryHooks).privileged
        extra = {"plan": [list(range(shot)) for shot in range(len(PROMPTS))]} if privileged else {}

        new_memory = partial(_build_memory, node, extra)
        builder = Builder()
        with closing_memory(new_memory(builder)) as memory:
            if not isinstance(memory, Memory):
                raise MemreelError("This is not a memory: it needs select() and observe().")
            builder.load()
        other_seed = 2 if os.environ.get("PYTHONHASHSEED") == "1" else 1
        in_subprocess = partial(
            call_with_hash_seed, partial(collect_selections, new_memory), other_seed
        )
        yield from check_memory(new_memory, plugin_of(node).overlaps, in_subprocess)


def _build_memory(
    node: Mapping[str, Any], extra: Mapping[str, Any], builder: Builder | None = None
) -> Any:
    return (builder or Builder()).build("memory", node, **extra)


def generator_checks(
    axes: Sequence[Axis], config_dir: str | None
) -> Iterator[tuple[str, str | None]]:
    point = compose_one(axes, config_dir)
    use_device_if_present(str(point.config["device"]))
    job = plan([with_fitting_stories(point)])[0]
    if job.plays_footage:
        raise MemreelError("Footage renders nothing, so there is nothing to check.")

    def new_generator() -> Any:
        return SharedGenerator(job).instance()

    overlaps = all(plugin_of(node).overlaps for node in nodes_in(job.config.generator))
    yield from check_generator(new_generator, overlaps, follows_camera(job.config.generator))
