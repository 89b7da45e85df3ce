"""What a flow shows in Prefect's UI: its name, log, progress bar, report and final state.

None of it is needed for measuring, so a flow goes on if Prefect's server is down.
"""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

import httpx
from prefect import Flow, State, artifacts, get_client, get_run_logger
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.client.schemas.sorting import TaskRunSort
from prefect.context import FlowRunContext, TaskRunContext
from prefect.events.worker import EventsWorker
from prefect.exceptions import MissingContextError, PrefectException
from prefect.logging.handlers import APILogHandler
from prefect.states import Completed

from compilewatch.contract.errors import CompilewatchError, InfrastructureError, UsageError
from compilewatch.contract.home import Home
from compilewatch.engine.secrets.masking import mask
from compilewatch.report.formats import write_and_summarize
from compilewatch.report.markdown import escaped
from compilewatch.report.progress import Progress
from compilewatch.service.address import report_url
from compilewatch.store.gates import should_fail

P = ParamSpec("P")
R = TypeVar("R")

_FLUSH_SECONDS = 10
_MAX_ARTIFACT_CHARACTERS = 200_000
_PROGRESS_BAR_STEP = 0.05  # each update is a request to the server


@dataclass
class _FlowRunView:
    """What one flow run has shown so far."""

    progress_bar: UUID | None = None
    fraction_done: float = -1
    verdicts: list[str] = field(default_factory=list)
    has_regressed: bool = False


_views: dict[UUID, _FlowRunView] = defaultdict(_FlowRunView)  # by flow run


def hide_arguments(flow: Flow[P, R]) -> Flow[P, R]:
    """Stop Prefect from storing a flow's arguments on its server. Ours hold the config, which may hold passwords."""
    flow.serialize_parameters = lambda parameters: {}  # type: ignore[method-assign]
    return flow


def logged_progress(progress: Progress | None = None) -> Progress:
    """Return a Progress whose lines also go to the log of the current flow or task run."""

    def log(line: str) -> None:
        with contextlib.suppress(MissingContextError):  # outside a flow, or in a thread that started before it
            get_run_logger().info(mask(line))

    progress = progress or Progress()
    progress.copy_to(log)
    return progress


def set_flow_run_name(name: str) -> None:
    """Replace the random name that Prefect gave the current flow run, and start its progress bar."""
    with _ignore_server_errors(), get_client(sync_client=True) as client:
        client.set_flow_run_name(_flow_run_id(), name)
    set_progress_bar(0)


def set_progress_bar(fraction_done: float) -> None:
    if FlowRunContext.get() is None:  # in a thread that started before the flow
        return
    view = _views[_flow_run_id()]
    if fraction_done - view.fraction_done >= _PROGRESS_BAR_STEP or view.fraction_done < fraction_done == 1:
        view.fraction_done = fraction_done
        with _ignore_server_errors():
            if view.progress_bar:
                artifacts.update_progress_artifact(view.progress_bar, 100 * fraction_done)
            elif TaskRunContext.get() is None:  # or the bar would belong to the task
                view.progress_bar = artifacts.create_progress_artifact(
                    100 * fraction_done, description="Cases finished"
                )  # type: ignore[assignment]


@contextlib.contextmanager
def report_at_end(home: Home, run_id: str, progress: Progress) -> Iterator[None]:
    """Publish the run's report when the block ends, also if the run failed after it was stored."""
    try:
        yield
    except CompilewatchError:
        if home.journal(run_id).exists():
            publish_report(home, run_id, progress)
        raise
    publish_report(home, run_id, progress)


def publish_report(home: Home, run_id: str, progress: Progress) -> None:
    """Write the HTML report, and attach the Markdown report to the flow run."""
    view = _views[_flow_run_id()]
    with contextlib.suppress(CompilewatchError), _ignore_server_errors():
        verdict, text = write_and_summarize(home, run_id, progress)
        view.verdicts.append(verdict)
        view.has_regressed |= should_fail(home, run_id, "regression")
        if len(text) > _MAX_ARTIFACT_CHARACTERS:
            text = text[:_MAX_ARTIFACT_CHARACTERS].rpartition("\n\n")[0] + "\n\nThe rest is in the full report."
        artifacts.create_markdown_artifact(text, key="report", description=escaped(view.verdicts[-1]))
        if home.report(run_id).exists():
            description = "With charts, history and every model"
            artifacts.create_link_artifact(report_url(home, run_id), "Open the full report", "full-report", description)


def final_state() -> State[Any]:
    """Return the state for the reports that were published. A regression does not fail the flow: it did its job."""
    view = _views[_flow_run_id()]
    return Completed(name="Regressed" if view.has_regressed else "Completed", message=" ".join(view.verdicts))


@contextlib.contextmanager
def prefect_errors() -> Iterator[None]:
    """Turn the HTTP errors of Prefect's client into messages for the user."""
    try:
        yield
    except httpx.HTTPStatusError as error:
        if error.response.status_code in (401, 403):
            message = "Prefect's server refused the request. Set PREFECT_API_AUTH_STRING to its user:password."
            raise UsageError(message) from error
        raise InfrastructureError(f"Prefect's server failed: {mask(str(error))}") from error
    except httpx.HTTPError as error:
        raise InfrastructureError(f"Prefect's server does not answer: {error!r}") from error


def flush() -> None:
    """Wait until the server has every log line and task state. Prefect sends them in the background."""
    deadline = time.monotonic() + _FLUSH_SECONDS
    flow_runs = FlowRunFilter(id=FlowRunFilterId(any_=list(_views)))
    APILogHandler().flush()
    EventsWorker.drain_all(_FLUSH_SECONDS)
    with _ignore_server_errors(), get_client(sync_client=True) as client:
        while _views and time.monotonic() < deadline:
            last = client.read_task_runs(flow_run_filter=flow_runs, sort=TaskRunSort.EXPECTED_START_TIME_DESC, limit=1)
            if all(each.state and each.state.is_final() for each in last):
                return
            time.sleep(0.05)


def _flow_run_id() -> UUID:
    context = FlowRunContext.get()
    assert context and context.flow_run
    return context.flow_run.id


def _ignore_server_errors() -> contextlib.suppress:
    return contextlib.suppress(httpx.HTTPError, PrefectException, RuntimeError)
