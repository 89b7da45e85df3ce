"""The costliest graph breaks and recompiles of a run's models, each with its cure."""

from compilewatch.report.data.results import RunResults
from compilewatch.report.document import Block, Facts
from compilewatch.report.rows import grouped
from compilewatch.report.wording import counted, first_line, label, limited, place
from compilewatch.store.select import Row

_MOST_REASONS = 5  # of graph breaks, and again of recompiles
_MOST_PLACES = 3  # for one reason


def blocks(results: RunResults) -> list[Block]:
    programs = {row["case_id"] for row in results.programs}  # they have a section of their own
    found: list[Block] = []
    for title, view, rows in (
        ("Graph break", "graph_breaks", results.graph_breaks),
        ("Recompile", "recompiles", results.recompiles),
    ):
        by_reason = grouped([row for row in rows if row["case_id"] not in programs], "explanation", "cure")
        reasons = sorted(by_reason.values(), key=_cost, reverse=True)
        found += [_facts(f"{title}: {first_line(each[0]['explanation'])}", each) for each in reasons[:_MOST_REASONS]]
        if len(reasons) > _MOST_REASONS:
            found.append(f"The view {view} has {counted(len(reasons) - _MOST_REASONS, 'more reason')}.")
    return found


def _cost(rows: list[Row]) -> tuple[float, int]:
    return sum(row["seconds"] or 0 for row in rows), sum(row["count"] for row in rows)


def _facts(title: str, rows: list[Row]) -> Facts:
    places = [
        f"{place(here[0])}, in {label(here[0]) if len(here) == 1 else counted(len(here), 'case')}"
        for here in grouped(rows, "file", "line").values()
    ]
    return Facts(title, {"at": "\n".join(limited(places, _MOST_PLACES)), "cure": rows[0]["cure"]})
