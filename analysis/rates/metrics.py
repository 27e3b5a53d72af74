"""Every metric's key and title, in the order in which they are shown."""

HEADLINE = ("recall", "precision", "avoid_ok")
#: The columns of the paper's main table.
MAIN_TABLE = (
    "gap_ge30", "lookalike", "false_friend", "count", "temporal",
    "state_change", "persist", "deprecation", "indirect", "recall",
)  # fmt: skip
GAP_BINS = {"gap_0": 0, "gap_1_4": 1, "gap_5_29": 5, "gap_ge30": 30}
REFERENCE_HEADLINE = ("ref_precision", "ref_recall", "ref_f1")
REFERENCE_TABLE = (
    *REFERENCE_HEADLINE, "ref_efficiency", "ref_repetition", "ref_similarity",
    "ref_intrusion", "ref_outdated", "ref_empty", "ref_count",
)  # fmt: skip
HISTORY_THIRDS = ("early", "mid", "late")
#: Holm's correction runs over these, for every condition: the paper's 14, and the references' 3.
HOLM_FAMILY = frozenset({*HEADLINE, *MAIN_TABLE, "gap_1_4", "gap_5_29"})
#: The paper works these out as 1 - violations / opportunities, which can round differently.
AVOIDANCE = frozenset({"avoid_ok", "deprecation", "indirect", "lookalike_absent"})

TITLES = {
    "recall": "Recall",
    "precision": "Precision",
    "avoid_ok": "Avoid-OK",
    "f1": "F1",
    "gap_0": "Gap 0",
    "gap_1_4": "Gap 1-4",
    "gap_5_29": "Gap 5-29",
    "gap_ge30": "Long-gap",
    "lookalike": "Look-alike",
    "false_friend": "False friend",
    "count": "Count",
    "temporal": "Temporal",
    "state_change": "State change",
    "persist": "Persist",
    "deprecation": "Avoid",
    "indirect": "Indirect",
    "state_change_all": "State change (all)",
    "persist_all": "Persist (all)",
    "count_all": "Count (all)",
    "lookalike_all": "Look-alike (all)",
    "stale_look": "Stale look",
    "recall_character": "Character recall",
    "recall_prop": "Prop recall",
    "recall_location": "Location recall",
    "first_appearance": "First appearance",
    "continuity": "Continuity",
    "long_return": "Long character return",
    "lookalike_absent": "Absent look-alike avoided",
    "count_off_by_one": "Count off by one",
    "false_friend_confusion": "False-friend confusion",
    "decoy_sightings": "Decoy sightings",
    "precision_with_decoys": "Precision with decoys",
    "abstentions": "Abstentions",
    "parse_errors": "Unparsable",
    "ref_precision": "Ref. precision",
    "ref_recall": "Ref. recall",
    "ref_f1": "Ref. F1",
    "ref_f1_all": "Ref. F1 (empty is 0)",
    "ref_efficiency": "Efficiency",
    "ref_repetition": "View repetition",
    "ref_similarity": "Appearance similarity",
    "ref_intrusion": "Intruders",
    "ref_outdated": "Outdated",
    "ref_empty": "Empty",
    "ref_count": "Refs",
    **{
        f"{metric}_{third}": f"Ref. {title} ({third})"
        for metric, title in zip(REFERENCE_HEADLINE, ("precision", "recall", "F1"), strict=True)
        for third in HISTORY_THIRDS
    },
    "recall_if_referenced": "Recall if in references",
    "recall_if_unreferenced": "Recall if not in references",
    "returns_if_referenced": "Forbidden shown if in references",
    "returns_if_unreferenced": "Forbidden shown if not in references",
    "identity_similarity": "Identity similarity",
    "identity_similarity_gap0": "Identity similarity (gap 0)",
    "identity_coverage": "Identity coverage",
    "identity_consistent": "Identity consistent",
    "identity_consistent_given_both": "Identity consistent (both found)",
    "identity_consistent_cross_clip": "Identity consistent (cross-clip threshold)",
    "stale_look_similarity": "Stale-look similarity",
    "place_similarity": "Place similarity",
    "place_consistent": "Place consistent",
    "same_entity": "Same entity (both visible)",
    "same_entity_coverage": "Same entity coverage",
    "subject_consistency": "Subject consistency",
    "background_consistency": "Background consistency",
    "motion": "Motion",
    "near_duplicate": "Near-duplicate shots",
    "shot_lpips": "LPIPS between shots",
    "imaging_quality": "Imaging quality",
    "aesthetic_quality": "Aesthetic quality",
}


def title(metric: str) -> str:
    return TITLES.get(metric, metric)


def in_order(metrics: set[str]) -> list[str]:
    return [metric for metric in TITLES if metric in metrics] + sorted(metrics - TITLES.keys())
