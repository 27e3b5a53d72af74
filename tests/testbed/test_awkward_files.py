"""Files that would be misread are read rightly, or refused with the cause."""

import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from adapters.foreign.long_videos import read_boundaries
from memreel.common.errors import MemreelError
from stories import load_stories
from testbed import Clip, find_runs
from testbed.disk.files import hash_file
from testbed.video.encode import join_clips
from testbed.video.pictures import read_picture
from tests.support.runs import records


def write_film(path, delay=0, transfer=None):
    """Four seconds of picture, each a step brighter. The sound starts at 0."""
    with av.open(str(path), "w") as film:
        picture, sound = film.add_stream("libx264", 5), film.add_stream("pcm_s16le", 8000)
        picture.width, picture.height, picture.codec_context.color_trc = 32, 32, transfer or 2
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * 6), np.int16), layout="mono")
        silence.sample_rate, silence.pts = 8000, 0
        film.mux([*sound.encode(silence), *sound.encode()])
        for index in range(20):
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 60 * (index // 5), np.uint8))
            frame.pts, frame.time_base = index + 5 * delay, Fraction(1, 5)
            frame.color_trc = transfer or 2
            film.mux(picture.encode(frame))
        film.mux(picture.encode())


def levels(run):
    return [
        {round(np.mean(frame) / 60) for frame in clip.numbered_frames(range(clip.frame_count))}
        for clip in map(run.clip, range(len(run.records)))
    ]


def test_a_films_times_are_a_players(memreel):
    write_film("late.mkv", delay=2)
    Path("late.csv").write_text("start,end,prompt\n1,3,a\n3,4,b\n4,6,c\n")
    memreel("rollout", "stories=late.csv", "generator=film", "generator.source=late.mkv", "out=a")
    memreel("import", "late.mkv", "--boundaries", "3s,4s", "--name", "x", "--out", "b")
    assert [levels(*find_runs(out)) for out in "ab"] == [[{0}, {1}, {2, 3}]] * 2


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_is_refused_with_the_command_that_converts_it(memreel, transfer):
    write_film("hdr.mkv", transfer=transfer)
    Path("hdr.csv").write_text("start,end,prompt\n0,2,a\n")
    for command in (
        ["rollout", "stories=hdr.csv", "generator=film", "generator.source=hdr.mkv"],
        ["import", "hdr.mkv", "--frames-per-shot", "10", "--name", "x"],
    ):
        assert "Convert it: ffmpeg -i hdr.mkv" in memreel(*command, ok=False).error


@pytest.mark.parametrize(
    "playlist",
    ["#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n",
     "ffconcat version 1.0\nfile private.mkv\n"],
)  # fmt: skip
@pytest.mark.parametrize("name", ["clip.m3u8", "clip.mp4"])
def test_a_playlist_is_no_clip(memreel, study, playlist, name):
    run = find_runs(study)[0]
    clip = run.clip(0).path.with_name(name)
    write_film(private := clip.with_name("private.mkv"))
    clip.write_text(playlist.format(private))
    first, *rest = records(run.folder)
    del first["sha256"][first["clip"]]
    first["clip"] = f"shots/0000/{name}"
    first["sha256"][first["clip"]] = hash_file(clip)
    (run.folder / "shots.jsonl").write_text("".join(json.dumps(r) + "\n" for r in (first, *rest)))
    for read in (lambda: Clip.open(clip), lambda: join_clips(Path("joined.mp4"), [clip])):
        with pytest.raises(MemreelError, match="not a video"):
            read()
    assert "video" in memreel("share", study, "--out", "copy", ok=False).error


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 9\n10 29\n32 40\n", ([10, 32, 41], False)),
        ("0,10\n10,30\n", ([10, 30], False)),
        ("Seconds\r\n2,5\r\n7,25\r\n", ([2.5, 7.25], True)),
        ('Cuts\n"shot";"frame"\n"1";"48"\n\n"2";"96"\n', ([48, 96], False)),
        ('"48"\n"96"\n', ([48, 96], False)),
        ("[[0, 9], [10, 29], [32, 40]]", ([10, 32, 41], False)),
        ("[\n [\n  0,\n  10\n ],\n [\n  10,\n  30\n ]\n]", ([10, 30], False)),
        ("[[0, 29]]", ([30], False)),
        ("[\n 10,\n 30\n]", ([10, 30], False)),
        ("10, 20,\n30, 40", ([10, 20, 30, 40], False)),
        ("Shot;Start;End\n1;0;9\n2;10;29\n", ([10, 30], False)),
        ("first_frame,last_frame\n1,10\n11,30\n", ([10, 30], False)),
        ("[[5, 9], [10, 29]]", "must begin at frame 0"),
        ("[[0, 10], [10, 19], [20, 29]]", "all end on their last frame"),
        ("start,end\n0,20\n10,30\n", "be in order"),
        ("[[0, 9], 20, [30, 39]]", "not each a shot's first and last frame"),
        ("0 9 10\n11 20 30\n", "not each a shot's first and last frame"),
        ("[[0.0, 1.5], [1.5, 3.0]]", "takes frame numbers"),
        ('[{"start": 0, "end": 9}]', "takes frame numbers"),
        ("2,5\n7,25\n", "two columns, or decimal commas"),
        ("shot,length\n1,48\n", "needs a column `frame` or `seconds`"),
    ],
)
def test_boundaries(tmp_path, text, expected):
    (path := tmp_path / "cuts.csv").write_text(text)
    if isinstance(expected, str):
        with pytest.raises(MemreelError, match=expected):
            read_boundaries(str(path))
    else:
        assert read_boundaries(str(path)) == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "shots: list[str] = [\n 'One, two.',  # first\n \"Three.\"\n]\n", 2),
        ("a.txt", '["One.", "Two.", "Three."]', 3),
        ("a.txt", "[Wide shot] One.\n[Close] Two.\n", 2),
        ("a.txt", "One.[2.5s] | Two.[5s#]\n", "several timed shots"),
        ("a.csv", "start,end,prompt\n01:00:00:00,01:00:02:12,One\n", "frame count"),
        ("a.yaml", "story_id: a\ntitle:\nentities: {}\nscenes: [{id: S, actions: [One]}]", 1),
        ("a.yaml", "- a\n" * 600_000, "limit of 500,000"),
        ("a.yaml", "[" * 5000 + "]" * 5000, "nest"),
        ("a.json", "[" + "{}," * 3_000_000 + "{}]", "limit of about"),
        ("a.jsonl", "[" * 50_000 + "]" * 50_000, "line 1"),
        ("a.txt", "One" + "\r" * 900_000 + "Two", 2),
    ],
    ids=lambda value: str(value)[:20],
)
def test_stories(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    if isinstance(expected, str):
        with pytest.raises(MemreelError, match=expected):
            load_stories(tmp_path / name)
    else:
        assert len(load_stories(tmp_path / name)[0].prompts) == expected


def test_each_line_of_a_jsonl_is_counted(memreel):
    Path("many.jsonl").write_text("".join(f'{{"prompts": ["Shot {i}."]}}\n' for i in range(7)))
    assert "7 stories: 0 errors" in memreel("story", "check", "many.jsonl").out


@pytest.mark.parametrize("side", [7000, 14_000])
def test_a_huge_picture_is_refused_unread(memreel, side):
    Path("clips").mkdir()
    Image.new("1", (side, side)).save("huge.png")
    with pytest.raises(MemreelError, match="40,000,000 pixels"):
        read_picture("huge.png")
    Image.new("1", (8, 8)).save(gif := Path("clips/0.gif"))
    gif.write_bytes(gif.read_bytes()[:6] + side.to_bytes(2, "little") * 2 + gif.read_bytes()[10:])
    assert "40,000,000 pixels" in memreel("import", "clips", "--name", "x", ok=False).err


def test_first_and_last_frames_give_the_shots_and_never_a_shot_of_one_frame(memreel):
    write_film("a.mkv")
    job = ["import", "a.mkv", "--name", "x", "--out", "b", "--boundaries"]
    for lasts in ("4,9,19", "0,4,5,9,10,20", "0.8s,3.8s"):
        assert "a shot of one frame" in memreel(*job, lasts, ok=False).error
    memreel(*job, "[[0,4],[5,9],[10,19]]")
    assert levels(*find_runs("b")) == [{0}, {1}, {2, 3}]


def write_interlaced(path, codec):
    """Ten frames of a bar that moves six pixels between one field and the next."""
    with av.open(path, "w") as film:
        stream = film.add_stream(codec, 5, {"flags": "+ildct+ilme"})
        stream.width, stream.height, stream.bit_rate = 160, 64, 500_000
        for index in range(10):
            pixels = np.zeros((64, 160, 3), np.uint8)
            for field in range(2):
                left = 6 * (2 * index + field)
                pixels[field::2, left : left + 24] = 255
            film.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        film.mux(stream.encode())


def combing(clip):
    frames = np.array(clip.numbered_frames(range(clip.frame_count)), float)
    return np.abs(np.diff(frames, axis=1)).mean((1, 2, 3))


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_an_interlaced_film_is_deinterlaced_and_an_interlaced_clip_refused(memreel, codec):
    Path("clips").mkdir()
    write_interlaced(film := "clips/1.mkv", codec)
    assert combing(Clip.open(film)).min() > 15
    Path("tv.csv").write_text("start,end,prompt\n0,1,a\n1,2,b\n")
    memreel("rollout", "stories=tv.csv", "generator=film", f"generator.source={film}", "out=a")
    memreel("import", film, "--frames-per-shot", 5, "--name", "x", "--out", "b")
    for (run,) in map(find_runs, "ab"):
        combed = np.concatenate([combing(run.clip(shot)) for shot in range(2)])
        assert len(combed) == 10 and combed.max() < 2
    refusal = memreel("import", "clips", "--name", "y", ok=False).error
    assert "is interlaced" in refusal and "ffmpeg -i clips/1.mkv -vf yadif" in refusal
