"""Start a run's flow from a process that has not imported Prefect yet."""

import threading
from concurrent.futures import Future

from compilewatch.flows.run import Run
from compilewatch.flows.server import check_named_server, serving


def launch(run: Run) -> None:
    check_named_server()
    with run.under_way():
        # Prefect takes about as long to start as the environment does, so the two start together.
        head_start = _in_background(run)
        with serving(run.ledger.home):
            from compilewatch.flows.pipeline import run_pipeline

            run_pipeline(run, head_start)


def _in_background(run: Run) -> Future[None]:
    future: Future[None] = Future()

    def work() -> None:
        try:
            run.through("environment")
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future
