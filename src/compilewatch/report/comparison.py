"""The sections of a comparison's report."""

from compilewatch.contract.home import Home
from compilewatch.report.document import Block, Facts, Section, Table
from compilewatch.report.experiments import Experiment
from compilewatch.report.rows import cell
from compilewatch.report.wording import interval, label, metric_name, movement, run_with_torch
from compilewatch.store.select import Row

_IN_ORDER = ("compiled_ms", "kernel_ms", "eager_ms", "speedup", "cold_compile_s", "warm_compile_s", "compiled_peak_mb")


def sections(experiment: Experiment, home: Home) -> list[Section]:
    about = experiment.about
    failing = [row for row in experiment.changed("no change shown") if row["head_status"] not in (None, "pass")]
    blocks: dict[str, list[Block]] = {
        f"{about['head']} against {about['base']}": [experiment.verdict],
        "Worse": list(by_case(experiment, "worse", home)),
        "Better": list(by_case(experiment, "better", home)),
        "Did not pass on either side": _table(
            ["case", "stage", "base", "head", "detail"],
            [
                [label(row), row["stage"], row["base_status"], row["head_status"], _first_line(row["detail"])]
                for row in failing
                if row["stage"] != "exporters" and row["head_status"] != "skipped"
            ],
        ),
        "Times and memory": _times([row for row in experiment.comparisons if row["rounds"]]),
        "Environments": [environments(experiment)],
    }
    return [Section(title, each) for title, each in blocks.items() if each]


def by_case(experiment: Experiment, verdict: str, home: Home) -> list[Facts]:
    grouped: dict[str, list[Row]] = {}
    for row in experiment.changed(verdict):
        grouped.setdefault(row["case_id"], []).append(row)
    facts = []
    for case_id, (lead, *others) in grouped.items():
        values = {
            "also": "\n".join(map(change_words, others)),
            "detail": lead["detail"],
            "new break": verdict == "worse" and new_breaks(experiment, case_id),
            "blame": lead["blame"],
            "repro": lead["repro"] and verdict == "worse" and str(home.path / lead["repro"]),
        }
        facts.append(Facts(f"{label(lead)}: {change_words(lead)}", {k: v for k, v in values.items() if v}))
    return facts


def new_breaks(experiment: Experiment, case_id: str) -> str:
    sites = [each for each in experiment.new_graph_breaks if each["case_id"] == case_id]
    return "\n".join(f"{each['file']}:{each['line']}: {each['reason']}" for each in sites)


def change_words(row: Row) -> str:
    if row["head_status"]:
        return f"{metric_name(row)} {' -> '.join(dict.fromkeys([row['base_status'], row['head_status']]))}"
    if row["rounds"]:
        return f"{row['metric']} {cell(row['base'])} -> {cell(row['head'])}, {interval(row)}"
    return f"{row['metric']} {movement({**row, 'baseline': row['base'], 'value': row['head']})}"


def environments(experiment: Experiment) -> Facts:
    def words(run: Row) -> str:
        revision = f", your code at {run['revision'][:12]}" if run["revision"] else ""
        return f"{run['label']}: {run_with_torch(run['run_id'], run['torch_version'], run['torch_git'])}{revision}"

    base, *others = experiment.runs
    values = {"base": words(base), "head": words(others[0]) if others else None, "machine": base["machine"]}
    return Facts(None, {**values, "stopped by": experiment.about["detail"]})


def _times(rows: list[Row]) -> list[Block]:
    rows = sorted(rows, key=lambda row: (label(row), (*_IN_ORDER, row["metric"]).index(row["metric"])))
    return _table(
        ["case", "metric", "base", "head", "change (interval)", "rounds", "verdict"],
        [
            [label(row), row["metric"], row["base"], row["head"], interval(row), row["rounds"], row["verdict"]]
            for row in rows
        ],
    )


def _table(columns: list[str], rows: list[list[object]]) -> list[Block]:
    return [Table(columns, rows)] if rows else []


def _first_line(text: str | None) -> str | None:
    return text and text.partition("\n")[0][:160]
