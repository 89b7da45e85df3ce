"""How long does the HTML report of 500 models and a year of nights take to write and to open, and how large is it?

    python benchmarks/html_report.py [--folder PATH]

Every night is written as a journal and published, which takes minutes: a repeated history would compress too well.
A folder that is given is kept, and a second call uses it again. Opening needs Chromium.
The goals are 10 s to write, 15 MB, and 3 s to open.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import history_scale
from playwright.sync_api import sync_playwright

from compilewatch.contract.home import Home
from compilewatch.store.publish import publish

MODELS, NIGHTS = 500, 365
# Playwright's own waiting looks only twice a second.
UNTIL_SHOWN = """async selector => {
    const deadline = performance.now() + 60000;
    while (!document.querySelector(selector)?.checkVisibility()) {
        if (performance.now() > deadline) throw new Error(`${selector} did not appear`);
        await new Promise(requestAnimationFrame);
    }
    await new Promise(requestAnimationFrame);
}"""


def build(home: Home) -> None:
    with patch.object(history_scale, "CASES", history_scale.CASES[:MODELS]):
        for night in range(len(list(home.journals.glob("*.jsonl"))), NIGHTS):
            history_scale.write_night(home, night)
    publish(home)


def browse(program: str, report: Path) -> dict[str, float]:
    """Seconds for each step, in a browser that has just started."""
    seconds = {}
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        page = browser.new_page()

        def step(name: str, address: str, shown: str) -> None:
            start = time.perf_counter()
            page.goto(report.as_uri() + address, wait_until="commit")
            page.evaluate(UNTIL_SHOWN, shown)
            seconds[name] = time.perf_counter() - start

        step("open, to the first chart", "", "[data-drawn]")
        step("the table of models", "#models?sort=speedup", "[aria-sort]")
        step("a model's first chart", f"#case?id={history_scale.CASES[0].id}", "[data-view=case] [data-drawn]")
        step("compare two runs", "#compare?base=night-0000", "[data-cases] tbody tr")
    return seconds


def measure(home: Home) -> None:
    program = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit("Chromium is not installed.")
    build(home)
    report = home.path / "report.html"
    command = ["from compilewatch.cli import main; main()", "report", "--format=html", "--output", report]
    writes = [history_scale.timed(*command, "--home", home.path) for _ in range(3)]
    visits = [browse(program, report) for _ in range(3)]
    wall, processor, _ = map(statistics.median, zip(*writes, strict=True))
    print(f"medians of 3, on {len(os.sched_getaffinity(0))} cores with a load of {os.getloadavg()[0]:.1f}")
    print(f"{'size':26} {report.stat().st_size / 1e6:5.1f} MB")
    print(f"{'write':26} {wall:5.2f} s  ({processor:.2f} s of processor)")
    for name in visits[0]:
        print(f"{name:26} {statistics.median(visit[name] for visit in visits):5.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path)
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as scratch:
        measure(Home((folder or Path(scratch)).absolute()))
