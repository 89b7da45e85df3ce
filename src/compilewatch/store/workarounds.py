"""Look up the workarounds that earlier runs have offered, and that a later torch may no longer need."""

from packaging.version import InvalidVersion, Version

from compilewatch.contract.diagnosis import EarlierFault, OpenWorkaround
from compilewatch.contract.home import Home
from compilewatch.store import published
from compilewatch.store.database import reading, retry_if_rebuilt
from compilewatch.store.select import select

_LATEST_DIAGNOSES = """
    with latest as (
        select run_id, case_id, torch_version, workaround, minimal_text
        from diagnoses
        inner join runs using (run_id, device)
        where device = $device and run_id != $run
        qualify row_number() over (partition by case_id order by ordered_at desc, run_id desc) = 1
    )
    select
        latest.run_id, latest.case_id, latest.torch_version, latest.minimal_text,
        list(runs.torch_version) filter (where runs.torch_version is not null) as checked_on,
        list(runs.torch_version) filter (where not checks.is_needed and runs.track = $track) as unneeded_on
    from latest
    left join raw.workaround_check as checks on (checks.diagnosed_run, checks.case_id) = (latest.run_id, latest.case_id)
    left join runs on checks.run_id = runs.run_id
    where latest.workaround is not null and latest.minimal_text is not null
    group by all
"""


@retry_if_rebuilt
def open_workarounds(home: Home, run_id: str, device: str, track: str) -> dict[str, OpenWorkaround]:
    """Return the workaround of each case's latest diagnosis in another run than `run_id`, by case id.

    One is left out once this track has found that a later torch does not need it. Otherwise a track that follows
    torch's nightlies would check it, and report it, every night.
    """
    if not home.database.exists() and published.sources(home).keys() <= {run_id}:
        return {}
    with reading(home, with_running=False) as database:
        rows = select(database, _LATEST_DIAGNOSES, run_id, device=device, track=track)
    return {
        row["case_id"]: OpenWorkaround(
            fault=EarlierFault(run_id=row["run_id"], minimal_text=row["minimal_text"]),
            checked_on=[row["torch_version"], *(row["checked_on"] or [])],
        )
        for row in rows
        if not any(_is_later(version, row["torch_version"]) for version in row["unneeded_on"] or [])
    }


def _is_later(version: str, other: str) -> bool:
    try:
        return Version(version) > Version(other)
    except InvalidVersion:
        return False
