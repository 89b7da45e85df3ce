"""What a run sets out to do."""

from pathlib import Path

from compilewatch.contract.base import Frozen
from compilewatch.contract.case import Case
from compilewatch.contract.config import Config
from compilewatch.contract.names import Device, Stage

# The environment stage has one result, filed under this in place of a case's id.
ENVIRONMENT = "environment"


class Plan(Frozen):
    config: Config
    device: Device
    cases: dict[str, Case]  # by id
    stages: dict[Stage, list[str]]  # each stage's case ids, the stages in running order
    import_paths: list[Path] = []  # folders from which models may import
