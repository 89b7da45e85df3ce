"""The sections of a comparison's report."""

from collections.abc import Sequence

from compilewatch.contract.home import Home
from compilewatch.contract.metrics import DIVERGENCES, METRICS
from compilewatch.report.data.experiments import ExperimentReport
from compilewatch.report.document import Block, Facts, Table
from compilewatch.report.rows import cell, grouped
from compilewatch.report.sections.profiles import causes
from compilewatch.report.wording import (
    change_interval,
    change_words,
    conclusion_words,
    counted,
    first_line,
    label,
    place,
    places_and_reasons,
    run_with_torch,
)
from compilewatch.store.select import Row


def blocks_by_title(report: ExperimentReport, home: Home) -> dict[str, Sequence[Block]]:
    worse, better = (grouped(report.with_verdict(verdict), "case_id").values() for verdict in ("worse", "better"))
    failing = [
        [label(row), row["stage"], row["base_status"], row["head_status"], first_line(row["detail"])]
        for row in report.with_verdict("no change shown")
        if row["head_status"] not in (None, "pass", "skipped") and row["stage"] != "exporters"
    ]
    timed = [row for row in report.comparisons if row["rounds"]]
    times = [
        [
            label(row),
            row["metric"],
            row["base"],
            row["head"],
            change_interval(row),
            row["rounds"],
            conclusion_words(row),
        ]
        for row in sorted(timed, key=lambda row: (label(row), list(METRICS).index(row["metric"])))
    ]
    time_columns = ["case", "metric", "base", "head", "change (interval)", "rounds", "verdict"]
    return {
        f"{report.experiment['head']} against {report.experiment['base']}": [
            experiment_verdict(report),
            *filter(None, [report.head_results.interpreter_note]),
        ],
        "Worse": [case_facts(report, rows, home) for rows in worse],
        "Causes": causes(report),
        "Programs": [program_facts(report, row) for row in report.comparisons if _is_told_apart(row)],
        "Not decided": [undecided_facts(rows) for rows in report.undecided_cases],
        "Better": [case_facts(report, rows, home) for rows in better],
        "Did not pass on either side": [Table(["case", "stage", "base", "head", "detail"], failing)] if failing else [],
        "Times and memory": [Table(time_columns, times, kind="changes")] if times else [],
        "Generated code": generated_code(report),
        "Environments": [environments(report)],
    }


def experiment_verdict(report: ExperimentReport) -> str:
    """Return the one-line summary of a comparison, a confirmation or a bisection."""
    if report.experiment["state"] != "completed":
        ending = "the {kind} run's state is {state}.".format_map(report.experiment)
        found = len(grouped(report.with_verdict("worse"), "case_id")) if report.experiment["kind"] == "compare" else 0
        return f"Worse in {counted(found, 'case')} so far; {ending}" if found else f"No answer: {ending}"
    if answer := report.bisection:
        changed = "{metric} of {model} changed between {last_good} and {first_bad}."
        return changed.format_map(answer) if answer["first_bad"] else str(answer["detail"])
    worse, better = (len(grouped(report.with_verdict(verdict), "case_id")) for verdict in ("worse", "better"))
    cases = counted(len(grouped(report.comparisons, "case_id")), "case")
    explained = {row["case_id"] for row in report.with_verdict("worse") if row["head_status"]}
    explained |= {row["case_id"] for row in report.comparisons if row["metric"] == DIVERGENCES}
    failing = report.head_results.failing_cases - explained
    undecided = report.undecided_cases
    parts = [
        f"Worse in {worse} of {cases}" if worse else f"No worsening shown in {cases}",
        better and f"better in {better}",
        undecided and f"not decided in {len(undecided)}",
        failing and f"{len(failing)} did not pass on either side",
        report.unfinished,
        report.proves_nothing and "no case got a verdict",
    ]
    return "; ".join(str(part) for part in parts if part) + "."


def case_facts(report: ExperimentReport, rows: list[Row], home: Home) -> Facts:
    """Return the entry for one case's rows of `comparisons`, which all have the same verdict."""
    most_severe, *others = rows
    is_worse = most_severe["verdict"] == "worse"
    values = {
        "also": "\n".join(map(change_words, others)),
        "detail": most_severe["detail"],
        "at": _partings(report, most_severe["case_id"]) if is_worse else None,
        "pays off": next(filter(None, map(_pays_off, rows)), None),
        "new break": new_breaks(report, most_severe["case_id"]) if is_worse else None,
        "blame": most_severe["blame"],
        "repro": str(home.path / most_severe["repro"]) if is_worse and most_severe["repro"] else None,
    }
    return Facts(f"{label(most_severe)}: {change_words(most_severe)}", values)


def undecided_facts(rows: list[Row]) -> Facts:
    """Return the entry for one case's rows of `comparisons` that neither showed a change nor ruled one out."""
    lines = {row["metric"]: f"{change_interval(row)}, {conclusion_words(row)}" for row in rows if row["rounds"]}
    numbers = next((row["detail"] for row in rows if row["metric"] == DIVERGENCES), None)
    return Facts(label(rows[0]), {"numbers": numbers, **lines})


def program_facts(report: ExperimentReport, numbers: Row) -> Facts:
    """Return the entry for a program whose numbers are no regression."""
    if numbers["conclusion"] == "unchanged":
        [own] = [row for row in report.head_results.programs if row["case_id"] == numbers["case_id"]]
        ending = None if own["status"] == "pass" else f"{own['status']}: {first_line(own['detail'])}"
        return Facts(f"{label(numbers)}: {numbers['detail']}", {"watched alone": ending})
    values = {"detail": numbers["detail"], "at": _partings(report, numbers["case_id"])}
    return Facts(f"{label(numbers)}: its numbers part, as they may, since its source was edited", values)


def _is_told_apart(row: Row) -> bool:
    return row["metric"] == DIVERGENCES and row["conclusion"] in ("unchanged", "expected")


def _partings(report: ExperimentReport, case_id: str) -> str:
    def words(row: Row) -> str:
        parts = [
            row["step"] and f"step {row['step']}",
            None if row["rank"] is None else f"rank {row['rank']}",
            place(row),
        ]
        return ", ".join(filter(None, parts))

    return "\n".join(words(row) for row in report.divergences if row["case_id"] == case_id)


def _pays_off(row: Row) -> str | None:
    steps = row["pays_off_after"]
    return f"after {steps:,} steps, which save as much time as compiling takes" if steps else None


def new_breaks(report: ExperimentReport, case_id: str) -> str:
    """Return a line for each graph break that only the head has."""
    return places_and_reasons([row for row in report.new_graph_breaks if row["case_id"] == case_id])


def generated_code(report: ExperimentReport) -> list[Block]:
    """Return what can be said of each case without timing it."""

    def code_words(row: Row) -> str:
        if row["is_identical"]:
            return "the same, from the same source"
        return "the same" if row["is_same_code"] else "differs"

    def base_to_head(row: Row, count: str) -> str:
        return " -> ".join(dict.fromkeys(cell(row[f"{side}_{count}"]) for side in ("base", "head")))

    rows = [
        [label(row), code_words(row), base_to_head(row, "kernels"), base_to_head(row, "moved_mb")]
        for row in report.code_changes
    ]
    return [Table(["case", "code", "kernels", "MB read and written"], rows)] if rows else []


def environments(report: ExperimentReport) -> Facts:
    def describe(run: Row) -> str:
        revision = f", your code at {run['revision'][:12]}" if run["revision"] else ""
        return f"{run['label']}: {run_with_torch(run['run_id'], run['torch_version'], run['torch_git'])}{revision}"

    base, *others = report.runs
    values = {"base": describe(base), "head": describe(others[0]) if others else None, "machine": base["machine"]}
    return Facts(None, {**values, "stopped by": report.experiment["detail"]})
