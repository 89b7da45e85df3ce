"""Rows of the views, by column name."""

from typing import Any

from duckdb import DuckDBPyConnection

Row = dict[str, Any]


def select(database: DuckDBPyConnection, sql: str, run_id: str, **more: object) -> list[Row]:
    """The rows of a query in which `$run` stands for the run's id."""
    cursor = database.execute(sql, {"run": run_id, **more})
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
