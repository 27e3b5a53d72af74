"""Whatever interrupts a run, the finished run equals an unbroken one."""

import errno
import json
import os
import random
import resource
import signal
import time

import pytest

from testbed.disk import files
from tests.support.data import prompts_file, skeleton, write_json
from tests.support.runs import NOISE, PARTS, committed, outcome, records, start, wait_until

RUN = "recency_b3/plain/seed_2026"


@pytest.fixture
def job(tmp_path):
    return [NOISE, "memory=recency", f"stories={prompts_file(tmp_path)}"]


@pytest.fixture
def unbroken(memreel, job, tmp_path):
    memreel("rollout", *job, "out=unbroken")
    return outcome(tmp_path / "unbroken")


def test_raising_shots_continues_and_repeating_makes_nothing(memreel, job, unbroken, tmp_path):
    memreel("rollout", *job, "out=a", "shots=2")
    assert "4 shots made, 2 kept" in memreel("rollout", *job, "out=a").err
    assert "0 shots made, 6 kept" in memreel("rollout", *job, "out=a", "shots=3").err
    assert outcome(tmp_path / "a") == unbroken


def test_sigkill_at_random_moments(memreel, tmp_path):
    job = [NOISE, "memory=recency", f"stories={prompts_file(tmp_path, 40)}"]
    roll = random.Random(7)
    for _ in range(5):
        before, process = committed(tmp_path / "a"), start(*job, "out=a")
        wait_until(lambda: committed(tmp_path / "a") > before)  # noqa: B023
        time.sleep(roll.random() / 15)
        process.kill()
        process.communicate()
    assert 0 < committed(tmp_path / "a") < 40
    assert "stopped" in memreel("status", "a").out
    memreel("rollout", *job, "out=a")
    memreel("rollout", *job, "out=b")
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b")
    assert not list((tmp_path / "a").rglob(".*"))


def test_a_disk_that_fills_at_any_write(memreel, job, unbroken, tmp_path, monkeypatch):
    real_fsync = os.fsync
    for writes_left in range(0, 60, 7):
        countdown = iter(range(writes_left))

        def fsync(descriptor, countdown=countdown):
            if next(countdown, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            real_fsync(descriptor)

        with monkeypatch.context() as patch:
            patch.setattr(files.os, "fsync", fsync)
            assert (
                "No space left" in memreel("rollout", *job, f"out=o{writes_left}", ok=False).error
            )
        memreel("rollout", *job, f"out=o{writes_left}")
        assert outcome(tmp_path / f"o{writes_left}") == unbroken


def test_a_write_that_the_kernel_cuts_short(memreel, job, unbroken, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    process = start(*job, "out=a", "retries=0", preexec_fn=limit_files)
    assert "File too large" in process.communicate()[1] and process.returncode == 1
    memreel("rollout", *job, "out=a")
    assert outcome(tmp_path / "a") == unbroken


@pytest.mark.parametrize("damage", ["truncate", "flip", "delete", "reference"])
def test_a_damaged_shot_alone_is_made_again(memreel, job, unbroken, tmp_path, damage):
    memreel("rollout", *job, "out=a")
    path = (
        tmp_path
        / "a"
        / RUN
        / "shots/0002"
        / ("reference_1.png" if damage == "reference" else "clip.mp4")
    )
    data = path.read_bytes()
    path.write_bytes(data[:100] if damage == "truncate" else data[:900] + b"\x55\xaa" + data[902:])
    if damage == "delete":
        path.unlink()
    made = "0 shots made, 6 kept" if damage == "reference" else "1 shot made, 5 kept"
    assert made in memreel("rollout", *job, "out=a").err
    assert outcome(tmp_path / "a") == unbroken


def test_shots_after_a_repair_that_differs_are_set_aside(memreel, job, tmp_path, monkeypatch):
    memreel("rollout", *job, "out=a")
    last_clip = (tmp_path / "a" / RUN / "shots/0005/clip.mp4").read_bytes()
    (tmp_path / "a" / RUN / "shots/0002/clip.mp4").unlink()
    monkeypatch.setenv("NOISE_SALT", "other hardware")
    assert "4 shots made, 2 kept" in memreel("rollout", *job, "out=a").err
    (kept,) = (tmp_path / "a" / RUN).glob("set_aside/*/0005/clip.mp4")
    assert kept.read_bytes() == last_clip


@pytest.mark.parametrize(
    "tear", [lambda data: data[:-40], lambda data: data.replace(b'"shot": 3, "seg', b"\0\0")]
)
def test_a_torn_or_garbled_record(memreel, job, unbroken, tmp_path, tear):
    memreel("rollout", *job, "out=a")
    log = tmp_path / "a" / RUN / "shots.jsonl"
    log.write_bytes(tear(log.read_bytes()))
    memreel("rollout", *job, "out=a")
    assert outcome(tmp_path / "a") == unbroken


def test_a_second_writer_is_refused(memreel, job, unbroken, tmp_path):
    first = start(*job, "out=a", env=os.environ | {"NOISE_SLEEP": "30"})
    try:
        wait_until((tmp_path / "a" / RUN / "shots").exists)
        assert f"process {first.pid}" in memreel("rollout", *job, "out=a", ok=False).error
        assert "running" in memreel("status", "a").out
    finally:
        first.kill()
        first.communicate()
    memreel("rollout", *job, "out=a")
    assert outcome(tmp_path / "a") == unbroken


def test_a_passing_failure_is_retried(memreel, job, unbroken, tmp_path, monkeypatch):
    monkeypatch.setenv("NOISE_FAULT", f"number 3|{tmp_path / 'failed_once'}")
    memreel("rollout", *job, "out=a")
    assert outcome(tmp_path / "a") == unbroken
    assert "out of memory" in (tmp_path / "a" / RUN / "failures.jsonl").read_text()


def test_nans_stop_one_story_and_the_others_go_on(memreel, job, unbroken, tmp_path, monkeypatch):
    both = f"stories=[plain.txt,{prompts_file(tmp_path, name='other').name}]"
    monkeypatch.setenv("NOISE_FAULT", "plain scene number 3|nan")
    error = memreel("rollout", *job[:2], both, "out=a", ok=False).error
    assert "Shot 3 failed 3 times" in error and "NaN" in error
    assert [len(records(run)) for run in sorted((tmp_path / "a").glob("*/*/*"))] == [6, 3]
    assert "1 finished, 1 failed" in memreel("status", "a").out
    monkeypatch.delenv("NOISE_FAULT")
    memreel("rollout", *job, "out=a")
    assert unbroken.items() <= outcome(tmp_path / "a").items()


def test_a_black_clip_is_flagged(memreel, job, monkeypatch):
    monkeypatch.setenv("NOISE_FAULT", "number 1|black")
    assert "shot 1 is black" in memreel("rollout", *job).err


def test_state_resumes_a_memory_and_a_failed_observe_keeps_the_clip(
    memreel, job, tmp_path, monkeypatch
):
    job[1] = f"memory={PARTS}:Counting"
    memreel("rollout", *job, "out=unbroken")
    memreel("rollout", *job, "out=a", "shots=3")
    memreel("rollout", *job, "out=a")
    assert outcome(tmp_path / "a") == outcome(tmp_path / "unbroken")
    assert records(tmp_path / "a/counting_b3/plain/seed_2026")[-1]["memory_state"] == {"asked": 6}

    monkeypatch.setenv("COUNTING_FAULT", "4")
    assert "cannot observe" in memreel("rollout", *job, "out=b", ok=False).error
    assert committed(tmp_path / "b") == 5
    monkeypatch.delenv("COUNTING_FAULT")
    assert "1 shot made, 5 kept" in memreel("rollout", *job, "out=b").err
    assert outcome(tmp_path / "b") == outcome(tmp_path / "unbroken")


def test_another_identity_is_refused_by_field(memreel, tmp_path):
    job = [f"stories={prompts_file(tmp_path)}", "shots=1", "video.frames=2"]
    memreel("rollout", *job)
    memreel("rollout", *job, "retries=0", "cache=elsewhere", "judge=vlm")
    error = memreel("rollout", *job, "video.zoom=1.2", ok=False).error
    assert "generator.video.zoom was 1.07 and is now 1.2" in error and "overwrite=true" in error
    assert "1 shot made" in memreel("rollout", *job, "video.zoom=1.2", "overwrite=true").err
    (tmp_path / "plain.txt").write_text("other words")
    assert ": story was" in memreel("rollout", *job, "video.zoom=1.2", ok=False).error


def test_a_setting_that_a_later_release_adds_does_not_block_a_resume(memreel, tmp_path):
    job = [f"stories={prompts_file(tmp_path)}", "video.frames=2"]
    memreel("rollout", *job, "shots=1")
    (path,) = tmp_path.rglob("manifest.json")
    manifest = json.loads(path.read_text())
    del manifest["identity"]["generator.video.zoom"]
    write_json(path, manifest)
    memreel("rollout", *job, "shots=2", "video.zoom=1.2", ok=False)
    assert "1 shot made, 1 kept" in memreel("rollout", *job, "shots=2").err


def test_corrected_gold_costs_no_shots_and_voids_the_verdicts(memreel, tmp_path):
    document = skeleton()
    job = [f"stories={write_json(tmp_path / 't.json', document)}", "video.frames=2", "out=a"]
    memreel("rollout", *job)
    memreel("score", "out=a")
    document["scenes"][1]["present"].append("E5")
    write_json(tmp_path / "t.json", document)
    assert "0 shots made" in memreel("rollout", *job).err
    assert "has not scored" in memreel("analyze", "a", ok=False).error


@pytest.mark.parametrize("name", ["manifest.json", "shots.jsonl"])
def test_a_newer_format_is_refused_and_left_alone(memreel, job, tmp_path, name):
    memreel("rollout", *job, "out=a", "shots=2")
    path = tmp_path / "a" / RUN / name
    path.write_text(newer := path.read_text().replace('"format": 2', '"format": 3'))
    assert f"{name} has format 3" in memreel("rollout", *job, "out=a", ok=False).error
    assert path.read_text() == newer
