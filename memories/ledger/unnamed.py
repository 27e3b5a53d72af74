"""Who is likely to be on screen, although the prompt does not name them."""

from collections.abc import Sequence

from memories.ledger.record import Entry, Mention, Record
from memories.ledger.text import split_looks, stems
from memories.ledger.tracker import Appearance

#: What an appearance still counts for, after each further shot in the same place.
_FADING = 0.7
_LEAST = 0.05


def likely_unnamed(prompt: str, mentions: Sequence[Mention], record: Record) -> list[Appearance]:
    """Rank whoever was lately in this place, or shares a word with the prompt."""
    if any(mention.flashback is not None for mention in mentions):
        return []
    named = [record.entry(mention.name) for mention in mentions]
    place = next((m.name for m in mentions if m.kind == "place" and m.shown), None)
    if setting := record.entry(place or ""):
        here = sorted(setting.shots, reverse=True)
    else:
        here = [] if place else [len(record.prompts) - 1]
    # A picture of somebody else could win over the description of a newcomer.
    ruled_out = {"place", *(m.kind for m in mentions if m.kind == "person" and m.description)}
    said = stems(split_looks(prompt)[0])
    said -= stems(" ".join(mention.name for mention in mentions))

    def likelihood(entry: Entry) -> float:
        own, shots = stems(entry.name), entry.shots
        lately = sum(_FADING**age for age, shot in enumerate(here) if shot in shots)
        return (1 - _FADING) * lately + len(own & said) / max(1, len(own))

    others = (
        e for e in record.ledger if e.kind not in ruled_out and not e.is_gone and e not in named
    )
    ranked = sorted(((likelihood(e), e) for e in others if e.looks[-1].views), key=lambda p: -p[0])
    return [
        Appearance(Mention(name=entry.name, kind=entry.kind), entry, len(entry.looks) - 1)
        for score, entry in ranked
        if score >= _LEAST
    ]
