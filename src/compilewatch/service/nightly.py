"""The steps of a nightly that are not Prefect tasks: its lock, its stored state and its notifications."""

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime

from compilewatch.contract.config import Config
from compilewatch.contract.errors import CompilewatchError, InfrastructureError
from compilewatch.contract.home import Home
from compilewatch.execution.plans import plan_for
from compilewatch.execution.prune import prune_if_possible
from compilewatch.execution.run import Run
from compilewatch.planning.config_file import load_config
from compilewatch.planning.derived import incremental
from compilewatch.planning.project import Project
from compilewatch.report.progress import Progress
from compilewatch.runners.base import DockerUnavailable
from compilewatch.service import notifications, outbox
from compilewatch.service.nightly_state import NightlyState, nightly_lock, update_state


class Nightly:
    """One nightly of a project. `due` is the time for which it was scheduled, if it was."""

    def __init__(self, project: Project, progress: Progress, due: datetime | None = None) -> None:
        self.project, self.home, self.progress, self._due = project, project.home, progress, due
        self.run_ids: list[str] = []  # one run, or on workers one for each class of hardware

    @contextlib.contextmanager
    def wait_for_turn(self) -> Iterator[bool]:
        """Wait for any other nightly of this home to end. Yield whether this one should still measure.

        After downtime Prefect starts every missed run, and only the first should measure.
        """
        with contextlib.nullcontext() if self._is_superseded() else nightly_lock(self.home):
            yield not self._is_superseded()

    @contextlib.contextmanager
    def in_progress(self) -> Iterator[Config]:
        """Record the start and the end, and yield the config. Afterwards send the notifications, also of a failure."""
        began = datetime.now(UTC)
        update_state(self.home, began=began, is_going=True, told_up_to=NightlyState.of(self.home).told_up_to or began)
        # If the config is broken, the service sends the notification, with the config that it started with.
        config = load_config(self.project.config_file, {})
        try:
            outbox.check_settings(config.notify)
            prune_if_possible(self.home, config.retention, self.progress.say)  # first: the run may need the space
            yield config
            update_state(self.home, is_going=False, last_good=began)
        except BaseException as error:
            cause = str(error) if isinstance(error, Exception) else "It was stopped before it finished."
            notifications.notify_failure(self.home, config.notify, type(error).__name__, cause, self.run_ids)
            with contextlib.suppress(CompilewatchError):
                update_state(self.home, is_going=False)
            raise
        finally:
            outbox.deliver(self.home, config.notify, self.progress.say)

    def new_run(self, config: Config) -> Run:
        """Return tonight's run, and store its runner and device for later nightlies."""
        run = new_run(self.project, config, self.progress, is_incremental=config.nightly.incremental)
        update_state(self.home, runner=run.journal.runner, device=run.plan.device)
        self.run_ids.append(run.id)
        return run

    def notify_regressions(self, config: Config) -> None:
        """Queue a notification for each regression and unneeded workaround since the last nightly that got here."""
        state = NightlyState.of(self.home)
        since = state.told_up_to or datetime.now(UTC)
        notifications.notify_regressions(self.home, config, since)
        notifications.notify_unneeded_workarounds(self.home, config, since)
        update_state(self.home, told_up_to=state.began)

    def _is_superseded(self) -> bool:
        latest_start = NightlyState.of(self.home).began
        # A start in the future came from a wrong clock, and must not cancel the nightlies until then.
        return bool(self._due and latest_start and self._due <= latest_start <= datetime.now(UTC))


def with_earlier_choices(home: Home, config: Config) -> Config:
    """Return the config with a runner or device of `auto` replaced by the one that earlier nightlies used.

    Falling back to another runner or device would start new histories without anyone noticing.
    """
    state = NightlyState.of(home)
    earlier = {"runner": None if config.python else state.runner, "device": state.device}
    choices = {key: value for key, value in earlier.items() if value and getattr(config, key) == "auto"}
    return config.model_copy(update=choices)


def new_run(project: Project, config: Config, progress: Progress, *, is_incremental: bool = False) -> Run:
    """Return a run with the same runner and device as earlier nightlies."""
    try:
        plan = plan_for(project, with_earlier_choices(project.home, config), progress)
        return Run.new(project.home, incremental(plan, is_incremental), progress)
    except DockerUnavailable as error:
        if config.runner != "auto":
            raise
        raise InfrastructureError(
            f"Earlier nightlies ran in containers, but {error.cause}. {error.fix}, "
            'or set runner = "local", which starts new timing histories.'
        ) from error
