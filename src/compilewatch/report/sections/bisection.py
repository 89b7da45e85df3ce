"""The sections of a bisection's report."""

from collections.abc import Sequence

from compilewatch.contract.home import Home
from compilewatch.report.data.experiments import ExperimentReport
from compilewatch.report.document import Block, Code, CommitsUrl, Facts, Table
from compilewatch.report.sections.comparison import environments, experiment_verdict, new_breaks
from compilewatch.report.sections.profiles import causes
from compilewatch.report.wording import change_words, label
from compilewatch.store.select import Row

_MOST_LINES_OF_DIFF = 120


def blocks_by_title(report: ExperimentReport, home: Home) -> dict[str, Sequence[Block]]:
    answer = report.bisection if report.bisection and report.bisection["first_bad"] else None
    title = "Bisection from {base} to {head}".format_map(report.experiment)
    steps = [
        [row["version"], row["verdict"], (row["detail"] or "") + (" (from an earlier run)" if row["reused"] else "")]
        for row in report.steps
    ]
    return {
        title: [
            *(_answer(answer, report, home) if answer else [experiment_verdict(report)]),
            *filter(None, [report.head_results.interpreter_note]),
        ],
        "Causes": causes(report) if answer else [],
        "Steps": [Table(["version", "verdict", "seen"], steps, kind="steps")] if steps else [],
        "Generated code": _diff(answer["code_diff"]) if answer and answer["code_diff"] is not None else [],
        "Environments": [environments(report)],
    }


def _answer(answer: Row, report: ExperimentReport, home: Home) -> list[Block]:
    ends = [row for row in report.comparisons if all(row[key] == answer[key] for key in ("case_id", "metric"))]
    is_own_code = answer["good_revision"] != answer["bad_revision"] and answer["good_git"] == answer["bad_git"]
    good, bad = (answer[f"{side}_{'revision' if is_own_code else 'git'}"] for side in ("good", "bad"))
    values = {
        "change": f"{label(answer)}: {change_words(ends[0]) if ends else answer['metric']}",
        "detail": ends[0]["detail"] if ends else None,
        "new break": new_breaks(report, answer["case_id"]) if answer["metric"].endswith("graph_breaks") else None,
        "untested": answer["untested"] and f"{', '.join(answer['untested'])}. Any of them may be the first bad one.",
        "why": answer["detail"],
        "git": good and bad and f"{good}..{bad}",
        "commits": answer["commits_url"] and CommitsUrl(answer["commits_url"]),
        "blame": answer["blame"],
        "repro": answer["repro"] and str(home.path / answer["repro"]),
    }
    return [Code(f"last good: {answer['last_good']}\nfirst bad: {answer['first_bad']}"), Facts(None, values)]


def _diff(text: str) -> list[Block]:
    lines = text.splitlines()
    blocks: list[Block] = [Code("\n".join(lines[:_MOST_LINES_OF_DIFF]), "diff") if lines else "It is the same in both."]
    if len(lines) > _MOST_LINES_OF_DIFF:
        blocks.append(f"And {len(lines) - _MOST_LINES_OF_DIFF} more lines, in code_diff of the view bisections.")
    return blocks
