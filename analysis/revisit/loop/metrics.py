"""WorldAtlas's metrics, with the corrected ones beside them."""

from collections.abc import Callable

from analysis.revisit.compute import RevisitMetric, Values
from analysis.revisit.loop import closure, likeness, long_sequence, older, scene
from analysis.revisit.loop.case import LoopCase
from analysis.revisit.loop.frame_pairs import returns_strictly


def _gate(case: LoopCase) -> Values:
    return {"memory_return_gate": float(case.pairing.passed)}


def _strict_gate(case: LoopCase) -> Values:
    passed = returns_strictly(case.track.poses, case.seconds, case.track.typical_depth())
    return {"memory_return_gate_strict": float(passed)}


def _single_column_metric(
    prefix: str, compute: Callable[..., Values], *models: str
) -> RevisitMetric[LoopCase]:
    return RevisitMetric(compute.__name__, (prefix + compute.__name__,), compute, models)


METRICS: list[RevisitMetric[LoopCase]] = [
    RevisitMetric("gate", ("memory_return_gate",), _gate),
    RevisitMetric("strict_gate", ("memory_return_gate_strict",), _strict_gate),
    RevisitMetric("scene_f1", ("memory_scene_f1", "memory_scene_f1_ungated"), scene.scene_f1),
    _single_column_metric("memory_", likeness.revisit_fidelity, "dino"),
    RevisitMetric(
        "geometric_closure",
        ("memory_geometric_closure", "memory_geometric_closure_all"),
        closure.geometric_closure,
    ),
    _single_column_metric("memory_", likeness.rendering_recovery, "vgg"),
    _single_column_metric("memory_", likeness.colour_recovery),
    _single_column_metric("memory_", likeness.half_life, "dino"),
    _single_column_metric("", older.scene_memory_f1),
    _single_column_metric("memory_", older.revisit_consistency, "dino"),
    _single_column_metric("long_sequence_", long_sequence.aesthetic_quality, "aesthetic"),
    _single_column_metric("long_sequence_", long_sequence.imaging_quality, "musiq"),
    _single_column_metric("long_sequence_", long_sequence.motion_smoothness, "amt"),
    _single_column_metric("long_sequence_", long_sequence.dynamic_degree, "raft_things"),
]
