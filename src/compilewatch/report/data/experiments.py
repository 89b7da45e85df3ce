"""Read the results of experiments: comparisons, confirmations and bisections."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from compilewatch.contract.errors import UsageError
from compilewatch.report.data.profiles import Causes, read_causes
from compilewatch.report.data.results import RunResults
from compilewatch.report.data.run import RunReport
from compilewatch.report.rows import grouped
from compilewatch.store.gates import proves_nothing, why_unfinished
from compilewatch.store.select import Row, select

# How many experiments an HTML report includes, and lists. Each one takes a moment to read, after every run.
_MOST_RELATED, _MOST_OTHERS, _MOST_LISTED = 10, 3, 100

# Statuses come first, then counts, then the largest changes, with compiled times before the others.
_COMPARISONS = """
    select comparisons.*, checked.blame, checked.repro
    from comparisons
    left join accuracy as checked
        on comparisons.run_id = checked.run_id and comparisons.case_id = checked.case_id
        and comparisons.metric = 'accuracy_status'
    where comparisons.run_id = $run
    order by
        metric != 'program_divergences', comparisons.head_status is null, comparisons.rounds is not null,
        metric not in (select metric from registry.metrics where timing = 'compiled_ms'),
        abs(ln(greatest(1 + change, 1e-9))) desc,
        comparisons.model, comparisons.mode, comparisons.dtype, comparisons.variant, metric
"""


@dataclass(frozen=True)
class ExperimentReport:
    """What an experiment found."""

    experiment: Row  # its row of the `experiments` view
    head_results: RunResults  # of the base run, if the head never started
    runs: list[Row]  # the base, then the others in the order in which they started
    comparisons: list[Row]  # between the base and the head, the most important first
    divergences: list[Row]
    new_graph_breaks: list[Row]
    code_changes: list[Row]
    steps: list[Row]  # from the good end to the bad
    bisection: Row | None
    causes: Causes  # in a bisection, between the last good and the first bad version
    unfinished: str | None  # how the base or the head fell short of its end, if one did
    proves_nothing: bool  # whether no case got a verdict on the head

    def with_verdict(self, verdict: str) -> list[Row]:
        return [row for row in self.comparisons if row["verdict"] == verdict]

    @property
    def undecided_cases(self) -> list[list[Row]]:
        """The comparisons that neither showed a change nor ruled one out, by case.

        A case that is worse in another metric is left out, because it already has its answer.
        """
        worse = {row["case_id"] for row in self.with_verdict("worse")}
        rows = [row for row in self.comparisons if row["conclusion"] == "undecided" and row["case_id"] not in worse]
        return list(grouped(rows, "case_id").values())


def read_experiment_report(database: DuckDBPyConnection, run_id: str) -> ExperimentReport:
    base = RunResults(database, run_id)
    if not (found := base.view("experiments", "run_id")):
        raise UsageError(f"The journal of the base run {run_id} is gone. Put it back, or retract its other runs.")
    [experiment] = found
    head = RunResults(database, experiment["head_run"] or run_id)
    bisection = next(iter(base.view("bisections")), None)
    pair = (bisection["last_good_run"], bisection["first_bad_run"]) if bisection else (run_id, head.run_id)
    return ExperimentReport(
        experiment=experiment,
        head_results=head,
        runs=select(database, "from runs where experiment = $run order by run_id != $run, ordered_at", run_id),
        comparisons=select(database, _COMPARISONS, head.run_id),
        divergences=head.view("divergences", "model, rank"),
        new_graph_breaks=head.view("new_graph_breaks", "model, file, line"),
        code_changes=head.view("code_changes", "model, mode, dtype, variant"),
        steps=base.view("bisection_steps", "rank, step"),
        bisection=bisection,
        causes=read_causes(database, run_id, *pair),
        unfinished=why_unfinished(database, run_id) or why_unfinished(database, head.run_id),
        proves_nothing=proves_nothing(database, head.run_id),
    )


def latest_experiments(database: DuckDBPyConnection) -> list[Row]:
    sql = "select experiments from experiments inner join runs using (run_id) order by ordered_at desc limit ?"
    found = database.execute(sql, [_MOST_LISTED])
    return [row for (row,) in found.fetchall()]


def related_experiments(report: RunReport, latest: list[Row]) -> dict[str, ExperimentReport]:
    """Return, by id, the experiments on a run's regressions and the latest others, or the run's own experiment."""
    related = [finding.most_severe["bisection"] for finding in report.findings_by_case]
    related += [row["run_id"] for row in latest if row["parent_run"] == report.run["run_id"]]
    related += [row["bisection"] for row in report.still_open]
    others = [row["run_id"] for row in latest if row["parent_run"] is None]
    wanted = [*dict.fromkeys(filter(None, related))][:_MOST_RELATED] + others[:_MOST_OTHERS]
    run_ids = [report.run["experiment"]] if report.run["experiment"] else dict.fromkeys(wanted)
    return {run_id: read_experiment_report(report.results.database, run_id) for run_id in run_ids}
