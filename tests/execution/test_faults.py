"""Kills, an engine that goes away, a full disk, and two runs at once."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from journals import case, command, select, steady, write_run
from measuring import WITHOUT_INDUCTOR, Stored, compilewatch, write_models
from services import HOLDS, HOLDS_WHEN_BUILT, Started, alive

from compilewatch.contract.errors import ResumableError
from compilewatch.execution.run import Run
from compilewatch.planning.config_file import load_config
from compilewatch.planning.plan import make_plan
from compilewatch.report.progress import Progress
from compilewatch.runners.cache import cache_root
from compilewatch.store.publish import publish

GOOD = "def build(): return (lambda x: x.sin() + 1), (torch.randn(1000),)"
# Leaves a process behind that is in no group of ours.
STRAYS = """
    import subprocess
    def build():
        subprocess.Popen(["sleep", "600"], start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return (lambda x: x + 1), (torch.ones(3),)
"""


@pytest.mark.slow
def test_after_a_kill_the_next_command_clears_up_and_the_run_can_be_resumed(tmp_path):

    stored = Stored(tmp_path)
    write_models(tmp_path, {"strays": STRAYS, "holds": HOLDS})
    (tmp_path / "hold").touch()
    config = "models = ['strays.py', 'holds.py']\njobs = 1\nrunner = 'local'\ndevice = 'cpu'\nstages = ['coverage']"
    (tmp_path / "compilewatch.toml").write_text(config)
    with Started(tmp_path, "run") as run:
        run.until(lambda: "1/2  pass" in run.said.partition("coverage\n")[2] and (tmp_path / "holding").exists())
        strays = [
            each
            for each in psutil.process_iter(["name", "cwd"])
            if each.info == {"name": "sleep", "cwd": str(tmp_path)}
        ]
        working = run.descendants()
        for process in working:  # so that none can end by itself
            process.suspend()
        run.stop(signal.SIGKILL)
    [run_id] = [path.stem for path in stored.home.journals.iterdir()]

    done = compilewatch("query", "select state from runs", "--format", "csv", cwd=tmp_path)
    assert done.stdout == "state\ninterrupted\n"
    assert strays
    assert alive([*working, *strays]) == []
    assert list(cache_root().glob(f"scratch/*/{run_id}")) == []

    (tmp_path / "hold").unlink()
    done = compilewatch("run", "--resume", run_id, cwd=tmp_path)
    assert (done.returncode, "strays" in done.stderr) == (0, False)
    assert stored.rows("select count(*) as n, min(status) as status from results") == [{"n": 5, "status": "pass"}]


@contextlib.contextmanager
def engine_behind(path):
    """A socket of our own that passes everything on to the engine, until the block ends."""
    real, connections = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://"), []

    def pump(source, sink):
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 16):
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                ours, theirs = listener.accept()[0], socket.socket(socket.AF_UNIX)
                theirs.connect(real)
                connections.extend([ours, theirs])
                for ends in ((ours, theirs), (theirs, ours)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"unix://{path}"
        for each in (listener, *connections):
            with contextlib.suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)


@pytest.mark.slow
@pytest.mark.docker
@pytest.mark.long
def test_an_engine_that_goes_away_interrupts_the_run_and_its_container_is_removed_later(
    client, built_base, tmp_path_factory
):
    folder = tmp_path_factory.mktemp("engine")
    stored = Stored(folder)
    write_models(folder, {"good": GOOD, "holds": HOLDS_WHEN_BUILT})
    (folder / "hold").touch()
    (folder / "compilewatch.toml").write_text(f"""
        models = ["good.py", "holds.py"]
        jobs = 1
        base_image = "{built_base}"
        device = "cpu"
        stages = ["load"]
    """)
    with contextlib.ExitStack() as engine:
        address = engine.enter_context(engine_behind(folder / "engine"))
        with Started(folder, "run", "--runner", "docker", DOCKER_HOST=address) as run:
            run.until(lambda: "1/2  pass" in run.said.partition("load\n")[2])
            engine.close()
            assert run.process.wait(120) == 3
    assert "Traceback" not in run.said
    [row] = stored.rows("from runs")
    assert (row["state"], "Docker engine" in row["detail"]) == ("interrupted", True)
    assert stored.rows("select model from results where stage = 'load'") == [{"model": "good"}]

    assert compilewatch("report", cwd=folder).returncode == 0
    assert client.containers.list(all=True, filters={"label": f"compilewatch={row['run_id']}"}) == []


@pytest.mark.slow
def test_a_full_disk_interrupts_the_run_and_is_no_models_fault(measure, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        fills = f"def build():\n    open({str(tmp_path / 'ballast')!r}, 'wb').write(bytes(100 << 20))"
        with pytest.raises(ResumableError, match=r"full|No space"):
            measure({"good": GOOD, "fills": fills}, folder=tmp_path, stages=["load"], jobs=1)
        stored = Stored(tmp_path)
        assert command(stored.home, "query", "from runs")[0] == 0
        (tmp_path / "ballast").unlink()
        assert command(stored.home, "query", "select state from runs", "--format", "csv")[1] == "state\ninterrupted\n"
        assert stored.rows("from results where status != 'pass'") == []
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


# Notes when each of its timed calls begins and ends.
TIMED = """
    import os, pathlib, sys, time
    def build(): return forward, (torch.ones(3),)
    def forward(x):
        note()
        return x + 1
    @torch.compiler.disable
    def note():
        frame, began = sys._getframe(), time.time()
        while frame and frame.f_code.co_name != "time_pairs":
            frame = frame.f_back
        time.sleep(0.005)
        if frame:
            with pathlib.Path(__file__).with_name("calls").open("a") as calls:
                print(began, time.time(), file=calls)
"""


@pytest.mark.slow
def test_two_runs_at_once_both_land_and_take_turns(tmp_path):
    stored = Stored(tmp_path)
    settings = {"models": write_models(tmp_path, {"timed": TIMED}), "runner": "local", "device": "cpu"}
    settings |= {"stages": ["performance"], **WITHOUT_INDUCTOR}
    plan, together = (
        make_plan(load_config(None, {**settings, "timing": {"budget": 0.1}}), tmp_path),
        threading.Barrier(2),
    )

    def run(_):
        one = Run.new(stored.home, plan, Progress())
        with one.in_progress():
            for stage in plan.stages:
                together.wait(300)
                one.run_stage(stage)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(run, range(2)))
    assert stored.rows("select state, status from runs join speedups using (run_id)") == 2 * [
        {"state": "completed", "status": "pass"}
    ]
    calls = sorted(tuple(map(float, line.split())) for line in (tmp_path / "calls").read_text().splitlines())
    assert len(calls) > 50
    assert [(one, other) for one, other in itertools.pairwise(calls) if other[0] < one[1]] == []


def test_a_database_that_is_damaged_in_the_middle_is_rebuilt_by_whoever_meets_that(home):
    write_run(home, 0, [("performance", case("a"), steady(4, 2))])
    publish(home)
    whole, block = home.database.read_bytes(), 256 << 10
    for offset in range(3 * 4096 + 1000, len(whole), block):
        home.database.unlink()
        home.database.write_bytes(whole[:offset] + b"damage" + whole[offset + 6 :])
        assert command(home, "query", "select model, speedup from speedups", "--format", "csv")[:2] == (
            0,
            "model,speedup\na,2.0\n",
        )


def test_an_interrupted_run_raises_nothing_for_what_it_did_not_reach(home):
    write_run(home, 0, [("performance", case("a"), steady(4, 2))])
    write_run(home, 1, [("performance", case("a"), None)], state="interrupted")
    assert select(home, "from regressions") == []
    assert command(home, "report", "--fail-on", "regression")[0] == 1
    assert "the run's state is interrupted" in command(home, "report")[1]
