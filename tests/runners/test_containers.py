"""The docker runner, on a real engine."""

import json
import os
import shutil
import subprocess
import time
from contextlib import closing

import pytest
from indexes import serving, wheel
from measuring import COMMAND, Stored, compilewatch, write_models

from compilewatch.planning.config_file import load_config
from compilewatch.planning.plan import make_plan
from compilewatch.runners.base import DockerUnavailable
from compilewatch.runners.container import sandbox
from compilewatch.runners.container.runner import DockerRunner
from compilewatch.runners.container.sandbox import run_command

pytestmark = [pytest.mark.slow, pytest.mark.docker]

TOKEN = "hf_not_a_real_token_1234"
# Says what it sees each time that it is built, and has a module beside it.
MODEL = """
    import json, os, pathlib, socket
    from beside import SIZE
    def build():
        status = dict(line.split(":\\t") for line in open("/proc/self/status") if line.count(":\\t") == 1)
        shared = os.statvfs("/dev/shm")
        print(json.dumps({
            "token": os.environ.get("HF_TOKEN"),
            "endpoint": os.environ.get("HF_ENDPOINT"),
            "online": [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] != [],
            "uid": os.getuid(),
            "capabilities": int(status["CapBnd"], 16),
            "model_is_writable": os.access(__file__, os.W_OK),
            "code_is_writable": os.access(os.environ["PYTHONPATH"], os.W_OK),
            "service_files": os.listdir(".compilewatch/prefect") if os.path.isdir(".compilewatch/prefect") else [],
            "shared_gb": shared.f_blocks * shared.f_frsize >> 30,
        }))
        return (lambda x: x.sin() + 1), (torch.randn(SIZE),)
"""
PROGRAM = """
import torch
print(torch.compile(lambda x: x * 2 + 1, backend="eager")(torch.ones(2)))
open("saved", "w").write(input())
"""
HOARDER = "def build(): return (lambda x: [x.repeat(10_000_000) for _ in range(1000)]), (torch.ones(10),)"


@pytest.fixture(scope="module")
def run(client, base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a project: here")
    seeing, hoarder, _ = write_models(folder, {"nets/seeing": MODEL, "hoarder": HOARDER, "nets/beside": "SIZE = 1000"})
    config = "memory_limit_gb = 2\ndevice = 'cpu'\nexclude = ['smoke_*', '*/colliding/*']\n[timing]\nbudget = 0.1\n"
    (folder / "compilewatch.toml").write_text(config)
    since = int(time.time())
    arguments = ["--runner", "docker", "--base-image", base, "--suite", "smoke", "--model", seeing, "--model", hoarder]
    done = compilewatch("run", *arguments, cwd=folder, HF_TOKEN=TOKEN, HF_ENDPOINT="http://127.0.0.1:9")
    assert done.returncode == 0, done.stderr
    return Stored(folder), done, since


def test_each_stage_has_its_own_labelled_container_and_none_is_left(client, run):
    stored, _, since = run
    [row] = stored.rows("from runs")
    filters = {"label": f"compilewatch={row['run_id']}"}
    events = client.events(since=since, until=int(time.time()) + 1, filters={**filters, "event": "start"}, decode=True)
    stages = [event["Actor"]["Attributes"]["compilewatch.stage"] for event in events]
    assert stages == ["environment", "load", "coverage", "accuracy", "performance", "microbench"]
    assert client.containers.list(all=True, filters=filters) == []
    assert row["runner"] == "docker"
    assert "compilewatch" in client.images.get(row["image"]).labels


def test_models_and_kernels_are_measured(run):
    stored, done, _ = run
    assert stored.by_model("accuracy")["seeing"]["status"] == "pass"
    assert f"{stored.by_model('speedups')['seeing']['speedup']:.2f}x" in done.stdout
    assert {row["status"] for row in stored.rows("from microbench")} == {"pass"}
    assert stored.by_model("results where stage = 'load'")["hoarder"]["status"] == "oom"


def test_what_a_model_sees(run):
    stored, _, _ = run
    logs = {row["stage"]: row["log"] for row in stored.rows("from results where model = 'seeing'")}
    seen = {stage: json.loads((stored.home.path / log).read_text().splitlines()[0]) for stage, log in logs.items()}
    confined = {"uid": os.getuid(), "capabilities": 0, "model_is_writable": False, "code_is_writable": False}
    confined |= {"shared_gb": 8, "service_files": []}
    assert seen.pop("load") == {"token": "***", "endpoint": "http://127.0.0.1:9", "online": True, **confined}
    offline = {"token": None, "endpoint": None, "online": False, **confined}
    assert seen == dict.fromkeys(["coverage", "accuracy", "performance"], offline)


def test_the_token_is_stored_nowhere(client, run):
    stored, done, _ = run
    image = client.images.get(stored.rows("from runs")[0]["image"])
    assert TOKEN not in done.stdout + done.stderr + json.dumps([image.attrs, image.history()])
    assert [
        path for path in stored.home.path.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()
    ] == []


def test_a_watched_program_has_its_streams_and_can_write_in_its_folder(base, tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)
    command = [COMMAND, "watch", "--base-image", base, "--device", "cpu", "--", "python", "train.py"]
    done = subprocess.run(command, cwd=tmp_path, input="typed\n", capture_output=True, text=True)
    assert (done.returncode, done.stdout, (tmp_path / "saved").read_text()) == (0, "tensor([3., 3.])\n", "typed")
    found = Stored(tmp_path).rows("select runner, status, checked_calls from programs join runs using (run_id)")
    assert found == [{"runner": "docker", "status": "pass", "checked_calls": 1}]


@pytest.mark.long
def test_an_image_is_reused_and_a_pytorch_image_keeps_its_torch(client, base, run, tmp_path):
    def image_for(name, **settings):
        said = []
        plan = make_plan(load_config(None, {"device": "cpu", "base_image": name, **settings}), tmp_path)
        with closing(DockerRunner(plan, said.append)) as runner:
            runner.prepare()
        return client.images.get(runner.image), said

    [first] = run[0].rows("from runs")
    again, said = image_for(base)
    assert (again.tags, said) == ([first["image"]], [])

    with serving(tmp_path, password="a-long-password") as url:
        private = f"{url}/extra/{wheel(tmp_path / 'extra', 'extra', '1.0').name}"
        built, _ = image_for(first["image"], packages=[private, str(wheel(tmp_path, "local", "2.0"))])
    try:
        listed = run_command(client, built.id, ["sh", "-c", "cat /opt/compilewatch/req*; python3 -c 'import extra'"])
        assert [line.split()[0] for line in listed.splitlines()] == ["extra", "local"]
        layers = [client.api.inspect_image(each["Id"]) for each in built.history() if each["Id"] != "<missing>"]
        assert "a-long-password" not in listed + json.dumps([layers, built.history()])
    finally:
        client.images.remove(built.id)


@pytest.mark.skipif(shutil.which("nvidia-smi"), reason="needs an engine that has no GPU to give")
def test_an_engine_without_gpus_is_told_from_one_that_cannot_read_our_files(client, base):
    with pytest.raises(DockerUnavailable, match="cannot pass GPUs"):
        sandbox.check_mounts_and_gpus(client, base, "cuda")
