_target_: generators.CutoutPainter
# Assumptions, not findings: see docs/cutout.md.
tag_along: 0.3
stale_look: 0.15
