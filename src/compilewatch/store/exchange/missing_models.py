"""Find the models that were in the previous import of a harness file, and are not in this one.

The harness writes no row for a model that crashed, so this is the only way to notice a crash.
"""

from compilewatch.contract.home import Home
from compilewatch.store.database import reading
from compilewatch.store.exchange.collected import CollectedRows
from compilewatch.store.exchange.rows import ImportedRow

_MODELS_OF_PREVIOUS_IMPORT = """
    select distinct imported.model
    from raw.imported
    inner join raw.runs using (run_id)
    where
        track = ? and started_at < ? and device = ?
        and stage = ? and suite = ? and mode = ? and dtype = ? and variant = ?
    qualify started_at = max(started_at) over ()
    order by all
"""


def find_missing_models(rows: CollectedRows, home: Home, track: str) -> list[ImportedRow]:
    """Return a row for each missing model, which marks it as planned and without a result."""
    if not (any(facts.suite for facts in rows.facts) and home.journals.exists()):
        return []
    missing = []
    with reading(home) as database:
        for run in rows.runs:
            files: dict[tuple[str, ...], dict[str, ImportedRow]] = {}  # by what all the rows of a harness file share
            for row in rows.of_run(run):
                if (facts := row.facts).suite:
                    shared = (facts.stage, facts.suite, facts.mode, facts.dtype, facts.variant)
                    files.setdefault(shared, {}).setdefault(facts.model, row)
            for file, present in files.items():
                first = next(iter(present.values()))
                planned = first.facts._replace(planned_only=True, batch_size=None, status=None, detail=None)
                earlier = database.execute(_MODELS_OF_PREVIOUS_IMPORT, [track, run.date, run.device, *file]).fetchall()
                for (model,) in earlier:
                    if model not in present:
                        missing.append(first._replace(facts=planned._replace(model=model), measures={}))
    return missing
