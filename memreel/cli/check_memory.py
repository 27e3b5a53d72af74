"""`memreel check-memory`"""

import tempfile
from collections.abc import Sequence
from typing import Any

from adapters.outside import locate
from memreel.cli.console import Parser, suggest
from memreel.engine.assembly import Assembly
from memreel.engine.config import compose_settings
from memreel.engine.overrides import quoted
from stories.errors import MemreelError
from testbed.conformance import PROMPTS, check_memory
from testbed.contracts import Memory


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel check-memory", "Test a memory policy's contract, in seconds.")
    parser.add_argument("settings", nargs="+", metavar="memory=NAME|FILE.py:Class")
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="more Hydra config groups")
    options = parser.parse_intermixed_args(arguments)
    with tempfile.TemporaryDirectory(prefix="memreel-") as cache:
        words = [f"cache={quoted(cache)}", *options.settings]
        (setting,) = compose_settings(words, config_dir=options.config_dir)
        node = setting.config["memory"]
        privileged = getattr(locate(node["_target_"]), "privileged", False)
        plan = {"plan": [list(range(shot)) for shot in range(len(PROMPTS))]} if privileged else {}

        def new_memory(assembly: Assembly | None = None) -> Any:
            return (assembly or Assembly()).build("memory", node, **plan)

        assembly = Assembly()
        if not isinstance(new_memory(assembly), Memory):
            raise MemreelError("This is not a memory: it needs select() and observe().")
        assembly.load()
        failures = 0
        for name, failure in check_memory(new_memory):
            print(f"FAIL  {name}: {failure}" if failure else f"ok    {name}", flush=True)
            failures += failure is not None
    if not failures:
        suggest("rollout", *options.settings, "shots=12")
    return int(failures > 0)
