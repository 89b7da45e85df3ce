"""`compilewatch run` as a user runs it, through Prefect."""

import os
import signal
import sqlite3
import subprocess
import time
from functools import partial

import duckdb
import psutil
import pytest
from installing import ROOT, installed
from measuring import COMMAND, Stored, compilewatch, write_models
from services import HOLDS

from compilewatch.store.publish import publish

pytestmark = pytest.mark.slow

GOOD = "def build(): return (lambda x: x.sin() + 1), (torch.randn(1000),)"


@pytest.fixture(scope="module")
def from_a_wheel(tmp_path_factory):
    return installed(tmp_path_factory.mktemp("installed"))


def test_the_wheel_has_every_file(from_a_wheel):
    def files(package):
        return {
            os.path.relpath(f"{folder}/{name}", package)
            for folder, _, names in os.walk(package, followlinks=True)
            for name in names
            if not (name.endswith(".pyc") or name.startswith(".") or name == "ca.crt")
        }

    assert files(from_a_wheel[0]) == files(ROOT / "src" / "compilewatch")


def test_a_run_reports_while_a_reader_holds_the_database_and_prefect_keeps_to_our_home(from_a_wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("my models")
    stored, command = Stored(folder), from_a_wheel[1]
    assert compilewatch("init", cwd=folder, command=command).returncode == 0
    write_models(folder, {"flows/__init__": "", "flows/theirs": "def build(): raise ValueError('no weights')"})
    write_models(folder, {"raises": "from flows.theirs import build"})
    models = ["--model", "example_model.py", "--model", "raises.py"]
    with (folder / "compilewatch.toml").open("a") as config:
        config.write("[timing]\nbudget = 0.1\n")
    publish(stored.home)
    with duckdb.connect(stored.home.database, read_only=True) as held:
        nowhere = f"unix://{tmp_path_factory.getbasetemp()}/no-engine"
        arguments = ["run", *models, "--device", "cpu", "--fail-on", "failure"]
        variables = {"DOCKER_HOST": nowhere, "PREFECT_HOME": folder / "users-prefect"}
        done = compilewatch(*arguments, cwd=folder, command=command, **variables)
        assert held.execute("select count(*) from runs").fetchone() == (0,)

    assert done.returncode == 1, done.stderr
    progress = done.stderr.splitlines()
    assert progress[0] == f"Running locally, because no Docker engine answers at {nowhere}."
    stages = ["environment", "load", "coverage", "accuracy", "performance"]
    assert [line for line in progress[1:] if not line.startswith("  ")] == stages
    assert f"{stored.by_model('speedups')['example_model']['speedup']:.2f}x" in done.stdout
    assert "ValueError: no weights" in done.stdout
    assert stored.rows("select state, runner from runs") == [{"state": "completed", "runner": "local"}]

    assert not (folder / "users-prefect").exists()
    with sqlite3.connect(stored.home.prefect / "prefect.db") as prefect:
        assert prefect.execute("select state_name from flow_run").fetchall() == [("Completed",)]
        tasks = prefect.execute("select name, state_name from task_run order by start_time").fetchall()
        assert prefect.execute("select parameters from flow_run").fetchall() == [("{}",)]  # a config may hold passwords
        logs = [line for (line,) in prefect.execute("select message from log")]
    assert progress[-1] in logs
    assert tasks == [(stage, "Completed") for stage in [*stages, "diagnose"]]


KILLS_ITS_PARENT_ONCE = """def build():
        if not (HERE / "killed").exists():
            (HERE / "killed").touch()
            os.kill(os.getppid(), 9)"""


@pytest.mark.long
def test_a_dead_stage_is_retried_and_a_stopped_run_is_resumed(tmp_path):
    stored = Stored(tmp_path)
    good, waits = write_models(tmp_path, {"good": GOOD, "waits": HOLDS.replace("def build():", KILLS_ITS_PARENT_ONCE)})
    (tmp_path / "hold").touch()
    (tmp_path / "compilewatch.toml").write_text("jobs = 1\nrunner = 'local'\ndevice = 'cpu'\nstages = ['coverage']")
    command = [COMMAND, "run", "--model", good, "--model", waits]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
    run = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c)
    try:
        while not (tmp_path / "holding").exists():
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.2)
        # Finished stages can be queried while the run goes on.
        assert [row["status"] for row in stored.rows("from results where stage = 'load'")] == ["pass", "pass"]
        children = psutil.Process(run.pid).children(recursive=True)
    finally:
        run.send_signal(signal.SIGINT)
        said = run.communicate()[1]

    [row] = stored.rows("from runs")
    assert (run.returncode, row["state"]) == (130, "interrupted")
    assert "load failed: The stage's process ended with status -9." in said
    assert said.endswith(f"compilewatch run --resume {row['run_id']}\n")
    assert [each for each in psutil.wait_procs(children, 10)[1] if each.status() != psutil.STATUS_ZOMBIE] == []

    (tmp_path / "hold").unlink()
    done = compilewatch("run", "--resume", row["run_id"], cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "good" not in done.stderr
    assert stored.rows("select count(*) as n, min(status) as status from results") == [{"n": 5, "status": "pass"}]
    assert stored.rows("select run_id, state from runs") == [{"run_id": row["run_id"], "state": "completed"}]
