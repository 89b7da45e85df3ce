"""Programs in the config are selected as models are, and go through `compare` and `bisect`."""

import sys

import pytest
from measuring import Stored, commit, compilewatch

from compilewatch.planning.config_file import load_config
from compilewatch.planning.plan import make_plan

CONFIG = 'device = "cpu"\nrunner = "local"\n[programs.train]\ncommand = "python train.py"\n'
PROGRAM = """
    import time
    def step(x):
        y = x * 2
        {line}
        return y + 1
    print(torch.compile(step, backend="eager")(torch.ones(2)))
    time.sleep({seconds})
"""


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ({}, ["net", "train"]),
        ({"models": ["train"]}, ["train"]),
        ({"models": ["net.py"]}, ["net"]),
        ({"stages": ["watch"]}, ["train"]),
        ({"include": ["tr*"]}, ["train"]),
    ],
)
def test_flags_select_programs_as_they_do_models(tmp_path, monkeypatch, flags, names):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text("def build(): ...")
    (file := tmp_path / "compilewatch.toml").write_text(f'models = ["net.py"]\n{CONFIG}')
    assert [case.model for case in make_plan(load_config(file, flags), tmp_path).cases.values()] == names


@pytest.mark.slow
@pytest.mark.long
def test_bisect_finds_the_commit_that_added_a_graph_break(tmp_path):
    (tmp_path / "compilewatch.toml").write_text(CONFIG)
    lines = ["pass", "print('y')", "print('y', 2)"]
    commits = [commit(tmp_path, {"train": PROGRAM.format(line=line, seconds=0)}) for line in lines]
    done = compilewatch("bisect", "--good", commits[0], "--bad", commits[-1], "--metric", "graph_breaks", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    found = Stored(tmp_path).rows("select metric, first_bad from bisections")
    assert found == [{"metric": "program_graph_breaks", "first_bad": commits[1][:12]}]
    assert f"{tmp_path}/train.py:" in done.stdout


@pytest.mark.slow
@pytest.mark.long
def test_compare_times_a_program_in_rounds(tmp_path):
    (tmp_path / "compilewatch.toml").write_text(CONFIG)
    base, head = (commit(tmp_path, {"train": PROGRAM.format(line="pass", seconds=seconds)}) for seconds in (0, 5))
    assert compilewatch("compare", "--base", base, "--head", head, cwd=tmp_path).returncode == 0
    assert Stored(tmp_path).rows("select metric from comparisons where verdict = 'worse'") == [
        {"metric": "program_run_s"}
    ]


SCRIPT = """
import sys, torch
open("runs", "a").write("x")
weight = torch.eye(64)
@torch.compile(backend=sys.argv[1])
def step(x, number):
    x = x @ weight
    return x + (number > 2) if torch.compiler.is_compiling() and "wrong" in sys.argv else x.sin()
for number in torch.arange(1, 13):
    step(torch.zeros(64, 64), number).sum().item()
"""


@pytest.mark.slow
def test_against_eager_a_wrong_program_fails_the_gate_with_its_step_and_line(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    flags = ["--base", "eager", "--fail-on", "regression", "--max-calls", "5"]
    done = compilewatch("compare", *flags, "--", sys.executable, "train.py", "eager", "wrong", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    assert "train will be run twice" in done.stderr
    found = Stored(tmp_path).rows("select model, step, file, line from divergences")
    assert found == [{"model": "train", "step": 3, "file": str(tmp_path / "train.py"), "line": 10}]
    assert f"step 3, {tmp_path}/train.py:10" in done.stdout
    assert (tmp_path / "runs").read_text() == "x" * 5  # a wrong program is not timed


@pytest.mark.slow
def test_the_gate_knows_a_new_graph_break_after_two_runs(tmp_path):
    (tmp_path / "compilewatch.toml").write_text(CONFIG)
    counting = f"\n    open({str(tmp_path / 'runs')!r}, 'a').write('x')"
    base, head = (
        commit(tmp_path, {"train": counting + PROGRAM.format(line=e, seconds=0)}) for e in ("pass", "print(1)")
    )
    done = compilewatch("compare", "--base", base, "--head", head, "--fail-on", "regression", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    assert "worse: train: program_graph_breaks 0 -> 1" in done.stderr
    assert (tmp_path / "runs").read_text() == "xx"


@pytest.mark.slow
@pytest.mark.long
def test_a_profile_names_the_lines_of_a_program(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    done = compilewatch("profile", "--", sys.executable, "train.py", "inductor", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    lines = Stored(tmp_path).rows("select line, kernels from line_times where file is not null order by line")
    assert lines == [{"line": 7, "kernels": 1}, {"line": 8, "kernels": 1}, {"line": 10, "kernels": 0}], done.stdout
    assert "train.py:7" in done.stdout


@pytest.mark.slow
@pytest.mark.long
def test_against_eager_a_right_program_gets_the_time_of_its_steps(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    done = compilewatch(
        "compare", "--base", "eager", "--budget", "1", "--", sys.executable, "train.py", "eager", cwd=tmp_path
    )
    assert "train: its numbers agree in all 12 steps" in done.stdout, done.stderr
    found = Stored(tmp_path).rows("select metric, rounds from comparisons order by metric")
    assert found == [{"metric": "program_divergences", "rounds": None}, {"metric": "program_step_ms", "rounds": 4}]


@pytest.mark.slow
@pytest.mark.long
def test_tune_ends_the_recompiles_of_a_program_that_watch_has_named(tmp_path):
    (tmp_path / "serve.py").write_text(
        "import torch\nf = torch.compile(lambda x: x.sin().sum(), dynamic=False)\n"
        "for length in range(10, 17):\n    f(torch.ones(length))\n"
    )
    assert compilewatch("watch", "--", sys.executable, "serve.py", cwd=tmp_path).returncode == 0
    done = compilewatch("tune", "--model", "serve", cwd=tmp_path)
    [chosen] = Stored(tmp_path).rows("select candidate, is_measured_again from tunings where chosen")
    assert ("dynamic" in chosen["candidate"], chosen["is_measured_again"]) == (True, True), done.stdout
    assert f"# In place of the statement at {tmp_path}/serve.py:2:" in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["compare", "--base", "eager", "--"], "Give the command"),
        (["compare", "--base", "eager", "--model", "hf_bert"], "give its command after `--`"),
        (["compare", "--base", ".", "--head", "eager", "--", "python"], "can only be the --base"),
        (["compare", "--base", ".", "--model", "hf_bert"], "Give --head too"),
        (["tune", "--mode", "training", "--", "python"], "--mode is for models"),
        (["tune", "--max-calls", "3"], "are for a program"),
        (["profile", "--", "./missing.sh"], "There is no program './missing.sh'"),
    ],
)
def test_a_bad_request_for_a_program_is_refused_before_anything_runs(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    done = compilewatch(*words, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not list(tmp_path.rglob("*.jsonl"))
