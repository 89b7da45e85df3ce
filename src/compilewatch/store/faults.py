"""Look up the faults that campaigns have found. They are kept, and tried again by every later one."""

from compilewatch.contract.case import Case
from compilewatch.contract.home import Home
from compilewatch.store.database import has_results, reading, retry_if_rebuilt

_KEPT = """
    select arg_min(definition, ordered_at) from raw.faults
    inner join raw.runs using (run_id)
    where device = ? and kind is null
    group by case_id
    order by min(ordered_at), case_id
"""


@retry_if_rebuilt
def kept_faults(home: Home, device: str) -> list[Case]:
    """Return those of any track, the oldest first."""
    if not has_results(home):
        return []
    with reading(home) as database:
        return [Case.model_validate_json(text) for (text,) in database.execute(_KEPT, [device]).fetchall()]
