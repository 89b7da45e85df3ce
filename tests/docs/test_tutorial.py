"""Follow docs/tutorial.md block by block, and check that the product prints what the page shows."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import torch
from measuring import COMMAND
from services import Service

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", TUTORIAL, re.MULTILINE | re.DOTALL)
MEASURED = r"\d+\.\d+(?:e-\d+)?"


def pattern_for(shown):
    """`...` stands for anything, and a measured number for any number."""
    parts = [re.escape(" ".join(part.split())) for part in re.sub(MEASURED, "NUMBER", shown).split("...")]
    return ".*".join(parts).replace("NUMBER", r"[\d.e-]+")


def output_of(command, folder):
    variables = {**os.environ, "PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, shell=True, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return " ".join((done.stdout + done.stderr).split())


def start_the_nightly_in_the_ui(service, page):
    page.set_default_timeout(90_000)
    service.log_in(page)
    page.get_by_role("link", name="Deployments").first.click()
    page.get_by_role("link", name="nightly", exact=True).click()
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_role("menuitem", name="Quick run").click()
    [flow_run] = service.until(lambda: [each for each in service.flow_runs("nightly") if not each["auto_scheduled"]])
    page.close()
    return service.ended(flow_run["id"])


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.skipif(not torch.__version__.startswith("2.16"), reason="the page shows a fault of torch 2.16")
def test_the_tutorial_does_what_it_says(tmp_path, browser):
    printed = ""
    for language, text in BLOCKS:
        if language == "text":
            assert re.search(pattern_for(text), printed), f"{text}\nis not in\n{printed}"
        elif text == "compilewatch serve\n":
            with Service(tmp_path) as service:
                assert start_the_nightly_in_the_ui(service, browser.new_page())["state_name"] == "Completed"
        elif language == "sh":
            printed = output_of(text, tmp_path)
        elif name := re.match(r"# (\S+\.\w+)\n", text):
            (tmp_path / name[1]).write_text(text)
        else:
            assert " ".join(text.split()) in printed, "this is not the workaround that diagnose gave"
            with (tmp_path / "classifier.py").open("a") as model:
                model.write(text)
