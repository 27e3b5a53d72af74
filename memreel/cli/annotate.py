"""`memreel annotate`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.compare.remarks import gold_note
from memreel.annotate.stages import AnnotateRequest, annotate
from memreel.cli.console import Console, Parser, note, suggest
from memreel.common.errors import pluralise
from memreel.config.overrides import parse_words


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel annotate", "Make a film's gold. Repeating the command resumes it.")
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
        help="as the page saved it",
    )
    add(
        "--sign",
        dest="signed_by",
        choices=("person", "model"),
        help="freeze the gold, saying who reviewed it",
    )
    given = vars(parser.parse_intermixed_args(arguments))
    axes = parse_words(given.pop("settings"))
    request = AnnotateRequest(**given, axes=axes)
    done = annotate(request, Console())
    draft, space = done.review.draft, done.workspace
    size = pluralise(len(draft.segments), "segment"), pluralise(len(draft.entities), "entity")
    note(f"Wrote {space.gold}: {', '.join(size)}. {gold_note(request.film.stem, done.made)}")
    if done.made.signed_by:
        suggest("rollout", f"stories={request.out}", "generator=film", "memory=bm25")
        return 0
    if left := len(done.review.unresolved):
        note(f"Review {pluralise(left, 'segment')} in {space.page}.")
    suggest("annotate", request.film, "--out", request.out, "--sign", "person")
    return 0
