"""Compare and bisect, over revisions of the user's own code. The models sleep, so load hardly moves their times."""

import json
import subprocess
import sys

import pytest
from measuring import Stored, commit, compilewatch

from compilewatch.report.formats import render_report

pytestmark = pytest.mark.slow

CONFIG = """
runner = "local"
device = "cpu"
variants = ["plain"]
custom_variants.plain.backend = "eager"
compare = { min_rounds = 3, max_rounds = 12, resolution = 0.3 }
"""
SAME = "def build(): return (lambda x: x.sin() + 1), (torch.ones(3),)"
SLOW = """
    import time
    from settings import SECONDS
    wait = torch.compiler.disable(lambda: time.sleep(SECONDS))
    def build(): return (lambda x: (wait(), x + 1)[1]), (torch.ones(3),)
"""
BROKEN = """
    def forward(x):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()
    def build(): return forward, (torch.ones(3),)
"""
WRONG = "def build(): return (lambda x: x + torch.compiler.is_compiling()), (torch.ones(3),)"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The project, and its commits."""
    folder = tmp_path_factory.mktemp("a repository")
    (folder / "compilewatch.toml").write_text(CONFIG)
    changes = [
        {"same": SAME, "slow": SLOW, "settings": "SECONDS = 0.02", "broken": SAME, "wrong": SAME},
        {},
        {"wrong": "def build(): raise ImportError('half done')", "settings": "SECONDS = 0.04"},
        {"wrong": WRONG, "broken": BROKEN},
        {},
    ]
    return Stored(folder), [commit(folder, sources) for sources in changes]


def bisect(history, model, metric=None):
    stored, commits = history
    flags = ["--model", f"{model}.py", "--good", commits[0], "--bad", ".", *(["--metric", metric] if metric else [])]
    done = compilewatch("bisect", *flags, cwd=stored.folder)
    assert done.returncode == 0, done.stderr
    [answer] = stored.rows("from bisections order by run_id desc limit 1")
    return answer, stored.rows(f"from bisection_steps where run_id = '{answer['run_id']}' order by rank")


@pytest.mark.long
def test_compare_reports_a_flip_a_break_and_a_slowdown_and_nothing_else(history):
    stored, commits = history
    models = [f"--model={name}.py" for name in ("same", "slow", "broken", "wrong")]
    flags = ["--base", "HEAD~4", "--head", "HEAD~1", "--fail-on", "regression", "--format", "json"]
    done = compilewatch("compare", *models, *flags, cwd=stored.folder)
    assert done.returncode == 1, done.stderr
    report = json.loads(done.stdout)
    worse = {(row["model"], row["metric"]): row for row in report["comparisons"] if row["verdict"] == "worse"}
    assert {model for model, _ in worse} == {"slow", "broken", "wrong"}
    assert worse["wrong", "accuracy_status"]["head_status"] == "mismatch"
    assert 0.5 < worse["slow", "compiled_ms"]["change"] < 1.3
    assert worse["slow", "eager_ms"]["change_low"] > 0
    causes = [row for row in report["slowdown_causes"] if row["model"] != "broken"]  # its break may cost time too
    assert [(row["model"], row["text"]) for row in causes] == [("slow", "python")]
    assert [(row["file"], row["line"]) for row in report["new_graph_breaks"]] == [(f"{stored.folder}/broken.py", 4)]
    assert [(run["track"], run["revision"]) for run in report["runs"]] == [
        ("compare", commits[0]),
        ("compare", commits[3]),
    ]
    assert stored.rows("from raw.planned anti join raw.results using (run_id, stage, case_id)") == []
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=stored.folder) == b""


@pytest.mark.long
def test_a_precise_comparison_has_new_parents_in_each_round_and_counts_the_bytes_moved(tmp_path):
    parents = tmp_path / "parents"
    model = f"""
        import os
        def build():
            with open({str(parents)!r}, "a") as file:
                print(os.getppid(), file=file)
            return (lambda x: x.sin() + 1), (torch.ones(SIZE),)
    """
    (tmp_path / "compilewatch.toml").write_text('runner = "local"\ndevice = "cpu"\ncompare.min_rounds = 3')
    for size in (250_000, 500_000):
        commit(tmp_path, {"net": model.replace("SIZE", str(size))})
    flags = ["--base=HEAD~1", "--head=HEAD", "--precision=0.0001", "--budget=1", "--format=json"]
    done = compilewatch("compare", "--model=net.py", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    [code] = json.loads(done.stdout)["code_changes"]
    assert (code["is_same_code"], code["base_moved_mb"], code["head_moved_mb"]) == (False, 2, 4)
    sizes = "select distinct len(head.compiled_ms) > 4 * len(head.eager_ms) as is_mostly_compiled from raw.round"
    assert Stored(tmp_path).rows(f"{sizes} where len(head.eager_ms) > 0") == [{"is_mostly_compiled": True}]
    assert len(set(parents.read_text().split())) >= 2 * (1 + 3)


def test_bisect_steps_over_a_revision_that_cannot_run_and_reuses_what_is_known(history):
    stored, commits = history
    answer, steps = bisect(history, "wrong")
    short = [each[:12] for each in commits]
    assert [answer[key] for key in ("metric", "last_good", "untested", "first_bad")] == [
        "accuracy_status",
        short[1],
        [short[2]],
        short[3],
    ]
    assert [step["verdict"] for step in steps] == ["good", "good", "skipped", "bad", "bad"]
    assert steps[2]["detail"] == "it cannot run the model: load ended with eager_error"
    assert (answer["blame"], answer["good_revision"], answer["bad_revision"]) == ("dynamo", commits[1], commits[3])
    assert f"last good: {short[1]}\nfirst bad: {short[3]}\n" in render_report(stored.home, answer["run_id"], "text")

    again, steps = bisect(history, "wrong", "accuracy")  # earlier runs guide the search, but do not give its answer
    assert (again["last_good"], again["first_bad"]) == (short[1], short[3])
    assert again["first_bad_run"] != answer["first_bad_run"] and not any(step["reused"] for step in steps)


@pytest.mark.long
def test_bisect_finds_a_slowdown_and_its_script_shows_the_time(history):
    stored, commits = history
    answer, _ = bisect(history, "slow")
    assert [answer[key] for key in ("metric", "last_good", "first_bad", "untested")] == [
        "compiled_ms",
        commits[1][:12],
        commits[2][:12],
        [],
    ]
    [cause] = stored.rows(f"from slowdown_causes where experiment = '{answer['run_id']}' and share > 0.5")
    assert (cause["base_run"], cause["run_id"]) == (answer["last_good_run"], answer["first_bad_run"])
    shown = subprocess.check_output([sys.executable, stored.home.path / answer["repro"]], text=True)
    assert float(shown.splitlines()[1].split()[-2]) >= 40


@pytest.mark.long
def test_bisect_drops_earlier_results_that_a_new_measurement_contradicts(tmp_path):
    model = """
    import pathlib
    is_wrong = {} >= int(pathlib.Path("{}").read_text())
    def build(): return (lambda x: x + (is_wrong and torch.compiler.is_compiling())), (torch.ones(3),)
    """
    (folder := tmp_path / "project").mkdir()
    (folder / "compilewatch.toml").write_text(CONFIG)
    commits = [commit(folder, {"net": model.format(number, tmp_path / "first bad")}) for number in range(4)]
    for first_bad in (2, 1):
        (tmp_path / "first bad").write_text(str(first_bad))
        answer, _ = bisect((Stored(folder), commits), "net", "accuracy")
        assert answer["first_bad"] == commits[first_bad][:12]
