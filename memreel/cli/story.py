"""`memreel story draft`, `compile` and `check`"""

from collections.abc import Sequence
from pathlib import Path

from generators.cutout.exact import confusions
from memreel.cli.console import Console, Parser, note, suggest
from memreel.common.errors import pluralise, short_list
from memreel.ingest.compile import compile_stories
from stories.checks import StoryCheck, check_story
from stories.readers.load import story_files
from stories.skeletons.stresses import coverage


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel story", "Draft, compile or check stories.")
    actions = parser.add_subparsers(dest="action", required=True)
    compile_ = actions.add_parser("compile", help="derive gold and prompts from a skeleton")
    compile_.add_argument("skeleton", help="a JSON or YAML skeleton, or a folder of them")
    compile_.add_argument("--out", type=Path, required=True, help="gets gt/ and sut_prompts/")
    check = actions.add_parser("check", help="show each stress's coverage, and any mistakes")
    check.add_argument("paths", nargs="+", metavar="PATH", help="a file, folder or bundled name")
    check.add_argument("--strict", action="store_true", help="fail on warnings too")
    draft = actions.add_parser("draft", help="write a skeleton to correct, from plain prompts")
    draft.add_argument("prompts", metavar="PROMPTS")
    draft.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="such as reader=llm")
    draft.add_argument("--out", type=Path, required=True, metavar="SKELETON.yaml")
    if list(arguments[:1]) == ["draft"]:
        # Only the subcommand's own parser takes settings after an option.
        options = draft.parse_intermixed_args(arguments[1:])
        return _draft(options.prompts, options.out, options.settings)
    options = parser.parse_args(arguments)
    if options.action == "compile":
        return _compile(options.skeleton, options.out)
    return _check(options.paths, options.strict)


def _draft(source: str, out: Path, settings: Sequence[str]) -> int:
    from memreel.config.overrides import parse_words
    from memreel.ingest.draft import draft_story

    entities = draft_story(source, out, parse_words(settings), Console())["entities"]
    note(f"Wrote {out}, with {pluralise(len(entities), 'entity')}. Read it, and correct it.")
    suggest("story", "check", out)
    return 0


def _compile(source: str, out: Path) -> int:
    compile_stories(source, out)
    suggest("rollout", "memory=seg_dino", f"stories={out}")
    return 0


def _check(sources: Sequence[str], strict: bool) -> int:
    checks = [check_story(path) for source in sources for path in story_files(source)]
    for check in checks:
        _print_check(check)
    severities = [finding.severity for check in checks for finding in check.findings]
    errors, warnings = severities.count("error"), severities.count("warning")
    summary = f"{pluralise(errors, 'error')}, {pluralise(warnings, 'warning')}"
    stories = sum(1 + len(check.others) for check in checks)
    print(f"{pluralise(stories, 'story')}: {summary}")
    if errors or (strict and warnings):
        return 1
    is_film = any(check.story and check.story.is_film for check in checks)
    footage = ["generator=film", "generator.source=FILM"] if is_film else []
    suggest("rollout", "memory=seg_dino", f"stories={sources[0]}", *footage)
    return 0


def _print_check(check: StoryCheck) -> None:
    for story in filter(None, [check.story, *check.others]):
        print(f"{story.id}: {pluralise(len(story.prompts), 'shot')}")
        if story.route:
            print(f"  a camera's path of {len(story.route.rows):,} frames")
        elif story.gold is None:
            print("  no gold: it rolls out, and cannot be scored")
        elif not story.is_film:
            for stress, segments in coverage(story.gold).items():
                print(f"  {stress:<26}{segments:>4}{'' if segments else '  not covered'}")
            if alike := list(confusions(story.gold)):
                print(f"  note: the cut-out world cannot tell apart {short_list(alike)}")
    for finding in check.findings:
        print(f"{finding.severity}: {finding.message}")
