"""Programs in the config are selected as models are, and go through `compare` and `bisect`."""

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
