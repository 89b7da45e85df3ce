"""Why a run's times may not be trusted."""

from duckdb import DuckDBPyConnection

from compilewatch.report.night import Night
from compilewatch.store.select import Row, select

_WARNINGS = """
    select case_id, model, mode, dtype, variant, disturbed, warning from speedups
    where run_id = $run and (disturbed or warning is not null)
    union all
    select case_id, model, mode, dtype, null, disturbed, warning from microbench
    where run_id = $run and (disturbed or warning is not null)
    order by model, mode, dtype, variant
"""


def noise_warnings(database: DuckDBPyConnection, night: Night) -> list[Row]:
    return select(database, _WARNINGS, night.run["run_id"])
