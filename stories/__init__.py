"""Story types, readers and the skeleton compiler."""

from stories.errors import MemreelError
from stories.readers.loading import load_stories
from stories.story import Story

__all__ = ["MemreelError", "Story", "load_stories"]
