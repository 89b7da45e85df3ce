"""Put the page together."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from duckdb import DuckDBPyConnection

from compilewatch.contract.home import Home
from compilewatch.report import failures, overview
from compilewatch.report.html import (
    bundle,
    cases,
    changes,
    experiments,
    exporters,
    figures,
    history,
    kernels,
    timeline,
    totals,
)
from compilewatch.report.html.captions import METRICS
from compilewatch.report.html.noise import noise_warnings
from compilewatch.report.html.templating import render
from compilewatch.report.night import Night
from compilewatch.store.select import select

_CAUSES = "from graph_break_causes where run_id = $run order by models desc, breaks desc, reason"


def empty_page() -> str:
    return render("empty", style=bundle.style())


def as_html(database: DuckDBPyConnection, night: Night, home: Home) -> str:
    run_id = night.run["run_id"]
    runs = timeline.read(database, run_id)
    # DuckDB and zlib do not hold Python's lock, so the bulk is packed while the templates are filled.
    with ThreadPoolExecutor() as pool:
        library = pool.submit(bundle.chart_library)
        run_packs = _packing(pool, database, lambda own: figures.documents(own, runs))
        episodes, pages = changes.episodes(database, runs), cases.read(database, night)
        case_packs = _packing(pool, database, lambda own: history.documents(own, runs, pages, episodes))
        listed = experiments.listed(database)
        shown = experiments.read(database, night, listed, home)
        subject = shown.get(night.run["experiment"])  # its report opens on it, and is otherwise of its head run
        return render(
            "report",
            night=night,
            run=night.run,
            runs={run["run_id"]: run for run in runs.all},
            verdict=subject.experiment.verdict if subject else overview.verdict(night),
            changes=changes.read(database, night),
            episodes=episodes,
            totals=totals.read(database, night, runs),
            cases=pages,
            sparklines=history.sparklines(database, runs),
            causes=select(database, _CAUSES, run_id),
            kernels=kernels.read(database, run_id),
            exporters=exporters.read(database, run_id),
            experiments=shown,
            listed=listed,
            failures=failures.sections(database, run_id, home),
            environment=overview.foot(night),
            noise=noise_warnings(database, night),
            home=home.path,
            index={
                "metrics": METRICS,
                "previous": night.run["experiment"] or night.previous_run,
                **timeline.for_script(runs),
            },
            packs=[run_packs, case_packs],
            style=bundle.style(),
            script=bundle.script(),
            library=library.result(),
        )


def _packing(
    pool: ThreadPoolExecutor, database: DuckDBPyConnection, read: Callable[[DuckDBPyConnection], dict[str, str]]
) -> Future[dict[str, str]]:
    def pack(connection: DuckDBPyConnection) -> dict[str, str]:
        with connection:
            connection.execute("set enable_progress_bar = false")
            return bundle.packed(read(connection))

    return pool.submit(pack, database.cursor())
