"""Whatever happens to a study, every clip that it ever committed still exists somewhere."""

import contextlib
import io
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from memreel.cli import main
from testbed.disk import files
from testbed.store.find import survey
from testbed.store.writer import RunStore
from tests.support.runs import clips_below
from tests.support.videos import steady

SHOTS = 4
GENERATOR = """
import numpy as np
from testbed import Rendering

class Fickle:
    def generate(self, prompt, references, seed):
        frames = np.random.default_rng().random((2, 2, 2, 3)).repeat(8, 1).repeat(8, 2)
        return Rendering(frames, 2, report={"version": %d})
"""
DAMAGEABLE = ("clip.mp4", "shots.jsonl", "manifest*.json", "record.json", "*.png", "prompts.json")
DAMAGE = st.sampled_from(["delete", "empty", "garble"])
CONSENTS = st.sampled_from(["overwrite=true", "adopt=true", "", "shots=2"])
KILLS = st.none() | st.integers(1, 50)


class Killed(BaseException):
    pass


class Study(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp())
        self.run = self.home / "out/x/tale/seed_2026"
        self.committed, self.version = set(), 0
        self.prompts = [f"scene {number}" for number in range(SHOTS)]
        self.save_inputs()

    def teardown(self):
        shutil.rmtree(self.home)

    def save_inputs(self):
        (self.home / "fickle.py").write_text(GENERATOR % self.version)
        (self.home / "tale.txt").write_text("\n".join(self.prompts))

    def command(self, *words, killed_at=None):
        commit, syncs = RunStore.commit, iter(range(killed_at or 10**6))

        def noting(store, record):
            commit(store, record)
            self.committed.add((store.folder / record.clip).read_bytes())

        def mortal(descriptor):
            if next(syncs, None) is None:
                raise Killed

        with (
            patch.object(RunStore, "commit", noting),
            patch.object(files.os, "fsync", mortal),
            contextlib.chdir(self.home),
            contextlib.redirect_stderr(io.StringIO()),
            contextlib.suppress(Killed),
        ):
            return main(words)
        return None

    @initialize(killed_at=KILLS)
    def begin(self, killed_at):
        self.roll_out("", killed_at)

    @rule(consent=CONSENTS, killed_at=KILLS)
    def roll_out(self, consent, killed_at):
        words = ["generator=fickle.py", "memory=recency", "stories=tale.txt", "out=out", "name=x"]
        status = self.command("rollout", *words, *consent.split(), killed_at=killed_at)
        if consent == "overwrite=true" and killed_at is None:
            (run,) = survey(self.home / "out").runs
            assert status == 0 and [record.prompt for record in run.records] == self.prompts

    @rule(name=st.sampled_from(DAMAGEABLE), which=st.integers(0, 9), how=DAMAGE, killed_at=KILLS)
    def damage_and_repair(self, name, which, how, killed_at):
        if paths := sorted(p for p in self.run.rglob(name) if "set_aside" not in p.parts):
            data = (path := paths[which % len(paths)]).read_bytes()
            self.committed.discard(data)
            path.write_bytes(data[:99] + b"\xff" + data[100:] if how == "garble" else b"")
            if how == "delete":
                path.unlink()
        self.roll_out("", killed_at)

    @rule(consent=CONSENTS, killed_at=KILLS)
    def edit_the_code(self, consent, killed_at):
        self.version += 1
        self.save_inputs()
        self.roll_out(consent, killed_at)

    @rule(shot=st.integers(0, SHOTS - 1), consent=CONSENTS, killed_at=KILLS)
    def edit_the_story(self, shot, consent, killed_at):
        self.prompts[shot] += " again"
        self.save_inputs()
        self.roll_out(consent, killed_at)

    @rule(frames=st.integers(2, 3), killed_at=KILLS)
    def import_over_it(self, frames, killed_at):
        (self.home / "clips").mkdir(exist_ok=True)
        for number in range(SHOTS):
            steady(self.home / f"clips/{number}.mp4", frames)
        words = ["--stories", "tale.txt", "--name", "x", "--out", "out", "--overwrite"]
        self.command("import", "clips", *words, killed_at=killed_at)

    @invariant()
    def no_clip_is_lost(self):
        assert not self.committed - clips_below(self.home / "out")

    @invariant()
    def no_run_mixes_two_identities_unannounced(self):
        for run in survey(self.home / "out", may_be_empty=True).runs:
            makers = {record.report.get("version") for record in run.records if not record.flags}
            assert len(makers) <= 1 or run.manifest.changes


@pytest.mark.parametrize("histories", [6, pytest.param(30, marks=pytest.mark.integration)])
def test_any_history_of_edits_damage_and_kills(histories):
    tried = settings(max_examples=histories, stateful_step_count=8, phases=[Phase.generate])
    run_state_machine_as_test(Study, settings=tried)
