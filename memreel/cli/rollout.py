"""`memreel rollout`"""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import yaml

from analysis.judges.verdicts import judge_labels
from memreel.cli.console import Console, Parser, note, suggest
from memreel.common.errors import pluralise
from memreel.common.secrets import redact_settings
from memreel.config.compose import options_of
from memreel.config.overrides import parse_words, split_launcher
from memreel.rollouts.callbacks import JobResult
from memreel.rollouts.dry_run import describe
from memreel.rollouts.from_study import compose_rollout
from memreel.rollouts.plan import Job, plan
from memreel.rollouts.run import run_jobs

_GROUPS = ("memory", "stack", "generator", "keyframe", "video", "sweep")


def _parser() -> Parser:
    groups = "\n".join(f"  {group + '=':<12}{', '.join(options_of(group))}" for group in _GROUPS)
    parser = Parser(
        "memreel rollout",
        "Generate stories shot by shot. Repeating a command resumes it.",
        epilog=f"""choices:
{groups}

common settings:
  budget=3  capacity=N  stories=NAME|PATH|[a,b]  cohort=paper  shots=N  seed=2026  out=runs/default
  like=DIR  first=N  name=CONDITION  overwrite=true  cache=DIR  device=cuda

examples:
  memreel rollout memory=seg_dino shots=12
  memreel rollout -m memory=frame_text,seg_dino budget=1,2,4,8,16
  memreel rollout memory=my_memory.py:MyMemory""",
    )
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over a,b,c values")
    parser.add_argument("--dry-run", action="store_true", help="list jobs, shots, disk and hours")
    parser.add_argument("--cfg", action="store_true", help="print the config")
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="more Hydra config groups")
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(_normalize_cfg_flag(arguments))
    axes, launcher = split_launcher(parse_words(options.settings))
    points = compose_rollout(axes, options.multirun, options.config_dir)
    if options.cfg:
        configs = redact_settings([point.config for point in points], keep_variables=True)
        print(yaml.safe_dump_all(configs, sort_keys=False, allow_unicode=True))
        return 0
    jobs = plan(points)
    if options.dry_run:
        description, refusals = describe(jobs, points[0].config["judge"])
        print(description, *_describe_pictures(jobs), sep="\n")
        if refusals:
            raise refusals[0]
        return 0
    return _report_results(jobs, run_jobs(jobs, launcher, ConsoleLogger(), options.config_dir))


def _normalize_cfg_flag(arguments: Sequence[str]) -> list[str]:
    """Read Hydra's `--cfg job` and `--cfg=job` as `--cfg`."""
    pairs = zip(["", *arguments], arguments, strict=False)
    words = (word for before, word in pairs if (before, word) != ("--cfg", "job"))
    return ["--cfg" if word == "--cfg=job" else word for word in words]


class ConsoleLogger(Console):
    def planned(self, jobs: Sequence[Job]) -> None:
        generators = ", ".join(dict.fromkeys(job.generator_title for job in jobs))
        shots = pluralise(sum(job.shots for job in jobs), "shot")
        note(f"{pluralise(len(jobs), 'run')}, {shots}, generator {generators}")
        for line in _describe_pictures(jobs):
            note(line)
        if any(job.replays for job in jobs):
            note("This is open-loop: the references are scored, and change no clip.")
        elif any(job.declared.is_simulator for job in jobs):
            note("This is a simulator: its results are no evidence about real models.")
            if _has_cuda():
                note("This machine has a CUDA GPU: stack=gpu24 or stack=paper runs FLUX and Wan.")

    def job_ended(self, result: JobResult, number: int, total: int) -> None:
        note(f"[{number}/{total}] {_summary(result)}")


def _describe_pictures(jobs: Sequence[Job]) -> list[str]:
    """List each story's given pictures per entity, if any story has pictures."""
    lines = []
    for story in (job.story for job in jobs):
        counts = Counter(picture.name for picture in story.pictures)
        summary = ", ".join(f"{name} {count}" for name, count in counts.items())
        lines.append(f"Pictures in {story.id}: {summary or 'none'}")
    return list(dict.fromkeys(lines)) if any(job.story.pictures for job in jobs) else []


def _has_cuda() -> bool:
    # Importing torch just for a hint would cost every model-free run seconds.
    torch = sys.modules.get("torch")
    return bool(torch.cuda.is_available()) if torch else Path("/dev/nvidiactl").exists()


def _summary(result: JobResult) -> str:
    counts = f", {result.kept} kept" if result.kept else ""
    counts += f", {result.reused} reused from equal shots" if result.reused else ""
    flags = f" (warning: {'; '.join(result.flagged[:3])})" if result.flagged else ""
    failure = f"\nerror: {result.error}" if result.error else ""
    return f"{result.job}: {pluralise(result.made, 'shot')} made{counts}{flags}{failure}"


def _report_results(jobs: Sequence[Job], results: Sequence[JobResult]) -> int:
    failed = [result.job for result in results if result.error]
    if failed:
        note(
            f"{len(failed)} of {pluralise(len(jobs), 'run')} stopped early. Finished shots "
            "are saved."
        )
        return 1
    for out in dict.fromkeys(job.out for job in jobs):
        study_jobs = [job for job in jobs if job.out == out]
        note(f"Wrote {study_jobs[0].folder if len(study_jobs) == 1 else out}")
        if all(job.replayed and judge_labels([job.replayed]) for job in study_jobs):
            suggest("analyze", out)
        elif any(job.story.gold or job.story.route for job in study_jobs):
            suggest("score", f"out={out}")
        else:
            note("These stories have no gold, so no judge can score them.")
            suggest("report", out)
    return 0
