"""Videos and folders as other programs write them."""

import tempfile
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from adapters.foreign.long_videos import Cutting, decoded_frames, read_boundaries, split_video
from testbed import Clip, find_runs
from testbed.video.decode import decode
from testbed.video.split import Cutter
from tests.support.data import prompts_file
from tests.support.runs import analysis
from tests.support.videos import steady

ENCODINGS = [
    *((suffix, "libx264") for suffix in ("mp4", "mkv", "avi", "ts", "mov")),
    *((suffix, "mpeg4") for suffix in ("mp4", "avi")),
    *((suffix, "mpeg2video") for suffix in ("mpg", "ts")),
    ("webm", "libvpx"),
]
BITS = 7


def write(path, pictures, codec="libx264", options=None, rate=25, prepare=lambda *_: None):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, options or {})
        stream.height, stream.width = pictures[0].shape[:2]
        prepare(container, stream)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())
    return path


def numbered(count):
    """Each frame shows its number in stripes."""
    bits = (np.arange(count)[:, None] >> np.arange(BITS) & 1).astype(np.uint8) * 255
    return [np.tile(row.repeat(16)[None, :, None], (16, 1, 3)) for row in bits]


def number_in(image):
    return int((np.asarray(image)[8, 8::16, 0] > 127) @ 2 ** np.arange(BITS))


@settings(max_examples=40)
@example(("mpg", "mpeg2video"), 1, 0, 25, {30})
@given(
    st.sampled_from(ENCODINGS),
    st.sampled_from([1, 5, 12, 250]),
    st.integers(0, 3),
    st.sampled_from([25, Fraction(30000, 1001)]),
    st.sets(st.integers(1, 119), min_size=1, max_size=4),
)
def test_any_video_is_cut_at_the_right_frames(encoding, spacing, b_frames, rate, cuts):
    (suffix, codec), ends = encoding, [*sorted(cuts), 120]
    options = {"g": str(spacing), "bf": str(b_frames), "x264-params": "open-gop=1:scenecut=0"}
    with tempfile.TemporaryDirectory() as folder:
        source = write(Path(folder, f"a.{suffix}"), numbered(120), codec, options, rate)
        cutter, target = Cutter(source), Path(folder, "cut.mp4")
        pieces = split_video(source, None, None, Cutting(boundaries=ends))
        for piece, first, end in zip(pieces, [0, *ends], ends, strict=False):
            cutter.cut(*piece.span, target)
            assert [number_in(frame.image()) for frame in decode(target)] == [*range(first, end)]
        shown = Clip.open(source).frames([float((n + 0.5) / rate) for n in (ends[0], 119)])
        assert [*map(number_in, shown)] == [ends[0], 119]


@pytest.mark.parametrize(
    ("turn", "corner"),
    [
        ((0, True, False), (0, -1)),
        ((0, False, True), (-1, 0)),
        ((90, False, False), (-1, 0)),
        ((180, False, False), (-1, -1)),
    ],
)
def test_a_display_matrix_is_honoured(tmp_path, turn, corner):
    picture = np.zeros((32, 64, 3), np.uint8)
    picture[:16, :16] = 255
    path = write(tmp_path / "a.mp4", [picture], prepare=lambda _, s: s.set_display_rotation(*turn))
    assert np.asarray(Clip.open(path).frames([0])[0])[corner].min() > 200


def test_wide_pixels_and_odd_tags(memreel, tmp_path):
    def prepare(container, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        container.metadata["title"] = "cafe!"

    path = write(tmp_path / "a.mp4", numbered(4), prepare=prepare)
    path.write_bytes(path.read_bytes().replace(b"cafe!", b"caf\xe9!"))
    memreel("import", path, "--name", "x", "--frames-per-shot", 2)
    assert [record.size for record in find_runs("runs/default")[0].records] == [(224, 16)] * 2


@pytest.mark.parametrize(
    "names",
    [
        ["w_00001.mp4", "w_00002.mp4", "w_00003.mp4", "w_00001-audio.mp4", "w_00001.gif"],
        ["c_00041_.mp4", "c_00042_.mp4", "c_00043_.mp4"],
        ["01_01.mp4", "01_02.mp4", "02_01.mp4", "results.mp4"],
        ["Zoe runs.-0.mp4", "Ada sits.-0.mp4", "Bo waves.-0.mp4"],
        ["shots/shot_000.mp4", "shots/shot_001.mp4", "shots/shot_002.mp4"],
        ["s0.gif", "s1.gif", "s2.gif"],
        ["s1.webp", "s2.webp", "s3.webp"],
    ],
)
def test_a_folders_order_is_found_and_printed(memreel, tmp_path, names):
    (tmp_path / "tale.txt").write_text("Zoe runs.\nAda sits.\nBo waves.")
    (tmp_path / "clips/shots").mkdir(parents=True)
    for count, name in enumerate(names, start=2):
        first, *rest = map(Image.fromarray, numbered(count))
        if name.endswith(".mp4"):
            steady(tmp_path / "clips" / name, count)
        else:
            first.save(tmp_path / "clips" / name, save_all=True, append_images=rest, duration=50)
    said = memreel("import", "clips", "--stories", "tale.txt", "--name", "x").err
    assert ", ".join(Path(name).name for name in names[:3]) in said
    assert [record.frame_count for record in find_runs("runs/default")[0].records] == [2, 3, 4]


@pytest.mark.parametrize(
    "names", [["1_1", "1_3", "2_1"], ["1_1", "1_2", "3_1"], ["41", "42", "44"]]
)
def test_a_hole_in_the_numbers_is_refused(memreel, tmp_path, names):
    (tmp_path / "clips").mkdir()
    for name in names:
        steady(tmp_path / f"clips/{name}.mp4", 2)
    job = ["import", "clips", "--stories", prompts_file(tmp_path, 3), "--name", "x"]
    assert any(word in memreel(*job, ok=False).error for word in ("lacks a clip", "--numbering"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("end\r\n121.0\r\n242\r\n", ([121, 242], False)),
        ("Seconds\n5\n10.5", ([5, 10.5], True)),
        (
            "Timecode List:,00:02\nScene Number,Start Frame,End Frame\n1,1,32\n2,33,64",
            ([32, 64], False),
        ),
    ],
)
def test_a_file_of_boundaries(tmp_path, text, expected):
    (tmp_path / "cuts.csv").write_text(text)
    assert read_boundaries(str(tmp_path / "cuts.csv")) == expected


def test_latent_frames_and_a_videos_beginning(memreel, tmp_path):
    assert [*map(decoded_frames, (40, 80, 120, 160, 200, 240))] == [165, 321, 477, 645, 801, 957]
    write(tmp_path / "a.mp4", numbered(69))
    job = ["import", "a.mp4", "--stories", prompts_file(tmp_path, 3), "--boundaries", "5,12"]
    assert "--latent-frames" in memreel(*job, "--name", "a", ok=False).error
    memreel(*job[:-1], "5,12,69", "--name", "a")
    memreel(*job, "--name", "b", "--latent-frames")
    memreel(*job[:4], "--name", "c", "--frames-per-shot", 23, "--shots", 2)
    counts = [[record.frame_count for record in run.records] for run in find_runs("runs/default")]
    assert counts == [[5, 7, 57], [21, 24, 24], [23, 23]]


def test_clips_without_a_story_go_through_to_a_table(memreel, tmp_path, tiny):
    for name, pictures in (("still", numbered(1) * 4), ("busy", numbered(4))):
        (tmp_path / name).mkdir()
        for shot in (1, 2):
            write(tmp_path / name / f"{shot}.mp4", pictures)
        memreel("import", name, "--name", name)
    assert "measures=[quality]" in memreel("score", "runs/default", ok=False).error
    memreel("score", "runs/default", "measures=[quality]", *tiny.encoders)
    assert "Motion" in memreel("analyze", "runs/default", "--baseline", "still").out
    found = analysis("runs/default")
    assert found["diff"]["busy"]["motion"]["diff"] > 0.1 and "recall" not in found["point"]["busy"]
    memreel("report", "runs/default")
    assert "Motion" in (tmp_path / "runs/default/report/index.html").read_text()
