"""What did not pass in a run, and where to look next."""

from duckdb import DuckDBPyConnection

from compilewatch.contract.home import Home
from compilewatch.report.document import Block, Facts, Section
from compilewatch.report.wording import label
from compilewatch.store.select import Row, select

# A case that an earlier failure kept from a stage is told of once, at that failure. Exporter cells have their grid.
_FAILURES = """
    select results.*, seen.blame, seen.repro
    from results
    left join (from raw.accuracy where run_id = $run) as seen using (run_id, stage, case_id)
    where results.run_id = $run and status != 'pass' and blocked_by is null and stage != 'exporters'
        and not (stage = 'microbench' and status = 'skipped')
    order by status = 'skipped', model nulls first, mode, dtype, variant, stage
"""

_WITHOUT_RESULT = """
    select model, mode, dtype, variant
    from cases
    where run_id = $run and case_id in (
        select case_id
        from (from raw.planned where run_id = $run)
        anti join (from raw.results where run_id = $run) using (stage, case_id)
    )
    order by all
"""
_MOST_NAMES = 10


def sections(database: DuckDBPyConnection, run_id: str, home: Home) -> list[Section]:
    failures: list[Block] = [_facts(result, home) for result in select(database, _FAILURES, run_id)]
    if missing := [label(case) for case in select(database, _WITHOUT_RESULT, run_id)]:
        more = f", and {len(missing) - _MOST_NAMES} more" if len(missing) > _MOST_NAMES else ""
        failures.append(f"Planned, and without a result: {', '.join(missing[:_MOST_NAMES])}{more}.")
    return [Section("Did not pass", failures)] if failures else []


def _facts(result: Row, home: Home) -> Facts:
    files = {key: str(home.path / result[key]) for key in ("repro", "log") if result[key]}
    return Facts(
        f"{label(result)}: {result['status']} in {result['stage']}",
        {"detail": result["detail"], "blame": result["blame"], **files},
    )
