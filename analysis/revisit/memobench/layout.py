"""Find each clip's files in MemoBench's data and output folders."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from analysis.revisit.image_series import images_in
from analysis.revisit.memobench.workbooks import read_table
from memreel.common.errors import MemreelError, short_list
from memreel.common.sheets import Row
from stories.readers.memobench import FOLDERS, SPLITS, camera_files, child, clip_id, metadata_file

_WORKBOOK_COLUMNS = {
    "synthetic": ("video_folder", "exits", "re_enter"),
    "real": ("id", "exit", "reenter"),
}


@dataclass(frozen=True)
class Files:
    """One clip's files. Any path may be missing, which the metric that needs it reports."""

    id: str
    split: str
    scene: str
    #: Its id in the metadata and the question banks.
    number: str
    #: The reference frames at which the object leaves and returns, or the row's error message.
    boundaries: tuple[int, int] | str
    reference: Path
    reference_poses: Path
    reference_intrinsics: Path
    #: Its length is the reference's frame count for ORS alone.
    ors_length: Path
    generated: Path | None
    #: ORS prefers images to a video.
    generated_images: Path | None
    poses: Path | None
    #: For ImageReward, and from the metadata for ORS.
    prompt: str
    subject: str
    story: str
    questions: Path | None
    answers: Path | None


@dataclass
class Layout:
    data: Path
    generated: Path
    poses: Path | None = None
    prompts: Path | None = None
    answers: Path | None = None
    #: What a user should know about rows and clips that are left out.
    notes: list[str] = field(default_factory=list)

    def clips(self, splits: Sequence[str] = ()) -> list[Files]:
        """List every clip, generated or not, by default of each split that has output."""
        for folder in (self.data, self.generated, self.poses, self.answers):
            if folder and not folder.is_dir():
                raise MemreelError(f"{folder} is not a folder. Check the path.")
        splits = splits or [split for split in SPLITS if child(self.generated, split).is_dir()]
        if not splits:
            raise MemreelError(f"{self.generated} has no Synthetic or Real folder. Give a model's.")
        clips = [clip for split in splits for clip in self._clips_in_split(split)]
        ids = [clip.id for clip in clips]
        if duplicates := {name for name in ids if ids.count(name) > 1}:
            raise MemreelError(
                f"The workbook lists {short_list(sorted(duplicates))} twice. Keep one row."
            )
        if not any(clip.generated for clip in clips):
            raise MemreelError(
                f"{self.generated} holds none of the listed clips. Check the layout."
            )
        return clips

    def _clips_in_split(self, split: str) -> Iterator[Files]:
        root = child(self.data, FOLDERS[split])
        workbook = child(root, f"{split.title()}_ExitReenter.xlsx", f"{split}_ExitReenter.csv")
        if not workbook.is_file():
            raise MemreelError(f"{workbook} is missing. Give MemoBench's data folder as --data.")
        metadata = self._read_metadata(metadata_file(self.data, split))
        prompts, selected, banks = (
            self._read_prompts(),
            self._read_selection(split),
            self._find_question_banks(),
        )
        columns, listed = _WORKBOOK_COLUMNS[split], set()
        for row in read_table(workbook, columns):
            name = clip_id(row.get(columns[0]))
            listed.add(name)
            if not name or row.get("skip").lower() == "yes" or (selected and name not in selected):
                continue
            if not re.fullmatch(r"[^/\\]+_\d+" if split == "synthetic" else r"\d+", name):
                self.notes.append(f"{workbook}, row {row.line}: {name!r} is not a clip's id.")
                continue
            scene, _, digits = name.rpartition("_")
            number, info = str(int(digits)), metadata.get(_normalise_id(name))
            clip_dir = root / scene / name
            sources = self._find_generated(split, scene, name)
            poses, intrinsics = camera_files(clip_dir)
            yield Files(
                id=name,
                split=split,
                scene=scene or "real",
                number=number,
                boundaries=_parse_boundaries(row, columns[1:]),
                reference=clip_dir / (f"RGB{number}" if scene else f"{name}.mp4"),
                reference_poses=poses,
                reference_intrinsics=intrinsics,
                ors_length=clip_dir / (f"{number}/intrinsics.npy" if scene else "FRAMES"),
                generated=next(iter(sources), None),
                generated_images=next((path for path in sources if path.is_dir()), None),
                poses=self._find_estimated_poses(name, sources),
                prompt=prompts.get(name) or row.get("prompt"),
                subject=info.get("subject") if info else "",
                story=info.get("prompt") if info else "",
                questions=banks.get(_normalise_id(name)),
                answers=self.answers and self.answers / f"{name}.json",
            )
        output = child(self.generated, split)
        generated_ids = {
            p.stem.removeprefix("real_") for p in [*output.glob("*"), *output.glob("*/*_*")]
        }
        pattern = r"[A-Z].*_\d{3}" if split == "synthetic" else r"\d{3}"
        if unlisted := sorted(
            name for name in generated_ids - listed if re.fullmatch(pattern, name)
        ):
            self.notes.append(
                f"{workbook.name} does not list {short_list(unlisted)}, so they are left out."
            )

    def _find_generated(self, split: str, scene: str, name: str) -> list[Path]:
        """List the places that hold a generated clip, in order of precedence."""
        output = child(self.generated, split)
        clip_dirs = (
            [output / scene / name, output / name]
            if scene
            else [output / f"{start}{n}" for n in (name, int(name)) for start in ("", "real_")]
        )
        videos = [
            path for h in clip_dirs for path in (h.with_name(f"{h.name}.mp4"), h / f"{name}.mp4")
        ]
        videos += [clip_dir / "video.mp4" for clip_dir in clip_dirs]
        folders = [
            clip_dir / inner for clip_dir in clip_dirs for inner in ("frames", "samples-rgb", "")
        ]
        return [path for path in videos if path.is_file()] + [f for f in folders if images_in(f)]

    def _find_estimated_poses(self, name: str, sources: Sequence[Path]) -> Path | None:
        names = (f"{name}.npy", f"{name}.npz", f"pose/{name}.npz")
        explicit = [self.poses / file for file in names if self.poses]
        folders = (folder for source in sources for folder in (source, source.parent))
        adjacent = [folder / "poses.npy" for folder in folders if folder.name.endswith(name)]
        return next((path for path in explicit + adjacent if path.is_file()), None)

    def _read_metadata(self, path: Path) -> dict[str, Row]:
        rows = read_table(path, ("video_id", "subject")) if path.is_file() else []
        return {_normalise_id(f"{row.get('scene')}_{row.get('video_id')}"): row for row in rows}

    def _read_prompts(self) -> dict[str, str]:
        rows = read_table(self.prompts, ("prompt",)) if self.prompts else []
        if rows and not any(row.get("video_folder") or row.get("id") for row in rows):
            raise MemreelError(f"{self.prompts} needs a video_folder or an id column.")
        rows = [row for row in rows if row.get("skip").lower() != "yes"]
        return {clip_id(r.get("video_folder") or r.get("id")): r.get("prompt") for r in rows}

    def _read_selection(self, split: str) -> set[str] | None:
        path = child(self.data, "Real_Selected.xls")
        if split != "real" or not path.is_file():
            return None
        rows = read_table(path, ("id", "availability"))
        # The empty id keeps the set truthy, so an empty selection differs from no selection.
        return {"", *(clip_id(r.get("id")) for r in rows if r.get("availability").lower() == "yes")}

    def _find_question_banks(self) -> dict[str, Path]:
        """Find each failure case's question bank. The listing spells some scenes differently."""
        folder = self.data / "vqa_questions"
        listing = child(folder, "failure-cases.csv")
        rows = read_table(listing, ("scene", "video_id", "folder")) if listing.is_file() else []
        bank_files = {
            _normalise_id(p.stem.lower().removesuffix("-questions")): p
            for p in folder.rglob("*.csv")
        }
        keys = {
            _normalise_id(r.get("folder")): _normalise_id(f"{r.get('scene')}_{r.get('video_id')}")
            for r in rows
        }
        return {
            clip: bank_files.get(bank, folder / f"{bank}-questions.csv")
            for clip, bank in keys.items()
        }


def _normalise_id(name: str) -> str:
    """Normalise a name, so that `Zen_Garden-10` and `ZenGarden_010` are the same."""
    scene, number = re.split(r"[_-](?=[^_-]*$)", f"_{name}")
    return re.sub(r"[\W_]", "", scene).lower() + f"-{clip_id(number).lstrip('0')}"


def _parse_boundaries(row: Row, columns: Sequence[str]) -> tuple[int, int] | str:
    try:
        for text in map(row.get, columns):
            if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
                raise row.mistake(
                    f"{text} may hold a thousands separator. Write it without the dot"
                )
        leaves, returns = (int(row.number(column)) for column in columns)
        if min(leaves, returns) < 0:
            raise row.mistake("a frame number cannot be negative")
        if returns <= leaves:
            raise row.mistake(f"an object cannot leave at frame {leaves} and return at {returns}")
    except MemreelError as error:
        return str(error)
    return leaves, returns
