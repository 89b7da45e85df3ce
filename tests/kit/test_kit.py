"""A kit is made, moved, stopped, continued and imported. Its Python can import only torch."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from journals import command, read
from measuring import write_models
from services import until

from compilewatch.contract.home import Home

pytestmark = pytest.mark.slow

SUPPORT = Path(__file__).parents[1] / "support"
ONLY_TORCH = {**os.environ, "PYTHONPATH": str(SUPPORT / "only_torch")}
PASSWORD = "a-long-password"
MODES = {"size.json": 0o600, "nets/net.py": 0o755, "nets": 0o700}
CONFIG = f"""
models = ["nets/net.py", "nets/holds.py"]
variants = ["traced"]
jobs = 1
track = "cluster"
nightly_index_url = "https://me:{PASSWORD}@127.0.0.1:9/nightly"
custom_variants.traced.backend = "eager"
timing = {{ min_processes = 2, min_pairs = 2, budget = 0.01 }}
"""
SOURCES = {
    "nets/net": """
        import importlib.util, json, pathlib
        from layers import forward
        if __name__ == "__main__":
            open("credentials.json")
        def build():
            print([name for name in ("prefect", "duckdb", "uv", "pip") if importlib.util.find_spec(name)])
            return forward, (torch.randn(json.loads(pathlib.Path("size.json").read_text())),)
    """,
    "nets/layers": """
        def forward(x):
            x = x.sin()
            torch._dynamo.graph_break()
            return x + 1
    """,
    "nets/holds": """
        import os, time
        def build():
            if marker := os.environ.get("HOLDING"):
                open(marker, "w").close()
                time.sleep(600)
            raise ValueError("größer")
    """,
}


def start(kit, *words, **variables):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "run.py", *words], cwd=kit, env=ONLY_TORCH | variables, **options)


def finish(process):
    said = process.communicate()[0]
    return process.returncode, said


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    (project := folder / "project").mkdir()
    write_models(project, SOURCES)
    (project / "size.json").write_text("1000")
    (project / "credentials.json").write_text(PASSWORD)
    for name, mode in MODES.items():
        (project / name).chmod(mode)
    (project / "compilewatch.toml").write_text(CONFIG)
    with contextlib.chdir(project):
        status, printed, message = command(Home(folder / "home"), "kit", "made")
    assert (status, message) == (0, "")
    kit = (project / "made").rename(folder / "a kit")
    shutil.rmtree(project)
    return SimpleNamespace(kit=kit, printed=printed, project=project, results=kit / "results.jsonl")


@pytest.fixture(scope="module")
def ran(made):
    """The kit is stopped as a scheduler does it, by a signal to every process, and is then started again."""
    first = start(made.kit, "--device", "cpu", HOLDING=str(holding := made.kit.parent / "holding"))
    until(lambda: holding.exists() or first.poll() is not None)
    assert first.poll() is None, finish(first)
    meanwhile = finish(start(made.kit))
    *_, case = processes = psutil.Process(first.pid).children(recursive=True)
    case.terminate()
    until(lambda: not case.is_running())  # its stage has seen it die
    for process in (first, *processes[:-1]):
        process.terminate()
    stopped = finish(first)
    partial = shutil.copy(made.results, made.kit.parent / "partial.jsonl")
    return SimpleNamespace(stopped=stopped, meanwhile=meanwhile, partial=partial, continued=finish(start(made.kit)))


def test_it_has_no_password_and_is_small(made):
    files = [path for path in made.kit.rglob("*") if path.is_file()]
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []
    assert sum(path.stat().st_size for path in files) < 10 << 20


def test_its_files_are_listed_and_keep_their_modes(made):
    packed, left_out = made.printed.split("Left out")
    assert packed.split()[-4:] == ["nets/holds.py", "nets/layers.py", "nets/net.py", "size.json"]
    assert "\n  credentials.json\n" in left_out
    assert {name: (made.kit / "files" / name).stat().st_mode & 0o777 for name in MODES} == MODES


def test_a_stopped_run_continues_where_it_was(made, ran):
    assert ran.stopped[0] == 130 and "The same command continues" in ran.stopped[1]
    assert ran.meanwhile[0] == 2 and "Another process is writing" in ran.meanwhile[1]
    assert ran.continued[0] == 0 and "load (1 of 2 done before)" in ran.continued[1]
    before = made.results.read_bytes()
    status, said = finish(start(made.kit))
    assert (status, "is complete" in said, made.results.read_bytes()) == (0, True, before)


def test_its_results_are_an_ordinary_run(made, ran, home):
    status, _, notes = command(home, "import", ran.partial)
    assert status == 0 and "missing are 7 of 9 results: load of holds traced; coverage of net traced" in notes
    assert read(home, "select state from runs") == [("interrupted",)]

    assert command(home, "import", made.results)[1].startswith("Imported 7 rows into 1 run")
    assert read(home, "select state, track, runner, device, interpreter from runs, raw.environment") == [
        ("completed", "cluster", "local", "cpu", sys.executable)
    ]
    assert read(home, "select model, status, speedup > 0 from speedups order by model") == [
        ("holds", "skipped", None),
        ("net", "pass", True),
    ]
    assert read(home, "select status from accuracy where model = 'net'") == [("pass",)]
    assert read(home, "select file, line from graph_breaks") == [(f"{made.project}/nets/layers.py", 4)]
    loads = read(home, "select status, detail, log from results where stage = 'load' order by model")
    assert loads[0][0] == "eager_error" and "größer" in loads[0][1]  # and not the crash that the signal caused
    assert "[]" in (home.path / loads[1][2]).read_text().splitlines()
    assert command(home, "import", made.results, ran.partial)[1].startswith("Nothing to add")
    assert "net" in command(home, "report")[1]


def test_the_machine_chooses_the_device_and_a_time_limit_stops_the_run(made, tmp_path):
    path = f"{SUPPORT / 'cuda_stand_in'}:{os.environ['PATH']}"  # for its nvidia-smi
    words = ("--minutes", "0.03", "--output", tmp_path / "out.jsonl")
    assert finish(start(made.kit, *words, PATH=path, CUDA_VISIBLE_DEVICES="0"))[0] == 130
    first, *_, last = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert (first["plan"]["device"], last["state"]) == ("cuda", "interrupted")


def edit_manifest(kit, **changes):
    (kit / "kit.json").write_text(json.dumps(json.loads((kit / "kit.json").read_text()) | changes))


@pytest.mark.parametrize(
    ("spoil", "words", "cause"),
    [
        (lambda kit: edit_manifest(kit, python="3.99"), [], f"--python-version 3.{sys.version_info.minor}"),
        (lambda kit: next(kit.glob("wheels/pydantic_core*")).unlink(), [], "Copy the whole folder again"),
        (lambda kit: os.truncate(next(kit.glob("wheels/pydantic_core*")), 100), [], "is damaged"),
        (lambda kit: (kit / "notes").write_text("mine"), ["--output", "notes"], "move that file away"),
        (lambda kit: None, ["--track", "other"], "It has cluster"),
    ],
)
def test_what_cannot_run_is_refused(made, tmp_path, spoil, words, cause):
    kit = shutil.copytree(made.kit, tmp_path / "kit", ignore=shutil.ignore_patterns("results.jsonl"))
    spoil(kit)
    status, said = finish(start(kit, *words))
    assert status == 2 and cause in said and "Traceback" not in said


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["new", "--python-version", "three"], "such as 3.12"),
        (["new", "--python-version", "3.10"], "too old"),
        (["new", "--model", "missing.py"], "no model file"),
        (["new", "--file", "missing"], "there is no missing"),
        (["new", "--torch", "2.1"], "too old"),
        (["new", "--without", "numpy>1"], "package's name"),
        (["used"], "new or empty folder"),
    ],
)
def test_a_wrong_request_writes_nothing(home, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    Path("used").mkdir()
    Path("used/results.jsonl").touch()
    status, _, message = command(home, "kit", *words)
    assert status == 2 and cause in message
    assert sorted(map(str, Path().rglob("*"))) == ["used", "used/results.jsonl"]


def test_a_build_of_torch_needs_no_other_index_unless_torchvision_is_packed(home, tmp_path):
    (model := tmp_path / "net.py").write_text("import torch\ndef build(): return torch.relu, (torch.ones(3),)")
    status, _, message = command(home, "kit", tmp_path / "kit", "--model", model, "--torch", "2.13.0+nosuchbuild")
    assert status == 0, message
