"""The sections of a bisection's report."""

from compilewatch.contract.home import Home
from compilewatch.report.comparison import change_words, environments, new_breaks
from compilewatch.report.document import Block, Code, Facts, Section, Table
from compilewatch.report.experiments import Experiment
from compilewatch.report.wording import label
from compilewatch.store.select import Row

_MOST_LINES_OF_DIFF = 120


def sections(experiment: Experiment, home: Home) -> list[Section]:
    about, answer = experiment.about, experiment.bisection
    found = answer if answer and answer["first_bad"] else None
    steps = [
        [row["version"], row["verdict"], (row["detail"] or "") + (" (from an earlier run)" if row["reused"] else "")]
        for row in experiment.steps
    ]
    blocks: dict[str, list[Block]] = {
        f"Bisection from {about['base']} to {about['head']}": (
            _answer(found, experiment, home) if found else [experiment.verdict]
        ),
        "Steps": [Table(["version", "verdict", "seen"], steps)] if steps else [],
        "Generated code": _diff(found["code_diff"]) if found else [],
        "Environments": [environments(experiment)],
    }
    return [Section(title, each) for title, each in blocks.items() if each]


def _answer(answer: Row, experiment: Experiment, home: Home) -> list[Block]:
    ends = [
        row
        for row in experiment.comparisons
        if (row["case_id"], row["metric"]) == (answer["case_id"], answer["metric"])
    ]
    is_own_code = answer["good_revision"] != answer["bad_revision"] and answer["good_git"] == answer["bad_git"]
    good, bad = (answer[f"{side}_{'revision' if is_own_code else 'git'}"] for side in ("good", "bad"))
    values = {
        "change": f"{label(answer)}: {change_words(ends[0]) if ends else answer['metric']}",
        "detail": ends and ends[0]["detail"],
        "new break": answer["metric"] == "graph_breaks" and new_breaks(experiment, answer["case_id"]),
        "untested": answer["untested"] and f"{', '.join(answer['untested'])}. Any of them may be the first bad one.",
        "why": answer["detail"],
        "git": good and bad and f"{good}..{bad}",
        "commits": answer["commits_url"],
        "blame": answer["blame"],
        "repro": answer["repro"] and str(home.path / answer["repro"]),
    }
    return [
        Code(f"last good: {answer['last_good']}\nfirst bad: {answer['first_bad']}"),
        Facts(None, {key: value for key, value in values.items() if value}),
    ]


def _diff(text: str | None) -> list[Block]:
    if text is None:
        return []
    lines = text.splitlines()
    blocks: list[Block] = [Code("\n".join(lines[:_MOST_LINES_OF_DIFF]), "diff") if lines else "It is the same in both."]
    if len(lines) > _MOST_LINES_OF_DIFF:
        blocks.append(f"And {len(lines) - _MOST_LINES_OF_DIFF} more lines, in code_diff of the view bisections.")
    return blocks
