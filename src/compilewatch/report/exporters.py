"""The grid of programs by exporters, and the cells that changed."""

from collections import defaultdict

from duckdb import DuckDBPyConnection

from compilewatch.contract.exporters import EXPORTERS
from compilewatch.report.document import Block, Section, Table
from compilewatch.store.select import Row, select

_CELLS = "from exporters where run_id = $run order by name, dynamic"
_CHANGES = "from exporter_changes where run_id = $run order by change, model"
_WITH_A_PAST = """
    select count(distinct now.model) as cells
    from exporters as now
    inner join raw.runs as this using (run_id)
    inner join raw.runs as earlier
        on earlier.track = this.track and earlier.device = this.device and earlier.started_at < this.started_at
    inner join exporters as past on past.run_id = earlier.run_id and past.model = now.model
    where now.run_id = $run and now.success is not null and past.success is not null
"""
_LONGEST_ERROR = 160


def sections(database: DuckDBPyConnection, run_id: str) -> list[Section]:
    cells = select(database, _CELLS, run_id)
    if not cells:
        return []
    passed = sum(cell["success"] is True for cell in cells)
    blocks: list[Block] = [
        f"{passed} of {len(cells)} cells succeeded. A cell that did not names the step that failed. "
        "Where static and dynamic shapes differ, it reads static/dynamic.",
        *_changes(database, run_id, sum(cell["success"] is not None for cell in cells)),
    ]
    for is_onnx in (False, True):  # two grids, so that each fits a screen
        if part := [cell for cell in cells if cell["exporter"].startswith("custom-") == is_onnx]:
            blocks.append(_grid(part))
    return [Section("Exporters", [*blocks, *_untried(cells)])]


def _changes(database: DuckDBPyConnection, run_id: str, tried: int) -> list[Block]:
    [past], changes = select(database, _WITH_A_PAST, run_id), select(database, _CHANGES, run_id)
    if not past["cells"]:
        return ["No earlier run on this track has these cells, so there is nothing to compare them with."]
    new = f" {tried - past['cells']} had no earlier result." if tried > past["cells"] else ""
    summary = f"{len(changes)} of {past['cells']} cells changed since their previous run.{new}"
    rows = [
        [each["model"], each["change"], each["previous_error_step"] or "ok", each["error_step"] or "ok", _brief(each)]
        for each in changes
    ]
    return [summary, Table(["cell", "change", "before", "now", "error"], rows)] if rows else [summary]


def _grid(cells: list[Row]) -> Table:
    words: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        words[cell["name"]][cell["exporter"]].append(word(cell))
    columns = [exporter for exporter in EXPORTERS if any(exporter in row for row in words.values())]
    rows = [[name, *("/".join(dict.fromkeys(row[each])) or None for each in columns)] for name, row in words.items()]
    return Table(["case", *columns], rows)


def word(cell: Row) -> str:
    if cell["success"]:
        return "ok"
    if cell["status"] in ("error", "mismatch"):
        return str(cell["error_step"] or cell["status"])
    return f"{cell['status']} in {cell['error_step']}" if cell["error_step"] else str(cell["status"])


def _untried(cells: list[Row]) -> list[str]:
    """Each reason once, however many cells it holds for."""
    models = defaultdict(list)
    for cell in cells:
        if cell["success"] is None:
            models[cell["status"], _brief(cell)].append(cell["model"])
    return [
        f"{first}{f' and {len(rest)} more' if rest else ''}: {status}: {reason}"
        for (status, reason), (first, *rest) in models.items()
    ]


def _brief(cell: Row) -> str | None:
    return (cell["error"] or "").partition("\n")[0][:_LONGEST_ERROR] or None
