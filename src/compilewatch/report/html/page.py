"""Build the HTML report from a run's data, the templates and the assets."""

import json
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from duckdb import DuckDBPyConnection

from compilewatch.contract.home import Home
from compilewatch.contract.metrics import METRICS
from compilewatch.report.data import experiments, figures, history
from compilewatch.report.data.cases import read_cases
from compilewatch.report.data.run import RunReport
from compilewatch.report.data.timeline import Timeline, read_timeline
from compilewatch.report.html import bundle, captions, charts
from compilewatch.report.html.templating import render
from compilewatch.report.sections import exporters, failures, hunting, overview, programs
from compilewatch.store.select import Row


def empty_page() -> str:
    """Return the page for a home that has no runs."""
    return render("empty", style=bundle.style())


def as_html(report: RunReport, home: Home, others: Sequence[RunReport] = ()) -> str:
    """Return the report as one HTML file. If the run is part of an experiment, the page opens on that experiment.

    Of `others`, further runs of the same night, it shows the verdicts and the new regressions.
    """
    results, database = report.results, report.results.database
    timeline = read_timeline(database, results.run_id)
    # DuckDB and zlib release the GIL, so the bulky data is read and compressed while the templates are filled.
    with ThreadPoolExecutor() as pool:
        library = pool.submit(bundle.chart_library)
        run_packs = _pack_in(pool, database, lambda cursor: figures.read_figures(cursor, timeline))
        changes, cases = history.read_change_points(database, timeline), read_cases(report)
        case_packs = _pack_in(pool, database, lambda cursor: _histories(cursor, timeline, cases, changes))
        listed = experiments.latest_experiments(database)
        return render(
            "report",
            report=report,
            others=others,
            run=report.run,
            runs=timeline.runs,
            change_points=changes,
            totals=charts.suite_totals(report, history.read_totals(database, timeline)),
            cases=cases,
            trajectories={case_id: charts.trajectory_charts(case) for case_id, case in cases.items()},
            speedups=history.read_recent_speedups(database, timeline),
            causes=results.view("graph_break_causes", "models desc, breaks desc, reason"),
            programs=programs.blocks_by_case(results, home),
            only_program=programs.only_program(results, report.run, home) if report.is_one_program else [],
            kernels=charts.kernel_cards(results.kernels),
            exporter_cells={cell["case_id"]: cell for cell in results.exporter_cells},
            exporter_grid=exporters.grid(results.exporter_cells),
            experiments=experiments.related_experiments(report, listed),
            listed=listed,
            hunting={"Fuzzing": hunting.fuzzing(results), "Operators": hunting.operators(results)},
            failures=failures.blocks(results, home, with_programs=not report.is_one_program),
            environment=overview.environment(report.run),
            home=home,
            index=_index(report, timeline),
            packs=[run_packs, case_packs],
            style=bundle.style(),
            script=bundle.script(),
            library=library.result(),
        )


def _index(report: RunReport, timeline: Timeline) -> Row:
    """Return what assets/data.js needs to know about the metrics and the runs."""
    metrics = sorted(METRICS.values(), key=lambda metric: -metric.prominence)
    keys = ("run_id", "track", "device", "machine", "torch_version")
    runs = timeline.runs.values()
    return {
        "metrics": [{"name": metric.name, "title": metric.title, "unit": metric.unit} for metric in metrics],
        "previous": report.run["experiment"] or report.previous_run,
        "runs": [{"started": captions.moment(run["started_at"]), **{key: run[key] for key in keys}} for run in runs],
        "own": len(timeline.own),
    }


def _histories(
    database: DuckDBPyConnection, timeline: Timeline, case_ids: Collection[str], changes: dict[str, list[Row]]
) -> dict[str, str]:
    """Return a JSON document for each case, with its series and the change points to mark on them."""
    series, documents = history.read_series(database, timeline), {}
    for case_id in case_ids:
        marks = [
            {"metric": row["metric"], "run": row["first_run"], "kind": row["kind"], "text": captions.moved(row)}
            for row in changes.get(case_id, [])
        ]
        documents[f"history-{case_id}"] = f'{{"series":[{",".join(series[case_id])}],"marks":{json.dumps(marks)}}}'
    return documents


def _pack_in(
    pool: ThreadPoolExecutor, database: DuckDBPyConnection, read: Callable[[DuckDBPyConnection], dict[str, str]]
) -> Future[dict[str, str]]:
    """Read and compress JSON documents in another thread. Each is compressed alone, so the page can unpack just one."""

    def pack(cursor: DuckDBPyConnection) -> dict[str, str]:
        with cursor:
            cursor.execute("set enable_progress_bar = false")
            return {name: bundle.pack(text) for name, text in read(cursor).items()}

    return pool.submit(pack, database.cursor())
