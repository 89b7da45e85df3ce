"""Make a project's plan, taking account of the results that its home already has."""

from functools import partial

from compilewatch.contract.config import Config
from compilewatch.contract.devices import DeviceName
from compilewatch.contract.plan import Plan
from compilewatch.planning.plan import make_plan
from compilewatch.planning.project import Project
from compilewatch.report.progress import Progress
from compilewatch.store.faults import kept_faults
from compilewatch.store.runs import stored_models


def plan_for(project: Project, config: Config, progress: Progress, device: DeviceName | None = None) -> Plan:
    """Return a plan whose models keep their names from earlier runs. Refuses a home that a newer release wrote."""
    earlier, faults_on = stored_models(project.home), partial(kept_faults, project.home)
    return make_plan(config, project.folder, device, earlier=earlier, faults_on=faults_on, say=progress.say)
