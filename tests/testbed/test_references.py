import pytest
from PIL import Image

from testbed import Clip, Reference, Run
from testbed.loop.references import cut_references
from tests.support.data import prompts_file
from tests.support.runs import NOISE, PARTS, committed
from tests.support.videos import number_of, steady


def pointing(tmp_path, references):
    memory = [f"memory={PARTS}:Pointer", f"memory.references={references}", "name=p"]
    return ["rollout", NOISE, *memory, f"stories={prompts_file(tmp_path)}", "out=a", "budget=2"]


@pytest.mark.parametrize(
    ("references", "message"),
    [
        ("[[2,0.5]]", "the present or the future"),
        ("[[5,0.5]]", "the present or the future"),
        ("[[-1,0.5]]", "not a shot index"),
        ("[[0,2.5]]", "outside the 2.0 s clip"),
        ("[[0,-0.5]]", "outside the 2.0 s clip"),
        ("[[0,1,[10,10,40,30]]]", "within 0..1"),
        ("[[0,0],[0,1],[1,1]]", "over the budget of 2"),
    ],
)
def test_a_bad_pointer_names_the_policy(memreel, tmp_path, references, message):
    error = memreel(*pointing(tmp_path, references), ok=False).error
    assert "Memory pointer, shot 2" in error and message in error
    assert committed(tmp_path / "a") == 2


def test_repeats_are_dropped_and_the_saved_crop_is_the_pointed_one(memreel, tmp_path):
    memreel(*pointing(tmp_path, "[[1,1.0,[0.5,0,1,0.5]],[1,1.0,[0.5,0,1,0.5]]]"))
    run = Run(tmp_path / "a/p/plain/seed_2026")
    (saved,) = run.reference_images(2)
    assert run.records[2].repeats_dropped == 1
    assert saved.tobytes() == run.clip(1).frames([1.0])[0].crop((32, 0, 64, 16)).tobytes()


def test_stills_keep_their_order_and_own_pictures_lose_their_metadata(tmp_path):
    past = [Clip.open(steady(tmp_path / "a.mp4", 30))]
    own = Image.new("RGB", (8, 8), "red")
    own.info["name"] = "Ada"
    late, derived, early = cut_references(
        [Reference(0, 2.5), Reference(0, 1, image=own), Reference(0, 0.5)], past
    )
    assert (number_of(late.image), number_of(early.image), late.image.size) == (25, 5, (512, 384))
    assert derived.image.tobytes() == own.tobytes() and not derived.image.info
