"""Every column, field and picture that a user gives is used, or refused by name."""

import json
import struct

import pytest
from PIL import Image

from memories.cast import Cast
from stories import MemreelError, load_stories
from stories.readers.given_pictures import with_pictures_from
from testbed import Shot, find_runs
from testbed.contracts import Given
from testbed.video.photos import read_photo
from tests.support.data import write_json
from tests.support.runs import NOISE


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return load_stories(tmp_path / name)[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "id,prompt\n1,a\n1,b\n2,c\n", "'id' does not number one story"),
        ("a.csv", "story,prompt\n1,a\n2,b\n", "'story' does not number one story"),
        ("a.csv", "shot,prompt\n2,a\n1,b\n", "'shot' does not number one story"),
        ("a.csv", "prompt,\na,blurry\nb,dark\n", "without a name"),
        ("a.csv", "prompt,Duration (ms)\na,300\n", r"'duration_\(ms\)' is not understood"),
        ("a.csv", "prompt,Negative prompt\na,blur\n", "'negative_prompt' is not understood"),
        ("a.csv", "prompt,present\na,Ida\n", "'present' describes a film"),
        ("a.csv", "prompt,start\na,3\n", "'start' describes a film"),
        ("a.csv", "prompt,start,end,duration\na,0,3,4\n", "not end minus start"),
        ("a.json", '[["a", "b"], ["c"]]', "item 1 is a list"),
        ("a.json", '[{"caption": "a"}]', "'caption', and no `prompt`"),
        ("a.json", '[{"prompt": "a", "seconds": 2}]', "'seconds' is not understood"),
        ("a.json", '[{"prompt": "a", "story": 1}, {"prompt": "b", "story": 2}]', "'story' does"),
        ("a.json", '{"prompts": ["a"], "durations": [2]}', "'durations' beside"),
        ("a.json", '{"first": ["a"], "second": ["b"]}', "has first, second"),
        ("a.jsonl", '{"prompts": ["a"], "lengths": [2]}', "'lengths' beside"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(tmp_path, name, text, message):
    with pytest.raises(MemreelError, match=message) as refusal:
        read(tmp_path, name, text)
    assert "colon" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "#,Prompt,Duration (sec),Notes,_mood,Spare\n9,a,2,x,y,\n10,b,0:07,,,\n"),
        ("a.csv", "Story,Shot No.,prompt,duration_s\nt,S1a,a,2\nt,S1b,b,7\n"),
        ("a.yaml", "prompts: [{prompt: a, Duration (s): 2}, {prompt: b, duration: 7}]"),
    ],
)  # fmt: skip
def test_numbers_comments_and_units_are_plain(tmp_path, name, text):
    assert [(p.text, p.duration) for p in read(tmp_path, name, text).prompts] == [
        ("a", 2),
        ("b", 7),
    ]


@pytest.mark.parametrize("separator", "、，；｜،|")
def test_a_films_cast_is_split_in_any_script(tmp_path, separator):
    text = f"start,end,prompt,present\n0,1,a,阿花{separator}Renée\n1,2,b,RENE\u0301E\n"
    gold = read(tmp_path, "film.csv", text).gold
    assert [entity.name for entity in gold.entities.values()] == ["Renée", "阿花"]
    assert gold.segments[1].cast[0].op == "recall"


def paint(folder, *names):
    for name in names:
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8 + len(str(path))), (sum(name.encode()) % 256, 0, 0)).save(path)


@pytest.fixture
def two(tmp_path):
    return [read(tmp_path, f"{name}.txt", "Ida meets Jo and Kit.") for name in ("one", "two")]


def test_linked_common_and_own_pictures_are_all_used(memreel, two, tmp_path):
    paint(tmp_path, "cast/Ida.jfif", "cast/Jo.png", "cast/one/Jo.png", "far/1.png", "far/2.png")
    (tmp_path / "cast/Kit").symlink_to(tmp_path / "far")
    (tmp_path / "cast/Thumbs.db").touch()
    first, second = with_pictures_from(tmp_path / "cast", two)
    files = [
        [str(p.path.relative_to(tmp_path / "cast")) for p in s.pictures] for s in (first, second)
    ]
    assert files[0] == ["one/Jo.png", "Ida.jfif", "Kit/1.png", "Kit/2.png"]
    assert files[1] == ["Ida.jfif", "Jo.png", "Kit/1.png", "Kit/2.png"]
    job = ["rollout", "memory=cast", "stories=[one.txt,two.txt]", "pictures=cast", NOISE]
    assert "Pictures in two: Ida 1, Jo 1, Kit 2" in memreel(*job).err
    memreel(*job, "first=1", "--dry-run")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["Ida.png", "Jo.pdf"], r"Jo\.pdf"),
        (["Ida/1.png", "Ida/2.tga"], r"2\.tga"),
        (["one/Ida.png", "Joe.png"], "pictures of Joe"),
        (["one/Ida.png", "tow/Ida.png"], "pictures of tow"),
        (["one/Ida.png", "two/Ida.png", "ida.png"], "pictures of ida"),
    ],
)
def test_a_file_that_nobody_takes_is_refused(two, tmp_path, names, message):
    paint(tmp_path / "cast", *names)
    with pytest.raises(MemreelError, match=message):
        with_pictures_from(tmp_path / "cast", two)


@pytest.mark.parametrize(("target", "message"), [("cast", "holds it"), ("gone", "link to nothing")])
def test_a_link_that_leads_nowhere_is_refused(two, tmp_path, target, message):
    paint(tmp_path, "cast/Ida.png")
    (tmp_path / "cast/Jo").symlink_to(tmp_path / target)
    with pytest.raises(MemreelError, match=message):
        with_pictures_from(tmp_path / "cast", two)


def linear_profile(space):
    """Make an ICC profile with a gamma of 1, in which 128 is sRGB's 188."""

    def xyz(*values):
        return b"XYZ " + bytes(4) + struct.pack(">3i", *(round(v * 65536) for v in values))

    white, curve = xyz(0.9642, 1, 0.8249), b"curv" + bytes(8)
    tags = {b"wtpt": white, b"kTRC": curve}
    if space == b"RGB ":
        tags = {b"wtpt": white, b"rTRC": curve, b"gTRC": curve, b"bTRC": curve}
        tags |= {b"rXYZ": xyz(0.4361, 0.2225, 0.0139), b"gXYZ": xyz(0.3851, 0.7169, 0.0971)}
        tags |= {b"bXYZ": xyz(0.1431, 0.0606, 0.7141)}
    table, at = struct.pack(">I", len(tags)), 132 + 12 * len(tags)
    for name, data in tags.items():
        table, at = table + name + struct.pack(">2I", at, len(data)), at + len(data)
    header = struct.pack(">3I", at, 0, 0x02100000) + b"mntr" + space + b"XYZ " + bytes(12) + b"acsp"
    return (header.ljust(68, b"\0") + white[8:]).ljust(128, b"\0") + table + b"".join(tags.values())


@pytest.mark.parametrize("space", [b"GRAY", b"RGB "])
@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "I;16"])
def test_a_colour_profile_is_applied_in_any_mode(tmp_path, mode, space):
    photo = Image.new("L", (8, 8), 128).convert(mode)
    if mode == "I;16":
        photo = Image.new(mode, (8, 8), 0x8000)
    clear = {"transparency": 0} if mode == "P" else {}
    if clear or "A" in mode:
        photo.paste(0, (0, 0, 2, 2))
    photo.save(tmp_path / "a.png", icc_profile=linear_profile(space), **clear)
    result = read_photo(tmp_path / "a.png")
    assert result.getpixel((5, 5)) == pytest.approx((188, 188, 188), abs=1)
    if clear or "A" in mode:
        assert result.getpixel((0, 0)) == (128, 128, 128)


@pytest.fixture
def legend(tmp_path):
    names = ["Mulan (at home)", "Mulan (in armour)", "Zoé"]
    casts = [[names[1]], [names[2], names[0]], []]
    document = {
        "Characters": {name: {"name_en": name, "prompt_en": "a woman"} for name in names},
        "Shots": [
            {
                "Plot Correspondence": {"en": "Mulan thinks of Zoé"},
                "Characters Appearing": {"en": c},
            }
            for c in casts
        ],
    }
    paint(tmp_path / "01/image", f"{names[0]}/0.jpg", f"{names[1]}/0.jpg", "Zoe\u0301/0.jpg")
    return write_json(tmp_path / "01/story.json", document)


def test_vistorybenchs_cast_list_decides_who_is_handed_over(memreel, legend):
    memreel("rollout", "memory=cast", "stories=01", NOISE)
    (run,) = find_runs("runs/default")
    memory = Cast()
    for index, picture in enumerate(run.story.pictures):
        memory.observe(Shot(index, "", given=Given(picture.name, "", None)), run.clip(-1))
    chosen = (memory.select(Shot(3, p.text, cast=p.cast), 3) for p in run.story.prompts)
    assert [[reference.shot for reference in own] for own in chosen] == [[1], [2, 0], []]
    assert [[r.shot for r in record.references] for record in run.records] == [[-2], [-1, -3], []]


def test_vistorybench_refuses_pictures_of_nobody(legend):
    legend.write_text(json.dumps(json.loads(legend.read_text())).replace("Zo\\u00e9", "Zed"))
    with pytest.raises(MemreelError, match="no character Zoé"):
        load_stories(legend)
