"""What the views say about a comparison, a confirmation or a bisection. Every format reports from this."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from compilewatch.report.wording import counted
from compilewatch.store.select import Row, select

_CHANGES = """
    select comparisons.*, checked.blame, checked.repro
    from comparisons
    left join accuracy as checked
        on comparisons.run_id = checked.run_id and comparisons.case_id = checked.case_id
        and comparisons.metric = 'accuracy_status'
    where comparisons.run_id = $run
    order by
        comparisons.head_status is null, comparisons.rounds is not null, metric not in ('compiled_ms', 'kernel_ms'),
        abs(ln(greatest(1 + change, 1e-9))) desc,
        comparisons.model, comparisons.mode, comparisons.dtype, comparisons.variant, metric
"""


@dataclass(frozen=True)
class Experiment:
    about: Row  # of the view `experiments`
    runs: list[Row]  # the base, then the others as they were started
    comparisons: list[Row]  # of the base and the head: statuses, counts, then the largest changes, compiled times first
    new_graph_breaks: list[Row]
    steps: list[Row]  # from the good end to the bad
    bisection: Row | None

    def changed(self, verdict: str) -> list[Row]:
        return [row for row in self.comparisons if row["verdict"] == verdict]

    @property
    def verdict(self) -> str:
        about = self.about
        if about["state"] != "completed":
            return f"No answer: the {about['kind']} run's state is {about['state']}."
        if self.bisection:
            answer = self.bisection
            if answer["first_bad"] is None:
                return str(answer["detail"])
            return "{metric} of {model} changed between {last_good} and {first_bad}.".format_map(answer)
        worse, better = ({row["case_id"] for row in self.changed(verdict)} for verdict in ("worse", "better"))
        cases = {row["case_id"] for row in self.comparisons}
        failing = {
            row["case_id"]
            for row in self.comparisons
            if row["head_status"] and not (row["base"] or row["head"]) and row["head_status"] != "skipped"
        }
        parts = [
            f"Worse in {len(worse)} of {counted(len(cases), 'case')}"
            if worse
            else f"No worsening shown in {counted(len(cases), 'case')}",
            better and f"better in {len(better)}",
            failing and f"{len(failing)} did not pass on either side",
        ]
        return "; ".join(str(part) for part in parts if part) + "."


def read_experiment(database: DuckDBPyConnection, run_id: str) -> Experiment:
    [about] = select(database, "from experiments where run_id = $run", run_id)
    head = about["head_run"] or run_id
    return Experiment(
        about=about,
        runs=select(database, "from runs where experiment = $run order by run_id != $run, started_at", run_id),
        comparisons=select(database, _CHANGES, head),
        new_graph_breaks=select(database, "from new_graph_breaks where run_id = $run order by model, file, line", head),
        steps=select(database, "from bisection_steps where run_id = $run order by rank, step", run_id),
        bisection=next(iter(select(database, "from bisections where run_id = $run", run_id)), None),
    )
