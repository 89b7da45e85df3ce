"""The command line of a kit's run.py: start or continue its run."""

import argparse
import contextlib
import os
import signal
import sys
from collections import Counter
from pathlib import Path
from typing import NoReturn

from compilewatch.contract.devices import CPU, DEVICES
from compilewatch.contract.errors import CompilewatchError, InfrastructureError, UsageError
from compilewatch.contract.plan import Plan
from compilewatch.execution.run import Run
from compilewatch.kit.manifest import KitFolder, Manifest
from compilewatch.kit.running.journal import KitJournal, locked
from compilewatch.kit.running.runner import KitRunner
from compilewatch.planning.device import choose_device
from compilewatch.report.progress import Progress
from compilewatch.runners import owner
from compilewatch.store.exchange.results_file import ResultsFile, read_results

_STOPPED_STATUS = 130
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM)
_TO_CONTINUE = "The same command continues the run."


def main(folder: Path) -> NoReturn:
    kit, progress = KitFolder(folder), Progress()
    options = _parse_options(kit)
    try:
        output = options.output.resolve()
        with locked(output):
            _run(kit, output, options, progress)
    except KeyboardInterrupt:
        progress.say(f"Stopped. {_TO_CONTINUE}")
        sys.exit(_STOPPED_STATUS)
    except (CompilewatchError, OSError) as error:
        for line in f"run.py: {error}".splitlines():
            progress.say(line)
        sys.exit(getattr(error, "exit_status", InfrastructureError.exit_status))
    sys.exit(0)


def _parse_options(kit: KitFolder) -> argparse.Namespace:
    def minutes(text: str) -> float:
        if not 0 < float(text) < 1e6:
            raise ValueError
        return float(text)

    parser = argparse.ArgumentParser("run.py", description=f"Measure the kit's models. {_TO_CONTINUE}")
    parser.add_argument("--output", type=Path, default=kit.results, metavar="FILE", help="default: results.jsonl")
    parser.add_argument("--minutes", type=minutes, help="stop after this long")
    parser.add_argument("--device", choices=list(DEVICES), help="default: a GPU if there is one")
    parser.add_argument("--track", help="the plan to run, in a kit that has several")
    return parser.parse_args()


def _run(kit: KitFolder, output: Path, options: argparse.Namespace, progress: Progress) -> None:
    manifest = Manifest.model_validate_json(kit.manifest.read_bytes())
    earlier = _read_earlier(output)
    plan = _choose_plan(manifest.plans, options, earlier, output)
    journal = KitJournal(kit, manifest, plan, output, earlier)
    if earlier and not earlier.missing:
        progress.say(f"The run in {output} is complete. To measure again, move that file away or give --output.")
        return
    _stop_on_signals(journal, options.minutes)
    _use_kit_folders(kit, manifest)
    owner.clean_up_after_crashes()
    owner.scratch_folder()
    runner = KitRunner(has_torchvision=any(name.startswith("torchvision-") for name in manifest.wheels))
    runner.resolve()
    if manifest.torch and manifest.torch[0].isdigit() and not _is_version(runner.torch, manifest.torch):
        progress.say(f"Warning: the kit was made with --torch {manifest.torch}, and measures torch {runner.torch}.")
    run = Run(journal, runner, progress)
    with run.in_progress():
        for stage in plan.stages:
            run.run_stage(stage)
    statuses = Counter(outcome.status for outcome in journal.outcomes.values())
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    print(f"Run {journal.run_id} has a result for each stage of each case: {counts}.")
    print(f"Next, where compilewatch is installed: compilewatch import {output.name}")


def _read_earlier(output: Path) -> ResultsFile | None:
    """Return what the results file already has. A kill can have left it with only a part of its first line."""
    data = output.read_bytes()
    if b"\n" not in data and ResultsFile.FIRST_BYTES.startswith(data[: len(ResultsFile.FIRST_BYTES)]):
        return None
    try:
        return read_results(output, data.decode(errors="replace"))
    except UsageError as error:
        raise UsageError(f"{error} To start a new run, move that file away or give --output.") from error


def _choose_plan(plans: list[Plan], options: argparse.Namespace, earlier: ResultsFile | None, output: Path) -> Plan:
    tracks = list(dict.fromkeys(plan.config.track for plan in plans))
    if options.track not in (None, *tracks):
        raise UsageError(f"The kit has no track {options.track!r}. It has {', '.join(tracks)}.")
    by_device = {plan.device: plan for plan in plans if plan.config.track == (options.track or tracks[0])}
    if options.device not in (None, *by_device):
        raise UsageError(f"The kit was made for {', '.join(by_device)}. Make it again with --device {options.device}.")
    if earlier:
        plan = by_device.get(options.device or earlier.started.plan.device)
        if plan is None or plan != earlier.started.plan:
            raise UsageError(f"{output} holds a run with another plan. Move that file away, or give --output.")
    else:
        automatic = choose_device("auto") if CPU in by_device else None
        plan = by_device.get(options.device or automatic or "", next(iter(by_device.values())))
    choose_device(plan.device)  # raises if this machine does not have it
    return plan


def _stop_on_signals(journal: KitJournal, minutes: float | None) -> None:
    def stop(*_: object) -> None:
        if not journal.stop_requested.is_set():  # a second signal must not break off the clean-up
            journal.stop_requested.set()
            raise KeyboardInterrupt

    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    signal.setitimer(signal.ITIMER_REAL, 60 * (minutes or 0))


def _use_kit_folders(kit: KitFolder, manifest: Manifest) -> None:
    """Make relative paths mean what they did on the host, and point the libraries at the kit's downloads."""
    working_folder = kit.files / manifest.working_folder.relative_to(manifest.root)
    with contextlib.suppress(FileNotFoundError):  # some ways of copying leave out empty folders
        os.chdir(working_folder)
    os.environ |= {name: str(folder) for name, folder in kit.downloads.items() if folder.exists()}
    os.environ.setdefault("HF_HUB_OFFLINE", "1")  # without a network, each request would wait for its timeout


def _is_version(installed: str, wanted: str) -> bool:
    return installed == wanted or installed.startswith((f"{wanted}.", f"{wanted}+"))
