"""A download that fails is not the model's fault. A name that does not exist is."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

FROM_THE_HUB = """
import huggingface_hub
def build():
    try:
        huggingface_hub.HfApi(endpoint="{url}", token=False).model_info("some/model")
    except Exception as error:
        raise OSError("could not load some/model") from error  # as transformers does
"""
FROM_A_URL = """
def build():
    torch.hub.download_url_to_file("{url}/weights.pt", __file__ + ".pt")
"""


class Failing(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(int(self.path.split("/")[1]))


@pytest.fixture(scope="module")
def loaded(measure):
    with (
        HTTPServer(("127.0.0.1", 0), Failing) as server,
        socket.socket() as silent,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("no_proxy", "127.0.0.1")
        patch.delenv("HF_HUB_OFFLINE", raising=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        silent.bind(("127.0.0.1", 0))  # it does not listen, so it refuses
        urls = {str(status): f"http://127.0.0.1:{server.server_port}/{status}" for status in (503, 404)}
        urls["refused"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        sources = {
            f"{client}_{name}": source.format(url=url)
            for client, source in (("hub", FROM_THE_HUB), ("url", FROM_A_URL))
            for name, url in urls.items()
        }
        stored = measure(sources, stages=["load"])
        server.shutdown()
    return {row["model"]: row for row in stored.rows("from results where stage = 'load'")}


@pytest.mark.parametrize("name", ["hub_503", "hub_refused", "url_503", "url_refused"])
def test_a_failure_of_the_network_or_the_server_is_inconclusive(loaded, name):
    assert loaded[name]["status"] == "inconclusive"
    assert loaded[name]["detail"].startswith("a download failed")


@pytest.mark.parametrize("name", ["hub_404", "url_404"])
def test_a_wrong_name_is_the_models_fault(loaded, name):
    assert loaded[name]["status"] == "eager_error"
