"""`memreel annotate`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.compare.remarks import gold_note
from memreel.annotate.stages import AnnotateRequest, annotate
from memreel.cli.console import Console, Parser, note, suggest
from memreel.common.errors import pluralise
from memreel.config.overrides import parse_words


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel annotate", "Annotate a film with gold labels. Rerun to resume.")
    add = parser.add_argument
    add("film", type=Path, metavar="FILM")
    add(
        "settings",
        nargs="*",
        metavar="KEY=VALUE",
        help="such as drafter.url=URL or reviewer.url=URL",
    )
    add("--out", type=Path, required=True, metavar="DIR")
    add(
        "--pictures",
        type=Path,
        metavar="DIR",
        help="a folder of pictures for each entity, by its name",
    )
    add("--draft", type=Path, metavar="FILE", help="a vlm_output.json, or a folder of gold")
    add(
        "--sample",
        type=int,
        metavar="N",
        help="random segments to review (default: 20, or all with --pictures)",
    )
    add(
        "--decisions",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="decisions saved from the review page",
    )
    add(
        "--sign",
        dest="signed_by",
        choices=("person", "model"),
        help="freeze the gold, saying who reviewed it",
    )
    options = vars(parser.parse_intermixed_args(arguments))
    axes = parse_words(options.pop("settings"))
    request = AnnotateRequest(**options, axes=axes)
    result = annotate(request, Console())
    draft, workspace = result.review.draft, result.workspace
    size = pluralise(len(draft.segments), "segment"), pluralise(len(draft.entities), "entity")
    status = gold_note(request.film.stem, result.annotation)
    note(f"Wrote {workspace.gold}: {', '.join(size)}. {status}")
    if result.annotation.signed_by:
        suggest("rollout", f"stories={request.out}", "generator=film", "memory=bm25")
        return 0
    if unresolved := len(result.review.unresolved):
        note(f"Review {pluralise(unresolved, 'segment')} in {workspace.page}.")
    suggest("annotate", request.film, "--out", request.out, "--sign", "person")
    return 0
