"""Choose a plan's runner."""

from compilewatch.contract.errors import UsageError
from compilewatch.contract.plan import Plan
from compilewatch.runners.base import Runner, Say
from compilewatch.runners.local import LocalRunner
from compilewatch.runners.requirements import check_request


def choose_runner(plan: Plan, wanted: str, say: Say) -> Runner:
    check_request(plan.config)
    if wanted == "docker" and plan.config.python:
        raise UsageError("A container cannot use the host's python. Give --base-image instead, or use --runner local.")
    if wanted == "local" or plan.config.python:
        return LocalRunner(plan, say)

    from compilewatch.runners.container import DockerRunner  # the SDK is slow to import
    from compilewatch.runners.container.engine import Unusable

    try:
        return DockerRunner(plan, say)
    except Unusable as error:
        if wanted == "docker":
            raise
        say(f"Running locally, because {error.cause}.")
        return LocalRunner(plan, say)
