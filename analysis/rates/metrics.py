"""Every built-in metric, in the order in which they are shown."""

import math
from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Metric:
    """A sum over a number of cases, pooled over shots, stories and seeds before dividing."""

    key: str
    label: str
    definition: str = ""
    #: None where neither direction is better.
    better: Literal["higher", "lower"] | None = "higher"
    #: Each case adds between 0 and 1.
    is_share: bool = True
    #: The heading that it is shown under.
    group: str = "Other measures"


#: The protocols: ours, and the published one.
MEMREEL, PAPER = "memreel", "paper"
HEADLINE = ("recall", "precision", "avoid_ok")
#: The columns of the paper's main table.
MAIN_TABLE = (
    "gap_ge30", "lookalike", "false_friend", "count", "temporal",
    "state_change", "persist", "deprecation", "indirect", "recall",
)  # fmt: skip
#: Where the paper titles a column otherwise.
PAPERS_TITLES = {"deprecation": "Avoid"}
GAP_BINS = {"gap_0": 0, "gap_1_4": 1, "gap_5_29": 5, "gap_ge30": 30}
REFERENCE_HEADLINE = ("ref_precision", "ref_recall", "ref_f1")
LOOP_HEADLINE = ("memory_revisit_fidelity", "memory_geometric_closure_all", "memory_return_gate")
MEMOBENCH_HEADLINE = ("ORS", "ObjIdentityConsistency", "GT_R_PSNR")
REFERENCE_TABLE = (
    *REFERENCE_HEADLINE, "ref_efficiency", "ref_repetition", "ref_similarity",
    "ref_intrusion", "ref_outdated", "ref_empty", "ref_count",
)  # fmt: skip
HISTORY_THIRDS = ("early", "mid", "late")
#: Holm's correction runs over these, for every condition: the paper's 14, and the references' 3.
HOLM_FAMILY = frozenset({*HEADLINE, *MAIN_TABLE, "gap_1_4", "gap_5_29"})
#: The paper computes these as 1 - violations / opportunities, which can round differently.
AVOIDANCE = frozenset({"avoid_ok", "deprecation", "indirect", "lookalike_absent"})

#: These count an entity that is not found as 0. The paper's protocol leaves it out.
ZERO_IF_NOT_FOUND = ("identity_similarity", "identity_similarity_gap0", "face_similarity")

CLIPS, REFERENCES = "Clips", "References"
WORLD_ATLAS, MEMOBENCH = "WorldAtlas", "MemoBench"
EVIDENCE, IDENTITY, QUALITY = "Evidence against outcome", "Identity across returns", "Clip quality"

# fmt: off
_CLIP_METRICS = [
    Metric("recall", "Recall", "Required characters and props that are seen"),
    Metric("precision", "Precision",
           "Seen characters and props that are required, leaving decoys out"),
    Metric("avoid_ok", "Avoid-OK", "Forbidden entities that are not seen"),
    Metric("f1", "F1", "The harmonic mean of pooled recall and precision"),
    Metric("gap_0", "Gap 0", "Recall of those that were in the shot before"),
    Metric("gap_1_4", "Gap 1-4", "Recall of those that were away for 1 to 4 shots"),
    Metric("gap_5_29", "Gap 5-29", "Recall of those that were away for 5 to 29 shots"),
    Metric("gap_ge30", "Long-gap", "Recall of those that were away for 30 shots or more"),
    Metric("lookalike", "Look-alike", "Seen look-alikes that are the right one of their pair"),
    Metric("false_friend", "False friend", "Seen newcomers among those that resemble another"),
    Metric("count", "Count", "Seen groups that have the right number"),
    Metric("temporal", "Temporal", "Entities that the prompt names only by a time, and are seen"),
    Metric("state_change", "State change", "Seen entities that have their new look as it changes"),
    Metric("persist", "Persist", "Seen entities that keep their new look in later shots"),
    Metric("deprecation", "Departed avoided", "Entities that left the story, and are not seen"),
    Metric("indirect", "Indirect", "Departed avoided, where the prompt speaks of the departed"),
    Metric("state_change_all", "State change (all)", "State change, with the unseen as wrong"),
    Metric("persist_all", "Persist (all)", "Persist, with the unseen as wrong"),
    Metric("count_all", "Count (all)", "Count, with the unseen as wrong"),
    Metric("lookalike_all", "Look-alike (all)", "Look-alike, with the unseen as wrong"),
    Metric("stale_look", "Stale look",
           "Changed entities that are seen in another look than their current one", "lower"),
    Metric("recall_character", "Character recall", "Required characters that are seen"),
    Metric("recall_prop", "Prop recall", "Required props that are seen"),
    Metric("recall_location", "Location recall", "Required places that are seen"),
    Metric("first_appearance", "First appearance", "Recall of those that are new"),
    Metric("continuity", "Continuity", "Recall of the unchanged that are back within 30 shots"),
    Metric("long_return", "Long character return", "Long-gap, for characters alone"),
    Metric("lookalike_absent", "Absent look-alike avoided",
           "Look-alikes that are not seen when only their twin should be"),
    Metric("count_off_by_one", "Count off by one", "Seen groups with one too many or few", "lower"),
    Metric("false_friend_confusion", "False-friend confusion",
           "Absent entities that are seen when a newcomer resembles them", "lower"),
    Metric("decoy_sightings", "Decoy sightings", "Decoys that are seen", "lower"),
    Metric("precision_with_decoys", "Precision with decoys", "Precision, with decoys as wrong"),
    Metric("abstentions", "Abstentions", "Roster entries without a yes or a no", "lower"),
    Metric("parse_errors", "Unparsable", "The judge's replies that could not be read", "lower"),
]
_REFERENCE_SCORES = [
    Metric("ref_precision", "Ref. precision",
           "A shot's references that show any of its cast, averaged over shots with references"),
    Metric("ref_recall", "Ref. recall",
           "A shot's returning cast that some reference shows, averaged over shots with any"),
    Metric("ref_f1", "Ref. F1", "The harmonic mean of Ref. precision and Ref. recall"),
]
_REFERENCE_METRICS = [
    *_REFERENCE_SCORES,
    Metric("ref_f1_all", "Ref. F1 (empty is 0)", "The mean F1, with 0 for an empty choice"),
    Metric("ref_efficiency", "Efficiency", "Distinct relevant views, over all references"),
    Metric("ref_repetition", "View repetition",
           "Relevant references that repeat a view of the same entity", "lower"),
    Metric("ref_similarity", "Appearance similarity",
           "The mean DINO cosine between references to one entity", None, False),
    Metric("ref_intrusion", "Intruders",
           "Entities in the references that are not in the shot's cast", "lower"),
    Metric("ref_outdated", "Outdated",
           "References that show a cast member in a state that no longer holds", "lower"),
    Metric("ref_empty", "Empty", "Shots after the first that have no references", None),
    Metric("ref_count", "Refs", "References per shot that has any", None, False),
    *(
        Metric(f"{m.key}_{third}", f"{m.label} ({third})", f"{m.label} in the story's {nth} third")
        for m in _REFERENCE_SCORES
        for third, nth in zip(HISTORY_THIRDS, ("first", "second", "last"), strict=True)
    ),
]
_EVIDENCE_METRICS = [
    Metric("recall_if_referenced", "Recall if in references",
           "Recall of returning entities that a reference showed"),
    Metric("recall_if_unreferenced", "Recall if not in references",
           "Recall of returning entities that no reference showed"),
    Metric("returns_if_referenced", "Forbidden shown if in references",
           "Forbidden entities that are seen, among those that a reference showed", "lower"),
    Metric("returns_if_unreferenced", "Forbidden shown if not in references",
           "Forbidden entities that are seen, among those that no reference showed", "lower"),
]
_IDENTITY_METRICS = [
    Metric("identity_similarity", "Identity similarity",
           "The best DINO cosine between crops of a returning entity and of its last shot",
           is_share=False),
    Metric("identity_similarity_gap0", "Identity similarity (gap 0)",
           "The same, for entities that were in the shot before", is_share=False),
    Metric("identity_coverage", "Identity coverage", "Returns that were located in both clips"),
    Metric("identity_found", "Identity found",
           "Characters and props that were located in a shot where they belong"),
    Metric("identity_consistent", "Identity consistent",
           "Returns whose similarity reaches the threshold"),
    Metric("identity_consistent_given_both", "Identity consistent (both found)",
           "The same, among those that were located in both clips"),
    Metric("identity_consistent_cross_clip", "Identity consistent (cross-clip threshold)",
           "Returns whose similarity reaches the threshold that was set across clips"),
    Metric("stale_look_similarity", "Stale-look similarity",
           "The similarity to its old look of a character that is back changed after 30 shots",
           "lower", False),
    Metric("given_likeness", "Likeness to the given picture",
           "The best DINO cosine of an entity with its given pictures; 0 where it is not found"),
    Metric("given_likeness_changed", "Likeness to the outdated picture",
           "The same for an entity that is found, and should have changed its look", "lower"),
    Metric("given_pasting", "Pasting",
           "Near 1 for a copy of a given picture, and near 0.5 for a new view", "lower"),
    Metric("place_similarity", "Place similarity",
           "The best DINO cosine between frames of a returning place and of its last shot",
           is_share=False),
    Metric("place_consistent", "Place consistent", "Returning places that reach the threshold"),
    Metric("face_similarity", "Face similarity",
           "The best ArcFace cosine between faces of a returning character and of its last shot",
           is_share=False),
    Metric("face_coverage", "Face coverage", "Returning characters with a face in both clips"),
    Metric("face_consistent", "Face consistent",
           "Returning characters whose face reaches the threshold"),
    Metric("stale_face_similarity", "Stale-face similarity",
           "Face similarity, for a character that is back changed after 30 shots", None, False),
    Metric("megaloc_similarity", "Place similarity (MegaLoc)",
           "The best MegaLoc cosine between frames of a returning place and of its last shot",
           is_share=False),
    Metric("megaloc_consistent", "Place consistent (MegaLoc)",
           "Returning places that reach MegaLoc's threshold"),
    Metric("same_entity", "Same entity (both visible)",
           "Returns that a VLM calls the same individual, where it sees both"),
    Metric("same_entity_coverage", "Same entity coverage", "Returns where the VLM sees both"),
]
_QUALITY_METRICS = [
    Metric("subject_consistency", "Subject consistency",
           "Each frame's DINO likeness to the first and to the one before"),
    Metric("background_consistency", "Background consistency", "The same, by SigLIP"),
    Metric("motion", "Motion", "The mean pixel change between sampled frames, from 0 to 1", None),
    Metric("near_duplicate", "Near-duplicate shots",
           "Shots whose middle differs from the last one's by under 10 of 255", "lower"),
    Metric("shot_lpips", "LPIPS between shots",
           "The perceptual distance between the middles of adjacent shots", None, False),
    Metric("imaging_quality", "Imaging quality", "MUSIQ, over 100", is_share=False),
    Metric("aesthetic_quality", "Aesthetic quality", "LAION's score, over 10", is_share=False),
]
_DRIFT_METRICS = [
    Metric("colour_drift", "Colour drift",
           "The CIELAB distance of a continued clip's mean colour from its chain's first clip",
           "lower", False),
    Metric("sharpness_drift", "Sharpness drift",
           "Log2 of its detail over that first clip's: below 0 is blurrier, above 0 harsher",
           None, False),
    Metric("identity_drift", "Identity drift",
           "One minus the DINO cosine between its frames and that first clip's", "lower", False),
    Metric("join_jump", "Jump at the join",
           "The mean pixel change from the frame before it to its first, from 0 to 1", "lower"),
]
#: Each drift metric's keys by depth, with each depth's label. The last takes in deeper shots.
DRIFT_DEPTHS = 6
DRIFT_BY_DEPTH = {
    m.key: {f"{m.key}_{d}": f"{d}{'+' * (d == DRIFT_DEPTHS)}" for d in range(1, DRIFT_DEPTHS + 1)}
    for m in _DRIFT_METRICS
}
_DRIFT_METRICS += [
    replace(m, key=key, label=f"{m.label} (depth {depth})",
            definition=f"{m.label} of the shots that are {depth} joins after a cut")
    for m in _DRIFT_METRICS
    for key, depth in DRIFT_BY_DEPTH[m.key].items()
]
# fmt: on
_GROUPS = {
    CLIPS: _CLIP_METRICS,
    REFERENCES: _REFERENCE_METRICS,
    EVIDENCE: _EVIDENCE_METRICS,
    IDENTITY: _IDENTITY_METRICS,
    QUALITY: _QUALITY_METRICS,
    "Drift along continued shots": _DRIFT_METRICS,
}
METRICS = {m.key: replace(m, group=group) for group, metrics in _GROUPS.items() for m in metrics}


def declared(key: str) -> Metric:
    """Return a metric's definition, or a default one for an unknown key."""
    return METRICS.get(key) or Metric(key, key, better=None, is_share=False)


def scale_of(metric: Metric) -> tuple[float, float]:
    """Return the range of a built-in score that is not a share. Other scores are unbounded."""
    if metric.group == WORLD_ATLAS or metric.key in ("imaging_quality", "aesthetic_quality"):
        return 0, 1
    if metric.key in METRICS and "_similarity" in metric.key:
        return -1, 1
    distances = ("ref_count", "shot_lpips", "colour_drift", "identity_drift")
    is_positive = metric.key in METRICS and metric.key.startswith(distances)
    return (0 if is_positive else -math.inf), math.inf


def harmonic_parts(key: str, protocol: str) -> tuple[str, str] | None:
    """Return an F1's recall and precision keys, unless the protocol averages it per shot."""
    is_pooled_ref_f1 = key.startswith("ref_f1") and key != "ref_f1_all" and protocol != PAPER
    if key == "f1" or is_pooled_ref_f1:
        return key.replace("f1", "recall"), key.replace("f1", "precision")
    return None


def title(key: str) -> str:
    return declared(key).label


def sort_metrics(keys: set[str]) -> list[str]:
    return [key for key in METRICS if key in keys] + sorted(keys - METRICS.keys())
