"""The `memreel` command. A command's module is imported only when it runs, so help is instant."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module

from stories.errors import MemreelError

__all__ = ["main"]

_COMMANDS = {
    "rollout": "generate stories shot by shot with a memory policy",
    "score": "judge the saved shots of every run in a folder",
    "analyze": "compare conditions with the paired story bootstrap",
    "report": "write a static site with the results and every shot",
    "attribute": "assign every failure to the stage that caused it",
    "branch": "render shots again with other references, to see what those cause",
    "revisit": "MemoBench's and WorldAtlas's metrics for a camera that returns",
    "tables": "rebuild tables from frozen JSON",
    "figures": "draw figures from frozen JSON",
    "filmstrip": "export chosen shots by conditions",
    "sheet": "export a blinded sheet for people to label",
    "import": "bring in clips that another system made",
    "status": "show which runs are finished, running and failed",
    "check-memory": "test a memory policy's contract",
    "story": "compile or check stories",
    "doctor": "say what this machine can run",
}
_MODULES = {"import": "import_clips", "check-memory": "check_memory"}


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that cannot show a name is no reason to fail.
        sys.stdout.reconfigure(errors="replace")
    command, *rest = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help", "help"):
        print(_help())
        return 0
    try:
        if command not in _COMMANDS:
            raise MemreelError(f"{command!r} is not a command. Use {', '.join(_COMMANDS)}.")
        module = import_module(f"memreel.cli.{_MODULES.get(command, command)}")
        status: int = module.main(rest)
    except MemreelError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        return 1
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        remedy = "Check the path, its permissions and the free space."
        print(f"error: {error.strerror or error}{place}. {remedy}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nStopped. Finished work is saved; the same command resumes.", file=sys.stderr)
        return 130
    return status


def _help() -> str:
    commands = "\n".join(f"  {name:<14}{summary}" for name, summary in _COMMANDS.items())
    return (
        "Memreel: a closed-loop testbed for visual memory in long-video generation.\n\n"
        f"usage: memreel COMMAND [--help]\n\n{commands}\n\n"
        "Start with: memreel rollout -m memory=none,seg_dino shots=12"
    )
