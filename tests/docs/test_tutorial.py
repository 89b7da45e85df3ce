"""Follow docs/tutorial.md block by block, and check that the product prints what the page shows.

If $SCREENSHOTS names a folder, the tutorial's pictures are taken again and put there.
"""

import os

import pytest
import torch
from manual import DOCS, blocks_of, file_name_of, is_shown, output_of
from services import Service

SCREENSHOTS = os.environ.get("SCREENSHOTS")


def start_the_nightly_in_the_ui(service, page):
    page.set_default_timeout(90_000)
    service.log_in(page)
    page.get_by_role("link", name="Deployments").first.click()
    page.get_by_role("link", name="nightly", exact=True).click()
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_role("menuitem", name="Quick run").click()
    [flow_run] = service.until(lambda: [each for each in service.flow_runs("nightly") if not each["auto_scheduled"]])
    page.goto("about:blank")  # the UI keeps asking the server, which slows the run down
    return service.ended(flow_run["id"])


def photograph_the_run(service, flow_run, page):
    page.goto(f"{service.url}/runs/flow-run/{flow_run['id']}")
    page.get_by_text("Completed").first.wait_for()
    page.wait_for_timeout(8000)  # the graph is a canvas, and gives no sign when it is drawn
    below_the_banner = {"x": 0, "y": 68, **page.viewport_size}
    page.screenshot(path=f"{SCREENSHOTS}/tutorial-prefect.png", clip=below_the_banner)


def photograph_the_report(folder, page):
    first = min(folder.glob(".compilewatch/artifacts/*/report.html"))
    page.set_content(first.read_text().replace(f"{folder}/", ""))
    page.get_by_text("Graph break in Net").first.wait_for()
    page.screenshot(path=f"{SCREENSHOTS}/tutorial-watch.png", full_page=True)


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.skipif(not torch.__version__.startswith("2.16"), reason="the page shows a fault of torch 2.16")
def test_the_tutorial_does_what_it_says(tmp_path, browser):
    printed, page = "", browser.new_page(viewport={"width": 1100, "height": 640})
    for language, text in blocks_of(DOCS / "tutorial.md"):
        if language == "text":
            assert is_shown(text, printed), text
        elif text == "compilewatch serve\n":
            with Service(tmp_path) as service:
                flow_run = start_the_nightly_in_the_ui(service, page)
                assert flow_run["state_name"] == "Completed"
                if SCREENSHOTS:
                    photograph_the_run(service, flow_run, page)
                    photograph_the_report(tmp_path, browser.new_page(viewport=page.viewport_size))
        elif language == "sh":
            printed = output_of(text, tmp_path)
        elif name := file_name_of(text):
            (tmp_path / name).write_text(text)
        else:
            assert " ".join(text.split()) in printed, "this is not the workaround that diagnose gave"
            with (tmp_path / "classifier.py").open("a") as model:
                model.write(text)
