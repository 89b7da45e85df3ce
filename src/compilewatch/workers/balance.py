"""Divide cases among classes of hardware, and among shards, so that all workers finish at about the same time."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from compilewatch.contract.home import Home
from compilewatch.store.database import reading

_DAYS_BEFORE_MOVING = 7  # a case whose class has given no result for this long may be assigned to another

_LATEST = f"""
    with timed as (
        select run_id, case_id, ordered_at, hardware, sum(seconds) as seconds
        from raw.results
        inner join (from runs where track = ? and experiment is null order by ordered_at desc limit 60) using (run_id)
        where stage != 'environment'
        group by all
    )
    select
        case_id,
        arg_max(seconds, ordered_at),
        arg_max(hardware, ordered_at) filter (where ordered_at > now() - interval {_DAYS_BEFORE_MOVING} days)
    from timed
    group by case_id
"""


@dataclass(frozen=True)
class CaseHistory:
    """How long each case took in its latest run, and on which class of hardware it has run recently, by case id."""

    seconds: dict[str, float] = field(default_factory=dict)
    hardware: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, home: Home, track: str) -> Self:
        if not home.journals.exists():
            return cls()
        with reading(home) as database:
            rows = database.execute(_LATEST, [track]).fetchall()
        return cls(
            {case: seconds for case, seconds, _ in rows if seconds},
            {case: hardware for case, _, hardware in rows if hardware},
        )

    def longest_first(self, case_ids: list[str]) -> dict[str, float]:
        """Return the expected seconds of each case, longest first. A new case is expected to take the median."""
        usual = statistics.median(self.seconds.values() or [1])
        return dict(sorted(((each, self.seconds.get(each, usual)) for each in case_ids), key=lambda pair: -pair[1]))


def assign_to_hardware(case_ids: list[str], workers: Mapping[str, int], history: CaseHistory) -> dict[str, list[str]]:
    """Return the cases of each class of hardware, given the number of `workers` in each.

    A case stays with its class, even if that has no worker tonight. A new case goes where it will finish first.
    """
    costs = history.longest_first(case_ids)
    chosen = {each: history.hardware[each] for each in costs if each in history.hardware}
    load = {name: sum(costs[each] for each in chosen if chosen[each] == name) for name in sorted(workers)}
    for each in (each for each in costs if each not in chosen):
        chosen[each] = min(load, key=lambda name: (load[name] + costs[each]) / workers[name])
        load[chosen[each]] += costs[each]
    return {name: [each for each in case_ids if chosen[each] == name] for name in sorted(set(chosen.values()))}


def split_into_shards(case_ids: list[str], count: int, history: CaseHistory) -> list[list[str]]:
    """Return at most `count` lists of cases, which take about equally long."""
    shards: list[list[str]] = [[] for _ in range(min(max(1, count), len(case_ids)))]
    loads = [0.0] * len(shards)
    for case_id, seconds in history.longest_first(case_ids).items():
        lightest = loads.index(min(loads))
        shards[lightest].append(case_id)
        loads[lightest] += seconds
    return shards
