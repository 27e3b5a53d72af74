"""The `vlm` judge against a loopback server that misbehaves."""

import base64
import io
import itertools
import json
import threading
import time
from email.utils import formatdate

import pytest
from PIL import Image

from adapters.servers import chat
from analysis.judges import replies
from analysis.judges.vlm import VlmJudge
from testbed import Clip
from testbed.judge import Candidate, Question
from tests.support.chat_server import completion, everyone_present, ids_in, serving, words_of
from tests.support.runs import analysis
from tests.support.videos import number_of, steady

QUESTION = Question(
    roster=tuple(Candidate(entity_id=e, name=e, kind="prop", appearance="x") for e in ("E1", "E2"))
)
FRAME = [Image.new("RGB", (16, 16))]
KEY = "sk-test-0123456789"


def score(server, study, *words):
    quick = ["judge.frames=1", "judge.max_side=32", "judge.backoff=0", "judge.retries=1"]
    return ["score", f"out={study}", "judge=vlm", f"judge.url={server.url}", *quick, *words]


def test_frames_are_sampled_here_labelled_and_constrained(tmp_path):
    clip = Clip.open(steady(tmp_path / "a.mp4", 81))
    with serving(everyone_present) as server:
        judge = VlmJudge(url=server.url, model="m", frames=8)
        judge.judge(QUESTION, clip.numbered_frames(judge.frames_to_see(clip)))
    (request,) = server.requests
    parts = request["messages"][0]["content"]
    images = (base64.b64decode(part["image_url"]["url"].split(",")[1]) for part in parts[1:16:2])
    assert [number_of(Image.open(io.BytesIO(data))) for data in images] == [
        0,
        11,
        23,
        34,
        46,
        57,
        69,
        80,
    ]
    assert [part["text"] for part in parts[:4:2]] == ["Frame 1 of 8:", "Frame 2 of 8:"]
    assert (request["temperature"], request["max_tokens"], request["path"]) == (
        0,
        1536,
        "/v1/chat/completions",
    )
    assert request["response_format"]["type"] == "json_schema"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (
            'Sure! {"items": [{"entity_id": "E1", "present": "YES", "count": "3 or 4",},]}!',
            {"E1": (True, 3)},
        ),
        (
            "{'items': [{'entity_id': 'E2', 'present': 0}, {'entity_id': 'E9', 'present': 1}]}",
            {"E2": (False, None)},
        ),
        ('{"items": [{"entity_id": "E1", "present": 0.8}, 7]}', {"E1": (None, None)}),
    ],
)
def test_replies_are_read_as_the_paper_reads_them(reply, expected):
    answers = replies.roster_answers(replies.json_object(reply), QUESTION)
    assert {eid: (answer.present, answer.count) for eid, answer in answers.items()} == expected


@pytest.mark.parametrize(
    ("reply", "calls"),
    [("I see a boat.", 2), ('{"items": [{"ent', 2), (None, 2), ('{"items": []}', 1)],
)
def test_an_unparsable_reply_is_kept(reply, calls):
    with serving(lambda _: completion(reply)) as server:
        verdict = VlmJudge(url=server.url, model="m").judge(QUESTION, FRAME)
    assert verdict.parse_error and verdict.replies == (reply or "",) * calls and not verdict.answers


def test_one_yes_or_no_per_entry():
    said = iter(["Yes.", "Nothing like it"])
    with serving(lambda _: completion(next(said))) as server:
        verdict = VlmJudge(url=server.url, model="m", mode="yes_no").judge(QUESTION, FRAME)
    assert [answer.present for answer in verdict.answers.values()] == [True, None]


def test_back_off_retry_after_and_time_outs(monkeypatch):
    pauses, stall = [], threading.Event()
    monkeypatch.setattr(
        "adapters.servers.connection.time",
        type("Clock", (), {"sleep": pauses.append, "time": time.time, "monotonic": time.monotonic}),
    )
    script = iter(
        [
            lambda: (429, "slow down", {"Retry-After": "40"}),
            lambda: (503, "", {"Retry-After": formatdate(time.time() + 100, usegmt=True)}),
            lambda: None,
            lambda: stall.wait(10) and None,
            lambda: (200, "<html>a proxy</html>", {}),
            lambda: completion("at last"),
        ]
    )
    with serving(lambda _: next(script)()) as server:
        assert chat.ChatClient(server.url, "m", retries=5, timeout=2).ask([], 8) == "at last"
        stall.set()
    assert pauses[0] == 40 and 90 < pauses[1] <= 100 and 4 <= pauses[2] < pauses[3] < pauses[4]


def test_one_shot_is_tried_first_and_the_key_reaches_no_file(memreel, study, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serving(lambda _: (401, f"bad key {KEY}", {})) as server:
        refusal = memreel(*score(server, study, "judge.key_env=OPENAI_API_KEY"), ok=False)
    assert len(server.requests) == 1 and "HTTP 401" in refusal.error and KEY not in refusal.err
    assert server.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"
    assert not list(study.rglob("vlm*"))
    echo = '{"items": {"%s": {"present": true}}, "your key": "%s"}'
    with serving(lambda r: completion(echo % (ids_in(r)[0], KEY))) as server:
        memreel(*score(server, study, "judge.key_env=OPENAI_API_KEY"))
    assert any(b"[key]" in path.read_bytes() for path in study.rglob("vlm*"))
    assert not any(KEY.encode() in path.read_bytes() for path in study.rglob("*.json*"))


def test_a_transport_failure_is_no_verdict_and_the_job_resumes(memreel, study):
    def flaky(request):
        return (
            (500, "oops", {})
            if "Odile drags Bram" in words_of(request)
            else everyone_present(request)
        )

    with serving(flaky) as server:
        assert (
            "2 left unscored" in memreel(*score(server, study, "questions=paper"), ok=False).error
        )
    assert "has not scored" in memreel("analyze", study, "--judge", "vlm", ok=False).error
    with serving(everyone_present) as server:
        memreel(*score(server, study))
        assert len(server.requests) == 2
        memreel(*score(server, study, "judge.concurrency=2"))
        assert len(server.requests) == 2
        memreel(*score(server, study, "questions=strict"))
        assert not any("Odile drags" in words_of(request) for request in server.requests[2:])
    assert "Several judges" in memreel("analyze", study, "--judge", "vlm", ok=False).error


def test_requests_are_concurrent_and_bounded(memreel, study):
    calls, together, active, peak = itertools.count(), threading.Barrier(3), [], []

    def respond(request):
        active.append(1)
        peak.append(len(active))
        if 1 <= next(calls) <= 3:
            together.wait(60)
        active.pop()
        return everyone_present(request)

    with serving(respond) as server:
        memreel(*score(server, study, "judge.concurrency=3"))
    assert max(peak) == 3


def test_unparsable_shots_can_count_as_in_the_paper_and_can_be_asked_again(memreel, study):
    def mumbling(request):
        return (
            completion("hmm")
            if "Odile drags Bram" in words_of(request)
            else everyone_present(request)
        )

    with serving(mumbling) as server:
        assert "2 unparsable" in memreel(*score(server, study, "questions=paper")).err
    memreel("analyze", study, "--judge", "vlm", "--second-judge", "exact", "--protocol", "paper")
    found = analysis(study)
    assert found["point"]["none"]["recall"] < 1 and found["conditions"]["none"]["unparsable"] == 1
    parsed = found["without_unparsable"]["recency_b3"]
    assert (parsed["shots"], parsed["diff"]["recall"]["a"]) == (25, 1)
    assert found["second_judge"]["agreement"]["overall"]["decoy"]["yes_judge1"] > 0.9
    assert "recall" in {change["metric"] for change in found["second_judge"]["changed_conclusions"]}
    with serving(everyone_present) as server:
        memreel(*score(server, study, "retry_unparsable=true"))
    memreel("analyze", study, "--judge", "vlm", "--protocol", "paper", "--save")
    assert len(server.requests) == 2 and analysis(study)["point"]["none"]["recall"] == 1


def test_the_same_entity_check(memreel, study):
    def respond(request):
        if "Strip A" not in words_of(request):
            return everyone_present(request)
        is_odile = "called Odile" in words_of(request)
        said = {"visible_A": True, "visible_B": is_odile, "same": True}
        return completion(json.dumps(said) if is_readable or is_odile else "?")

    coverage = {}
    for is_readable in (True, False):
        with serving(respond) as server:
            memreel(*score(server, study, "measures=same_entity", f"judge.model=m{is_readable}"))
        memreel("analyze", study, "--judge", "exact")
        rates = analysis(study)["point"]["none"]
        assert rates["same_entity"] == 1
        coverage[is_readable] = rates["same_entity_coverage"]
    assert 0 < coverage[True] < 0.5 and coverage[False] == 1
