"""No secret reaches a file, a report or a notification, and a masked command can still run again."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import duckdb
import pytest
from measuring import COMMAND
from services import webhook

from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.execution.run_journal import RunJournal
from compilewatch.experiments.sides import plan_again
from compilewatch.service import notifications, outbox

IN_COMMAND, IN_VARIABLE = "Zx81hunter22", "plain-looking-words"
# Dynamo names both values in the reason for its recompile.
PROGRAM = """
import os, pathlib, sys, torch
given, variable = sys.argv[2], os.environ["OPENAI_KEY"]
pathlib.Path("received").write_text(given[::-1])
scale = torch.compile(lambda x, text: x * len(text), backend="eager")
scale(torch.ones(2), given + " " + variable), scale(torch.ones(2), "")
print("patient 17 of", given, variable)
sys.exit(pathlib.Path("fail").exists())
"""


def command(folder, *arguments, **variables):
    environment = {**os.environ, "OPENAI_KEY": IN_VARIABLE, **variables}
    return subprocess.run([COMMAND, *map(str, arguments)], cwd=folder, env=environment, capture_output=True, text=True)


def assert_no_secret_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in files for each in (IN_COMMAND, IN_VARIABLE) if each.encode() in path.read_bytes()]
    with duckdb.connect(folder / "results.duckdb", read_only=True) as database:  # its file is compressed
        tables = database.sql("select table_name from duckdb_tables() where schema_name = 'raw'").fetchall()
        rows = str([database.sql(f"from raw.{name}").fetchall() for (name,) in tables])
    assert "--api-key" in rows and IN_COMMAND not in rows and IN_VARIABLE not in rows


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A home with a program that passed, and then failed."""
    folder = tmp_path_factory.mktemp("secrets")
    (folder / "train.py").write_text(PROGRAM)
    watch = ["watch", "--", sys.executable, "train.py", "--api-key", IN_COMMAND]
    assert command(folder, *watch).returncode == 0
    (folder / "fail").touch()
    failed = command(folder, *watch)
    assert (failed.returncode, failed.stdout) == (1, f"patient 17 of {IN_COMMAND} {IN_VARIABLE}\n")
    assert IN_COMMAND not in failed.stderr
    return Home(folder / ".compilewatch")


@pytest.mark.slow
def test_watch_writes_no_secret(watched):
    assert_no_secret_in(watched.path)
    outputs = {json.loads(path.read_text())["last_output"] for path in watched.path.rglob("end.json")}
    assert outputs == {"", "patient 17 of *** ***"}
    assert any("*** ***" in path.read_text() for path in (watched.path / "artifacts").rglob("*.jsonl"))


@pytest.mark.slow
def test_a_notification_has_no_output(watched):
    with webhook() as (url, taken):
        config = Config(notify={"webhook": url})
        notifications.notify_regressions(watched, config, datetime(2000, 1, 1, tzinfo=UTC))
        notifications.notify_failure(watched, config.notify, "crash", "The stage's process ended.\npatient 17")
        outbox.deliver(watched, config.notify, print)
    assert sorted(each["event"] for each in taken) == ["failed", "regression"]
    assert "patient" not in str(taken) and IN_COMMAND not in str(taken)


@pytest.mark.slow
def test_a_masked_command_is_not_run_again_without_the_config(watched):
    run = RunJournal.of(watched, next(watched.journals.glob("*.jsonl")).stem)
    for config in (Config(), Config(programs={"train": {"command": "python other.py"}})):
        with pytest.raises(UsageError, match=r"put it in the config as programs\.train\.command"):
            plan_again(run, config, set(run.plan.cases), "bisect")


@pytest.mark.slow
def test_a_resumed_run_takes_the_command_from_the_config(tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)
    config = f'runner = "local"\nprograms.train.command = "python train.py --api-key {IN_COMMAND}"'
    (tmp_path / "compilewatch.toml").write_text(config)
    home = Home(tmp_path / ".compilewatch")
    start = """
from compilewatch.cli.project import find_project
from compilewatch.execution.plans import plan_for
from compilewatch.execution.run_journal import RunJournal
from compilewatch.planning.config_file import load_config
from compilewatch.report.progress import Progress
project = find_project(None, None)
plan = plan_for(project, load_config(project.config_file, {}), Progress())
with RunJournal.new(project.home, plan, "local").in_progress():
    raise KeyboardInterrupt
"""
    subprocess.run([sys.executable, "-c", start], cwd=tmp_path, capture_output=True)
    [journal] = home.journals.glob("*.jsonl")
    done = command(tmp_path, "run", "--resume", journal.stem, "--fail-on", "failure")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "received").read_text() == IN_COMMAND[::-1]
    assert_no_secret_in(home.path)  # with the stage's log, the HTML report and Prefect's database
    assert [path.read_text() for path in home.path.rglob("*-watch.log")] == ["patient 17 of *** ***\n"]


def test_a_password_that_is_one_of_our_words_changes_no_record(tmp_path):
    variables = {"DB_PASSWORD": "compilewatch", "API_TOKEN": "inconclusive", "SECRET_DIR": str(tmp_path)}
    done = command(tmp_path, "watch", "--", "true", **variables)
    assert "Traceback" not in done.stderr
    [journal] = (home := Home(tmp_path / ".compilewatch")).journals.glob("*.jsonl")
    run = RunJournal.of(home, journal.stem)
    assert (run.plan.config.service.name, run.plan.config.programs["true"].folder) == ("compilewatch", tmp_path)
    assert [each.status for each in run.outcomes.values()] == ["inconclusive"]
