"""Export camera runs in WorldAtlas's and MemoBench's folder layouts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analysis.revisit.loop.track import Track
from memreel.common.errors import MemreelError
from testbed import Run
from testbed.contracts import TRUE_POSES
from testbed.disk.files import FORMAT, atomic_write, hash_json, read_json, write_json
from testbed.disk.set_aside import set_aside
from testbed.store.run import check_inside
from testbed.store.writer import join_film, unbroken_frames
from testbed.video.pictures import encode_png


@dataclass(frozen=True)
class Export:
    """One condition and seed, which the suites treat as one model."""

    root: Path
    model: str

    @property
    def videos(self) -> Path:
        return self.root / "videos" / self.model

    @property
    def output(self) -> Path:
        return self.root / "output" / self.model

    def video_of(self, run: Run) -> Path:
        return self.videos / f"{run.story.id}.mp4"

    def add(self, run: Run) -> None:
        """Export a run, and set aside poses estimated from an earlier version of its clips."""
        route, video = run.story.route, self.video_of(run)
        assert route
        stamp_file, clip_dir = (
            video.with_name(f".{video.stem}.json"),
            self.output / (route.memobench or ""),
        )
        for path in (video, clip_dir):
            check_inside(self.root.parent, path)
        clips_hash = hash_json([record.sha256[record.clip] for record in run.records])
        exported_hash = read_json(stamp_file)["clips"] if stamp_file.is_file() else None
        if (
            exported_hash == clips_hash
            and video.is_file()
            and (clip_dir.is_dir() or not route.memobench)
        ):
            return
        if exported_hash not in (None, clips_hash):
            stale = [video, *Track(video).files, clip_dir if route.memobench else None]
            for path in filter(None, stale):
                if path.exists():
                    set_aside(self.root, f"{run} was made again", moved=[path])
        stamp_file.unlink(missing_ok=True)
        if not join_film(run, video):
            raise MemreelError(f"{run} has damaged clips, or mixed sizes. Repeat its rollout.")
        for number, frame in enumerate(unbroken_frames(run)) if route.memobench else ():
            with atomic_write(clip_dir / "frames" / f"{number:05d}.png") as scratch:
                scratch.write_bytes(encode_png(frame))
        if (poses := _true_poses(run)) is not None:
            sidecar = video.with_name(f"{video.stem}_vipe_ann")
            _save(sidecar / "poses_c2w.npy", poses)
            _save(sidecar / "intrinsics.npy", route.intrinsics(*run.records[0].size))
            if route.memobench:
                _save(clip_dir / "poses.npy", poses)
        write_json(stamp_file, {"format": FORMAT, "clips": clips_hash})


def _true_poses(run: Run) -> np.ndarray | None:
    """Return a simulator's ground-truth poses. Poses reported by a real model are not trusted."""
    reported = [record.report.get(TRUE_POSES) for record in run.records]
    if not (run.manifest.declared.is_simulator and all(reported)):
        return None
    return np.concatenate([np.array(poses)[bool(shot) :] for shot, poses in enumerate(reported)])


def _save(path: Path, array: np.ndarray) -> None:
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        np.save(file, array)
