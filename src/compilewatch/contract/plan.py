"""What a run sets out to do."""

from pathlib import Path

from compilewatch.contract.base import Frozen
from compilewatch.contract.case import Case
from compilewatch.contract.config import Config
from compilewatch.contract.names import Device, Stage

# The environment stage has one result, filed under this in place of a case's id.
ENVIRONMENT = "environment"


class Checkout(Frozen):
    """The git repository that holds the user's code."""

    root: Path
    revision: str | None  # None while tracked files have changes
    is_copy: bool = False  # of a revision, made by us


class Plan(Frozen):
    config: Config
    device: Device
    cases: dict[str, Case]  # by id
    stages: dict[Stage, list[str]]  # each stage's case ids, the stages in running order
    import_paths: list[Path] = []  # folders from which models may import
    checkout: Checkout | None = None
    pins: dict[str, str] = {}  # the version that each of these packages must have, if it is installed at all
    reuse: str | None = None  # an image or an interpreter of ours that has them, taken if it is still there
    hardware: str | None = None  # the class of the workers that it is for
