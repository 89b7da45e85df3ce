"""Check compilewatch on this machine's GPU, for at most nine minutes. The same command continues from there.

The parts take turns, and each turn of a part is longer than its last. So a slow or hanging part hides no other.

It writes two files: summary.txt, and state.zip with every part's results and log. On a machine that keeps nothing
between two commands, bring state.zip along, and give it as --state.

It exits with 0 if every part is finished and right, 1 if one is wrong, and 130 if there is more to run.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import run  # the kit's run.py

STATE = "state.zip"
STOPPED = 130
STOP_SECONDS = 20
MIN_SECONDS_TO_START = 30
FIRST_PARTS = 8  # one for each feature. They are one turn ahead of the others.
FIRST_TURN_SECONDS = 65  # so that all of those start in the first command
TURNS = "turns.json"  # how many each part has had
AS_STARTED = dict(os.environ)


def call(command, seconds, variables, log):
    """Run a command, add its output to the log, stop it when the time is up, and return its exit status."""
    options = {"cwd": run.KIT, "env": variables, "stderr": subprocess.STDOUT, "start_new_session": True}
    with (
        log.open("ab") as output,
        subprocess.Popen([sys.executable, "-u", *command], stdout=output, **options) as process,
    ):
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            return STOPPED
        finally:
            for number in (signal.SIGTERM, signal.SIGKILL):
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, number)
                    process.wait(STOP_SECONDS)


def check_tests(part, report, seconds):
    """Return the count of each outcome, and what went wrong. The counts are None if the tests are not finished."""
    if not report.exists() and seconds:
        path = os.pathsep.join([str(run.KIT / "src"), os.environ["PYTHONPATH"]])
        command = ["-m", "pytest", "-m", "cuda", "-p", "no:cacheprovider", f"--junitxml={report}", part["tests"]]
        command += ["--verbose", "--showlocals", "-o", f"faulthandler_timeout={max(1, seconds - 5):.0f}"]
        variables = {**os.environ, "PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        status = call(command, seconds, variables, report.with_suffix(".log"))
        if status != STOPPED and not report.exists():
            return Counter(), [f"pytest ended with status {status}"]
    if not report.exists():
        return None, []
    counts, faults = Counter(), []
    for test in ElementTree.parse(report).iter("testcase"):
        ending = next((each for each in test if each.tag in ("failure", "error", "skipped")), None)
        counts["pass" if ending is None else ending.tag] += 1
        if ending is not None and ending.tag != "skipped":
            faults.append(f"{test.get('name')}: {ending.get('message')}")
    return counts, faults


def check_run(name, part, device, output, seconds):
    """Like `check_tests`, for a run. Each case must pass or be skipped, unless the part expects another status."""
    from compilewatch.store.exchange.results_file import read_results

    def read():
        text = output.read_text("utf-8", "replace") if output.exists() else ""
        return read_results(output, text) if "\n" in text else None

    if seconds and (not (file := read()) or file.missing):
        command = ["run.py", "--track", name, "--device", device, "--output", str(output)]
        status = call(command, seconds, AS_STARTED, output.with_suffix(".log"))
        if status not in (0, STOPPED):
            return Counter(), [f"run.py ended with status {status}"]
    if not (file := read()):
        return None, []
    counts, faults = Counter(), []
    for result in file.results:
        if case := file.started.plan.cases.get(result.case_id):
            name = case.model if case.source.kind == "program" else case.variant
            status, planted = result.outcome.status, part.get(result.stage, {}).get(name)
            counts[status] += 1
            if status not in ([planted] if planted else ["pass", "skipped"]):
                detail = result.outcome.detail or ""
                faults.append(f"{result.stage} of {case.label}: {status}, not {planted or 'pass'}. {detail}")
            if (tuning := result.outcome.tuning) and sum(bool(each.speedups) for each in tuning.candidates) < 2:
                faults.append(f"tune of {case.label} timed no candidate but the default")
    return None if file.missing else counts, faults


def verdict(counts, faults, device):
    if faults:
        return "WRONG"
    if counts is None:
        return "unfinished"
    if not counts["pass"]:  # on a GPU, a part that checked nothing must not look like a success
        return "skipped" if device == "cpu" else "WRONG"
    return "right"


def save_state(folder, state):
    """Zip the parts' results and output. The logs and scripts of their cases are inside the results."""
    draft = state.with_suffix(".part")
    with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(path for path in folder.iterdir() if path.suffix in (".jsonl", ".xml", ".log", ".json")):
            archive.write(path, path.name)
    draft.replace(state)


def check_part(name, part, device, folder, seconds):
    """Run what is left of a part. Return its verdict, whether it is finished, and its lines of the summary."""
    stem = folder / f"{name}-{device}"
    try:
        if "tests" in part:
            counts, faults = check_tests(part, stem.with_suffix(".xml"), seconds)
        else:
            counts, faults = check_run(name, part, device, stem.with_suffix(".jsonl"), seconds)
    except Exception as error:
        with stem.with_suffix(".log").open("a") as log:
            traceback.print_exc(file=log)
        counts, faults = Counter(), [f"its results cannot be read: {error!r}"]
    word = verdict(counts, faults, device)
    counted = ", ".join(f"{count} {status}" for status, count in (counts or {}).items())
    lines = [f"{name:<28}{word:<12}{counted}", *(f"    {fault.splitlines()[0][:300]}" for fault in faults)]
    return word, counts is not None, lines


def take_turns(parts, device, folder, deadline, save):
    """Give the unfinished part that has had the fewest turns its next one, while there is time. Return the results."""
    turns = Counter(json.loads((folder / TURNS).read_text()) if (folder / TURNS).exists() else {})
    results = {name: check_part(name, part, device, folder, 0) for name, part in parts.items()}
    while unfinished := [name for name, (_, is_finished, _) in results.items() if not is_finished]:
        if (left := deadline - time.monotonic()) < MIN_SECONDS_TO_START:
            break
        name = min(unfinished, key=lambda each: turns[each] - (each in list(parts)[:FIRST_PARTS]))
        began = time.monotonic()
        seconds = FIRST_TURN_SECONDS * 3 ** turns[name] if len(unfinished) > 1 else left
        print(f"{name} ...", flush=True)
        try:
            results[name] = check_part(name, parts[name], device, folder, min(seconds, left))
            turns[name] += 1
        finally:
            (folder / TURNS).write_text(json.dumps(turns))
            save()
        print(*results[name][2], f"    after {time.monotonic() - began:.0f} s", sep="\n", flush=True)
    return results


def main():
    parts = json.loads((run.KIT / "parts.json").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all, in this order: {', '.join(parts)}")
    parser.add_argument("--device", default="cuda", help="cpu tries the check itself, and proves nothing about a GPU")
    parser.add_argument("--minutes", type=float, default=9)
    parser.add_argument("--output", type=Path, default=run.KIT / "results", metavar="FOLDER", help="default: results")
    parser.add_argument("--state", type=Path, metavar="FILE", help="the state.zip to continue. default: the output's")
    options = parser.parse_args()
    output = options.output.resolve()
    earlier = options.state or output / STATE
    if (options.state or earlier.exists()) and not zipfile.is_zipfile(earlier):
        parser.error(f"{earlier} is not the {STATE} of an earlier command")
    if unknown := [name for name in options.parts if name not in parts]:
        parser.error(f"there is no part {unknown[0]!r}. Choose from {', '.join(parts)}")
    deadline = time.monotonic() + 60 * options.minutes
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(STOPPED))
    run.prepare()
    from compilewatch.contract.devices import DEVICES
    from compilewatch.contract.errors import UsageError
    from compilewatch.planning.device import choose_device

    if options.device not in DEVICES:
        parser.error(f"there is no device {options.device!r}. Choose from {', '.join(DEVICES)}")
    try:
        choose_device(options.device)
    except UsageError as error:
        parser.error(str(error))
    output.mkdir(parents=True, exist_ok=True)
    chosen = {name: parts[name] for name in options.parts or parts}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if earlier.exists():
            shutil.unpack_archive(earlier, folder, "zip")
        if not (folder / "machine.log").exists():
            call(["-m", "torch.utils.collect_env"], 60, AS_STARTED, folder / "machine.log")
        save_state(folder, output / STATE)
        results = take_turns(chosen, options.device, folder, deadline, lambda: save_state(folder, output / STATE))
    verdicts = {word for word, _, _ in results.values()}
    lines = [f"On {options.device}:", *(line for _, _, part_lines in results.values() for line in part_lines)]
    (output / "summary.txt").write_text("\n".join(lines) + "\n")
    print("", *lines, f"The results are in {output / STATE}.", sep="\n")
    sys.exit(1 if "WRONG" in verdicts else STOPPED if "unfinished" in verdicts else 0)


if __name__ == "__main__":
    main()
