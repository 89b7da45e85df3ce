"""The models that the harness ran last time and that have no row now. It writes none for a model that crashed."""

from dataclasses import replace

from compilewatch.contract.home import Home
from compilewatch.store.database import reading
from compilewatch.store.exchange.entry import Entry

_LAST_TIME = """
    select distinct imported.model
    from raw.imported
    inner join raw.runs using (run_id)
    where
        track = ? and started_at < ? and device = ?
        and stage = ? and suite = ? and mode = ? and dtype = ? and variant = ?
    qualify started_at = max(started_at) over ()
    order by all
"""


def absent_from(entries: list[Entry], home: Home, track: str) -> list[Entry]:
    """An entry for each, planned and without a result."""
    files: dict[tuple[object, ...], list[Entry]] = {}
    for entry in entries:
        if (case := entry.case).suite:
            key = (entry.date, entry.device, case.stage, case.suite, case.mode, case.dtype, case.variant)
            files.setdefault(key, []).append(entry)
    if not files or not home.journals.exists():
        return []
    absent = []
    empty: dict[str, object] = {
        "planned_only": True,
        "status": None,
        "detail": None,
        "batch_size": None,
        "measures": {},
    }
    with reading(home) as database:
        for file, rows in files.items():
            present = {row.case.model for row in rows}
            for (model,) in database.execute(_LAST_TIME, [track, *file]).fetchall():
                if model not in present:
                    absent.append(replace(rows[0], case=rows[0].case.model_copy(update={**empty, "model": model})))
    return absent
