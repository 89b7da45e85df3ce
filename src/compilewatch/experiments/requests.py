"""Turn what a user gives, on the command line or in a form, into the argument of a flow."""

from pathlib import Path

from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.contract.plan import Plan
from compilewatch.execution.plans import plan_for
from compilewatch.execution.run import Run
from compilewatch.experiments.bisection import Bisection
from compilewatch.experiments.confirmation import Suspects
from compilewatch.experiments.experiment import Experiment
from compilewatch.experiments.sides import parse_side, sides_between
from compilewatch.planning.project import Project
from compilewatch.report.progress import Progress
from compilewatch.store.database import reading, refuse_newer_home
from compilewatch.store.runs import experiment_of, find_run


def run_in(project: Project, config: Config, environment: str, progress: Progress) -> Run:
    """Return an ordinary run in a named environment, such as a torch version."""
    plan = plan_for(project, config, progress)
    return Run.new(project.home, parse_side(environment, plan, project.folder).apply_to(plan), progress)


def comparison(home: Home, plan: Plan, base: str, head: str, folder: Path, progress: Progress) -> Experiment:
    """Return the comparison of two named environments. `folder` is where relative paths in the names start."""
    return Experiment(home, plan, (parse_side(base, plan, folder), parse_side(head, plan, folder)), progress)


def bisection(
    home: Home, plan: Plan, names: list[str], metric: str | None, folder: Path, progress: Progress
) -> Bisection:
    """Return a bisection over `names`, good end first. Given only the two ends, it looks up the versions between."""
    good, *between, bad = (parse_side(name, plan, folder) for name in names)
    if good == bad:
        raise UsageError(f"The good and the bad end are both {good.label}.")
    return Bisection(home, plan, [good, *(between or sides_between(good, bad, plan)), bad], metric, progress)


def suspects(
    home: Home, run_id: str | None, config: Config, progress: Progress, minutes: float | None = None
) -> Suspects:
    """Return the suspects of a run, by default the latest on the config's track."""
    refuse_newer_home(home)
    with reading(home) as database:
        latest = "select max_by(run_id, ordered_at) from runs where track = ? and experiment is null"
        run_id = find_run(database, run_id or database.execute(latest, [config.track]).fetchall()[0][0])
        if experiment_of(database, run_id):
            raise UsageError(f"The run {run_id} is part of an experiment, and so has no suspects.")
    return Suspects(home, run_id, config, progress, minutes)
