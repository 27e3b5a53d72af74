"""What real servers send, and what the judge makes of it."""

import json
import math
import signal
import subprocess
import sys
import threading
import time

import jsonschema
import pytest
from PIL import Image

from adapters.servers.chat import ChatClient, CutOffError
from adapters.servers.connection import TransportError
from analysis.judges import replies
from analysis.judges.vlm import VlmJudge
from memories.ledger.reader import LlmReader
from memories.ledger.record import Record
from testbed import MemreelError
from testbed.judge import Candidate, Question
from tests.support.chat_server import completion, everyone_present, ids_in, serving
from tests.support.readers import EMPTY
from tests.support.runs import analysis, wait_until

ROSTER = (
    Candidate(entity_id="A", name="a", kind="prop", appearance="x", expected_look="y"),
    Candidate(entity_id="B", name="b", kind="prop", appearance="x", ask_count=True, feature="z"),
)
QUESTION = Question(roster=ROSTER, lookalike_pairs=(("A", "B"),))
FRAME = [Image.new("RGB", (16, 16))]
ANSWER = '{"items": {"A": {"present": true}, "B": {"present": false}}}'
DRAFT = '{"items": {"A": {"present": false}, "B": {"present": true}}}'


def judged(respond, **settings):
    with serving(respond) as server:
        judge = VlmJudge(url=server.url, model="m", retries=0, **settings)
        return judge.judge(QUESTION, FRAME), server.requests


def presences(verdict):
    return [answer.present for answer in verdict.answers.values()]


def score(server, study, *words):
    quick = ["judge.frames=1", "judge.max_side=32", "judge.retries=0"]
    return ["score", f"out={study}", "judge=vlm", f"judge.url={server.url}", *quick, *words]


@pytest.mark.parametrize(
    "reply",
    [
        completion(None, reasoning=ANSWER),
        completion("", reasoning_content=f"Perhaps {DRAFT}? No: {ANSWER}"),
        completion(ANSWER, reasoning=DRAFT),
        completion(f"<think>Is it {DRAFT}, or {{not}}?</think>\n{ANSWER}"),
        completion(f"Is it {{this}}? {DRAFT}</think>```json\n{ANSWER}\n```"),
        completion(f"<|begin_of_box|>{ANSWER}<|end_of_box|>"),
        completion([{"type": "thinking", "text": DRAFT}, {"type": "text", "text": ANSWER}]),
    ],
)
def test_the_answer_is_found_behind_the_thinking(reply):
    verdict, requests = judged(lambda _: reply)
    assert presences(verdict) == [True, False] and len(requests) == 1


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        (completion(f"<think>{DRAFT} but", "length"), CutOffError, "max_tokens=1536"),
        (completion(f"so {DRAFT} but", "length"), CutOffError, "max_tokens"),
        (completion(None, "length", reasoning=DRAFT), CutOffError, "max_tokens"),
        (completion("", "abort"), TransportError, "abort"),
    ],
)
def test_a_reply_that_did_not_end_is_no_verdict(reply, error, message):
    with pytest.raises(error, match=message):
        judged(lambda _: reply)


def test_a_cut_off_first_shot_does_not_block_the_rest(memreel, study):
    first = iter([completion("", "length")])
    with serving(lambda request: next(first, None) or everyone_present(request)) as server:
        error = memreel(*score(server, study), ok=False).error
    assert "1 left unscored" in error and "max_tokens" in error


def test_a_judge_that_is_never_understood_fails_and_leaves_no_verdict(memreel, study):
    with serving(lambda _: completion("What a lovely boat!")) as server:
        assert "What a lovely boat!" in memreel(*score(server, study), ok=False).error
    assert len(server.requests) < 40 and not list(study.rglob("vlm*"))


def test_fields_can_be_left_out_and_added(memreel, study):
    def hosted(request):
        refused = [field for field in ("max_tokens", "temperature") if field in request]
        return (400, f"Unsupported: '{refused[0]}'", {}) if refused else everyone_present(request)

    words = ["judge.max_tokens=null", "judge.temperature=null", "judge.extra.effort=low"]
    with serving(hosted) as server:
        assert "max_tokens=null" in memreel(*score(server, study), ok=False).error
        memreel(*score(server, study, *words))
    last = server.requests[-1]
    assert last["effort"] == "low" and last["response_format"]["json_schema"]["strict"] is True


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("No idea, sorry.", None),
        ("No way to tell", None),
        ("Yes or no", None),
        ("No, I cannot tell.", None),
        ("No, there is none.", False),
        ("No boat is visible", False),
        ("**Answer:** yes", True),
    ],
)
def test_yes_no_or_neither(reply, expected):
    assert replies.yes_or_no(reply) is expected


@pytest.mark.parametrize(
    "items",
    [
        '[{"entity_id": "A", "present": true}, {"entity_id": "A", "present": false}]',
        '{"A": {"present": true}, "A": {"present": false}}',
    ],
)
def test_a_contradiction_is_an_abstention(items):
    verdict, _ = judged(lambda _: completion(f'{{"items": {items}}}'))
    assert presences(verdict) == [None]


def test_only_a_complete_and_valid_answer_fits_the_schema():
    _, (request,) = judged(lambda _: completion(ANSWER))
    fits = jsonschema.Draft202012Validator(request["response_format"]["json_schema"]["schema"])
    a = {"present": True, "state": "changed"}
    b = {"present": "abstain", "count": 2, "instance_match": "A"}
    assert fits.is_valid({"items": {"A": a, "B": b}, "extra": []})
    for items in (
        {"A": a},
        {"A": {"present": True}, "B": b},
        {"A": a, "B": b | {"instance_match": "prop"}},
        {"A": a, "B": b | {"count": -1}},
        {"A": a, "B": b, "C": a},
    ):
        assert not fits.is_valid({"items": items, "extra": []})


def test_yes_no_gives_a_probability_where_the_server_does():
    options = {"Yes": 0.5, " yes": 0.1, "No": 0.2, "A": 0.2}
    top = [{"token": token, "logprob": math.log(p)} for token, p in options.items()]
    tokens = [{"token": "<|begin_of_box|>", "logprob": 0}, top[0] | {"top_logprobs": top}]
    boxed = "<|begin_of_box|>Yes<|end_of_box|>"
    verdict, _ = judged(lambda _: completion(boxed, logprobs={"content": tokens}), mode="yes_no")
    assert [(a.present, a.score) for a in verdict.answers.values()] == [(True, 0.75)] * 2

    verdict, requests = judged(
        lambda r: (400, "no logprobs", {}) if "logprobs" in r else completion("No"), mode="yes_no"
    )
    assert presences(verdict) == [False, False] and len(requests) == 3


def test_yes_no_gives_a_thinking_model_room():
    def thinker(request):
        is_short = request["max_tokens"] < 99
        return completion("<think>No, wait", "length") if is_short else completion("</think>Yes")

    verdict, requests = judged(thinker, mode="yes_no")
    assert presences(verdict) == [True, True] and len(requests) == 3


def test_a_reply_that_drips_for_ever_meets_the_timeout():
    def drops():
        while True:
            time.sleep(0.02)
            yield " "

    with serving(lambda _: (200, drops(), {})) as server, pytest.raises(TransportError) as error:
        ChatClient(server.url, "m", timeout=0.3, retries=0).ask([], 8)
    assert "timeout=0.3" in str(error.value)


def test_ctrl_c_does_not_wait_for_a_server_that_hangs(study):
    release = threading.Event()
    with serving(lambda _: release.wait(600) and None) as server:
        command = [sys.executable, "-m", "memreel.cli", *score(server, study)]
        process = subprocess.Popen(command, stderr=subprocess.PIPE)
        try:
            wait_until(lambda: server.requests)
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=120)
        finally:
            process.kill()
            release.set()
    assert process.returncode == 130 and not list(study.rglob("*.lock"))


@pytest.mark.parametrize(("variable", "scheme"), [("http_proxy", "http"), ("all_proxy", "socks5")])
def test_a_local_server_is_reached_without_the_proxy(monkeypatch, variable, scheme):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with serving(lambda _: completion("proxy")) as proxy:
        monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{proxy.server_port}")
        verdict, _ = judged(lambda _: completion(ANSWER))
    assert presences(verdict) == [True, False] and not proxy.requests


@pytest.mark.parametrize(("said", "word"), [(True, "yes"), (False, "no")])
def test_a_judge_that_says_the_same_to_everything_is_named(memreel, study, said, word):
    def stubborn(request):
        return completion(json.dumps({"items": {e: {"present": said} for e in ids_in(request)}}))

    warning = f"says {word} to everything"
    with serving(lambda r: stubborn(r) if len(server.requests) < 9 else (500, "", {})) as server:
        assert warning in memreel(*score(server, study, "judge.concurrency=1"), ok=False).err
    with serving(stubborn) as server:
        memreel(*score(server, study))
    memreel("analyze", study, "--judge", "vlm")
    assert warning in memreel("tables", study).out
    memreel("analyze", study, "--judge", "exact", "--save")
    assert not analysis(study)["warnings"]


def test_the_judge_that_the_runs_name_takes_settings(memreel, tmp_path):
    words = ["judge=vlm", "stories=last_ferry", "shots=1", "video.frames=2", "out=a"]
    memreel("rollout", *words)
    with serving(everyone_present) as server:
        assert "1 judged" in memreel("score", "out=a", f"judge.url={server.url}").err


def test_the_ledgers_reader_uses_no_part_of_a_cut_off_reply():
    whole = json.dumps(EMPTY | {"characters": ["Ada", "Bo"], "look": ""})

    def names(respond):
        with serving(respond) as server:
            reader = LlmReader(url=server.url, model="m", max_tokens=10)
            return [mention.name for mention in reader.read("Ada and Bo.", Record())]

    cut = completion(whole[:24], "length")
    assert names(lambda _: completion(whole)) == ["Ada", "Bo"]
    with pytest.raises(MemreelError, match="a larger reader"):
        names(lambda _: cut)
    with pytest.raises(MemreelError, match="max_tokens"):
        names(lambda _: completion("<think>", "length"))
