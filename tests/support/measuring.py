"""Run models through the stages, and read what was stored."""

import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from compilewatch.contract.home import Home
from compilewatch.execution.run import Run
from compilewatch.planning.config_file import load_config
from compilewatch.planning.derived import incremental
from compilewatch.planning.plan import make_plan
from compilewatch.report.progress import Progress
from compilewatch.store.database import reading
from compilewatch.store.faults import kept_faults

COMMAND = str(Path(sys.executable).with_name("compilewatch"))
WITHOUT_INDUCTOR = {"variants": ["traced"], "custom_variants": {"traced": {"backend": "eager"}}}


def write_models(folder, sources):
    """One file a source, with torch imported on line 1."""
    paths = [folder / f"{name}.py" for name in sources]
    for path, source in zip(paths, sources.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("import torch\n" + textwrap.dedent(source).lstrip("\n"))
    return [str(path) for path in paths]


def compilewatch(*arguments, cwd, command=COMMAND, **variables):
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    return subprocess.run([command, *map(str, arguments)], cwd=cwd, env=environment, text=True, capture_output=True)


@dataclass
class Stored:
    folder: Path

    @property
    def home(self):
        return Home(self.folder / ".compilewatch")

    def rows(self, sql):
        with reading(self.home) as database:
            cursor = database.execute(sql)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def by_model(self, view):
        return {row["model"]: row for row in self.rows(f"from {view}")}


class Measurer:
    def __init__(self, folders):
        self._folders = folders

    def __call__(self, sources=None, *, beside=None, models=(), folder=None, is_incremental=False, **settings):
        """`sources` are model files by name, and `beside` further modules. `settings` are config keys."""
        stored = Stored(folder or self._folders.mktemp("project"))
        write_models(stored.folder, beside or {})
        specs = [spec.replace("FOLDER", str(stored.folder)) for spec in models]
        flags = {
            "runner": "local",
            "device": "cpu",
            "models": [*write_models(stored.folder, sources or {}), *specs],
            **settings,
        }
        faults_on = partial(kept_faults, stored.home)
        plan = incremental(make_plan(load_config(None, flags), stored.folder, faults_on=faults_on), is_incremental)
        run = Run.new(stored.home, plan, Progress())
        with run.in_progress():
            for stage in run.plan.stages:
                run.run_stage(stage)
                if stage == "load" and is_incremental:
                    run.recheck_unchanged()
        return stored


def commit(folder, sources):
    """Write these models, and commit all that the folder holds. Returns the commit's hash."""
    write_models(folder, sources)
    git = ["git", "-C", str(folder), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    if not (folder / ".git").exists():
        subprocess.run([*git, "init", "--quiet"], check=True)
        (folder / ".gitignore").write_text(".compilewatch\n__pycache__\n*.log\n")
    subprocess.run([*git, "add", "--all"], check=True)
    subprocess.run([*git, "commit", "--quiet", "--allow-empty", "--message", "Change"], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
