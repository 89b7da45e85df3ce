"""Prefect's UI in a real browser, on `compilewatch serve`."""

import contextlib
import os
import re
import time

import httpx
import pytest
from indexes import serving
from measuring import compilewatch, write_models
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect
from services import HOLDS_WHEN_BUILT, NEVER, Service, alive, free_port, until

from compilewatch.contract.home import Home
from compilewatch.service.address import find_server
from compilewatch.service.password import ensure_password

pytestmark = pytest.mark.slow

expect.set_options(timeout=90_000)


def start_service(folder, runner_settings):
    write_models(
        folder, {"good": "def build(): return (lambda x: x.sin() + 1), (torch.randn(99),)", "holds": HOLDS_WHEN_BUILT}
    )
    (folder / "compilewatch.toml").write_text(f"""
        models = ["good.py", "holds.py"]
        {runner_settings}
        device = "cpu"
        jobs = 1
        nightly.cron = "{NEVER}"
        service.environments = ["."]
    """)
    return Service(folder)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with start_service(tmp_path_factory.mktemp("served"), "runner = 'local'") as started:
        yield started


@pytest.fixture
def service_with_containers(built_base, tmp_path):
    with start_service(tmp_path, f"runner = 'docker'\nbase_image = '{built_base}'") as started:
        yield started


@pytest.fixture
def page(browser, request):
    page = browser.new_context(viewport={"width": 1300, "height": 1300}).new_page()
    page.set_default_timeout(90_000)
    yield page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{request.node.name}.png")
    page.context.close()


def is_sent_by_a_click(page):
    """On a busy machine, Prefect's form sometimes ignores a click on Submit."""
    with contextlib.suppress(BrowserTimeout):
        with page.expect_request("**/create_flow_run", timeout=20_000):
            page.get_by_role("button", name="Submit").click()
        return True
    return False


def is_filled_in(page, form_url, choices):
    """On a busy machine, a list in Prefect's form sometimes closes before its option is clicked."""
    page.goto(form_url)
    for field, choice in choices.items():
        page.get_by_role("button", name=f"Select {field}").click()
        try:
            page.get_by_role("option", name=choice, exact=True).click(timeout=20_000)
        except BrowserTimeout:
            return False
        page.keyboard.press("Escape")
        expect(page.get_by_role("listbox")).to_have_count(0)
    return True


def submit(service, page, choices):
    """Returns the new flow run's id."""
    before = {each["id"] for each in service.flow_runs("on-demand")}
    form_url = f"{service.url}/v2/deployments/deployment/{service.deployment('on-demand')['id']}/run"
    service.log_in(page)
    until(lambda: is_filled_in(page, form_url, choices))
    until(lambda: is_sent_by_a_click(page))
    [flow_run] = service.until(lambda: {each["id"] for each in service.flow_runs("on-demand")} - before)
    page.goto("about:blank")  # the UI's graph takes a whole core in a browser without a GPU
    return flow_run


def test_a_run_from_the_form_completes_with_its_report_and_rows(service, page):
    flow_run = service.ended(submit(service, page, {"Models": "good.py", "Stages": "load", "Torch version": "."}))
    assert flow_run["state_name"] == "Completed", service.said
    assert (flow_run["parameters"]["models"], flow_run["parameters"]["stages"]) == (["good.py"], ["load"])
    run_id = flow_run["name"]
    assert service.stored.rows(f"select track, runner from runs where run_id = '{run_id}'") == [
        {"track": "on-demand", "runner": "local"}
    ]
    assert service.stored.rows(f"select model, input_shapes from cases where run_id = '{run_id}'") == [
        {"model": "good", "input_shapes": "float32[99]"}
    ]

    page.goto(f"{service.url}/v2/runs/flow-run/{flow_run['id']}")
    page.get_by_role("tab", name="Task Runs").click()
    for stage in ("environment", "load"):
        expect(page.get_by_role("link", name=stage, exact=True)).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_text("full-report", exact=True)).to_be_visible()

    wanted = {"flow_runs": {"id": {"any_": [flow_run["id"]]}}}
    artifacts = {each["key"]: each["data"] for each in service.api.post("/artifacts/filter", json=wanted).json()}
    assert artifacts[None] == 100
    assert artifacts["report"].startswith(f"# Run {run_id}")
    address = f"{service.url}/compilewatch/reports/{run_id}"
    assert address in artifacts["full-report"]
    report = page.context.new_page()  # which is logged in too
    report.goto(address)
    expect(report.get_by_text(re.compile("cases? (passed|did not pass)")).first).to_be_visible()
    report.close()


@pytest.mark.long
@pytest.mark.docker
def test_cancelling_leaves_nothing_running_and_keeps_what_was_finished(service_with_containers, page, client):
    service = service_with_containers
    (service.stored.folder / "hold").touch()
    idle = set(service.descendants())
    flow_run = submit(service, page, {"Stages": "load"})
    service.until(lambda: re.search(r"load\n +1/2 +pass +good", service.said))
    run_id = service.api.get(f"/flow_runs/{flow_run}").json()["name"]
    ours = {"label": f"compilewatch={run_id}"}
    assert len(client.containers.list(filters=ours)) == 1
    working = set(service.descendants()) - idle

    page.goto(f"{service.url}/v2/runs/flow-run/{flow_run}")
    expect(page.get_by_text(re.compile(r"1/2 +pass +good"))).to_be_visible()  # while the run goes on
    page.locator("main [aria-haspopup=menu]").first.click()
    page.get_by_role("menuitem", name="Cancel").click()
    page.get_by_role("button", name="Cancel Flow Run").click()
    asked = time.monotonic()
    service.until(lambda: not client.containers.list(all=True, filters=ours) and not alive(working))
    print(f"Nothing was left {time.monotonic() - asked:.1f} s after the click.")

    assert service.ended(flow_run)["state_name"] == "Cancelled"
    assert service.stored.rows(f"select state from runs where run_id = '{run_id}'") == [{"state": "interrupted"}]
    kept = service.stored.rows(f"select model from results where run_id = '{run_id}' and stage = 'load'")
    assert kept == [{"model": "good"}]


def test_a_page_on_another_origin_cannot_start_a_run(service, page):
    (elsewhere := service.stored.folder / "elsewhere").mkdir()
    before = len(service.flow_runs("nightly"))
    with serving(elsewhere) as url:
        page.goto(url)
        start = f"{service.url}/api/deployments/{service.deployment('nightly')['id']}/create_flow_run"
        # Without a preflight, which is all that CORS would stop.
        page.evaluate("url => fetch(url, {method: 'POST', mode: 'no-cors', body: new Blob(['{}'])})", start)
    assert len(service.flow_runs("nightly")) == before
    assert service.api.post("/flow_runs/filter", headers={"Origin": url}).status_code == 403
    assert service.api.post("/flow_runs/filter", headers={"Host": "rebound.invalid"}).status_code == 403


def test_nothing_is_open_without_the_password_which_only_its_owner_can_read(service):
    report = f"{service.url}/compilewatch/reports/nothing"
    for url in (report, f"{service.url}/api/admin/version"):
        for auth in (None, ("compilewatch", "a-wrong-guess")):
            assert httpx.get(url, auth=auth, trust_env=False).status_code == 401
    assert httpx.get(report, auth=("", service.password), trust_env=False).status_code == 404
    home = service.stored.home
    modes = [path.stat().st_mode & 0o777 for path in (home.service / "password", home.service, home.prefect)]
    assert modes == [0o600, 0o700, 0o700]
    assert service.password.partition(":")[2] not in service.said
    assert ensure_password(home) == service.password  # as at the next start


def test_our_own_commands_find_the_password(service, tmp_path, monkeypatch):
    def found(home, url):
        monkeypatch.setattr(os, "environ", {**os.environ, "PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": ""})
        return find_server(home) and os.environ["PREFECT_API_AUTH_STRING"]

    assert found(service.stored.home, "") == service.password
    assert found(Home(tmp_path), service.url.replace("127.0.0.1", "localhost") + "/api") == service.password
    assert found(service.stored.home, f"http://127.0.0.1:{free_port()}/api") == ""  # it goes to no other server


def test_the_form_takes_only_what_the_config_allows(service):
    parameters = {"models": ["os:getcwd"]}
    assert service.start("on-demand", parameters=parameters).status_code == 409
    unchecked = service.start("on-demand", parameters=parameters, enforce_parameter_schema=False).json()
    flow_run = service.ended(unchecked["id"])
    assert flow_run["state_name"] == "Failed"
    assert "Models cannot be 'os:getcwd'" in flow_run["state"]["message"]


def test_a_second_service_is_refused(service):
    done = compilewatch("serve", cwd=service.stored.folder)
    assert (done.returncode, "already running" in done.stderr) == (2, True)
