"""Draft the cast of stories without gold, for the identity measures. No judge ever sees it."""

import glob
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from analysis.journal import Journal
from analysis.measures.base import Values
from memreel.common.errors import MemreelError
from memreel.common.log import inform, warn
from memreel.config.build import Builder
from memreel.ingest.draft import check_and_draft
from memreel.rollouts.callbacks import Callbacks
from stories import Story
from stories.readers.plain import placeholder_story
from testbed import Run
from testbed.branches.branch import study_of
from testbed.contracts import as_json
from testbed.identity import Identity


class CastDrafter:
    """Drafts each story once, and reuses the draft that any run of the study has saved.

    With `is_reader_named`, a saved draft is reused only if it came from this reader.
    """

    def __init__(
        self, reader: Mapping[str, Any], is_reader_named: bool, callbacks: Callbacks
    ) -> None:
        self._config, self._is_reader_named = reader, is_reader_named
        self._builder, self._callbacks = Builder(), callbacks
        self._casts: dict[str, Values] = {}

    def __call__(self, run: Run) -> Values:
        story = run.story
        if story.text_hash not in self._casts:
            self._casts[story.text_hash] = self._saved(run) or self._draft(story)
        return self._casts[story.text_hash]

    @cached_property
    def _reader(self) -> tuple[Any, Identity]:
        return self._builder.build("reader", self._config), self._builder.full_identity()

    def _saved(self, run: Run) -> Values | None:
        siblings = study_of(run).glob(f"*/{glob.escape(run.manifest.story)}/seed_*")
        paths = sorted(p for f in (*siblings, run.folder) for p in f.glob("measures/[!.]*.jsonl"))
        for cast in filter(None, (Journal(path).header.get("cast") for path in paths)):
            if cast["story"] == run.story.text_hash and not (
                self._is_reader_named and self._reader[1].differences(Identity(cast["reader"]))
            ):
                return dict(cast)
        return None

    def _draft(self, story: Story) -> Values:
        if story.text_hash == placeholder_story(story.id, len(story.prompts)).text_hash:
            raise MemreelError(
                f"Story {story.id} has no prompts to draft a cast from. Import its clips with "
                "--stories, or use measures=[quality]."
            )
        reader, identity = self._reader
        inform(f"Drafting the cast of {story.id} from its prompts.")
        skeleton = check_and_draft(story, reader, self._builder, self._callbacks)
        if not skeleton["entities"]:
            warn(f"The reader found no cast in {story.id}. Give it gold, or name another reader=.")
        cast = {"story": story.text_hash, "reader": identity.essentials(), "skeleton": skeleton}
        return dict(as_json(cast, "A drafted cast"))
