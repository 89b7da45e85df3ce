"""Decide which cases go through which stages."""

import sysconfig
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from compilewatch.contract.case import Case, KeptFault
from compilewatch.contract.config import Config
from compilewatch.contract.devices import DeviceName
from compilewatch.contract.errors import UsageError, suggest
from compilewatch.contract.names import FAULT_PREFIX, OPERATORS
from compilewatch.contract.patterns import filter_cases, matchable_names, spelling_warnings
from compilewatch.contract.plan import Plan
from compilewatch.contract.stages import ACCURACY, DIAGNOSE, ENVIRONMENT, FUZZ, STAGES, WATCH, Stage
from compilewatch.planning.campaigns import campaign_cases, fault_cases
from compilewatch.planning.catalog import built_in_models, model_suites
from compilewatch.planning.device import choose_device
from compilewatch.planning.exporters import exporter_cases
from compilewatch.planning.git import checkout_of
from compilewatch.planning.kernels import kernel_cases
from compilewatch.planning.matrix import check_case_count
from compilewatch.planning.model_specs import package_root
from compilewatch.planning.models import model_cases, select_models
from compilewatch.planning.naming import assign_unique_names
from compilewatch.planning.programs import program_cases

STAGE_OF_SUITE = {spec.suite: spec.name for spec in STAGES.values() if spec.suite}
SUITES_WITHOUT_A_LIST = [OPERATORS, *STAGE_OF_SUITE]


def make_plan(
    config: Config,
    project: Path,
    device: DeviceName | None = None,
    *,
    earlier: Mapping[str, str] | None = None,
    faults_on: Callable[[DeviceName], Sequence[KeptFault]] = lambda device: (),
    say: Callable[[str], None] = lambda text: None,
) -> Plan:
    """Return the plan of a run, or raise a UsageError that says what is wrong with the config.

    `project` is the folder of the config file, or else the working folder. Give `device` to plan for another machine.
    `earlier` has the spec of each model name in earlier runs, and `faults_on` gives what their campaigns found.
    `say` prints warnings.
    """
    if config.torch and config.python:
        raise UsageError("Both torch and python are set, but an interpreter has its own torch: leave one out.")
    device, suites = device or choose_device(config.device), _select_suites(config)
    try:
        import_paths = _project_paths(config, project)
        entries = select_models(config, device, suites, import_paths, say)
        entries = assign_unique_names(entries, built_in_models(), earlier or {}, project)
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from error

    models, listings = list[Case](), list[Case]()
    for case in model_cases(config, device, entries):
        (listings if case.source.emits_cases else models).append(case)
    # Models are exported only if the user names that stage. Its suite alone selects just the built-in programs.
    exports_models = any(STAGES[stage].cases == "exporter" for stage in config.stages)
    exported = filter_cases(models, config) if exports_models else []
    stages = _select_stages(config, suites, exports_models)
    wants_faults = FUZZ in stages or any(spec.startswith(FAULT_PREFIX) for spec in config.models)
    kept_faults = faults_on(device) if wants_faults else ()
    cases_of_kind: dict[str, Callable[[], list[Case]]] = {
        "model": lambda: models,
        "kernel": lambda: kernel_cases(config, device, suites),
        "exporter": lambda: exporter_cases(config, suites, exported, import_paths),
        "program": lambda: program_cases(config),
        "campaign": lambda: campaign_cases(config, device, kept_faults),
    }
    unfiltered = {stage: cases_of_kind[kind]() for stage in stages if (kind := STAGES[stage].cases)}
    for stage in (stage for stage in stages if STAGES[stage].takes_programs):
        unfiltered[stage] = [*unfiltered[stage], *unfiltered[WATCH]]
    if ACCURACY in stages:  # torch's operators are listed by the load stage, and go through no other than this one
        unfiltered["load"] = [*unfiltered["load"], *listings]
    if faults := fault_cases(config, kept_faults, unfiltered.get(FUZZ, [])):
        unfiltered[ACCURACY] = [*unfiltered.get(ACCURACY, []), *faults]
    names = {name for cases in unfiltered.values() for case in cases for name in matchable_names(case)}
    warnings = list(spelling_warnings(config, {*names, *built_in_models()}))

    by_stage = {stage: filter_cases(cases, config) for stage, cases in unfiltered.items()}
    for stage, cases in by_stage.items():
        if STAGES[stage].runs_at_speed and any(case.compiler.is_interpreted for case in cases):
            by_stage[stage] = [case for case in cases if not case.compiler.is_interpreted]
            if stage in config.stages:
                warnings.append(f"The {stage} stage leaves out Triton's interpreter, whose times mean nothing.")
    by_id = {case.id: case for cases in by_stage.values() for case in cases}
    if by_stage and not by_id:
        hint = " ".join(warnings) or "Check the stages, and the config's `include` and `exclude`."
        raise UsageError(f"Nothing is left to run. {hint}")
    check_case_count(len(by_id))
    for warning in warnings:
        say(f"Warning: {warning}")
    ids = {stage: list(dict.fromkeys(case.id for case in cases)) for stage, cases in by_stage.items() if cases}
    if ACCURACY in ids or any(case.source.emits_cases for case in by_id.values()):
        ids.setdefault(ACCURACY, [])
        if DIAGNOSE in stages or FUZZ in ids:
            ids[DIAGNOSE] = []
    files = [Path(case.source.target) for case in by_id.values() if case.source.kind == "file"]
    return Plan(
        config=config,
        device=device,
        cases=by_id,
        stages={ENVIRONMENT: [ENVIRONMENT], **{stage: ids[stage] for stage in STAGES if stage in ids}},
        import_paths=list(dict.fromkeys([*import_paths, *_editable_roots([*by_id.values()], config, import_paths)])),
        checkout=checkout_of(files[0].parent if files else project),
    )


def _select_suites(config: Config) -> list[str]:
    known = list(dict.fromkeys([*model_suites(), *SUITES_WITHOUT_A_LIST]))
    if unknown := [suite for suite in config.suites if suite not in known]:
        raise UsageError(f"There is no suite {unknown[0]!r}. {suggest(unknown[0], known)}")
    if config.suites or config.models or config.programs:
        return list(dict.fromkeys(config.suites))
    # The smoke suite has cases only for the default stages. Another stage, if named alone, runs its own suite.
    own = [suite for suite, stage in STAGE_OF_SUITE.items() if config.stages == [stage]]
    return [suite for suite in own if STAGES[STAGE_OF_SUITE[suite]].when == "on request"] or ["smoke"]


def _select_stages(config: Config, suites: list[str], exports_models: bool) -> list[Stage]:
    """Return the stages that were asked for and those that they need, in running order."""
    wanted = set(config.stages or (stage for stage, spec in STAGES.items() if spec.when == "by default"))
    wanted.update(stage for suite, stage in STAGE_OF_SUITE.items() if suite in suites)
    if exports_models:  # exporters have no network, so the stage that downloads models must run first
        wanted.add(next(stage for stage, spec in STAGES.items() if spec.network))
    if any(STAGES[stage].takes_programs for stage in wanted):
        wanted.add(WATCH)
    for stage, spec in reversed(STAGES.items()):
        if stage in wanted and spec.needs:
            wanted.add(spec.needs)
    return [stage for stage in STAGES if stage in wanted]


def _project_paths(config: Config, project: Path) -> list[Path]:
    """Return the user's folders from which models may import."""
    named = [*config.paths, *filter(None, [config.torchbench])]
    if missing := [path for path in named if not path.is_dir()]:
        raise UsageError(f"The config names the folder {missing[0]}, which does not exist.")
    return [*named, *(folder for folder in (project, project / "src") if folder.is_dir())]


def named_modules(cases: list[Case], config: Config) -> set[str]:
    """Return the modules that stages import by name: those of models, backends and the ONNX converter."""
    modules = {case.source.target for case in cases if case.source.kind == "module"}
    modules |= {case.compiler.backend.partition(":")[0] for case in cases if ":" in case.compiler.backend}
    return modules | {name.partition(":")[0] for name in [config.exporters.converter] if name}


def _editable_roots(cases: list[Case], config: Config, import_paths: list[Path]) -> list[Path]:
    """Return the folders of editable installs that the cases import, so that other environments find them too."""
    modules = named_modules(cases, config)
    installed = {Path(sysconfig.get_path(kind)) for kind in ("purelib", "platlib", "stdlib")}
    return [root for name in sorted(modules) if (root := package_root(name, import_paths)) and root not in installed]
