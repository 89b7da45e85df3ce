"""Look up the faults that campaigns have found. They are kept, and tried again by every later one."""

from compilewatch.contract.case import Case, KeptFault
from compilewatch.contract.home import Home
from compilewatch.store.database import has_results, reading, retry_if_rebuilt

_KEPT = """
    with own_runs as (from raw.runs where device = ? and kind is null)
    select arg_min(definition, found.ordered_at), arg_max(status, checked.ordered_at) is not distinct from 'pass'
    from raw.faults
    inner join own_runs as found using (run_id)
    left join (from raw.results inner join own_runs using (run_id) where stage = 'accuracy') as checked using (case_id)
    group by case_id
    order by min(found.ordered_at), case_id
"""


@retry_if_rebuilt
def kept_faults(home: Home, device: str) -> list[KeptFault]:
    """Return those of any track, the oldest first."""
    if not has_results(home):
        return []
    with reading(home) as database:
        rows = database.execute(_KEPT, [device]).fetchall()
    return [KeptFault(Case.model_validate_json(text), is_fixed) for text, is_fixed in rows]
