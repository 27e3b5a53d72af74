"""Where the report finds a run's pictures: in the run, or in a shared copy's thumbnails."""

import os
from pathlib import Path
from urllib.parse import quote

from stories.story import GivenPicture
from testbed import Run
from testbed.disk.files import FORMAT, read_json, write_json
from testbed.store.run import GIVEN, damaged_files
from testbed.video.pictures import read_picture, small_webp

_THUMBNAILS = "thumbnails.json"
_CLIP_SIDE, _REFERENCE_SIDE = 256, 128


def save_thumbnails(run: Run, folder: Path) -> None:
    """Save thumbnails of each clip's middle frame and each reference that is intact."""
    thumbnails = _read_thumbnails(run)
    if not run.manifest.is_copy:
        for picture in (p for p in run.story.pictures if p.path.is_file()):
            thumbnails[picture.digest] = small_webp(read_picture(picture.path), _REFERENCE_SIDE)
        for record in run.records:
            damaged = damaged_files(run.folder, record)
            for name in (record.clip, *(reference.image for reference in record.references)):
                if (key := record.sha256[name][:16]) in thumbnails or name in damaged:
                    continue
                if name == record.clip:
                    (frame,) = run.clip(record.shot).frames([record.duration / 2])
                    thumbnails[key] = small_webp(frame, _CLIP_SIDE)
                else:
                    thumbnails[key] = small_webp(read_picture(run.folder / name), _REFERENCE_SIDE)
    write_json(folder / _THUMBNAILS, {"format": FORMAT, "webp": thumbnails})


def _read_thumbnails(run: Run) -> dict[str, str]:
    if not (path := run.folder / _THUMBNAILS).is_file():
        return {}
    document = read_json(path)
    return dict(document["webp"])


class Pictures:
    """The pictures of one story's page. A thumbnail's address is `#` and its key in `embedded`."""

    def __init__(self, site: Path) -> None:
        self._site = site.resolve()
        self._run_urls: dict[Run, str] = {}
        self._thumbnails_by_run: dict[Run, dict[str, str]] = {}
        self.embedded: dict[str, str] = {}

    def address(self, run: Run, shot: int, name: str) -> str | None:
        return self._address(run, name, run.records[shot].sha256[name][:16])

    def given(self, run: Run, picture: GivenPicture) -> str | None:
        return self._address(run, f"{GIVEN}/{picture.path.name}", picture.digest)

    def _address(self, run: Run, name: str, key: str) -> str | None:
        if run not in self._run_urls:
            relative = Path(os.path.relpath(run.folder.resolve(), self._site))
            self._run_urls[run], self._thumbnails_by_run[run] = (
                quote(relative.as_posix()),
                _read_thumbnails(run),
            )
        if not run.manifest.is_copy:
            return f"{self._run_urls[run]}/{quote(name)}"
        if key not in self._thumbnails_by_run[run]:
            return None
        self.embedded[key] = self._thumbnails_by_run[run][key]
        return f"#{key}"
