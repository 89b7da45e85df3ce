"""Tell a damaged database from DuckDB's other errors."""

import duckdb


def is_damage(error: Exception) -> bool:
    """Safe to ask of a user's query, which may fail to read a file of its own. The class varies with the version."""
    return isinstance(error, duckdb.Error) and "Corrupt database file" in str(error)


def is_unreadable(error: Exception) -> bool:
    kinds = (duckdb.IOException, duckdb.SerializationException, duckdb.InternalException)
    return isinstance(error, kinds) or is_damage(error)
