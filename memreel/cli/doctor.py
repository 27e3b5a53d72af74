"""`memreel doctor`"""

import math
import shutil
from collections.abc import Sequence

from adapters.hub.downloads import free_bytes
from adapters.machine import host
from adapters.machine.devices import check_convolutions, driver_advice, gpus, resolve_device
from memreel.cli.console import Console, Parser, note, suggest
from memreel.common.errors import MemreelError
from memreel.common.log import tracked, verbose
from memreel.config.compose import options_of
from memreel.config.overrides import parse_words
from memreel.doctor.trial import check_kernels, download, run_trial, trial_job
from memreel.rollouts.job import library_versions
from memreel.rollouts.prediction import GIB, Prediction, predict, predict_judge


def _parser() -> Parser:
    parser = Parser(
        "memreel doctor",
        "Say what this machine can run. With settings, predict their memory and downloads.",
    )
    add = parser.add_argument
    add("settings", nargs="*", metavar="KEY=VALUE", help="as for rollout; memory=seg_dino if none")
    add("--check", action="store_true", help="fail unless they fit, and the GPU's kernels work")
    add("--trial", action="store_true", help="fetch the weights, render two shots, measure them")
    add("--random-weights", action="store_true", help="a trial at full size, without downloads")
    add("--download", action="store_true", help="only fetch and check the weights; needs no GPU")
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    if options.random_weights and not options.trial:
        raise MemreelError("--random-weights applies to a trial. Add --trial.")
    if gpus():
        check_convolutions(resolve_device("cuda"))
    if not (options.settings or options.check or options.trial or options.download):
        return _print_machine_summary()
    has_memory = any(override.startswith("memory=") for override in options.settings)
    overrides = [*([] if has_memory else ["memory=seg_dino"]), *options.settings]
    if options.check:
        _check(overrides)
    if options.download:
        _download(overrides)
    if options.trial:
        _run_trial([*overrides, *(["random_weights=true"] if options.random_weights else [])])
        suggest(*(["doctor", "--download"] if options.random_weights else ["rollout"]), *overrides)
    elif not (options.check or options.download):
        _print_prediction(overrides)
        suggest("doctor", "--trial", "--random-weights", *overrides)
    return 0


def _print_machine_summary() -> int:
    gpu_names = ", ".join(f"{name} ({gib:.0f} GiB)" for name, gib in gpus())
    print(f"CPU      {host.cores()} cores, {host.memory_bytes() / GIB:.0f} GiB of memory")
    print(f"GPU      {gpu_names or driver_advice() or 'none'}")
    print(f"Disk     {shutil.disk_usage('.').free / GIB:.0f} GiB free here")
    print(f"Software {', '.join(f'{name} {v}' for name, v in library_versions().items())}\n")
    needs = {
        stack: _predicted([f"stack={stack}", "memory=seg_dino"])
        for stack in tracked(_gpu_stacks(), "Sizing stacks")
    }
    best = "laptop"
    print(f"stack={best:<8}yes")
    for stack, processes in sorted(needs.items(), key=lambda item: item[1][0].gpu):
        verdict = _fit_verdict(*processes)
        print(f"stack={stack:<8}{verdict}")
        best = stack if verdict == "yes" else best
    suggest("doctor", "--trial", f"stack={best}")
    return 0


def _gpu_stacks() -> list[str]:
    return [stack for stack in options_of("stack") if stack != "laptop"]


def _predicted(overrides: Sequence[str]) -> tuple[Prediction, Prediction]:
    """Predict the resource use of the rendering process and of the judging process."""
    with trial_job(parse_words(overrides)) as (job, judge):
        return predict([job]), predict_judge(judge)


def _print_prediction(overrides: Sequence[str]) -> None:
    rendering, judging = _predicted(overrides)
    print(f"{'Predicted from shapes, in GiB':<50}{'weights':>8}{'working':>9}{'download':>10}")
    for network in (*rendering.networks, *judging.networks):
        cost, placement = network.footprint, network.device
        if network.is_offloaded:
            placement += ", offloaded"
        if cost.before_shots:
            placement += ", before the first shot"
        if cost.between_shots:
            placement += ", between shots"
        if network in judging.networks:
            placement += ", when scoring"
        sizes = f"{cost.weights / GIB:8.1f}{cost.working / GIB:9.1f}{cost.download / GIB:10.1f}"
        print(f"{cost.name:<50}{sizes}  {placement}")
    to_judge = f", and {judging.gpu / GIB:.1f} to judge" if judging.gpu else ""
    print(f"\nGPU memory   {rendering.gpu / GIB:.1f} GiB{to_judge}")
    print(f"Host memory  {max(rendering.host, judging.host) / GIB:.1f} GiB")
    to_download = rendering.download + judging.download
    print(f"Download     {to_download / GIB:.1f} GiB, beside what is cached")
    if rendering.is_timed:
        gpu = rendering.likely_gpu()
        teraflop, seconds = rendering.work.flops / 1e12, rendering.seconds_on(gpu)
        print(f"A shot       {teraflop:,.0f} TFLOP, or {seconds:.1f} s on {gpu.name}")
    print(f"Fits here    {_fit_verdict(rendering, judging)}")
    note("Your own classes, and a judge's or reader's server, are not counted.")


def _fit_verdict(*processes: Prediction) -> str:
    on_gpu, on_host = max(p.gpu for p in processes), max(p.host for p in processes)
    to_download = sum(process.download for process in processes)
    if on_gpu > max((gib * GIB for _, gib in gpus()), default=0):
        return f"no: needs a CUDA GPU with {math.ceil(on_gpu / GIB)} GiB"
    if on_host > host.memory_bytes():
        return f"no: needs {math.ceil(on_host / GIB)} GiB of host memory"
    if to_download > free_bytes():
        return f"no: needs {math.ceil(to_download / GIB)} GiB of free disk under HF_HOME"
    return "yes"


def _check(overrides: Sequence[str]) -> None:
    if (verdict := _fit_verdict(*_predicted(overrides))) != "yes":
        advice = "" if gpus() else driver_advice()
        raise MemreelError(
            f"{' '.join(overrides)} {verdict.removeprefix('no: ')}. "
            + (advice or "`memreel doctor` says which stack fits this machine.")
        )
    with trial_job(parse_words(overrides)) as (job, _):
        check_kernels(job)
    note("The models fit this machine, and its kernels work.")


def _download(overrides: Sequence[str]) -> None:
    with trial_job(parse_words(overrides)) as (job, judge):
        download(job, judge, Console())
    note("Every model is in the cache, and complete.")


def _run_trial(overrides: Sequence[str]) -> None:
    with trial_job(parse_words(overrides)) as (job, _):
        note(f"Rendering two shots with {job.generator_title} and {job.memory}.")
        with verbose():
            trial = run_trial(job, Console())
    print(f"Generator: {trial.generator}")
    for record in trial.records:
        stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in record.timings.items())
        print(f"Shot {record.shot}: {sum(record.timings.values()):.1f} seconds ({stages})")
    print(f"Peak memory: {trial.host / GIB:.1f} GiB")
    if trial.gpu is not None:
        print(f"Peak GPU memory: {trial.gpu / GIB:.1f} GiB")
