import csv
import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from memreel.common.sheets import format_csv, read_sheet
from memreel.common.user_files import read_text
from stories import MemreelError, load_stories
from stories.skeletons.stresses import coverage
from tests.support.data import skeleton, write_json

PROMPTS = ["Zoë waves, twice", "No"]


@given(st.text(st.characters(exclude_categories=["C"]) | st.sampled_from("ab \n—→·é（）")))
@example("a" * 300_000 + "boat—her")
@example("((8k)), [[café]] ©™")
def test_valid_utf8_is_always_utf8(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "any.txt").write_bytes(text.encode())
    assert read_text(path) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Żaneta płynie łodzią do Gdańska.", "cp1250"),
        ("Přemysl čeká na nádraží.", "cp1250"),
        ("Şükrü ışığı yakıyor.", "cp1254"),
        ("Красный фонарь висит у двери.", "cp1251"),
        ("红色的灯笼挂在门口，小猫在睡觉。", "gbk"),
        ("It’s 30°C, and tea is €2.", "cp1252"),
    ],
)
def test_a_legacy_encoding_is_refused_at_its_line(tmp_path, text, encoding):
    (tmp_path / "a.txt").write_bytes("Zoë waves.\r\n\r\n".encode() + text.encode(encoding))
    with pytest.raises(MemreelError, match=r"a.txt, line 3: .* Save the file as UTF-8"):
        read_text(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("rows", "read"),
    [
        ("0.000;4.500", [0, 4.5]),
        ("0,25;4,500", [0.25, 4.5]),
        ("1 200;12\u202f000,5", [1200, 12000.5]),
        ("0;1.000", "Write 1000 or 1.0000"),
        ("0,5;1.000", "thousands separator"),
        ("0;-1,000", "thousands separator"),
        ("0.5;1.000\n0,5;2", "thousands separator"),
        ("0;1 2", "must be a number"),
        ("0;1 2345", "must be a number"),
    ],
)
def test_a_number_between_semicolons_is_read_only_if_it_has_one_meaning(tmp_path, rows, read):
    (path := tmp_path / "a.csv").write_text(f"start;end\n{rows}\n", encoding="utf-8")
    row = read_sheet(path, ["start", "end"])[0]
    if isinstance(read, list):
        assert [row.number("start"), row.number("end")] == read
    else:
        with pytest.raises(MemreelError, match=read):
            row.number("end")


def test_a_tilde_that_names_no_user_is_part_of_the_name(memreel, tmp_path):
    (tmp_path / "~draft.txt").write_text("Ada waves.")
    plan = ["stories=~draft.txt", "name=~v2", "out=~study", "memory=none", "--dry-run"]
    assert "~v2" in memreel("rollout", *plan).out


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.txt", "Zoë waves, twice\r\n\r\n# aside\r\nNo\r\n", "utf-8-sig"),
        ("a.TXT", "Zoë waves, twice\nNo", "utf-16"),
        ("a.csv", 'prompt\n"Zoë waves, twice"\nNo\n', "utf-8-sig"),
        ("a.csv", "My story;\n\nID; Prompt \n1;Zoë waves, twice\n;\n2;No\n", "utf-8"),
        ("a.tsv", "PROMPT\tDuration\nZoë waves, twice\t5,0\nNo\t\n", "utf-8"),
        ("a.csv", "prompt;duration\nZoë\xa0waves, twice;5\nNo;5\nTotal;10\n", "utf-8"),
        ("a.yaml", "- Zoë waves, twice\n- No\n", "utf-8"),
        ("a.yaml", "```yaml\n- Zoë waves, twice\n- No\n```\n", "utf-8"),
        ("a.yml", "Prompts:\n- prompt: Zoë waves, twice\n- {Prompt: No, duration: 5}\n", "utf-8"),
        ("a.json", '["Zoë waves, twice", "No"]', "utf-8-sig"),
    ],
)
def test_plain_lists_read_alike_however_they_were_saved(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    (story,) = load_stories(tmp_path / name)
    assert [(p.text, p.duration) for p in story.prompts] == [(text, 5.0) for text in PROMPTS]
    assert story.gold is None


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", b"\n\n", "0 prompts"),
        ("a.txt", "Ada paints the boat. château".encode("cp1252"), "line 1: this is not UTF-8"),
        ("a.txt", bytes(range(128)), "not UTF-8 text"),
        ("a.txt", "Ada waves.".encode("utf-16-le"), "not UTF-8 text"),
        ("a.txt", "Ada waves.".encode("utf-32"), "not UTF-8 text"),
        ("a.txt", "Ċ\nAda waves.".encode("utf-16")[:-1], "line 2: this is not UTF-8"),
        ("a.yaml", b"prompts:\n\t- Ada waves.\n", r"line 2: .*\\t- Ada waves"),
        ("a.yaml", "a: b\nc:\xa0d\ne: f\n".encode(), r"line 2: .*c:\\xa0d"),
        ("a.yaml", "a:\xa0b\nc: d\n".encode(), r"line 2: .*a:\\xa0b"),
        ("a.yaml", b"[" * 100_000, "nest"),
        ("a.yaml", b"[" * 600 + b"]" * 600, "nested too deeply"),
        ("a.yaml", b"&a [*a]", "limit of 500,000 values"),
        ("a.txt", b"x" * 10_001, "10,000 characters"),
        ("a.csv", b"prompt\nwaves, twice\n", "line 2: more cells than columns"),
        ("a.csv", b'prompt\n"open\nnext\n', "quotation marks"),
        ("a.csv", b"prompt,duration\nx,soon\n", "line 2: duration must be a number"),
        ("a.csv", b"start,end,prompt\n0,5,a\n4,9,b\n", "before the previous one ends"),
        ("a.yaml", b"- Dawn: Ada wakes\n", "holds a colon"),
        ("a.yaml", b"prompts: [a]\nprompts: [b]\n", "given twice"),
        ("a.yaml", b" " * (4 * 2**20 + 1), "limit of 4 MiB"),
        ("a.json", b'{"segments": [', "not valid JSON"),
        ("a.json", b'{"story_id": "../x", "segments": []}', "cannot name a folder"),
        ("a.docx", b"", "not a story file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_are_refused_by_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(MemreelError, match=message):
        load_stories(tmp_path / name)


@given(st.lists(st.text("=+-@'\",; a\n", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    path.write_text(format_csv([["text", "n"], *([cell, 1] for cell in cells)]))
    assert not any(row[0][0] in "=+-@" for row in csv.reader(io.StringIO(path.read_text())))
    assert [row.get("text") for row in read_sheet(path, ["text", "n"])] == cells


def test_a_benchmark_folder_gives_prompts_with_gold(shared):
    stories = load_stories(shared / "vmem-bench/trackB/en")
    assert [(len(s.prompts), len(s.gold.segments)) for s in stories] == [(87, 87), (71, 71)]
    assert load_stories(shared / "vmem-bench/trackB/en/gt") == stories


def test_the_papers_cohort_is_all_thirty_or_nothing(tmp_path):
    for number in range(1, 33):
        write_json(tmp_path / f"{number}.json", skeleton(story_id=f"{number:04d}_tale"))
    assert len(load_stories(tmp_path, cohort="paper")) == 30
    (tmp_path / "7.json").unlink()
    assert len(load_stories(tmp_path, cohort="0001-0030")) == 29
    with pytest.raises(MemreelError, match="0007"):
        load_stories(tmp_path, cohort="paper")


def test_bundled_stories_cover_every_stress_and_pass_the_strict_check(memreel):
    stories = load_stories("bundled")
    assert len(stories) == 10
    assert all(45 <= len(s.prompts) <= 80 and min(coverage(s.gold).values()) >= 4 for s in stories)
    assert "cannot tell apart" not in memreel("story", "check", "bundled", "--strict").out


def test_check_names_the_mistakes_that_compile(memreel, tmp_path):
    document = skeleton()
    assert (
        "0 errors, 0 warnings"
        in memreel("story", "check", write_json(tmp_path / "t.json", document)).out
    )
    document["entities"]["E2"]["appearance"] = "A girl much like Ada."
    document["scenes"][1]["actions"][0] = "Ada waves to Bea."
    document["scenes"][0]["events"] = [{"type": "state_change", "eid": "E1", "to": "old", "at": 2}]
    report = memreel(
        "story", "check", write_json(tmp_path / "t.json", document), "--strict", ok=False
    ).out
    assert "t.json: scenes[1].actions[0] (scene S2, seg_005): Bea (E2) is named in the" in report
    assert "seg_003): Ada (E1) is absent, so its state change is ignored" in report
    assert "seg_002): the look of Bea (E2) names Ada (E1), which is forbidden" in report


def test_film_gold_in_both_languages_and_three_modes(shared):
    films = shared / "vmem-bench/trackA"
    bunny, llama = load_stories(films)
    assert (len(bunny.prompts), bunny.prompts[1].start, bunny.prompts[1].duration) == (52, 11, 5)
    assert bunny.gold.entities["char_001"].changes_at[0] == 282
    plain, look = llama.prompts[1].text, llama.gold.entities["char_001"].appearance
    provided = load_stories(films, prompt_mode="description_provided")[1].prompts[1].text
    only = load_stories(films, prompt_mode="description_only")[1].prompts[1].text
    assert provided.startswith(f"{plain} Llama: {look}") and only.startswith(f"Entity 1: {look}")
    with pytest.raises(MemreelError, match="not language=en"):
        load_stories(films, language="en")
