"""Take runs out of the results, and put them back. Their journals are moved to `retracted/`, and never deleted."""

from pathlib import Path

from filelock import FileLock

from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.store import published
from compilewatch.store.database import reading, refuse_newer_home
from compilewatch.store.publish import publish

_SAME_EXPERIMENT = """
    select run_id from runs
    where experiment in (select experiment from runs where list_contains(?, run_id))
    order by run_id
"""


def retract(home: Home, run_ids: list[str]) -> list[str]:
    """Retract these runs, with the other runs of any experiment that they are part of. Return the ids of all."""
    refuse_newer_home(home)  # this also publishes, which rescues the rows of a run whose journal is gone
    known = published.sources(home).keys() - {home.notes.stem}
    if unknown := [run_id for run_id in run_ids if run_id not in known]:
        raise UsageError(
            f"There is no run {unknown[0]!r} in {home.path}. The `runs` view lists them. Nothing was retracted."
        )
    with reading(home) as database:
        related = [run_id for (run_id,) in database.execute(_SAME_EXPERIMENT, [run_ids]).fetchall()]
    run_ids = [run_id for run_id in dict.fromkeys([*run_ids, *related]) if run_id in known]
    if going := [run_id for run_id in run_ids if (home.running / run_id).exists()]:
        raise UsageError(f"The run {going[0]} is still going. Wait for it, or stop it. Nothing was retracted.")
    # An import that is corrected keeps its id, so one id can be retracted several times.
    _move(home, [pair for each in run_ids for pair in _files(home, each, _latest_number(home, each) + 1)])
    return run_ids


def restore(home: Home, run_ids: list[str]) -> list[str]:
    """Undo the latest retraction of each of these runs, and return their ids."""
    known = {path.parent.name for path in home.retracted.glob("*/*.*")}
    for run_id in run_ids:
        if run_id not in known:
            raise UsageError(f"There is no retracted run {run_id!r} in {home.retracted}. Nothing was restored.")
        if run_id in published.sources(home):
            raise UsageError(f"The run {run_id} has been imported again. Retract that first. Nothing was restored.")
    refuse_newer_home(home)
    pairs = [pair for each in run_ids for pair in _files(home, each, _latest_number(home, each))]
    _move(home, [(retracted, usual) for usual, retracted in pairs])
    return list(dict.fromkeys(run_ids))


def _files(home: Home, run_id: str, number: int) -> list[tuple[Path, Path]]:
    """Return the usual path and the retracted path of each file that a run may have."""
    paths = (home.journal(run_id), home.rescued(run_id))
    return [(path, home.retracted / run_id / f"{number}{path.suffix}") for path in paths]


def _latest_number(home: Home, run_id: str) -> int:
    names = [path.stem for path in (home.retracted / run_id).glob("*.*")]
    return max(map(int, filter(str.isdecimal, names)), default=0)


def _move(home: Home, moves: list[tuple[Path, Path]]) -> None:
    with FileLock(home.path / "publish.lock"):
        targets = {source: target for source, target in moves if source.exists()}
        for target in targets.values():  # first, because only this needs disk space
            target.parent.mkdir(parents=True, exist_ok=True)
        for source, target in targets.items():
            source.rename(target)
    publish(home)
