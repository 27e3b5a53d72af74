"""Story types, readers and the skeleton compiler."""

from memreel.common.errors import MemreelError
from stories.readers.load import load_stories
from stories.story import Story

__all__ = ["MemreelError", "Story", "load_stories"]
