"""Numbers that a default command gives can be believed."""

import json
import shutil
from pathlib import Path

import pytest

from analysis.judges import replies
from analysis.judges.verdicts import judge_labels
from analysis.revisit.results import ClipResult
from memreel.common.sheets import format_csv
from testbed import find_runs
from tests.support.chat_server import completion, everyone_present, ids_in, serving
from tests.support.data import skeleton, write_json
from tests.support.runs import NOISE, analysis

BLIND = """
from memreel import Answer, Verdict

class Blind:
    def frames_to_see(self, clip):
        return [0]

    def judge(self, question, frames):
        told = (question.prompt or "").lower()
        return Verdict(answers={c.entity_id: Answer(present=c.name.lower() in told)
                                for c in question.roster})
"""


def ask(memreel, folder, server, *words, **options):
    job = ["score", folder, "judge=vlm", f"judge.url={server.url}", "judge.frames=1"]
    return memreel(*job, *words, **options)


def counts_file(path, rows):
    path.write_text(format_csv([("condition", "story", "metric", "hits", "total"), *rows]))
    return path


def test_the_questions_give_nothing_away_unless_the_study_has_had_the_papers(memreel, tmp_path):
    Path("blind.py").write_text(BLIND)
    story = write_json(tmp_path / "tale.json", skeleton())
    for out, words in (("new", []), ("old", ["questions=paper"])):
        memreel("rollout", f"stories={story}", NOISE, f"out={out}")
        memreel("score", out, "judge=blind.py:Blind", *words)
        memreel("rollout", f"stories={story}", NOISE, f"out={out}", "memory=recency")
        memreel("score", out, "judge=blind.py:Blind")
        memreel("analyze", out)
    assert analysis("new")["point"]["none"]["recall"] == 0
    assert analysis("old")["point"]["recency_b3"]["recall"] > 0.5


def test_an_unparsable_verdict_is_missing_in_both_arms(memreel, study):
    with serving(everyone_present) as server:
        ask(memreel, study, server)
    for path in study.glob("recency_b3/*/*/verdicts/vlm*"):
        header, *entries = map(json.loads, path.read_text().splitlines())
        for entry in entries[::2]:
            entry["verdict"] = {"parse_error": True}
        path.write_text("".join(json.dumps(line) + "\n" for line in (header, *entries)))
    assert "14 shots with an unparsable verdict" in memreel("analyze", study, "--judge", "vlm").out
    assert [analysis(study)["diff"]["recency_b3"][m]["diff"] for m in ("recall", "avoid_ok")] == [
        0,
        0,
    ]
    memreel("analyze", study, "--judge", "vlm", "--protocol", "paper", "--save")
    assert analysis(study)["diff"]["recency_b3"]["recall"]["diff"] < -0.3


def per_frame(request):
    said = ({"items": {e: {"present": p} for e in ids_in(request)}} for p in (True, False))
    return completion("\n".join(map(json.dumps, said)))


def worded(request):
    first, *rest = ids_in(request)
    items = {first: {"present": True}} | {e: {"present": "clearly there"} for e in rest}
    return completion(json.dumps({"items": items}))


@pytest.mark.parametrize("respond", [per_frame, worded])
def test_a_reply_that_cannot_be_read_is_no_verdict(memreel, study, respond):
    with serving(respond) as server:
        assert "unparsable" in ask(memreel, study, server, ok=False).error


@pytest.mark.parametrize(
    ("reply", "answer"), [("1. No", False), ("1) yes", True), ("1. No\n2. Yes", None), ("1", True)]
)
def test_a_lists_number_is_no_answer(reply, answer):
    assert replies.yes_or_no(reply) is answer


def test_a_verdict_belongs_to_the_model_that_gave_it(memreel, study):
    def answering_as(model):
        def respond(request):
            status, body, headers = everyone_present(request)
            return status, json.dumps(json.loads(body) | {"model": model}), headers

        return serving(respond)

    with answering_as("small.gguf") as server:
        ask(memreel, study / "none", server)
        asked = len(server.requests)
        ask(memreel, study / "none", server)
        assert len(server.requests) == asked
    (earlier, *_) = study.glob("none/*/*/verdicts/*small*")
    without_shots = study / "recency_b3/last_ferry/seed_2026/verdicts" / earlier.name
    without_shots.write_text(earlier.read_text().splitlines(keepends=True)[0])
    with answering_as("large.gguf") as server:
        ask(memreel, study, server)
    assert without_shots.exists()
    small, large = (
        [k for k in judge_labels(find_runs(study)) if s in k] for s in ("small", "large")
    )
    assert len(small) == len(large) == 1
    assert len(list(study.glob(f"*/*/*/verdicts/{large[0]}.jsonl"))) == 4
    memreel("analyze", study, "--judge", small[0], ok=False)


def label(memreel, folder, present):
    rows = [
        (run.manifest.condition, run.manifest.story, segment.segment_id, entry.eid, present)
        for run in find_runs(folder)
        for segment in run.story.gold.segments[: len(run.records)]
        for entry in segment.cast
    ]
    header = ("condition", "story", "segment_id", "entity_id", "present")
    (folder / "labels.csv").write_text(format_csv([header, *rows]))
    memreel("score", folder, "judge=answers", f"judge.path={folder}/labels.csv")


def test_two_peoples_files_of_one_name_are_not_one_judge(memreel, study, tmp_path):
    other = Path(shutil.copytree(study, tmp_path / "other"))
    label(memreel, study, "yes")
    label(memreel, other, "no")
    assert "answers" in memreel("analyze", study, other, "--judge", "answers", ok=False).error


@pytest.mark.parametrize("again", [["score", "replay"], ["rollout", "memory=random"]])
def test_a_replay_follows_its_sources_corrected_labels(memreel, study, again):
    replay = ["generator=replay", f"generator.source={study}/none", "out=replay"]
    label(memreel, study, "no")
    memreel("rollout", "-m", "memory=none,recency", *replay)
    label(memreel, study, "yes")
    memreel(*again, *replay * (again[0] == "rollout"))
    memreel("analyze", "replay", "--judge", "answers")
    assert analysis("replay")["point"]["recency_b3"]["ref_precision"] > 0.5


def test_choosing_nothing_does_not_pay(memreel, study):
    Path("shy.py").write_text(
        "from memreel import Reference\nclass Shy:\n    def observe(self, shot, clip): pass\n"
        "    def select(self, shot, budget): return [Reference(0, 0.5)] * (shot.index == 1)\n"
    )
    replay = ["generator=replay", f"generator.source={study}/none", "out=replay"]
    memreel("rollout", "-m", "memory=recency,shy.py:Shy", *replay)
    memreel("analyze", "replay", "--baseline", "recency_b3", "--save")
    shy, busy = (analysis("replay")["point"][name] for name in ("shy_b3", "recency_b3"))
    assert shy["ref_recall"] <= shy["ref_f1"] <= shy["ref_precision"]
    assert shy["ref_f1"] < busy["ref_f1"]


def test_a_camera_that_never_returns_has_no_revisit_scores():
    values = {"memory_return_gate": 0, "memory_geometric_closure": 0.9, "long_sequence_x": 0.5}
    clip = ClipResult(id="a", group="a", values=values)
    assert clip.without_false_revisit().values == values | {"memory_geometric_closure": None}
    returning = clip.model_copy(update={"values": values | {"memory_return_gate": 1}})
    assert returning.without_false_revisit() == returning


def test_a_side_question_leaves_the_studys_result(memreel, study):
    memreel("analyze", study)
    result = analysis(study)
    side = memreel("analyze", study, "--conditions", "recency_b3,none", "--baseline", "recency_b3")
    assert analysis(study) == result
    assert side.out.index("| recency_b3") < side.out.index("| none")
    memreel("analyze", study, "--baseline", "recency_b3", "--save")
    assert analysis(study)["baseline"] == "recency_b3"


def test_copies_of_a_story_count_once(memreel, tmp_path):
    for copy in range(3):
        write_json(tmp_path / f"tales/{copy}.json", skeleton(story_id=f"tale_{copy}"))
    memreel("rollout", "-m", "memory=none,recency", "stories=tales", NOISE, "shots=2", "out=o")
    with serving(everyone_present) as server:
        ask(memreel, "o", server)
    memreel("analyze", "o")
    assert analysis("o")["n_stories"] == 1


def test_stories_that_agree_give_no_certainty(memreel, tmp_path):
    rows = [(c, f"s{story}", "recall", 9, 9) for c in ("none", "m") for story in range(4)]
    memreel("analyze", counts_file(tmp_path / "same.csv", rows), "--json", "analysis.json")
    found = analysis(tmp_path)
    assert found["diff"]["m"]["recall"]["lo"] < -0.05 < 0.05 < found["diff"]["m"]["recall"]["hi"]
    assert (
        found["interval"]["m"]["recall"]["lo"] < 0.95 <= found["interval"]["m"]["recall"]["hi"] <= 1
    )
