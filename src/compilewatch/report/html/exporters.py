"""The grid of programs by exporters."""

from collections import defaultdict
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from compilewatch.contract.exporters import EXPORTERS
from compilewatch.report.exporters import word
from compilewatch.store.select import Row, select

_CELLS = """
    select cells.*, changes.change, changes.previous_run, changes.previous_error_step
    from (from exporters where run_id = $run) as cells
    left join (from exporter_changes where run_id = $run) as changes using (case_id)
    order by name, dynamic
"""


@dataclass(frozen=True)
class Grid:
    cells: dict[str, Row]  # by case
    columns: list[str]
    rows: dict[str, dict[str, list[Row]]]  # by program, then exporter: static shapes, then dynamic


def read(database: DuckDBPyConnection, run_id: str) -> Grid:
    cells = {cell["case_id"]: {**cell, "word": word(cell)} for cell in select(database, _CELLS, run_id)}
    rows: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells.values():
        rows[cell["name"]][cell["exporter"]].append(cell)
    return Grid(cells, [name for name in EXPORTERS if any(name in row for row in rows.values())], dict(rows))
