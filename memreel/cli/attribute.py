"""`memreel attribute`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.causes.shares import ATTRIBUTION
from analysis.tables.causes import share_tables
from memreel.attribute import attribute_study
from memreel.cli.console import Console, Parser, note, show, suggest
from memreel.config.overrides import parse_words


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        "memreel attribute",
        "Judge the references and keyframe of every failed shot, and name the stage at fault.",
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR")
    add("settings", nargs="*", metavar="KEY=VALUE", help="the judge, as for `memreel score`")
    add("--second-judge", metavar="JUDGE", help="where it disagrees on a clip, suspect the judge")
    add("--config-dir", "-cd", metavar="DIR", help="more Hydra config groups")
    options = parser.parse_intermixed_args(arguments)
    document = attribute_study(
        options.folder,
        parse_words(options.settings),
        options.second_judge,
        Console(),
        options.config_dir,
    )
    show(share_tables(document))
    note(f"Wrote {options.folder / ATTRIBUTION}")
    suggest("report", options.folder)
    return 0
