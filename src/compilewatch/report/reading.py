"""Read the views for a report."""

from typing import Any

from duckdb import DuckDBPyConnection

Row = dict[str, Any]


def select(database: DuckDBPyConnection, sql: str, run_id: str, **more: object) -> list[Row]:
    """The rows of a query in which `$run` stands for the run's id."""
    cursor = database.execute(sql, {"run": run_id, **more})
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def label(row: Row) -> str:
    """A case's model, and whatever is not usual about its configuration."""
    usual = ("inference", "native", "default", *(row["model"] or "").split("/")[1:])  # as in a kernel's name
    settings = [row[key] for key in ("mode", "dtype", "variant") if row[key] and row[key] not in usual]
    return " ".join([row["model"] or "environment", *settings])
