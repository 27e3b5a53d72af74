"""`memreel attribute`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.causes.attribution import attributable, attribute
from analysis.causes.shares import ATTRIBUTION, share_tables, shares
from analysis.judges.verdicts import choose_judge
from analysis.rates.scored import scored_runs
from analysis.tables.formats import markdown
from memreel.cli.console import Console, Parser, note, suggest
from memreel.engine.scoring import Scoring, require_all, scoring_setting, with_gold
from stories.errors import MemreelError
from testbed import find_runs
from testbed.files import write_json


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

    runs = with_gold(find_runs(options.folder), Console())
    runs = [run for run in runs if not (run.story.is_film or run.manifest.imported)]
    if not runs:
        raise MemreelError("Films and imported clips have no stages to judge. Give a rollout.")
    second = options.second_judge and choose_judge(runs, options.second_judge, "--second-judge")
    setting = scoring_setting(["measures=[]", *options.settings], runs, options.config_dir)
    scoring = Scoring(setting, runs, Console())
    if scoring.info.name in ("timeline", "answers"):
        raise MemreelError(f"judge={scoring.info.name} cannot judge each stage. Use another.")
    if second == scoring.info.label:
        raise MemreelError("--second-judge names the judge itself. Name another.")
    require_all([scoring.score(runs).tally])
    scored = scored_runs(runs, scoring.info.label)
    failed = {run: sorted({f.shot for f in attributable(run, scored[run])}) for run in runs}
    require_all([scoring.score_stages(failed)])

    causes = {run: attribute(run, scored[run], scoring.info.label, second) for run in runs}
    document = shares(causes, scoring.info.label, second)
    write_json(options.folder / ATTRIBUTION, document)
    for heading, table in share_tables(document).items():
        print(f"{heading}\n\n{markdown(table, 3)}")
    note(f"Wrote {options.folder / ATTRIBUTION}")
    suggest("report", options.folder)
    return 0
