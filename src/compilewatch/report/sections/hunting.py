"""What the suite `operators` and the fuzz stage found."""

from collections import Counter

from compilewatch.contract.names import OPERATORS
from compilewatch.report.data.results import RunResults
from compilewatch.report.document import Block, table
from compilewatch.report.rows import grouped
from compilewatch.report.wording import counted, first_line, label, limited
from compilewatch.store.select import Row

_MOST_NAMES = 12


def operators(results: RunResults) -> list[Block]:
    """Return the count of each status. Those that were not judged are named here, and failures have their own part."""
    rows = results.operators
    if not rows:
        return []
    counts = Counter(row["status"] for row in rows)
    blocks: list[Block] = [f"{counted(len(rows), 'case')}: " + ", ".join(f"{n} {s}" for s, n in counts.most_common())]
    unjudged = [{**row, "reason": first_line(row["detail"])} for row in rows if is_unjudged_operator(row)]
    for (status, reason), same in grouped(unjudged, "status", "reason").items():
        blocks.append(f"{', '.join(limited([*map(label, same)], _MOST_NAMES))}: {status}: {reason}")
    return blocks


def is_unjudged_operator(row: Row) -> bool:
    return row["suite"] == OPERATORS and row["status"] in ("inconclusive", "skipped") and row["model"] != OPERATORS


def fuzzing(results: RunResults) -> list[Block]:
    """Return a line for each campaign, and the table of the faults that are kept."""
    blocks: list[Block] = [
        f"{row['variant']}, seed {row['seed']}: {counted(row['programs'], 'program')} checked in "
        f"{row['cpu_s'] / 60:.1f} CPU minutes, {counted(row['failures'], 'failure')}, "
        f"{counted(row['faults'], 'new fault')}."
        for row in results.campaigns
        if row["programs"]
    ]
    rows = [
        {"fault": label(row), "state": row["state"], "status": row["status"], "operators": row["subject"]}
        | {"culprit": row["culprit"]}
        for row in results.kept_faults
    ]
    return [*blocks, *table(rows)]
