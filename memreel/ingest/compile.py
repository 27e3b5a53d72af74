"""Compile skeletons into a benchmark folder."""

from pathlib import Path

from memreel.common.errors import MemreelError
from memreel.common.log import inform, warn
from stories.readers.load import check_unique_ids, story_files
from stories.readers.trackb import layout_texts, skeleton_beside
from stories.skeletons.compiler import compile_skeleton
from stories.skeletons.prompts import prompt_stream
from stories.skeletons.schema import read_skeleton
from testbed.disk.outputs import publish


def compile_stories(source: str, out: Path) -> None:
    paths = story_files(source)
    paths = [skeleton_beside(path) or path for path in paths] if Path(source).is_dir() else paths
    skeletons = {path: read_skeleton(path) for path in paths}
    golds = [compile_skeleton(skeleton, path) for path, skeleton in skeletons.items()]
    for path, skeleton in skeletons.items():
        is_in_gt_source = path.resolve().parent == (out / "gt_source").resolve()
        if any(entity.pictures for entity in skeleton.entities.values()) and not is_in_gt_source:
            raise MemreelError(
                f"{path} has pictures, which compiled files cannot hold. Play it with "
                f"stories={path}, or move it and its pictures to {out / 'gt_source'}."
            )
    check_unique_ids(gold.story_id for gold in golds)
    layouts = [layout_texts(gold, out) for gold in golds]
    publish({path: text for texts in layouts for path, text in texts.items()}, '"story_id"', paths)
    for gold, texts in zip(golds, layouts, strict=True):
        for warning in [*gold.warnings, *prompt_stream(gold)["warnings"]]:
            warn(f"{gold.story_id}: {warning}")
        inform(f"Wrote {' and '.join(map(str, texts))}")
