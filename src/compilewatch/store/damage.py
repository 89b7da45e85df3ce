"""Recognize the errors that DuckDB raises for a damaged database file, and tell the user of damage."""

import sys

import duckdb


def is_damage(error: Exception) -> bool:
    """Return whether the database file is corrupt.

    DuckDB has no exception type or code for this. It raises the same types when a user's query cannot read a CSV file.
    """
    return isinstance(error, duckdb.Error) and "Corrupt database file" in str(error)


def is_unreadable(error: Exception) -> bool:
    """Return whether an error from our own SQL, which reads no other file, means that the database must be rebuilt."""
    kinds = (duckdb.IOException, duckdb.SerializationException, duckdb.InternalException)
    return isinstance(error, kinds) or is_damage(error)


def warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)
