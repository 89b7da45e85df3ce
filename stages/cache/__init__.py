"""The cache stage: rehearse a deployment. One process fills the compiler's cache, and later ones start from it."""

import shutil
from collections.abc import Generator
from dataclasses import replace
from functools import partial
from pathlib import Path

from compilewatch.contract.caches import CacheCheck, CacheScenario, Scenario
from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.engine.process.children import ProcessResult, ProcessSpec
from compilewatch.stages.cache.deployment import Deployment, Start, start_in_new_interpreter
from compilewatch.stages.cache.misses import judge_scenario
from compilewatch.stages.cache.source_copies import with_copied_source
from compilewatch.stages.isolation.protocol import CaseCoroutine, case_folder

COMPILES = False  # not in this process's children, which only start other interpreters


def run_case(case: Case, job: Job) -> CaseCoroutine:
    if case.compiler.ahead_of_time:
        return Outcome(status="skipped", detail="an AOTInductor package is deployed as it is, without a cache")
    if case.ranks > 1:
        return Outcome(status="skipped", detail="the cache stage runs one process, and this variant has several ranks")
    folder = case_folder(case.id, job) / "deployment"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    first = Deployment(case, job, folder, cache=folder / "cache", save_artifacts=folder / "artifacts.bin")
    filled = yield from _start(first)
    if filled.outcome.status != "pass":
        return Outcome(status=filled.outcome.status, detail=f"in the first process, {filled.outcome.detail}")
    if not filled.lookups:
        return Outcome(status="skipped", detail="the cache was never asked: only Inductor's graphs are cached")

    scenarios: list[CacheScenario] = []
    later, moved = replace(first, save_artifacts=None), folder / "moved-cache"

    def rehearse(name: Scenario, deployment: Deployment) -> Generator[ProcessSpec, ProcessResult[Outcome], None]:
        start = yield from _start(replace(deployment, hash_seed=len(scenarios) + 2))
        scenarios.append(judge_scenario(name, filled, start))

    yield from rehearse("second process", later)
    first.cache.rename(moved)
    later = replace(later, cache=moved)
    copy = partial(with_copied_source, case, job, filled.imported)
    yield from rehearse("another folder", replace(later, case=copy(folder / "copy")))
    yield from rehearse("saved artifacts", replace(later, cache=folder / "empty", load_artifacts=first.save_artifacts))
    yield from rehearse("changed weights", replace(later, changes="weights"))
    edited = copy(folder / "edited", change_constants=True)
    yield from rehearse("changed source", replace(later, case=edited, changes="attributes" if edited is case else None))
    return _outcome(scenarios)


def _start(deployment: Deployment) -> Generator[ProcessSpec, ProcessResult[Outcome], Start]:
    file: Path = deployment.folder / "start.pickle"
    file.unlink(missing_ok=True)
    result = yield ProcessSpec(partial(start_in_new_interpreter, deployment, file), deployment.case.timeout)
    return Start.load(file) if result.outcome.status == "pass" else Start(result.outcome)


def _outcome(scenarios: list[CacheScenario]) -> Outcome:
    """Wrong numbers fail the case. A miss only costs time, so it is described, and counted for the history."""
    counts = [(each.misses or 0) + (each.bypasses or 0) for each in scenarios[:3] if each.hits is not None]
    check = CacheCheck(scenarios=scenarios, uncached_graphs=max(counts, default=None))
    failed = [each for each in scenarios if each.status not in ("pass", "skipped", "miss", "bypass")]
    failed.sort(key=lambda each: each.status != "mismatch")
    notable = next(iter(failed or [each for each in scenarios if each.status in ("miss", "bypass")]), None)
    detail = f"{notable.scenario}: {notable.reason}" if notable else None
    return Outcome.model_validate(
        {"status": failed[0].status if failed else "pass", "detail": detail, "cache_check": check}
    )
