"""Where the commands were first released. They live in `memreel.cli`."""

from memreel.cli import main

__all__ = ["main"]
