"""The `memreel` command. A command's module is imported only when it runs, so help is instant."""

import io
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from traceback import format_exception
from types import ModuleType

from memreel.common.command import command_scope, relative_paths
from memreel.common.errors import MemreelError
from memreel.common.log import log_to
from memreel.common.secrets import redact

__all__ = ["main"]

_GROUPS = {
    "Main commands, in the order of use": {
        "rollout": "generate stories shot by shot with a memory",
        "score": "judge the saved shots",
        "analyze": "compare conditions with the paired story bootstrap",
        "report": "write a web page with the results and every shot",
    },
    "Look deeper": {
        "compare": "say what one condition gains and costs against another",
        "attribute": "find the stage that caused each failure",
        "branch": "render shots again with other references",
        "sheet": "export a blinded sheet for people to label",
    },
    "Publish": {
        "tables": "rebuild tables from frozen JSON",
        "figures": "draw figures from frozen JSON",
        "filmstrip": "draw chosen shots of several conditions as one figure",
        "film": "join each run's clips into one video",
        "share": "write a small copy of a study, to send to someone",
        "export": "copy clips for LongStory's, EntityBench's or StoryMem's scorer",
    },
    "Bring your own": {
        "check-memory": "test a memory against its contract",
        "check-generator": "test a generator against its contract",
        "story": "draft, compile or check stories",
        "annotate": "turn a film into gold, with its error measured",
        "import": "add clips that another system made",
        "system": "run stories through MemFlow, LongLive or IAMFlow",
        "revisit": "score camera loops with MemoBench's and WorldAtlas's metrics",
    },
    "Maintain": {
        "doctor": "say what this machine can run",
        "status": "show which runs are finished, running and failed",
        "clean": "list the files that were replaced, and remove them",
    },
}
_COMMANDS = [name for commands in _GROUPS.values() for name in commands]
_MODULES = {
    "import": "import_clips",
    "check-memory": "check_memory",
    "check-generator": "check_generator",
}


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that cannot show a name is no reason to fail.
        sys.stdout.reconfigure(errors="replace")
    command, *rest = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help", "help"):
        print(_help())
        return 0
    if command == "--version":
        print(f"memreel {version('memreel')}")
        return 0
    try:
        if command not in _COMMANDS:
            raise MemreelError(f"{command!r} is not a command. Use {', '.join(_COMMANDS)}.")
        module = _module_of(command)
        with _stoppable(), log_to(_printer()), command_scope():
            status: int = module.main(rest)
    except MemreelError as error:
        _print_error(f"error: {error}", *getattr(error, "__notes__", ()))
        return 1
    except BrokenPipeError:
        return 1
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        remedy = "Check the path, its permissions and the free space."
        _print_error(f"error: {error.strerror or error}{place}. {remedy}")
        return 1
    except KeyboardInterrupt as stop:
        print("\nStopped. Finished work is saved; the same command resumes.", file=sys.stderr)
        return 128 + (stop.args[0] if stop.args else signal.SIGINT)
    except Exception:
        # Python prints what ends the process, and a plug-in's message may quote its key.
        sys.excepthook = lambda *raised: _print_error("".join(format_exception(*raised)).rstrip())
        raise
    return status


def _print_error(*lines: str) -> None:
    print(relative_paths(redact("\n".join(lines))), file=sys.stderr)


def _module_of(command: str) -> ModuleType:
    try:
        return import_module(f"memreel.cli.{_MODULES.get(command, command)}")
    except ModuleNotFoundError as error:
        raise MemreelError(
            f"`memreel {command}` needs {error.name}, which is not installed. "
            "Install all of Memreel, with `pip install .` in its clone."
        ) from error


def _printer() -> Callable[[str, bool], None]:
    printed: set[str] = set()

    def show(message: str, is_warning: bool) -> None:
        if message not in printed:
            printed.add(message)
            print(
                ("warning: " if is_warning else "") + relative_paths(message),
                file=sys.stderr,
                flush=True,
            )

    return show


@contextmanager
def _stoppable() -> Iterator[None]:
    """Make SIGTERM act as Ctrl-C does, so that locks are released."""

    def stop(number: int, _: object) -> None:
        raise KeyboardInterrupt(number)

    is_main_thread = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, stop) if is_main_thread else None
    try:
        yield
    finally:
        if before is not None:
            signal.signal(signal.SIGTERM, before)


def _help() -> str:
    commands = "\n\n".join(
        "\n".join([f"{title}:", *(f"  {name:<17}{summary}" for name, summary in group.items())])
        for title, group in _GROUPS.items()
    )
    return (
        "Memreel: a closed-loop testbed for visual memory in long-video generation.\n\n"
        f"usage: memreel COMMAND [--help]\n\n{commands}\n\n"
        "Start with: memreel rollout -m memory=none,seg_dino shots=12"
    )
