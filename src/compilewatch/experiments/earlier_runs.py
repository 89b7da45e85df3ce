"""Look up what a bisection can reuse from earlier runs: results, environments and generated code."""

import difflib
import re

from compilewatch.contract.generated_code import normalize_source
from compilewatch.contract.home import Home
from compilewatch.contract.measurements import Environment
from compilewatch.contract.plan import Plan
from compilewatch.execution.run_journal import RunJournal
from compilewatch.experiments.sides import Side
from compilewatch.experiments.target import BisectTarget
from compilewatch.store.database import reading
from compilewatch.store.publish import publish
from compilewatch.store.select import Row, select

_LONGEST_DIFF = 200_000
# Blank lines, and the imports and aliases with which every graph's code begins.
_PREAMBLE = re.compile(r"\s*|(from \S+ )?import .*|\w+ = torch\.[\w.]+")

# The runs of this case that differ from the run `$run` at most in the torch version, or at most in the commit.
_ALIKE = """
    described as (
        select
            runs.run_id, runs.ordered_at, runs.revision, runs.packages['torch'] as torch,
            (given.config -> 'programs' -> cases.model) as program,
            (runs.machine, cases.input_shapes, given.config -> 'packages', given.config -> 'base_image',
                given.config -> 'custom_variants' -> cases.variant, program -> 'command', program -> 'max_calls',
                program -> 'compile',
                case when program is not null then given.config -> 'watch' end) as setting,
            cases.source_hash
        from runs
        inner join raw.runs as given using (run_id)
        inner join cases using (run_id)
        where cases.case_id = $case
    ),
    alike as (
        select
            other.run_id, other.ordered_at,
            other.torch = base.torch and other.revision is not distinct from base.revision
                and other.source_hash = base.source_hash as is_like_the_base,
            case
                when $version is null then other.revision = $commit and other.torch = base.torch
                else other.torch = $version and other.source_hash = base.source_hash
                    and other.revision is not distinct from base.revision
            end as is_wanted
        from described as other
        inner join (from described where run_id = $run) as base using (setting)
    )
"""
_EXACT = f"""
    with {_ALIKE}
    select run_id, value, status
    from staging.exact_values
    inner join alike using (run_id)
    where is_wanted and case_id = $case and metric = $metric and value is not null
    order by ordered_at desc
"""
_TIMED = f"""
    with {_ALIKE}
    select comparisons.*
    from comparisons
    inner join alike using (run_id)
    where is_wanted and case_id = $case and metric = $metric
        and base_run in (select run_id from alike where is_like_the_base)
    order by ordered_at desc
"""


def comparison_for(home: Home, side: Side, target: BisectTarget, base_run: str) -> Row | None:
    """Return an earlier run's result for this side, as a row of `comparisons` against the good end `base_run`."""
    if not (side.version or side.commit):
        return None
    ends = target.row
    names = {"case": target.case_id, "metric": target.metric, "version": side.version, "commit": side.commit}
    with reading(home) as database:
        rows = select(database, _TIMED if ends["rounds"] else _EXACT, base_run, **names)
    if ends["rounds"] or not rows:
        return next(iter(rows), None)
    if len({(row["value"], row["status"]) for row in rows}) > 1:  # the earlier runs disagree
        return None
    run_id, value, status = rows[0].values()
    return {**ends, "run_id": run_id, "head": value, "change": value - ends["base"], "head_status": status}


def environment_for(home: Home, side: Side, plan: Plan) -> Environment | None:
    """Return the environment of an earlier run with this torch nightly. The index keeps nightlies only for weeks."""
    if not (side.version and ".dev" in side.version):
        return None
    sql = "select run_id from runs where packages['torch'] = ? and runner = ? and device = ? order by ordered_at desc"
    with reading(home) as database:
        found = database.execute(sql, [side.version, plan.config.runner, plan.device]).fetchone()
    run = found and RunJournal.of(home, found[0])
    return run.environment if run and run.plan.config.packages == plan.config.packages else None


def code_diff(home: Home, run_ids: list[str | None], labels: list[str], case_id: str) -> str | None:
    """Return a diff of the code that Inductor generated in two runs, or None if it is not available."""
    publish(home)
    sql = "select code, fingerprint from compilations where run_id = $run and case_id = $case and cache = 'cold'"
    with reading(home) as database:
        rows = [row for each in run_ids for row in select(database, sql, str(each), case=case_id)]
    generated = [row for row in rows if row["fingerprint"]]
    is_on_disk = all(row["code"] and (home.path / row["code"]).exists() for row in generated)
    if len(rows) < 2 or not generated or not is_on_disk:
        return None
    texts = [
        normalize_source((home.path / row["code"]).read_text()) if row["fingerprint"] else "(no code was generated)"
        for row in rows
    ]
    good, bad = ([line.rstrip() for line in text.splitlines() if not _PREAMBLE.fullmatch(line)] for text in texts)
    return "\n".join(difflib.unified_diff(good, bad, labels[0], labels[1], lineterm=""))[:_LONGEST_DIFF]
