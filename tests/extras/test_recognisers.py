"""Faces and places through their makers' loaders, with networks that stand in for the weights."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, save
from PIL import Image

from adapters.scorers.recognisers import ArcFace, MegaLoc
from tests.support.runs import analysis

HUBCONF = """
import torch

class Colour(torch.nn.Module):
    def forward(self, pixels):
        assert pixels.shape[1:] == (3, 322, 322)
        return torch.nn.functional.normalize(pixels.mean((2, 3)))

def get_trained_model():
    return Colour()
"""
LANDMARKS = [-1, -0.5, 1, -0.5, 0, 0.3, -0.8, 1, 0.8, 1]


def save_graph(path, nodes, side, outputs):
    declared = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in outputs.items()]
    given = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, side, side])
    graph = helper.make_graph(nodes, "stand-in", [given], declared)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)


@pytest.fixture
def faces(tmp_path):
    """A detector that finds a small face at the left and a large one further right, and an
    embedding that is a face's mean colour."""
    values = {}
    for kind, width in (("score", 1), ("box", 4), ("points", 10)):
        for stride in (8, 16, 32):
            values[f"{kind}{stride}"] = np.zeros((2 * (640 // stride) ** 2, width), np.float32)
    for column, half in ((3, 1), (15, 3)):
        anchor = 2 * (5 * 20 + column)
        values["score32"][anchor], values["box32"][anchor] = 0.9, half
        values["points32"][anchor] = LANDMARKS
    nodes = [
        helper.make_node("Constant", [], [n], value=numpy_helper.from_array(v))
        for n, v in values.items()
    ]
    (folder := tmp_path / "faces").mkdir()
    save_graph(folder / "det.onnx", nodes, 640, {n: v.shape for n, v in values.items()})
    mean = helper.make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)
    save_graph(folder / "rec.onnx", [mean], 112, {"y": [1, 3]})
    return folder


@pytest.fixture
def places(tmp_path):
    (folder := tmp_path / "places").mkdir()
    (folder / "hubconf.py").write_text(HUBCONF)
    return folder


def test_the_largest_face_is_embedded_in_the_right_colours(faces):
    picture = Image.new("RGB", (640, 640), "blue")
    picture.paste("red", (320, 0, 640, 640))
    (vector,) = ArcFace(str(faces)).embed_images([picture])
    assert vector == pytest.approx(np.array([1, -1, -1]) / 3**0.5, abs=0.01)


def test_a_place_is_normalised_as_for_imagenet(places):
    (vector,) = MegaLoc(str(places)).embed_images([Image.new("RGB", (64, 36), "red")])
    expected = np.array([0.515 / 0.229, -0.456 / 0.224, -0.406 / 0.225])
    assert vector == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)


def test_both_reach_the_analysis(memreel, study, faces, places, tiny):
    words = [f"measure.faces.faces.model={faces}", f"measure.places.places.code={places}"]
    words += ["measures=[faces,places]", "locator=contrast", *tiny.encoders]
    memreel("score", study / "none", *words)
    memreel("analyze", study / "none")
    found = analysis(study / "none")
    assert found["point"]["none"].keys() >= {"face_coverage", "megaloc_similarity"}
    assert "identity_similarity" not in found["point"]["none"]
    assert found["measures"]["places"]["calibration"]["megaloc"]["positives"] > 0
