"""What a worker takes from the nightly, and what it sends back."""

import contextlib
import subprocess

import pytest
from measuring import commit

from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.programs import commands_of
from compilewatch.contract.records import Result
from compilewatch.engine.secrets.masking import Secrets
from compilewatch.planning.config_file import load_config
from compilewatch.planning.plan import make_plan
from compilewatch.planning.project import Project
from compilewatch.report.progress import Progress
from compilewatch.workers.artifacts import write_files
from compilewatch.workers.code_identity import code_hashes
from compilewatch.workers.shard import received_shard
from compilewatch.workers.storage import REQUEST, ResultBatch, ShardRequest, ShardStorage

CONFIG = """
models = ["net.py"]
programs.train.command = "python train.py --token Zx81hunter22"
workers = { pool = "machines", storage = "../shared" }
"""


@pytest.fixture
def storage(tmp_path):
    """A storage with the request for a shard. The folder `worker` is a clone of the nightly's project."""
    (folder := tmp_path / "nightly").mkdir()
    (folder / "compilewatch.toml").write_text(CONFIG)
    commit(folder, {"net": "def build(): pass", "layers": ""})
    subprocess.run(["git", "clone", "--quiet", folder, tmp_path / "worker"], check=True)
    config = load_config(folder / "compilewatch.toml", {})
    plan = make_plan(config, folder, "cpu")
    plan = Secrets(plan.commands).mask_record(plan)
    storage = ShardStorage(config.workers, folder)
    storage.send(
        f"run/1/{REQUEST}", ShardRequest(plan=plan, runner="local", folder=folder, done=[], code=code_hashes(plan))
    )
    return storage


@contextlib.contextmanager
def shard_in(folder, monkeypatch):
    monkeypatch.setenv("COMPILEWATCH_CACHE", str(folder.parent / "cache"))  # a shard begins by pruning it
    with received_shard(
        Project(folder, folder / "compilewatch.toml", Home(folder / "home")), "run", 1, Progress()
    ) as run:
        yield run


@pytest.mark.parametrize("file", ["net.py", "layers.py"])
def test_a_worker_with_uncommitted_changes_refuses_the_shard(storage, tmp_path, monkeypatch, file):
    (tmp_path / "worker" / file).write_text("def build(): return 2")
    with pytest.raises(UsageError, match="This worker has another"), shard_in(tmp_path / "worker", monkeypatch):
        pass


def test_a_program_gets_its_command_from_the_config_and_its_saved_call_comes_back(storage, tmp_path, monkeypatch):
    with shard_in(tmp_path / "worker", monkeypatch) as run:
        [(case_id, command)] = commands_of(run.plan.cases.values()).items()
        name = f"{case_id}-watch/call/values.pt"
        (saved := run.home.artifacts(run.id) / name).parent.mkdir(parents=True)
        saved.write_text("weights")
        run.journal.append(Result(stage="watch", case_id=case_id, outcome=Outcome(status="mismatch")))
    assert command[-1] == "Zx81hunter22"
    assert not any("Zx81" in path.read_text() for path in (tmp_path / "shared").rglob("*") if path.is_file())
    write_files(tmp_path / "back", storage.fetch("run/1/1", ResultBatch).files)
    assert (tmp_path / "back" / name).read_text() == "weights"
    assert [path.stat().st_mode & 0o007 for path in (tmp_path / "back" / name, tmp_path / "shared" / "run")] == [0, 0]
