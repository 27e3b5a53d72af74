"""Compile skeletons into a benchmark folder."""

from pathlib import Path

from stories.notices import inform, warn
from stories.readers.loading import refuse_repeated_ids, story_files
from stories.readers.trackb import layout_texts, skeleton_beside
from stories.skeletons.compiler import compile_skeleton
from stories.skeletons.prompting import prompt_stream
from stories.skeletons.schema import read_skeleton
from testbed.disk.outputs import publish


def compile_stories(source: str, out: Path) -> None:
    paths = story_files(source)
    paths = [skeleton_beside(path) or path for path in paths] if Path(source).is_dir() else paths
    golds = [compile_skeleton(read_skeleton(path), path) for path in paths]
    refuse_repeated_ids(gold.story_id for gold in golds)
    layouts = [layout_texts(gold, out) for gold in golds]
    publish({path: text for texts in layouts for path, text in texts.items()}, '"story_id"', paths)
    for gold, texts in zip(golds, layouts, strict=True):
        for warning in [*gold.warnings, *prompt_stream(gold)["warnings"]]:
            warn(f"{gold.story_id}: {warning}")
        inform(f"Wrote {' and '.join(map(str, texts))}")
