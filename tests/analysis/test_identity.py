"""Identity across returns with the real laptop models."""

import numpy as np
import pytest

from adapters import FrameEncoder, TextFrameEncoder
from adapters.models.locators import ContrastLocator
from analysis.measures.identity import IdentityAcrossReturns
from analysis.measures.quality import consistency
from testbed import Run
from tests.support.data import skeleton, write_json


@pytest.mark.models
def test_an_entity_that_returns_intact_scores_above_a_stranger(memreel, tmp_path):
    actions = [
        {"action": "Ada waves.", "present": ["E1"]},
        {"action": "Rain falls.", "present": []},
    ]
    story = write_json(
        tmp_path / "t.json", skeleton(scenes=[{"id": "S", "actions": [*actions, actions[0]]}])
    )
    memreel("rollout", "-m", "memory=none,last_seen", f"stories={story}", "video.frames=1", "out=a")
    locator = ContrastLocator(TextFrameEncoder("google/siglip2-base-patch16-224"), threshold=-1)
    measure = IdentityAcrossReturns(locator, FrameEncoder("facebook/dinov2-small"))
    (intact,), (stranger,) = (
        measure.measure(Run(f), 2)["units"] for f in sorted(tmp_path.glob("a/*/*/*"))
    )
    assert (intact["unit"], intact["earlier"]) == ("main", 0)
    assert intact["similarity"] > 0.97 > stranger["similarity"]


def test_slow_drift_lowers_consistency_though_neighbours_agree():
    def turning(step):
        return np.array([[np.cos(step * i), np.sin(step * i)] for i in range(10)])

    assert consistency(turning(0)) == 1 and consistency(turning(0.15)) < 0.85
