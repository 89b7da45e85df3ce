"""What `--fail-on` asks of a run."""

from typing import Literal

from compilewatch.contract.home import Home
from compilewatch.store.database import reading

_FINDINGS = {
    "regression": "from regressions where run_id = $run and state != 'accepted'",
    # A planned case without a result has failed. One that was skipped on purpose, or gave no verdict, has not.
    "failure": """
        from raw.planned
        left join raw.results using (run_id, stage, case_id)
        where run_id = $run and coalesce(status, 'missing') not in ('pass', 'skipped', 'inconclusive')
    """,
}


def is_met(home: Home, run_id: str, fail_on: Literal["regression", "failure"]) -> bool:
    with reading(home) as database:
        return database.execute(_FINDINGS[fail_on], {"run": run_id}).fetchone() is not None
