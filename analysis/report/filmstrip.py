"""Chosen shots by conditions, as one figure for a paper."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from analysis.figures.save import FIGURE_MARK, figure_bytes, house_style
from analysis.pairing.paired import generator_note
from testbed import Run
from testbed.disk.outputs import publish

_PAGE_INCHES = 6.9
_CAPTION_LINES = 4


def write_filmstrip(runs: Sequence[Run], shots: Sequence[int], path: Path) -> Path:
    """Draw one row per run, showing the middle frame of each shot."""
    runs[0].require_pixels()
    width, height = runs[0].clip(shots[0]).size
    cell = (_PAGE_INCHES - 0.25) / len(shots)
    with house_style():
        size = (_PAGE_INCHES, len(runs) * (cell * height / width + 0.04) + 0.65)
        figure = Figure(figsize=size, layout="constrained")
        grid = figure.subplots(len(runs), len(shots), squeeze=False)
        for run, row in zip(runs, grid, strict=True):
            for shot, axes in zip(shots, row, strict=True):
                clip = run.clip(shot)
                axes.imshow(clip.frames([clip.duration / 2])[0])
                axes.set(xticks=[], yticks=[], frame_on=False)
            flag = "\n(privileged)" if run.manifest.privileged else ""
            flag += f"\n{run.manifest.branch.variant}" if run.manifest.branch else ""
            # With many shots, a row is too short for a rotated label.
            label_style: dict[str, Any] = (
                {"rotation": 0, "ha": "right", "va": "center"} if len(shots) > 5 else {}
            )
            row[0].set_ylabel(run.manifest.condition + flag, fontsize=6, **label_style)
        story = runs[0].story
        for shot, axes in zip(shots, grid[0], strict=True):
            action = story.gold.segments[shot].action if story.gold else ""
            caption = f"{shot}. {action or story.prompts[shot].text}"
            lines = textwrap.fill(caption, max(12, int(cell * 24)), max_lines=_CAPTION_LINES)
            axes.set_title(lines, fontsize=5, loc="left")
        figure.supxlabel(generator_note(runs), fontsize=5.5)
        publish({path: figure_bytes(figure, path.suffix[1:].lower())}, FIGURE_MARK)
    return path
