"""Run stories through a released system, and save each as a run."""

from collections.abc import Sequence

from adapters.foreign.long_videos import Cutting, split_video
from adapters.foreign.systems import LOG, System
from memreel.common.errors import MemreelError, pluralise, short_list
from memreel.common.log import inform, warn
from memreel.config.names import check_name
from memreel.ingest.import_clips import Destination, build_import_manifest, save_pieces
from memreel.rollouts.callbacks import Callbacks
from stories import Story
from testbed.disk.files import hash_file, write_text
from testbed.disk.set_aside import set_aside
from testbed.store.records import Manifest
from testbed.store.resume import ResumePolicy
from testbed.store.run import is_intact
from testbed.store.writer import open_run

#: The run's subfolder for the system's inputs, log and video.
_FOLDER = "system"
#: Holds the video's hash. Written only after the system exits successfully.
_DONE = "done.txt"


def run_system(
    system: System,
    stories: Sequence[Story],
    shots: int | None,
    destination: Destination,
    callbacks: Callbacks,
) -> None:
    check_name(destination.name)
    planned = []
    for story in stories:
        count = min(shots or len(story.prompts), len(story.prompts))
        system.check(count)
        # The whole video depends on its length.
        identity = system.identity | {"generator.clips": pluralise(count, "shot")}
        planned.append((story, build_import_manifest(destination, story, count, identity)))
        destination.shots_to_make(planned[-1][1], story)
    failed = []
    for story, manifest in planned:
        try:
            _run_story(system, story, manifest, destination, callbacks)
        except MemreelError as error:
            warn(f"{story.id}: {error}")
            failed.append(story.id)
    if failed:
        raise MemreelError(f"Unfinished: {short_list(failed)}. The same command plays only those.")


def _run_story(
    system: System, story: Story, manifest: Manifest, destination: Destination, callbacks: Callbacks
) -> None:
    folder, count = destination.folder(story), manifest.shots_planned
    with open_run(folder, manifest, story, ResumePolicy(destination.overwrite)) as store:
        if sum(is_intact(folder, record) for record in store.records) == count:
            inform(f"{folder} is finished")
            return
        work_dir, done_file = folder / _FOLDER, folder / _FOLDER / _DONE
        video = next(work_dir.glob("output/*.mp4"), None)
        stamp = f"{story.text_hash} {video and hash_file(video)}"
        if not (video and done_file.is_file() and done_file.read_text() == stamp):
            if work_dir.exists():
                set_aside(folder, "the system was run again", moved=[work_dir])
            inform(f"{story.id}: playing {pluralise(count, 'shot')}; see {work_dir / LOG}")
            try:
                video = system.run(
                    [p.text for p in story.prompts[:count]], destination.seed, work_dir
                )
            except MemreelError as error:
                store.note_failure(0, error)
                raise
            store.set_aside_from(0, "they came from another video")
            write_text(done_file, f"{story.text_hash} {hash_file(video)}")
        cutting = Cutting(frames_per_shot=system.latent_frames, in_latent_frames=True)
        save_pieces(store, split_video(video, count, count, cutting), callbacks)
    inform(f"Wrote {folder}: {pluralise(count, 'shot')}")
