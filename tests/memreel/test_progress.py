"""A loop reports its progress only if it takes long."""

from itertools import count
from types import SimpleNamespace

import pytest

from memreel.common import log


@pytest.mark.parametrize(
    ("step", "expected"), [(0.01, []), (4, ["Copying: 0 of 5", "Copying: 3 of 5"])]
)
def test_only_a_slow_loop_reports_progress(monkeypatch, step, expected):
    monkeypatch.setattr(log, "time", SimpleNamespace(monotonic=count(0, step).__next__))
    said = []
    with log.log_to(lambda message, _: said.append(message)):
        assert list(log.tracked("abcde", "Copying")) == list("abcde")
    assert said == expected
