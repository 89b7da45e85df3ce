"""Return changed copies of a plan, for resumed runs, experiments and shards."""

import os
import sys
from collections.abc import Collection
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.contract.measurements import Environment
from compilewatch.contract.plan import Plan
from compilewatch.contract.programs import ProgramSettings, commands_of, with_command
from compilewatch.contract.stages import ACCURACY, DIAGNOSE, ENVIRONMENT, STAGES, Stage
from compilewatch.engine.secrets.masking import URL_KEYS, Secrets
from compilewatch.engine.secrets.names import MASK


def with_settings(plan: Plan, **settings: object) -> Plan:
    """Return the plan with these config keys replaced."""
    return plan.model_copy(update={"config": plan.config.model_copy(update=settings)})


def incremental(plan: Plan, is_incremental: bool) -> Plan:
    """Return the plan with or without leave to reuse earlier results."""
    return plan.model_copy(update={"is_incremental": is_incremental})


def with_passwords(plan: Plan, current: Config) -> Plan:
    """Return a stored plan with its masked URLs taken from the current config. Passwords are never stored."""
    masked = [key for key in URL_KEYS if MASK in str(getattr(plan.config, key))]
    return with_settings(plan, **{key: getattr(current, key) for key in masked})


def with_commands(plan: Plan, current: Config) -> Plan:
    """Return a stored plan with its masked commands taken from the current config. Raises if that lacks one."""
    cases = dict(plan.cases)
    for case_id, stored in commands_of(plan.cases.values()).items():
        if not any(MASK in word for word in stored):
            continue
        case = cases[case_id]
        command = current.programs[case.model].command if case.model in current.programs else None
        # A command that was given to `watch` can have the name of another program in the config.
        if command is None or (not case.spec and Secrets([command]).mask_command(command) != stored):
            raise UsageError(
                f"The command of the program {case.model!r} holds a secret, so it was not stored whole. To run it "
                f"again, put it in the config as programs.{case.model}.command."
            )
        cases[case_id] = with_command(case, command)
    return plan.model_copy(update={"cases": cases})


def pinned_to(plan: Plan, recorded: Environment) -> Plan:
    """Return the plan pinned to the package versions that an earlier run recorded."""
    if plan.config.torch and not plan.config.torch.endswith(".whl"):
        plan = with_settings(plan, torch=recorded.packages.get("torch", plan.config.torch))
    return plan.model_copy(update={"pins": recorded.packages, "reuse": recorded.image or recorded.interpreter})


def only_cases(plan: Plan, case_ids: Collection[str], without: Collection[Stage] = ()) -> Plan:
    """Return the plan with only these cases, and without the stages in `without`."""
    stages = {
        stage: [case_id for case_id in ids if case_id in case_ids or stage == ENVIRONMENT]
        for stage, ids in {ENVIRONMENT: [ENVIRONMENT], **plan.stages}.items()
        if stage not in without
    }
    remaining = {case_id for ids in stages.values() for case_id in ids}
    cases = {case_id: case for case_id, case in plan.cases.items() if case_id in remaining}
    is_checked = ACCURACY in stages and (stages[ACCURACY] or any(each.source.emits_cases for each in cases.values()))
    stages = {stage: ids for stage, ids in stages.items() if ids or (is_checked and stage in (ACCURACY, DIAGNOSE))}
    return plan.model_copy(update={"cases": cases, "stages": stages})


def without_diagnosis(plan: Plan) -> Plan:
    """Return the plan without the stages that follow failures."""
    stages = {stage: ids for stage, ids in plan.stages.items() if not STAGES[stage].follows_failure}
    return plan.model_copy(update={"stages": stages})


def relocated(plan: Plan, old: Path, new: Path, *, moves_environment: bool = False) -> Plan:
    """Return the plan with the model files and import paths under the folder `old` read from `new` instead.

    `old` may hold the .venv that this process runs in. Paths in that are kept, unless `moves_environment` is set.
    """

    def move(path: Path) -> Path:
        plain = Path(os.path.normpath(path))
        is_user_code = plain.is_relative_to(old) and (moves_environment or not plain.is_relative_to(sys.prefix))
        return new / plain.relative_to(old) if is_user_code else path

    def move_case(case: Case) -> Case:
        target = Path(case.source.target)
        source = case.source.model_copy(update={"target": str(move(target))})
        moved = case.model_copy(update={"source": source})
        if source.kind == "program":
            words = ProgramSettings.of(case).command
            moved = with_command(
                moved, [str(move(Path(word))) if word.startswith(f"{old}/") else word for word in words]
            )
        return moved if target.is_absolute() else case

    cases = {case_id: move_case(case) for case_id, case in plan.cases.items()}
    return plan.model_copy(update={"cases": cases, "import_paths": [*map(move, plan.import_paths)]})
