"""With PREFECT_API_URL, the flow goes to that server."""

import os
import socket
import subprocess
import sys
import time

import httpx
import pytest
from measuring import Stored, compilewatch
from services import webhook

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quiet = {"PREFECT_HOME": str(home), "PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}
    command = [sys.executable, "-m", "prefect", *f"server start --host 127.0.0.1 --port {port} --no-ui".split()]
    server = subprocess.Popen(command, env=os.environ | quiet, stdout=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}/api", trust_env=False, timeout=60) as client:
            while True:
                assert server.poll() is None
                try:
                    client.get("/health")
                    break
                except httpx.TransportError:
                    time.sleep(0.5)
            yield client
    finally:
        server.terminate()
        server.wait()


@pytest.mark.long
def test_a_broken_environment_is_tried_three_times_and_fails_the_flow_on_that_server(api, tmp_path):
    arguments = ["run", "--runner", "local", "--stage", "environment", "--device", "cpu"]
    broken = {"CXX": "false", "COMPILEWATCH_CACHE": tmp_path / "cache"}
    done = compilewatch(*arguments, cwd=tmp_path, PREFECT_API_URL=str(api.base_url), **broken)

    assert done.returncode == 3
    assert done.stderr.count("environment failed:") == 3
    assert "is a C++ compiler installed?" in done.stderr and "Traceback" not in done.stderr
    [run] = Stored(tmp_path).rows("from runs")
    assert run["state"] == "failed"
    [flow_run] = api.post("/flow_runs/filter").json()
    assert (flow_run["name"], flow_run["state_name"]) == (run["run_id"], "Failed")
    assert not (tmp_path / ".compilewatch" / "prefect" / "prefect.db").exists()


SEND_THROUGH_BLOCKS = """
import pathlib, sys, httpx
from prefect.blocks.notifications import CustomWebhookNotificationBlock, MattermostWebhook
from compilewatch.contract.home import Home
from compilewatch.contract.service import NotifySettings
from compilewatch.service import outbox

MattermostWebhook(hostname="127.0.0.1", port=httpx.URL(sys.argv[1]).port, token="token").save("team")
discord = {"url": "{{url}}", "secrets": {"url": sys.argv[2]}, "json_data": {"content": "{{subject}} {{body}}"}}
CustomWebhookNotificationBlock(name="discord", **discord).save("discord")
home = Home(pathlib.Path("home"))
settings = NotifySettings(blocks=["mattermost-webhook/team", "custom-webhook/discord"])
for body in ("rejected", "word " * 1000):
    outbox.queue(home, settings, outbox.Notification(event="regression", id=body, subject="Subject", body=body))
outbox.deliver(home, settings, print)
"""


def test_blocks_get_long_notifications_in_parts_even_after_one_was_rejected(api, tmp_path):
    def answer(message):
        return 400 if "rejected" in str(message) else 200

    with webhook(answer) as (first, mattermost), webhook(answer, "/api/webhooks/1/token") as (second, discord):
        variables = {"PREFECT_API_URL": str(api.base_url), "PREFECT_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
        command = [sys.executable, "-c", SEND_THROUGH_BLOCKS, first, second]
        subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=True)

    for texts, limit in (([each["text"] for each in mattermost], 4000), ([each["content"] for each in discord], 2000)):
        assert max(map(len, texts)) <= limit
        assert " ".join(texts).split().count("word") == 1000
        assert texts[-1].startswith(f"Subject ({len(texts)}/{len(texts)})")
